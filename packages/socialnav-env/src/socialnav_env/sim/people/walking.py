"""Moving people at their chosen velocities."""

import math

from numpy.typing import NDArray

from socialnav_env.runtime.jit import (
    FAR,
    HALF,
    ONE,
    ZERO,
    Record,
    f32,
    portable,
)
from socialnav_env.runtime.vectors import (
    add,
    dot,
    ground_distance,
    load,
    scale,
    store,
    sub,
    wrap_angle,
)
from socialnav_env.scenes.navigation.geodesic import DistanceFields
from socialnav_env.scenes.navigation.surface import (
    advance,
)
from socialnav_env.sim.people.distances import closest_approach

WALL_MARGIN_M = f32(0.002)  # a walk exactly along a wall could not tell its inside from its outside
SQUEEZE_AFTER_S = f32(2)  # in a jam, before people narrow their radius
TURN_RATE = f32(5)  # radians a second, of the body as drawn


@portable
def _walk(rules: Record, fields: DistanceFields, person: Record) -> None:
    """Follow the chosen velocity, and slide along any wall that it meets."""
    start = position = load(person.position)
    if person.speed == ZERO:
        store(person.velocity, (ZERO, ZERO, ZERO))
        return
    move = scale(load(person.chosen_velocity), rules.step_duration)
    for _ in range(3):
        wanted = add(position, move)
        person.polygon, position, blocked, normal = advance(
            fields.polygons, fields.patches, person.polygon, position, move
        )
        if not blocked:
            break
        move = sub(wanted, position)
        move = add(move, scale(normal, WALL_MARGIN_M - dot(move, normal)))
    x, _, z = sub(position, start)
    store(person.position, position)
    store(person.velocity, scale((x, ZERO, z), ONE / rules.step_duration))
    stride = ground_distance(position, start)
    is_slow = stride < f32(0.3) * person.speed * rules.step_duration
    jammed = person.jammed + (rules.step_duration if is_slow else -HALF * rules.step_duration)
    person.walked, person.jammed = (
        person.walked + stride,
        min(max(jammed, ZERO), SQUEEZE_AFTER_S + ONE),
    )
    if stride > f32(0.1) * rules.step_duration:
        turn, limit = wrap_angle(math.atan2(-x, -z) - person.yaw), TURN_RATE * rules.step_duration
        person.yaw = wrap_angle(person.yaw + min(max(turn, -limit), limit))


@portable
def move_people(rules: Record, fields: DistanceFields, robot: Record, people: NDArray) -> float:
    """Advance everyone by a step. Returns how near anyone came to the robot during it."""
    robot_before, robot_after = load(robot.last_position), load(robot.position)
    nearest = FAR
    for person in people:
        if not person.is_present:
            continue
        before = sub(load(person.position), robot_before)
        _walk(rules, fields, person)
        after = sub(load(person.position), robot_after)
        nearest = min(nearest, closest_approach(rules, before, after))
    return nearest
