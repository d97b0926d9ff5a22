"""Agents that ignore everything."""

import numpy as np
from numpy.typing import NDArray

from socialnav_env.evaluation.agent import BlindAgent, Turn
from socialnav_env.evaluation.view import EnvView
from socialnav_env.sim.robots.discrete import Action


class RandomAgent(BlindAgent):
    """Takes each action, stop included, equally often."""

    name = "random"

    def prepare(self, env: EnvView) -> None:
        self._count = int(env.action_space.n)

    def act(self, turn: Turn) -> NDArray[np.int64]:
        return (turn.chance * self._count).astype(np.int64)


class ForwardAgent(BlindAgent):
    """Drives straight on, and stops on one step in a hundred."""

    name = "forward"

    def act(self, turn: Turn) -> NDArray[np.int64]:
        return np.where(turn.chance < 0.01, Action.STOP, Action.FORWARD)
