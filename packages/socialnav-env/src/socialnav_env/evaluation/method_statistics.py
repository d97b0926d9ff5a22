"""Means of methods, with intervals over their training runs and over the scenes.

Runs and scenes are crossed random effects. Resampling three runs would give far too narrow an
interval, so their variances come from the analysis of variance, and the interval from Student's t.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from socialnav_env.evaluation.metrics import REPORTED, Formats
from socialnav_env.evaluation.statistics import (
    Episodes,
    Interval,
    Summary,
    paired_interval,
    ratios,
    resampled_unit,
    score_interval,
    sums_by,
)

LEVEL = 0.05


def summarise_method(runs: Sequence[Episodes], names: Sequence[str], formats: Formats) -> Summary:
    """Each metric's mean over the runs, its 95% interval, and the runs' standard deviation."""
    summary = {}
    for name in names:
        scores = _scores(runs, name)
        summary[name] = found = _estimate([scores], LEVEL)
        if len(scores) > 1:
            found["std"] = float(scores.mean(axis=1).std(ddof=1))
        if found["ci95"] and formats[name].is_share:
            _widen(found, score_interval(found["mean"], _by_episode(runs, name)), 0)
    return summary


def method_differences(
    first: Sequence[Episodes],
    second: Sequence[Episodes],
    names: Sequence[str],
    comparisons: int,
    formats: Formats = REPORTED,
) -> Summary:
    """The second's means less the first's. So many `comparisons` all hold together at 95%."""
    summary = {}
    for name in names:
        terms = [-_scores(first, name), _scores(second, name)]
        summary[name] = found = _estimate(terms, LEVEL / comparisons)
        if found["ci95"] and formats[name].is_share:
            _widen(found, paired_interval(_by_episode(first, name), _by_episode(second, name)), -1)
    return summary


def _by_episode(runs: Sequence[Episodes], name: str) -> NDArray:
    return ratios(np.sum([sums_by(run, [name], "episode") for run in runs], axis=0))[:, 0]


def _widen(found: dict[str, Any], for_rare_events: Interval | None, least: float) -> None:
    ends = [*found["ci95"], *(for_rare_events or ())]
    found["ci95"] = [float(max(min(ends), least)), float(min(max(ends), 1))]


def _scores(runs: Sequence[Episodes], name: str) -> NDArray:
    """(runs, scenes), such that a row's mean is the run's. Runs that lack the metric are left out.

    Scenes differ in how many episodes have it, so each counts by its influence on that mean.
    """
    sums = np.array([sums_by(run, [name], resampled_unit(run)) for run in runs])
    totals, counts = np.moveaxis(sums[sums[..., 1].any(axis=1)], 2, 0)
    means = totals.sum(axis=1, keepdims=True) / counts.sum(axis=1, keepdims=True)
    return means + (totals - means * counts) / counts.mean(axis=1, keepdims=True)


def _estimate(terms: list[NDArray], level: float) -> dict[str, Any]:
    """Of the sum of some methods' means. One with a single run is taken as it is."""
    from scipy.special import stdtrit

    if not all(map(len, terms)):
        return {"mean": None, "ci95": None}
    mean, scenes = float(sum(each.mean() for each in terms)), terms[0].shape[1]
    if scenes == 1:
        return {"mean": mean, "ci95": None}
    of_scenes, of_runs = np.var(sum(each.mean(axis=0) for each in terms), ddof=1) / scenes, []
    for scores in (each for each in terms if len(each) > 1):
        freedom = len(scores) - 1
        of_runs.append((scores.mean(axis=1).var(ddof=1) / len(scores), freedom))
        residuals = scores - scores.mean(axis=0) - scores.mean(axis=1)[:, None] + scores.mean()
        # Both other terms hold this, and it must count once.
        of_scenes -= (residuals**2).sum() / (freedom * (scenes - 1)) / scores.size
    squared = stdtrit(scenes - 1, level / 2) ** 2 * max(of_scenes, 0)
    if (variance := sum(each for each, _ in of_runs)) > 0:
        welch = 1 / sum((each / variance) ** 2 / freedom for each, freedom in of_runs)
        # Welch's stars too often when one method has few runs and the other many.
        balanced = len(of_runs) * min(freedom for _, freedom in of_runs)
        squared += stdtrit(min(welch, balanced), level / 2) ** 2 * variance
    return {"mean": mean, "ci95": [mean - math.sqrt(squared), mean + math.sqrt(squared)]}
