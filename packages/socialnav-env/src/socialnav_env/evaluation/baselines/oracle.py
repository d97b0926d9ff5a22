"""Following the shortest path with the robot's own coarse actions.

The oracle looks for the fewest forward moves that get nearer the goal than it has ever been.
That is nearly always one move. Where none helps, as in a tight corner, the rule allows a move
away from the goal and still cannot loop.
"""

import numpy as np
from numpy.typing import NDArray

from socialnav_env.evaluation.agent import BlindAgent, Turn
from socialnav_env.evaluation.baselines.continuous_oracle import ContinuousOracle
from socialnav_env.evaluation.view import EnvView, simulator_of
from socialnav_env.runtime.jit import FAR, Record, f32, i64, inlined, portable
from socialnav_env.runtime.launch import Kernel
from socialnav_env.runtime.records import record_type
from socialnav_env.runtime.vectors import load
from socialnav_env.scenes.navigation.geodesic import DistanceFields, Field, find_route
from socialnav_env.sim.goals.distance import goal_field
from socialnav_env.sim.pool import World, fields_in
from socialnav_env.sim.robots.discrete import FORWARD, LEFT, RIGHT, STOP, drive, yaw_after
from socialnav_env.sim.simulator import Envs, Simulator
from socialnav_env.sim.state import State

MEMORY = record_type([("action", "i8"), ("turns_on_goal", "i8"), ("record", "f4")])
MAX_PLANS = 25_000  # of one length: four moves, with twelve headings
# In forward steps:
TURN_COST = f32(0.12)
LEAST_PROGRESS = f32(0.04)


class OracleAgent(BlindAgent):
    """Follows the shortest path, blind to people."""

    name, privileged = "oracle", ("map",)

    def prepare(self, env: EnvView) -> None:
        if env.settings.goal == "person":
            raise ValueError(
                "oracle is blind to people, so it cannot follow one; use social-oracle"
            )
        planner = ContinuousOracle if env.settings.is_continuous else DiscreteOracle
        self._choose = planner(simulator_of(env))

    def act(self, turn: Turn) -> NDArray:
        return self._choose(turn.envs)


class DiscreteOracle:
    def __init__(self, simulator: Simulator) -> None:
        self._simulator, self._memories = simulator, np.zeros(len(simulator.all_envs), MEMORY)

    def __call__(self, envs: Envs) -> NDArray[np.int64]:
        simulator = self._simulator
        world, state = simulator.pool.world, simulator.state
        choose_oracle_actions.on_cpu(envs, simulator.lanes, world, state, self._memories)
        return self._memories["action"][envs]


@inlined
def count_headings(rules: Record) -> int:
    return max(int(f32(360) / rules.turn_angle + f32(0.5)), 2)


@inlined
def arrive(rules: Record, robot: Record, memory: Record) -> bool:
    """On the goal, choose to stop, after looking round for it if the task asks for that."""
    if robot.steps == 0:
        memory.turns_on_goal = 0
    if robot.distance_to_goal >= rules.success_distance:
        return False
    must_look = rules.require_in_view and robot.goal_pixels == 0
    memory.action = LEFT if must_look and memory.turns_on_goal < count_headings(rules) else STOP
    memory.turns_on_goal += 1
    return True


@portable
def _first_turns(
    rules: Record, fields: DistanceFields, field: Field, robot: Record, headings: int, record: float
) -> int:
    """The left turns that begin the best plan to beat `record`; `headings` if there is none."""
    moves, plans = 1, headings
    while plans <= MAX_PLANS:
        best_cost, best_turns = FAR, headings
        for plan in range(plans):
            polygon, position = robot.polygon, load(robot.position)
            digits, first, turns, turns_made, is_fatal = plan, 0, i64(0), 0, False
            for move in range(moves):
                turn = digits % headings - (headings - 1) // 2
                first = first if move else turn
                digits, turns, turns_made = digits // headings, turns + turn, turns_made + abs(turn)
                yaw = yaw_after(rules, robot, turns)
                polygon, position, is_blocked = drive(rules, fields, polygon, position, yaw)
                if is_fatal := is_blocked and rules.end_on_scene_collision:
                    break
            if is_fatal:
                continue
            left = find_route(fields, field, polygon, position)[0]
            if left < rules.success_distance:
                left = -rules.forward_step
            cost = left + TURN_COST * rules.forward_step * f32(turns_made)
            if left < record - LEAST_PROGRESS * rules.forward_step and cost < best_cost:
                best_cost, best_turns = cost, first
        if best_cost < FAR:
            return best_turns
        moves, plans = moves + 1, plans * headings
    return headings


@Kernel
def choose_oracle_actions(env: int, _: int, world: World, state: State, memories: NDArray) -> None:
    rules, robot, memory = state.rules[0], state.robots[env], memories[env]
    headings = count_headings(rules)
    memory.record = min(memory.record if robot.steps else FAR, robot.distance_to_goal)
    if arrive(rules, robot, memory):
        return
    fields = fields_in(world, world.slots[robot.slot].robot_fields)
    field = goal_field(fields, state, env)
    turns = _first_turns(rules, fields, field, robot, headings, memory.record)
    if turns == headings:
        memory.action = STOP
    else:
        memory.action = FORWARD if turns == 0 else LEFT if turns > 0 else RIGHT
