"""The people's part of a step: prefer a velocity, steer, and walk."""

import functools

from numpy.typing import NDArray

from socialnav_env.runtime.jit import Record, inlined
from socialnav_env.runtime.launch import Kernel
from socialnav_env.scenes.navigation.geodesic import DistanceFields
from socialnav_env.sim.parts import Part, Setup, Stage
from socialnav_env.sim.people.crowd_models import CrowdModel, steer
from socialnav_env.sim.people.errands import place_people, prefer_velocities
from socialnav_env.sim.people.steering import avoid_each_other
from socialnav_env.sim.people.walking import move_people
from socialnav_env.sim.pool import World, fields_in
from socialnav_env.sim.state import HUMAN_COLLISION, RUNNING, State


def declare(setup: Setup, model: CrowdModel | None) -> Part:
    """`model` steers in Python, in place of the ORCA that is compiled in."""
    part = Part(info={"people": setup.state.people["position"]})
    if setup.settings.num_people:
        part.begin.append(Stage(place_crowds, cost=0.5))
        if model is None:
            part.step.append(Stage(advance_crowds, cost=0.5))
        else:
            part.step += Stage(plan_crowds), functools.partial(steer, model), Stage(walk_crowds)
    return part


@inlined
def advance_people(
    rules: Record, fields: DistanceFields, robot: Record, people: NDArray, scratch: NDArray
) -> float:
    """One step, for the simulator and for planners. Returns how near anyone came to the robot."""
    prefer_velocities(rules, fields, people)
    avoid_each_other(rules, fields, robot, people, scratch)
    return move_people(rules, fields, robot, people)


@inlined
def _fields_of(world: World, robot: Record) -> DistanceFields:
    return fields_in(world, world.slots[robot.slot].people_fields)


@inlined
def _end_on_collision(rules: Record, robot: Record, nearest: float) -> None:
    if nearest < rules.collision_distance:
        robot.outcome = HUMAN_COLLISION


@Kernel
def place_crowds(env: int, lane: int, world: World, state: State) -> None:
    robot = state.robots[env]
    span = world.slots[robot.slot].roles
    roles = world.roles[span[0] : span[1]]
    place_people(state.rules[0], _fields_of(world, robot), roles, robot, state.people[env])


@Kernel
def advance_crowds(env: int, lane: int, world: World, state: State) -> None:
    rules, robot, people = state.rules[0], state.robots[env], state.people[env]
    if robot.outcome == RUNNING:  # stopping takes no time
        fields, scratch = _fields_of(world, robot), state.half_planes[lane]
        _end_on_collision(rules, robot, advance_people(rules, fields, robot, people, scratch))


@Kernel
def plan_crowds(env: int, lane: int, world: World, state: State) -> None:
    robot = state.robots[env]
    if robot.outcome == RUNNING:
        prefer_velocities(state.rules[0], _fields_of(world, robot), state.people[env])


@Kernel
def walk_crowds(env: int, lane: int, world: World, state: State) -> None:
    rules, robot, people = state.rules[0], state.robots[env], state.people[env]
    if robot.outcome == RUNNING:
        _end_on_collision(rules, robot, move_people(rules, _fields_of(world, robot), robot, people))
