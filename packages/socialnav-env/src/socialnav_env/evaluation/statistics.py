"""Means with bootstrap intervals."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from socialnav_env.sim.state import METRICS

SUMMARISED = (*METRICS, "steps", "reward", "start_distance")
RESAMPLES = 2000
ENOUGH_SCENES = 10


def resampled_unit(episodes: Sequence[dict[str, Any]]) -> str:
    """Episodes in one scene are alike, so scenes are resampled where there are enough."""
    return (
        "scene" if len({episode["scene"] for episode in episodes}) >= ENOUGH_SCENES else "episode"
    )


def summarise(episodes: Sequence[dict[str, Any]]) -> dict[str, dict[str, Any]]:
    """Each metric's mean over episodes, and its 95% percentile interval."""
    unit = resampled_unit(episodes)
    names, groups = np.unique([episode[unit] for episode in episodes], return_inverse=True)
    values = np.array([[*(episode[name] for name in SUMMARISED), 1] for episode in episodes])
    sums = np.zeros((len(names), values.shape[1]))  # the last column counts episodes
    np.add.at(sums, groups, values)
    rng = np.random.default_rng(0)
    draws = (rng.integers(len(names), size=len(names)) for _ in range(RESAMPLES))
    totals = np.array([np.bincount(draw, minlength=len(names)) @ sums for draw in draws])
    intervals = np.percentile(totals[:, :-1] / totals[:, -1:], [2.5, 97.5], axis=0).T
    return {
        name: {"mean": float(values[:, column].mean()), "ci95": intervals[column].tolist()}
        for column, name in enumerate(SUMMARISED)
    }
