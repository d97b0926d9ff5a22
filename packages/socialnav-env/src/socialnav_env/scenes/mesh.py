"""Textured, labelled triangles: all that the renderer knows of a scene or a person.

The frame is Habitat's throughout the project: right-handed, metres, Y up. A yaw of zero faces
−Z, and yaw grows to the left.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace

import numpy as np
from numpy.typing import NDArray

from socialnav_env.runtime.launch import run_in_slices

MAX_TRIANGLES = 10_000_000
TRIANGLES_AT_ONCE = 2**15  # so that temporary arrays stay in the processor's cache
NO_TEXTURE = -1
# Each quarter's corners as weights of the whole triangle's.
_QUARTERS = (np.eye(3, dtype=np.float32) / 2)[
    [
        [(0, 0), (0, 1), (0, 2)],
        [(0, 1), (1, 1), (1, 2)],
        [(0, 2), (1, 2), (2, 2)],
        [(0, 1), (1, 2), (0, 2)],
    ],
    :,
].sum(axis=2)

Image = NDArray[np.uint8]  # (height, width, 3)


@dataclass(frozen=True, eq=False)
class Mesh:
    """A triangle soup. A pixel's colour is the texel times the corners' colours; nothing is lit."""

    corners: NDArray[np.float32]  # (triangles, 3, 3), anticlockwise seen from the front
    uvs: NDArray[np.float32]  # (triangles, 3, 2); (0, 0) is the image's top left, and it repeats
    colours: NDArray[np.uint8]  # (triangles, 3, 3), RGB at each corner
    texture_ids: NDArray[np.int32]  # (triangles,), an index into `textures`, or NO_TEXTURE
    categories: NDArray[np.uint8]  # (triangles,), an index into CATEGORIES
    instances: NDArray[np.int32]  # (triangles,), the object's id
    textures: tuple[Image, ...] = ()  # meshes that hold the same tuple share it in memory
    # (triangles,), whether the back is drawn too. By default none is.
    is_two_sided: NDArray[np.bool_] = field(default_factory=lambda: np.zeros(0, bool))

    def __post_init__(self) -> None:
        if not len(self.is_two_sided):
            object.__setattr__(self, "is_two_sided", np.zeros(len(self), bool))

    def __len__(self) -> int:
        return len(self.corners)

    def arrays(self) -> dict[str, NDArray]:
        """The per-triangle arrays, by field name."""
        return {f.name: getattr(self, f.name) for f in fields(self) if f.name != "textures"}

    def select(self, triangles: NDArray) -> "Mesh":
        """The triangles picked by a mask or by indices."""
        return replace(self, **{name: array[triangles] for name, array in self.arrays().items()})

    def split(self, is_chosen: NDArray[np.bool_]) -> "Mesh":
        """The other triangles, then each chosen one as four."""
        owners = np.flatnonzero(is_chosen)
        pieces = self._pieces(owners.repeat(4), np.tile(_QUARTERS, (len(owners), 1, 1)))
        return Mesh.join([self.select(~is_chosen), pieces])

    def cut(self, values: NDArray) -> "Mesh":
        """The same surface, with an edge wherever `values`, (triangles, 3), pass through zero."""
        is_crossed = (values.min(axis=1) < 0) & (values.max(axis=1) > 0)
        owners = np.flatnonzero(is_crossed)
        is_positive = values[owners] > 0
        lone = (is_positive != (is_positive.sum(axis=1, keepdims=True) == 2)).argmax(axis=1)
        order = (lone[:, None] + np.arange(3)) % 3  # from the corner that is alone on its side
        a, b, c = np.eye(3, dtype=np.float32)[order.T]
        at_a, at_b, at_c = np.take_along_axis(values[owners], order, axis=1).T[..., None]
        ab, ac = a + (b - a) * at_a / (at_a - at_b), a + (c - a) * at_a / (at_a - at_c)
        weights = np.stack([a, ab, ac, ab, b, c, ab, c, ac], axis=1).astype(np.float32)
        pieces = self._pieces(owners.repeat(3), weights.reshape(-1, 3, 3))
        return Mesh.join([self.select(~is_crossed), pieces])

    def _pieces(self, owners: NDArray, weights: NDArray) -> "Mesh":
        """Triangles whose corners are weighted sums, (pieces, 3, 3), of their owners' corners."""
        whole = self.select(owners)
        corners, uvs, colours = (weights @ x for x in (whole.corners, whole.uvs, whole.colours))
        return replace(whole, corners=corners, uvs=uvs, colours=colours.round().astype(np.uint8))

    @staticmethod
    def join(meshes: Sequence["Mesh"]) -> "Mesh":
        """One mesh from several that share their textures."""
        if len(meshes) == 1:
            return meshes[0]
        joined = {
            name: np.concatenate([getattr(mesh, name) for mesh in meshes])
            for name in meshes[0].arrays()
        }
        return Mesh(**joined, textures=meshes[0].textures)


def unlabelled_mesh(
    corners: NDArray,
    uvs: NDArray | None = None,
    colours: NDArray | None = None,
    is_two_sided: bool = False,
) -> Mesh:
    """Triangles with no texture yet. `colours` are bytes for each corner, or one set for all."""
    count = len(corners)
    if colours is None:
        colours = np.full(3, 255, np.uint8)
    if colours.ndim == 1:
        colours = np.tile(colours, 3 * count).reshape(count, 3, len(colours))
    return Mesh(
        corners=corners.astype(np.float32, copy=False),
        uvs=np.zeros((count, 3, 2), np.float32) if uvs is None else uvs.astype("f4", copy=False),
        colours=colours,
        texture_ids=np.full(count, NO_TEXTURE, np.int32),
        categories=np.zeros(count, np.uint8),
        instances=np.zeros(count, np.int32),
        is_two_sided=np.full(count, is_two_sided),
    )


def at_corners(values: NDArray, faces: NDArray) -> NDArray:
    """`values[faces]`, for (vertices, n) values and (triangles, 3) valid indices."""
    values = np.ascontiguousarray(values)
    found = np.empty((*faces.shape, values.shape[1]), values.dtype)

    def gather(part: slice) -> None:
        values.take(faces[part], 0, found[part], "clip")  # other modes buffer the result

    run_in_slices(gather, len(faces), TRIANGLES_AT_ONCE)
    return found


def area_vectors(corners: NDArray) -> NDArray:
    """Each triangle's normal, as long as its area."""
    return np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]) / 2


def sample_surface(corners: NDArray, count: int) -> tuple[NDArray, NDArray, float]:
    """Points spread evenly over the triangles, their unit normals, and the whole area."""
    areas = np.empty(len(corners))

    def measure(part: slice) -> None:
        vectors = area_vectors(corners[part])
        areas[part] = np.sqrt(np.einsum("ij,ij->i", vectors, vectors, dtype=float)) + 1e-30

    run_in_slices(measure, len(corners), TRIANGLES_AT_ONCE)
    totals = np.cumsum(areas)
    picks = np.searchsorted(totals, (np.arange(count) + 0.5) / count * totals[-1])
    # A low-discrepancy sequence, so that consecutive samples lie far apart.
    u, v = np.arange(count) * np.array([[0.7548777], [0.5698403]]) % 1
    u, v = np.where(u + v > 1, (1 - u, 1 - v), (u, v))[..., None]
    a, b, c = corners[picks].swapaxes(0, 1)
    normals = area_vectors(corners[picks]) / areas[picks, None]
    return a + u * (b - a) + v * (c - a), normals, float(totals[-1])
