"""The behaviour of people who go to furniture and stay, talk, walk in groups and wait at doors."""

import math

from numpy.typing import NDArray

from socialnav_env.render.camera import heading
from socialnav_env.runtime.jit import HALF, ONE, ZERO, Record, f32, inlined, portable, unsigned
from socialnav_env.runtime.launch import Kernel
from socialnav_env.runtime.random import uniform
from socialnav_env.runtime.vectors import Vec, add, direction, dot, load, scale, store
from socialnav_env.scenes.navigation.geodesic import DistanceFields
from socialnav_env.sim.people.distances import gap_between
from socialnav_env.sim.people.jams import back_off_if_blocked, squeeze_if_jammed
from socialnav_env.sim.people.manners import (
    MOST_VEER,
    QUEUEING,
    STAYING,
    TALK_REACH_M,
    WALKING,
    draw_stay,
    follow_or_pass,
    is_free_to_talk,
    is_in_doorway,
    keep_together,
    meet,
    round_the_robot,
    wait_at_door,
)
from socialnav_env.sim.people.neighbours import FOUND, LEAST_CELL_M, find_near, sort_into_grid
from socialnav_env.sim.people.noticing import knows_it_stands
from socialnav_env.sim.people.routes import (
    CROWDED_OUT_M,
    INSTANT_S,
    arrival_radius,
    draw,
    draw_patience,
    follow_script,
    head_elsewhere,
    head_for,
    route_of,
    speed_while_turning,
    yaw_along,
)
from socialnav_env.sim.people.substeps import Scratch, count_present, time_passes
from socialnav_env.sim.people.tables import PeopleTables
from socialnav_env.sim.pool import World, fields_in, tables_in
from socialnav_env.sim.state import State

PATIENCE = f32(2)  # times that of people on errands, since turning and queueing take time


@portable
def _arrive(rules: Record, fields: DistanceFields, tables: PeopleTables, person: Record) -> None:
    """Stay, or go on. In a scene with no furniture, any place serves."""
    position, places = load(person.position), tables.places
    island = fields.polygons[person.polygon].island[0]
    is_furniture = person.place < len(places) and places[person.place].island == island
    stays = (is_furniture or not len(places)) and uniform(draw(person), 0) < rules.people_stay_share
    if not stays or is_in_doorway(rules, tables.doors, position):
        head_elsewhere(person)
        return
    person.activity, person.pause, person.speed = STAYING, draw_stay(rules, person), ZERO
    if is_furniture:
        store(person.way, direction(position, load(places[person.place].faces)))


@inlined
def _lead(
    rules: Record, fields: DistanceFields, tables: PeopleTables, person: Record
) -> tuple[float, Vec]:
    """The route of someone who chooses their own places."""
    length, bend = route_of(fields, person)
    is_crowded_out = length < f32(1.5) * CROWDED_OUT_M and person.held_up > ONE
    if length <= arrival_radius(rules, person) or is_crowded_out:
        _arrive(rules, fields, tables, person)
    elif person.held_up > PATIENCE * draw_patience(person):
        head_elsewhere(person)
    else:
        return length, bend
    return route_of(fields, person)


@inlined
def _follow(
    rules: Record, fields: DistanceFields, leader: Record, person: Record
) -> tuple[float, Vec]:
    """A companion heads for the leader's place, and stands by while the leader stays."""
    if person.place != leader.place:
        head_for(leader.place, person)
    length, bend = route_of(fields, person)
    here, there = load(person.position), load(leader.position)
    is_near = gap_between(rules, here, there) < CROWDED_OUT_M * (ONE + min(person.held_up, ONE))
    if length <= arrival_radius(rules, person) or (leader.activity == STAYING and is_near):
        person.speed = ZERO
        store(person.way, direction(here, there))
    return length, bend


