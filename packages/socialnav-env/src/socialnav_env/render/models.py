"""Meshes in the form that the render kernels read."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image as Pillow

from socialnav_env.render.bvh import NODE, build_bvh
from socialnav_env.runtime.arena import Arena
from socialnav_env.scenes.mesh import Image, Mesh

TRIANGLE_BITS = 24
MAX_TRIANGLES = 2**TRIANGLE_BITS
MIP_LEVELS = 9
MAX_TEXTURE_SIDE = 8192

TRIANGLE = np.dtype([("a", "f4", 3), ("b", "f4", 3), ("c", "f4", 3)])
LABEL = np.dtype([("instance", "i4"), ("category", "u1")], align=True)
SURFACE = np.dtype([("uvs", "f4", (3, 2)), ("texture", "i4"), ("colours", "u1", (3, 3))], True)
MIP = np.dtype([("start", "i8"), ("width_bits", "i4"), ("height_bits", "i4")])
MODEL = np.dtype([(name, "i8") for name in ("nodes", "triangles", "mips")])  # arena starts

_WHITE = np.full((1, 1, 3), 255, np.uint8)


class Model(NamedTuple):
    """One mesh, with its triangles in the order of its hierarchy's leaves."""

    nodes: NDArray
    triangles: NDArray
    labels: NDArray
    surfaces: NDArray
    textures: tuple[Image, ...]


def bake_model(mesh: Mesh) -> Model:
    if not 0 < len(mesh) < MAX_TRIANGLES:
        raise ValueError(f"a mesh needs 1 to {MAX_TRIANGLES - 1:,} triangles, not {len(mesh):,}")
    nodes, order = build_bvh(mesh.corners)
    mesh = mesh.select(order)
    labels, surfaces = np.zeros(len(mesh), LABEL), np.zeros(len(mesh), SURFACE)
    labels["instance"], labels["category"] = mesh.instances, mesh.categories
    surfaces["uvs"], surfaces["colours"] = mesh.uvs, mesh.colours
    surfaces["texture"] = mesh.texture_ids + 1  # NO_TEXTURE becomes plain white
    triangles = mesh.corners.reshape(-1, 9).view(TRIANGLE)[:, 0]
    return Model(nodes, triangles, labels, surfaces, mesh.textures)


class Models(NamedTuple):
    """Every resident model, end to end."""

    nodes: NDArray
    triangles: NDArray
    labels: NDArray  # in step with `triangles`
    surfaces: NDArray  # in step with `triangles`
    mips: NDArray  # MIP_LEVELS for each texture
    texels: NDArray[np.uint32]  # red in the lowest byte


class _TextureSet:
    def __init__(self, images: tuple[Image, ...], mips: int, texels: int) -> None:
        self.images = images  # held so that no other tuple can take its id
        self.mips, self.texels = mips, texels
        self.users = 0


class ModelStore:
    """Holds the resident meshes. `add` returns a MODEL record, by which kernels find one."""

    def __init__(self, textured: bool = True) -> None:
        self._textured = textured
        dtypes = (NODE, TRIANGLE, LABEL, SURFACE, MIP, np.uint32)
        self._arenas = dict(zip(Models._fields, map(Arena, dtypes), strict=True))
        self._texture_sets: dict[int, _TextureSet] = {}

    @property
    def arrays(self) -> Models:
        return Models(*(arena.array for arena in self._arenas.values()))

    @property
    def used_bytes(self) -> int:
        return sum(arena.used_bytes for arena in self._arenas.values())

    def add(self, model: Model) -> NDArray:
        handle = np.zeros((), MODEL)
        handle["nodes"] = self._arenas["nodes"].add(model.nodes)
        handle["triangles"] = self._arenas["triangles"].add(model.triangles)
        self._arenas["labels"].add(model.labels)
        if self._textured:
            self._arenas["surfaces"].add(model.surfaces)
            handle["mips"] = self._share_textures(model.textures)
        return handle

    def remove(self, handle: NDArray) -> None:
        self._arenas["nodes"].remove(int(handle["nodes"]))
        for name in ("triangles", "labels", "surfaces")[: 2 + self._textured]:
            self._arenas[name].remove(int(handle["triangles"]))
        for key, textures in list(self._texture_sets.items()):
            textures.users -= textures.mips == int(handle["mips"])
            if not textures.users:
                self._arenas["mips"].remove(textures.mips)
                self._arenas["texels"].remove(textures.texels)
                del self._texture_sets[key]

    def _share_textures(self, images: tuple[Image, ...]) -> int:
        if id(images) not in self._texture_sets:
            levels = [level for image in (_WHITE, *images) for level in _mipmap(image)]
            texels = self._arenas["texels"].add(np.concatenate([lv.ravel() for lv in levels]))
            mips = np.zeros(len(levels), MIP)
            mips["start"] = np.cumsum([texels] + [level.size for level in levels[:-1]])
            mips["height_bits"], mips["width_bits"] = np.log2([lv.shape for lv in levels]).T
            self._texture_sets[id(images)] = _TextureSet(
                images, self._arenas["mips"].add(mips), texels
            )
        textures = self._texture_sets[id(images)]
        textures.users += 1
        return textures.mips


def _mipmap(image: Image) -> list[NDArray[np.uint32]]:
    """Ever smaller copies. Their sides are powers of two, so that a bit mask wraps them."""
    level = Pillow.fromarray(image).convert("RGBX")
    width, height = (min(1 << (side - 1).bit_length(), MAX_TEXTURE_SIDE) for side in level.size)
    level = level.resize((width, height), Pillow.Resampling.BILINEAR)
    levels = []
    for _ in range(MIP_LEVELS):
        levels.append(np.asarray(level).view(np.uint32)[..., 0])
        level = level.reduce(2)
    return levels
