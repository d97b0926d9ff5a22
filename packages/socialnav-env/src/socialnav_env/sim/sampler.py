"""Which episode comes next, and so which scenes must be resident."""

import itertools
import json
import warnings
from collections import deque
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from socialnav_env.episodes.dataset import EPISODE, Dataset
from socialnav_env.sim.pool import ScenePool
from socialnav_env.sim.settings import Settings

EPISODES_PER_DRAW = 16  # episodes taken from each open scene at a time
MOST_AHEAD = 512  # episodes of one scene that are made in one call
SHORT_QUEUE = 100  # a scene with no more episodes than this is played out, however long it takes
HOPELESS = 2000  # unplayable episodes in a row that show that a dataset does not fit


class _Visit(NamedTuple):
    scene: int
    queue: NDArray  # the episodes still to come
    is_short: bool
    ahead: NDArray = np.zeros(0, EPISODE)  # the queue's first
    made: int = 0


class EpisodeSampler:
    """Samples episodes in a seeded order from a few open scenes, which others replace in turn."""

    def __init__(self, dataset: Dataset, pool: ScenePool, settings: Settings, envs: int) -> None:
        self._dataset, self._pool = dataset, pool
        self._width, self._scene_steps = min(settings.open_scenes, envs), settings.scene_steps or 1
        self.scene_count = min(settings.num_scenes or dataset.scene_count, dataset.scene_count)
        # With fewer scenes than shards, some shards have the same one.
        first = settings.shard % self.scene_count
        self._scenes = np.arange(first, self.scene_count, settings.num_shards)
        self._has_warned = False
        self.restart(np.random.default_rng())

    def restart(self, rng: np.random.Generator) -> None:
        self._rng = rng
        self._waiting: deque[int] = deque()
        self._open: list[_Visit] = []
        self._queue = np.zeros(0, EPISODE)
        self.steps_since_rotation = 0

    @property
    def scenes_in_use(self) -> set[int]:
        return {visit.scene for visit in self._open} | set(self._queue["scene"].tolist())

    def sample(self, count: int) -> NDArray:
        """The next playable episodes."""
        parts, length, skipped = [self._queue], len(self._queue), 0
        try:
            while length < count:
                self._rotate()
                drawn = _join([*map(self._draw, range(len(self._open)))])
                playable = np.flatnonzero(drawn["is_playable"])
                skipped = 0 if len(playable) else skipped + len(drawn)
                self._report(drawn, skipped)
                parts.append(drawn.take(self._rng.permutation(playable)))
                length += len(playable)
        finally:
            self._queue = _join(parts) if len(parts) > 1 else self._queue
        sampled, self._queue = self._queue[:count], self._queue[count:]
        return sampled

    def put_back(self, episodes: NDArray) -> None:
        """Return episodes that were sampled and not begun, to be sampled again first."""
        self._queue = _join([episodes, self._queue])

    def position(self) -> tuple:
        """For `return_to`. Arrays are replaced and never changed, so they need no copies."""
        lists = self._waiting.copy(), self._open.copy(), self._queue
        return self._rng, self._rng.bit_generator.state, *lists, self.steps_since_rotation

    def return_to(self, position: tuple) -> None:
        self._rng, rng_state, self._waiting, self._open, self._queue, steps = position
        self._rng.bit_generator.state, self.steps_since_rotation = rng_state, steps

    def as_arrays(self) -> dict[str, NDArray]:
        visits = [(visit.scene, len(visit.queue), visit.is_short) for visit in self._open]
        return {
            "rng": np.array(json.dumps(self._rng.bit_generator.state)),
            "waiting": np.array(self._waiting, np.int64),
            "visits": np.array(visits, np.int64),
            "decks": np.concatenate([np.zeros(0, np.int64), *(each.queue for each in self._open)]),
            "queue": self._queue,
            "steps_since_rotation": np.array(self.steps_since_rotation),
        }

    def restore(self, arrays: Mapping[str, NDArray]) -> None:
        self.restart(np.random.default_rng())
        self._rng.bit_generator.state = json.loads(arrays["rng"].item())
        self._waiting, self._queue = deque(arrays["waiting"].tolist()), arrays["queue"]
        self.steps_since_rotation, queues = arrays["steps_since_rotation"].item(), arrays["decks"]
        for scene, length, is_short in arrays["visits"].tolist():
            queue, queues = np.split(queues, [length])
            self._open.append(_Visit(scene, queue, bool(is_short)))

    def _draw(self, place: int) -> NDArray:
        """The next episodes of one open scene."""
        scene, queue, is_short, ahead, made = self._open[place]
        count = EPISODES_PER_DRAW
        if not len(ahead):  # a call costs as much as dozens of episodes
            indices = queue[: min(max(made, count), MOST_AHEAD)]
            ahead = self._dataset.episodes(self._pool.fetch(scene)[1], indices)
            made += len(indices)
        self._open[place] = _Visit(scene, queue[count:], is_short, ahead[count:], made)
        return ahead[:count]

    def _rotate(self) -> None:
        self._open = [visit for visit in self._open if len(visit.queue)]
        due, self.steps_since_rotation = divmod(self.steps_since_rotation, self._scene_steps)
        has_others = len(self._scenes) > self._width
        leaving = [visit.scene for visit in self._open if not visit.is_short][: due * has_others]
        self._open = [visit for visit in self._open if visit.scene not in leaving]
        if not self._waiting and (leaving or not self._open):
            staying = [visit.scene for visit in self._open]
            order = self._rng.permutation(self._scenes)
            self._waiting = deque(order[~np.isin(order, staying)].tolist())
        while self._waiting and len(self._open) < self._width:
            scene = self._waiting.popleft()
            queue = self._rng.permutation(self._dataset.indices_in(scene))
            self._open.append(_Visit(scene, queue, len(queue) <= SHORT_QUEUE))
        self._pool.prefetch(itertools.chain((each.scene for each in self._open), self._waiting))

    def _report(self, drawn: NDArray, skipped_in_a_row: int) -> None:
        if skipped_in_a_row >= min(HOPELESS, 2 * len(self._dataset)):
            raise ValueError(
                "no episode's goal can be reached from its start; check that the episodes, the "
                "scenes and the robot's size belong together"
            )
        if not self._has_warned and not drawn["is_playable"].all():
            self._has_warned = True
            index = drawn["index"][drawn["is_playable"] == 0][0]
            warnings.warn(
                f"skipping episode {index}, and any other whose goal cannot be reached",
                stacklevel=2,
            )


def _join(episodes: list[NDArray]) -> NDArray:
    """As bytes, since NumPy copies structured arrays field by field."""
    return np.concatenate([np.ascontiguousarray(e).view(np.uint8) for e in episodes]).view(EPISODE)
