"""The robot's own motion on a free floor, with any control.

A command is a pair in [−1, 1], as for continuous control. For a discrete robot it stands for the
action that is nearest to it.
"""

from typing import NamedTuple

from socialnav_env.render.camera import heading
from socialnav_env.runtime.jit import HALF, ZERO, Record, f32, i64, inlined
from socialnav_env.runtime.vectors import PI
from socialnav_env.sim.people.orca import flat, planar, times
from socialnav_env.sim.robots.continuous import Pair, accelerate, offset_after
from socialnav_env.sim.robots.discrete import FORWARD, LEFT, RIGHT, WAIT


class Pose(NamedTuple):
    place: complex
    yaw: float
    velocity: Pair  # as in the sensor


@inlined
def ahead_and_left(forward: float, left: float) -> complex:
    return planar(-left, -forward)


@inlined
def at_origin(velocity: Pair) -> Pose:
    return Pose(planar(ZERO, ZERO), ZERO, velocity)


@inlined
def top_speed(rules: Record) -> float:
    return rules.longest_step / rules.step_duration


@inlined
def turn_of(rules: Record) -> float:
    """A discrete robot's, in radians."""
    return rules.turn_angle * PI / f32(180)


@inlined
def nearest_action(rules: Record, command: Pair) -> int:
    """A robot that cannot wait turns instead."""
    if abs(command[1]) <= HALF and command[0] > HALF:
        return i64(FORWARD)
    if abs(command[1]) <= HALF and rules.wait_action:
        return i64(WAIT)
    return i64(LEFT if command[1] >= ZERO else RIGHT)


@inlined
def after_command(rules: Record, pose: Pose, command: Pair) -> Pose:
    step = rules.step_duration
    if rules.is_continuous:
        velocity = accelerate(rules, pose.velocity, command)
        place = pose.place + flat(offset_after(rules, pose.yaw, velocity, step))
        return Pose(
            place, pose.yaw + (ZERO if rules.is_holonomic else velocity[1] * step), velocity
        )
    action = nearest_action(rules, command)
    if action == FORWARD:
        move = times(flat(heading(pose.yaw)), rules.forward_step)
        return Pose(pose.place + move, pose.yaw, (top_speed(rules), ZERO))
    turns = f32((action == LEFT) - (action == RIGHT))
    return Pose(pose.place, pose.yaw + turns * turn_of(rules), (ZERO, ZERO))


@inlined
def ground_velocity(rules: Record, velocity: Pair) -> complex:
    """At the origin."""
    return ahead_and_left(velocity[0], velocity[1] if rules.is_holonomic else ZERO)
