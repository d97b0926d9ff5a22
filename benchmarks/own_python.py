"""An agent in another Python against the same in ours: its speed, and that its episodes match."""

import time
from pathlib import Path

import tyro
from workload import MAPLE

from socialnav_env import evaluate

AGENT = f"{Path(__file__).parents[1]}/examples/challenge_agent.py:Bumper"
EPISODES = {"scenes": MAPLE / "scenes", "episodes": MAPLE / "episodes"}


def main(python: Path, /) -> None:
    evaluate(AGENT, resolution=16, num_episodes=1, **EPISODES)
    for side in (16, 64, 256):
        results, speeds = [], []
        for each in (None, python):
            start = time.perf_counter()
            results.append(evaluate(AGENT, python=each, resolution=side, **EPISODES).episodes)
            speeds.append(sum(x["steps"] for x in results[-1]) / (time.perf_counter() - start))
        print(
            f"{side}²: {speeds[0]:,.0f} steps a second here, and {speeds[1]:,.0f} there "
            f"({speeds[1] / speeds[0]:.2f}). The same episodes: {results[0] == results[1]}"
        )


if __name__ == "__main__":
    tyro.cli(main)
