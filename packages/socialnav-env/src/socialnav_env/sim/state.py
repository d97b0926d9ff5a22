"""Everything that stepping or resetting changes, with the env axis first."""

import math
from dataclasses import fields
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from socialnav_env.episodes.dataset import EPISODE
from socialnav_env.runtime.jit import f32
from socialnav_env.runtime.random import name_key
from socialnav_env.runtime.records import record_type
from socialnav_env.scenes.navigation.geodesic import ROUTE, SEARCH
from socialnav_env.scenes.navigation.surface import SPOT
from socialnav_env.sim.setting_fields import COMPILED_CROWDS
from socialnav_env.sim.settings import Settings, people_split

OUTCOMES = ("", "success", "wrong_stop", "human_collision", "timeout")
RUNNING, SUCCESS, WRONG_STOP, HUMAN_COLLISION, TIMEOUT = range(len(OUTCOMES))
SCENE_COLLISION = len(OUTCOMES)  # the next outcome, with `end_on_scene_collision`
REWARD_TERMS = ("success", "progress", "slack", "exploration", "collision")
METRICS = ("success", "spl", "soft_spl", "dts", "human_collision", "psc", "psc_success")
MAX_RANGE_M = 1e6  # bounds the spaces of distances
IDLE = -1  # the scene and the index of an env that has no episode
ABSENT_HEIGHT_M = f32(-1e4)  # where `info` shows someone who is absent
TURN_RATES = {False: 5, True: 3}  # rad/s: of bodies as drawn on errands, and of natural people
LONGEST_SUBSTEP_S = {"orca": 0.25, "social_force": 0.125}  # over which each steers safely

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
        ("people_substeps", "i8"),
        ("people_step", "f4"),  # seconds in each
        ("has_own_field", "?"),  # whether each episode has its own distance field
        ("longest_step", "f4"),
        ("is_continuous", "?"),
        ("is_holonomic", "?"),
        ("needs_stop", "?"),
        ("is_natural", "?"),
        ("people_turn_first", "?"),  # whether `people_turn_rate` holds them back
        ("has_compiled_crowd", "?"),
        ("keeps_apart", "?"),  # whether people's bodies stop each other, whatever their steering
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
        ("hit", "i8"),  # the person, after a human collision
        ("position", "f4", 3),
        ("last_position", "f4", 3),  # before the latest step
        ("last_distance", "f4"),  # to the goal, likewise
        ("last_yaw", "f4"),
        ("yaw", "f4"),
        ("pitch", "f4"),  # of the camera
        ("yaw_error", "f4"),  # of a discrete robot's noisy moves, in all
        ("command", "f4", 3),  # the latest continuous action, clipped
        ("velocity", "f4", 2),  # that a continuous robot's wheels are at
        ("arc", "f4", 2),  # and that it drove at in the latest step, which noise changes
        ("odometry_position", "f4", 3),  # where it believes that it is, with `odometry_noise`
        ("odometry_yaw", "f4"),
        ("path_length", "f4"),
        ("start_distance", "f4"),
        ("distance_to_goal", "f4"),
        ("reward", "f4"),
        ("reward_terms", [(name, "f4") for name in REWARD_TERMS]),
        ("metrics", [(name, "f4") for name in METRICS]),
        ("collided", "?"),  # with a wall or furniture, in the latest step
        ("caused_collision", "?"),  # whether it was moving towards them
        ("has_stopped", "?"),  # so the latest step took no time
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
        ("speed", "f4"),  # preferred now; at 0 nothing moves them
        ("radius", "f4"),  # that they keep clear, which shrinks in a jam
        ("walked", "f4"),  # metres, which sets the phase of the stride
        ("held_up", "f4"),  # seconds without real progress
        ("jammed", "f4"),  # seconds spent almost still, which walking wears off
        ("best_distance", "f4"),  # the nearest that they have been to their place
        ("is_present", "i4"),  # a scenario leaves some rows unused
        ("pace", "f4"),  # their speed when they walk freely
        ("pause", "f4"),  # seconds for which they will go on standing
        ("backs_off_for", "f4"),  # seconds, out of a jam
        ("way", "f4", 3),  # a level unit vector: along their route, or where they turn to
        ("nearest", "f4"),  # that they came to the robot in the latest step
        ("lost_time", "f4"),  # seconds, to the robot
        ("waypoint", "i4"),  # of their script
        ("last_waypoint", "i4"),
        ("notices", "i4"),  # as in ROLE
        ("next_in_group", "i4"),  # these two are counted from this person
        ("leader", "i4"),
        # The rest are natural people's.
        ("attitude", "i4"),
        ("activity", "i4"),
        ("remaining", "f4"),  # metres to their place
        ("quiet_for", "f4"),  # seconds until they would stop to talk
        ("side", "f4"),  # on which they are passing a robot that stands: 1 for left, −1, or 0
        ("seen_for", "f4"),  # seconds for which they have seen the robot
        ("remembers_for", "f4"),  # and until they forget it
        ("robot_position", "f4", 3),  # as they last saw it
        ("robot_velocity", "f4", 3),
        ("is_aware", "?"),  # whether they have noticed it
        ("has_one_errand", "?"),  # a path, after which they stand still
    ]
)
VOXEL = record_type([("cell", "i4", 3), ("steps", "i4")])


