"""For planners that try sequences of commands: what a sequence costs, in metres of path."""

import math

import numpy as np
from numpy.typing import NDArray

from socialnav_env.evaluation.baselines.planners.base import Planner
from socialnav_env.evaluation.baselines.planners.motion import (
    Pose,
    after_command,
    at_origin,
    ground_velocity,
)
from socialnav_env.evaluation.baselines.planners.surroundings import (
    PASSING_M,
    STANDING_SPEED,
    point_along,
    project,
    rotation,
)
from socialnav_env.evaluation.baselines.planners.tracking import command_for, preferred_velocity
from socialnav_env.evaluation.view import EnvView
from socialnav_env.render.camera import heading
from socialnav_env.runtime.jit import HALF, ONE, ZERO, Record, f32, i64, inlined, portable, unsigned
from socialnav_env.runtime.vectors import floor
from socialnav_env.sim.people.orca import flat, length_of, planar, planar_dot, times, unit

SIDE, CELL_M = 128, f32(0.05)  # of the grid of squared distances to obstacles, about the robot
FELT_M = f32(0.2)  # beyond the hull, obstacles cost nothing
MOST_STEPS, BEYOND_SAMPLES = 200, 6
OPEN_M = f32(1)  # from the path to the nearest obstacle
CRASH = f32(20)


class RolloutPlanner(Planner):
    """People are expected to keep their velocity."""

    def prepare(self, env: EnvView) -> None:
        super().prepare(env)
        self._grids = np.zeros((self._lanes, SIDE, SIDE), np.float32)
        steps = math.ceil(self.parameters["horizon"] / env.settings.step_duration - 1e-6)
        self._steps = min(max(steps, 2), MOST_STEPS)


@portable
def map_obstacles(rules: Record, obstacles: NDArray, grid_out: NDArray) -> None:
    reach = rules.robot_radius + FELT_M + CELL_M
    cells = floor(reach / CELL_M) + 1
    for row in range(SIDE):
        for column in range(SIDE):
            grid_out[row, column] = reach * reach
    for point in obstacles:
        x, z = point.real / CELL_M + f32(SIDE // 2), point.imag / CELL_M + f32(SIDE // 2)
        first, stop = max(floor(z) - cells + 1, 0), min(floor(z) + cells + 1, SIDE)
        for row in range(max(floor(x) - cells + 1, 0), min(floor(x) + cells + 1, SIDE)):
            across = (f32(row) - x) ** 2
            for column in range(first, stop):
                square = (across + (f32(column) - z) ** 2) * (CELL_M * CELL_M)
                at = unsigned(row), unsigned(column)
                grid_out[at] = min(grid_out[at], square)


@inlined
def _distance_to_obstacles(grid: NDArray, place: complex) -> float:
    x = min(max(place.real / CELL_M + f32(SIDE // 2), ZERO), f32(SIDE - 1.01))
    z = min(max(place.imag / CELL_M + f32(SIDE // 2), ZERO), f32(SIDE - 1.01))
    row, column = i64(x), i64(z)
    x, z = x - f32(row), z - f32(column)
    near = grid[row, column] * (ONE - z) + grid[row, column + 1] * z
    far = grid[row + 1, column] * (ONE - z) + grid[row + 1, column + 1] * z
    return math.sqrt(near * (ONE - x) + far * x)


@inlined
def _danger(rules: Record, parameters: Record, seen: Record, place: complex, time: float) -> float:
    """From 0 at the margin to 1 at a collision, and more within."""
    total = ZERO
    for number in range(seen.people_count):
        way = times(seen.people_velocities[number], time)
        gap = length_of(seen.people[number] + way - place)
        margin = parameters.margin + parameters.margin_growth * length_of(way)
        if length_of(way) < STANDING_SPEED * time:
            margin = min(margin, PASSING_M)
        margin = max(margin, f32(0.01))
        total += max(ONE - (gap - rules.collision_distance) / margin, ZERO) ** 2
    return total


@portable
def cost_of(rules: Record, parameters: Record, seen: Record, grid: NDArray, plan: NDArray) -> float:
    """`plan` is (steps, 2) commands."""
    pose, cost = at_origin((seen.velocity[0], seen.velocity[1])), ZERO
    hull = min(seen.hull, _distance_to_obstacles(grid, planar(ZERO, ZERO)) - f32(0.001))
    share, length, along = ONE / f32(len(plan)), seen.along[-1], ZERO
    felt = min(max(seen.narrowest - rules.robot_radius, f32(0.03)), FELT_M)
    # What the lidar misses lies near what it sees, so in the open, or when held up, it may stray.
    caution = min(max((OPEN_M - seen.narrowest) / (HALF * OPEN_M), f32(0.03)), ONE)
    caution = parameters.stray_weight * caution / (ONE + max(seen.held_up - ONE, ZERO) ** 2)
    # A discrete robot cannot always come nearer.
    arrival = max(f32(0.8) * rules.success_distance, f32(0.7) * rules.longest_step)
    for step in range(len(plan)):
        time, left = f32(step + 1) * rules.step_duration, ONE - f32(step) * share
        moved = after_command(rules, pose, (plan[step, 0], plan[step, 1]))
        room = _distance_to_obstacles(grid, moved.place)
        if length_of(moved.place - pose.place) > f32(2) * CELL_M:
            room = min(room, _distance_to_obstacles(grid, times(pose.place + moved.place, HALF)))
        if room < hull:
            cost += CRASH * share * left * left * (ONE + abs(moved.velocity[0]))
            cost += CRASH if step == 0 else ZERO
            moved = Pose(pose.place, moved.yaw, (ZERO, ZERO))
        pose = moved
        along, aside = project(seen, pose.place, max(parameters.path_weight, f32(1.5)))
        tightness = max(ONE - (room - rules.robot_radius) / felt, ZERO)
        danger = _danger(rules, parameters, seen, pose.place, time) * (left + f32(0.2))
        # The path starts anew at the robot each step, so straying soon would never be undone.
        straying = aside * (parameters.path_weight + caution * aside / time)
        each = length - along + straying
        each += parameters.wall_weight * tightness**2 + parameters.people_weight * danger
        if not rules.is_holonomic:
            way = unit(point_along(seen, along + parameters.lookahead) - pose.place)
            error = math.sqrt(max(ONE - planar_dot(way, flat(heading(pose.yaw))), ZERO))
            each += parameters.heading_weight * error
        cost += share * each
        if length - along + aside < arrival and along > ZERO:
            return cost
    # Beyond the horizon it is taken to go straight on, and only people count.
    velocity = ground_velocity(rules, pose.velocity) * rotation(pose.yaw)
    for sample in range(1, BEYOND_SAMPLES + 1):
        extra, time = (
            parameters.beyond * f32(sample / BEYOND_SAMPLES),
            f32(len(plan)) * rules.step_duration,
        )
        danger = _danger(rules, parameters, seen, pose.place + times(velocity, extra), time + extra)
        cost += parameters.beyond_weight * danger / f32(BEYOND_SAMPLES)
    return cost


@portable
def recover(
    rules: Record, parameters: Record, seen: Record, obstacles: NDArray, command_out: NDArray
) -> None:
    """Held up with nobody near, it is in a local minimum, and so drives straight along the path."""
    is_alone = _danger(rules, parameters, seen, point_along(seen, HALF), ONE) == ZERO
    if seen.is_recovering and is_alone:
        wanted = preferred_velocity(rules, parameters, seen)
        command_out[0], command_out[1] = command_for(rules, parameters, seen, obstacles, wanted)
