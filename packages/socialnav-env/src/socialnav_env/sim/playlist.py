"""Chosen episodes, each played once and in order."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from socialnav_env.episodes.dataset import EPISODE


class PlaylistEndedError(ValueError):
    """A single env was reset after the last of its listed episodes."""


class Playlist(NamedTuple):
    waiting: NDArray  # indices in the split
    skipped: tuple[int, ...] = ()  # those so far whose goal cannot be reached

    def take(self, count: int, look_up: Callable[[NDArray], NDArray]) -> tuple[NDArray, "Playlist"]:
        """Up to `count` playable EPISODE records, and the playlist that is left."""
        taken, (waiting, skipped) = np.zeros(0, EPISODE), self
        while len(taken) < count and len(waiting):
            indices, waiting = np.split(waiting, [count - len(taken)])
            episodes = look_up(indices)
            is_playable = episodes["is_playable"] > 0
            taken = np.concatenate([taken, episodes[is_playable]], dtype=EPISODE)
            skipped += tuple(indices[~is_playable].tolist())
        return taken, Playlist(waiting, skipped)
