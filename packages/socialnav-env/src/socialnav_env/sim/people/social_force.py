"""The social force model of Moussaïd et al. (2009), with their forces for groups (2010).

Forces are accelerations, in m/s². Vectors are complex numbers here: x + iz.
"""

import math

from numpy.typing import NDArray

from socialnav_env.runtime.jit import HALF, ONE, ZERO, Record, f32, inlined, portable, unsigned
from socialnav_env.runtime.launch import Kernel
from socialnav_env.runtime.vectors import PI, Vec, load, store, sub
from socialnav_env.scenes.navigation.geodesic import DistanceFields
from socialnav_env.scenes.navigation.surface import is_straight_ahead
from socialnav_env.scenes.navigation.walls import nearest_wall
from socialnav_env.sim.people.neighbours import FOUND, find_near, sort_into_grid
from socialnav_env.sim.people.noticing import robot_to_avoid
from socialnav_env.sim.people.orca import flat, length_of, planar, planar_dot, times, unit
from socialnav_env.sim.people.routes import PATIENCE_S
from socialnav_env.sim.people.substeps import (
    Scratch,
    count_present,
    robot_after,
    robot_velocity,
    time_passes,
)
from socialnav_env.sim.people.walking import move_people
from socialnav_env.sim.pool import World, fields_in
from socialnav_env.sim.state import State

RELAXATION_S = f32(0.5)
SOCIAL, LAMBDA, GAMMA, N_TURNING, N_BRAKING = f32(4.5), f32(2), f32(0.35), f32(2), f32(3)
WALL, WALL_RANGE_M, WALL_REACH_M = f32(1.5), f32(0.1), f32(0.6)  # from the navmesh's edge
GAZE, COHESION, GROUP_REPULSION = f32(4), f32(3), f32(1)
FASTEST = f32(1.3)  # times their speed
NEGLIGIBLE = f32(9)  # an exponent


@inlined
def repulsion(offset: complex, closing: complex) -> complex:
    """From someone who stands at `offset`. `closing` is one's own velocity less theirs."""
    towards, gap = unit(offset), length_of(offset)
    interaction = times(closing, LAMBDA) + towards
    reach, along = GAMMA * length_of(interaction), unit(interaction)
    if gap >= NEGLIGIBLE * reach:
        return planar(ZERO, ZERO)
    bearing = along.conjugate() * towards
    angle = math.atan2(bearing.imag, bearing.real)
    decay, bent = -gap / reach, reach * reach * angle * angle
    braking = math.exp(decay - N_BRAKING * N_BRAKING * bent)
    turning = math.copysign(math.exp(decay - N_TURNING * N_TURNING * bent), angle)
    return times(along * planar(braking, turning), -SOCIAL)


@inlined
def _group_force(rules: Record, polygons: NDArray, people: NDArray, number: int) -> complex:
    """They slow to keep their companions in view, close up, and do not crowd them.

    A companion beyond a wall does not count, since the pull would hold both against it.
    """
    person, force, total, others = people[number], planar(ZERO, ZERO), planar(ZERO, ZERO), ZERO
    member, position = number + person.next_in_group, load(person.position)
    while member != number:
        there = load(people[member].position)
        if is_straight_ahead(polygons, person.polygon, position, there):
            offset = flat(sub(there, position))
            if length_of(offset) < f32(2) * rules.orca_radius:
                force -= times(offset, GROUP_REPULSION)
            total, others = total + offset, others + ONE
        member += people[member].next_in_group
    if others == ZERO:
        return force
    bearing = flat(load(person.way)).conjugate() * total
    head_turn = abs(math.atan2(bearing.imag, bearing.real)) - HALF * PI
    force -= times(flat(load(person.velocity)), GAZE * max(head_turn, ZERO))
    if length_of(total) / (others + ONE) >= HALF * others:
        force += times(unit(total), COHESION)
    return force


@portable
def _steer(
    rules: Record,
    fields: DistanceFields,
    robot: tuple[Vec, Vec],
    people: NDArray,
    near: NDArray,
    number: int,
) -> None:
    person, step = people[number], rules.people_step
    position, velocity = load(person.position), flat(load(person.velocity))
    force = times(flat(load(person.chosen_velocity)) - velocity, ONE / RELAXATION_S)
    for index in near:
        other = people[unsigned(index)]
        offset = flat(sub(load(other.position), position))
        force += repulsion(offset, velocity - flat(load(other.velocity)))
    gap, away = nearest_wall(fields.polygons, person.polygon, position, WALL_REACH_M)
    force += times(flat(away), WALL * math.exp(-gap / WALL_RANGE_M))
    if person.next_in_group and person.held_up < PATIENCE_S:
        force += _group_force(rules, fields.polygons, people, number)
    avoids, place, its_velocity = robot_to_avoid(rules, person, robot[0], robot[1])
    if avoids:
        push = repulsion(flat(sub(place, position)), velocity - flat(its_velocity))
        force += push
        # A push takes the relaxation time to wear off.
        lost = -planar_dot(push, flat(load(person.way))) * RELAXATION_S
        person.lost_time += step * max(lost, ZERO) / person.pace
    velocity += times(force, step)
    if length_of(velocity) > FASTEST * person.speed:
        velocity = times(unit(velocity), FASTEST * person.speed)
    store(person.chosen_velocity, (velocity.real, ZERO, velocity.imag))


@Kernel.slow
def steer_by_forces(
    env: int, lane: int, world: World, state: State, scratch: Scratch, substep: NDArray
) -> None:
    rules, robot = state.rules[0], state.robots[env]
    people = state.people[env, : count_present(state, env)]
    if not time_passes(robot):
        return
    fields, lists = fields_in(world, world.slots[robot.slot].people_fields), scratch.lists[lane]
    grid = sort_into_grid(rules, people, lists)
    motion = robot_after(rules, robot, substep[0]), robot_velocity(rules, robot)
    for number, person in enumerate(people):
        if person.speed > ZERO:
            near = lists[
                FOUND,
                : find_near(rules, people, grid, number, rules.orca_neighbour_distance, lists),
            ]
            _steer(rules, fields, motion, people, near, number)
    move_people(rules, fields, robot, people, grid, substep[0], lists)
