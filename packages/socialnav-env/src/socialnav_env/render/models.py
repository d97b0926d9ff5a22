"""Meshes in the form that the render kernels read."""

from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray
from PIL import Image as Pillow

from socialnav_env.render.bvh import BRANCHES, NODE, build_bvh
from socialnav_env.render.ray_tree import FORK, TRIANGLE, RayTree
from socialnav_env.runtime.arena import Arena
from socialnav_env.runtime.jit import Record, compiled, i64, inlined
from socialnav_env.runtime.launch import run_in_slices
from socialnav_env.runtime.records import record_type
from socialnav_env.runtime.vectors import Vec
from socialnav_env.scenes.mesh import MAX_TRIANGLES, Image, Mesh

PLACE_BITS = 24  # bits of a triangle's index: its packet × BRANCHES + its branch
MIP_LEVELS = 9
LEAVES_AT_ONCE = 2**12  # that a thread packs
MAX_TEXTURE_SIDE = 8192

# A leaf's triangles, laid out for SIMD. Unused branches have no area.
PACKET = record_type(
    [
        ("corners", "f4", (3, 3, BRANCHES)),
        ("instances", "i4", BRANCHES),
        ("categories", "u1", BRANCHES),
        ("is_two_sided", "u1", BRANCHES),
    ]
)
SURFACES = record_type(
    [
        ("uvs", "f4", (2, 3, BRANCHES)),
        ("textures", "i4", BRANCHES),
        ("tints", "i4", BRANCHES),  # as a texel, if the corners' colours are alike; otherwise -1
        ("colours", "u1", (3, 3, BRANCHES)),
    ]
)
MIP = record_type([("start", "u4"), ("width_bits", "i4"), ("height_bits", "i4")])
# A model's start in each arena.
MODEL = record_type([(name, "i8") for name in ("nodes", "packets", "mips", "forks", "triangles")])

_PACKED = {"corners": "f4", "uvs": "f4", "colours": "u1", "texture_ids": "i4"}
_PACKED |= {"categories": "u1", "instances": "i4", "is_two_sided": "?"}
_WHITE = np.full((1, 1, 3), 255, np.uint8)


class Model(NamedTuple):
    """One mesh, with its triangles sorted into the leaves of its hierarchy."""

    nodes: NDArray
    packets: NDArray
    surfaces: NDArray  # one for each packet
    textures: tuple[Image, ...]
    ray_tree: RayTree | None = None


def bake_model(mesh: Mesh) -> Model:
    """Build a mesh's bounding volume hierarchy, and pack its triangles for the renderer."""
    if not 0 < len(mesh) <= MAX_TRIANGLES:
        raise ValueError(f"a mesh needs 1 to {MAX_TRIANGLES:,} triangles, not {len(mesh):,}")
    nodes, leaves = build_bvh(mesh.corners)
    if leaves.size >= 2**PLACE_BITS:
        raise ValueError(f"a mesh of {len(mesh):,} triangles is too scattered to draw; simplify it")
    packets, surfaces = np.empty(len(leaves), PACKET), np.empty(len(leaves), SURFACES)

    arrays = [np.require(getattr(mesh, name), kind, ("C", "W")) for name, kind in _PACKED.items()]

    def pack(part: slice) -> None:
        _pack(leaves[part], *arrays, packets[part], surfaces[part])  # type: ignore[call-arg]

    run_in_slices(pack, len(leaves), LEAVES_AT_ONCE)
    return Model(nodes, packets, surfaces, mesh.textures)


@compiled
def _pack(
    leaves: NDArray,
    corners: NDArray,
    uvs: NDArray,
    colours: NDArray,
    texture_ids: NDArray,
    categories: NDArray,
    instances: NDArray,
    is_two_sided: NDArray,
    packets_out: NDArray,
    surfaces_out: NDArray,
) -> None:
    for leaf in range(len(leaves)):
        packet, surfaces = packets_out[leaf], surfaces_out[leaf]
        for branch in range(BRANCHES):
            at, tint = leaves[leaf, branch], 0
            packet.instances[branch], packet.categories[branch] = instances[at], categories[at]
            packet.is_two_sided[branch] = is_two_sided[at]
            surfaces.textures[branch] = texture_ids[at] + 1  # NO_TEXTURE becomes plain white
            for corner in range(3):
                for axis in range(3):
                    packet.corners[corner, axis, branch] = corners[at, corner, axis] * (at >= 0)
                    surfaces.colours[axis, corner, branch] = colour = colours[at, corner, axis]
                    tint |= i64(colour) << 8 * axis if colour == colours[at, 0, axis] else -1
                for axis in range(2):
                    surfaces.uvs[axis, corner, branch] = uvs[at, corner, axis]
            surfaces.tints[branch] = tint


