"""The tasks by name, and making those that a policy asks for."""

import math
from collections.abc import Iterable, Mapping
from numbers import Integral, Real
from typing import Any

from torch import Tensor

from socialnav_agents.auxiliary.adp import ActionDistribution
from socialnav_agents.auxiliary.coverage import Coverage
from socialnav_agents.auxiliary.cpca import LongCpca, ShortCpca
from socialnav_agents.auxiliary.gid import InverseDynamics
from socialnav_agents.auxiliary.pbl import BootstrappedLatents
from socialnav_agents.auxiliary.proximity import ProximityCompass, RiskEstimation
from socialnav_agents.auxiliary.task import AuxiliaryTask, Sizes, Windows
from socialnav_env import PRIVILEGED_SENSORS

_KINDS: tuple[type[AuxiliaryTask], ...] = (
    ShortCpca,
    LongCpca,
    InverseDynamics,
    BootstrappedLatents,
    RiskEstimation,
    ProximityCompass,
    ActionDistribution,
    Coverage,
)
TASKS = {kind.name: kind for kind in _KINDS}
GENERAL_TASKS = ("cpca4", "cpca32", "gid", "pbl")  # the thesis', which need no special sensor

Choice = str | type[AuxiliaryTask]
TaskChoices = Iterable[Choice] | Mapping[Choice, Mapping[str, float]]

_OPTIONS = {
    "horizon": (
        "a whole number from 1",
        lambda value: isinstance(value, Integral) and int(value) >= 1,
    ),
    "weight": ("a number from 0", lambda value: 0 <= value < math.inf),
    "share": ("a number above 0, up to 1", lambda value: 0 < value <= 1),
}


def find_task(choice: Any) -> tuple[str, Any]:
    """The name and the class of a task that is given by either."""
    kind = TASKS.get(choice) if isinstance(choice, str) else choice
    if not (isinstance(kind, type) and issubclass(kind, AuxiliaryTask)):
        raise ValueError(
            f"auxiliary task {choice!r} is not accepted; give a subclass of AuxiliaryTask, or "
            f"one of {', '.join(TASKS)}"
        )
    return getattr(kind, "name", kind.__name__), kind


def with_task_classes(policy: dict[str, Any], classes: Mapping[str, Any]) -> dict[str, Any]:
    """A stored policy's arguments, with a class for each task of the user's own.

    One whose class is not given keeps its belief, and has no layers and no loss.
    """
    if "auxiliary" not in policy:
        return policy

    def find(name: str) -> Any:
        return TASKS.get(name) or classes.get(name) or type(name, (_Absent,), {"name": name})

    return policy | {"auxiliary": {find(name): x for name, x in policy["auxiliary"].items()}}


class _Absent(AuxiliaryTask):
    horizon, weight = 1, 0.0

    def __init__(self, sizes: Sizes) -> None:
        super().__init__()

    def loss(self, windows: Windows) -> Tensor:
        raise ValueError(f"the class of the auxiliary task {self.name!r} was not given")


def make_tasks(choices: TaskChoices, sizes: Sizes) -> dict[str, AuxiliaryTask]:
    tasks: dict[str, AuxiliaryTask] = {}
    for choice in [choices] if isinstance(choices, str) else choices:
        name, kind = find_task(choice)
        if name in tasks:
            raise ValueError(f"two auxiliary tasks are named {name!r}")
        if missing := set(kind.sensors) - set(sizes.sensors):
            setting = PRIVILEGED_SENSORS.get(sensor := min(missing))
            hint = f"; make the env with {setting}=True" if setting else ""
            raise ValueError(f"{name} needs the sensor {sensor!r}, which the env lacks{hint}")
        tasks[name] = task = kind(sizes)
        _configure(name, task, choices[choice] if isinstance(choices, Mapping) else {})
    return tasks


def _configure(name: str, task: AuxiliaryTask, changes: Mapping[str, float]) -> None:
    if unknown := sorted(set(changes) - set(_OPTIONS)):
        raise ValueError(f"{name} has no option {unknown[0]!r}; accepted: {', '.join(_OPTIONS)}")
    for option, (accepted, is_valid) in _OPTIONS.items():
        value = changes.get(option, getattr(task, option, None))
        if not (isinstance(value, Real) and is_valid(value)):
            raise ValueError(f"{name}'s {option}={value!r} is not accepted; give {accepted}")
        setattr(task, option, value)
