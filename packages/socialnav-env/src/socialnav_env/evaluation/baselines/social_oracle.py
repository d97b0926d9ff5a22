"""Planning in space and time, with the map and with the people's future.

A copy of the people is walked ahead by the simulator's own rules. That is exact unless they yield
to the robot or follow another crowd model, and then the plan is made again at each surprise.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from socialnav_env.evaluation.agent import BlindAgent, Turn
from socialnav_env.evaluation.baselines.oracle import arrive, count_headings
from socialnav_env.evaluation.view import EnvView, simulator_of
from socialnav_env.runtime.heap import ENTRY, pop, push
from socialnav_env.runtime.jit import FAR, HALF, ONE, ZERO, Record, f32, i64, inlined, portable
from socialnav_env.runtime.launch import Kernel
from socialnav_env.runtime.random import below, fold
from socialnav_env.runtime.records import record_type
from socialnav_env.runtime.vectors import Vec, distance, floor, load, store, sub, wrap_angle
from socialnav_env.scenes.navigation.geodesic import DistanceFields, Field, find_route
from socialnav_env.sim.goals.distance import goal_field
from socialnav_env.sim.people.crowd import advance_people
from socialnav_env.sim.people.distances import closest_approach
from socialnav_env.sim.pool import World, fields_in
from socialnav_env.sim.robots.discrete import FORWARD, LEFT, RIGHT, drive, yaw_after
from socialnav_env.sim.state import PERSON, ROBOT, State

HORIZON, STEPS_KEPT = 40, 8  # steps that a plan covers, and that are followed before the next
MAX_NODES = 20_000
HASTE = f32(1.3)  # the weight of the way left, which trades the best plan for a quick search
MARGIN_M, SURPRISE_M = f32(0.02), f32(0.01)
INTRUSION_COST = f32(4)  # steps, for one in someone's personal space
MOVE_COST = f32(0.2)  # steps, so that waiting is preferred to roaming
CELL = f32(0.3)  # forward steps within which two poses count as one

PLAN = record_type(
    [
        ("action", "i8"),
        ("turns_on_goal", "i8"),
        ("made_at", "i8"),
        ("length", "i8"),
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

    robots: NDArray
    people: NDArray
    nodes: NDArray
    heap: NDArray
    visited: NDArray  # a hash table of poses and times


class SocialOracleAgent(BlindAgent):
    name, privileged = "social-oracle", ("map", "people")

    def prepare(self, env: EnvView) -> None:
        self._simulator = simulator = simulator_of(env)
        lanes, people = simulator.lanes, simulator.settings.num_people
        self._plans = np.zeros(env.num_envs, PLAN)
        self._futures = np.zeros((env.num_envs, HORIZON + 1, people, 3), np.float32)
        sizes = (ROBOT, 1), (PERSON, people), (NODE, MAX_NODES), (ENTRY, MAX_NODES), ("u8", 2**16)
        self._scratch = Scratch(*(np.zeros((lanes, size), kind) for kind, size in sizes))

    def act(self, turn: Turn) -> NDArray[np.int64]:
        simulator, own = self._simulator, (self._scratch, self._futures, self._plans)
        _choose_actions.on_cpu(
            turn.envs, simulator.lanes, simulator.pool.world, simulator.state, *own
        )
        return self._plans["action"][turn.envs]


@portable
def _foresee(
    fields: DistanceFields, state: State, env: int, lane: int, scratch: Scratch, future_out: NDArray
) -> None:
    rules, people = state.rules[0], scratch.people[lane]
    scratch.robots[lane, 0] = state.robots[env]
    robot = scratch.robots[lane, 0]
    store(robot.last_position, load(robot.position))
    for number in range(len(people)):
        people[number] = state.people[env, number]
    for positions in future_out:
        for number, person in enumerate(people):
            store(positions[number], load(person.position))
        advance_people(rules, fields, robot, people, state.half_planes[lane])


@inlined
def _nearest_in_step(rules: Record, future: NDArray, time: int, start: Vec, end: Vec) -> float:
    nearest = FAR
    for number in range(future.shape[1]):
        before = sub(load(future[time, number]), start)
        after = sub(load(future[time + 1, number]), end)
        nearest = min(nearest, closest_approach(rules, before, after))
    return nearest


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
                child.polygon, end, _ = drive(rules, fields, node.polygon, start, yaw)
            store(child.position, end)
            nearest = _nearest_in_step(rules, future, node.time, start, end)
            if nearest < rules.collision_distance + MARGIN_M or not _is_new(rules, child, visited):
                continue
            child.cost = node.cost + ONE + MOVE_COST * f32(action == FORWARD)
            child.cost += INTRUSION_COST * f32(nearest < rules.personal_space)
            child.left = _steps_left(rules, fields, field, child, yaw)
            size = push(heap, size, child.cost + HASTE * (ONE + MOVE_COST) * child.left, count)
            count += 1
    return best


@Kernel
def _choose_actions(
    env: int,
    lane: int,
    world: World,
    state: State,
    scratch: Scratch,
    futures: NDArray,
    plans: NDArray,
) -> None:
    rules, robot, plan, future = state.rules[0], state.robots[env], plans[env], futures[env]
    if arrive(rules, robot, plan):
        return
    age = robot.steps - plan.made_at
    is_stale = robot.steps == 0 or age >= min(plan.length, STEPS_KEPT)
    for number, person in enumerate(state.people[env]):
        is_stale = (
            is_stale or distance(load(person.position), load(future[age, number])) > SURPRISE_M
        )
    if is_stale:
        slot = world.slots[robot.slot]
        fields = fields_in(world, slot.robot_fields)
        _foresee(fields_in(world, slot.people_fields), state, env, lane, scratch, future)
        index = _search(rules, fields, goal_field(fields, state, env), robot, future, lane, scratch)
        nodes = scratch.nodes[lane]
        plan.made_at, plan.length, plan.actions[0] = robot.steps, nodes[index].time, FORWARD
        while index:
            plan.actions[nodes[index].time - 1], index = nodes[index].action, nodes[index].parent
    plan.action = plan.actions[robot.steps - plan.made_at]
