"""The robot's last move, read from two poses.

A recurrent network could subtract them itself, but would take millions of steps to learn to.
"""

import torch
from torch import Tensor

POSE, MOTION = 3, 4  # numbers in each


def motion(poses: Tensor, is_first: Tensor) -> Tensor:
    """How far it moved, turned left and turned right, and whether it was stuck.

    `poses` is `gps` and `compass`, (steps + 1, envs, POSE), from the step before the first.
    """
    change = poses.diff(dim=0)
    moved, turned = change[..., :2].norm(dim=2), change[..., 2].sin()
    is_stuck = moved + turned.abs() < 0.01
    parts = [8 * moved, 4 * turned.relu(), 4 * (-turned).relu(), 2.0 * is_stuck]
    return torch.stack(parts, dim=2) * ~is_first[..., None]
