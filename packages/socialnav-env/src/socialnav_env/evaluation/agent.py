"""What the runner asks of an agent."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from socialnav_env.envs.base import EnvBatch


class Turn(NamedTuple):
    """The envs that need an action. Every array has a row for each of them."""

    envs: NDArray[np.int32]  # their places in the batch
    is_first: NDArray[np.bool_]  # whether an episode has just begun
    chance: NDArray[np.float64]  # in [0, 1), fixed by the seed, the episode and the step
    observations: dict[str, NDArray]


class Agent(ABC):
    name: str
    env_id = "SocialObjectNav-v0"  # unless the user names another
    privileged: tuple[str, ...] = ()  # what it reads that a robot could not; results say so

    def env_arguments(self, requested: dict[str, Any]) -> dict[str, Any]:
        """The env's arguments, given those that the user asked for."""
        return requested

    def prepare(self, batch: EnvBatch) -> None:  # noqa: B027
        """Called once, before the first turn."""

    @abstractmethod
    def act(self, turn: Turn) -> NDArray[np.int64]: ...
