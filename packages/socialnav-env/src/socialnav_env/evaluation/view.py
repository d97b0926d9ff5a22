"""What an `Agent` may know of the env that it is scored in."""

from collections.abc import Collection
from typing import Any

import gymnasium as gym

from socialnav_env.envs.base import EnvBatch
from socialnav_env.sim.batch_state import BatchState
from socialnav_env.sim.settings import Settings
from socialnav_env.sim.simulator import Simulator

STATE = "state"  # as an agent names it in `privileged`


class EnvView:
    """A read-only view of an evaluation's envs, which `Agent.prepare` is given.

    Attributes:
        num_envs: The size of the batch, which `Turn.envs` indexes.
        observation_space, action_space: Of one env, after any wrappers.
        settings: The env's arguments.
        goal_names: What each value of `objectgoal` means; empty for a point goal.
        wrappers: The names of any wrappers, the innermost first.
    """

    def __init__(
        self, envs: gym.vector.VectorEnv, batch: EnvBatch, wrappers: list[str], declared: Collection
    ) -> None:
        self.num_envs, self.wrappers = envs.num_envs, tuple(wrappers)
        self.observation_space: Any = envs.single_observation_space
        self.action_space: Any = envs.single_action_space
        self.settings: Settings = batch.simulator.settings
        self.goal_names = batch.simulator.dataset.goal_names
        self._batch, self._may_read_state = batch, STATE in declared

    @property
    def state(self) -> BatchState:
        """The batch as it now stands. The agent must have "state" in its `privileged`."""
        if not self._may_read_state:
            raise ValueError(
                "it reads the simulator's state, which must be declared. Give it the attribute "
                f"privileged = ({STATE!r},). Its results will be marked"
            )
        return BatchState(self._batch.backend)


def simulator_of(view: EnvView) -> Simulator:
    """For the built-in planners, whose kernels read the navmesh and the rules."""
    return view._batch.simulator
