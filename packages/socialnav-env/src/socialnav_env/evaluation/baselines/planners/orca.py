"""`orca`: the crowd's own collision avoidance, with a half plane for each sector's obstacle."""

import math
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from socialnav_env.evaluation.agent import Turn
from socialnav_env.evaluation.baselines.planners.base import Planner
from socialnav_env.evaluation.baselines.planners.motion import ground_velocity, top_speed
from socialnav_env.evaluation.baselines.planners.tracking import command_for, preferred_velocity
from socialnav_env.evaluation.view import EnvView
from socialnav_env.runtime.jit import ONE, ZERO, f32, i64, inlined
from socialnav_env.runtime.launch import Kernel
from socialnav_env.runtime.vectors import PI
from socialnav_env.sim.people.orca import (
    HALF_PLANE,
    avoid,
    choose_velocity,
    length_of,
    planar,
    unit,
)
from socialnav_env.sim.sensors.detections import ROWS

SECTORS = 24
UNLIMITED = f32(1e4)  # m/s


class Orca(Planner):
    """Optimal reciprocal collision avoidance (van den Berg et al., 2011)."""

    name = "orca"
    defaults: ClassVar = {
        "wall_margin": (0.1, 0.038),
        "lookahead": (0.4, 0.17),
        "bend_braking": (1, 0),
        "margin": (0.15, 1.4),
        "horizon": (2, 1.4),
        "wall_horizon": (0.5, 0.42),
        "responsibility": (1, 1),
    }

    def prepare(self, env: EnvView) -> None:
        super().prepare(env)
        self._planes = np.zeros((self._lanes, 2, SECTORS + ROWS), HALF_PLANE)

    def plan(self, turn: Turn) -> None:
        self.launch(_choose_commands, turn, self._planes)


@inlined
def _avoid_obstacles(hull: float, horizon: float, obstacles: NDArray, planes_out: NDArray) -> None:
    for free in planes_out:
        free.normal, free.offset = planar(ONE, ZERO), -UNLIMITED
    for point in obstacles:
        bearing = math.atan2(point.imag, point.real) + PI
        plane = planes_out[min(i64(bearing * f32(SECTORS / (2 * math.pi))), SECTORS - 1)]
        offset = min(hull - length_of(point), ZERO) / horizon
        if offset > plane.offset:
            plane.normal, plane.offset = -unit(point), offset


@Kernel
def _choose_commands(
    env: int,
    lane: int,
    all_rules: NDArray,
    all_parameters: NDArray,
    all_seen: NDArray,
    all_obstacles: NDArray,
    scratch: NDArray,
    commands_out: NDArray,
) -> None:
    rules, parameters, seen = all_rules[0], all_parameters[0], all_seen[env]
    obstacles, planes = all_obstacles[env, : seen.obstacle_count], scratch[lane, 0]
    step, velocity = (
        rules.step_duration,
        ground_velocity(rules, (seen.velocity[0], seen.velocity[1])),
    )
    _avoid_obstacles(seen.hull, max(parameters.wall_horizon, step), obstacles, planes[:SECTORS])
    radii, horizon = rules.collision_distance + parameters.margin, max(parameters.horizon, step)
    for number in range(seen.people_count):
        place, theirs = seen.people[number], seen.people_velocities[number]
        share, plane = parameters.responsibility, planes[SECTORS + number]
        avoid(place, velocity, theirs, radii, horizon, step, share, plane)
    preferred, used = preferred_velocity(rules, parameters, seen), SECTORS + seen.people_count
    chosen = choose_velocity(planes[:used], SECTORS, top_speed(rules), preferred, scratch[lane, 1])
    command = command_for(rules, parameters, seen, obstacles, chosen)
    commands_out[env, 0], commands_out[env, 1] = command
