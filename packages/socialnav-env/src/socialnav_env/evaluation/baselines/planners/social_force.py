"""`social-force`: the crowd's own repulsion from people, and one from the nearest obstacle."""

import math
from typing import ClassVar

from numpy.typing import NDArray

from socialnav_env.evaluation.agent import Turn
from socialnav_env.evaluation.baselines.planners.base import Planner
from socialnav_env.evaluation.baselines.planners.motion import ground_velocity, top_speed
from socialnav_env.evaluation.baselines.planners.tracking import command_for, preferred_velocity
from socialnav_env.runtime.jit import ZERO, f32, inlined
from socialnav_env.runtime.launch import Kernel
from socialnav_env.sim.people.orca import length_of, planar, times, unit
from socialnav_env.sim.people.social_force import RELAXATION_S, repulsion

WALL_RANGE_M = f32(0.08)  # over which the push of obstacles falls by e


class SocialForce(Planner):
    """The social force model of Moussaïd et al. (2009). It takes the velocity of equilibrium."""

    name = "social-force"
    defaults: ClassVar = {
        "wall_margin": (0.085, 0.023),
        "lookahead": (0.2, 0.23),
        "bend_braking": (0.55, 0),
        "margin": (0.38, 0.52),
        "people_weight": (1.2, 1.4),
        "wall_weight": (1.2, 1.1),
    }

    def plan(self, turn: Turn) -> None:
        self.launch(_choose_commands, turn)


@inlined
def _push_of(obstacles: NDArray, radius: float) -> complex:
    """As strong as the nearest one's, along the sum of all, so that a door's sides cancel."""
    total, weights, most = planar(ZERO, ZERO), f32(1e-9), ZERO
    for point in obstacles:
        gap = max(length_of(point) - radius, ZERO)
        if gap < f32(8) * WALL_RANGE_M:
            weight = math.exp(-gap / WALL_RANGE_M)
            total, weights = total - times(unit(point), weight), weights + weight
            most = max(most, weight)
    return times(total, most / weights)


@Kernel
def _choose_commands(
    env: int,
    lane: int,
    all_rules: NDArray,
    all_parameters: NDArray,
    all_seen: NDArray,
    all_obstacles: NDArray,
    commands_out: NDArray,
) -> None:
    rules, parameters, seen = all_rules[0], all_parameters[0], all_seen[env]
    obstacles = all_obstacles[env, : seen.obstacle_count]
    velocity = ground_velocity(rules, (seen.velocity[0], seen.velocity[1]))
    force = times(_push_of(obstacles, rules.robot_radius), parameters.wall_weight)
    for number in range(seen.people_count):
        place, closing = seen.people[number], velocity - seen.people_velocities[number]
        offset = times(unit(place), max(length_of(place) - parameters.margin, f32(0.01)))
        force += times(repulsion(offset, closing), parameters.people_weight)
    wanted = preferred_velocity(rules, parameters, seen) + times(force, RELAXATION_S)
    wanted = times(unit(wanted), min(length_of(wanted), top_speed(rules)))
    command = command_for(rules, parameters, seen, obstacles, wanted)
    commands_out[env, 0], commands_out[env, 1] = command
