"""The behaviour of people who walk from one random place to the next."""

import math

from numpy.typing import NDArray

from socialnav_env.episodes.dataset import WANDERS
from socialnav_env.render.camera import heading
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
)
from socialnav_env.runtime.random import below, fold, uniform
from socialnav_env.runtime.vectors import (
    Vec,
    add,
    load,
    scale,
    store,
)
from socialnav_env.scenes.navigation.geodesic import DistanceFields, field_of, find_route
from socialnav_env.scenes.navigation.places import PLACES
from socialnav_env.scenes.navigation.surface import (
    NOWHERE,
    random_point,
    snap,
)
from socialnav_env.sim.people.distances import gap_between
from socialnav_env.sim.people.walking import SQUEEZE_AFTER_S

START_TRIES = 64
ARRIVED_M = f32(0.4)
PATIENCE_S = f32(2)  # about how long someone is held up before going elsewhere
TIGHTEST_SQUEEZE = f32(0.5)
WOBBLE_RAD = f32(0.08)  # breaks the symmetry of two people who meet head on
ROLE_SPREAD_M, ROLE_PACE_SPREAD = f32(0.3), f32(0.2)  # from the least to the most
ABSENT_HEIGHT_M = f32(-1e4)  # where `info` shows someone who is absent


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
def _place_in_role(fields: DistanceFields, roles: NDArray, number: int, person: Record) -> None:
    """Near the role's start and pace. Anyone who has no role is absent."""
    role, key = roles[min(number, len(roles) - 1)], _draw(person)
    nudge = uniform(key, 0) - HALF, ZERO, uniform(key, 1) - HALF
    start = add(load(role.start), scale(nudge, ROLE_SPREAD_M))
    person.polygon, start = snap(fields.polygons, fields.patches, start)
    store(person.position, start)
    person.speed *= role.pace * (ONE + ROLE_PACE_SPREAD * (uniform(key, 2) - HALF))
    person.has_one_errand = role.place != WANDERS
    if number >= len(roles):
        person.is_present, person.position[1], person.speed = False, ABSENT_HEIGHT_M, ZERO


@portable
def place_people(
    rules: Record, fields: DistanceFields, roles: NDArray, robot: Record, people_out: NDArray
) -> None:
    for number in range(len(people_out)):
        person = people_out[number]
        person.key, person.speed = fold(robot.key, number), rules.people_speed
        person.is_present, person.has_one_errand, person.jammed = True, False, ZERO
        if len(roles):
            _place_in_role(fields, roles, number, person)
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


@portable
def prefer_velocities(rules: Record, fields: DistanceFields, people: NDArray) -> None:
    """Choose the velocity along each one's route, as if they were alone."""
    for person in people:
        way = heading(_preferred_yaw(rules, fields, person))
        store(person.chosen_velocity, scale(way, person.speed))
        # In a jam they keep a smaller radius clear.
        share = min(max(ONE - (person.jammed - SQUEEZE_AFTER_S), TIGHTEST_SQUEEZE), ONE)
        person.radius = rules.orca_radius * share
