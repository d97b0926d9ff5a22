"""The metrics that an evaluation reports, and how each is shown."""

import math
from typing import Any, NamedTuple


class Metric(NamedTuple):
    label: str
    style: str  # of its numbers


REPORTED = {
    "success": Metric("Success", ".1%"),
    "spl": Metric("SPL", ".3f"),
    "stl": Metric("STL", ".3f"),
    "human_collision": Metric("Human collision", ".1%"),
    "psc": Metric("Personal space kept", ".1%"),
    "soft_spl": Metric("Soft SPL", ".3f"),
    "psc_success": Metric("PSC × success", ".1%"),
    "dts": Metric("Distance left, m", ".2f"),
    "min_distance": Metric("Nearest person, m", ".2f"),
    "min_ttc": Metric("Least time to collision, s", ".2f"),
    "seen_before_collision": Metric("Collisions seen coming", ".1%"),
    "waits": Metric("Waits for a passer-by", ".2f"),
    "stalled_time": Metric("Stalled, s", ".2f"),
    "steps": Metric("Steps", ".1f"),
    "visit_count": Metric("Steps in each region", ".1f"),
    "coverage_steps": Metric("Steps into a new region", ".1f"),
    "start_distance": Metric("Start distance, m", ".2f"),
    "reward": Metric("Reward", ".2f"),
}
HEADLINE = tuple(REPORTED)[:5]


def as_text(name: str, summary: dict[str, Any], sign: str = "") -> tuple[str, str, str]:
    """The mean, the interval, and any spread over seeds. A `sign` of "+" suits a difference."""
    if summary["mean"] is None:
        return "–", "", ""
    style = REPORTED[name].style
    mean, low, high = (format(x, sign + style) for x in (summary["mean"], *summary["ci95"]))
    spread = "" if summary.get("std") is None else f"± {summary['std']:{style}}"
    return mean, f"{low} to {high}", spread


def as_cells(summary: dict[str, dict[str, Any]], sign: str = "") -> list[str]:
    """Those in one line for each metric. A star marks a difference whose interval leaves out 0."""
    cells = []
    for name, values in summary.items():
        mean, interval, spread = as_text(name, values, sign)
        star = "*" * (bool(sign and interval) and math.prod(values["ci95"]) > 0)
        cells.append(" ".join(filter(None, [mean + star, spread, interval and f"({interval})"])))
    return cells
