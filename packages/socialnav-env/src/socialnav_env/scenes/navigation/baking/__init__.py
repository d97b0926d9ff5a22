"""A navmesh from any triangles, by Recast's method and at Habitat's settings."""

from numpy.typing import NDArray

from socialnav_env.scenes.navigation.baking.floor import find_floor
from socialnav_env.scenes.navigation.baking.outlines import cut_into_polygons
from socialnav_env.scenes.navigation.baking.voxels import voxelise
from socialnav_env.scenes.navigation.navmesh import Navmesh, make_navmesh


def bake_navmesh(corners: NDArray, radius: float, height: float) -> Navmesh:
    """Where an upright cylinder can stand on (triangles, 3, 3), and how those places connect."""
    voxels, origin = voxelise(corners)
    floor = find_floor(voxels, radius, height)
    if not len(floor.cells):
        raise ValueError(
            f"there is no square metre of floor for a walker of radius {radius:g} m and "
            f"{height:g} m tall; check that the mesh is in metres, and set scene_up if it is on "
            "its side"
        )
    vertices, loops = cut_into_polygons(floor)
    return make_navmesh(vertices + origin, loops, radius, height)
