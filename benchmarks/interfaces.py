"""Every feature through every interface that users call, at sizes other than the headline's."""

import socialnav_agents  # noqa: F401  # isort: skip  (before PyTorch, as in a command)

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

import gymnasium as gym
import numpy as np
import torch
import tyro
from learner import config_of
from speed import ENV_ID, SCENES, rate
from workload import MAPLE, random_actions

from socialnav_agents import RedNetSegmenter, make_vec_env
from socialnav_agents.methods import METHODS
from socialnav_agents.training import build_model
from socialnav_env import PredictedLabels
from socialnav_env.evaluation.tables import TextTable

USUAL: dict[str, Any] = {"id": ENV_ID, "num_envs": 256, "resolution": 64}
BLIND: dict[str, Any] = {"sensors": ()}
# What each case changes of USUAL, on generated houses with three people and three cameras.
ENV_CASES: dict[str, dict[str, Any]] = {
    "The default": {},
    "1 env": {"num_envs": 1},
    "8 envs": {"num_envs": 8},
    "4,096 envs": {"num_envs": 4096},
    "No people": {"num_people": 0},
    "32 people": {"num_people": 32},
    "32²": {"resolution": 32},
    "84²": {"resolution": 84},
    "256², 64 envs": {"resolution": 256, "num_envs": 64},
    "480 × 640, 16 envs": {"resolution": (480, 640), "num_envs": 16},
    "Depth alone": {"sensors": ("depth",)},
    "Every sensor and action": {"sensors": ("rgb", "depth", "semantic", "instance")}
    | dict.fromkeys(("proximity_sensors", "action_sensor", "look_actions", "wait_action"), True),
    "No cameras": BLIND,
    "No cameras, 4,096 envs": BLIND | {"num_envs": 4096},
    "No cameras, 32 people": BLIND | {"num_people": 32},
    "No cameras, PointNav": BLIND | {"id": "SocialPointNav-v0"},
    "PointNav": {"id": "SocialPointNav-v0"},
    "people_yield": {"people_yield": True},
    "crowd=rvo2": {"crowd": "rvo2"},
    "The test split, while its houses are built": {"split": "test"},
    "The test split, afterwards": {"split": "test", "skipped_steps": 150_000},
    "The scenarios split": {"split": "scenarios"},
    "maple, MP3D's layout": SCENES["maple"],
    "maple, HM3D's layout": {"scenes": MAPLE / "hm3d"},
    "Predicted labels, 48 × 64": {"resolution": (48, 64), "predicts": True},
    "render() at each step, 4 envs": {"render_mode": "rgb_array", "num_envs": 4},
}
AGENT = Path(__file__).parents[1] / "examples" / "function_agent.py"
COMMANDS = (
    "--help",
    "evaluate oracle --out oracle",
    "evaluate oracle --out seeds --replays 0 --seeds 4",
    "evaluate oracle --out scenarios --split scenarios",
    "evaluate social-oracle --out social",
    "evaluate frontier --out frontier",
    "evaluate pretrained --out forecast",
    "evaluate pretrained-gru --out true",
    "evaluate pretrained-gru --out predicted --segmenter pretrained",
    "evaluate FUNCTION --out function --resolution 64",
    "evaluate FUNCTION --out functions --resolution 64 --num-envs 64",
    "compare oracle social frontier",
    "compare a=oracle,social b=frontier --out page",
    "train gru --out run --steps 4096",
    "scenes export --out data",
    "scenes check data/scene_datasets --episodes data/datasets/objectnav --deep",
    "scenes show test-0007 --out house.png",
    "episodes generate --scenes data/scene_datasets --out episodes",
    "episodes subset --out small",
    "segment collect --out frames --frames 4000",
    "segment train --frames frames --out network --epochs 1",
    "segment evaluate pretrained --out scores",
)


