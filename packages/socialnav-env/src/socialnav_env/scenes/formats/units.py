"""Detecting a mesh that is not in metres."""

import math
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from socialnav_env.scenes.mesh import sample_surface

TALLEST = 50  # the greatest height, in the file's units, of a building without regular storeys
SMALLEST = 1.2  # units; nothing shorter in every direction holds a room
USUAL_HEIGHT_M = 3.2
# Each unit's length in metres, and the margin by which it is preferred to the others.
_UNITS = {"millimetres": (0.001, 0), "centimetres": (0.01, 0), "inches": (0.0254, -0.5)}


def require_metres(path: Path, corners: NDArray) -> None:
    """Refuse upright triangles whose size is plainly not that of a building in metres."""
    points = corners.reshape(-1, 3)
    size = np.array([np.ptp(points[:, axis]) for axis in range(3)], float)
    measures = f"{path} measures {size[0]:,.4g} × {size[2]:,.4g}, and is {size[1]:,.4g} high"
    if size.max() < SMALLEST:
        hint = ", perhaps kilometres: scene_scale=1000" if size.max() < 0.1 else ""
        raise ValueError(
            f"{measures}, so it is no building in metres. Set scene_scale to the metres in one of "
            f"its units{hint}"
        )
    if size[1] <= TALLEST:
        return
    height, floors = _measure_floors(corners)
    if height > TALLEST and (height > 10 * floors or height > 400):

        def fit(name: str) -> float:
            metres, prior = _UNITS[name]
            return prior - abs(math.log(height * metres / USUAL_HEIGHT_M))

        unit = max(_UNITS, key=fit)
        scale = _UNITS[unit][0]
        raise ValueError(
            f"{measures}, so it is not in metres. It is likely in {unit}: scene_scale={scale:g} "
            f"makes it {height * scale:.1f} m high. If it is in metres, say so with scene_scale=1"
        )


def _measure_floors(corners: NDArray) -> tuple[float, int]:
    """The height without stray triangles, and the number of levels that hold much floor."""
    points, normals, _ = sample_surface(corners, 20_000)
    low, high = np.quantile(points[:, 1], (0.002, 0.998))
    levels = np.floor(points[abs(normals[:, 1]) > 0.95, 1] / 3)
    counts = np.unique(levels, return_counts=True)[1]
    return float(high - low), int(np.sum(counts >= counts.max(initial=0) / 4))
