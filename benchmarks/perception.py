"""The scene policies' speed and memory at two episode lengths, and the segmenters' speed."""

from dataclasses import replace

import gymnasium as gym
import numpy as np
import tyro
from learner import config_of
from rich.console import Console
from rich.table import Table
from speed import ENV_ID, rate
from stable_baselines3.common.callbacks import ConvertCallback

from socialnav_agents import RedNet, RedNetSegmenter
from socialnav_agents.methods import SCENE_METHODS
from socialnav_agents.training import build_model
from socialnav_env import Action, PredictedLabels

LENGTHS = (50, 500)


def time_policy(method: str, length: int, seconds: float) -> list[str]:
    """At laptop scale, with episodes that all last `length` steps, and a memory of that size."""
    config = config_of(method, "laptop", max_steps=length, num_people=0)
    if "capacity" in config.policy:
        config = replace(config, policy=config.policy | {"capacity": length})
    model = build_model(replace(config, learning_rate=0.0))
    model.policy.heads.actor.bias.data[Action.STOP] = -1e3
    steps, callback = 500 * model.n_envs, ConvertCallback(None)  # whole episodes of both lengths
    callback.init_callback(model)

    def act() -> int:
        seen, state, starts = model.env.reset(), None, np.ones(model.n_envs, bool)
        for _ in range(length):
            actions, state = model.predict(seen, state, starts)
            seen, _, starts, _ = model.env.step(actions)
        return length * model.n_envs

    training = steps / model.learn(steps).seconds_trained
    rollout = model.collect(callback)
    stored = sum(x.nbytes for x in (rollout.state, *rollout.observations.values()))
    state = rollout.state[0].nbytes
    return [
        f"{rate(act, seconds):,.0f}",
        f"{training:,.0f}",
        f"{state / 2**10:,.1f}",
        f"{stored / 2**20:.1f}",
    ]


def time_segmenter(
    segmenter: RedNetSegmenter, size: tuple[int, int], count: int, seconds: float
) -> float:
    envs = gym.make_vec(ENV_ID, count, resolution=segmenter.resolution)
    seen = envs.reset(seed=0)[0]
    return rate(lambda: len(segmenter(seen["rgb"], seen["depth"], size)), seconds)


def time_wrapper(seconds: float) -> float:
    envs = gym.make_vec(ENV_ID, 64, resolution=(24, 32), sensors=("depth", "semantic"))
    (envs := PredictedLabels(envs, RedNetSegmenter())).reset(seed=0)
    return rate(lambda: len(envs.step(np.full(64, Action.LEFT))[1]), seconds)


def main(seconds: float = 3) -> None:
    table = Table("Policy", "Episode", "Acting, steps/s", "Training", "State, KiB", "Rollout, MiB")
    for method in SCENE_METHODS:
        for length in LENGTHS:
            table.add_row(method, str(length), *time_policy(method, length, seconds))
    Console().print(table)

    table, small, paper = Table("Segmenter", "Frames a second"), RedNetSegmenter(), RedNet("paper")
    for label, case in {
        "small, 48 × 64, one frame at a time": (small, (48, 64), 1),
        "small, 48 × 64": (small, (48, 64), 64),
        "small, labels at 24 × 32": (small, (24, 32), 64),
        "paper, 480 × 640": (RedNetSegmenter(paper), (480, 640), 1),
    }.items():
        table.add_row(label, f"{time_segmenter(*case, seconds):,.1f}")
    table.add_row("PredictedLabels at 24 × 32, env included", f"{time_wrapper(seconds):,.1f}")
    Console().print(table)


if __name__ == "__main__":
    tyro.cli(main)
