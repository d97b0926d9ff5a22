"""Telling a navmesh's floors from its roofs and the tops of its furniture."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from socialnav_env.scenes.mesh import sample_surface
from socialnav_env.scenes.navigation.navmesh import MAX_CORNERS, WALL, Navmesh

LOWEST_ROOF_M = 1.8  # above the ground
FURNITURE_HEIGHTS_M = (0.25, 2.2)  # above the floor beside it
LARGEST_FURNITURE_M2 = 20
_BESIDE_M = 1.0


class Islands:
    """A navmesh's connected components. Arrays have one row for each island."""

    def __init__(self, navmesh: Navmesh) -> None:
        self._navmesh = navmesh
        polygons = navmesh.polygons
        self.spans, owners = np.unique(polygons["island"], axis=0, return_inverse=True)
        self.owners = owners.ravel()  # of polygons
        self.areas = np.add.reduceat(polygons["area"], self.spans[:, 0])
        self.heights = np.minimum.reduceat(polygons["low"][:, 1], self.spans[:, 0])  # the lowest

    def _outline(self) -> tuple[NDArray, NDArray]:
        """Points about 20 cm apart round every island, and each one's island."""
        polygons = self._navmesh.polygons
        is_edge = np.arange(MAX_CORNERS) < polygons["count"][:, None]
        rows, edges = np.nonzero(is_edge & (polygons["neighbours"] == WALL))
        starts, ends = polygons["corners"][rows, edges], polygons["corners"][rows, edges + 1]
        counts = (np.linalg.norm(ends - starts, axis=1) / 0.2).clip(0, 1000).astype(int) + 1
        each = np.repeat(np.arange(len(rows)), counts)
        shares = (np.arange(len(each)) - (np.cumsum(counts) - counts)[each]) / counts[each]
        return starts[each] + shares[:, None] * (ends - starts)[each], self.owners[rows[each]]

    def furniture(self) -> NDArray[np.bool_]:
        """Whether each is small, and stands a little above another that is beside it."""
        low, high = FURNITURE_HEIGHTS_M
        is_small = self.areas <= LARGEST_FURNITURE_M2
        is_furniture = np.zeros(len(self.spans), bool)
        if not (is_small & (self.heights > self.heights.min() + low)).any():
            return is_furniture
        points, owners = self._outline()
        for island in np.flatnonzero(is_small):
            drops = self.heights[island] - points[:, 1]
            is_floor = (
                (low < drops) & (drops < high) & (self.areas[owners] > self.areas[island] / 4)
            )
            share = _share_near(points[owners == island], points[is_floor], _BESIDE_M)
            is_furniture[island] = share > 0.2
        return is_furniture

    def roofs(self, corners: NDArray | None) -> NDArray[np.bool_]:
        """Whether each is high up, with no stairs to it, and has no walls or ceiling round it.

        Without the scene's triangles, a roof is the top island if it has more floor than the
        storey below, since it has no walls.
        """
        if corners is None:
            drops = self.heights[:, None] - self._navmesh.polygons["low"][:, 1]
            below = ((drops > LOWEST_ROOF_M) & (drops < 4.5)) @ self._navmesh.polygons["area"]
            is_top = self.heights > self.heights.max() - LOWEST_ROOF_M
            return is_top & (self.areas / 4 < below) & (below < self.areas)
        is_roof = self.heights > corners[..., 1].min() + LOWEST_ROOF_M
        if not is_roof.any():
            return is_roof
        (points, owners), surface = self._outline(), sample_surface(corners, 200_000)[0]
        for island in np.flatnonzero(is_roof):
            rises, outline = surface[:, 1] - self.heights[island], points[owners == island]
            is_open = _share_near(outline, surface[(rises > 1.2) & (rises < 5)], 0.6) < 0.4
            is_over = _share_near(outline, surface[rises < -LOWEST_ROOF_M / 2], _BESIDE_M) > 0.4
            is_roof[island] = is_open and is_over
        return is_roof

    def without(self, is_dropped: NDArray[np.bool_]) -> Navmesh:
        """The navmesh of the other islands."""
        is_kept = ~is_dropped[self.owners]
        numbers, polygons = np.append(0, np.cumsum(is_kept)), self._navmesh.polygons[is_kept]
        neighbours = polygons["neighbours"]
        polygons["neighbours"] = np.where(neighbours == WALL, WALL, numbers[neighbours])
        polygons["island"] = numbers[polygons["island"]]
        polygons["area_before"] = np.cumsum(polygons["area"], dtype=float) - polygons["area"]
        return replace(self._navmesh, polygons=polygons)


def _share_near(points: NDArray, others: NDArray, reach: float) -> float:
    """The share of `points` within `reach` of `others`, seen from above."""
    from scipy.spatial import KDTree  # imported lazily, since it takes a second

    low, high = points.min(axis=0)[::2] - reach, points.max(axis=0)[::2] + reach
    others = others[((others[:, ::2] > low) & (others[:, ::2] < high)).all(axis=1)]
    gaps = KDTree(others[:, ::2]).query(points[:, ::2], distance_upper_bound=reach)[0]
    return float(np.isfinite(gaps).mean())
