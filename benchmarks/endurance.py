"""Memory over a long run with scenes rotating, and a step's cost as view points multiply."""

import resource

import gymnasium as gym
import numpy as np
import tyro
from rich.console import Console
from rich.table import Table
from speed import ENV_ID, SCENES, rate
from workload import random_actions

NUM_ENVS = 256


def soak(steps: int) -> Table:
    envs, rng = gym.make_vec(ENV_ID, NUM_ENVS, resolution=16), np.random.default_rng(0)
    envs.reset(seed=0)
    table, houses = Table("Steps", "Houses so far", "Peak memory, MiB"), set()
    for tenth in range(1, 11):
        for _ in range(steps // 10 // NUM_ENVS):
            info = envs.step(random_actions(rng, (NUM_ENVS,)))[4]
            houses.update((info["episode_index"] // 10_000).tolist())
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**10
        table.add_row(f"{tenth * steps // 10:,}", f"{len(houses):,}", f"{peak:.0f}")
    return table


def multiply_view_points(seconds: float) -> Table:
    table = Table("View points in maple", "Steps a second, no cameras")
    rng = np.random.default_rng(0)
    for reach in (0.3, 1, 3):
        arguments = {"scenes": SCENES["maple"]["scenes"], "view_point_distance": reach}
        envs = gym.make_vec(ENV_ID, NUM_ENVS, sensors=(), **arguments)
        envs.reset(seed=0)
        speed = rate(lambda envs=envs: len(envs.step(random_actions(rng, (NUM_ENVS,)))[1]), seconds)
        table.add_row(f"{len(envs.batch.simulator.scene_of(0).fields.goals):,}", f"{speed:,.0f}")
    return table


def main(steps: int = 10_000_000, seconds: float = 3) -> None:
    Console().print(soak(steps), multiply_view_points(seconds))


if __name__ == "__main__":
    tyro.cli(main)
