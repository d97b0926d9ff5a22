"""`detections`: the nearest people in line of sight, as a tracker on the robot would give them."""

import math

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from socialnav_env.render.camera import to_frame
from socialnav_env.runtime.jit import HALF, ONE, ZERO, Record, f32, inlined, portable
from socialnav_env.runtime.launch import Kernel
from socialnav_env.runtime.random import fold, uniform
from socialnav_env.runtime.vectors import PI, Vec, dot, load, sub
from socialnav_env.scenes.navigation.surface import turn
from socialnav_env.sim.noise import DETECTIONS, nearly_normal, noise_key
from socialnav_env.sim.parts import LIGHT, Observation, Part, Setup, Stage
from socialnav_env.sim.people.distances import gap_to
from socialnav_env.sim.pool import World
from socialnav_env.sim.sight import BODY_RADIUS_M, sight_stage
from socialnav_env.sim.state import MAX_RANGE_M, State

ROWS, COLUMNS = 8, 5  # present, forward, left, and the velocity along those two
VELOCITY_NOISE = f32(2)  # m/s, for each metre of `detection_noise`


def declare(setup: Setup) -> Part | None:
    settings = setup.settings
    if "detections" not in settings.sensors:
        return None
    values, visible = setup.zeros(ROWS, COLUMNS), setup.zeros(setup.rows, dtype=bool)
    fov = settings.detection_fov or settings.hfov
    looks = [sight_stage(setup, visible, fov, settings.detection_range)] if setup.rows else []
    high = np.tile(np.array([1, *[MAX_RANGE_M] * 4], np.float32), (ROWS, 1))
    space = spaces.Box(np.where(high > 1, -high, 0), high)
    return Part(
        sense=[*looks, Stage(detect_people, visible, values, cost=LIGHT)],
        arrays={"detections": values},
        observations={"detections": Observation(space, values)},
    )


@inlined
def _is_behind_another(rules: Record, eye: Vec, people: NDArray, number: int) -> bool:
    """Whether the line to their centre passes through someone's body."""
    (x, _, z), gap = sub(load(people[number].position), eye), gap_to(rules, people[number], eye)
    for other in people:
        offset = sub(load(other.position), eye)
        is_between = gap_to(rules, other, eye) < gap and dot(offset, (x, ZERO, z)) > ZERO
        if is_between and abs(turn((x, ZERO, z), offset)) < BODY_RADIUS_M * gap:
            return True
    return False


@inlined
def clear_rows(rows_out: NDArray) -> None:
    for row in range(ROWS):
        for column in range(COLUMNS):
            rows_out[row, column] = ZERO


@portable
def insert_row(mark: float, values: tuple[float, float, float, float], rows_out: NDArray) -> None:
    """Keeping the nearest first. `mark` goes in the first column, and is above 0."""
    square, place = values[0] * values[0] + values[1] * values[1], ROWS
    while place:
        above = rows_out[place - 1]
        if above[0] and above[1] * above[1] + above[2] * above[2] <= square:
            break
        for column in range(COLUMNS if place < ROWS else 0):
            rows_out[place, column] = above[column]
        place -= 1
    if place < ROWS:
        row = rows_out[place]
        row[0], (row[1], row[2], row[3], row[4]) = mark, values


@Kernel
def detect_people(
    env: int, lane: int, world: World, state: State, visible: NDArray, out: NDArray
) -> None:
    rules, robot, people, rows = state.rules[0], state.robots[env], state.people[env], out[env]
    position, half = load(robot.position), rules.detection_fov * (PI / f32(360))
    clear_rows(rows)
    for number in range(len(people)):
        key = fold(noise_key(robot, DETECTIONS), number)
        if not visible[env, number] or uniform(key, 0) < rules.detection_miss_rate:
            continue
        right, _, back = to_frame(sub(load(people[number].position), position), robot.yaw)
        is_outside = abs(math.atan2(right, -back)) > half
        if is_outside or _is_behind_another(rules, position, people, number):
            continue
        across, _, along = to_frame(load(people[number].velocity), robot.yaw)
        place, speed = rules.detection_noise, VELOCITY_NOISE * rules.detection_noise
        forward, left = place * nearly_normal(key, 1) - back, place * nearly_normal(key, 2) - right
        velocity = speed * nearly_normal(key, 3) - along, speed * nearly_normal(key, 4) - across
        insert_row(ONE, (forward, left, velocity[0], velocity[1]), rows)
    key = fold(noise_key(robot, DETECTIONS), -2)
    if uniform(key, 0) < rules.detection_false_rate:
        gap = rules.detection_range * math.sqrt(uniform(key, 1))
        bearing = f32(2) * half * (uniform(key, 2) - HALF)
        insert_row(ONE, (gap * math.cos(bearing), gap * math.sin(bearing), ZERO, ZERO), rows)
