"""How soon a ROS map is ready, and how fast it steps beside generated houses, on one core."""

import os
import tempfile
import time
from pathlib import Path

import gymnasium as gym
import numpy as np
import tyro
from rich.console import Console
from rich.table import Table
from workload import random_actions

from socialnav_env.runtime.disk_cache import cache_folder

ENVS, STEPS = 64, 500


def measure(**arguments: object) -> tuple[float, float]:
    """CPU seconds to the first observation, and steps a CPU second. One step in 100 stops."""
    start = time.process_time()
    envs = gym.make_vec("SocialPointNav-v0", ENVS, resolution=64, num_threads=1, **arguments)
    envs.reset(seed=0)
    ready, start = time.process_time() - start, time.process_time()
    for actions in random_actions(np.random.default_rng(0), (STEPS, ENVS)):
        envs.step(actions)
    return ready, ENVS * STEPS / (time.process_time() - start)


def main(maps: list[Path], /) -> None:
    table = Table("Map", "Ready, s", "Over houses, three cameras", "Over houses, no cameras")
    measure(scenes=maps[0])  # loads the kernels
    houses = measure(num_scenes=16)[1], measure(num_scenes=16, sensors=())[1]
    kernels = cache_folder() / "kernels"
    with tempfile.TemporaryDirectory() as cache:
        os.environ["SOCIALNAV_CACHE"] = cache
        Path(cache, "kernels").symlink_to(kernels)
        for path in maps:
            (ready, drawn), (_, blind) = measure(scenes=path), measure(scenes=path, sensors=())
            ratios = f"{drawn / houses[0]:.2f}", f"{blind / houses[1]:.2f}"
            table.add_row(path.stem, f"{ready:.2f}", *ratios)
    Console().print(table)


if __name__ == "__main__":
    tyro.cli(main)
