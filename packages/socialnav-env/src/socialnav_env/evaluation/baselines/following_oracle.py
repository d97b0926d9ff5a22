"""The oracle of find-and-follow. It plans detours as `social-oracle` does, for another purpose."""

from numpy.typing import NDArray

from socialnav_env.evaluation.baselines.continuous_social_oracle import (
    DETOURS,
    MARGIN_M,
    ContinuousSocialOracle,
    Detour,
    candidate,
    detour_of,
    keep,
    on_detour,
)
from socialnav_env.evaluation.baselines.driving import (
    after_step,
    follow_path,
    give,
    steer,
    stoppable,
    when_commanded,
    without_contact,
)
from socialnav_env.evaluation.baselines.foresight import HORIZON, nearest_in_step
from socialnav_env.runtime.jit import FAR, ONE, ZERO, Record, f32, i64, portable
from socialnav_env.runtime.launch import Kernel
from socialnav_env.runtime.vectors import Vec, distance, load
from socialnav_env.scenes.navigation.geodesic import DistanceFields, Field
from socialnav_env.scenes.navigation.surface import is_straight_ahead
from socialnav_env.sim.goals.distance import goal_field
from socialnav_env.sim.goals.person import FACING_COSINE, facing, outside_band
from socialnav_env.sim.pool import World, fields_in
from socialnav_env.sim.robots.continuous import Motion, Pair
from socialnav_env.sim.state import State

# In steps that are not spent following, for each step of the horizon that a collision cuts off.
COLLISION_COST = f32(100)
ROOM_M, CROWDING_COST = f32(0.3), f32(5)  # that it likes to have to spare, and for none


@portable
def _command(
    rules: Record,
    fields: DistanceFields,
    field: Field,
    motion: Motion,
    target: Vec,
    detour: Detour,
    now: int,
    points: NDArray,
) -> Pair:
    spare = distance(motion.position, target)
    spare -= f32(0.75) * rules.follow_min_distance + f32(0.25) * rules.follow_max_distance
    if now < detour.until:
        wanted = on_detour(rules, motion, detour)
    elif spare > ZERO and not is_straight_ahead(
        fields.polygons, motion.polygon, motion.position, target
    ):
        wanted = follow_path(rules, fields, field, motion, points)
    else:  # it faces them, and closes up or backs away
        wanted = steer(rules, motion, target, max(spare, ZERO), rules.max_speed)
        if spare < ZERO and not rules.is_holonomic and rules.max_reverse_speed > ZERO:
            speed = stoppable(rules, -spare, rules.max_acceleration)
            wanted = -min(speed / rules.max_reverse_speed, ONE), wanted[1]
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
    """The cost, or FAR once it exceeds `limit`; and whether it keeps out of everyone's way."""
    motion, delay = when_commanded(rules, fields, robot), i64(rules.command_delay)
    cost, is_clear = ZERO, True
    for time in range(delay, HORIZON):
        now, target = robot.steps + time - delay, load(future[time, 0])
        command = _command(rules, fields, field, motion, target, detour, now, points)
        start, motion = motion.position, after_step(rules, fields, motion, command)
        spare = nearest_in_step(rules, future, time, start, motion.position)
        spare -= rules.collision_distance + MARGIN_M
        if spare < ZERO:
            return cost + COLLISION_COST * f32(HORIZON - time), False
        target, is_clear = load(future[time + 1, 0]), is_clear and spare > ROOM_M
        is_ahead = facing(motion.position, motion.yaw, target) > FACING_COSINE
        is_following = is_ahead and outside_band(rules, distance(motion.position, target)) == ZERO
        cost += f32(not is_following) + CROWDING_COST * max(ONE - spare / ROOM_M, ZERO)
        if cost > limit:
            return FAR, False
    return cost, is_clear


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
    field, motion = goal_field(fields, state, env), when_commanded(rules, fields, robot)
    target, detour = load(state.people[env, 0].position), detour_of(plan)
    command = _command(rules, fields, field, motion, target, detour, robot.steps, points[lane])
    give(command, False, plan)


class FollowingOracle(ContinuousSocialOracle):
    kernels = _make_plans, _follow_plans