def time_env(interface: str, case: dict[str, Any], seconds: float) -> float:
    arguments, rng = USUAL | case, np.random.default_rng(0)
    env_id, count = arguments.pop("id"), arguments.pop("num_envs")
    skipped = arguments.pop("skipped_steps", 0)
    segmenter = RedNetSegmenter() if arguments.pop("predicts", False) else None
    if interface == "single":
        env, count = gym.make(env_id, **arguments), 1
    elif interface == "vector":
        env = gym.make_vec(env_id, count, **arguments)
        env = PredictedLabels(env, segmenter) if segmenter else env
    else:
        env = make_vec_env(env_id, count, 0, segmenter, **arguments)
    env.reset() if interface == "sb3" else env.reset(seed=0)
    actions = random_actions(rng, (max(1000 // count, 1) * 64, count))

    def step() -> int:
        if interface != "single":
            env.step(actions[rng.integers(len(actions))])
        elif any(env.step(actions[rng.integers(len(actions)), 0])[2:4]):
            env.reset()
        if "render_mode" in arguments:
            env.get_images() if interface == "sb3" else env.render()
        return count

    for _ in range(skipped // count):
        step()
    return rate(step, seconds)


def time_envs(seconds: float, only: str) -> Iterator[list[str]]:
    for label, case in ENV_CASES.items():
        if only in label:
            has_single = set(case) != {"num_envs"} and not {"predicts", "skipped_steps"} & {*case}
            cells = [f"{time_env('single', case, seconds):,.0f}" if has_single else ""]
            yield [
                label,
                *cells,
                *(f"{time_env(x, case, seconds):,.0f}" for x in ("vector", "sb3")),
            ]


def time_policies(seconds: float, only: str) -> Iterator[list[str]]:
    threads = torch.get_num_threads()
    for method in (name for name in METHODS if only in name):
        acting = [
            _time_acting(build_model(config_of(method, "laptop", n)), seconds) for n in (1, 64)
        ]
        model = build_model(config_of(method, "laptop"))
        torch.set_num_threads(1 if model.overlap else threads)
        model.learn(getattr(model, "learning_starts", 0) + 1)
        first, model.seconds_trained = model.num_timesteps, 0.0
        model.learn(2**62, max_seconds=2 * seconds, reset_num_timesteps=False)
        learning = (model.num_timesteps - first) / model.seconds_trained
        torch.set_num_threads(threads)
        yield [method, *(f"{speed:,.0f}" for speed in (*acting, learning))]


def _time_acting(model: Any, seconds: float) -> float:
    seen, state, starts = model.env.reset(), None, None

    def act() -> int:
        nonlocal seen, state, starts
        actions, state = model.predict(seen, state, starts)
        seen, _, starts, _ = model.env.step(actions)
        return model.n_envs

    return rate(act, seconds)


def time_commands(seconds: float, only: str) -> Iterator[list[str]]:
    def run(command: str) -> float:
        words = [f"{AGENT}:act" if word == "FUNCTION" else word for word in command.split()]
        start, program = time.perf_counter(), [sys.executable, "-m", "socialnav_env"]
        subprocess.run([*program, *words], check=True, capture_output=True, cwd=folder)
        return time.perf_counter() - start

    with tempfile.TemporaryDirectory() as folder:
        for agent in ("oracle", "social-oracle", "frontier"):  # so that their kernels are compiled
            run(f"evaluate {agent} --out first-{agent} --num-episodes 1 --replays 1")
        yield from ([command, f"{run(command):.1f}"] for command in COMMANDS if only in command)


PARTS = {
    "envs": (time_envs, ["Steps a second", "gym.make", "gym.make_vec", "SB3 make_vec_env"]),
    "policies": (time_policies, ["Steps a second", "predict, 1 env", "predict, 64", "learn"]),
    "commands": (time_commands, ["socialnav", "Seconds"]),
}


def main(
    parts: tuple[Literal["envs", "policies", "commands"], ...] = tuple(PARTS),
    only: str = "",
    seconds: float = 2,
) -> None:
    """Print a table for each part. Policies are new, at laptop scale, and their env is included.

    Args:
        parts: Which to time.
        only: Keep the rows whose label holds this.
        seconds: The length of one timing.
    """
    for rows, header in map(PARTS.get, parts):
        print(TextTable(header, [*rows(seconds, only)]).markdown(), flush=True)


if __name__ == "__main__":
    tyro.cli(main)
