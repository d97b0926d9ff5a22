"""The metrics that an evaluation reports, and how each is shown."""

import math
from collections.abc import Mapping
from typing import Any

from socialnav_env.sim import motion_metrics, scoring, social_metrics
from socialnav_env.sim.parts import MetricFormat
from socialnav_env.sim.task import GOALS

Formats = Mapping[str, MetricFormat]

HEADLINE = ("success", "spl", "stl", "human_collision", "intrusion")
_FORMATS = scoring.FORMATS | social_metrics.FORMATS | motion_metrics.FORMATS
REPORTED = {name: _FORMATS[name] for name in (*HEADLINE, *_FORMATS)} | {
    "steps": MetricFormat("Steps", ".1f"),
    "start_distance": MetricFormat("Start distance, m", ".2f"),
    "reward": MetricFormat("Reward", ".2f"),
}


def formats_for(goal: str) -> dict[str, MetricFormat]:
    """The built-in metrics that apply to a kind of goal."""
    formats = REPORTED | getattr(GOALS[goal], "FORMATS", {})
    return {name: each for name, each in formats.items() if each}


def headline_for(goal: str) -> tuple[str, ...]:
    return getattr(GOALS[goal], "HEADLINE", HEADLINE)


def by_key(terms: list[dict[str, Any]]) -> dict[str, dict[str, Any]]:
    """The descriptions of those terms that give a metric, by its key."""
    prefixes = {"reward": "reward_", "metric": "", "ending": ""}
    return {prefixes[t["kind"]] + t["name"]: t for t in terms if t["kind"] in prefixes}


def formats_of(terms: list[dict[str, Any]]) -> dict[str, MetricFormat]:
    """For the metrics that users' terms give, each of which is shown by its key."""
    return {
        key: MetricFormat(key, ".1%", True)
        if term["kind"] == "ending"
        else MetricFormat(key, ".4g")
        for key, term in by_key(terms).items()
    }


def intruded(episode: dict[str, Any], personal_space: float) -> float:
    """`intrusion`, for a stored episode that lacks it."""
    is_near = episode["min_distance"] is not None and episode["min_distance"] < personal_space
    return float(is_near or episode["human_collision"])


def as_text(
    name: str, summary: dict[str, Any], sign: str = "", formats: Formats = REPORTED
) -> tuple[str, str, str]:
    """The mean, the interval, and any spread over seeds. A `sign` of "+" suits a difference."""
    if summary["mean"] is None:
        return "–", "", ""
    style = formats[name].style
    mean = format(summary["mean"], sign + style)
    interval = " to ".join(format(end, sign + style) for end in summary["ci95"] or ())
    spread = "" if summary.get("std") is None else f"± {summary['std']:{style}}"
    return mean, interval, spread


def as_cells(
    summary: dict[str, dict[str, Any]], sign: str = "", formats: Formats = REPORTED
) -> list[str]:
    """Those in one line for each metric. A star marks a difference whose interval leaves out 0."""
    cells = []
    for name, values in summary.items():
        mean, interval, spread = as_text(name, values, sign, formats)
        star = "*" if sign and interval and math.prod(values["ci95"]) > 0 else ""
        cells.append(" ".join(filter(None, [mean + star, spread, interval and f"({interval})"])))
    return cells
