"""`mppi`: a sequence of commands that is moved towards its cheaper perturbations at each step."""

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
from socialnav_env.runtime.jit import FAR, ONE, ZERO, Record, f32, i64, inlined
from socialnav_env.runtime.launch import Kernel
from socialnav_env.runtime.random import Key, fold
from socialnav_env.sim.noise import nearly_normal

KNOT_S = f32(0.5)  # noise is drawn this far apart, and is linear between


class Mppi(RolloutPlanner):
    """Model predictive path integral control (Williams et al., 2017)."""

    name = "mppi"
    defaults: ClassVar = {
        "wall_margin": (0.12, 0.055),
        "lookahead": (0.3, 0.52),
        "bend_braking": (1.6, 0),
        "horizon": (1.3, 1),
        "margin": (0.27, 0.48),
        "margin_growth": (0.097, 0.47),
        "people_weight": (45, 75),
        "beyond": (0.79, 0.39),
        "beyond_weight": (11, 1.2),
        "wall_weight": (4.5, 1.3),
        "path_weight": (1, 1.7),
        "stray_weight": (25, 0.63),
        "heading_weight": (0.53, 0.28),
        "samples": (128, 128),
        "noise": (1.8, 1.9),
        "temperature": (0.019, 0.001),
    }

    def prepare(self, env: EnvView) -> None:
        super().prepare(env)
        steps = self._steps
        self._plans = np.zeros((env.num_envs, steps, 2), np.float32)
        self._keys = np.zeros(env.num_envs, np.uint64)
        self._samples = np.zeros(
            (self._lanes, math.ceil(self.parameters["samples"]) + 1, steps, 2), np.float32
        )
        self._costs = np.zeros(self._samples.shape[:2], np.float32)

    def plan(self, turn: Turn) -> None:
        self._plans[turn.envs[turn.is_first]], self._keys[turn.envs] = 0, turn.chance * 2**53
        scratch = self._grids, self._samples, self._costs
        self.launch(_choose_commands, turn, self._keys, *scratch, self._plans)


@inlined
def _perturb(rules: Record, plan: NDArray, deviation: float, key: Key, out: NDArray) -> None:
    spacing = max(i64(KNOT_S / rules.step_duration), 1) if rules.is_continuous else 1
    for axis in range(2):
        before, after = ZERO, nearly_normal(key, axis)
        for step in range(len(plan)):
            if step % spacing == 0:
                before, after = after, nearly_normal(key, 2 * step + 2 + axis)
            noise = before + (after - before) * f32(step % spacing) / f32(spacing)
            out[step, axis] = min(max(plan[step, axis] + deviation * noise, -ONE), ONE)


@Kernel
def _choose_commands(
    env: int,
    lane: int,
    all_rules: NDArray,
    all_parameters: NDArray,
    all_seen: NDArray,
    all_obstacles: NDArray,
    keys: NDArray,
    grids: NDArray,
    all_samples: NDArray,
    all_costs: NDArray,
    plans: NDArray,
    commands_out: NDArray,
) -> None:
    rules, parameters, seen, grid = all_rules[0], all_parameters[0], all_seen[env], grids[lane]
    plan, samples, costs, least = plans[env], all_samples[lane], all_costs[lane], FAR
    obstacles = all_obstacles[env, : seen.obstacle_count]
    pass_standing_people(rules, obstacles, seen)
    map_obstacles(rules, obstacles, grid)
    for index, sample in enumerate(samples):
        # Deviations run from 0, which keeps the plan, so that it both refines and explores.
        deviation = parameters.noise * f32(index) / parameters.samples
        _perturb(rules, plan, deviation, fold(keys[env], index), sample)
        costs[index] = cost_of(rules, parameters, seen, grid, sample)
        least = min(least, costs[index])
    total = ZERO
    for index, sample in enumerate(samples):
        weight = math.exp(max((least - costs[index]) / parameters.temperature, f32(-30)))
        total += weight
        for step, axis in np.ndindex(plan.shape):
            plan[step, axis] += (sample[step, axis] - plan[step, axis]) * (weight / total)
    commands_out[env, 0], commands_out[env, 1] = plan[0, 0], plan[0, 1]
    recover(rules, parameters, seen, obstacles, commands_out[env])
    for step, axis in np.ndindex(len(plan) - 1, 2):
        plan[step, axis] = plan[step + 1, axis]
