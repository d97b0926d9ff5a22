"""Seconds that `socialnav evaluate` takes, from starting Python to the finished report."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from rich.console import Console
from rich.table import Table

EXAMPLES = Path(__file__).parents[1] / "examples"
CASES = (
    "oracle",
    "oracle --replays 0",
    "oracle --replays 0 --seeds 4",
    "oracle --split scenarios",
    "social-oracle",
    "frontier",
    "function_agent:act --resolution 64",
    "function_agent:act --resolution 64 --num-envs 64",
)


def time_case(case: str) -> tuple[float, int, float]:
    with tempfile.TemporaryDirectory() as out:
        start, command = time.perf_counter(), [sys.executable, "-m", "socialnav_env", "evaluate"]
        subprocess.run(
            [*command, *case.split(), "--out", out], check=True, capture_output=True, cwd=EXAMPLES
        )
        seconds = time.perf_counter() - start
        lines = Path(out, "episodes.jsonl").read_text().splitlines()
    return seconds, len(lines), sum(json.loads(line)["steps"] for line in lines)


def main() -> None:
    for agent in ("oracle", "social-oracle", "frontier"):  # so that their kernels are compiled
        time_case(f"{agent} --num-episodes 1")
    table = Table("socialnav evaluate", "Episodes", "Steps", "Seconds")
    for case in CASES:
        seconds, episodes, steps = time_case(case)
        table.add_row(case, f"{episodes:,}", f"{steps:,}", f"{seconds:.1f}")
    Console().print(table)


if __name__ == "__main__":
    main()
