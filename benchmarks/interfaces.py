"""Steps a second through each interface, at sizes other than the headline's."""

from typing import Any

import gymnasium as gym
import numpy as np
import tyro
from rich.console import Console
from rich.table import Table
from speed import ENV_ID, SCENES, rate
from workload import random_actions

from socialnav_agents import make_vec_env

SMALL: dict[str, Any] = {"resolution": 64}
BLIND: dict[str, Any] = {"sensors": ()}
# Label, envs, and the arguments of `gym.make_vec`.
CASES: tuple[tuple[str, int, dict[str, Any]], ...] = (
    ("64²", 1, SMALL),
    ("64²", 8, SMALL),
    ("64²", 256, SMALL),
    ("64²", 4096, SMALL),
    ("64², same-step autoreset", 256, SMALL | {"autoreset_mode": "SameStep"}),
    ("64², SB3 VecEnv", 256, SMALL | {"sb3": True}),
    ("64², no people", 256, SMALL | {"num_people": 0}),
    ("64², 32 people", 256, SMALL | {"num_people": 32}),
    ("64², PointNav", 256, SMALL | {"id": "SocialPointNav-v0"}),
    ("32², depth and semantic", 256, {"resolution": 32, "sensors": ("depth", "semantic")}),
    ("84²", 256, {"resolution": 84}),
    ("480 × 640", 16, {"resolution": (480, 640)}),
    ("no cameras", 256, BLIND),
    ("no cameras, maple", 256, BLIND | SCENES["maple"]),
)


def time_case(num_envs: int, arguments: dict[str, Any], seconds: float) -> float:
    arguments, rng = dict(arguments), np.random.default_rng(0)
    make: Any = make_vec_env if arguments.pop("sb3", False) else gym.make_vec
    envs = make(arguments.pop("id", ENV_ID), num_envs, **arguments)
    envs.reset()

    def step() -> int:
        envs.step(random_actions(rng, (num_envs,)))
        return num_envs

    return rate(step, seconds)


def main(seconds: float = 4) -> None:
    """Generated houses, three people, RGB, depth and semantic, unless a row says otherwise."""
    table = Table("Case", "Envs", "Steps a second")
    for label, num_envs, arguments in CASES:
        table.add_row(label, str(num_envs), f"{time_case(num_envs, arguments, seconds):,.0f}")
    Console().print(table)


if __name__ == "__main__":
    tyro.cli(main)
