"""Coverage prediction (Ye et al., 2021)."""

from typing import Any

import torch
from torch import Tensor, nn

from socialnav_agents.auxiliary.layers import HIDDEN, ActionGru
from socialnav_agents.auxiliary.task import AuxiliaryTask, Sizes, Windows

CELL_M = 0.5
CLASSES = 10  # none to nine or more new cells
VISITS_SCALE = 500
CELL_BITS = 16  # for each axis of a cell's key; the episode's number is above them


class Coverage(AuxiliaryTask):
    """Say how many cells of the floor some actions will enter for the first time this episode."""

    name, horizon, weight, share, sensors = "coverage", 16, 0.025, 0.4, ("gps",)

    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.start = nn.Linear(sizes.belief + 1, HIDDEN)
        self.follow = ActionGru(sizes.actions, HIDDEN)
        self.guess = nn.Linear(HIDDEN, CLASSES)

    def label(
        self, observations: Any, is_first: Tensor, carried: Tensor | None
    ) -> tuple[dict[str, Tensor], Tensor]:
        """`visits` counts the episode's steps so far in the robot's cell, this one included."""
        cells = (observations["gps"] / CELL_M).round().long() % 2**CELL_BITS
        history = cells.new_zeros(0, cells.shape[1]) if carried is None else carried
        episodes = is_first.cumsum(dim=0) + (history[-1] >> 2 * CELL_BITS if len(history) else 0)
        keys = (episodes << 2 * CELL_BITS) + (cells[..., 0] << CELL_BITS) + cells[..., 1]
        trail = torch.cat([history, keys])
        # A stable sort puts each cell's visits together, in the order that they happened.
        ordered, order = trail.T.contiguous().sort(stable=True)
        places = torch.arange(len(trail), device=trail.device)
        ranks = places - torch.searchsorted(ordered, ordered)
        visits = torch.empty_like(ranks).scatter_(1, order, ranks + 1).T[len(history) :]
        longest_running = int((trail >> 2 * CELL_BITS == episodes[-1]).sum(dim=0).max())
        return {"visits": visits.contiguous()}, trail[-longest_running:]

    def loss(self, windows: Windows) -> Tensor:
        visits = windows.sensor("visits")
        start = self.start(torch.cat([windows.belief, visits[0, :, None] / VISITS_SCALE], dim=1))
        log_probs = self.guess(self.follow(start, windows.actions)).log_softmax(dim=2)
        new_cells = (visits[1:] == 1).cumsum(dim=0).clamp(max=CLASSES - 1)
        return windows.mean(-log_probs.gather(2, new_cells[..., None]), windows.inside[1:])
