"""`dwa`: the best of a grid of commands, each of which is held for the whole horizon."""

import math
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from socialnav_env.evaluation.agent import Turn
from socialnav_env.evaluation.baselines.planners.rollouts import (
    RolloutPlanner,
    cost_of,
    map_obstacles,
    recover,
)
from socialnav_env.evaluation.baselines.planners.surroundings import pass_standing_people
from socialnav_env.evaluation.view import EnvView
from socialnav_env.runtime.jit import FAR
from socialnav_env.runtime.launch import Kernel
from socialnav_env.sim.settings import Settings

SPEEDS = -1, -0.4, 0, 0.12, 0.25, 0.4, 0.6, 0.8, 1  # as shares of the limits
TURNS = 19
DIRECTIONS = 24  # of a holonomic robot


class Dwa(RolloutPlanner):
    """The dynamic window approach (Fox et al., 1997). Its rollouts accelerate, as DWB's do."""

    name = "dwa"
    defaults: ClassVar = {
        "wall_margin": (0.11, 0.074),
        "lookahead": (0.15, 0.27),
        "bend_braking": (1.1, 0),
        "horizon": (0.44, 0.84),
        "margin": (0.52, 0.4),
        "margin_growth": (0.082, 0.38),
        "people_weight": (40, 49),
        "beyond": (1.5, 1),
        "beyond_weight": (15, 3),
        "wall_weight": (0.8, 1),
        "path_weight": (1.6, 1.1),
        "stray_weight": (8.8, 1.1),
        "heading_weight": (0.63, 0.35),
    }

    def prepare(self, env: EnvView) -> None:
        super().prepare(env)
        self._plans = _list_plans(env.settings, self._steps).astype(np.float32)

    def plan(self, turn: Turn) -> None:
        self.launch(_choose_commands, turn, self._grids, self._plans)


def _list_plans(settings: Settings, steps: int) -> NDArray:
    """(plans, steps, 2). A discrete robot has no arcs, so it turns, moves and stays."""
    if not settings.is_continuous:
        half = math.ceil(180 / settings.turn_angle)
        plans = np.zeros((2 * half + 1, steps + 1, half + steps, 2))
        for turns, moves in np.ndindex(plans.shape[:2]):
            plan, first = plans[turns, moves], abs(turns - half)
            plan[:first, 1], plan[first : first + moves, 0] = np.sign(turns - half), 1
        return plans.reshape(-1, half + steps, 2)
    if settings.control == "holonomic":
        ways = np.exp(2j * np.pi * np.arange(DIRECTIONS) / DIRECTIONS)
        commands = np.unique(np.outer(np.clip(SPEEDS, 0, 1), ways)).view(float).reshape(-1, 2)
    else:
        turns = np.linspace(-1, 1, TURNS)
        commands = np.array([(v, w) for v in SPEEDS for w in turns * abs(turns) ** 0.5])
    return commands[:, None].repeat(steps, axis=1)


@Kernel
def _choose_commands(
    env: int,
    lane: int,
    all_rules: NDArray,
    all_parameters: NDArray,
    all_seen: NDArray,
    all_obstacles: NDArray,
    grids: NDArray,
    plans: NDArray,
    commands_out: NDArray,
) -> None:
    rules, seen, grid, least = all_rules[0], all_seen[env], grids[lane], FAR
    obstacles = all_obstacles[env, : seen.obstacle_count]
    pass_standing_people(rules, obstacles, seen)
    map_obstacles(rules, obstacles, grid)
    for plan in plans:
        cost = cost_of(rules, all_parameters[0], seen, grid, plan)
        if cost < least:
            least, commands_out[env, 0], commands_out[env, 1] = cost, plan[0, 0], plan[0, 1]
    recover(rules, all_parameters[0], seen, obstacles, commands_out[env])
