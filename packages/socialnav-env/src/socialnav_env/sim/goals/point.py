"""The goal of PointNav: a point on the floor."""

import math

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from socialnav_env.render.camera import to_frame
from socialnav_env.runtime.jit import Record, inlined
from socialnav_env.runtime.launch import Kernel
from socialnav_env.runtime.vectors import Vec, ground_distance, load, store, sub
from socialnav_env.scenes.navigation.geodesic import Field, solve_field
from socialnav_env.sim.parts import LIGHT, Observation, Part, Setup, Stage
from socialnav_env.sim.pool import World, fields_in
from socialnav_env.sim.sensors.odometry import known_pose
from socialnav_env.sim.state import MAX_RANGE_M, State

HAS_OWN_FIELD = True  # a dataset can have millions of goals, so each is solved as it comes
KEY = "pointgoal_with_gps_compass"


def declare(setup: Setup) -> Part:
    values = setup.zeros(2)
    low, high = np.array([[0, -np.pi], [MAX_RANGE_M, np.pi]], np.float32)
    return Part(
        sense=[Stage(sense_point_goals, values, cost=LIGHT)],
        arrays={KEY: values},
        observations={KEY: Observation(spaces.Box(low, high), values)},
    )


@inlined
def polar(rules: Record, robot: Record, target: Vec) -> tuple[float, float]:
    """Its distance and its bearing, from where the robot believes that it is."""
    position, yaw = known_pose(rules, robot)
    right, _, back = to_frame(sub(target, position), yaw)
    return ground_distance(position, target), math.atan2(-right, -back)


@Kernel
def sense_point_goals(env: int, lane: int, world: World, state: State, out: NDArray) -> None:
    robot = state.robots[env]
    out[env, 0], out[env, 1] = polar(state.rules[0], robot, load(robot.episode.target.position))


@inlined
def solve_goal(world: World, start: Record, search: NDArray, field_out: Field) -> None:
    """The field for the `episode`, in the `slot`, that a record names."""
    fields, target = fields_in(world, world.slots[start.slot].robot_fields), start.episode.target
    field_out.goals[0].polygon = target.polygon
    store(field_out.goals[0].position, load(target.position))
    solve_field(fields.polygons, fields.gates, search, field_out)


@Kernel
def solve_goals(env: int, lane: int, world: World, state: State) -> None:
    """Run it before the episodes begin."""
    field = Field(state.target_routes[env], state.targets[env])
    solve_goal(world, state.robots[env], state.search[lane], field)
