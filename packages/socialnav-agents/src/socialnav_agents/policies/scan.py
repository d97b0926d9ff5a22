"""Depth and labels reduced to one row, as a laser scanner that knew categories would see them.

A robot on a floor mostly needs to know what lies in each direction, and how near. That is a few
hundred numbers, which a small network learns from far sooner than from pixels.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from socialnav_env import CATEGORIES, PERSON

COLUMNS = 32
EMBEDDING = 2  # channels for each category, and as many again for each goal and category
FLOOR, DOOR = CATEGORIES.index("floor"), CATEGORIES.index("door")


def nearness(depth: Tensor) -> Tensor:
    """From 1.25 at the depth sensor's near limit to 0.25 at its far one; finest close by."""
    return (depth * 3.2).add_(0.8).reciprocal_()


class SemanticScan(nn.Module):
    def __init__(self, goals: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(len(CATEGORIES), EMBEDDING)
        nn.init.normal_(self.embedding.weight, std=0.3)
        # What each category says about each goal, such as that a sink means a toilet is near.
        self.affinity = nn.Parameter(torch.zeros(goals, len(CATEGORIES) * EMBEDDING))

    def forward(
        self, depth: Tensor, ids: Tensor, goal: Tensor, goal_category: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The features, and the nearness of the goal's nearest pixel or 0, (batch, 1).

        `depth` and `ids` are (batch, height, width), `goal` is one-hot, and `goal_category` is
        (batch,), with -1 for none.
        """
        near, (batch, height, width) = nearness(depth), depth.shape
        # (batch, category, column): how near the nearest pixel of that category is.
        table = near.new_zeros(batch, len(CATEGORIES), width).scatter_reduce_(1, ids, near, "amax")
        horizon, lower = (height - 1) // 2, slice(height // 2, None)
        obstacles = torch.where(ids[:, lower] == FLOOR, 0, near[:, lower]).amax(dim=1)
        goals = table[torch.arange(batch), goal_category] * (goal_category[:, None] >= 0)
        rows = [
            1.5 * goals,
            1.5 * table[:, PERSON],
            table[:, DOOR],
            2 * obstacles - 1,
            2 * near[:, horizon] - 1,
            2 * depth[:, horizon] - 1,
        ]
        affinity = (5 * goal @ self.affinity).view(batch, EMBEDDING, -1)
        weights = torch.cat([affinity, self.embedding.weight.T.expand(batch, -1, -1)], dim=1)
        scan, context = _resize(torch.stack(rows, dim=1)), _resize(weights @ table)
        nearest_goal = goals.amax(dim=1, keepdim=True)
        summary = [nearest_goal > 0, 2 * nearest_goal, 2 * table[:, PERSON].amax(1, keepdim=True)]
        return torch.cat([scan.flatten(1), context.flatten(1), *summary], dim=1), nearest_goal


def _resize(rows: Tensor) -> Tensor:
    return rows if rows.shape[2] == COLUMNS else functional.adaptive_max_pool1d(rows, COLUMNS)
