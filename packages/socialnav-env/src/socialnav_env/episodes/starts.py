"""Where a generated episode may start in a scan: on a floor, and not on furniture or the roof."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from socialnav_env.episodes.view_points import STOREY_M
from socialnav_env.scenes.categories import CATEGORY_IDS
from socialnav_env.scenes.mesh import Mesh, area_vectors, sample_surface
from socialnav_env.scenes.navigation.islands import Islands
from socialnav_env.scenes.navigation.navmesh import Navmesh

FURNITURE = (
    "bathtub", "bed", "cabinet", "chair", "chest_of_drawers", "counter", "cushion", "furniture",
    "gym_equipment", "seating", "shelving", "sofa", "stool", "table",
)  # fmt: skip
_VOXEL_M = np.array([0.1, 0.2, 0.1])
_SAMPLES_PER_M2 = 1000


class StartArea(NamedTuple):
    """The area in which ObjectNav episodes may start."""

    is_floor: NDArray[np.bool_]  # for each polygon
    furniture: NDArray[np.int64]  # sorted ids of the voxels that hold furniture's level surfaces

    def holds(self, spots: NDArray) -> NDArray[np.bool_]:
        """Whether each SPOT is inside. A navmesh can climb a low bed, so voxels are checked too."""
        near = spots["position"] + np.array([[[0, -0.2, 0]], [[0, 0, 0]], [[0, 0.2, 0]]])
        voxels = _voxels(near)
        is_covered = np.searchsorted(self.furniture, voxels, "right") > np.searchsorted(
            self.furniture, voxels
        )
        return self.is_floor[spots["polygon"]] & ~is_covered.any(axis=0)


def find_start_area(navmesh: Navmesh, mesh: Mesh) -> StartArea:
    islands = Islands(navmesh)
    is_floor = ~(islands.furniture() | islands.roofs(mesh.corners))[islands.owners]
    corners = mesh.corners[np.isin(mesh.categories, [CATEGORY_IDS[name] for name in FURNITURE])]
    vectors = area_vectors(corners)
    is_level = abs(vectors[:, 1]) > 0.7 * np.linalg.norm(vectors, axis=1)
    if not is_level.any():
        return StartArea(is_floor, np.zeros(0, np.int64))
    count = min(int(abs(vectors[is_level, 1]).sum() * _SAMPLES_PER_M2) + 1, 2_000_000)
    return StartArea(is_floor, np.unique(_voxels(sample_surface(corners[is_level], count)[0])))


def main_island(navmesh: Navmesh) -> NDArray:
    """The polygon range (start, stop) of the largest island on the lowest storey, for PointNav."""
    islands = Islands(navmesh)
    areas = np.where(islands.furniture(), 0, islands.areas)
    is_big = areas >= areas.max() / 4
    is_low = islands.heights < islands.heights[is_big].min(initial=np.inf) + STOREY_M
    return islands.spans[np.argmax(areas * is_low)]


def _voxels(points: NDArray) -> NDArray[np.int64]:
    """The voxel id of each of (..., 3) points."""
    return np.floor(points / _VOXEL_M).astype(np.int64) @ np.array([2**42, 2**21, 1])