@inlined
def _choose_way(
    rules: Record, fields: DistanceFields, tables: PeopleTables, people: NDArray, number: int
) -> None:
    """Set their `way`, and their `speed`: their pace, or 0 if they stand."""
    person = people[number]
    if person.pause > INSTANT_S or person.pace == ZERO:
        person.speed, person.pause = ZERO, max(person.pause - rules.people_step, ZERO)
        return
    if person.activity == STAYING:
        head_elsewhere(person)
    if person.activity == QUEUEING:
        person.held_up -= HALF * rules.people_step
    person.activity, person.speed = WALKING, person.pace
    person.quiet_for = max(person.quiet_for - rules.people_step, ZERO)
    leader = people[number + person.leader]
    if person.has_one_errand:
        length, bend = follow_script(rules, fields, tables.waypoints, person)
        # So that they can brake in time.
        if person.waypoint == person.last_waypoint:
            person.speed = min(person.speed, math.sqrt(rules.people_acceleration * length))
    elif person.leader and leader.pace > ZERO and not leader.has_one_errand:
        length, bend = _follow(rules, fields, leader, person)
    else:
        length, bend = _lead(rules, fields, tables, person)
    person.remaining = length
    if person.speed > ZERO:
        store(person.way, heading(yaw_along(rules, length, bend, person)))


@inlined
def _choose_velocity(
    rules: Record,
    fields: DistanceFields,
    doors: NDArray,
    people: NDArray,
    number: int,
    near: NDArray,
) -> None:
    person, way = people[number], load(people[number].way)
    wish = scale(way, person.speed)
    if person.next_in_group and person.speed == person.pace:
        wish = keep_together(rules, fields, people, number)
    if person.is_aware and knows_it_stands(person):
        wish = round_the_robot(rules, fields, person, wish)
    most = speed_while_turning(person)
    veer = ZERO
    for index in near:
        other = people[unsigned(index)]
        limit, side = follow_or_pass(rules, person, other)
        gap = gap_between(rules, load(person.position), load(other.position))
        most, veer = min(most, limit), veer + side
        is_opposed = other.speed > ZERO and dot(way, load(other.way)) < f32(0.3)
        if is_opposed and person.activity == WALKING:
            if other.jammed < ONE:  # nobody waits for someone who is not getting through
                wait_at_door(rules, doors, person, other)
            if gap < TALK_REACH_M and is_free_to_talk(person) and is_free_to_talk(other):
                meet(rules, fields, doors, person, other)
    veer = min(max(veer, -MOST_VEER), MOST_VEER)
    wish = add(wish, scale((wish[2], ZERO, -wish[0]), veer))
    most = min(most, math.sqrt(dot(wish, wish) / (ONE + veer * veer)))
    if person.activity == QUEUEING:
        wish, most = load(person.chosen_velocity), HALF * person.pace
    speed = math.sqrt(dot(wish, wish))
    most = max(most, ZERO) if person.speed > ZERO else ZERO
    store(person.chosen_velocity, scale(wish, min(most / max(speed, f32(1e-6)), ONE)))
    if person.speed > ZERO:
        person.speed = max(person.speed, min(speed, most))


@Kernel.slow
def plan_naturally(
    env: int, lane: int, world: World, state: State, all_tables: PeopleTables, scratch: Scratch
) -> None:
    rules, robot = state.rules[0], state.robots[env]
    people = state.people[env, : count_present(state, env)]
    if not time_passes(robot):
        return
    slot, lists = world.slots[robot.slot], scratch.lists[lane]
    fields, tables = fields_in(world, slot.people_fields), tables_in(all_tables, slot)
    for number in range(len(people)):
        _choose_way(rules, fields, tables, people, number)
    grid = sort_into_grid(rules, people, lists)
    for number, person in enumerate(people):
        squeeze_if_jammed(rules, person)
        if person.speed > ZERO:
            near = lists[FOUND, : find_near(rules, people, grid, number, LEAST_CELL_M, lists)]
            _choose_velocity(rules, fields, tables.doors, people, number, near)
            if person.has_one_errand:  # the others go elsewhere
                back_off_if_blocked(rules, robot, people, person)
        else:
            store(person.chosen_velocity, (ZERO, ZERO, ZERO))
