"""The interface of an auxiliary task, and the experience that it is given."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, NamedTuple

import torch
from gymnasium import spaces
from torch import Tensor, nn

from socialnav_agents.losses import Minibatch


class Sizes(NamedTuple):
    belief: int
    visual: int  # of the cameras' embedding
    actions: int
    sensors: Mapping[str, spaces.Space]


class AuxiliaryTask(nn.Module, ABC):
    """A subclass sets these attributes, builds its layers from `Sizes`, and defines `loss`."""

    name: str  # in logs
    horizon: int  # actions in a window
    weight: float = 0.05
    share: float = 0.2  # of a minibatch's steps that start a window
    sensors: tuple[str, ...] = ()  # observations that it reads as targets

    @abstractmethod
    def loss(self, windows: "Windows") -> Tensor:
        """A scalar, before `weight`."""

    @property
    def shortest_rollout(self) -> int:
        """One more than `horizon` for a task that cannot do without a window's last frame."""
        return self.horizon

    def label(
        self, observations: Any, is_first: Tensor, carried: Tensor | None
    ) -> tuple[dict[str, Tensor], Tensor | None]:
        """For targets that depend on an episode's earlier rollouts; `Windows.sensor` reads them.

        Called on each rollout in turn, (steps, envs, …), with what the last call returned second.
        """
        return {}, None


class Windows:
    """Stretches of a minibatch that start at random steps.

    A window has `horizon` actions and one frame more: action j leads from frame j to frame j + 1.

    Attributes:
        belief: The task's belief at frame 0, (windows, width).
        actions: (horizon, windows).
        inside: Whether each frame is in the rollout and in frame 0's episode, (horizon + 1,
            windows). The others hold filler, so average with `mean`.
        visuals: The cameras' embedding over the whole minibatch, (steps, envs, width).
    """

    def __init__(
        self,
        task: AuxiliaryTask,
        beliefs: Tensor,
        visuals: Tensor,
        batch: Minibatch,
        generator: torch.Generator,
    ) -> None:
        (steps, envs), device = batch.is_first.shape, beliefs.device
        self.visuals, self._batch = visuals, batch
        # Steps are numbered by time, then by env.
        self._order = torch.randperm(steps * envs, generator=generator, device=device)
        starts = self._order[: math.ceil(task.share * steps * envs)]
        frames = starts + envs * torch.arange(task.horizon + 1, device=device)[:, None]
        is_in_rollout = frames < steps * envs
        self.frames = torch.where(is_in_rollout, frames, starts)
        episodes = self.along(batch.is_first.cumsum(dim=0))
        self.inside = is_in_rollout & (episodes == episodes[0])
        self.belief = self.along(beliefs, 0)
        self.actions = self.along(batch.actions, slice(-1))

    def along(self, values: Tensor, frames: int | slice = slice(None)) -> Tensor:
        """Values by (steps, envs, …) as (frames, windows, …)."""
        return _take(values.flatten(0, 1), self.frames[frames])

    def shuffled(self, values: Tensor, frames: int | slice = slice(None)) -> Tensor:
        """As `along`, but from random steps of the minibatch."""
        return _take(values.flatten(0, 1), self._order[self.frames[frames]])

    def sensor(self, name: str) -> Tensor:
        """One of the task's `sensors` or labels, (horizon + 1, windows, …)."""
        source = self._batch.labels if name in self._batch.labels else self._batch.observations
        return _take(source[name], self.frames).float()

    @staticmethod
    def mean(terms: Tensor, inside: Tensor) -> Tensor:
        """The mean of the terms whose frames are inside; 0 if none is."""
        terms = terms.reshape(*inside.shape, -1).mean(dim=-1)
        return terms.where(inside, 0).sum() / inside.sum().clamp(min=1)


def _take(rows: Tensor, indices: Tensor) -> Tensor:
    # The backward pass of `rows[indices]` is several times slower.
    return rows.index_select(0, indices.flatten()).unflatten(0, indices.shape)
