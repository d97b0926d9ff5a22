"""Points and vectors on the floor.

They are (2, …, envs): forward and left, in metres. This package keeps the env axis last, since
PyTorch is many times slower on the CPU when the last axis is short.
"""

from typing import NamedTuple

import torch
from torch import Tensor


def rotate(vectors: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    """Express vectors in axes that are turned left by an angle."""
    x, y = vectors[0], vectors[1]
    return torch.stack([torch.addcmul(x * cos, y, sin), torch.addcmul(y * cos, x, -sin)])


def length(vectors: Tensor) -> Tensor:
    return torch.addcmul(vectors[0].square(), vectors[1], vectors[1]).sqrt()


def bearing(vectors: Tensor) -> Tensor:
    """Radians, left positive. The offset keeps ONNX from dividing 0 by 0."""
    return torch.atan2(vectors[1] + 1e-9, vectors[0] + 1e-9)


def pose_of(observations: dict[str, Tensor]) -> Tensor:
    """(3, envs): forward and left of the episode's start, and the yaw since then."""
    gps = observations["gps"]
    return torch.stack([gps[:, 0], -gps[:, 1], observations["compass"][:, 0]])


class Move(NamedTuple):
    """One pose, in the frame of another."""

    offset: Tensor
    cos: Tensor
    sin: Tensor

    @classmethod
    def between(cls, start: Tensor, end: Tensor) -> "Move":
        """From one pose, (3, …), to another."""
        change = end - start
        offset = rotate(change[:2], start[2].cos(), start[2].sin())
        return cls(offset, change[2].cos(), change[2].sin())

    def vectors(self, vectors: Tensor) -> Tensor:
        """From the frame of the start to that of the end."""
        return rotate(vectors, self.cos, self.sin)

    def points(self, points: Tensor) -> Tensor:
        """Likewise, for points, (2, count, …)."""
        return self.vectors(points - self.offset[:, None])
