"""Planning in space and time, with the map and with the people's future."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from socialnav_env.evaluation.agent import BlindAgent, Turn
from socialnav_env.evaluation.baselines.continuous_social_oracle import ContinuousSocialOracle
from socialnav_env.evaluation.baselines.following_oracle import FollowingOracle
from socialnav_env.evaluation.baselines.foresight import (
    HORIZON,
    Foresight,
    copy_env,
    nearest_in_step,
    still_holds,
)
from socialnav_env.evaluation.baselines.oracle import arrive, count_headings
from socialnav_env.evaluation.view import EnvView, simulator_of
from socialnav_env.runtime.heap import ENTRY, pop, push
from socialnav_env.runtime.jit import FAR, HALF, ONE, ZERO, Record, f32, i64, inlined, portable
from socialnav_env.runtime.launch import Kernel
from socialnav_env.runtime.random import below, fold
from socialnav_env.runtime.records import record_type
from socialnav_env.runtime.vectors import floor, load, store, wrap_angle
from socialnav_env.scenes.navigation.geodesic import DistanceFields, Field, find_route
from socialnav_env.sim.goals.distance import goal_field
from socialnav_env.sim.pool import World, fields_in
from socialnav_env.sim.robots.discrete import FORWARD, LEFT, RIGHT, drive, yaw_after
from socialnav_env.sim.simulator import Envs, Simulator
from socialnav_env.sim.state import State

MAX_NODES = 20_000
HASTE = f32(1.3)  # the weight of the way left, which trades the best plan for a quick search
MARGIN_M = f32(0.02)
INTRUSION_COST = f32(4)  # steps, for one in someone's personal space
MOVE_COST = f32(0.2)  # steps, so that waiting is preferred to roaming
CELL = f32(0.3)  # forward steps within which two poses count as one

PLAN = record_type(
    [
        ("action", "i8"),
        ("turns_on_goal", "i8"),
        ("made_at", "i8"),
        ("length", "i8"),
        ("is_stale", "?"),
        ("actions", "u1", HORIZON),
    ]
)
NODE = record_type(
    [
        *((name, "i8") for name in ("parent", "action", "time", "turns", "polygon")),
        ("position", "f4", 3),
        ("cost", "f4"),  # steps so far
        ("left", "f4"),  # and an estimate of those to come
    ]
)


class Scratch(NamedTuple):
    """Each has a row for each lane."""

    nodes: NDArray
    heap: NDArray
    visited: NDArray  # a hash table of poses and times


class SocialOracleAgent(BlindAgent):
    name, privileged = "social-oracle", ("map", "people")

    def prepare(self, env: EnvView) -> None:
        planner = ContinuousSocialOracle if env.settings.is_continuous else DiscreteSocialOracle
        if env.settings.goal == "person":
            if not env.settings.is_continuous:
                raise ValueError("social-oracle follows someone only with continuous control")
            planner = FollowingOracle
        self._choose = planner(simulator_of(env))

    def act(self, turn: Turn) -> NDArray:
        return self._choose(turn.envs)


class DiscreteSocialOracle:
    def __init__(self, simulator: Simulator) -> None:
        self._simulator, self._foresight = simulator, Foresight(simulator)
        self._plans = np.zeros(len(simulator.all_envs), PLAN)
        sizes = (NODE, MAX_NODES), (ENTRY, MAX_NODES), ("u8", 2**16)
        self._scratch = Scratch(*(np.zeros((simulator.lanes, size), kind) for kind, size in sizes))

    def __call__(self, envs: Envs) -> NDArray[np.int64]:
        simulator, foresight = self._simulator, self._foresight
        own = foresight.futures, self._plans
        _follow_plans.on_cpu(envs, 1, simulator.pool.world, simulator.state, *own, foresight.copy)
        foresight.plan(envs[self._plans["is_stale"][envs]], _make_plans, self._scratch, *own)
        return self._plans["action"][envs]


@inlined
def _steps_left(
    rules: Record, fields: DistanceFields, field: Field, node: Record, yaw: float
) -> float:
    position = load(node.position)
    length, bend, _ = find_route(fields, field, node.polygon, position)
    if length < rules.success_distance:
        return ZERO
    way = math.atan2(position[0] - bend[0], position[2] - bend[2])
    turns = abs(wrap_angle(way - yaw)) * f32(180 / math.pi) / rules.turn_angle
    return length / rules.forward_step + HALF * max(turns - ONE, ZERO)


@inlined
def _is_new(rules: Record, node: Record, visited: NDArray) -> bool:
    key, side = fold(node.time, node.turns % count_headings(rules)), CELL * rules.forward_step
    for axis in range(3):
        key = fold(key, floor(node.position[axis] / side))
    slot = below(key, 0, len(visited))
    is_new, visited[slot] = visited[slot] != key, key
    return is_new


@portable
def _search(
    rules: Record,
    fields: DistanceFields,
    field: Field,
    robot: Record,
    future: NDArray,
    lane: int,
    scratch: Scratch,
) -> int:
    """A* to the goal or the horizon. Failing both, the node that stays unharmed for longest."""
    nodes, heap, visited = scratch.nodes[lane], scratch.heap[lane], scratch.visited[lane]
    for slot in range(len(visited)):
        visited[slot] = 0
    root = nodes[0]
    root.time, root.turns, root.polygon, root.cost, root.left = 0, 0, robot.polygon, ZERO, FAR
    store(root.position, load(robot.position))
    count, size, best = 1, push(heap, i64(0), ZERO, 0), i64(0)
    while size and count + 3 <= len(nodes):
        size -= 1
        index = pop(heap, size)[1]
        node, start = nodes[index], load(nodes[index].position)
        if node.left == ZERO or node.time == HORIZON:
            return index
        best = index if node.time > nodes[best].time else best
        for action in (FORWARD, LEFT, RIGHT):
            child, end = nodes[count], start
            child.parent, child.action, child.time = index, action, node.time + 1
            child.turns = node.turns + (action == LEFT) - (action == RIGHT)
            child.polygon = node.polygon
            yaw = yaw_after(rules, robot, child.turns)
            if action == FORWARD:
                child.polygon, end, is_blocked = drive(rules, fields, node.polygon, start, yaw)
                if is_blocked and rules.end_on_scene_collision:
                    continue
            store(child.position, end)
            nearest = nearest_in_step(rules, future, node.time, start, end)
            if nearest < rules.collision_distance + MARGIN_M or not _is_new(rules, child, visited):
                continue
            child.cost = node.cost + ONE + MOVE_COST * f32(action == FORWARD)
            child.cost += INTRUSION_COST * f32(nearest < rules.personal_space)
            child.left = _steps_left(rules, fields, field, child, yaw)
            size = push(heap, size, child.cost + HASTE * (ONE + MOVE_COST) * child.left, count)
            count += 1
    return best


@Kernel
def _follow_plans(
    env: int,
    lane: int,
    world: World,
    state: State,
    futures: NDArray,
    plans: NDArray,
    copy_out: State,
) -> None:
    """Take the plan's next action; or, if it is stale, copy the env so that it can be foreseen."""
    rules, robot, plan, future = state.rules[0], state.robots[env], plans[env], futures[env]
    plan.is_stale = False
    if arrive(rules, robot, plan):
        return
    age = robot.steps - plan.made_at
    if age < plan.length and still_holds(state, env, future, age):
        plan.action = plan.actions[age]
    else:
        plan.is_stale = True
        copy_env(state, env, copy_out, future)


@Kernel
def _make_plans(
    env: int,
    lane: int,
    world: World,
    state: State,
    scratch: Scratch,
    futures: NDArray,
    plans: NDArray,
) -> None:
    rules, robot, plan, nodes = state.rules[0], state.robots[env], plans[env], scratch.nodes[lane]
    fields = fields_in(world, world.slots[robot.slot].robot_fields)
    field = goal_field(fields, state, env)
    index = _search(rules, fields, field, robot, futures[env], lane, scratch)
    plan.made_at, plan.length, plan.actions[0] = robot.steps, nodes[index].time, FORWARD
    while index:
        plan.actions[nodes[index].time - 1], index = nodes[index].action, nodes[index].parent
    plan.action = plan.actions[0]
