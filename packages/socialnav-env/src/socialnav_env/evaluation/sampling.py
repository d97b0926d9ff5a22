"""Which of a split's episodes an evaluation plays."""

from numbers import Integral

import numpy as np
from numpy.typing import NDArray

from socialnav_env.sim.simulator import Simulator

MAX_EPISODES = 1_000_000  # over all seeds
SAMPLES = ("spread", "first")


def count_offered(simulator: Simulator, per_scene: int | None = None) -> NDArray:
    """For each scene that `num_scenes` leaves, the episodes that may be played."""
    sizes = simulator.dataset.scene_sizes()[: simulator.sampler.scene_count]
    return np.minimum(sizes, per_scene) if per_scene else sizes


def choose_episodes(
    simulator: Simulator, count: int | None, per_scene: int | None, seeds: int, sample: str
) -> NDArray:
    """Their indices in the split, in order."""
    dataset, offered = simulator.dataset, count_offered(simulator, per_scene)
    total = int(offered.sum())
    wanted, most = total if count is None else count, min(total, MAX_EPISODES // seeds)
    if not isinstance(wanted, Integral) or not 1 <= wanted <= most:
        raise ValueError(
            f"num_episodes={count} is not accepted for a split of {total:,} "
            f"episodes and {seeds:,} seeds; give 1 to {most:,}"
        )
    if sample == "spread":
        shares = _share_out(int(wanted), offered)
        scenes = np.flatnonzero(shares).tolist()
        parts = [dataset.indices_in(s)[: shares[s]].copy() for s in scenes]  # a view keeps them all
        return np.sort(np.concatenate(parts))
    chosen = np.zeros(0, np.int64)
    for scene, size in enumerate(offered.tolist()):
        indices = dataset.indices_in(scene)[: min(size, wanted)]
        if len(chosen) >= wanted and indices[0] > chosen[-1]:  # scenes go by their first episode
            break
        chosen = np.concatenate([chosen, indices])
        if len(chosen) >= wanted:
            chosen = np.sort(chosen)[:wanted]
    return chosen


def _share_out(count: int, sizes: NDArray) -> NDArray:
    """One episode for each scene as far as they go, and the rest in proportion to its size."""
    candidates = np.minimum(sizes, count * sizes // sizes.sum() + 2)
    scenes = np.repeat(np.arange(len(sizes)), candidates)
    ranks = np.arange(len(scenes)) - np.repeat(np.cumsum(candidates) - candidates, candidates)
    chosen = np.argsort(ranks / sizes[scenes], kind="stable")[:count]
    return np.bincount(scenes[chosen], minlength=len(sizes))
