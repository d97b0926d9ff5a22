"""The simulator's state as observations and infos, with the env axis first."""

from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from socialnav_env.episodes.dataset import Dataset
from socialnav_env.render.canvas import CAMERA_SENSORS
from socialnav_env.render.shade import PERSON_INSTANCE
from socialnav_env.scenes.categories import PERSON
from socialnav_env.sim.settings import MAX_PEOPLE, Settings, settings_of
from socialnav_env.sim.simulator import Envs, Simulator
from socialnav_env.sim.state import METRICS, OUTCOMES, REWARD_TERMS, State

Batch = dict[str, NDArray]

PRIVILEGED_SENSORS = ("risk", "social_compass")
MAX_RANGE_M = 1e6
_CAMERA_RANGES = {
    "rgb": (0, 255),
    "depth": (0, 1),
    "semantic": (0, PERSON),
    "instance": (-1, PERSON_INSTANCE + MAX_PEOPLE),
}
_OUTCOME_NAMES = np.array(OUTCOMES, object)


class GoalSpace(spaces.Discrete):
    """The space of `objectgoal`, which also says what each of its values means."""

    remark = ""  # shown after the names, for libraries whose errors quote a space

    def __init__(self, names: tuple[str, ...], categories: tuple[int, ...]) -> None:
        super().__init__(len(names))
        self.names = names
        self.categories = categories  # each goal's `semantic` value; -1 if it has none

    def __eq__(self, other: object) -> bool:
        """So SB3 refuses to hand a model an env in which its goals' numbers mean other things."""
        return super().__eq__(other) and getattr(other, "names", self.names) == self.names

    def __repr__(self) -> str:
        return f"GoalSpace({', '.join(self.names)}{self.remark})"


class ActionSpace(spaces.Discrete):
    """The space of actions. SB3 saves it with a model, which so keeps what it was trained with.

    Saved models name this class and `GoalSpace`, so both must stay in this module.

    Attributes:
        names: Each action's, by value.
        trained_with: As JSON, the env's `settings` that make up the agent, and the `contents` of
            each split that it has trained on.
    """

    def __init__(self, names: tuple[str, ...], trained_with: dict[str, Any]) -> None:
        super().__init__(len(names))
        self.names, self.trained_with = names, trained_with


def action_space(simulator: Simulator) -> ActionSpace:
    settings = simulator.settings
    names = "goal", "num_people", *settings_of("sensors", "robot")
    own = {name: getattr(settings, name) for name in names}
    return ActionSpace(settings.actions, {"settings": own, "contents": [simulator.contents]})


def observation_space(settings: Settings, dataset: Dataset) -> spaces.Dict:
    found: dict[str, spaces.Space] = {}
    for name in settings.sensors:
        channels, dtype = CAMERA_SENSORS[name]
        found[name] = spaces.Box(*_CAMERA_RANGES[name], (*settings.resolution, channels), dtype)
    if settings.goal == "point":
        low, high = np.array([[0, -np.pi], [MAX_RANGE_M, np.pi]], np.float32)
        found["pointgoal_with_gps_compass"] = spaces.Box(low, high)
    else:
        found["objectgoal"] = GoalSpace(dataset.goal_names, dataset.goal_categories)
        if "semantic" in settings.sensors:
            found["sge"] = spaces.Box(0, 1, (1,))
    found["gps"] = spaces.Box(-MAX_RANGE_M, MAX_RANGE_M, (2,))
    found["compass"] = spaces.Box(-np.pi, np.pi, (1,))
    if settings.action_sensor:
        found["last_action"] = spaces.Discrete(len(settings.actions))
    if settings.proximity_sensors:
        found["risk"] = spaces.Box(0, 1, (1,))
        found["social_compass"] = spaces.Box(0, 1, (settings.compass_sectors,))
    return spaces.Dict(found)


def senses(state: State, space: spaces.Dict) -> Batch:
    """Views of the observations other than images, for every env."""
    apart = {"objectgoal": state.robots["episode"]["goal"], "social_compass": state.social_compass}
    names = (name for name in space if name not in CAMERA_SENSORS)
    return {name: apart[name] if name in apart else state.robots[name] for name in names}


def observe(simulator: Simulator, space: spaces.Dict, envs: Envs) -> Batch:
    found = simulator.draw(envs)
    found |= {name: view[envs] for name, view in senses(simulator.state, space).items()}
    return {name: found[name] for name in space}


def step_views(state: State) -> Batch:
    """Views of what `info` always holds, for every env."""
    robots, terms = state.robots, state.robots["reward_terms"]
    views = {
        "episode_index": robots["episode"]["index"],
        "position": robots["position"],
        "yaw": robots["yaw"],
        "people": state.people["position"],
        "distance_to_goal": robots["distance_to_goal"],
        "collided": robots["collided"],
        "risk": robots["risk"],
        "social_compass": state.social_compass,
    }
    return views | {f"reward_{name}": terms[name] for name in REWARD_TERMS}


def ending_views(state: State) -> Batch:
    """Views of what `info` adds at an episode's end. Envs that are still running read as zero."""
    metrics = state.robots["metrics"]
    return {"outcome": state.robots["outcome"]} | {name: metrics[name] for name in METRICS}


def result_views(state: State) -> tuple[NDArray, ...]:
    """The latest step's rewards, terminations and truncations."""
    return tuple(state.robots[name] for name in ("reward", "terminated", "truncated"))


def step_info(simulator: Simulator) -> Batch:
    return {name: view.copy() for name, view in step_views(simulator.state).items()}


def ending_info(simulator: Simulator) -> Batch:
    info = {name: view.copy() for name, view in ending_views(simulator.state).items()}
    return info | {"outcome": _OUTCOME_NAMES[info["outcome"]]}


def row_of(batch: Batch, env: int) -> dict:
    """One env's values, with scalars as Python's own."""
    return {name: v.item(env) if v.ndim == 1 else v[env] for name, v in batch.items()}
