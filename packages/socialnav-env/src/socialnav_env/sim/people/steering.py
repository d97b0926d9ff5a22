"""ORCA as the steering model: from preferred velocities to ones that avoid walls and others."""

from numpy.typing import NDArray

from socialnav_env.runtime.intrinsics import select
from socialnav_env.runtime.jit import (
    FAR,
    HALF,
    ONE,
    ZERO,
    Record,
    f32,
    i32,
    i64,
    inlined,
    portable,
    unsigned,
)
from socialnav_env.runtime.launch import Kernel
from socialnav_env.runtime.vectors import Vec, ground_distance, load, scale, store, sub
from socialnav_env.scenes.navigation.geodesic import DistanceFields
from socialnav_env.scenes.navigation.navmesh import WALL
from socialnav_env.scenes.navigation.surface import WALL_MARGIN_M, inward_normal, nearest_on_edge
from socialnav_env.sim.people.neighbours import (
    ORDER,
    STARTS,
    Grid,
    cells_around,
    is_within,
    sort_into_grid,
)
from socialnav_env.sim.people.noticing import robot_to_avoid
from socialnav_env.sim.people.orca import avoid, choose_velocity, flat, planar, planar_dot
from socialnav_env.sim.people.substeps import (
    BODY_VALUES,
    Scratch,
    count_present,
    robot_after,
    robot_velocity,
    time_passes,
)
from socialnav_env.sim.people.walking import move_people
from socialnav_env.sim.pool import World, fields_in
from socialnav_env.sim.state import State

X, Y, Z, VELOCITY_X, VELOCITY_Z, RADIUS, SHARE = range(BODY_VALUES)


@inlined
def _avoid_walls(rules: Record, polygon: Record, position: Vec, planes_out: NDArray) -> int:
    count = 0
    for edge in range(polygon.count):
        if polygon.neighbours[edge] == WALL:
            nearest = nearest_on_edge(polygon, edge, position)
            gap, away = ground_distance(position, nearest), inward_normal(polygon, edge)
            if gap > HALF * WALL_MARGIN_M:
                away = scale(sub(position, nearest), ONE / gap)
            plane = planes_out[count]
            plane.normal, plane.offset = flat(away), (WALL_MARGIN_M - gap) / rules.people_step
            count += 1
    return count


@inlined
def _list_bodies(people: NDArray, order: NDArray, bodies_out: NDArray) -> None:
    """Value by value, so that a loop over neighbours loads several at once."""
    for place in range(len(people)):
        person, body = people[unsigned(order[place])], bodies_out[:, place]
        body[X], body[Y], body[Z] = load(person.position)
        body[VELOCITY_X], _, body[VELOCITY_Z] = load(person.velocity)
        body[RADIUS], body[SHARE] = person.radius, select(person.speed > ZERO, HALF, ONE)


@inlined
def _avoid_neighbours(
    rules: Record,
    person: Record,
    number: int,
    order: NDArray,
    bodies: NDArray,
    span: tuple[int, int],
    candidates: NDArray,
    planes_out: NDArray,
) -> int:
    """A half plane for each of a span of the bodies who restricts this one. Returns how many do."""
    horizon, step, reach = rules.orca_horizon, rules.people_step, rules.orca_neighbour_distance
    position, velocity = load(person.position), flat(load(person.velocity))
    radius, storey_gap, length = person.radius, rules.storey_gap, span[1] - span[0]
    # This loop has no branches, so that LLVM vectorises it.
    for index in range(length):
        at, plane = unsigned(span[0] + index), candidates[unsigned(index)]
        x, _, z = offset = sub((bodies[X, at], bodies[Y, at], bodies[Z, at]), position)
        its_velocity = planar(bodies[VELOCITY_X, at], bodies[VELOCITY_Z, at])
        radii = f32(2) * select(bodies[RADIUS, at] < radius, bodies[RADIUS, at], radius)
        avoid(planar(x, z), velocity, its_velocity, radii, horizon, step, bodies[SHARE, at], plane)
        is_near = is_within(offset, reach, storey_gap) & (order[at] != i32(number))
        plane.offset = select(is_near, plane.offset, -FAR)

    count, least = 0, -person.speed  # a lower offset allows every velocity that is slow enough
    for index in range(length):
        plane, kept = candidates[unsigned(index)], planes_out[unsigned(count)]
        kept.normal, kept.offset = plane.normal, plane.offset
        count += plane.offset > least
    return count


@portable
def _steer(
    rules: Record,
    fields: DistanceFields,
    robot: tuple[Vec, Vec],
    person: Record,
    number: int,
    grid: Grid,
    lists: NDArray,
    bodies: NDArray,
    scratch: NDArray,
) -> None:
    planes, position, step = scratch[0], load(person.position), rules.people_step
    count = walls = _avoid_walls(rules, fields.polygons[person.polygon], position, planes)
    first, stop, width = cells_around(grid, position)
    for cell in range(first, stop, grid.side):
        span = i64(lists[STARTS, cell]), i64(lists[STARTS, cell + width])
        count += _avoid_neighbours(
            rules, person, number, lists[ORDER], bodies, span, scratch[1], planes[count:]
        )
    avoids, place, its_velocity = robot_to_avoid(rules, person, robot[0], robot[1])
    if avoids:
        offset, velocity = flat(sub(place, position)), flat(load(person.velocity))
        radius = person.radius if rules.is_natural else rules.orca_radius
        radii, share = radius + rules.robot_radius, ONE  # it does not reciprocate
        avoid(
            offset,
            velocity,
            flat(its_velocity),
            radii,
            rules.orca_horizon,
            step,
            share,
            planes[count],
        )
    normal, least, preferred = (
        planes[count].normal,
        planes[count].offset,
        flat(load(person.chosen_velocity)),
    )
    chosen = choose_velocity(planes[: count + avoids], walls, person.speed, preferred, scratch[1])
    if avoids and planar_dot(normal, chosen) < least + f32(1e-3):  # the robot has restricted them
        for plane in planes[walls : count + 1]:
            plane.offset = select(
                plane.normal == normal and plane.offset == least, -person.speed, plane.offset
            )
        free = choose_velocity(planes[: count + 1], walls, person.speed, preferred, scratch[1])
        lost = planar_dot(free - chosen, flat(load(person.way)))
        person.lost_time += step * max(lost, ZERO) / person.pace
    store(person.chosen_velocity, (chosen.real, ZERO, chosen.imag))


@Kernel.slow
def steer_by_orca(
    env: int, lane: int, world: World, state: State, scratch: Scratch, substep: NDArray
) -> None:
    rules, robot = state.rules[0], state.robots[env]
    people = state.people[env, : count_present(state, env)]
    if not time_passes(robot):
        return
    fields, lists = fields_in(world, world.slots[robot.slot].people_fields), scratch.lists[lane]
    grid = sort_into_grid(rules, people, lists)
    motion = robot_after(rules, robot, substep[0]), robot_velocity(rules, robot)
    bodies, planes = scratch.bodies[lane], scratch.planes[lane]
    _list_bodies(people, lists[ORDER], bodies)
    for number, person in enumerate(people):
        if person.speed > ZERO:
            _steer(rules, fields, motion, person, number, grid, lists, bodies, planes)
    move_people(rules, fields, robot, people, grid, substep[0], lists)
