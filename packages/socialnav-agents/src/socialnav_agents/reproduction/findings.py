"""Whether a difference between two scores stands out from both houses' and runs' noise."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy import stats

from socialnav_agents.reproduction.papers import Finding, Score
from socialnav_env.evaluation import Episodes, paired_differences

Runs = Sequence[Episodes]  # the same episodes, as each run of a method played them


def pooled(runs: Runs) -> Episodes:
    """The runs as the seeds of one evaluation."""
    return [episode | {"seed": seed} for seed, run in enumerate(runs) for episode in run]


def difference(finding: Finding, learners: Mapping[Score, Runs]) -> dict[str, Any]:
    """Its mean, and a 95% interval that covers the one over houses and the one over runs.

    Two runs say little of a method's spread, so all methods that were scored alike share theirs.
    """
    metric, before, after = finding.metric, learners[finding.before], learners[finding.after]
    found = paired_differences(pooled(before), pooled(after), [metric])[metric]
    alike = [runs for score, runs in learners.items() if score.folder == finding.after.folder]
    means = np.array([[np.mean([e[metric] for e in run]) for run in runs] for runs in alike])
    methods, count = means.shape
    if count == 1:
        return found | {"ci95": [-math.inf, math.inf]}
    error = math.sqrt(2 * means.var(axis=1, ddof=1).mean() / count)
    reach = stats.t.ppf(0.975, methods * (count - 1)) * error
    (low, high), mean = found["ci95"], found["mean"]
    return found | {"ci95": [min(low, mean - reach), max(high, mean + reach)]}


def verdict(finding: Finding, interval: Sequence[float]) -> str:
    low, high = interval
    if low <= 0 <= high:
        return "unsettled"
    return "holds" if (low > 0) == finding.rises else "reversed"
