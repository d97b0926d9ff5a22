"""`DDPPO` beside stock `RecurrentPPO`, and what the auxiliary tasks cost."""

import statistics
import time
import warnings
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
import tyro
from rich.console import Console
from rich.table import Table
from sb3_contrib import RecurrentPPO
from speed import ENV_ID

from socialnav_agents import DDPPO, make_vec_env, run_folder
from socialnav_agents.ddppo.update import update
from socialnav_agents.methods import find_recipe
from socialnav_agents.modular.recipes import MODULAR_METHODS
from socialnav_agents.run_config import NO_GOALS, Budget, RunConfig
from socialnav_agents.training import build_model

THESIS_PPO = {"n_steps": 128, "n_epochs": 4, "n_minibatches": 1}
# Label, the scale of `proximity`, envs, changes to PPO, and rollouts in a timing.
CASES: tuple[tuple[str, str, int, dict[str, int], int], ...] = (
    ("laptop, its own PPO settings", "laptop", 128, {}, 16),
    ("laptop, the thesis'", "laptop", 32, THESIS_PPO, 4),
    ("small ResNet, the thesis'", "gpu", 4, THESIS_PPO, 2),
)


def config_of(method: str, scale: str, n_envs: int | None = None, **arguments: Any) -> RunConfig:
    env = MODULAR_METHODS[method].env if method in MODULAR_METHODS else ENV_ID
    recipe = find_recipe(method, scale, arguments)
    fields = vars(replace(recipe, n_envs=n_envs or recipe.n_envs))
    return RunConfig(**fields, method=method, scale=scale, env=env, budget=Budget(), goals=NO_GOALS)


def median_seconds(jobs: dict[str, Callable[[], Any]], repeats: int) -> dict[str, float]:
    """The jobs take turns, after one round that is not timed."""
    times: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(repeats + 1):
        for name, job in jobs.items():
            start = time.perf_counter()
            job()
            times[name].append(time.perf_counter() - start)
    return {name: statistics.median(each[1:]) for name, each in times.items()}


def learning(model: Any, steps: int, threads: int) -> Callable[[], None]:
    def learn() -> None:
        torch.set_num_threads(threads)
        model.learn(steps, reset_num_timesteps=False)

    return learn


def compare_algorithms(
    config: RunConfig, rollouts: int, repeats: int, run: Path | None
) -> dict[str, float]:
    """Steps a second with the same network, env and PPO settings, and no auxiliary loss."""
    config = replace(config, algorithm=config.algorithm | {"aux_coef": 0, "overlap": False})
    plain, overlapped = build_model(config), build_model(config)
    overlapped.overlap = True
    batch = plain.n_steps * plain.n_envs
    shared = "n_steps", "n_epochs", "gamma", "gae_lambda", "ent_coef", "vf_coef", "policy_kwargs"
    stock = RecurrentPPO(
        DDPPO.policy_aliases[config.policy_class],
        make_vec_env(ENV_ID, plain.n_envs, **config.env_arguments),
        config.learning_rate,
        batch_size=batch // plain.n_minibatches,
        seed=0,
        **{name: getattr(plain, name) for name in shared},
    )
    for model in (stock, plain, overlapped) if run else ():
        run_folder.load_weights(model.policy, run / run_folder.POLICY_FILE)
    steps, cores = rollouts * batch, torch.get_num_threads()
    jobs = {
        f"{name} {threads}": learning(model, steps, threads)
        for name, model in (("stock", stock), ("plain", plain))
        for threads in {1, cores}
    }
    seconds = median_seconds(jobs | {"overlap 1": learning(overlapped, steps, 1)}, repeats)
    torch.set_num_threads(cores)
    # Each at its best number of threads.
    return {
        name: steps / min(time for job, time in seconds.items() if job.startswith(name))
        for name in ("stock", "plain", "overlap")
    }


def time_updates(repeats: int) -> dict[str, float]:
    """Seconds for an update of `proximity` at `laptop` scale, on the one thread that it has."""
    whole = config_of("proximity", "laptop")
    width = len(whole.policy["auxiliary"]) * whole.policy["hidden_size"]
    lone = replace(whole, policy=whole.policy | {"auxiliary": {}})
    cases = {
        "Six beliefs and their tasks": (whole, 1),
        "Six beliefs, no task": (whole, 0),
        "One belief, no task": (lone, 0),
        "One belief as wide as the six, no task": (
            replace(lone, policy=lone.policy | {"hidden_size": width}),
            0,
        ),
    }

    def updating(config: RunConfig, aux_coef: float) -> Callable[[], Any]:
        model = build_model(config)
        model.aux_coef = aux_coef
        rollout: Any = model.collect(model._setup_learn(1)[1])
        return lambda: update(model.policy, rollout, model._update_settings(), model.workers)

    cores = torch.get_num_threads()
    torch.set_num_threads(1)
    seconds = median_seconds({name: updating(*case) for name, case in cases.items()}, repeats)
    torch.set_num_threads(cores)
    return seconds


def main(repeats: int = 3, run: Path | None = None) -> None:
    """Print the median of `repeats` timings.

    Args:
        repeats: Timings of each figure.
        run: Time the laptop cases from this `proximity` run's weights. Its episodes are shorter
            than a new policy's, and `RecurrentPPO` pads each to the longest.
    """
    warnings.filterwarnings("ignore", "RecurrentPPO has no auxiliary losses")
    table = Table("Case", "Envs", "RecurrentPPO", "DDPPO", "Ratio", "With overlap", "Ratio")
    for label, scale, n_envs, changes, rollouts in CASES:
        if run and scale != "laptop":
            continue
        config = config_of("proximity", scale, n_envs)
        config = replace(config, algorithm=config.algorithm | changes)
        rates = compare_algorithms(config, rollouts, repeats, run)
        ours = [
            (f"{rates[k]:,.0f}", f"{rates[k] / rates['stock']:.1f} ×") for k in ("plain", "overlap")
        ]
        table.add_row(label, str(n_envs), f"{rates['stock']:,.0f}", *ours[0], *ours[1])
    Console().print(table)

    seconds = time_updates(5 * repeats)
    whole, table = next(iter(seconds.values())), Table("Update", "ms", "The first row adds")
    for name, each in seconds.items():
        table.add_row(name, f"{1000 * each:.0f}", f"{whole / each - 1:.0%}")
    Console().print(table)


if __name__ == "__main__":
    tyro.cli(main)
