"""Each running episode's length and reward terms, and the summary that its end is logged with."""

import time
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray


class EpisodeTotals:
    """Does for a batch of envs what SB3's `Monitor` does for one.

    Args:
        num_envs: The size of the batch.
        reward_keys: The info keys of the reward's terms, which are summed over an episode.
        metric_keys: The info keys that are read at an episode's end.
    """

    def __init__(
        self, num_envs: int, reward_keys: Sequence[str], metric_keys: Sequence[str]
    ) -> None:
        self.reward_keys, self.metric_keys = tuple(reward_keys), tuple(metric_keys)
        self._columns = "steps", *self.reward_keys
        self._sums = np.zeros((num_envs, len(self._columns)))
        self._start_time = time.monotonic()

    def clear(self) -> None:
        """Begin a new episode in every env."""
        self._sums[:] = 0

    def add_step(
        self, info: Mapping[str, NDArray], ended: NDArray[np.intp], skipped: int = 0
    ) -> list[dict[str, Any]]:
        """Count a step of every env.

        Args:
            info: Each reward key's values and, if any episode ended, each metric's; all (envs,).
            ended: The envs whose episodes ended with this step.
            skipped: Leave out the summaries of this many of the first of them.

        Returns:
            The `episode` and `is_success` of each episode that ended.
        """
        self._sums[:, 0] += 1
        for column, key in enumerate(self.reward_keys, 1):
            self._sums[:, column] += info[key]
        summaries = [self._summarise(env, info) for env in ended[skipped:]]
        self._sums[ended] = 0
        return summaries

    def _summarise(self, env: int, info: Mapping[str, NDArray]) -> dict[str, Any]:
        steps, *terms = self._sums[env].tolist()
        episode = {key: info[key].item(env) for key in self.metric_keys}
        episode |= zip(self.reward_keys, terms, strict=True)
        episode |= {"r": sum(terms), "l": int(steps), "t": time.monotonic() - self._start_time}
        return {"episode": episode, "is_success": bool(episode["success"])}

    def to_array(self) -> NDArray:
        """The sums, with a named field for each."""
        return self._sums.view([(name, np.float64) for name in self._columns])[:, 0]

    def load_array(self, stored: NDArray) -> None:
        """Take the sums from `to_array` by name. A term that it lacks starts at 0.

        The first release stored plain columns, which are matched by position.
        """
        if stored.dtype.names:
            columns = {name: stored[name] for name in stored.dtype.names}
        else:
            columns = dict(zip(self._columns, stored.T, strict=False))
        for column, name in enumerate(self._columns):
            self._sums[:, column] = columns.get(name, 0)
