"""From observations to obstacles, people and a path, as of when the next command takes effect."""

import math
from typing import NamedTuple

from numpy.typing import NDArray

from socialnav_env.evaluation.baselines.planners.motion import (
    Pose,
    after_command,
    ahead_and_left,
    at_origin,
)
from socialnav_env.runtime.jit import FAR, HALF, ONE, ZERO, Record, f32, inlined, portable
from socialnav_env.runtime.launch import Kernel
from socialnav_env.runtime.records import record_type
from socialnav_env.sim.people.orca import length_of, planar, planar_dot, times, unit
from socialnav_env.sim.sensors import detections, waypoints

BUMPS = 8  # the latest places at which it met something that the lidar missed
BODY_M = f32(0.45)  # a point this near a detected person may be their leg
THINNED_M = f32(0.03)  # between the points that are kept
STANDING_SPEED = f32(0.1)  # m/s
PASSING_M, ROOM_M = f32(0.3), f32(0.15)  # beside someone who stands, and from there to an obstacle
PROGRESS_M, PATIENCE_S, RECOVERY_S = f32(0.3), f32(2.5), f32(3)
VERTICES = waypoints.COUNT + 2

MEMORY = record_type(
    [
        ("command", "f4", 2),  # the latest
        ("expected_speed", "f4"),  # in the latest step, if nothing was in the way
        ("expected_way", "c8"),
        ("milestone", "c8"),  # where it last had got somewhere, in the frame of the start
        ("held_up", "f4"),  # seconds since then
        ("recovers_for", "f4"),  # seconds
        ("bump_count", "i8"),
        ("bumps", "c8", BUMPS),  # in the frame of the start
    ]
)
SURROUNDINGS = record_type(
    [
        ("obstacle_count", "i8"),
        ("people_count", "i8"),
        ("velocity", "f4", 2),
        ("narrowest", "f4"),  # the path's least distance from obstacles, just ahead
        ("hull", "f4"),  # the distance to keep from them
        ("held_up", "f4"),
        ("is_recovering", "?"),
        ("people", "c8", detections.ROWS),
        ("people_velocities", "c8", detections.ROWS),
        ("path", "c8", VERTICES),
        ("along", "f4", VERTICES),  # metres from the path's start
    ]
)


class Readings(NamedTuple):
    """The observations, with a row for each env."""

    lidar: NDArray
    detections: NDArray
    waypoints: NDArray
    velocity: NDArray
    gps: NDArray
    compass: NDArray


@inlined
def rotation(yaw: float) -> complex:
    """The factor that turns a vector to the left."""
    return planar(math.cos(yaw), -math.sin(yaw))


@portable
def point_along(seen: Record, metres: float) -> complex:
    for index in range(1, VERTICES):
        if metres < seen.along[index]:
            way = unit(seen.path[index] - seen.path[index - 1])
            return seen.path[index - 1] + times(way, metres - seen.along[index - 1])
    return seen.path[VERTICES - 1]


@inlined
def project(seen: Record, place: complex, weight: float) -> tuple[float, float]:
    """How far along the path a place is, and how far aside. A metre aside costs `weight` along."""
    best, along, aside = FAR, ZERO, ZERO
    for index in range(1, VERTICES):
        length, offset = seen.along[index] - seen.along[index - 1], place - seen.path[index - 1]
        way = times(seen.path[index] - seen.path[index - 1], ONE / max(length, f32(1e-6)))
        reached = min(max(planar_dot(offset, way), ZERO), length)
        gap, reached = length_of(offset - times(way, reached)), seen.along[index - 1] + reached
        if weight * gap - reached < best:
            best, along, aside = weight * gap - reached, reached, gap
    return along, aside


@inlined
def nearest_obstacle(obstacles: NDArray, place: complex) -> float:
    least = FAR
    for point in obstacles:
        least = min(least, planar_dot(point - place, point - place))
    return math.sqrt(least)


@inlined
def _first_bend(first: complex, second: complex) -> complex:
    """A first waypoint that is nearer than their spacing lies beyond a bend, which this finds."""
    way, spacing = unit(second - first), waypoints.SPACING_M
    if length_of(second - first) < f32(0.1):
        return first
    slack = spacing * spacing - planar_dot(first, first)
    back = HALF * slack / max(spacing - planar_dot(first, way), f32(0.02))
    return first - times(way, min(max(back, ZERO), spacing))


@inlined
def _measure_path(seen: Record) -> None:
    seen.along[0] = ZERO
    for index in range(1, VERTICES):
        seen.along[index] = seen.along[index - 1] + length_of(
            seen.path[index] - seen.path[index - 1]
        )


@inlined
def _note_path(points: NDArray, start: Pose, seen_out: Record) -> None:
    path, turn = seen_out.path, rotation(-start.yaw)
    for row in range(waypoints.COUNT):
        path[row + 2] = ahead_and_left(points[row, 0], points[row, 1])
    path[0], path[1] = planar(ZERO, ZERO), _first_bend(path[2], path[3])
    for index in range(VERTICES):
        path[index] = (path[index] - start.place) * turn
    _measure_path(seen_out)


