"""For planners that choose a velocity in the plane: the one along the path, and its command."""

import math

from numpy.typing import NDArray

from socialnav_env.evaluation.baselines.driving import steer, stoppable
from socialnav_env.evaluation.baselines.oracle import count_headings
from socialnav_env.evaluation.baselines.planners.motion import ahead_and_left, top_speed, turn_of
from socialnav_env.evaluation.baselines.planners.surroundings import point_along, rotation
from socialnav_env.runtime.jit import FAR, ONE, ZERO, Record, f32, i64, inlined, portable
from socialnav_env.sim.people.orca import length_of, planar_dot, times, unit
from socialnav_env.sim.robots.continuous import Motion, Pair

BEND_M = f32(0.5)  # it slows for a bend between its target and this much farther on
CREEP = f32(0.25)  # a discrete robot stays in place below this share of its speed


@inlined
def preferred_velocity(rules: Record, parameters: Record, seen: Record) -> complex:
    target = point_along(seen, parameters.lookahead)
    onward, speed = point_along(seen, parameters.lookahead + BEND_M) - target, top_speed(rules)
    if rules.is_continuous and length_of(onward) > f32(0.1):
        bend = ONE - planar_dot(unit(target), unit(onward))
        speed /= ONE + parameters.bend_braking * bend
    if rules.is_continuous:
        speed = min(speed, stoppable(rules, seen.along[-1], rules.max_acceleration))
    return times(unit(target), speed)


@portable
def _room_along(way: complex, hull: float, obstacles: NDArray) -> float:
    """How far it can go straight along a unit vector. It may graze what it is already near."""
    room = FAR
    for point in obstacles:
        local, radius = point * way.conjugate(), min(hull, length_of(point) - f32(0.002))
        if local.real > ZERO and abs(local.imag) < radius:
            room = min(room, local.real - math.sqrt(radius * radius - local.imag * local.imag))
    return room


@inlined
def _nearest_heading(rules: Record, seen: Record, obstacles: NDArray, wanted: complex) -> Pair:
    """A discrete robot turns to the free heading that is nearest, and then moves."""
    best, chosen, half = -FAR, i64(1), count_headings(rules) // 2
    for turns in range(-half, half + 1):
        way = ahead_and_left(ONE, ZERO) * rotation(f32(turns) * turn_of(rules))
        score = planar_dot(way, unit(wanted)) - f32(0.03) * f32(abs(turns))
        if score > best and _room_along(way, seen.hull, obstacles) >= rules.forward_step:
            best, chosen = score, i64(turns)
    if chosen:
        return ZERO, ONE if chosen > 0 else -ONE
    return ONE if length_of(wanted) > CREEP * top_speed(rules) else ZERO, ZERO


@portable
def command_for(
    rules: Record, parameters: Record, seen: Record, obstacles: NDArray, wanted: complex
) -> Pair:
    """Towards a velocity, and no faster than lets it brake before an obstacle."""
    if not rules.is_continuous:
        return _nearest_heading(rules, seen, obstacles, wanted)
    way = unit(wanted) if rules.is_holonomic else ahead_and_left(ONE, ZERO)
    room = min(max(_room_along(way, seen.hull, obstacles), ZERO), f32(100))
    target = times(unit(wanted), parameters.lookahead)
    motion = Motion(i64(0), (ZERO, ZERO, ZERO), ZERO, (ZERO, ZERO), False, ZERO)
    return steer(rules, motion, (target.real, ZERO, target.imag), room, length_of(wanted))
