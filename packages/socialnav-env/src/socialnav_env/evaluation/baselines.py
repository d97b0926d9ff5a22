"""Agents that learn nothing."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from socialnav_env.envs.base import EnvBatch
from socialnav_env.evaluation.agent import Agent, Turn
from socialnav_env.evaluation.oracle import MEMORY, choose_oracle_actions
from socialnav_env.sim.state import Action


class _Blind(Agent):
    def env_arguments(self, requested: dict[str, Any]) -> dict[str, Any]:
        return {"sensors": ()} | requested


class RandomAgent(_Blind):
    """Takes each action, stop included, equally often."""

    name = "random"

    def prepare(self, batch: EnvBatch) -> None:
        self._count = int(batch.action_space.n)

    def act(self, turn: Turn) -> NDArray[np.int64]:
        return (turn.chance * self._count).astype(np.int64)


class ForwardAgent(_Blind):
    """Drives straight on, and stops on one step in a hundred."""

    name = "forward"

    def act(self, turn: Turn) -> NDArray[np.int64]:
        return np.where(turn.chance < 0.01, Action.STOP, Action.FORWARD)


class OracleAgent(_Blind):
    """Follows the shortest path, blind to people."""

    name = "oracle"
    privileged = ("map",)

    def prepare(self, batch: EnvBatch) -> None:
        self._simulator = batch.simulator
        self._memories = np.zeros(batch.num_envs, MEMORY)

    def act(self, turn: Turn) -> NDArray[np.int64]:
        simulator = self._simulator
        world, state = simulator.pool.world, simulator.state
        choose_oracle_actions.on_cpu(turn.envs, simulator.lanes, world, state, self._memories)
        return self._memories["action"][turn.envs]


BASELINES = {agent.name: agent for agent in (RandomAgent, ForwardAgent, OracleAgent)}
