"""Where the robot has been, so that it need not search a place twice."""

import math

import torch
from torch import Tensor

from socialnav_agents.forecast.frames import rotate

SIDE, CELL_M = 16, 1.0  # of a grid that wraps around
STATE_SIZE = SIDE**2


def _cells(points: Tensor) -> Tensor:
    steps = (points / CELL_M).round()
    steps = steps - SIDE * (steps / SIDE).floor()
    return (SIDE * steps[0] + steps[1]).long()


def visit(grid: Tensor, pose: Tensor) -> Tensor:
    """Count a step in the cells around the robot. The grid is (STATE_SIZE, envs)."""
    angles = (torch.arange(4, device=pose.device)[:, None] + 0.5) * (math.pi / 2)
    cells = _cells(
        pose[:2, None] + CELL_M / math.sqrt(2) * torch.stack([angles.cos(), angles.sin()])
    )
    return grid.scatter(0, cells, grid.gather(0, cells) + 1)


def novelty(grid: Tensor, pose: Tensor, points: Tensor) -> Tensor:
    """For (2, count, envs) in the robot's frame: 1 where it has not been, less for each step."""
    cells = _cells(pose[:2, None] + rotate(points, pose[2].cos(), -pose[2].sin()))
    return 1 / (1 + grid.gather(0, cells) / 4)
