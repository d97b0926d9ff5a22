"""A local planner that scores every short action sequence by route cost and collision risk."""

import math

from numpy.typing import NDArray

from socialnav_env.evaluation.baselines.frontier.mapping import BLOCKED, LANE, cell_of
from socialnav_env.evaluation.baselines.frontier.tracking import length
from socialnav_env.runtime.jit import FAR, HALF, ONE, ZERO, Record, f32, i64, inlined, portable
from socialnav_env.runtime.records import record_type
from socialnav_env.sim.robots.discrete import FORWARD, LEFT, RIGHT

DEPTH = 8  # actions in a sequence
# Costs are in metres of route.
DANGER = f32(10)  # for a step through the centre of a person's predicted position
DANGER_DECAY = f32(0.9)  # for each step ahead
LINGERING = f32(0.15)  # the weight of the cost-to-go at each step, to favour early progress
TURNING_BACK = f32(0.3)
TURNING_IN_LANE = f32(0.3)  # a robot that turns on the spot is walked into from behind
SCRAPING = f32(1)
WORST_SETBACK = f32(5)
# The uncertainty of a person's position in metres: now, and its growth per step.
SPREAD, KNOWN_GROWTH, UNKNOWN_GROWTH = f32(0.45), f32(0.04), f32(0.12)

CORE_M, HEEDED_M = f32(0.3), f32(5)  # the radius of full danger, and the range of people considered

MOVE = record_type([("place", "c8"), ("facing", "c8"), ("cost", "f4"), ("action", "i4")])
# A person's predicted position at the start of a step.
THREAT = record_type([("place", "c8"), ("velocity", "c8"), ("spread", "f4"), ("weight", "f4")])


@inlined
def _foresee(grid: NDArray, tracks: NDArray, eye: complex, threats_out: NDArray) -> int:
    """Predict nearby people's paths at constant speed, veering around obstacles."""
    count = 0
    for track in tracks:
        if not track.sightings or length(track.place - eye) > HEEDED_M:
            continue
        place, velocity, growth = track.place, track.velocity, KNOWN_GROWTH
        if track.sightings == 1:  # they may be coming this way
            velocity = (eye - place) * (f32(0.15) / max(length(eye - place), f32(0.01)))
            growth = UNKNOWN_GROWTH
        for step in range(DEPTH):
            for attempt in range(5):
                angle = f32((attempt + 1) // 2 * (attempt % 2 * 2 - 1)) * f32(0.5)
                veered = velocity * complex(math.cos(angle), math.sin(angle))
                if not grid[cell_of(place + veered)] & BLOCKED:
                    velocity = veered
                    break
            threat = threats_out[step, count]
            threat.place, threat.velocity = place, velocity
            threat.spread, place = SPREAD + growth * f32(track.unseen + step + 1), place + velocity
            threat.weight = DANGER * DANGER_DECAY ** f32(step) * SPREAD / threat.spread
        count += 1
    return count


@inlined
def _danger(start: complex, end: complex, threats: NDArray) -> float:
    total = ZERO
    for threat in threats:
        before, change = threat.place - start, threat.velocity - (end - start)
        moment = -(before * change.conjugate()).real / max(length(change) ** 2, f32(1e-6))
        gap = length(before + change * min(max(moment, ZERO), ONE))
        nearness = min(max(ONE - (gap - CORE_M) / threat.spread, ZERO), ONE)
        total += threat.weight * nearness * nearness
    return total


@inlined
def _is_blocked(
    rules: Record, grid: NDArray, bumps: NDArray, start: complex, move: complex
) -> bool:
    for bump in bumps:
        if length(bump.place - start) < f32(0.06) and length(
            bump.facing - move / rules.forward_step
        ) < f32(0.1):
            return True
    return bool(grid[cell_of(start + move)] & BLOCKED and not grid[cell_of(start)] & BLOCKED)


@portable
def choose_action(
    rules: Record,
    grid: NDArray,
    costs: NDArray,
    tracks: NDArray,
    bumps: NDArray,
    last_action: int,
    moves: NDArray,
    threats: NDArray,
) -> int:
    """The first action of the cheapest sequence. `moves[0]` holds the pose; the rest is scratch."""
    count, here = _foresee(grid, tracks, moves[0].place, threats), costs[cell_of(moves[0].place)]
    angle = rules.turn_angle * f32(math.pi / 180)
    turn, best, best_action = complex(math.cos(angle), math.sin(angle)), FAR, i64(LEFT)
    moves[0].cost, moves[0].action, moves[1].action, depth = ZERO, last_action, 0, 1
    while depth:  # depth first, with each move's action as its counter
        before, move = moves[depth - 1], moves[depth]
        move.action += 1
        if move.action > RIGHT:
            depth -= 1
            continue
        turns_back = move.action + before.action == LEFT + RIGHT
        if turns_back and depth > 1 and not count:
            continue
        move.place, move.facing = before.place, before.facing
        move.cost = before.cost + TURNING_BACK * f32(turns_back)
        if move.action == FORWARD:
            stride = before.facing * rules.forward_step
            if _is_blocked(rules, grid, bumps, before.place, stride):
                continue
            move.place += stride
            move.cost += SCRAPING * f32(grid[cell_of(before.place + stride * HALF)] & BLOCKED > 0)
        else:
            move.cost += TURNING_IN_LANE * f32(grid[cell_of(move.place)] & LANE > 0)
            move.facing *= turn if move.action == LEFT else turn.conjugate()
        gained = min(costs[cell_of(move.place)] - here, WORST_SETBACK)
        move.cost += LINGERING * gained + _danger(
            before.place, move.place, threats[depth - 1, :count]
        )
        if depth < DEPTH:
            depth += 1
            moves[depth].action = 0
        elif move.cost + gained < best:
            best, best_action = move.cost + gained, i64(moves[1].action)
    return best_action
