"""A building from a grid of free cells: a floor, a ceiling, and a wall wherever the floor ends."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray
from scipy import ndimage

from socialnav_env.scenes.categories import CATEGORY_IDS
from socialnav_env.scenes.contents import SceneObject
from socialnav_env.scenes.mesh import Mesh, area_vectors, unlabelled_mesh
from socialnav_env.scenes.navigation.navmesh import Navmesh, flat_navmesh
from socialnav_env.scenes.textures import TEXTURE_IDS, texture_library

WALL_HEIGHT_M = 2.5
LARGEST_SPECK_M = 0.075  # in a coarser map, one cell can be a post
MOST_CORNERS = 200_000  # of the free cells' outlines
LEAST_ISLAND_M2 = 1.0
OUTLINE_ERROR_M = 0.03  # by which the navmesh's outline may be straightened
_ADVICE = "check 'resolution' and 'negate'"
# By instance, from 1: the category, its texture, the metres in which that repeats, and its tint.
_SURFACES = (
    ("floor", "tiles", 2.4, (205, 200, 190)),
    ("ceiling", "plaster", 2.0, (245, 245, 242)),
    ("wall", "plaster", 2.0, (238, 234, 224)),
)
OBJECTS = tuple(
    SceneObject(instance, name, -1, (0, 0, 0)) for instance, (name, *_) in enumerate(_SURFACES, 1)
)


def find_speckle(is_free: NDArray[np.bool_], resolution: float) -> NDArray[np.bool_]:
    """A mask of noise cells: up to three non-free cells near each other, with none touching.

    Two cells side by side can be a shelf's leg, and a longer dotted line can be a wall.
    """
    if resolution > LARGEST_SPECK_M:
        return np.zeros_like(is_free)
    is_blocked, around = ~is_free, np.ones((3, 3), np.uint8)
    neighbours = ndimage.convolve(is_blocked.view(np.uint8), around, mode="constant", cval=1)
    groups = ndimage.label(neighbours, around)[0][is_blocked]
    is_noise = (np.bincount(groups) <= 3) & (np.bincount(groups, neighbours[is_blocked] > 1) == 0)
    speckle = np.zeros_like(is_free)
    speckle[is_blocked] = is_noise[groups]
    return speckle


def outline_floor(is_free: NDArray[np.bool_], resolution: float, origin: tuple[float, ...]) -> Any:
    """The free cells as shapely polygons in the world's (x, z), which is the map's (x, -y).

    `origin` is the x, y and yaw of the outer corner of cell (0, 0). Specks of floor are left out.
    """
    pieces = ndimage.label(is_free)[0]
    is_large = np.bincount(pieces.ravel()) * resolution**2 >= LEAST_ISLAND_M2
    cells = np.pad(is_free & is_large[pieces], 1).view(np.int8)
    sides = np.concatenate([_straight_runs(cells), _straight_runs(cells.T)[..., ::-1]])
    if not len(sides):
        raise ValueError(f"there is no square metre of floor; {_ADVICE}")
    if len(sides) > MOST_CORNERS:
        raise ValueError(
            f"its walls have {len(sides):,} corners, and the most is {MOST_CORNERS:,}; clean the "
            "image of noise, or save it at a coarser resolution"
        )
    faces = shapely.get_parts(shapely.polygonize(shapely.linestrings(sides)))
    columns, rows = shapely.get_coordinates(shapely.point_on_surface(faces)).astype(int).T
    x, y, yaw = origin
    cos, sin = resolution * math.cos(yaw), resolution * math.sin(yaw)
    turn = np.array([[cos, -sin], [-sin, -cos]])
    floor = shapely.multipolygons(faces[cells[rows + 1, columns + 1] > 0])
    return shapely.transform(floor, lambda points: points @ turn + (x, -y))


def _straight_runs(cells: NDArray) -> NDArray:
    """(runs, 2, 2) ends, as (column, row), of the borders between rows of a padded grid."""
    borders = np.diff(cells, axis=0)
    rows, columns = np.nonzero(np.diff(borders, axis=1))
    is_start = borders[rows, columns + 1] != 0
    points = np.stack([columns, rows], axis=1).astype(float)
    return np.stack([points[is_start], points[np.flatnonzero(is_start) + 1]], axis=1)


def floor_navmesh(floor: Any, radius: float, height: float) -> Navmesh:
    """Where a walker's centre can be, at y = 0."""
    inside = floor.buffer(-radius - OUTLINE_ERROR_M / 2, quad_segs=4)
    parts = shapely.get_parts(inside.simplify(OUTLINE_ERROR_M))
    parts = parts[shapely.area(parts) >= LEAST_ISLAND_M2]
    if not len(parts):
        raise ValueError(
            f"there is no square metre of floor for a walker of radius {radius:g} m; {_ADVICE}"
        )
    return flat_navmesh(shapely.multipolygons(parts), radius, height)


def extrude(floor: Any) -> Mesh:
    """Labelled and textured triangles that face into the rooms."""
    rings = shapely.get_rings(shapely.get_parts(shapely.orient_polygons(floor)))
    points, owners = shapely.get_coordinates(rings, return_index=True)
    ends = np.stack([points[:-1], points[1:]], axis=1)[owners[:-1] == owners[1:]]
    low, high = np.insert(ends, 1, 0, axis=2), np.insert(ends, 1, WALL_HEIGHT_M, axis=2)
    corners = low[:, 0], low[:, 1], high[:, 1], low[:, 0], high[:, 1], high[:, 0]
    walls = np.stack(corners, axis=1).reshape(-1, 3, 3)

    # Walls hide where the floor ends, so it can have a simpler outline a little beyond them.
    slab = floor.simplify(0.1).buffer(0.22, join_style="mitre", mitre_limit=2).simplify(0.1)
    flat = shapely.get_coordinates(shapely.constrained_delaunay_triangles(slab))
    ground = np.insert(flat.reshape(-1, 4, 2)[:, :3], 1, 0, axis=2)
    is_down = area_vectors(ground)[:, 1] < 0
    ground[is_down] = ground[is_down, ::-1]
    ceiling = ground[:, ::-1] + (0, WALL_HEIGHT_M, 0)
    return Mesh.join(
        [_finish(each, number) for number, each in enumerate((ground, ceiling, walls))]
    )


def _finish(corners: NDArray, number: int) -> Mesh:
    """Texture and label triangles, with some side lighting so that corners show in `rgb`."""
    category, texture, repeat_m, tint = _SURFACES[number]
    normals = area_vectors(corners)
    normals /= np.linalg.norm(normals, axis=1, keepdims=True).clip(min=1e-20)
    light = np.where(abs(normals[:, 1]) > 0.5, 1, 0.82 + normals @ (0.13, 0, 0.07))
    colours = (light[:, None, None] * np.tile(tint, (3, 1))).astype(np.uint8)
    x, y, z = np.moveaxis(corners, 2, 0)
    uvs = np.stack([x + z, y] if category == "wall" else [x, z], axis=2) / repeat_m
    mesh = unlabelled_mesh(corners, uvs, colours)
    mesh.texture_ids[:], mesh.categories[:] = TEXTURE_IDS[texture], CATEGORY_IDS[category]
    mesh.instances[:] = number + 1
    return replace(mesh, textures=texture_library())
