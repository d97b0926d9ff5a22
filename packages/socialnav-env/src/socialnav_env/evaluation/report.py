"""An evaluation's files: `metrics.json`, `episodes.jsonl`, `video.mp4` and `report.html`."""

import base64
import json
from collections import Counter
from pathlib import Path
from typing import Any

import jinja2

from socialnav_env.evaluation.runner import Evaluation
from socialnav_env.evaluation.statistics import resampled_unit, summarise
from socialnav_env.sim.state import OUTCOMES

FORMAT_VERSION = 1
METRICS_FILE, EPISODES_FILE = "metrics.json", "episodes.jsonl"
VIDEO_FILE, REPORT_FILE = "video.mp4", "report.html"

# Each metric's label and number format.
DISPLAY = {
    "success": ("Success", ".1%"),
    "spl": ("SPL", ".3f"),
    "human_collision": ("Human collision", ".1%"),
    "psc": ("Personal space kept", ".1%"),
    "soft_spl": ("Soft SPL", ".3f"),
    "psc_success": ("PSC × success", ".1%"),
    "dts": ("Distance left, m", ".2f"),
    "start_distance": ("Start distance, m", ".2f"),
    "steps": ("Steps", ".1f"),
    "reward": ("Reward", ".2f"),
}


def describe(evaluation: Evaluation) -> dict[str, Any]:
    """What was evaluated, and how."""
    return {
        "format_version": FORMAT_VERSION,
        "agent": evaluation.agent,
        "env": evaluation.env_id,
        "episodes": len(evaluation.episodes),
        "skipped": evaluation.skipped,
        "privileged": list(evaluation.privileged),
        "semantic": "true" if "semantic" in evaluation.settings.sensors else "none",
        "seed": evaluation.seed,
        "intervals_resample": resampled_unit(evaluation.episodes),
        "settings": evaluation.settings.as_dict(),
    }


def write_results(evaluation: Evaluation, folder: Path) -> dict[str, Any]:
    """Write the numbers, and return what `metrics.json` holds."""
    metrics = summarise(evaluation.episodes) | {"evaluation": describe(evaluation)}
    lines = [json.dumps(episode, allow_nan=False) + "\n" for episode in evaluation.episodes]
    (folder / EPISODES_FILE).write_text("".join(lines), "utf-8")
    (folder / METRICS_FILE).write_text(json.dumps(metrics, indent=2) + "\n", "utf-8")
    return metrics


def metric_rows(metrics: dict[str, Any]) -> list[tuple[str, str, str]]:
    """Each metric's label, mean and interval, as text."""
    return [
        (
            label,
            format(metrics[name]["mean"], style),
            " – ".join(format(end, style) for end in metrics[name]["ci95"]),
        )
        for name, (label, style) in DISPLAY.items()
    ]


def write_report(
    evaluation: Evaluation, metrics: dict[str, Any], replays: list[dict[str, Any]], folder: Path
) -> None:
    by_goal: dict[str, Counter[str]] = {}
    for episode in evaluation.episodes:
        by_goal.setdefault(episode["goal"], Counter())[episode["outcome"]] += 1
    ranked = sorted(by_goal.items(), key=lambda item: -item[1]["success"] / item[1].total())
    pages = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True)
    page = pages.get_template("report.html.jinja").render(
        about=metrics["evaluation"],
        rows=metric_rows(metrics),
        outcomes=OUTCOMES[1:],
        breakdown=[
            ("all", sum(by_goal.values(), Counter())),
            *ranked[: len(ranked) * (len(ranked) > 1)],
        ],
        replays=replays,
        video=base64.b64encode((folder / VIDEO_FILE).read_bytes()).decode() if replays else "",
    )
    (folder / REPORT_FILE).write_text(page, "utf-8")