@portable
def pass_standing_people(rules: Record, obstacles: NDArray, seen: Record) -> None:
    """Bend the path round them where there is room, as a planner with a costmap would."""
    reach = rules.collision_distance + PASSING_M
    for number in range(seen.people_count):
        there = seen.people[number]
        along, aside = project(seen, there, f32(1e3))
        if length_of(seen.people_velocities[number]) > STANDING_SPEED or aside > reach:
            continue
        way = unit(point_along(seen, along + HALF) - point_along(seen, max(along - HALF, ZERO)))
        side = way * planar(ZERO, ONE)
        side = side if planar_dot(point_along(seen, along) - there, side) > ZERO else -side
        if nearest_obstacle(obstacles, there + times(side, reach)) < rules.robot_radius + ROOM_M:
            side = -side
        if nearest_obstacle(obstacles, there + times(side, reach)) < rules.robot_radius + ROOM_M:
            continue
        for index in range(1, VERTICES):
            offset = seen.path[index] - there
            is_goal = seen.along[-1] - seen.along[index] < f32(0.01)
            if abs(planar_dot(offset, way)) < reach and not is_goal:
                seen.path[index] += times(side, max(reach - planar_dot(offset, side), ZERO))
        _measure_path(seen)


@inlined
def _is_on_someone(rows: NDArray, point: complex) -> bool:
    for row in rows:
        if row[0] and length_of(point - ahead_and_left(row[1], row[2])) < BODY_M:
            return True
    return False


@inlined
def _feel(rules: Record, speed: float, place: complex, turn: complex, memory: Record) -> None:
    """A move that fell short has met something."""
    if speed < f32(0.75) * memory.expected_speed - f32(0.02) * rules.actuation_noise:
        bump = times(memory.expected_way, rules.robot_radius + f32(0.01))
        memory.bumps[memory.bump_count % BUMPS] = place + bump * turn
        memory.bump_count += 1


@Kernel
def look_around(
    env: int,
    lane: int,
    all_rules: NDArray,
    parameters: NDArray,
    beams: NDArray,
    readings: Readings,
    memories: NDArray,
    seen_out: NDArray,
    obstacles_out: NDArray,
) -> None:
    """`beams` has each one's direction."""
    rules, memory, seen, obstacles = all_rules[0], memories[env], seen_out[env], obstacles_out[env]
    start = at_origin((readings.velocity[env, 0], readings.velocity[env, 1]))
    place = ahead_and_left(readings.gps[env, 0], -readings.gps[env, 1])
    facing, (forward, other) = rotation(readings.compass[env, 0]), start.velocity
    speed = length_of(planar(forward, other if rules.is_holonomic else ZERO))
    _feel(rules, speed, place, facing, memory)
    memory.held_up += rules.step_duration
    if length_of(place - memory.milestone) > PROGRESS_M:
        memory.milestone, memory.held_up = place, ZERO
    memory.recovers_for -= rules.step_duration
    if memory.held_up > PATIENCE_S:
        memory.recovers_for = RECOVERY_S
    seen.held_up, seen.is_recovering = memory.held_up, memory.recovers_for > ZERO
    delay = rules.step_duration if rules.command_delay else ZERO
    if rules.command_delay:
        start = after_command(rules, start, (memory.command[0], memory.command[1]))
    turn, rows = rotation(-start.yaw), readings.detections[env]
    seen.velocity[0], seen.velocity[1] = start.velocity
    _note_path(readings.waypoints[env], start, seen)

    seen.people_count = 0
    for row in rows:
        if row[0]:
            velocity = ahead_and_left(row[3], row[4])
            there = ahead_and_left(row[1], row[2]) + times(velocity, delay)
            seen.people[seen.people_count] = (there - start.place) * turn
            seen.people_velocities[seen.people_count] = velocity * turn
            seen.people_count += 1

    count, last = 0, planar(ZERO, ZERO)
    for beam, reading in enumerate(readings.lidar[env]):
        point = times(beams[beam], reading)
        is_new = reading < rules.lidar_range and length_of(point - last) > THINNED_M
        if is_new and memory.held_up > f32(2) * PATIENCE_S:  # the path may cross something low
            is_new = project(seen, (point - start.place) * turn, f32(1e3))[1] > rules.robot_radius
        if is_new and not _is_on_someone(rows, point):
            obstacles[count], last = (point - start.place) * turn, point
            count += 1
    # The map says that the path is free, so the margin shrinks where it is narrow, or holds it up.
    seen.narrowest = FAR
    for index in range(2, 4):
        seen.narrowest = min(seen.narrowest, nearest_obstacle(obstacles[:count], seen.path[index]))
    hull = min(rules.robot_radius + parameters[0].wall_margin, seen.narrowest - f32(0.02))
    seen.hull = max(hull, rules.robot_radius - rules.lidar_noise)
    seen.hull *= max(ONE - f32(0.1) * max(memory.held_up - PATIENCE_S, ZERO), f32(0.7))
    for bump in memory.bumps[: min(memory.bump_count, BUMPS)]:
        obstacles[count] = ((bump - place) * facing.conjugate() - start.place) * turn
        count += 1
    seen.obstacle_count = count
