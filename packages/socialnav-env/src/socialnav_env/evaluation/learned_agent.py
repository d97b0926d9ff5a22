"""An agent that is scored as it was trained."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from socialnav_env.envs.registry import ENVIRONMENTS
from socialnav_env.evaluation.agent import Agent, Turn, rows_of
from socialnav_env.evaluation.results import Evaluation, listed
from socialnav_env.evaluation.view import EnvView
from socialnav_env.sim.presets import updated_arguments
from socialnav_env.sim.privileged import PRIVILEGED_SENSORS, PROXIMITY_SENSORS
from socialnav_env.sim.settings import Settings, as_stored, settings_of

PROXIMITY = ("risk_radius", "compass_radius", "compass_sectors")
ACTION_SETTINGS = ("control",)  # which no agent may change
MATCHED_BY_NAME = ("look_actions", "wait_action")


class LearnedAgent(Agent):
    """Gets the sensors and the robot that it was trained with, and its own numbering.

    Args:
        trained_with: The env's settings in training, as far as they are known.
        goal_names: What each `objectgoal` meant there; none if it read no such thing.
    """

    fixed: tuple[str, ...] = ()  # the settings that the user may not change

    def __init__(self, trained_with: Mapping[str, Any], goal_names: Sequence[str]) -> None:
        self._trained_with: dict[str, Any] = {}
        self._goal, self._goal_names = trained_with.get("goal"), tuple(goal_names)
        self.adopt(trained_with)

    def adopt(self, settings: Mapping[str, Any]) -> None:
        """Take those of these settings that make up an agent as its own."""
        names = set(settings_of("sensors", "robot")) - {*PRIVILEGED_SENSORS.values()}
        self._trained_with |= {name: value for name, value in settings.items() if name in names}
        own = Settings(**self._trained_with)
        self.actions, self.axes = own.actions, own.axes  # their names, by its own numbers

    @property
    def own_settings(self) -> dict[str, Any]:
        """Those that it was trained with and depends on."""
        unread = () if set(self.privileged) & set(PROXIMITY_SENSORS) else PROXIMITY
        return {name: value for name, value in self._trained_with.items() if name not in unread}

    def env_arguments(self, requested: dict[str, Any]) -> dict[str, Any]:
        own = self.own_settings
        trained = Settings(**own)
        arguments = updated_arguments(own, requested)
        wanted = Settings(**{name: value for name, value in arguments.items() if name in own})
        for name in sorted(own.keys() & {*self.fixed, *ACTION_SETTINGS}):
            if (value := getattr(wanted, name)) != getattr(trained, name):
                raise ValueError(
                    f"{name}={requested.get(name, value)!r} is not accepted: {self.name} was "
                    f"trained with {getattr(trained, name)!r}"
                )
        return arguments

    def prepare(self, env: EnvView) -> None:
        if self._goal not in (None, env.settings.goal):
            ids = [name for name, each in ENVIRONMENTS.items() if each["goal"] == self._goal]
            raise ValueError(f"{self.name} finds {self._goal}s; evaluate it on {' or '.join(ids)}")
        self._asked_names = env.goal_names
        own_ids = {name: number for number, name in enumerate(self._goal_names)}
        self._own_goals = np.array([own_ids.get(name, -1) for name in self._asked_names])
        offered = getattr(env.action_space, "names", ())
        self._maps_actions = bool(offered)  # a wrapper's own space of actions has no names
        offered = offered or self.actions
        if self.axes and (axes := getattr(env.action_space, "axes", self.axes)) != self.axes:
            raise ValueError(
                f"{self.name} gives {', '.join(self.axes)}, and this env takes {', '.join(axes)}"
            )
        if missing := [name for name in self.actions if name not in offered]:
            raise ValueError(f"{self.name} has the action {missing[0]!r}, which this env lacks")
        self._env_actions = np.array([*map(offered.index, self.actions)], np.int64)
        self._own_actions = np.zeros(len(offered), np.int64)
        self._own_actions[self._env_actions] = np.arange(len(self.actions))

    def act(self, turn: Turn) -> NDArray:
        seen = rows_of(turn.observations, slice(None))
        if self._goal_names:
            seen["objectgoal"] = goals = self._own_goals[seen["objectgoal"]]
            if goals.min() < 0:
                name = self._asked_names[turn.observations["objectgoal"][goals.argmin()]]
                raise ValueError(
                    f"{self.name} never saw the goal {name!r}; it knows "
                    f"{', '.join(self._goal_names)}"
                )
        if self._maps_actions and isinstance(seen, dict) and "last_action" in seen:
            seen["last_action"] = self._own_actions[seen["last_action"]]
        actions = np.asarray(self.choose(turn._replace(observations=seen)))
        if not self._maps_actions:
            return actions
        count = len(self._env_actions)
        if actions.dtype.kind not in "iu" or actions.min() < 0 or actions.max() >= count:
            raise ValueError(f"it chose {actions}, and its actions are {self.actions}")
        return self._env_actions[actions]

    @abstractmethod
    def choose(self, turn: Turn) -> NDArray:
        """As `act`, with goals and actions numbered as in training."""

    def caveats(self, result: Evaluation) -> list[str]:
        own, used = as_stored(Settings(**self.own_settings).as_dict()), as_stored(result.settings)
        names = [name for name in self.own_settings if name not in MATCHED_BY_NAME]
        changed = {name: own[name] for name in names if own[name] != used[name]}
        return [f"The agent was trained with {listed(changed)}."] if changed else []
