"""People: where they start, where they head, and how they get past each other."""

import math

from numpy.typing import NDArray

from socialnav_env.episodes.dataset import WANDERS
from socialnav_env.render.camera import heading
from socialnav_env.runtime.intrinsics import select
from socialnav_env.runtime.jit import (
    FAR,
    HALF,
    ONE,
    ZERO,
    Record,
    f32,
    i64,
    inlined,
    portable,
    unsigned,
)
from socialnav_env.runtime.random import below, fold, uniform
from socialnav_env.runtime.vectors import (
    Vec,
    add,
    dot,
    floor,
    ground_distance,
    load,
    scale,
    store,
    sub,
)
from socialnav_env.scenes.navigation.geodesic import DistanceFields, field_of, find_route
from socialnav_env.scenes.navigation.navmesh import WALL
from socialnav_env.scenes.navigation.places import PLACES
from socialnav_env.scenes.navigation.surface import (
    NOWHERE,
    advance,
    inward_normal,
    nearest_on_edge,
    random_point,
    snap,
)
from socialnav_env.sim.orca import avoid, choose_velocity, planar

START_TRIES = 64
ARRIVED_M = f32(0.4)
WALL_MARGIN_M = f32(0.002)  # a walk exactly along a wall could not tell its inside from its outside
PATIENCE_S = f32(2)  # about how long someone is held up before going elsewhere
SQUEEZE_AFTER_S = f32(2)
TIGHTEST_SQUEEZE = f32(0.5)
WOBBLE_RAD = f32(0.08)  # breaks the symmetry of two people who meet head on
TURN_RATE = f32(5)  # radians a second, of the body as drawn
PI = f32(math.pi)
ROLE_SPREAD_M, ROLE_PACE_SPREAD = f32(0.3), f32(0.2)  # from the least to the most
OFFSTAGE_M = f32(-1e4)


@inlined
def gap_between(rules: Record, a: Vec, b: Vec) -> float:
    """The distance between two walkers' centres; FAR if they are on different storeys."""
    return select(abs(a[1] - b[1]) <= rules.storey_gap, ground_distance(a, b), FAR)


@inlined
def wrap_angle(angle: float) -> float:
    """The same angle in [-π, π)."""
    return angle - f32(2) * PI * f32(floor(angle / (f32(2) * PI) + HALF))


@inlined
def _draw(person: Record) -> int:
    """The next key of a person's own random stream."""
    person.key = fold(person.key, 0)
    return person.key


@portable
def _head_elsewhere(person: Record) -> None:
    person.place = (person.place + 1 + below(_draw(person), 0, PLACES - 1)) % PLACES
    person.best_distance, person.held_up = FAR, ZERO


@inlined
def _scatter(
    rules: Record, fields: DistanceFields, robot: Vec, others: NDArray, person: Record
) -> None:
    """Anywhere on the robot's island, away from it and, if there is room, from the others."""
    polygons, best = fields.polygons, -FAR
    home, start, stop = snap(polygons, fields.patches, robot)[0], i64(0), len(polygons)
    if home != NOWHERE:
        start, stop = i64(polygons[home].island[0]), i64(polygons[home].island[1])
    for attempt in range(2 * START_TRIES):
        if attempt == START_TRIES:
            if best >= ZERO:
                break
            start, stop = i64(0), len(polygons)  # the robot's island is too small to share
        polygon, point = random_point(polygons, fields.patches, start, stop, _draw(person))
        room = gap_between(rules, point, robot) - rules.people_start_distance
        if room >= ZERO:
            room = f32(2) * rules.orca_radius
            for other in others:
                room = min(room, gap_between(rules, point, load(other.position)))
        if room > best:
            best, person.polygon = room, polygon
            store(person.position, point)
        if best >= f32(2) * rules.orca_radius:
            break


@inlined
def _cast(fields: DistanceFields, roles: NDArray, number: int, person: Record) -> None:
    """Near the role's start and pace. Anyone who has no role stands far below the scene."""
    role, key = roles[min(number, len(roles) - 1)], _draw(person)
    nudge = uniform(key, 0) - HALF, ZERO, uniform(key, 1) - HALF
    start = add(load(role.start), scale(nudge, ROLE_SPREAD_M))
    person.polygon, start = snap(fields.polygons, fields.patches, start)
    store(person.position, start)
    person.speed *= role.pace * (ONE + ROLE_PACE_SPREAD * (uniform(key, 2) - HALF))
    person.has_one_errand = role.place != WANDERS
    if number >= len(roles):
        person.position[1], person.speed = OFFSTAGE_M, ZERO


