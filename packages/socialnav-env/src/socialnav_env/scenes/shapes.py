"""Primitives to model furniture and people with.

A shape is one array (CHANNELS, corners), three corners to a triangle, so that joining shapes is
one concatenation and each channel of a whole house is contiguous.
"""

import math
from collections.abc import Sequence
from functools import cache, lru_cache
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from socialnav_env.scenes.mesh import NO_TEXTURE, Mesh
from socialnav_env.scenes.textures import TEXTURE_IDS, texture_library
from socialnav_env.scenes.textures.canvas import rgb

Shape = NDArray[np.float32]
Span = tuple[float, float]
Vector = Sequence[float]

X, Y, Z = 0, 1, 2
POSITION, NORMAL, UV, COLOUR = slice(0, 3), slice(3, 6), slice(6, 8), slice(8, 11)
TEXTURE, TINT, PART = 11, 12, 13
CHANNELS = 14

# The corners of a quad's two triangles, as steps to the right and upwards.
QUAD_RIGHT = np.array([0, 1, 1, 0, 1, 0])
QUAD_UP = np.array([0, 0, 1, 0, 1, 1])
_UP = np.array([[0], [1], [0]], np.float32)


class Material(NamedTuple):
    """A surface's colour and texture."""

    colour: int = 0xFFFFFF
    texture: str | None = None
    repeat_m: float | None = None  # with None, the image is stretched once over the shape
    tint: int = 0  # which of its surroundings' colours multiplies `colour`; 0 is none


@cache
def _finish(material: Material) -> NDArray:
    """The channels from COLOUR on, as a column."""
    texture = NO_TEXTURE if material.texture is None else TEXTURE_IDS[material.texture]
    return np.array([*rgb(material.colour), texture, material.tint, 0], np.float32)[:, None]


def surface(
    positions: NDArray, normals: ArrayLike, material: Material, uvs: ArrayLike = 0
) -> Shape:
    """Triangles from (3, corners) positions. A repeating texture is projected along the normals."""
    shape = np.empty((CHANNELS, positions.shape[1]), np.float32)
    shape[POSITION], shape[NORMAL], shape[COLOUR.start :] = positions, normals, _finish(material)
    if material.repeat_m is None:
        shape[UV] = uvs
    else:
        facing = np.abs(shape[NORMAL, 0::3] + shape[NORMAL, 1::3] + shape[NORMAL, 2::3])
        axis = facing.argmax(axis=0).repeat(3)
        shape[UV] = (
            np.where(axis == X, positions[Z], positions[X]),
            np.where(axis == Y, positions[Z], -positions[Y]),
        )
        shape[UV] /= material.repeat_m
    return shape


def join(shapes: Sequence[Shape]) -> Shape:
    return np.concatenate(shapes, axis=1)


def moved(shape: Shape, x: float = 0, y: float = 0, z: float = 0) -> Shape:
    shape = shape.copy()
    shape[POSITION] += np.array([[x], [y], [z]], np.float32)
    return shape


def turned(shape: Shape, axis: int, angle_rad: ArrayLike) -> Shape:
    """Rotated about an axis through the origin, by one angle or by one for each corner."""
    result = shape.copy()
    turn(result, axis, np.cos(angle_rad, dtype=np.float32), np.sin(angle_rad, dtype=np.float32))
    return result


def turn(shape: Shape, axis: int, cos: NDArray, sin: NDArray) -> None:
    """As `turned`, in place."""
    first = shape[(axis + 1) % 3 : NORMAL.stop : 3]
    second = shape[(axis + 2) % 3 : NORMAL.stop : 3]
    from_first, from_second = first * sin, second * sin
    first *= cos
    first -= from_second
    second *= cos
    second += from_first


def two_sided(shape: Shape) -> Shape:
    back = shape[:, ::-1].copy()
    back[NORMAL] *= -1
    return join([shape, back])


def about(width: float, centre: float = 0) -> Span:
    """The interval of this width around `centre`."""
    return centre - width / 2, centre + width / 2


