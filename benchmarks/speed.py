"""Environment steps a second on the CPU, beside habitat-sim if there is one to run.

Every row has RGB, depth and semantic cameras and resets. Ours have three people too.
"""

import itertools
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
import tyro
from big_scenes import SCAN_TRIANGLES, write_split_maple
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
# Whether maple is split, envs, image side, and the target as a multiple of habitat-sim.
CASES = (
    (False, 256, 64, 25),
    (False, 256, 128, 22),
    (False, 256, 256, 20),
    (False, 1, 64, 5),
    (True, 256, 64, 100),
    (True, 256, 256, 45),
)


def time_ours(scenes: dict[str, Any], num_envs: int, side: int, seconds: float) -> float:
    rng, arguments = np.random.default_rng(0), {"resolution": side, **scenes}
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


def find_peers(python: Path | None) -> list[str]:
    if not python:
        return []
    has_lab = not subprocess.run([python, "-c", "import habitat"], capture_output=True).returncode
    return ["sim", "lab"] if has_lab else ["sim"]


def start_habitat(python: Path, processes: int, *arguments: object) -> list[subprocess.Popen]:
    command = [python, Path(__file__).with_name("habitat_peer.py"), *map(str, arguments)]
    quiet = os.environ | {"MAGNUM_LOG": "quiet", "HABITAT_SIM_LOG": "quiet"}
    quiet["LP_NUM_THREADS"] = "0"  # Mesa is no faster with threads of its own
    pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    pipes["stderr"] = subprocess.DEVNULL  # habitat-lab logs each episode file
    peers = [subprocess.Popen(command, env=quiet, **pipes) for _ in range(processes)]
    if not all(peer.stdout.readline() == "ready\n" for peer in peers):
        sys.exit(f"Habitat did not start; to see why, run {' '.join(map(str, command))}")
    return peers


def time_habitat(peers: list[subprocess.Popen]) -> float:
    for peer in peers:
        print(file=peer.stdin, flush=True)
    return sum(float(peer.stdout.readline()) for peer in peers)


def time_first_observation(**environment: str) -> float:
    script = f"import gymnasium, socialnav_env; gymnasium.make({ENV_ID!r}).reset()"
    start = time.perf_counter()
    subprocess.run([sys.executable, "-c", script], check=True, env=os.environ | environment)
    return time.perf_counter() - start


def main(habitat_python: Path | None = None, seconds: float = 4, repeats: int = 3) -> None:
    """Print the median of `repeats` timings, taken in turn so that all meet the same machine.

    Args:
        habitat_python: A Python that has habitat-sim, and perhaps habitat-lab.
        seconds: The length of one timing.
        repeats: Timings of each figure.
    """
    columns = "habitat-lab", "habitat-sim", "Ours", "Ratio", "Target", "Generated houses"
    table, peers = Table("Triangles", "Envs", "Size", *columns), find_peers(habitat_python)
    bar = progress_bar("Timing", len(CASES), transient=True)
    with bar as show, tempfile.TemporaryDirectory() as folder:
        split = SCENES["maple"] | {"scenes": write_split_maple(Path(folder))}
        for is_split, num_envs, side, target in CASES:
            ours = {"maple": split} if is_split else SCENES
            timings, processes = defaultdict(list), min(num_envs, available_cores())
            work = ours["maple"]["scenes"], side, seconds
            running = {
                peer: start_habitat(habitat_python, processes, peer, *work) for peer in peers
            }
            for _ in range(repeats):
                for name, scenes in ours.items():
                    timings[name].append(time_ours(scenes, num_envs, side, seconds))
                for peer, each in running.items():
                    timings[peer].append(time_habitat(each))
            for process in itertools.chain(*running.values()):
                process.communicate()
            median = {name: statistics.median(values) for name, values in timings.items()}
            shown = defaultdict(str, {name: f"{value:,.0f}" for name, value in median.items()})
            ratio = f"{median['maple'] / median['sim']:.1f} ×" if peers else ""
            case = f"{SCAN_TRIANGLES if is_split else 9468:,}", str(num_envs), f"{side}²"
            speeds = shown["lab"], shown["sim"], shown["maple"]
            table.add_row(*case, *speeds, ratio, f"{target} ×", shown["generated"])
            show(table.row_count)
    Console().print(table)
    start_up = statistics.median(time_first_observation() for _ in range(repeats))
    print(f"{available_cores()} cores, CPU only. Start to first observation: {start_up:.1f} s.")
    with tempfile.TemporaryDirectory() as folder:
        cold = [time_first_observation(SOCIALNAV_CACHE=f"{folder}/{n}") for n in range(repeats)]
    print(f"With an empty cache: {statistics.median(cold):.1f} s.")


if __name__ == "__main__":
    tyro.cli(main)
