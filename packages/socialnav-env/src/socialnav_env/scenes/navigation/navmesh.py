"""Convex polygons with neighbours: where the centre of a walker of one size can be."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from socialnav_env.runtime.disk_cache import Arrays, cached_arrays
from socialnav_env.runtime.jit import compiled, inlined
from socialnav_env.runtime.records import record_type

MAX_CORNERS = 6
WALL = -1

POLYGON = record_type(
    [
        ("corners", "f4", (MAX_CORNERS + 1, 3)),  # anticlockwise from above, padded with the first
        ("count", "i4"),
        ("neighbours", "i4", MAX_CORNERS),  # across the edge that leaves each corner, or WALL
        ("gates", "i4", (MAX_CORNERS, 2)),  # start and stop for each edge; set by `solve_fields_to`
        ("patches", "i4", 2),  # start and stop
        ("island", "i4", 2),  # start and stop of the polygons connected to this one
        ("area", "f4"),  # m², seen from above
        ("area_before", "f4"),  # of all earlier polygons
        ("low", "f4", 3),  # bounding box
        ("high", "f4", 3),
    ]
)
PATCH = record_type([("a", "f4", 3), ("b", "f4", 3), ("c", "f4", 3)])  # gives a polygon its heights


class NoFloorError(ValueError):
    """A scene has nowhere for a walker to stand."""


@dataclass(frozen=True, eq=False)
class Navmesh:
    """The walkable surface for an upright cylinder of one radius and height, in metres."""

    polygons: NDArray  # POLYGON, island by island
    patches: NDArray  # PATCH
    radius: float  # of the walker, in metres
    height: float
    gate_spacing: float = 0.4  # metres between the points of an edge that routes are solved for

    def fits(self, radius: float, height: float) -> bool:
        return abs(self.radius - radius) < 1e-4 and abs(self.height - height) < 1e-4


def empty_navmesh() -> Navmesh:
    return Navmesh(np.zeros(0, POLYGON), np.zeros(0, PATCH), 0, 0)


def make_navmesh(
    vertices: NDArray,
    loops: NDArray,
    radius: float,
    height: float,
    patches: tuple[NDArray, NDArray] | None = None,
) -> Navmesh:
    """Link polygons through the edges that they share.

    `loops` is (polygons, MAX_CORNERS) vertex indices, padded with -1. `patches` is triangles
    (n, 3, 3) and each one's polygon; without it, polygons are flat fans.
    """
    counts = (loops >= 0).sum(axis=1)
    closed = np.concatenate([np.where(loops >= 0, loops, loops[:, :1]), loops[:, :1]], axis=1)
    neighbours = _neighbours(closed)
    islands = np.full(len(loops), -1, np.int32)
    _label_islands(neighbours, np.empty_like(islands), islands)
    order = np.argsort(islands, kind="stable")
    rank, islands = np.argsort(order), islands[order]

    polygons = np.zeros(len(loops), POLYGON)
    polygons["corners"] = corners = vertices[closed[order]]
    polygons["count"] = counts[order]
    polygons["neighbours"] = np.where(neighbours == WALL, WALL, rank[neighbours])[order]
    polygons["island"] = _runs(islands, islands)
    spokes = corners - corners[:, :1]
    polygons["area"] = np.cross(spokes[:, :-1], spokes[:, 1:])[..., 1].sum(axis=1) / 2
    polygons["area_before"] = np.cumsum(polygons["area"], dtype=float) - polygons["area"]
    polygons["low"], polygons["high"] = corners.min(axis=1), corners.max(axis=1)

    if patches is None:
        owners, blades = np.nonzero(np.arange(MAX_CORNERS - 2) < counts[:, None] - 2)
        fans = np.stack([0 * blades, blades + 1, blades + 2], axis=1)
        patches = vertices[loops[owners[:, None], fans]], owners
    owners = rank[patches[1]]
    polygons["patches"] = _runs(np.sort(owners), np.arange(len(loops)))
    triangles = patches[0][np.argsort(owners, kind="stable")].astype(np.float32)
    return Navmesh(polygons, triangles.reshape(-1, 9).view(PATCH)[:, 0], radius, height)


def cached_navmesh(
    recipe: str, sources: Sequence[Path], radius: float, height: float, bake: Callable[[], Navmesh]
) -> Navmesh:
    """The result of `bake()`, cached by source files and agent size. See `cached_arrays`."""

    def build() -> Arrays:
        navmesh = bake()
        return {"polygons": navmesh.polygons, "patches": navmesh.patches}

    arrays = cached_arrays(f"{recipe} {radius} {height}", sources, build)
    return Navmesh(arrays["polygons"].view(POLYGON), arrays["patches"].view(PATCH), radius, height)


def flat_navmesh(area: Any, radius: float, height: float) -> Navmesh:
    """A navmesh at y = 0 over a shapely (multi)polygon in (x, z)."""
    if area.is_empty:
        raise ValueError(f"there is no room for a walker of radius {radius} m and {height} m tall")
    points, loops = convex_pieces(area)
    return make_navmesh(np.insert(points, 1, 0, axis=1), loops, radius, height)


def convex_pieces(area: Any) -> tuple[NDArray, NDArray]:
    """A shapely area's (x, z) vertices, and loops of them as for `make_navmesh`."""
    pieces = shapely.constrained_delaunay_triangles(area)
    corners = shapely.get_coordinates(pieces).reshape(-1, 4, 2)[:, :3]
    unique, triangles = np.unique(corners[..., 0] + 1j * corners[..., 1], return_inverse=True)
    a, b, c = unique[triangles].T
    clockwise = ((b - a).conj() * (c - a)).imag > 0  # seen from above, where +Z points down
    triangles[clockwise] = triangles[clockwise, ::-1]
    points = np.stack([unique.real, unique.imag], axis=1)
    loops = _merge_convex(points.tolist(), triangles.tolist())
    return points, np.array([loop + [-1] * (MAX_CORNERS - len(loop)) for loop in loops])


