"""The metrics that need a whole episode watched: how near people came, and what the robot did."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from socialnav_env.render.bvh import MAX_PENDING
from socialnav_env.render.camera import to_frame
from socialnav_env.render.models import Models
from socialnav_env.render.rays import is_hidden
from socialnav_env.runtime.jit import FAR, HALF, ZERO, Record, compiled, f32, inlined
from socialnav_env.runtime.records import record_type
from socialnav_env.runtime.vectors import Vec, add, distance, dot, load, scale, store, sub
from socialnav_env.sim.crowd import closest_approach, gap_between
from socialnav_env.sim.simulator import Envs, Simulator
from socialnav_env.sim.state import HUMAN_COLLISION, STOP, State

IN_PLACE_M = f32(0.01)  # a robot that moves less in a step has stayed
STALL_S, WAIT_S = f32(2), f32(1)  # the shortest stay that is a stall, and that can be a wait
PASSING_M = f32(2)
WARNING_S = f32(2)  # before a collision, in which the person may have been seen
LONGEST_TTC_S = f32(10)
BODY_RADIUS_M, HEAD_HEIGHT_M = f32(0.2), f32(1.6)
NEVER, NO_INSTANCE = -(2**30), -2
ORIGIN = ZERO, ZERO, ZERO

TALLY = record_type(
    [
        *((name, "i8") for name in ("steps_in_place", "stalled_steps", "waits")),
        *((name, "f4") for name in ("min_distance", "min_ttc")),
        *((name, "?") for name in ("was_passed", "has_waited", "saw_it_coming")),
    ]
)
NEIGHBOUR = record_type([("seen_at", "i8"), ("offset", "f4", 3), ("is_nearing", "?")])


class Watcher:
    def __init__(self, simulator: Simulator) -> None:
        self._simulator = simulator
        self._tallies = np.zeros(len(simulator.all_envs), TALLY)
        self._neighbours = np.zeros(simulator.state.people.shape, NEIGHBOUR)
        self._stack = np.zeros(MAX_PENDING, np.int32)

    def watch(self, envs: Envs) -> None:
        """Call after each beginning and each step."""
        pool, state = self._simulator.pool, self._simulator.state
        scenes = pool.world.slots, pool.scenery.models, self._stack
        _watch(envs, state, *scenes, self._tallies, self._neighbours)

    def metrics(self, env: int) -> dict[str, Any]:
        """Of an episode that has ended. Those that do not apply to it are None."""
        simulator, tally = self._simulator, self._tallies[env]
        robot, settings = simulator.state.robots[env], simulator.settings
        steps, regions = int(robot["steps"]), int(robot["voxels_seen"])
        fewest = max(float(robot["start_distance"]) / settings.forward_step, 1e-6)
        has_company = tally["min_distance"] < FAR
        has_mesh = simulator.pool.world.slots["has_model"][robot["slot"]]
        can_tell = robot["outcome"] == HUMAN_COLLISION and has_mesh
        return {
            "stl": float(robot["metrics"]["success"]) * fewest / max(fewest, steps - 1),
            "min_distance": float(tally["min_distance"]) if has_company else None,
            "min_ttc": float(tally["min_ttc"]) if has_company else None,
            "seen_before_collision": float(tally["saw_it_coming"]) if can_tell else None,
            "waits": int(tally["waits"]),
            "stalled_time": int(tally["stalled_steps"]) * settings.step_duration,
            "visit_count": steps / regions,
            "coverage_steps": regions,
        }


@inlined
def _time_to_collision(rules: Record, before: Vec, after: Vec) -> float:
    """If both keep the velocity of the step in which their offset changed from `before`."""
    offset = after[0], ZERO, after[2]
    velocity = scale(sub(offset, (before[0], ZERO, before[2])), f32(1) / rules.step_duration)
    closing, squared_speed = -dot(offset, velocity), dot(velocity, velocity)
    excess = dot(offset, offset) - rules.collision_distance * rules.collision_distance
    discriminant = closing * closing - squared_speed * excess
    if closing <= ZERO or discriminant < ZERO or gap_between(rules, after, ORIGIN) >= FAR:
        return FAR
    return max(excess, ZERO) / (closing + math.sqrt(discriminant))


@inlined
def _is_in_view(
    rules: Record, robot: Record, offset: Vec, slot: Record, models: Models, stack: NDArray
) -> bool:
    """Whether the camera faces someone, with a clear line to their head or at its own height."""
    right, _, back = to_frame(offset, robot.yaw)
    gap = gap_between(rules, offset, ORIGIN)
    widest = HALF * rules.hfov * f32(math.pi / 180) + math.atan2(BODY_RADIUS_M, gap)
    if not slot.has_model or gap >= FAR or abs(math.atan2(right, -back)) > widest:
        return False
    nodes, packets = models.nodes[slot.model.nodes :], models.packets[slot.model.packets :]
    eye = add(load(robot.position), (ZERO, rules.robot_height, ZERO))
    for rise in (ZERO, HEAD_HEIGHT_M - rules.robot_height):
        target = add(add(eye, offset), (ZERO, rise, ZERO))
        if not is_hidden(nodes, packets, eye, target, NO_INSTANCE, stack):
            return True
    return False


@inlined
def _note_person(rules: Record, robot: Record, after: Vec, other: Record, tally: Record) -> None:
    before = load(other.offset)
    nearest = closest_approach(rules, before, after)
    tally.min_distance = min(tally.min_distance, nearest)
    tally.min_ttc = min(tally.min_ttc, _time_to_collision(rules, before, after))
    if nearest < rules.collision_distance:
        tally.min_ttc = ZERO
        tally.saw_it_coming |= f32(robot.steps - other.seen_at) * rules.step_duration <= WARNING_S
    was, now = gap_between(rules, before, ORIGIN), gap_between(rules, after, ORIGIN)
    other.is_nearing = tally.steps_in_place > 0 and (other.is_nearing or nearest < was)
    if other.is_nearing and nearest < now:
        other.is_nearing = False
        tally.was_passed |= rules.collision_distance <= nearest <= PASSING_M


@inlined
def _note_stay(rules: Record, robot: Record, tally: Record) -> None:
    if distance(load(robot.position), load(robot.last_position)) >= IN_PLACE_M:
        tally.steps_in_place, tally.was_passed, tally.has_waited = 0, False, False
        return
    was_stalled = f32(tally.steps_in_place) * rules.step_duration >= STALL_S
    tally.steps_in_place += 1
    if f32(tally.steps_in_place) * rules.step_duration >= STALL_S:
        tally.stalled_steps += 1 if was_stalled else tally.steps_in_place


@compiled
def _watch(
    envs: NDArray,
    state: State,
    slots: NDArray,
    models: Models,
    stack: NDArray,
    tallies: NDArray,
    neighbours: NDArray,
) -> None:
    rules = state.rules[0]
    for env in envs:
        robot, tally = state.robots[env], tallies[env]
        if robot.steps == 0:
            tally.steps_in_place = tally.stalled_steps = tally.waits = 0
            tally.min_distance, tally.min_ttc = FAR, LONGEST_TTC_S
            tally.was_passed = tally.has_waited = tally.saw_it_coming = False
        elif robot.last_action == STOP:  # which takes no time
            continue
        else:
            _note_stay(rules, robot, tally)
        for number, person in enumerate(state.people[env]):
            other = neighbours[env, number]
            offset = sub(load(person.position), load(robot.position))
            if robot.steps == 0:
                other.seen_at, other.is_nearing = NEVER, False
                tally.min_distance = min(tally.min_distance, gap_between(rules, offset, ORIGIN))
            else:
                _note_person(rules, robot, offset, other, tally)
            store(other.offset, offset)
            if _is_in_view(rules, robot, offset, slots[robot.slot], models, stack):
                other.seen_at = robot.steps
        is_long = f32(tally.steps_in_place) * rules.step_duration >= WAIT_S
        if is_long and tally.was_passed and not tally.has_waited:
            tally.waits, tally.has_waited = tally.waits + 1, True