@cache
def _cube(bevelled: bool) -> tuple[NDArray, NDArray]:
    """For each corner of each triangle, the signs of its cube corner and the normal of its face."""
    axes = np.eye(3)
    polygons = []
    for axis, sign in product(range(3), (-1, 1)):
        normal, right, up = sign * axes[axis], axes[axis - 2], axes[axis - 1]
        ring = ((-1, -1), (1, -1), (1, 1), (-1, 1))
        polygons.append([(normal + a * right + b * up, normal) for a, b in ring])
    if bevelled:
        for axis, a, b in product(range(3), (-1, 1), (-1, 1)):
            one, other = a * axes[axis - 2], b * axes[axis - 1]
            ring_of_edge = ((-1, one), (1, one), (1, other), (-1, other))
            polygons.append([(one + other + end * axes[axis], face) for end, face in ring_of_edge])
        for signs in np.array(list(product((-1, 1), repeat=3))):
            polygons.append([(signs, signs * axis) for axis in axes])
    fans = [(ring[0], *pair) for ring in polygons for pair in pairwise(ring[1:])]
    triangles = np.array(fans)  # (triangles, corner, signs or normal, 3)
    a, b, c = triangles.sum(axis=2).transpose(1, 0, 2)
    inward = (np.cross(b - a, c - a) * a).sum(axis=1) < 0
    triangles[inward] = triangles[inward, ::-1]
    signs, normals = triangles.reshape(-1, 2, 3).transpose(1, 2, 0)
    return signs, normals


def box(x: Span, y: Span, z: Span, material: Material, bevel: float = 0) -> Shape:
    """A box. A bevel is shaded smoothly, so it looks rounded."""
    signs, normals = _cube(bevel > 0)
    ends = np.array([x, y, z])
    positions = np.where(signs < 0, ends[:, :1], ends[:, 1:])
    if bevel:
        positions = positions + bevel * (normals - signs)
    return surface(positions, normals, material, (1 + signs[:2] * [[1], [-1]]) / 2)


def panel(x: Span, y: Span, z: float, material: Material) -> Shape:
    """An upright rectangle that faces +Z."""
    positions = np.array([np.take(x, QUAD_RIGHT), np.take(y, QUAD_UP), [z] * 6])
    return surface(positions, [[0], [0], [1]], material, (QUAD_RIGHT, 1 - QUAD_UP))


@cache
def lattice(columns: int, rows: int) -> tuple[NDArray, NDArray]:
    """The column and row of each corner of the triangles that fill a grid of quads."""
    row, column = np.indices((rows, columns)).reshape(2, -1, 1)
    return (column + QUAD_RIGHT).ravel(), (row + QUAD_UP).ravel()


def sheet(x: Span, y: float, z: Span, material: Material, cell_m: float = math.inf) -> Shape:
    """A level rectangle that faces up, cut into cells so that light can vary across it."""
    width, depth = x[1] - x[0], z[1] - z[0]
    columns, rows = max(1, round(width / cell_m)), max(1, round(depth / cell_m))
    uvs = _sheet_uvs(columns, rows)
    positions = np.empty((3, uvs.shape[1]))
    positions[X], positions[Y], positions[Z] = x[0] + uvs[0] * width, y, z[0] + uvs[1] * depth
    if material.repeat_m is None:
        return surface(positions, _UP, material, uvs)
    uvs = positions[::2].astype(np.float32) / material.repeat_m
    return surface(positions, _UP, material._replace(repeat_m=None), uvs)


@cache
def _sheet_uvs(columns: int, rows: int) -> NDArray:
    column, row = lattice(columns, rows)
    return np.array([column / columns, 1 - row / rows])


def lathe(
    profile: Sequence[Span],
    material: Material,
    sides: int = 10,
    at: Vector = (0, 0, 0),
    stretch: Span = (1, 1),
    squareness: float = 0,
) -> Shape:
    """A (radius, height) profile, drawn up the outside, spun about Y and stretched in X and Z.

    The cross-section goes from an ellipse towards a rectangle as `squareness` goes from 0 to 1.
    """
    positions, normals, uvs = _spun(tuple(profile), sides, stretch, squareness)
    return surface(positions + np.array(at)[:, None], normals, material, uvs)


