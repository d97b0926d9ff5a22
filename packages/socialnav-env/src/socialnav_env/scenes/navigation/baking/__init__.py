"""A navmesh from any triangles, by Recast's method and at Habitat's settings."""

import numpy as np
from numpy.typing import NDArray

from socialnav_env.scenes.mesh import Mesh, area_vectors
from socialnav_env.scenes.navigation.baking.floor import find_floor
from socialnav_env.scenes.navigation.baking.outlines import cut_into_polygons
from socialnav_env.scenes.navigation.baking.voxels import voxelise
from socialnav_env.scenes.navigation.islands import Islands
from socialnav_env.scenes.navigation.navmesh import Navmesh, NoFloorError, make_navmesh


def bake_navmesh(corners: NDArray, radius: float, height: float) -> Navmesh:
    """Where an upright cylinder can stand on (triangles, 3, 3), and how those places connect."""
    voxels, origin = voxelise(corners)
    floor = find_floor(voxels, radius, height)
    if not len(floor.cells):
        raise _no_floor(radius, height)
    vertices, loops = cut_into_polygons(floor)
    return make_navmesh(vertices + origin, loops, radius, height)


def bake_mesh(mesh: Mesh, radius: float, height: float) -> Navmesh:
    """As `bake_navmesh`, but either side of a two-sided triangle is floor, unless it is a roof."""
    if not mesh.is_two_sided.any():
        return bake_navmesh(mesh.corners, radius, height)
    is_down = mesh.is_two_sided & (area_vectors(mesh.corners)[:, 1] < 0)
    corners = np.where(is_down[:, None, None], mesh.corners[:, ::-1], mesh.corners)
    islands = Islands(bake_navmesh(corners, radius, height))
    if (is_roof := islands.roofs(corners)).all():
        raise _no_floor(radius, height)
    return islands.without(is_roof)


def _no_floor(radius: float, height: float) -> NoFloorError:
    return NoFloorError(
        f"there is no square metre of floor for a walker of radius {radius:g} m and {height:g} m "
        "tall. `socialnav scenes show` draws the scene: fill any hole in its floor, set scene_up "
        "if it is on its side, or set scene_scale if it is not in metres"
    )