@portable
def place_people(
    rules: Record, fields: DistanceFields, roles: NDArray, robot: Record, people_out: NDArray
) -> None:
    for number, person in enumerate(people_out):
        person.key, person.speed = fold(robot.key, number), rules.people_speed
        person.has_one_errand, person.jammed = False, ZERO
        if len(roles):
            _cast(fields, roles, number, person)
        else:
            _scatter(rules, fields, load(robot.position), people_out[:number], person)
        person.look = below(robot.key, -2, 2**16) + number  # no two alike while looks last
        person.walked, person.place = uniform(_draw(person), 0), below(_draw(person), 0, PLACES)
        _head_elsewhere(person)
        if person.has_one_errand:
            person.place = roles[min(number, len(roles) - 1)].place
        person.yaw = _preferred_yaw(rules, fields, person)
        store(person.velocity, scale(heading(person.yaw), person.speed))


@portable
def _preferred_yaw(rules: Record, fields: DistanceFields, person: Record) -> float:
    """The way to the person's place. They pick another on arriving, or when held up for long."""
    position = load(person.position)
    patience = PATIENCE_S * (HALF + uniform(_draw(person), 0))
    if person.held_up > patience and not person.has_one_errand:
        _head_elsewhere(person)
    length, bend = FAR, position
    for _ in range(3):
        length, bend, _ = find_route(
            fields, field_of(fields, person.place), person.polygon, position
        )
        if length > max(ARRIVED_M, person.speed * rules.step_duration):
            break
        if person.has_one_errand:
            person.speed = ZERO
            break
        _head_elsewhere(person)
    if length < person.best_distance - f32(0.3) * person.speed * rules.step_duration:
        person.best_distance, person.held_up = length, ZERO
    else:
        person.held_up += rules.step_duration
    wobble = WOBBLE_RAD * (f32(2) * uniform(_draw(person), 0) - ONE)
    return math.atan2(position[0] - bend[0], position[2] - bend[2]) + wobble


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
        is_near = (abs(y) <= storey_gap) & (x * x + z * z < reach * reach)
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

    wish = _flat(load(person.chosen_velocity))
    chosen = choose_velocity(planes[:count], walls, person.speed, wish, scratch[1])
    store(person.chosen_velocity, (chosen.real, ZERO, chosen.imag))


@portable
def _walk(rules: Record, fields: DistanceFields, person: Record) -> None:
    """Follow the chosen velocity, and slide along any wall that it meets."""
    start = position = load(person.position)
    if person.speed == ZERO:
        store(person.velocity, (ZERO, ZERO, ZERO))
        return
    move = scale(load(person.chosen_velocity), rules.step_duration)
    for _ in range(3):
        wanted = add(position, move)
        person.polygon, position, blocked, normal = advance(
            fields.polygons, fields.patches, person.polygon, position, move
        )
        if not blocked:
            break
        move = sub(wanted, position)
        move = add(move, scale(normal, WALL_MARGIN_M - dot(move, normal)))
    x, _, z = sub(position, start)
    store(person.position, position)
    store(person.velocity, scale((x, ZERO, z), ONE / rules.step_duration))
    stride = ground_distance(position, start)
    is_slow = stride < f32(0.3) * person.speed * rules.step_duration
    jammed = person.jammed + (rules.step_duration if is_slow else -HALF * rules.step_duration)
    person.walked, person.jammed = (
        person.walked + stride,
        min(max(jammed, ZERO), SQUEEZE_AFTER_S + ONE),
    )
    if stride > f32(0.1) * rules.step_duration:
        turn, limit = wrap_angle(math.atan2(-x, -z) - person.yaw), TURN_RATE * rules.step_duration
        person.yaw = wrap_angle(person.yaw + min(max(turn, -limit), limit))


@inlined
def closest_approach(rules: Record, before: Vec, after: Vec) -> float:
    """The least distance as an offset changes evenly from `before` to `after`."""
    change = sub(after, before)
    squared = max(change[0] * change[0] + change[2] * change[2], f32(1e-12))
    moment = min(max(-(before[0] * change[0] + before[2] * change[2]) / squared, ZERO), ONE)
    return gap_between(rules, add(before, scale(change, moment)), (ZERO, ZERO, ZERO))


@portable
def prefer_velocities(rules: Record, fields: DistanceFields, people: NDArray) -> None:
    """Choose the velocity along each one's route, as if they were alone."""
    for person in people:
        way = heading(_preferred_yaw(rules, fields, person))
        store(person.chosen_velocity, scale(way, person.speed))
        # In a jam they turn their shoulders.
        share = min(max(ONE - (person.jammed - SQUEEZE_AFTER_S), TIGHTEST_SQUEEZE), ONE)
        person.radius = rules.orca_radius * share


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


@portable
def move_people(rules: Record, fields: DistanceFields, robot: Record, people: NDArray) -> float:
    """Advance everyone by a step. Returns how near anyone came to the robot during it."""
    robot_before, robot_after = load(robot.last_position), load(robot.position)
    nearest = FAR
    for person in people:
        before = sub(load(person.position), robot_before)
        _walk(rules, fields, person)
        after = sub(load(person.position), robot_after)
        nearest = min(nearest, closest_approach(rules, before, after))
    return nearest
