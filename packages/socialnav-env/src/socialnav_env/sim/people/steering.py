"""ORCA as the steering model: from preferred velocities to ones that avoid walls and others."""

from numpy.typing import NDArray

from socialnav_env.runtime.intrinsics import select
from socialnav_env.runtime.jit import FAR, HALF, ONE, ZERO, Record, f32, inlined, portable, unsigned
from socialnav_env.runtime.vectors import (
    Vec,
    ground_distance,
    load,
    scale,
    store,
    sub,
)
from socialnav_env.scenes.navigation.geodesic import DistanceFields
from socialnav_env.scenes.navigation.navmesh import WALL
from socialnav_env.scenes.navigation.surface import (
    inward_normal,
    nearest_on_edge,
)
from socialnav_env.sim.people.distances import gap_between
from socialnav_env.sim.people.orca import avoid, choose_velocity, planar
from socialnav_env.sim.people.walking import WALL_MARGIN_M


@inlined
def _flat(vector: Vec) -> complex:
    return planar(vector[0], vector[2])


@inlined
def _avoid_neighbours(rules: Record, people: NDArray, number: int, planes_out: NDArray) -> int:
    """A half plane for each person who restricts this one. Returns how many do."""
    person, horizon, step = people[number], rules.orca_horizon, rules.step_duration
    position, velocity = load(person.position), _flat(load(person.velocity))
    radius, reach, storey_gap = person.radius, rules.orca_neighbour_distance, rules.storey_gap
    # This loop has no branches, so that LLVM vectorises it.
    for index in range(len(people)):
        other, plane = people[unsigned(index)], planes_out[unsigned(index)]
        (x, y, z), its_velocity = sub(load(other.position), position), _flat(load(other.velocity))
        radii = f32(2) * select(other.radius < radius, other.radius, radius)
        share = select(other.speed > ZERO, HALF, ONE)
        avoid(planar(x, z), velocity, its_velocity, radii, horizon, step, share, plane)
        is_near = (other.is_present != 0) & (abs(y) <= storey_gap) & (x * x + z * z < reach * reach)
        plane.offset = select(is_near, plane.offset, -FAR)
    planes_out[number].offset = -FAR

    count, least = 0, -person.speed  # a lower offset allows every velocity that is slow enough
    for index in range(len(people)):
        plane, kept = planes_out[unsigned(index)], planes_out[unsigned(count)]
        kept.normal, kept.offset = plane.normal, plane.offset
        count += plane.offset > least
    return count


@portable
def _steer(
    rules: Record,
    fields: DistanceFields,
    robot: Vec,
    robot_move: Vec,
    people: NDArray,
    number: int,
    scratch: NDArray,
) -> None:
    person, planes, step = people[number], scratch[0], rules.step_duration
    position, velocity = load(person.position), _flat(load(person.velocity))
    polygon, count = fields.polygons[person.polygon], 0
    for edge in range(polygon.count):
        if polygon.neighbours[edge] == WALL:
            nearest = nearest_on_edge(polygon, edge, position)
            gap, away = ground_distance(position, nearest), inward_normal(polygon, edge)
            if gap > HALF * WALL_MARGIN_M:
                away = scale(sub(position, nearest), ONE / gap)
            planes[count].normal, planes[count].offset = _flat(away), (WALL_MARGIN_M - gap) / step
            count += 1
    walls = count

    count += _avoid_neighbours(rules, people, number, planes[count:])
    if rules.people_yield and gap_between(rules, position, robot) < rules.orca_neighbour_distance:
        offset, its_velocity = _flat(sub(robot, position)), _flat(scale(robot_move, ONE / step))
        radii, share = rules.orca_radius + rules.robot_radius, ONE  # it does not reciprocate
        avoid(offset, velocity, its_velocity, radii, rules.orca_horizon, step, share, planes[count])
        count += 1

    preferred = _flat(load(person.chosen_velocity))
    chosen = choose_velocity(planes[:count], walls, person.speed, preferred, scratch[1])
    store(person.chosen_velocity, (chosen.real, ZERO, chosen.imag))


@portable
def avoid_each_other(
    rules: Record, fields: DistanceFields, robot: Record, people: NDArray, scratch: NDArray
) -> None:
    before = load(robot.last_position)
    for number in range(len(people)):
        if people[number].speed > ZERO:
            _steer(
                rules, fields, before, sub(load(robot.position), before), people, number, scratch
            )
