"""`social-oracle` with continuous control.

A plan is a detour: drive to a point nearby, wait there until some step, and then follow the path.
Random detours are played out against the people's future, as are the last plan and no detour.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from socialnav_env.evaluation.baselines.driving import (
    BRAKE,
    COMMAND_FIELDS,
    after_step,
    arrive,
    follow_path,
    give,
    new_points,
    steer,
    when_commanded,
    without_contact,
)
from socialnav_env.evaluation.baselines.foresight import (
    HORIZON,
    Foresight,
    copy_env,
    nearest_in_step,
    still_holds,
)
from socialnav_env.render.camera import heading
from socialnav_env.runtime.jit import FAR, HALF, ONE, ZERO, Record, f32, i64, inlined, portable
from socialnav_env.runtime.launch import Kernel
from socialnav_env.runtime.random import Key, below, fold, uniform
from socialnav_env.runtime.records import record_type
from socialnav_env.runtime.vectors import PI, Vec, dot, ground_distance, load, scale, store
from socialnav_env.scenes.navigation.geodesic import DistanceFields, Field, find_route
from socialnav_env.scenes.navigation.surface import slide
from socialnav_env.sim.goals.distance import goal_field
from socialnav_env.sim.pool import World, fields_in
from socialnav_env.sim.robots.continuous import Motion, Pair
from socialnav_env.sim.simulator import Envs, Simulator
from socialnav_env.sim.state import State

DETOURS = 48  # that are tried for each plan
FARTHEST_M, REACHED_M = f32(2), f32(0.05)  # of a detour's point
MARGIN_M = f32(0.03)
# A step costs the way that is then left, in steps at full speed. These are in the same unit.
INTRUSION_COST = f32(150)  # for a step as deep in someone's personal space as can be
COLLISION_COST = f32(2000)  # for each step of the horizon that a collision cuts off

PLAN = record_type(
    [
        ("made_at", "i8"),
        ("until", "i8"),
        ("point", "f4", 3),
        ("speed", "f4"),
        ("is_stale", "?"),
        *COMMAND_FIELDS,  # first, they would make Numba warn that this extends the oracle's record
    ]
)


class Detour(NamedTuple):
    point: Vec
    speed: float  # negative if backwards
    until: int  # the step of the episode at which it ends


@inlined
def detour_of(plan: Record) -> Detour:
    return Detour(load(plan.point), plan.speed, plan.until)


@inlined
def _random_detour(
    rules: Record, fields: DistanceFields, motion: Motion, now: int, key: Key
) -> Detour:
    way = heading(f32(2) * PI * uniform(key, 0))
    move = scale(way, FARTHEST_M * uniform(key, 1))
    point = slide(fields.polygons, fields.patches, motion.polygon, motion.position, move)[1]
    can_back = not rules.is_holonomic and rules.max_reverse_speed > ZERO
    backs = can_back and dot(way, heading(motion.yaw)) < ZERO and uniform(key, 2) < HALF
    speed = -rules.max_reverse_speed if backs else rules.max_speed
    return Detour(point, speed, now + 1 + below(key, 3, HORIZON))


@inlined
def candidate(
    rules: Record, fields: DistanceFields, motion: Motion, last: Detour, now: int, number: int
) -> Detour:
    """First no detour, then the last one if it is still under way, and then random ones."""
    if number == 0:
        return Detour(motion.position, ZERO, i64(0))
    if number == 1 and 0 < now < last.until:
        return last
    return _random_detour(rules, fields, motion, now, fold(fold(0, now), number))


@inlined
def keep(detour: Detour, now: int, plan_out: Record) -> None:
    plan_out.made_at, plan_out.speed, plan_out.until = now, detour.speed, detour.until
    store(plan_out.point, detour.point)


@inlined
def on_detour(rules: Record, motion: Motion, detour: Detour) -> Pair:
    gap = ground_distance(motion.position, detour.point)
    return steer(rules, motion, detour.point, gap, detour.speed) if gap > REACHED_M else BRAKE


@portable
def _command(
    rules: Record,
    fields: DistanceFields,
    field: Field,
    motion: Motion,
    detour: Detour,
    now: int,
    points: NDArray,
) -> Pair:
    if now >= detour.until:
        wanted = follow_path(rules, fields, field, motion, points)
    else:
        wanted = on_detour(rules, motion, detour)
    return without_contact(rules, fields, motion, wanted)


@portable
def _play_out(
    rules: Record,
    fields: DistanceFields,
    field: Field,
    robot: Record,
    future: NDArray,
    detour: Detour,
    limit: float,
    points: NDArray,
) -> tuple[float, bool]:
    """The cost, or FAR once it must exceed `limit`; and whether it keeps out of everyone's way."""
    motion, delay = when_commanded(rules, fields, robot), i64(rules.command_delay)
    cost, is_clear = ZERO, True
    least = rules.collision_distance + MARGIN_M
    width = max(rules.personal_space - least, MARGIN_M)
    for time in range(delay, HORIZON):
        command = _command(rules, fields, field, motion, detour, robot.steps + time - delay, points)
        start, motion = motion.position, after_step(rules, fields, motion, command)
        nearest = nearest_in_step(rules, future, time, start, motion.position)
        depth, to_come = max(ONE - (nearest - least) / width, ZERO), f32(HORIZON - 1 - time)
        cost, is_clear = cost + INTRUSION_COST * depth * depth, is_clear and depth == ZERO
        length = find_route(fields, field, motion.polygon, motion.position)[0]
        left = max(length - rules.success_distance, ZERO) / rules.longest_step
        if nearest < rules.collision_distance:
            return cost + (to_come + ONE) * (left + COLLISION_COST), False
        if left == ZERO:
            break
        cost, moves = cost + left, min(to_come, left)
        if cost + moves * (left - HALF * (moves + ONE)) > limit:  # even at full speed from here
            return FAR, False
    return cost, is_clear


