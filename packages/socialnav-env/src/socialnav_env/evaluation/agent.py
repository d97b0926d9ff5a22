"""What the runner asks of an agent."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from socialnav_env.episodes.identity import Contents
from socialnav_env.evaluation.results import Evaluation
from socialnav_env.evaluation.standalone.observations import Observations
from socialnav_env.evaluation.view import EnvView

Follower = Callable[[dict[str, NDArray]], NDArray]


def rows_of(observations: Any, rows: Any, withheld: Collection[str] | None = None) -> Any:
    """Some envs' part of a batch, which a wrapper may have made an array or nested further."""
    if isinstance(observations, tuple):
        return tuple(rows_of(part, rows) for part in observations)
    if not isinstance(observations, dict):
        return observations[rows]
    values = {
        name: part[rows] if isinstance(part, np.ndarray) else rows_of(part, rows)
        for name, part in observations.items()
    }
    return Observations(values, withheld or getattr(observations, "withheld", ()))


class Turn(NamedTuple):
    """The envs that need an action. Every array has a row for each of them.

    Attributes:
        envs: Their places in the batch.
        is_first: Whether an episode has just begun.
        chance: A number in [0, 1) that the seed, the episode and the step fix, to sample with.
        observations: By key, unless a wrapper has changed that.
    """

    envs: NDArray[np.int32]
    is_first: NDArray[np.bool_]
    chance: NDArray[np.float64]
    observations: Any

    def chances(self, count: int) -> NDArray[np.float64]:
        """(envs, count): up to three such numbers for each env, from the digits of `chance`."""
        return self.chance[:, None] * 2.0 ** (17 * np.arange(count)) % 1


class Agent(ABC):
    """An agent that plays many episodes at once. A subclass needs only `act`.

    Attributes:
        name: What results call it.
        env_id: Its env, unless the user names another.
        usual_envs: The size of its batch, likewise.
        privileged: What it reads that a robot could not: privileged sensors, or "state".
        terms: `Term.describe` of each term that it was trained with.
        acting_for: The env that an error belongs to, if it takes them in turn.
    """

    name: str
    env_id = "SocialObjectNav-v0"
    usual_envs = 64
    privileged: tuple[str, ...] = ()
    terms: Sequence[dict[str, Any]] = ()
    acting_for: int | None = None

    def env_arguments(self, requested: dict[str, Any]) -> dict[str, Any]:
        """The env's arguments, given those that the user asked for."""
        return requested

    def prepare(self, env: EnvView) -> None:  # noqa: B027
        """Called before the first turn. The view stays valid for every turn."""

    @abstractmethod
    def act(self, turn: Turn) -> NDArray:
        """An action for each of `turn.envs`."""

    def checkpoints(self) -> dict[int, "Agent"]:
        """The agent as it was after so many steps of training."""
        return {}

    def training_sets(self) -> list[Contents]:
        """The scenes and episodes that it learned from, which results mark."""
        return []

    def caveats(self, result: Evaluation) -> list[str]:
        """What else every output must say of these results, as sentences."""
        return []

    def follow_episode(self) -> Follower | None:
        """For replays: a new function that is given each observation of one episode in turn.

        It takes a batch of one, and returns where the agent expects people, (people, paths,
        moments, 4). The first moment is now. The values are metres forward and left of the robot,
        their deviation in metres, and the path's probability.
        """
        return None

    def learning_curves(self) -> dict[str, list[tuple[float, float]]]:
        """By a metric's name, its value after so many steps of training."""
        return {}


class BlindAgent(Agent):
    """One that needs no camera."""

    def env_arguments(self, requested: dict[str, Any]) -> dict[str, Any]:
        return {"sensors": ()} | requested