class State(NamedTuple):
    rules: NDArray  # (1,) RULES
    robots: NDArray  # (envs,) ROBOT
    people: NDArray  # (envs, people) PERSON
    actions: NDArray[np.int64]  # (envs,), of the next step
    commands: NDArray[np.float32]  # (envs, axes), in their place with continuous control
    voxels: NDArray  # (envs, max_steps) VOXEL
    # PointNav solves a field for each episode, since a dataset can have millions of goals.
    targets: NDArray  # (envs, 1) SPOT
    target_routes: NDArray  # (envs, gates) ROUTE
    search: NDArray  # (lanes, gates) SEARCH, scratch


# The parts of a `State` that last from step to step.
LASTING = ("robots", "people", "voxels", "targets", "target_routes")


def outcomes_of(ends_on_scene_collision: bool) -> tuple[str, ...]:
    """The built-in ones, by number."""
    return *OUTCOMES, *(["scene_collision"] if ends_on_scene_collision else [])


def rules_of(settings: Settings) -> NDArray:
    """(1,) RULES, apart from `has_own_field`."""
    rules = np.zeros(1, RULES)
    for name, _ in _NUMERIC_SETTINGS:
        rules[name] = getattr(settings, name) or 0
    rules["split_key"] = name_key(f"people of {people_split(settings.split)}")
    rules["num_actions"] = len(settings.actions)
    rules["is_continuous"], rules["is_holonomic"] = (
        settings.is_continuous,
        settings.control == "holonomic",
    )
    rules["needs_stop"], rules["longest_step"] = settings.needs_stop, settings.longest_step
    rules["camera_height"], rules["detection_fov"] = (
        settings.eye_height,
        settings.detection_fov or settings.hfov,
    )
    _set_people_rules(settings, rules)
    return rules


def new_state(
    settings: Settings, num_envs: int, rows: int, lanes: int, has_own_field: bool
) -> State:
    """`rows` is the most people in an env."""
    rules = rules_of(settings)
    rules["has_own_field"] = has_own_field
    robots = np.zeros(num_envs, ROBOT)
    robots["episode"]["scene"] = IDLE
    return State(
        rules,
        robots,
        np.zeros((num_envs, rows), PERSON),
        np.zeros(num_envs, np.int64),
        np.zeros((num_envs, len(settings.axes)), np.float32),
        np.zeros((num_envs, settings.max_steps), VOXEL),
        np.zeros((num_envs, 1), SPOT),
        np.zeros((num_envs, 1), ROUTE),
        np.zeros((lanes, 1), SEARCH),
    )


def _set_people_rules(settings: Settings, rules_out: NDArray) -> None:
    step, substeps = settings.step_duration, 1  # a model in Python is called once a step
    if settings.crowd in COMPILED_CROWDS:
        rules_out["has_compiled_crowd"] = True
        substeps = math.ceil(step / LONGEST_SUBSTEP_S[str(settings.crowd)] - 1e-6)
    rules_out["people_substeps"], rules_out["people_step"] = substeps, step / substeps
    rules_out["orca_horizon"] = max(settings.orca_horizon, step / substeps)
    rules_out["is_natural"] = settings.is_natural
    rules_out["people_turn_first"] = settings.is_natural or bool(settings.people_turn_rate)
    rules_out["people_turn_rate"] = settings.people_turn_rate or TURN_RATES[settings.is_natural]
    # The `-v0` ids' people are kept apart by their steering alone, and must not change.
    is_as_in_v0 = step <= Settings.step_duration and settings.orca_horizon >= Settings.orca_horizon
    rules_out["keeps_apart"] = (
        settings.is_natural or settings.crowd == "social_force" or not is_as_in_v0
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
