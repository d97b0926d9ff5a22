"""Turning a file's upward axis to +Y."""

import numpy as np
from numpy.typing import NDArray

# For each upward axis, the file's axes that become x, y and z, and their signs. All are rotations.
_TURNS = {
    "y": ([0, 1, 2], (1, 1, 1)),
    "z": ([0, 2, 1], (1, 1, -1)),
    "x": ([1, 0, 2], (-1, 1, 1)),
    "-y": ([0, 1, 2], (1, -1, -1)),
    "-z": ([0, 2, 1], (1, -1, 1)),
    "-x": ([1, 0, 2], (1, -1, 1)),
}
UP_AXES = tuple(_TURNS)


def stand_up(points: NDArray, up: str) -> NDArray:
    """Rotate (..., 3) points whose upward axis is `up` into the Y-up world frame."""
    if up == "y":
        return points
    axes, signs = _TURNS[up]
    turned = np.empty(points.shape, points.dtype)
    for column, (axis, sign) in enumerate(zip(axes, signs, strict=True)):
        np.multiply(points[..., axis], sign, out=turned[..., column])
    return turned


def y_up_to_z_up(points: NDArray) -> NDArray:
    return stand_up(points, "-z")
