"""Layers that several tasks use."""

import torch
from torch import Tensor, nn

from socialnav_agents.recurrence import Recurrence

ACTION_EMBEDDING = 4
HIDDEN = 32


class ActionGru(nn.Module):
    """A GRU over embedded actions, which predicts where a sequence of them leads.

    Args:
        actions: The number of discrete actions.
        width: Of its state.
    """

    def __init__(self, actions: int, width: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(actions, ACTION_EMBEDDING)
        self.gru = Recurrence(ACTION_EMBEDDING, width)

    def forward(self, state: Tensor, actions: Tensor) -> Tensor:
        """Follow the actions.

        Args:
            state: The first, (windows, width).
            actions: Integers, (steps, windows).

        Returns:
            The state after each action, (steps, windows, width).
        """
        one_hot = actions[..., None] == torch.arange(
            len(self.embedding.weight), device=actions.device
        )
        embedded = one_hot.to(state.dtype) @ self.embedding.weight  # for a quick backward pass
        never = torch.zeros_like(actions, dtype=torch.bool)
        return self.gru(embedded, state, never)[0].squeeze(1)


def mlp(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, outputs))
