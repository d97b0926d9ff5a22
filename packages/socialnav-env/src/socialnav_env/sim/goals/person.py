"""The goal of Habitat 3.0's find-and-follow: the first person, who is to be kept near and ahead."""

from dataclasses import replace

from numpy.typing import NDArray

from socialnav_env.render.camera import heading
from socialnav_env.runtime.jit import HALF, ONE, ZERO, Record, f32, i64, inlined, portable
from socialnav_env.runtime.launch import Kernel
from socialnav_env.runtime.records import record_type
from socialnav_env.runtime.vectors import Vec, direction, distance, dot, load, store
from socialnav_env.scenes.navigation.geodesic import (
    UNREACHABLE,
    DistanceFields,
    Field,
    find_route,
    solve_field,
)
from socialnav_env.scenes.navigation.surface import NOWHERE, is_straight_ahead, snap
from socialnav_env.sim.goals import point
from socialnav_env.sim.goals.distance import goal_field
from socialnav_env.sim.parts import LIGHT, MetricFormat, Part, Setup, Stage
from socialnav_env.sim.pool import World, fields_in
from socialnav_env.sim.state import RUNNING, SUCCESS, State

HAS_OWN_FIELD = True
FORMATS = {
    "finding_success": MetricFormat("Found", ".1%", True),
    "sps": MetricFormat("SPS", ".3f", True),
    "following_rate": MetricFormat("Following rate", ".1%", True),
    **dict.fromkeys(("stl", "soft_spl", "dts")),  # which are about reaching a place
}
HEADLINE = ("success", "finding_success", "sps", "following_rate", "human_collision")
STALE_M = f32(0.5)  # that the person may walk before their distance field is solved again
FACING_COSINE, FACING_RANGE_M = HALF, f32(3)

TALLY = record_type(
    [
        *(
            (name, "i8") for name in ("following_steps", "found_at", "reachable_at")
        ),  # 0 for not yet
        *((name, "f4") for name in ("reward_following", "reward_facing")),
        *((name, "f4") for name, style in FORMATS.items() if style),
    ]
)


def declare(setup: Setup) -> Part:
    tallies, sensor = setup.zeros(dtype=TALLY), point.declare(setup)
    follow = Stage(follow_people, tallies, cost=1)
    return replace(
        sensor,
        begin=[follow],
        step=[follow],
        after_scoring=[Stage(score_following, tallies, cost=LIGHT)],
        sense=[Stage(sense_people, sensor.arrays[point.KEY], cost=LIGHT)],
        arrays=sensor.arrays | {"following_tallies": tallies},
        rewards={name: tallies[name] for name in ("reward_following", "reward_facing")},
        metrics={name: tallies[name] for name, style in FORMATS.items() if style},
    )


@Kernel
def sense_people(env: int, lane: int, world: World, state: State, out: NDArray) -> None:
    target = load(state.people[env, 0].position)
    out[env, 0], out[env, 1] = point.polar(state.rules[0], state.robots[env], target)


@inlined
def outside_band(rules: Record, gap: float) -> float:
    """Metres from the distances at which it follows."""
    return max(rules.follow_min_distance - gap, gap - rules.follow_max_distance, ZERO)


@inlined
def facing(position: Vec, yaw: float, target: Vec) -> float:
    return dot(heading(yaw), direction(position, target))


@portable
def _solve_for(fields: DistanceFields, target: Vec, search: NDArray, field_out: Field) -> None:
    polygon, nearest = snap(fields.polygons, fields.patches, target)
    if polygon != NOWHERE:
        field_out.goals[0].polygon = polygon
        store(field_out.goals[0].position, nearest)
        solve_field(fields.polygons, fields.gates, search, field_out)


@inlined
def _geodesic(fields: DistanceFields, field: Field, polygon: int, start: Vec, end: Vec) -> float:
    """Someone who cannot be reached counts as being at their straight distance."""
    if is_straight_ahead(fields.polygons, polygon, start, end):
        return distance(start, end)
    length = find_route(fields, field, polygon, start)[0]
    return max(length if length < UNREACHABLE else ZERO, distance(start, end))


@Kernel
def follow_people(env: int, lane: int, world: World, state: State, tallies: NDArray) -> None:
    """Runs after each start and each step, once the people have moved."""
    rules, robot, tally = state.rules[0], state.robots[env], tallies[env]
    fields = fields_in(world, world.slots[robot.slot].robot_fields)
    field, polygon = goal_field(fields, state, env), i64(robot.polygon)
    position, target = load(robot.position), load(state.people[env, 0].position)
    if robot.steps == 0:
        tally.following_steps = tally.found_at = tally.reachable_at = 0
        tally.reward_following = tally.reward_facing = ZERO
        tally.finding_success = tally.sps = tally.following_rate = ZERO
    # The field is exact wherever a metric depends on it.
    is_near = distance(position, target) <= rules.follow_max_distance
    is_exact = is_near and not is_straight_ahead(fields.polygons, polygon, position, target)
    drift = distance(target, load(field.goals[0].position))
    if drift > (ZERO if is_exact or not tally.reachable_at else STALE_M):
        _solve_for(fields, target, state.search[lane], field)
    robot.distance_to_goal = gap = _geodesic(fields, field, polygon, position, target)
    if robot.steps == 0:
        robot.start_distance = gap
        return
    # Scoring rewards the fall in distance, which here is the distance from the band.
    robot.last_distance = gap + outside_band(rules, robot.last_distance) - outside_band(rules, gap)
    if not tally.reachable_at:
        start = robot.episode.start
        way = _geodesic(fields, field, i64(start.polygon), load(start.position), target)
        tally.reachable_at = robot.steps if way <= f32(robot.steps) * rules.longest_step else 0
    cosine, is_in_band = facing(position, robot.yaw, target), outside_band(rules, gap) == ZERO
    tally.reward_following = rules.following_reward if is_in_band else ZERO
    tally.reward_facing = rules.facing_reward * cosine if gap < FACING_RANGE_M else ZERO
    if is_in_band and cosine > FACING_COSINE:
        tally.following_steps += 1
        tally.found_at = tally.found_at or robot.steps
    is_over = robot.outcome == RUNNING and robot.steps >= rules.max_steps
    if is_over and tally.following_steps >= rules.follow_steps:
        robot.outcome = SUCCESS


@Kernel
def score_following(env: int, lane: int, world: World, state: State, tallies: NDArray) -> None:
    rules, robot, tally = state.rules[0], state.robots[env], tallies[env]
    robot.reward += tally.reward_following + tally.reward_facing
    if robot.outcome != RUNNING:
        least = tally.reachable_at or robot.steps
        tally.finding_success = ONE if tally.found_at else ZERO
        tally.sps = tally.finding_success * f32(least) / f32(max(least, tally.found_at))
        rate = f32(tally.following_steps) / f32(max(rules.max_steps - least, 1))
        tally.following_rate, robot.metrics.spl = min(rate, ONE), robot.metrics.success * tally.sps
