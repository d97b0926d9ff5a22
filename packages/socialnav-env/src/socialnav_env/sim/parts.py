"""How a robot, a goal, a crowd, a sensor or a metric declares itself to the simulator."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces
from numpy.typing import DTypeLike, NDArray

from socialnav_env.episodes.dataset import Dataset
from socialnav_env.runtime.launch import Kernel
from socialnav_env.sim.settings import Settings
from socialnav_env.sim.state import State

LIGHT = 0.02  # the cost of a stage that does a few operations for each walker


class Setup(NamedTuple):
    """What a part is declared for."""

    settings: Settings
    dataset: Dataset
    state: State
    is_on_gpu: bool  # whether kernels run there

    @property
    def rows(self) -> int:
        """The most people in an env."""
        return self.state.people.shape[1]

    @property
    def lanes(self) -> int:
        """The workers that may run at once, each of which needs its own scratch."""
        return len(self.state.search)

    def zeros(self, *shape: int, dtype: DTypeLike = np.float32) -> NDArray:
        """An array with this shape for each env."""
        return np.zeros((len(self.state.robots), *shape), dtype)


class Stage:
    """A kernel of `(env, lane, world, state, *arguments)`.

    Args:
        arguments: Arrays; or the names of those that change between launches: "scenery",
            "tables" or "lidar_tables", a camera for its latest images, and "rows" for each env's
            row in them. A tuple of arrays serves too.
        cost: The time for each walker, as a share of a default step's. It decides the threads.
    """

    def __init__(self, kernel: Kernel, *arguments: Any, cost: float = 0.25) -> None:
        self.kernel, self.arguments, self.cost = kernel, arguments, cost
        self.has_names = any(isinstance(each, str) for each in arguments)


# A function of the backend and its list of envs is a stage too. It keeps a step out of a graph.
AnyStage = Stage | Callable[[Any, Any], None]


class Observation(NamedTuple):
    space: spaces.Space
    values: NDArray | None  # a view with the env axis first; None for a camera's images
    is_privileged: bool = False


class MetricFormat(NamedTuple):
    """How tables and reports show a metric."""

    label: str
    style: str  # of its numbers
    is_share: bool = False  # whether every episode's value is from 0 to 1


@dataclass
class Part:
    """Spaces, `info`, resets, saved states and logs all follow from these declarations.

    Attributes:
        begin, step, sense: Stages for the start of an episode, for a step, and for observing.
        after_scoring: A goal's stages that add to the step's reward and the episode's metrics.
        arrays: What the stages write outside `State`, with the env axis first. Each is saved under
            its name, and is zero after loading a state that lacks it.
        observations: By key.
        info: Views that `info` always holds.
        rewards: Views of the step's reward terms, by their keys in `info`.
        metrics: Views that `info` holds at an episode's end. They are zero until then.
        outcomes: The names of further endings.
    """

    begin: list[AnyStage] = field(default_factory=list)
    step: list[AnyStage] = field(default_factory=list)
    sense: list[AnyStage] = field(default_factory=list)
    after_scoring: list[AnyStage] = field(default_factory=list)
    arrays: dict[str, NDArray] = field(default_factory=dict)
    observations: dict[str, Observation] = field(default_factory=dict)
    info: dict[str, NDArray] = field(default_factory=dict)
    rewards: dict[str, NDArray] = field(default_factory=dict)
    metrics: dict[str, NDArray] = field(default_factory=dict)
    outcomes: list[str] = field(default_factory=list)
