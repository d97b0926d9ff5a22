"""Commands for a robot with continuous control: along its path, and never into the scene.

A command is given only if the robot can take that step and then brake to a stand without contact.
So braking is always safe, and is what remains when no other command is.
"""

import math

import numpy as np
from numpy.typing import NDArray

from socialnav_env.render.camera import to_frame
from socialnav_env.runtime.jit import HALF, ONE, ZERO, Record, f32, inlined, portable
from socialnav_env.runtime.vectors import PI, Vec, direction, dot, ground_distance, load
from socialnav_env.scenes.navigation.geodesic import DistanceFields, Field, find_route
from socialnav_env.scenes.navigation.paths import trace_path
from socialnav_env.scenes.navigation.surface import CLEAR, cast
from socialnav_env.scenes.navigation.walls import nearest_wall
from socialnav_env.sim.goals.distance import has_found_goal
from socialnav_env.sim.robots.continuous import SLIP, Motion, Pair, accelerate, motion_of, travel

POINTS, SPACING_M = 8, f32(0.125)  # of the path ahead
TARGETS = 4  # it steers for the farthest of the first so many that it can drive straight to
PROGRESS_M = f32(0.03)  # that it must gain there; if none will do, it steers for the next bend
CORNER_M = f32(0.3)  # the length of path over which it takes a bend
WIDEST_ERROR = f32(0.7)  # radians off course, beyond which it turns on the spot
SIGMAS = f32(2.5)  # of actuation noise, that it leaves room for
SLOWER_TRIES = 4
NEAR_WALL_M = f32(0.05)
BRAKE = ZERO, ZERO
# The fields that `arrive` and `give` need of an agent's memory.
COMMAND_FIELDS = [("command", "f4", 3), ("turned_on_goal", "f4")]


def new_points(lanes: int) -> NDArray[np.float32]:
    """Scratch for `follow_path`."""
    return np.zeros((lanes, POINTS, 3), np.float32)


@inlined
def stoppable(rules: Record, room: float, acceleration: float) -> float:
    """The highest speed for one step from which it can still stop within `room`."""
    half = HALF * acceleration * rules.step_duration
    return min(
        math.sqrt(half * half + f32(2) * acceleration * room) - half, room / rules.step_duration
    )


@portable
def steer(rules: Record, motion: Motion, target: Vec, room: float, speed: float) -> Pair:
    """Towards a point, so as to stop within `room`. At a negative `speed` it drives backwards."""
    right, _, back = to_frame(direction(motion.position, target), motion.yaw)
    size = min(abs(speed), stoppable(rules, room, rules.max_acceleration))
    if rules.is_holonomic:
        return -back * size / rules.max_speed, -right * size / rules.max_speed
    error = math.atan2(right, back) if speed < ZERO else math.atan2(-right, -back)
    rate = min(stoppable(rules, abs(error), rules.max_turn_acceleration), rules.max_turn_rate)
    radius = ground_distance(motion.position, target) / max(f32(2) * abs(right), f32(1e-3))
    size = min(size, radius * rules.max_turn_rate) * max(ONE - abs(error) / WIDEST_ERROR, ZERO)
    forward = -size / rules.max_reverse_speed if speed < ZERO else size / rules.max_speed
    return forward, (rate if error > ZERO else -rate) / rules.max_turn_rate


@inlined
def _speed_for_bends(rules: Record, start: Vec, points: NDArray) -> float:
    speed, way = rules.max_speed, direction(start, load(points[1]))
    for row in range(2, POINTS):
        before, after = load(points[row - 1]), load(points[row])
        if ground_distance(before, after) > HALF * SPACING_M:
            bend = math.sqrt(max(f32(2) * (ONE - dot(way, direction(before, after))), f32(1e-4)))
            squared = (rules.max_turn_rate * CORNER_M / bend) ** 2
            if rules.is_holonomic:
                squared = rules.max_acceleration * CORNER_M / bend
            room = f32(row - 1) * SPACING_M
            speed = min(speed, math.sqrt(squared + rules.max_acceleration * room))
    return speed


