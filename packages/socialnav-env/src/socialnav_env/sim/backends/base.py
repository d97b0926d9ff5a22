"""What a step asks of a device."""

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from socialnav_env.sim.parts import AnyStage
from socialnav_env.sim.simulator import Envs, Simulator

Arrays = dict[str, Any]  # NumPy's on the CPU, and `DeviceArray`s on a GPU


class Lists(NamedTuple):
    """Lists of envs. On a GPU each has the batch's length, and SKIP for those left out."""

    running: Any
    ended: Any
    truncated: Any


class Outputs(NamedTuple):
    """The task's arrays of the same names, for every env."""

    observations: Arrays
    info: Arrays
    results: Arrays
    endings: Arrays  # on the CPU, empty unless some episode has ended


class Backend(ABC):
    """The methods from `sort` to `collect` are those that a program calls.

    Attributes:
        device: "cpu", or a GPU, as in "cuda:0".
        xp: NumPy or CuPy.
        selected: The list that `select` made.
        keeps_images: Whether envs that are not drawn keep their images.
        is_running: Whether there are episodes that can go on.
    """

    device: str
    selected: Any
    keeps_images: bool

    def __init__(self, simulator: Simulator) -> None:
        self.simulator, self.is_running = simulator, False

    @property
    @abstractmethod
    def xp(self) -> Any: ...

    @property
    @abstractmethod
    def active(self) -> Any:
        """The list of envs that have an episode."""

    @abstractmethod
    def atomic(self, loads_scenes: bool) -> contextlib.AbstractContextManager[None]:
        """Around a step or a reset, so that one which raises leaves no half-changed state in use.

        `loads_scenes` is whether it may do so after it has changed the state.
        """

    @abstractmethod
    def on_host(self, changes: bool) -> contextlib.AbstractContextManager[None]:
        """Within this, the simulator's own arrays are up to date."""

    @abstractmethod
    def select(self, envs: Envs) -> None: ...

    @abstractmethod
    def set_actions(self, actions: Any, check: Callable[[Any], Any]) -> None:
        """`check` turns what a user gave into an array on the host, or raises."""

    @abstractmethod
    def execute(self, program: Callable[..., None], *options: Any, takes_episodes: bool) -> None:
        """Run `program(self, *options)`, which must always make the same calls on a GPU."""

    def prepare(self, program: Callable[..., None], *options: Any) -> None:  # noqa: B027
        """Do now any slow work that the first `execute` would."""

    @abstractmethod
    def outputs(self, in_place: bool = False) -> tuple[Outputs, Outputs | None]:
        """What the latest program collected, and what it collected as final, if anything.

        They are the caller's to keep, unless `in_place`.
        """

    @abstractmethod
    def sort(self) -> Lists: ...

    @abstractmethod
    def take_episodes(self, envs: Any) -> Any:
        """Assign the next episodes, and return the list of envs that got one."""

    @abstractmethod
    def run(self, stages: Sequence[AnyStage], envs: Any) -> None: ...

    def advance(self, envs: Any) -> None:
        self.run(self.simulator.task.step, envs)

    @abstractmethod
    def draw(self, envs: Any, is_final: bool) -> None: ...

    @abstractmethod
    def relabel(self, envs: Any) -> None:
        """Replace the semantic images that were just drawn by the segmenter's."""

    @abstractmethod
    def collect(self, envs: Any, is_final: bool) -> None: ...

    @abstractmethod
    def array(self, view: Any) -> Any:
        """The array of `xp` that holds the values of one of the simulator's, or of a view of it."""

    @abstractmethod
    def mask_of(self, envs: Any) -> Any:
        """A list as a boolean for each env; or None, if it is known to hold them all."""

    @abstractmethod
    def read_only(self, array: Any) -> Any:
        """The same values, through which the array cannot be changed."""
