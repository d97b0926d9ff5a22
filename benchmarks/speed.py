"""Environment steps a second on the CPU, beside habitat-sim if there is one to run.

Every row has RGB, depth and semantic cameras and resets. Ours have three people too.
"""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
import tyro
from rich.console import Console
from rich.table import Table
from workload import MAPLE, random_actions

import socialnav_env  # noqa: F401
from socialnav_env.cli import progress_bar
from socialnav_env.runtime.launch import available_cores

ENV_ID = "SocialObjectNav-v0"
SCENES: dict[str, dict[str, Any]] = {
    "maple": {"scenes": MAPLE / "scenes", "episodes": MAPLE / "episodes", "split": "val"},
    "generated": {},
}
# Envs, image side, and the target as a multiple of habitat-sim.
CASES = ((256, 64, 10), (256, 128, 10), (256, 256, 10), (1, 64, 5))


def time_ours(scenes: str, num_envs: int, side: int, seconds: float) -> float:
    rng, arguments = np.random.default_rng(0), {"resolution": side, **SCENES[scenes]}
    if num_envs == 1:
        env = gym.make(ENV_ID, **arguments)
        env.reset(seed=0)

        def step_one() -> int:
            for action in random_actions(rng, (50,)).tolist():
                if any(env.step(action)[2:4]):
                    env.reset()
            return 50

        return rate(step_one, seconds)

    envs = gym.make_vec(ENV_ID, num_envs, **arguments)
    envs.reset(seed=0)

    def step_all() -> int:
        envs.step(random_actions(rng, (num_envs,)))
        return num_envs

    return rate(step_all, seconds)


def rate(work: Callable[[], int], seconds: float) -> float:
    work()
    steps, start = 0, time.perf_counter()
    while time.perf_counter() - start < seconds:
        steps += work()
    return steps / (time.perf_counter() - start)


def time_habitat(python: Path, processes: int, side: int, seconds: float) -> float:
    command = [python, Path(__file__).with_name("habitat_peer.py"), str(side), str(seconds)]
    quiet = os.environ | {"MAGNUM_LOG": "quiet", "HABITAT_SIM_LOG": "quiet"}
    quiet["LP_NUM_THREADS"] = "0"  # Mesa is no faster with threads of its own
    pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    peers = [subprocess.Popen(command, env=quiet, **pipes) for _ in range(processes)]
    if not all(peer.stdout.readline() == "ready\n" for peer in peers):
        sys.exit(f"habitat-sim did not start under {python}")
    for peer in peers:
        print(file=peer.stdin, flush=True)
    return sum(float(peer.communicate()[0]) for peer in peers)


def time_first_observation() -> float:
    script = f"import gymnasium, socialnav_env; gymnasium.make({ENV_ID!r}).reset()"
    start = time.perf_counter()
    subprocess.run([sys.executable, "-c", script], check=True)
    return time.perf_counter() - start


def main(habitat_python: Path | None = None, seconds: float = 4, repeats: int = 3) -> None:
    """Print the median of `repeats` timings, taken in turn so that all meet the same machine.

    Args:
        habitat_python: A Python that can import habitat_sim.
        seconds: The length of one timing.
        repeats: Timings of each figure.
    """
    table = Table("Envs", "Size", "habitat-sim", "maple", "Ratio", "Target", "Generated houses")
    with progress_bar(transient=True) as bar:
        task = bar.add_task("Timing", total=len(CASES) * repeats, note="")
        for num_envs, side, target in CASES:
            timings: dict[str, list[float]] = {}
            for _ in range(repeats):
                for scenes in SCENES:
                    timings.setdefault(scenes, []).append(
                        time_ours(scenes, num_envs, side, seconds)
                    )
                if habitat_python:
                    processes = min(num_envs, available_cores())
                    speed = time_habitat(habitat_python, processes, side, seconds)
                    timings.setdefault("peer", []).append(speed)
                bar.advance(task)
            median = {name: statistics.median(values) for name, values in timings.items()}
            peer = median.get("peer")
            table.add_row(
                *(str(num_envs), f"{side}²", f"{peer:,.0f}" if peer else "not run"),
                *(f"{median['maple']:,.0f}", f"{median['maple'] / peer:.1f} ×" if peer else ""),
                *(f"{target} ×", f"{median['generated']:,.0f}"),
            )
    Console().print(table)
    start_up = statistics.median(time_first_observation() for _ in range(repeats))
    print(f"{available_cores()} cores, CPU only. Start to first observation: {start_up:.1f} s.")


if __name__ == "__main__":
    tyro.cli(main)