@portable
def follow_path(
    rules: Record, fields: DistanceFields, field: Field, motion: Motion, points: NDArray
) -> Pair:
    """The command that it would like, which `without_contact` has yet to check."""
    polygon, start = motion.polygon, motion.position
    length, target, _ = find_route(fields, field, polygon, start)
    trace_path(fields, field, polygon, start, SPACING_M, points)
    for row in range(TARGETS - 1, -1, -1):
        point = load(points[row])
        reached, wall = cast(fields.polygons, polygon, start, point)
        if wall == CLEAR and find_route(fields, field, reached, point)[0] < length - PROGRESS_M:
            target = point
            break
    return steer(rules, motion, target, length, _speed_for_bends(rules, start, points))


@inlined
def after_step(rules: Record, fields: DistanceFields, motion: Motion, command: Pair) -> Motion:
    return travel(rules, fields, motion, accelerate(rules, motion.velocity, command))


@inlined
def when_commanded(rules: Record, fields: DistanceFields, robot: Record) -> Motion:
    """The robot at the time that its next command takes effect."""
    if rules.command_delay:
        return after_step(rules, fields, motion_of(robot), (robot.command[0], robot.command[1]))
    return motion_of(robot)


@portable
def _can_stop(
    rules: Record, fields: DistanceFields, motion: Motion, command: Pair, slip: Pair
) -> bool:
    """After a step of this command. `slip` has each velocity's error, as a share."""
    forward, other = accelerate(rules, motion.velocity, command)
    while forward != ZERO or (rules.is_holonomic and other != ZERO):
        driven = forward * (ONE + slip[0]), other + (abs(forward) + abs(other)) * slip[1]
        motion = travel(rules, fields, motion, driven)
        if motion.collided:
            return False
        forward, other = accelerate(rules, (forward, other), BRAKE)
    return True


@inlined
def _away_from_wall(fields: DistanceFields, motion: Motion, command: Pair) -> Pair:
    """A holonomic robot's error is sideways at any speed, so slowing down is not enough."""
    away = nearest_wall(fields.polygons, motion.polygon, motion.position, NEAR_WALL_M)[1]
    right, _, back = to_frame(away, motion.yaw)
    size = HALF * math.sqrt(command[0] * command[0] + command[1] * command[1])
    return command[0] - back * size, command[1] - right * size


@portable
def without_contact(rules: Record, fields: DistanceFields, motion: Motion, wanted: Pair) -> Pair:
    """That command if it is safe, or else a slower one."""
    slip = SIGMAS * SLIP * rules.actuation_noise
    slip += slip if rules.command_delay else ZERO  # for the error of the step that comes first
    for attempt in range(SLOWER_TRIES + 1):
        share = HALF ** f32(attempt * attempt) if attempt < SLOWER_TRIES else ZERO
        command = share * wanted[0], share * wanted[1] if rules.is_holonomic else wanted[1]
        is_safe = _can_stop(rules, fields, motion, command, (ZERO, ZERO))
        for signs in range(4 if slip > ZERO else 0):
            errors = slip if signs & 1 else -slip, slip if signs & 2 else -slip
            is_safe = is_safe and _can_stop(rules, fields, motion, command, errors)
        if is_safe:
            return command
        if attempt == 0 and slip > ZERO and rules.is_holonomic:
            wanted = _away_from_wall(fields, motion, wanted)
    return BRAKE


@inlined
def give(command: Pair, stops: bool, memory_out: Record) -> None:
    memory_out.command[0], memory_out.command[1] = command
    memory_out.command[2] = ONE if stops else -ONE


@portable
def arrive(rules: Record, fields: DistanceFields, robot: Record, memory: Record) -> bool:
    """On the goal, choose to stop, after looking round for it if the task asks for that."""
    if robot.steps == 0:
        memory.turned_on_goal = ZERO
    if robot.distance_to_goal >= rules.success_distance:
        return False
    rate = min(rules.turn_angle * PI / f32(180) / rules.step_duration, rules.max_turn_rate)
    command = ZERO, rate / rules.max_turn_rate if rules.require_in_view else ZERO
    command = without_contact(rules, fields, when_commanded(rules, fields, robot), command)
    give(command, has_found_goal(rules, robot) or memory.turned_on_goal > f32(2) * PI, memory)
    memory.turned_on_goal += abs(robot.velocity[1]) * rules.step_duration
    return True
