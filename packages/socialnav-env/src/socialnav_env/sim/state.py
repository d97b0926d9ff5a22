"""Everything that stepping or resetting changes, with the env axis first."""

from dataclasses import fields
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from socialnav_env.episodes.dataset import EPISODE
from socialnav_env.runtime.random import name_key
from socialnav_env.runtime.records import record_type
from socialnav_env.scenes.navigation.geodesic import ROUTE, SEARCH
from socialnav_env.scenes.navigation.surface import SPOT
from socialnav_env.sim.people.orca import HALF_PLANE
from socialnav_env.sim.settings import MAX_PEOPLE, Settings, people_split

OUTCOMES = ("", "success", "wrong_stop", "human_collision", "timeout")
RUNNING, SUCCESS, WRONG_STOP, HUMAN_COLLISION, TIMEOUT = range(len(OUTCOMES))
REWARD_TERMS = ("success", "progress", "slack", "exploration", "collision")
METRICS = ("success", "spl", "soft_spl", "dts", "human_collision", "psc", "psc_success")
MAX_RANGE_M = 1e6  # bounds the spaces of distances
IDLE = -1  # the scene and the index of an env that has no episode
MAX_HALF_PLANES = MAX_PEOPLE + 8  # the others, the robot and a polygon's walls

_KERNEL_TYPES: dict[object, str] = {float: "f4", float | None: "f4", int: "i8", bool: "?"}
_NUMERIC_SETTINGS = [
    (f.name, _KERNEL_TYPES[f.type]) for f in fields(Settings) if f.type in _KERNEL_TYPES
]
# The settings, as kernels read them.
RULES = record_type(
    [
        *_NUMERIC_SETTINGS,
        ("split_key", "u8"),
        ("num_actions", "i8"),
        ("has_own_field", "?"),  # whether each episode has its own distance field
    ]
)
ROBOT = record_type(
    [
        ("episode", EPISODE),
        ("key", "u8"),  # of this episode's random numbers
        ("slot", "i8"),  # of its scene in the pool
        ("polygon", "i8"),
        ("steps", "i8"),
        ("turns", "i8"),  # left minus right; counted, so that the yaw never drifts
        ("tilts", "i8"),  # up minus down
        ("voxels_seen", "i8"),
        ("courteous_steps", "i8"),  # with everyone outside their personal space
        ("goal_pixels", "i8"),  # in the latest frame, with `require_in_view`
        ("last_action", "i8"),  # 0 at an episode's start
        ("outcome", "i8"),
        ("position", "f4", 3),
        ("last_position", "f4", 3),  # before the latest step
        ("last_distance", "f4"),  # to the goal, likewise
        ("last_yaw", "f4"),
        ("yaw", "f4"),
        ("pitch", "f4"),  # of the camera
        ("path_length", "f4"),
        ("start_distance", "f4"),
        ("distance_to_goal", "f4"),
        ("reward", "f4"),
        ("reward_terms", [(name, "f4") for name in REWARD_TERMS]),
        ("metrics", [(name, "f4") for name in METRICS]),
        ("collided", "?"),  # with a wall or furniture, in the latest step
        ("terminated", "?"),
        ("truncated", "?"),
    ]
)
PERSON = record_type(
    [
        ("key", "u8"),
        ("polygon", "i8"),
        ("place", "i8"),  # the distance field that they follow
        ("look", "i8"),
        ("position", "f4", 3),
        ("velocity", "f4", 3),  # metres a second, level
        ("chosen_velocity", "f4", 3),
        ("yaw", "f4"),
        ("speed", "f4"),  # preferred; at 0 nothing moves them
        ("radius", "f4"),  # that they keep clear, which shrinks in a jam
        ("walked", "f4"),  # metres, which sets the phase of the stride
        ("held_up", "f4"),  # seconds without real progress
        ("jammed", "f4"),  # seconds spent almost still, which walking wears off
        ("best_distance", "f4"),  # the nearest that they have been to their place
        ("is_present", "i4"),  # a scenario leaves some rows unused
        ("has_one_errand", "?"),  # and then stands still
    ]
)
VOXEL = record_type([("cell", "i4", 3), ("steps", "i4")])


class State(NamedTuple):
    rules: NDArray  # (1,) RULES
    robots: NDArray  # (envs,) ROBOT
    people: NDArray  # (envs, people) PERSON
    actions: NDArray[np.int64]  # (envs,), of the next step
    voxels: NDArray  # (envs, max_steps) VOXEL
    half_planes: NDArray  # (lanes, 2, MAX_HALF_PLANES), scratch
    # PointNav solves a field for each episode, since a dataset can have millions of goals.
    targets: NDArray  # (envs, 1) SPOT
    target_routes: NDArray  # (envs, gates) ROUTE
    search: NDArray  # (lanes, gates) SEARCH, scratch


# The parts of a `State` that last from step to step.
LASTING = ("robots", "people", "voxels", "targets", "target_routes")


def new_state(settings: Settings, num_envs: int, lanes: int, has_own_field: bool) -> State:
    rules = np.zeros(1, RULES)
    for name, _ in _NUMERIC_SETTINGS:
        rules[name] = getattr(settings, name)
    rules["split_key"] = name_key(f"people of {people_split(settings.split)}")
    rules["num_actions"] = len(settings.actions)
    rules["has_own_field"] = has_own_field
    robots = np.zeros(num_envs, ROBOT)
    robots["episode"]["scene"] = IDLE
    return State(
        rules,
        robots,
        np.zeros((num_envs, settings.num_people), PERSON),
        np.zeros(num_envs, np.int64),
        np.zeros((num_envs, settings.max_steps), VOXEL),
        np.zeros((lanes, 2, MAX_HALF_PLANES), HALF_PLANE),
        np.zeros((num_envs, 1), SPOT),
        np.zeros((num_envs, 1), ROUTE),
        np.zeros((lanes, 1), SEARCH),
    )


def with_room_for(state: State, gates: int) -> State:
    """The state, with PointNav's fields wide enough for a navmesh of this many gates."""
    width = state.target_routes.shape[1]
    if gates <= width:
        return state
    routes = np.zeros((len(state.robots), gates + gates // 4), ROUTE)
    routes[:, :width] = state.target_routes
    search = np.zeros((len(state.search), routes.shape[1]), SEARCH)
    return state._replace(target_routes=routes, search=search)
