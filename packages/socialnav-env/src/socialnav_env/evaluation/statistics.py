"""Means with bootstrap intervals, of all episodes and of groups of them."""

import bisect
import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from socialnav_env.evaluation.metrics import REPORTED, Formats
from socialnav_env.sim.state import OUTCOMES

Episodes = Sequence[dict[str, Any]]
Summary = dict[str, dict[str, Any]]  # by metric
Interval = tuple[float, float]

RESAMPLES = 2000
DRAWS_AT_ONCE = 2**22
ENOUGH_SCENES = 10
ENOUGH_UNITS = 30  # with fewer, plain percentiles give too narrow an interval
ENOUGH_EVENTS = 10  # resampling says little of what has happened fewer times
Z = 1.959964  # the normal distribution's 97.5th percentile
DISTANCES = {3: "under 3 m", 6: "3 to 6 m", 9: "6 to 9 m", np.inf: "9 m or more"}


def resampled_unit(episodes: Episodes) -> str:
    """Episodes in one scene are alike, so scenes are resampled where there are enough."""
    is_enough = len({episode["scene"] for episode in episodes}) >= ENOUGH_SCENES
    return "scene" if is_enough else "episode"


def summarise(
    episodes: Episodes, names: Iterable[str] | None = None, formats: Formats = REPORTED
) -> Summary:
    """Each metric's mean over the episodes that have it, and its 95% interval.

    With several seeds, also each seed's mean and their standard deviation.
    """
    names = [*(formats if names is None else names)]
    means, resampled, units = _bootstrap(episodes, names)
    by_episode = ratios(sums_by(episodes, names, "episode")).T
    summary = {}
    for name, mean, draws, values in zip(names, means, resampled, by_episode, strict=True):
        exact = score_interval(mean, values) if formats[name].is_share else None
        summary[name] = _describe(mean, draws, units, exact)
    if len({episode["seed"] for episode in episodes}) > 1:
        by_seed = ratios(sums_by(episodes, names, "seed"))
        for name, values in zip(names, by_seed.T, strict=True):
            known = values[~np.isnan(values)]
            summary[name]["std"] = float(known.std(ddof=1)) if len(known) > 1 else None
            summary[name]["by_seed"] = [None if np.isnan(x) else x for x in values.tolist()]
    return summary


def paired_differences(
    first: Episodes, second: Episodes, names: Iterable[str], formats: Formats = REPORTED
) -> Summary:
    """The second's means less the first's. Each resample takes the same episodes from both."""
    names = [*names]
    before, after = _bootstrap(first, names), _bootstrap(second, names)
    olds, news = (ratios(sums_by(each, names, "episode")).T for each in (first, second))
    summary = {}
    for row, name in enumerate(names):
        exact = paired_interval(olds[row], news[row]) if formats[name].is_share else None
        change, draws = after[0][row] - before[0][row], after[1][row] - before[1][row]
        summary[name] = _describe(change, draws, before[2], exact)
    return summary


def break_down(episodes: Episodes, formats: Formats = REPORTED) -> dict[str, dict[str, Summary]]:
    """By goal, by distance, by outcome and by any scenario: each group's size and summary."""
    bands, limits = [*DISTANCES.values()], [*DISTANCES]
    keys: dict[str, tuple[Callable[[dict], str], Sequence[str]]] = {
        "scenario": (lambda episode: episode.get("scenario", ""), ()),
        "goal": (lambda episode: episode["goal"], ()),
        "distance": (lambda each: bands[bisect.bisect(limits, each["start_distance"])], bands),
        "outcome": (lambda episode: episode["outcome"], OUTCOMES),
    }
    found: dict[str, Any] = {}
    for title, (key, order) in keys.items():
        groups: dict[str, list] = {name: [] for name in order}
        for episode in episodes:
            groups.setdefault(key(episode), []).append(episode)
        found[title] = {
            name: {"episodes": len(group), "outcomes": Counter(e["outcome"] for e in group)}
            | summarise(group, formats=formats)
            for name, group in groups.items()
            if name and group
        }
    return {title: groups for title, groups in found.items() if groups}


