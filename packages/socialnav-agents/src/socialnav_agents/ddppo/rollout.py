"""A rollout's experience, kept on the learner's device with (steps, envs) first."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import torch
from stable_baselines3.common.type_aliases import PyTorchObs
from torch import Tensor


def map_tensors(function: Callable[..., Tensor], observations: Any) -> PyTorchObs:
    """Apply a function to an observation, or to each part of a dictionary observation."""
    if isinstance(observations, dict):
        return {name: function(value) for name, value in observations.items()}
    return function(observations)


class Minibatch(NamedTuple):
    """Whole sequences of some envs."""

    observations: PyTorchObs  # with (steps, envs) flattened into one axis
    state: Tensor  # before the first step
    is_first: Tensor
    actions: Tensor
    log_probs: Tensor
    advantages: Tensor
    returns: Tensor


class Rollout:
    def __init__(self, steps: int, observations: PyTorchObs, state: Tensor) -> None:
        """`observations` and `state` are one step's, and set the shapes and types."""
        self.observations: Any = map_tensors(lambda x: x.new_empty(steps, *x.shape), observations)
        self.state = state
        shape = steps, len(state)
        self.is_first = state.new_zeros(shape, dtype=torch.bool)
        self.actions = state.new_zeros(shape, dtype=torch.int64)
        self.log_probs, self.values = state.new_zeros(shape), state.new_zeros(shape)
        self.rewards, self.advantages = state.new_zeros(shape), state.new_zeros(shape)

    def store_observations(self, step: int, observations: PyTorchObs) -> None:
        if isinstance(observations, dict):
            for name, value in observations.items():
                self.observations[name][step] = value
        else:
            self.observations[step] = observations

    def estimate_advantages(
        self, next_values: Tensor, next_is_first: Tensor, gamma: float, gae_lambda: float
    ) -> None:
        """Generalised advantage estimation, given the step after the rollout's last."""
        continues = gamma * ~torch.cat([self.is_first[1:], next_is_first[None]])
        following = torch.cat([self.values[1:], next_values[None]])
        errors = self.rewards + continues * following - self.values
        advantage = torch.zeros_like(next_values)
        for step in reversed(range(len(errors))):
            advantage = errors[step] + gae_lambda * continues[step] * advantage
            self.advantages[step] = advantage

    def minibatches(self, count: int, generator: torch.Generator) -> Iterator[Minibatch]:
        """Advantages come standardised over the whole rollout."""
        spread, mean = torch.std_mean(self.advantages, correction=0)
        per_step = (
            self.is_first,
            self.actions,
            self.log_probs,
            (self.advantages - mean) / (spread + 1e-5),
            self.advantages + self.values,
        )
        order = torch.randperm(len(self.state), generator=generator).to(self.state.device)
        for envs in order.tensor_split(min(count, len(order))):
            observations = map_tensors(
                lambda x, envs=envs: x.index_select(1, envs).flatten(0, 1), self.observations
            )
            yield Minibatch(observations, self.state[envs], *(x[:, envs] for x in per_step))