@lru_cache(maxsize=256)
def _spun(
    profile: tuple[Span, ...], sides: int, stretch: Span, squareness: float
) -> tuple[NDArray, NDArray, NDArray]:
    """Positions, normals and UVs, which many variants of a piece share."""
    radii, heights = np.array(profile, float).T
    slopes = np.array([np.diff(heights) / max(stretch), -np.diff(radii)])  # (out or up, segments)
    slopes /= np.hypot(*slopes)
    smooth = (slopes[:, 1:] * slopes[:, :-1]).sum(axis=0) > 0.4
    end_slopes = np.array([slopes, slopes])  # at the start and at the end of each segment
    end_slopes[0, :, 1:] += smooth * slopes[:, :-1]
    end_slopes[1, :, :-1] += smooth * slopes[:, 1:]

    side, ring = lattice(sides, len(radii) - 1)
    segment = np.arange(len(ring)) // (6 * sides)
    has_area = np.array([radii[:-1], radii[1:]]).T.repeat(sides, axis=0).repeat(3) > 0
    side, ring, segment = side[has_area], ring[has_area], segment[has_area]

    around = (side + 0.5) / sides
    circle = -np.array([np.sin(2 * np.pi * around), np.cos(2 * np.pi * around)])
    outline = circle / np.abs(circle).max(axis=0) ** squareness
    x, z = outline * radii[ring] * np.array(stretch)[:, None]
    out, up = end_slopes[ring - segment, :, segment].T
    normals = np.array([out * circle[0], up, out * circle[1]]) / np.hypot(out, up)
    down = (heights.max() - heights[ring]) / (np.ptp(heights) or 1)
    return np.array([x, heights[ring], z]), normals, np.array([around, down])


def drum(
    radius: float, y: Span, material: Material, sides: int = 10, at: Vector = (0, 0, 0)
) -> Shape:
    """An upright cylinder with both ends closed."""
    return lathe([(0, y[0]), (radius, y[0]), (radius, y[1]), (0, y[1])], material, sides, at)


def ball(centre: Vector, radii: Vector, material: Material, sides: int = 8) -> Shape:
    angles = np.linspace(0, np.pi, sides // 2 + 1)
    profile = [(round(math.sin(angle), 6), -radii[1] * math.cos(angle)) for angle in angles]
    return lathe(profile, material, sides, centre, (radii[0], radii[2]))


def rod(start: Vector, end: Vector, radius: float, material: Material, taper: float = 1) -> Shape:
    """A four-sided, open tube, shaded as a round one. `taper` scales its radius at `end`."""
    x, y, z = (b - a for a, b in zip(start, end, strict=True))
    shape = _tube(material, taper).copy()
    shape[POSITION] *= np.array([[radius], [math.hypot(x, y, z)], [radius]], np.float32)
    shape[UV] *= 0.1
    leaning = turned(shape, X, math.atan2(math.hypot(x, z), y))
    return moved(turned(leaning, Y, math.atan2(x, z)), *start)


@cache
def _tube(material: Material, taper: float) -> Shape:
    return lathe([(1, 0), (taper, 1)], material, sides=4, squareness=0.5)


def to_mesh(shape: Shape, categories: NDArray, instances: NDArray) -> Mesh:
    """The mesh of a shape whose colours are already lit, given each triangle's labels."""

    def by_triangle(channels: NDArray) -> NDArray:
        return np.stack(list(channels), axis=-1).reshape(-1, 3, len(channels))

    return Mesh(
        corners=by_triangle(shape[POSITION]),
        uvs=by_triangle(shape[UV]),
        colours=by_triangle(np.minimum(shape[COLOUR] * 255, 255).astype(np.uint8)),
        texture_ids=shape[TEXTURE, ::3].astype(np.int32),
        categories=categories.astype(np.uint8),
        instances=instances.astype(np.int32),
        textures=texture_library(),
    )
