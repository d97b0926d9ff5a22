"""Voxelising triangles."""

import math

import numpy as np
from numpy.typing import NDArray

from socialnav_env.runtime.jit import ZERO, compiled, f32, inlined
from socialnav_env.runtime.vectors import cross, dot, floor, load, sub

CELL_M, LEVEL_M = 0.05, 0.2  # a voxel's width and height
MAX_VOXELS = 2**30
SOLID, GENTLE = 1, 2  # bits of a voxel; GENTLE tops a surface of at most 45°
_MOST_CORNERS = 12  # of a triangle cut down to one column


def voxelise(corners: NDArray) -> tuple[NDArray[np.uint8], NDArray]:
    """Voxels by (x, z, level), and the position of the grid's lowest corner."""
    points = corners.reshape(-1, 3)
    low, high = (
        np.array([bound(points[:, axis]) for axis in range(3)]) for bound in (np.min, np.max)
    )
    x, y, z = (high - low).astype(float)
    shape = max(1, round(x / CELL_M)), max(1, round(z / CELL_M)), math.ceil(y / LEVEL_M) + 2
    if math.prod(shape) > MAX_VOXELS:
        raise ValueError(
            f"a scene of {x:,.0f} × {z:,.0f} m and {y:,.0f} m tall is too large to bake, past "
            f"{MAX_VOXELS * CELL_M**2 * LEVEL_M:,.0f} m³; check that it is in metres"
        )
    voxels, scratch = np.zeros(shape, np.uint8), np.zeros((5, _MOST_CORNERS, 3), np.float32)
    _fill(np.ascontiguousarray(corners, np.float32), low.astype(np.float32), scratch, voxels)
    return voxels, low


@inlined
def _cut(
    polygon: NDArray, count: int, axis: int, limit: float, below_out: NDArray, above_out: NDArray
) -> tuple[int, int]:
    """Split a convex polygon by a plane. Returns the number of corners on each side."""
    below = above = 0
    for index in range(count):
        start, end = polygon[index - 1 if index else count - 1], polygon[index]
        before, after = start[axis] - limit, end[axis] - limit
        if before * after < ZERO:
            for each in range(3):
                crossing = start[each] + (end[each] - start[each]) * before / (before - after)
                below_out[below, each] = above_out[above, each] = crossing
            below, above = below + 1, above + 1
        for each in range(3):
            below_out[below, each] = above_out[above, each] = end[each]
        below = min(below + (after <= ZERO), _MOST_CORNERS - 2)
        above = min(above + (after >= ZERO), _MOST_CORNERS - 2)
    return below, above


@inlined
def _extent(polygon: NDArray, count: int, axis: int) -> tuple[float, float]:
    low = high = polygon[0, axis]
    for corner in polygon[1:count]:
        low, high = min(low, corner[axis]), max(high, corner[axis])
    return low, high


@inlined
def _cells(polygon: NDArray, count: int, axis: int, size: int) -> range:
    low, high = _extent(polygon, count, axis)
    return range(max(floor(low / f32(CELL_M)), 0), min(floor(high / f32(CELL_M)) + 1, size))


@inlined
def _fill_row(row: NDArray, count: int, top: int, scratch: NDArray, columns_out: NDArray) -> None:
    piece, spare = scratch[0], scratch[1]
    for z in _cells(row, count, 2, len(columns_out)):
        corners, count = _cut(row, count, 2, f32(z + 1) * f32(CELL_M), piece, spare)
        row, spare = spare, row
        if corners >= 3:
            low, high = _extent(piece, corners, 1)
            first = min(max(floor(low / f32(LEVEL_M)), 0), columns_out.shape[1] - 2)
            stop = min(max(-floor(-high / f32(LEVEL_M)), first + 1), columns_out.shape[1] - 1)
            for level in range(first, stop):
                columns_out[z, level] |= top if level == stop - 1 else SOLID


@compiled
def _fill(corners: NDArray, origin: NDArray, scratch: NDArray, voxels_out: NDArray) -> None:
    for triangle in corners:
        a, b, c = load(triangle[0]), load(triangle[1]), load(triangle[2])
        normal = cross(sub(b, a), sub(c, a))
        is_gentle = normal[1] > ZERO and f32(2) * normal[1] * normal[1] > dot(normal, normal)
        rest, spare, row, count = scratch[0], scratch[1], scratch[2], 3
        for corner in range(3):
            for axis in range(3):
                rest[corner, axis] = triangle[corner, axis] - origin[axis]
        for x in _cells(rest, count, 0, len(voxels_out)):
            in_row, count = _cut(rest, count, 0, f32(x + 1) * f32(CELL_M), row, spare)
            rest, spare = spare, rest
            if in_row >= 3:
                _fill_row(row, in_row, SOLID | GENTLE * is_gentle, scratch[3:], voxels_out[x])
