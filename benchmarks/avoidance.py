"""The shipped agents among people, as in docs/results.md."""

from pathlib import Path
from typing import Any

import tyro

from socialnav_env import evaluate

AGENTS = "pretrained", "pretrained-detections", "pretrained-lidar"
NATURAL = {"people_behaviour": "natural"}
TASKS: dict[str, dict[str, Any]] = {
    "realistic noise": {"noise": "realistic"},
    "2% of depth lost": {"depth_dropout": 0.02},
    "predicted labels": {"segmenter": "pretrained"},
    "natural, predicted and noise": NATURAL | {"segmenter": "pretrained", "noise": "realistic"},
    "8 people": {"num_people": 8},
    "scenarios": {"split": "scenarios"},
}
WITHOUT_LABELS = "realistic noise", "8 people", "scenarios"  # enough for the others


def main(agents: tuple[str, ...] = AGENTS, split: str = "test", house: Path | None = None) -> None:
    """Print each agent's scores. `house` is a labelled scene that none has seen."""
    for agent in agents:
        tasks = TASKS if agent == AGENTS[0] else {name: TASKS[name] for name in WITHOUT_LABELS}
        for name, arguments in (tasks | ({"house": {"scenes": house}} if house else {})).items():
            result = evaluate(agent, **{"split": split} | arguments)
            outcomes = [episode["outcome"] for episode in result.episodes]
            shares = [f"{x} {outcomes.count(x) / len(outcomes):.1%}" for x in sorted({*outcomes})]
            spl = result.metrics["spl"]["mean"]
            print(f"{agent}, {name}: {len(outcomes)} episodes, SPL {spl:.3f},", ", ".join(shares))


if __name__ == "__main__":
    tyro.cli(main)