@Kernel
def _check_plans(
    env: int,
    lane: int,
    world: World,
    state: State,
    futures: NDArray,
    plans: NDArray,
    copy_out: State,
) -> None:
    plan, steps = plans[env], state.robots[env].steps
    plan.is_stale = not still_holds(state, env, futures[env], steps - plan.made_at)
    if plan.is_stale:
        copy_env(state, env, copy_out, futures[env])


@Kernel
def _make_plans(
    env: int,
    lane: int,
    world: World,
    state: State,
    points: NDArray,
    futures: NDArray,
    plans: NDArray,
) -> None:
    rules, robot, plan = state.rules[0], state.robots[env], plans[env]
    fields = fields_in(world, world.slots[robot.slot].robot_fields)
    field, motion = goal_field(fields, state, env), when_commanded(rules, fields, robot)
    least, last = FAR, detour_of(plan)
    for number in range(DETOURS):
        detour = candidate(rules, fields, motion, last, robot.steps, number)
        cost, is_clear = _play_out(
            rules, fields, field, robot, futures[env], detour, least, points[lane]
        )
        if cost < least:
            least = cost
            keep(detour, robot.steps, plan)
        if is_clear and number == 0:
            break


@Kernel
def _follow_plans(
    env: int, lane: int, world: World, state: State, points: NDArray, plans: NDArray
) -> None:
    rules, robot, plan = state.rules[0], state.robots[env], plans[env]
    fields = fields_in(world, world.slots[robot.slot].robot_fields)
    if not arrive(rules, fields, robot, plan):
        field, motion = goal_field(fields, state, env), when_commanded(rules, fields, robot)
        detour = detour_of(plan)
        give(_command(rules, fields, field, motion, detour, robot.steps, points[lane]), False, plan)


class ContinuousSocialOracle:
    kernels = _make_plans, _follow_plans

    def __init__(self, simulator: Simulator) -> None:
        self._simulator, self._foresight = simulator, Foresight(simulator)
        self._plans = np.zeros(len(simulator.all_envs), PLAN)
        self._points = new_points(simulator.lanes)

    def __call__(self, envs: Envs) -> NDArray[np.float32]:
        simulator, foresight, plans = self._simulator, self._foresight, self._plans
        shared = simulator.pool.world, simulator.state
        _check_plans.on_cpu(envs, 1, *shared, foresight.futures, plans, foresight.copy)
        stale = envs[plans["is_stale"][envs]]
        foresight.plan(stale, self.kernels[0], self._points, foresight.futures, plans)
        self.kernels[1].on_cpu(envs, simulator.lanes, *shared, self._points, plans)
        return plans["command"][envs, : len(simulator.settings.axes)]
