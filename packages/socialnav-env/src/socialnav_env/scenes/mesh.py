"""Textured, labelled triangles: all that the renderer knows of a scene or a person.

The frame is Habitat's throughout the project: right-handed, metres, Y up. A yaw of zero faces
−Z, and yaw grows to the left.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

import numpy as np
from numpy.typing import NDArray

MAX_TRIANGLES = 10_000_000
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
        pieces = self.select(np.flatnonzero(is_chosen).repeat(4))
        weights = np.tile(_QUARTERS, (len(pieces) // 4, 1, 1))
        corners, uvs, colours = (weights @ x for x in (pieces.corners, pieces.uvs, pieces.colours))
        pieces = replace(pieces, corners=corners, uvs=uvs, colours=colours.round().astype(np.uint8))
        return Mesh.join([self.select(~is_chosen), pieces])

    @staticmethod
    def join(meshes: Sequence["Mesh"]) -> "Mesh":
        """One mesh from several that share their textures."""
        joined = {
            name: np.concatenate([getattr(mesh, name) for mesh in meshes])
            for name in meshes[0].arrays()
        }
        return Mesh(**joined, textures=meshes[0].textures)
