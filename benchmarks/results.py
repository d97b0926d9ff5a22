"""The table of docs/results.md. Run it again to carry on; it scores only what is missing."""

import shutil
from pathlib import Path
from typing import Any

import tyro

from socialnav_env import evaluate
from socialnav_env.evaluation import METRICS_FILE, Evaluation, TextTable, as_text
from socialnav_env.evaluation.baselines import PLANNERS

TASKS: dict[str, dict[str, Any]] = {
    "thesis": {"env": "SocialObjectNav-v0"},
    "natural": {"env": "SocialObjectNav-v0", "people_behaviour": "natural"},
    "lidar": {"env": "SocialLidarNav-v0"},
}
WITH_CAMERA = "pretrained", "pretrained-detections", "pretrained-gru", "frontier"
AGENTS = (  # with the tasks that each one's robot and sensors suit
    dict.fromkeys(WITH_CAMERA, ("thesis", "natural"))
    | {"pretrained-lidar": ("lidar",)}
    | dict.fromkeys((*PLANNERS, "oracle", "social-oracle"), (*TASKS,))
)
METRICS = "success", "human_collision", "spl"


def scored(agent: str, task: str, out: Path) -> Evaluation:
    folder = out / task / agent
    if not (folder / METRICS_FILE).exists():
        shutil.rmtree(folder, ignore_errors=True)  # what an interrupted one left
        evaluate(agent, split="test", out=folder, replays=0, **TASKS[task])
    return Evaluation.read(folder)


def main(out: Path = Path("runs/results"), agents: tuple[str, ...] = (*AGENTS,)) -> None:
    """Each cell has success, human collisions and SPL on `test`."""
    rows = []
    for agent in agents:
        results = {task: scored(agent, task, out) for task in AGENTS[agent]}
        cells = {
            task: " / ".join(as_text(name, result.metrics[name])[0] for name in METRICS)
            for task, result in results.items()
        }
        privileged = ", ".join(next(iter(results.values())).privileged)
        rows.append([agent, privileged, *(cells.get(task, "") for task in TASKS)])
    print(TextTable(["Agent", "Privileged", *TASKS], rows).markdown())


if __name__ == "__main__":
    tyro.cli(main)
