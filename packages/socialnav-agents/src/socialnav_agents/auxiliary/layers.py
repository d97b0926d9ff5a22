"""Layers that several tasks use."""

import torch
from torch import Tensor, nn

from socialnav_agents.recurrence import Recurrence

ACTION_EMBEDDING = 4
HIDDEN = 32


class ActionGru(nn.Module):
    """Imagines where a sequence of actions leads."""

    def __init__(self, actions: int, width: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(actions, ACTION_EMBEDDING)
        self.gru = Recurrence(ACTION_EMBEDDING, width)

    def forward(self, state: Tensor, actions: Tensor) -> Tensor:
        """From (windows, width), the state after each of (steps, windows) actions."""
        one_hot = actions[..., None] == torch.arange(
            len(self.embedding.weight), device=actions.device
        )
        embedded = one_hot.to(state.dtype) @ self.embedding.weight  # for a quick backward pass
        never = torch.zeros_like(actions, dtype=torch.bool)
        return self.gru(embedded, state, never)[0].squeeze(1)


def mlp(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, outputs))