@inlined
def corner_of(packet: Record, corner: int, branch: int) -> Vec:
    corners = packet.corners
    return corners[corner, 0, branch], corners[corner, 1, branch], corners[corner, 2, branch]


class Models(NamedTuple):
    """The concatenated arrays of every loaded model."""

    nodes: NDArray
    packets: NDArray
    surfaces: NDArray  # one for each packet
    mips: NDArray  # MIP_LEVELS for each texture
    texels: NDArray[np.uint32]  # red in the lowest byte


class RayModels(NamedTuple):
    """`Models` in the layout that the ray caster reads."""

    forks: NDArray
    triangles: NDArray
    surfaces: NDArray
    mips: NDArray
    texels: NDArray[np.uint32]


class _TextureSet:
    def __init__(self, images: tuple[Image, ...], mips: int, texels: int) -> None:
        self.images = images  # keeps the tuple alive, so that its id() is not reused
        self.mips, self.texels = mips, texels
        self.users = 0


class ModelStore:
    """Holds the resident meshes. `add` returns a MODEL record, by which kernels find one."""

    def __init__(self, textured: bool = True) -> None:
        self._textured = textured
        dtypes: dict[str, DTypeLike] = {"nodes": NODE, "packets": PACKET, "surfaces": SURFACES}
        dtypes |= {"mips": MIP, "texels": np.uint32, "forks": FORK, "triangles": TRIANGLE}
        self.arenas = {name: Arena(dtype) for name, dtype in dtypes.items()}
        self._texture_sets: dict[int, _TextureSet] = {}

    @property
    def arrays(self) -> Models:
        return Models(*(self.arenas[name].array for name in Models._fields))

    @property
    def ray_arrays(self) -> RayModels:
        return RayModels(*(self.arenas[name].array for name in RayModels._fields))

    @property
    def used_bytes(self) -> int:
        images = (image for each in self._texture_sets.values() for image in each.images)
        return sum(a.used_bytes for a in self.arenas.values()) + sum(i.nbytes for i in images)

    def add(self, model: Model) -> NDArray:
        handle = np.zeros((), MODEL)
        handle["nodes"] = self.arenas["nodes"].add(model.nodes)
        handle["packets"] = self.arenas["packets"].add(model.packets)
        for name in RayTree._fields:
            tree = model.ray_tree
            handle[name] = self.arenas[name].add(getattr(tree, name)) if tree else -1
        if self._textured:
            self.arenas["surfaces"].add(model.surfaces)
            handle["mips"] = self._share_textures(model.textures)
        return handle

    def remove(self, handle: NDArray) -> None:
        self.arenas["nodes"].remove(int(handle["nodes"]))
        for name in RayTree._fields if handle["forks"] >= 0 else ():
            self.arenas[name].remove(int(handle[name]))
        for name in ("packets", "surfaces")[: 1 + self._textured]:
            self.arenas[name].remove(int(handle["packets"]))
        for key, textures in list(self._texture_sets.items()):
            textures.users -= textures.mips == int(handle["mips"])
            if not textures.users:
                self.arenas["mips"].remove(textures.mips)
                self.arenas["texels"].remove(textures.texels)
                del self._texture_sets[key]

    def _share_textures(self, images: tuple[Image, ...]) -> int:
        if id(images) not in self._texture_sets:
            levels = [level for image in (_WHITE, *images) for level in _mipmap(image)]
            texels = self.arenas["texels"].add(np.concatenate([lv.ravel() for lv in levels]))
            if texels + sum(level.size for level in levels) > 2**32:
                raise ValueError(
                    "the resident scenes have over 16 GiB of textures; lower open_scenes"
                )
            mips = np.zeros(len(levels), MIP)
            mips["start"] = np.cumsum([texels] + [level.size for level in levels[:-1]])
            mips["height_bits"], mips["width_bits"] = np.log2([lv.shape for lv in levels]).T
            self._texture_sets[id(images)] = _TextureSet(
                images, self.arenas["mips"].add(mips), texels
            )
        textures = self._texture_sets[id(images)]
        textures.users += 1
        return textures.mips


def _mipmap(image: Image) -> list[NDArray[np.uint32]]:
    """The mip levels. Their sides are powers of two, so that a bit mask wraps coordinates."""
    level = Pillow.fromarray(image).convert("RGBX")
    width, height = (min(1 << (side - 1).bit_length(), MAX_TEXTURE_SIDE) for side in level.size)
    level = level.resize((width, height), Pillow.Resampling.BILINEAR)
    levels = []
    for _ in range(MIP_LEVELS):
        levels.append(np.asarray(level).view(np.uint32)[..., 0])
        level = level.reduce(2)
    return levels
