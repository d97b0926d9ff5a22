"""The metrics that an evaluation reports, and how each is shown."""

import math
from typing import Any, NamedTuple


class Metric(NamedTuple):
    label: str
    style: str  # of its numbers
    is_share: bool = False  # whether every episode's value is from 0 to 1


REPORTED = {
    "success": Metric("Success", ".1%", True),
    "spl": Metric("SPL", ".3f", True),
    "stl": Metric("STL", ".3f", True),
    "human_collision": Metric("Human collision", ".1%", True),
    "intrusion": Metric("Episodes too near someone", ".1%", True),
    "psc": Metric("Steps outside personal space (PSC)", ".1%", True),
    "soft_spl": Metric("Soft SPL", ".3f", True),
    "psc_success": Metric("PSC × success", ".1%", True),
    "dts": Metric("Distance left, m", ".2f"),
    "min_distance": Metric("Nearest person, m", ".2f"),
    "min_ttc": Metric("Least time to collision, s", ".2f"),
    "seen_before_collision": Metric("Collisions seen coming", ".1%", True),
    "waits": Metric("Waits for a passer-by", ".2f"),
    "stalled_time": Metric("Stalled, s", ".2f"),
    "steps": Metric("Steps", ".1f"),
    "visit_count": Metric("Steps in each region", ".1f"),
    "coverage_steps": Metric("Steps into a new region", ".1f"),
    "start_distance": Metric("Start distance, m", ".2f"),
    "reward": Metric("Reward", ".2f"),
}
HEADLINE = tuple(REPORTED)[:5]


def intruded(episode: dict[str, Any], personal_space: float) -> float:
    """1 if anyone was within `personal_space` at any moment, as in every collision; else 0."""
    is_near = episode["min_distance"] is not None and episode["min_distance"] < personal_space
    return float(is_near or episode["human_collision"])


def as_text(name: str, summary: dict[str, Any], sign: str = "") -> tuple[str, str, str]:
    """The mean, the interval, and any spread over seeds. A `sign` of "+" suits a difference."""
    if summary["mean"] is None:
        return "–", "", ""
    style = REPORTED[name].style
    mean = format(summary["mean"], sign + style)
    interval = " to ".join(format(end, sign + style) for end in summary["ci95"] or ())
    spread = "" if summary.get("std") is None else f"± {summary['std']:{style}}"
    return mean, interval, spread


def as_cells(summary: dict[str, dict[str, Any]], sign: str = "") -> list[str]:
    """Those in one line for each metric. A star marks a difference whose interval leaves out 0."""
    cells = []
    for name, values in summary.items():
        mean, interval, spread = as_text(name, values, sign)
        star = "*" * (bool(sign and interval) and math.prod(values["ci95"]) > 0)
        cells.append(" ".join(filter(None, [mean + star, spread, interval and f"({interval})"])))
    return cells
