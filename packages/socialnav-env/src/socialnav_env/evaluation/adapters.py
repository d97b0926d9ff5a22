"""The forms that a user's agent may take, each as an `Agent`."""

import copy
import inspect
import pkgutil
import random
import sys
from collections.abc import Callable, Mapping, Sequence
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from socialnav_env.envs.base import EnvBatch
from socialnav_env.envs.readout import PRIVILEGED_SENSORS
from socialnav_env.evaluation.agent import Agent, Observations, Turn
from socialnav_env.evaluation.baselines import BASELINES
from socialnav_env.render.canvas import CAMERA_SENSORS

AGENTS_GROUP = "socialnav.agents"
HABITAT_ACTIONS = {"move_forward": "forward", "turn_left": "left", "turn_right": "right"}
ACCEPTED = f"{', '.join(BASELINES)}, pretrained, a run folder, or module:name"


def as_agent(given: Any, deterministic: bool = False, privileged: Sequence[str] = ()) -> Agent:
    """`privileged` adds to what the agent's own attribute of that name declares."""
    found = _find(given, deterministic) if isinstance(given, str | Path) else given
    kind = found if inspect.isclass(found) else None
    if kind or _takes_no_arguments(found):
        found = found()
    method = found.__name__ if inspect.ismethod(found) else None
    if method in ("predict", "act"):
        found = found.__self__  # which has the state, and `reset`
    if isinstance(found, Agent):
        agent = found
    elif method == "predict" or (hasattr(found, "predict") and not hasattr(found, "act")):
        agent = ModelAgent(found, deterministic)
    elif hasattr(found, "act") or callable(found):
        agent = SingleAgent(found, kind)
    else:
        raise ValueError(
            f"{given!r} is not an agent; give a function of the observation, an object with "
            f"reset() and act(observation), a model with predict, or {ACCEPTED}"
        )
    own_name = getattr(found, "name", None) or getattr(found, "__name__", type(found).__name__)
    agent.name = str(given if isinstance(given, str) and not hasattr(found, "name") else own_name)
    declared = getattr(found, "privileged", ()), privileged
    names = [name for each in declared for name in ([each] if isinstance(each, str) else each)]
    for name in set(names) - {*PRIVILEGED_SENSORS, *agent.privileged}:
        raise ValueError(
            f"privileged={name!r} is not accepted; give {' or '.join(PRIVILEGED_SENSORS)}"
        )
    agent.privileged = tuple(dict.fromkeys(names))
    return agent


def _find(name: str | Path, deterministic: bool) -> Any:
    if isinstance(name, str) and name in BASELINES:
        return pkgutil.resolve_name(BASELINES[name])
    if name == "pretrained" or Path(name).is_dir():
        for loader in entry_points(group=AGENTS_GROUP, name="run"):
            return loader.load()(name, deterministic)
        raise ValueError(f"evaluating {name} needs the socialnav-agents package")
    module, _, attribute = str(name).rpartition(":")
    if not module:
        raise ValueError(f"agent {name!r} is not accepted; give {ACCEPTED}")
    if module.endswith(".py"):
        sys.path.insert(0, str(Path(module).parent))
        module = Path(module).stem
    try:
        return pkgutil.resolve_name(f"{module}:{attribute}")
    except (ImportError, AttributeError, ValueError) as error:
        raise ValueError(f"agent {name!r} cannot be imported: {error}") from error


def find_segmenter(given: Any) -> Any:
    if not isinstance(given, str | Path):
        return given
    for loader in entry_points(group=AGENTS_GROUP, name="segmenter"):
        return loader.load()(given)
    raise ValueError(f"the segmenter {given} needs the socialnav-agents package")


def _takes_no_arguments(function: Any) -> bool:
    return inspect.isfunction(function) and not inspect.signature(function).parameters


