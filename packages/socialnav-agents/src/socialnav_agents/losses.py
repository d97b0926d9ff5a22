"""What a loss reads, and what it returns. An update minimises the sum of a list of them."""

from typing import Any, NamedTuple

import torch
from torch import Tensor


class Minibatch(NamedTuple):
    """Whole sequences of some envs, with (steps, envs) first.

    `log_probs`, `advantages`, `returns` and `values` have a last axis with a column for each head
    that is learning, the acting one first.
    """

    observations: Any  # from `preprocess`, with (steps, envs) flattened into one axis
    state: Tensor  # (envs, size), before the first step
    is_first: Tensor
    actions: Tensor
    log_probs: Tensor
    advantages: Tensor
    returns: Tensor
    labels: dict[str, Tensor]  # flattened like the observations
    values: Tensor  # as they were estimated in the rollout


class Outputs(NamedTuple):
    """A policy's outputs over a sequence. All but `state` start with (steps, envs)."""

    action_parameters: Tensor  # (…, heads, size), which its `ActionHead` reads
    values: Tensor  # (…, heads)
    state: Tensor  # (envs, size), after the last step
    visuals: Tensor  # the cameras' embedding
    details: Any  # the third result of `forward_memory`


class LossInputs(NamedTuple):
    """What a policy's `extra_losses` is given.

    Attributes:
        outputs: The policy's `action_parameters`, (steps, envs, heads, size); `values`, (steps,
            envs, heads); and `visuals`, the cameras' embedding, (steps, envs, width).
        batch: The minibatch. Its `actions` and `is_first` start with (steps, envs), and its
            `advantages` and `returns` are (steps, envs, heads).
        aux_coef: `DDPPO`'s weight for auxiliary losses.
        turn: The number of minibatches before this one in the run.
        generator: The source of random numbers that a seed fixes.
    """

    outputs: Outputs
    batch: Minibatch
    aux_coef: float
    turn: int
    generator: torch.Generator


class Loss(NamedTuple):
    """One term of an update's objective.

    Attributes:
        name: Its key in the log, such as "train/value_loss". It is logged before its weight.
        value: A scalar.
        weight: Its factor in the sum that is minimised; None for a figure that is only logged.
    """

    name: str
    value: Tensor
    weight: float | None = None