def sums_by(episodes: Episodes, names: list[str], key: str) -> NDArray:
    """For each value of the key: each metric's total, and then how many episodes have each."""
    values = np.array([[episode[name] for name in names] for episode in episodes], float)
    distinct, groups = np.unique([episode[key] for episode in episodes], return_inverse=True)
    sums = np.zeros((len(distinct), 2 * len(names)))
    np.add.at(sums, groups, np.hstack([np.nan_to_num(values), ~np.isnan(values)]))
    return sums


def ratios(sums: NDArray) -> NDArray:
    totals, counts = np.split(sums, 2, axis=-1)
    return totals / np.where(counts > 0, counts, np.nan)


def _bootstrap(episodes: Episodes, names: list[str]) -> tuple[NDArray, NDArray, int]:
    """The means, (metrics, RESAMPLES) more, and the number of units, which fixes the draws."""
    sums, rng = sums_by(episodes, names, resampled_unit(episodes)), np.random.default_rng(0)
    units, totals = len(sums), []
    for part in np.array_split(np.arange(RESAMPLES), -(-RESAMPLES * units // DRAWS_AT_ONCE)):
        draws = rng.integers(units, size=(len(part), units)) + units * np.arange(len(part))[:, None]
        totals.append(np.bincount(draws.ravel(), minlength=draws.size).reshape(-1, units) @ sums)
    return ratios(sums.sum(axis=0)), ratios(np.concatenate(totals)).T, units


def score_interval(mean: float, shares: NDArray) -> Interval | None:
    """Wilson's, if few episodes differ from 0 or from 1. It bounds any value between the two."""
    shares = shares[~np.isnan(shares)]
    if not len(shares) or min((shares > 0).sum(), (shares < 1).sum()) >= ENOUGH_EVENTS:
        return None
    pull = Z**2 / len(shares)
    reach = math.sqrt(max(pull * mean * (1 - mean), 0) + pull**2 / 4)
    return max(0, (mean + pull / 2 - reach) / (1 + pull)), min(
        1, (mean + pull / 2 + reach) / (1 + pull)
    )


def paired_interval(before: NDArray, after: NDArray) -> Interval | None:
    """If few episodes differ: Bonett and Price's, which adds one that differs in each direction."""
    if np.isnan(before).all() or np.isnan(after).all():
        return None
    if np.isnan(before + after).any():  # the metric applies to other episodes in each: Newcombe's
        old, new = np.nanmean(before), np.nanmean(after)
        olds, news = score_interval(old, before), score_interval(new, after)
        if not olds and not news:
            return None
        (old_low, old_high), (new_low, new_high) = olds or (old, old), news or (new, new)
        down, up = (
            math.hypot(new - new_low, old_high - old),
            math.hypot(new_high - new, old - old_low),
        )
        return new - old - down, new - old + up
    if np.count_nonzero(after - before) >= ENOUGH_EVENTS:
        return None
    changes = np.append(after - before, [-1, 1])
    reach = Z * changes.std() / math.sqrt(len(changes))
    return max(-1, changes.mean() - reach), min(1, changes.mean() + reach)


def _describe(mean: float, draws: NDArray, units: int, exact: Interval | None) -> dict[str, Any]:
    """The percentile interval of the draws, widened to hold `exact`."""
    if np.isnan(mean):
        return {"mean": None, "ci95": None}
    if units == 1 and not exact:
        return {"mean": float(mean), "ci95": None}
    tail = 2.5
    if 1 < units < ENOUGH_UNITS:  # Hesterberg's expanded percentiles
        from scipy.special import ndtr, stdtrit

        tail = 100 * ndtr(math.sqrt(units / (units - 1)) * stdtrit(units - 1, 0.025))
    ends = [*np.nanpercentile(draws, [tail, 100 - tail]), *(exact or ())]
    return {"mean": float(mean), "ci95": [float(min(ends)), float(max(ends))]}