def _seed_libraries(chance: float) -> None:
    """Users' agents draw from these shared streams."""
    seed = int(chance * 2**32)
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002
    if torch := sys.modules.get("torch"):
        torch.manual_seed(seed)


class SingleAgent(Agent):
    """A function or an object that plays one episode at a time.

    It may keep state anywhere, so it gets one env unless the user asks for more. Each further env
    then gets a new instance of the class, if that was given, or else a copy.
    """

    usual_envs = 1

    def __init__(self, player: Any, kind: Callable[[], Any] | None) -> None:
        self._players, self._make = {0: player}, kind or (lambda: copy.deepcopy(player))

    def prepare(self, batch: EnvBatch) -> None:
        self._batch = batch

    def act(self, turn: Turn) -> NDArray[np.int64]:
        actions = []
        for row, self.acting_for in enumerate(turn.envs.tolist()):
            if self.acting_for not in self._players:
                self._players[self.acting_for] = self._make()
            player = self._players[self.acting_for]
            if turn.is_first[row]:
                _seed_libraries(turn.chance[row])
                getattr(player, "reset", lambda: None)()
            seen = Observations({name: values[row] for name, values in turn.observations.items()})
            actions.append(self._number(getattr(player, "act", player)(seen)))
        self.acting_for = None
        return np.array(actions)

    def _number(self, action: Any) -> int:
        """Habitat's agents return `{"action": …}`, with a number or a name."""
        action = action.get("action", action) if isinstance(action, Mapping) else action
        names = self._batch.simulator.settings.actions
        if isinstance(action, str) and HABITAT_ACTIONS.get(action.lower(), action.lower()) in names:
            return names.index(HABITAT_ACTIONS.get(action.lower(), action.lower()))
        return self._batch.check_actions(np.squeeze(action), ()).item()


class ModelAgent(Agent):
    """Anything with SB3's `predict`. By default it gets the cameras that it was trained with."""

    def __init__(self, model: Any, deterministic: bool) -> None:
        self._model, self._deterministic = model, deterministic
        self._sensors = getattr(getattr(model, "observation_space", None), "spaces", {})
        if "pointgoal_with_gps_compass" in self._sensors:
            self.env_id = "SocialPointNav-v0"

    def env_arguments(self, requested: dict[str, Any]) -> dict[str, Any]:
        if not self._sensors:
            return requested
        cameras = [name for name in CAMERA_SENSORS if name in self._sensors]
        known = {"sensors": cameras, "action_sensor": "last_action" in self._sensors}
        for name in cameras:  # SB3 moves the channels of some images to the front
            shape = self._sensors[name].shape
            known["resolution"] = shape[:2] if shape[2] == CAMERA_SENSORS[name][0] else shape[1:]
        extra = int(getattr(getattr(self._model, "action_space", None), "n", 4)) - 4
        return known | {"look_actions": extra > 1, "wait_action": extra % 2 == 1} | requested

    def prepare(self, batch: EnvBatch) -> None:
        self._state, self._is_first = None, np.ones(batch.num_envs, bool)
        self._seen = {
            name: np.zeros((batch.num_envs, *(space.shape or ())), space.dtype)
            for name, space in batch.observation_space.items()
            if name in (self._sensors or batch.observation_space.keys())
        }

    def act(self, turn: Turn) -> NDArray[np.int64]:
        # Only the model knows which axis of a recurrent state is the env's, so idle envs come too.
        whole = self._state is not None or self._is_first.all()
        rows = slice(None) if whole else turn.envs
        for name, values in self._seen.items():
            values[turn.envs] = turn.observations[name]
        self._is_first[turn.envs] = turn.is_first
        if turn.is_first.any():
            _seed_libraries(turn.chance[turn.is_first][0])
        seen = Observations({name: values[rows] for name, values in self._seen.items()})
        actions, self._state = self._model.predict(
            seen, self._state, self._is_first[rows], deterministic=self._deterministic
        )
        return np.asarray(actions)[turn.envs] if whole else actions
