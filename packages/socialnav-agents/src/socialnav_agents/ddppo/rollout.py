"""A rollout's experience, kept on the learner's device with (steps, envs) first."""

from typing import Any

import torch
from stable_baselines3.common.type_aliases import PyTorchObs
from torch import Tensor

from socialnav_agents.losses import Minibatch
from socialnav_agents.policies.base import map_tensors

LEAST_TRACE = 0.01


class Rollout:
    """`log_probs`, `values` and `rewards` have a column for each learning head, the acting first.

    Args:
        steps: Its length.
        observations: One step's, which set the shapes and types.
        state: The policy's before the first step, (envs, size).
        action: One action, which sets the shape and type.
        heads: The number of columns.
    """

    def __init__(
        self, steps: int, observations: PyTorchObs, state: Tensor, action: Tensor, heads: int = 1
    ) -> None:
        self.observations: Any = map_tensors(lambda x: x.new_empty(steps, *x.shape), observations)
        self.state = state
        self.labels: dict[str, Tensor] = {}
        shape = steps, len(state)
        self.is_first = state.new_zeros(shape, dtype=torch.bool)
        self.actions = state.new_zeros(*shape, *action.shape, dtype=action.dtype)
        self.log_probs, self.values, self.rewards = state.new_zeros(3, *shape, heads)

    def store_observations(self, step: int, observations: PyTorchObs) -> None:
        if isinstance(observations, dict):
            for name, value in observations.items():
                self.observations[name][step] = value
        else:
            self.observations[step] = observations

    def shorten(self, steps: int) -> None:
        self.observations = map_tensors(lambda x: x[:steps], self.observations)
        for name in ("is_first", "actions", "log_probs", "values", "rewards"):
            setattr(self, name, getattr(self, name)[:steps])

    def estimate_advantages(
        self, next_values: Tensor, next_is_first: Tensor, gamma: float, gae_lambda: float
    ) -> None:
        """Generalised advantage estimation, given the step after the rollout's last."""
        self.next_values = next_values
        continues = gamma * ~torch.cat([self.is_first[1:], next_is_first[None]])[..., None]
        following = torch.cat([self.values[1:], next_values[None]])
        self.advantages = self.rewards + continues * following - self.values
        # Traces of a head that did not act are cut by its importance ratio, as in Retrace.
        ratios = (self.log_probs - self.log_probs[..., :1]).exp().clamp(LEAST_TRACE, 1)
        traces = gae_lambda * continues * ratios
        for step in reversed(range(len(traces) - 1)):
            self.advantages[step].addcmul_(traces[step], self.advantages[step + 1])
        self.returns = self.advantages + self.values

    def minibatch(self, envs: Tensor) -> Minibatch:
        observations, labels = (
            map_tensors(lambda x: x.index_select(1, envs).flatten(0, 1), each)
            for each in (self.observations, self.labels)
        )
        per_step = self.is_first, self.actions, self.log_probs, self.advantages, self.returns
        return Minibatch._make(
            [
                observations,
                self.state[envs],
                *(x[:, envs] for x in per_step),
                labels,
                self.values[:, envs],
            ]
        )
