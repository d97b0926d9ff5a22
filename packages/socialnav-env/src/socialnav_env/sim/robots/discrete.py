"""The robot that steps forward and turns by fixed amounts, and stops to end an episode."""

import math
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from socialnav_env.render.camera import heading
from socialnav_env.runtime.jit import Record, f32, inlined
from socialnav_env.runtime.launch import Kernel
from socialnav_env.runtime.vectors import Vec, distance, floor, load, scale, store, wrap_angle
from socialnav_env.scenes.navigation.geodesic import DistanceFields
from socialnav_env.scenes.navigation.surface import advance
from socialnav_env.sim.goals.distance import distance_to_goal, has_found_goal
from socialnav_env.sim.parts import Part, Setup, Stage
from socialnav_env.sim.pool import World, fields_in
from socialnav_env.sim.state import SUCCESS, WRONG_STOP, State


class Action(IntEnum):
    """The actions' numbers. With `wait_action`, waiting comes after the last one in use."""

    STOP = 0
    FORWARD = 1
    LEFT = 2
    RIGHT = 3
    LOOK_UP = 4  # these two only with `look_actions`
    LOOK_DOWN = 5


# Kernels compare plain integers. An env's action numbers are mapped to these by name.
COMMANDS = (*(action.name.lower() for action in Action), "wait")
STOP, FORWARD, LEFT, RIGHT, LOOK_UP, LOOK_DOWN, WAIT = range(len(COMMANDS))


def declare(setup: Setup) -> Part:
    commands = np.array([*map(COMMANDS.index, setup.settings.actions)])
    return Part(step=[Stage(move_robots, commands)])


@inlined
def yaw_after(rules: Record, robot: Record, turns: int) -> float:
    """The robot's yaw once it has turned left this many more times."""
    degrees = f32(robot.turns + turns) * rules.turn_angle
    degrees -= f32(360) * f32(floor(degrees / f32(360)))
    return wrap_angle(robot.episode.yaw + degrees * f32(math.pi / 180))


@inlined
def drive(
    rules: Record, fields: DistanceFields, polygon: int, position: Vec, yaw: float
) -> tuple[int, Vec, bool]:
    """Where a forward move ends, and whether it ends in contact."""
    move = scale(heading(yaw), rules.forward_step)
    return advance(fields.polygons, fields.patches, polygon, position, move)[:3]


@Kernel
def move_robots(env: int, lane: int, world: World, state: State, commands: NDArray) -> None:
    rules, robot, action = state.rules[0], state.robots[env], state.actions[env]
    # A GPU reports a wrong action only after the step.
    command = commands[action] if 0 <= action < len(commands) else WAIT
    before = load(robot.position)
    store(robot.last_position, before)
    robot.last_distance, robot.last_yaw = robot.distance_to_goal, robot.yaw
    robot.steps += 1
    robot.collided, robot.last_action = False, action
    if command == STOP:
        robot.outcome = SUCCESS if has_found_goal(rules, robot) else WRONG_STOP
    elif command == FORWARD:
        fields = fields_in(world, world.slots[robot.slot].robot_fields)
        robot.polygon, after, robot.collided = drive(
            rules, fields, robot.polygon, before, robot.yaw
        )
        store(robot.position, after)
        robot.path_length += distance(before, after)
        robot.distance_to_goal = distance_to_goal(world, state, env)
    elif LEFT <= command <= RIGHT:
        robot.turns += 1 if command == LEFT else -1
        robot.yaw = yaw_after(rules, robot, 0)
    elif LOOK_UP <= command <= LOOK_DOWN:
        robot.tilts += 1 if command == LOOK_UP else -1
        robot.pitch = wrap_angle(f32(robot.tilts) * rules.tilt_angle * f32(math.pi / 180))
