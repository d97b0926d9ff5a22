"""What the runner asks of an agent."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from socialnav_env.envs.base import EnvBatch
from socialnav_env.envs.readout import PRIVILEGED_SENSORS
from socialnav_env.episodes.identity import Contents
from socialnav_env.evaluation.results import Evaluation


class Observations(dict):
    """Even `get` fails for a privileged sensor that is withheld, which must not read as None."""

    goal_name = "point"  # what `objectgoal` means in this dataset; set for one episode's alone

    def get(self, name: str, default: Any = None) -> Any:
        return self[name] if name in PRIVILEGED_SENSORS else super().get(name, default)


class Turn(NamedTuple):
    """The envs that need an action. Every array has a row for each of them."""

    envs: NDArray[np.int32]  # their places in the batch
    is_first: NDArray[np.bool_]  # whether an episode has just begun
    chance: NDArray[np.float64]  # in [0, 1), fixed by the seed, the episode and the step
    observations: dict[str, NDArray]


class Agent(ABC):
    name: str
    env_id = "SocialObjectNav-v0"  # unless the user names another
    usual_envs = 64  # likewise
    privileged: tuple[str, ...] = ()  # what it reads that a robot could not; results say so
    acting_for: int | None = None  # the env that an error belongs to, if it takes them in turn

    def env_arguments(self, requested: dict[str, Any]) -> dict[str, Any]:
        """The env's arguments, given those that the user asked for."""
        return requested

    def prepare(self, batch: EnvBatch) -> None:  # noqa: B027
        """Called before the first turn."""

    @abstractmethod
    def act(self, turn: Turn) -> NDArray[np.int64]: ...

    def checkpoints(self) -> dict[int, "Agent"]:
        """The agent as it was after so many steps of training."""
        return {}

    def training_sets(self) -> list[Contents]:
        """The scenes and episodes that it learned from, which results mark."""
        return []

    def caveats(self, result: Evaluation) -> list[str]:
        """What else every output must say of these results, as sentences."""
        return []

    def learning_curves(self) -> dict[str, list[tuple[float, float]]]:
        """By a metric's name, its value after so many steps of training."""
        return {}


class BlindAgent(Agent):
    """One that needs no camera."""

    def env_arguments(self, requested: dict[str, Any]) -> dict[str, Any]:
        return {"sensors": ()} | requested