def _merge_convex(points: list[list[float]], triangles: list[list[int]]) -> list[list[int]]:
    """Remove shared edges, longest first, for as long as the polygons stay convex."""

    def is_convex(before: int, corner: int, after: int) -> bool:
        (ax, az), (bx, bz), (cx, cz) = points[before], points[corner], points[after]
        return (bz - az) * (cx - bx) - (bx - ax) * (cz - bz) > -1e-9

    def length(edge: tuple[int, int]) -> float:
        (ax, az), (bx, bz) = points[edge[0]], points[edge[1]]
        return (ax - bx) ** 2 + (az - bz) ** 2

    loop_of = {(loop[i - 1], loop[i]): loop for loop in triangles for i in range(3)}
    shared = [(a, b) for a, b in loop_of if a < b and (b, a) in loop_of]
    for a, b in sorted(shared, key=length, reverse=True):
        left, right = loop_of[a, b], loop_of[b, a]
        if len(left) + len(right) - 2 > MAX_CORNERS:
            continue
        at_b, at_a = left.index(b), right.index(a)
        from_b, from_a = left[at_b:] + left[:at_b], right[at_a:] + right[:at_a]
        if is_convex(from_b[-2], a, from_a[1]) and is_convex(from_a[-2], b, from_b[1]):
            left[:], right[:] = from_b + from_a[1:-1], []
            for edge in pairwise(from_a):
                loop_of[edge] = left
    return [loop for loop in triangles if loop]


def _runs(sorted_values: NDArray, wanted: NDArray) -> NDArray:
    """Where each wanted value starts and stops."""
    return np.stack([np.searchsorted(sorted_values, wanted, s) for s in ("left", "right")], axis=1)


def _neighbours(closed_loops: NDArray) -> NDArray[np.int32]:
    starts, ends = closed_loops[:, :-1].astype(np.int64), closed_loops[:, 1:].astype(np.int64)
    edges, reversed_edges = (starts << 32 | ends).ravel(), ends << 32 | starts
    order = np.argsort(edges)
    twins = order[np.searchsorted(edges[order], reversed_edges).clip(max=len(edges) - 1)]
    is_shared = (edges[twins] == reversed_edges) & (starts != ends)
    return np.where(is_shared, twins // MAX_CORNERS, WALL).astype(np.int32)


@inlined
def _flood(neighbours: NDArray, seed: int, stack: NDArray, islands_out: NDArray) -> None:
    stack[0], islands_out[seed], pending = seed, seed, 1
    while pending:
        pending -= 1
        for neighbour in neighbours[stack[pending]]:
            if neighbour != WALL and islands_out[neighbour] < 0:
                stack[pending], islands_out[neighbour] = neighbour, seed
                pending += 1


@compiled
def _label_islands(neighbours: NDArray, stack: NDArray, islands_out: NDArray) -> None:
    for seed in range(len(neighbours)):
        if islands_out[seed] < 0:
            _flood(neighbours, seed, stack, islands_out)
