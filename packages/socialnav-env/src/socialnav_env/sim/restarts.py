"""Kernels that do, on a GPU, the host's share of autoreset: who has ended, and what comes next."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from socialnav_env.episodes.dataset import EPISODE
from socialnav_env.runtime.launch import SKIP, Kernel
from socialnav_env.runtime.records import record_type
from socialnav_env.sim.state import RUNNING, State

TICKET = record_type([("episode", EPISODE), ("slot", "i8")])


class Restarts(NamedTuple):
    running: NDArray[np.int32]  # (envs,), each env's index or SKIP
    ended: NDArray[np.int32]  # likewise
    queue: NDArray  # TICKET, enough for every env to end on every step until the next refill
    taken: NDArray[np.int64]  # tickets used before each step since the last refill
    wrong_action: NDArray[np.int64]  # (1,), the last one seen; 0 if none


@Kernel
def sort_envs(env: int, lane: int, state: State, actions: NDArray, out: Restarts) -> None:
    is_running = state.robots[env].outcome == RUNNING
    out.running[env], out.ended[env] = (env, SKIP) if is_running else (SKIP, env)
    if not 0 <= actions[env] < state.rules[0].num_actions:
        out.wrong_action[0] = actions[env]


@Kernel
def deal_episodes(
    env: int, lane: int, step: int, restarts: Restarts, state: State, finals_out: State
) -> None:
    """Keep a copy of the env as it is and, if it has ended, name its next episode."""
    finals_out.robots[env] = state.robots[env]
    for person in range(state.people.shape[1]):
        finals_out.people[env, person] = state.people[env, person]
    for sector in range(state.social_compass.shape[1]):
        finals_out.social_compass[env, sector] = state.social_compass[env, sector]

    has_ended, is_last = restarts.ended[env] != SKIP, env == len(restarts.ended) - 1
    if has_ended or is_last:
        # Counting, where an atomic would race, deals in the same order as on the CPU.
        place = restarts.taken[step]
        for other in restarts.ended[:env]:
            place += other != SKIP
        if has_ended:
            ticket, robot = restarts.queue[place], state.robots[env]
            robot.episode, robot.slot = ticket.episode, ticket.slot
        if is_last:
            restarts.taken[step + 1] = place + has_ended
