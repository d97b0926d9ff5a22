"""Means with bootstrap intervals, of all episodes and of groups of them."""

import bisect
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from socialnav_env.evaluation.metrics import REPORTED
from socialnav_env.sim.state import OUTCOMES

Episodes = Sequence[dict[str, Any]]
Summary = dict[str, dict[str, Any]]  # by metric

RESAMPLES = 2000
DRAWS_AT_ONCE = 2**22
ENOUGH_SCENES = 10
DISTANCES = {3: "under 3 m", 6: "3 to 6 m", 9: "6 to 9 m", np.inf: "9 m or more"}


def resampled_unit(episodes: Episodes) -> str:
    """Episodes in one scene are alike, so scenes are resampled where there are enough."""
    is_enough = len({episode["scene"] for episode in episodes}) >= ENOUGH_SCENES
    return "scene" if is_enough else "episode"


def summarise(episodes: Episodes, names: Iterable[str] = REPORTED) -> Summary:
    """Each metric's mean over the episodes that have it, and its 95% percentile interval.

    With several seeds, also each seed's mean and their standard deviation.
    """
    names = [*names]
    means, resampled = _bootstrap(episodes, names)
    summary = {name: _describe(*pair) for name, *pair in zip(names, means, resampled, strict=True)}
    if len({episode["seed"] for episode in episodes}) > 1:
        by_seed = _ratios(_sums(episodes, names, "seed"))
        for name, values in zip(names, by_seed.T, strict=True):
            known = values[~np.isnan(values)]
            summary[name]["std"] = float(known.std(ddof=1)) if len(known) > 1 else None
            summary[name]["by_seed"] = [None if np.isnan(x) else x for x in values.tolist()]
    return summary


def paired_differences(first: Episodes, second: Episodes, names: Iterable[str]) -> Summary:
    """The second's means less the first's. Each resample takes the same episodes from both."""
    names = [*names]
    before, after = _bootstrap(first, names), _bootstrap(second, names)
    changes = zip(names, after[0] - before[0], after[1] - before[1], strict=True)
    return {name: _describe(mean, resampled) for name, mean, resampled in changes}


def break_down(episodes: Episodes) -> dict[str, dict[str, Summary]]:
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
            | summarise(group)
            for name, group in groups.items()
            if name and group
        }
    return {title: groups for title, groups in found.items() if groups}


def _sums(episodes: Episodes, names: list[str], key: str) -> NDArray:
    """For each value of the key: each metric's total, and then how many episodes have each."""
    values = np.array([[episode[name] for name in names] for episode in episodes], float)
    distinct, groups = np.unique([episode[key] for episode in episodes], return_inverse=True)
    sums = np.zeros((len(distinct), 2 * len(names)))
    np.add.at(sums, groups, np.hstack([np.nan_to_num(values), ~np.isnan(values)]))
    return sums


def _ratios(sums: NDArray) -> NDArray:
    totals, counts = np.split(sums, 2, axis=-1)
    return totals / np.where(counts > 0, counts, np.nan)


def _bootstrap(episodes: Episodes, names: list[str]) -> tuple[NDArray, NDArray]:
    """The means, and (metrics, RESAMPLES) more. The draws depend only on the number of units."""
    sums, rng = _sums(episodes, names, resampled_unit(episodes)), np.random.default_rng(0)
    units, totals = len(sums), []
    for part in np.array_split(np.arange(RESAMPLES), -(-RESAMPLES * units // DRAWS_AT_ONCE)):
        draws = rng.integers(units, size=(len(part), units)) + units * np.arange(len(part))[:, None]
        totals.append(np.bincount(draws.ravel(), minlength=draws.size).reshape(-1, units) @ sums)
    return _ratios(sums.sum(axis=0)), _ratios(np.concatenate(totals)).T


def _describe(mean: float, resampled: NDArray) -> dict[str, Any]:
    if np.isnan(mean):
        return {"mean": None, "ci95": None}
    return {"mean": float(mean), "ci95": np.nanpercentile(resampled, [2.5, 97.5]).tolist()}
