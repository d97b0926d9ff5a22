"""The renderer's working memory and its output.

Pictures are drawn in 8 × 8 tiles. Work on a tile is a loop of fixed length with no branches,
which the compiler turns into vector instructions.
"""

import functools
from collections.abc import Callable, Collection
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from socialnav_env.render.bvh import BRANCHES, MAX_PENDING
from socialnav_env.render.models import MODEL
from socialnav_env.runtime.jit import f32, inlined
from socialnav_env.runtime.records import record_type

TILE_BITS = 3
TILE_SIDE = 1 << TILE_BITS
TILE_PIXELS = TILE_SIDE**2
NEAR = f32(0.01)  # metres
MAX_VIEWS = 257  # the scene, and each person
FEWEST_SHADERS, MOST_SHADERS = 8, 256  # cached, so that a row of tiles can reuse the last row's
_ROWS, _COLUMNS = np.indices((TILE_SIDE, TILE_SIDE), np.float32).reshape(2, -1)

# Sensor name: channels and type.
CAMERA_SENSORS = {
    "rgb": (3, np.uint8),
    "depth": (1, np.float32),
    "semantic": (1, np.uint8),
    "instance": (1, np.int32),
}

# A model as the camera sees it. x, y and w are the rows of the projection.
VIEW = record_type([*MODEL.descr, *((name, "f4", 3) for name in ("eye", "x", "y", "w"))])
# Nearness is 1 / depth, which is linear on the screen. Tiles hold its `rank`; 0 is empty.
TILE = record_type([("ranks", "i4", TILE_PIXELS), ("ids", "i4", TILE_PIXELS)])
# A box or triangle on the screen: the pixels it may cover, and the nearness it may reach.
_FOOTPRINT = [("left", "i4"), ("right", "i4"), ("top", "i4"), ("bottom", "i4"), ("nearest", "f4")]
PENDING = record_type([*_FOOTPRINT, ("child", "i4")])
# A node's boxes or a packet's triangles, laid out for SIMD.
BUNDLE = record_type(
    [
        *((name, kind, BRANCHES) for name, kind in _FOOTPRINT),
        ("order", "f4", BRANCHES),
        ("planes", "f4", (4, 3, BRANCHES)),  # three edges and the nearness: per x, per y, offset
        ("survivors", "i4", BRANCHES),
    ]
)
# Shading coefficients for a packet's triangles, laid out for SIMD.
SHADER = record_type(
    [
        # For u, v, red, green and blue: (per x · x + per y · y + offset) × depth + base.
        ("gradients", "f4", (5, 4, BRANCHES)),
        ("nearness", "f4", (3, BRANCHES)),  # per x, per y, offset
        ("least_nearness", "f4", BRANCHES),
        *(
            (name, "i4", BRANCHES) for name in ("textures", "tints")
        ),  # copied here while they are in the cache
    ]
)


def _tile_of(channels: int, dtype: type) -> np.dtype:
    """One tile of a sensor's values. `words` is the same memory, for copying 8 bytes at a time."""
    row_words = channels * np.dtype(dtype).itemsize
    formats = [(dtype, TILE_PIXELS * channels), ("u8", (TILE_SIDE, row_words))]
    return record_type({"names": ["values", "words"], "formats": formats, "offsets": [0, 0]})


# One tile while it is shaded.
TILE_BUFFER = record_type(
    [
        ("depths", "f4", TILE_PIXELS),
        *((name, "i4", TILE_PIXELS) for name in ("texel_indices", "colours", "texels")),
        *((name, _tile_of(*sensor)) for name, sensor in CAMERA_SENSORS.items()),
    ]
)


class Canvas(NamedTuple):
    """Scratch arrays with the lane axis first; `lane_of` takes one lane's."""

    views: NDArray
    tiles: NDArray  # row by row
    farthest: NDArray[np.int32]  # the `rank` of each tile's least nearness
    pending: NDArray
    bundle: NDArray
    shader_ids: NDArray[np.int64]  # a power of two of them
    shaders: NDArray
    buffer: NDArray


class Frames(NamedTuple):
    """Images padded to whole tiles, as (envs, rows, words). A sensor that is off has no words."""

    rgb: NDArray[np.uint64]
    depth: NDArray[np.uint64]
    semantic: NDArray[np.uint64]
    instance: NDArray[np.uint64]


@inlined
def tiles_along(pixels: int) -> int:
    return (pixels + TILE_SIDE - 1) >> TILE_BITS


_tiles_along = tiles_along.py_func  # type: ignore[attr-defined]  # for calls from Python


def _aligned_zeros(lanes: int, length: int, dtype: np.typing.DTypeLike) -> NDArray:
    """Cache-line-aligned rows, which avoid split vector loads and false sharing."""
    line, size = 64, np.dtype(dtype).itemsize
    step = line // np.gcd(line, size)
    length = -(-length // step) * step
    memory = np.zeros(lanes * length * size + line, np.uint8)
    return np.ndarray((lanes, length), dtype, memory, -memory.ctypes.data % line)


def new_canvas(lanes: int, height: int, width: int) -> Canvas:
    tiles = _tiles_along(height) * _tiles_along(width)
    shaders = min(max(1 << width.bit_length() - 1, FEWEST_SHADERS), MOST_SHADERS)
    shapes = (
        (MAX_VIEWS, VIEW),
        (tiles, TILE),
        (tiles, np.int32),
        (MAX_PENDING, PENDING),
        (1, BUNDLE),
        (shaders, np.int64),
        (shaders, SHADER),
        (1, TILE_BUFFER),
    )
    return Canvas(*(_aligned_zeros(lanes, *shape) for shape in shapes))


@functools.cache
def _frame_shapes(height: int, width: int, sensors: tuple[str, ...]) -> list[tuple[int, int]]:
    rows, columns = _tiles_along(height) * TILE_SIDE, _tiles_along(width)
    words = (TILE_BUFFER[name]["words"].shape[1] * (name in sensors) for name in Frames._fields)
    return [(rows, columns * each) for each in words]


def new_frames(
    count: int, height: int, width: int, sensors: Collection[str], empty: Callable = np.empty
) -> Frames:
    shapes = _frame_shapes(height, width, tuple(sensors))
    return Frames(*[empty((count, *shape), np.uint64) for shape in shapes])


def image_of(frames: Frames, sensor: str, height: int, width: int) -> NDArray:
    """A sensor's images, as (envs, height, width, channels). It copies only to drop padding."""
    (channels, dtype), words = CAMERA_SENSORS[sensor], getattr(frames, sensor)
    shape = len(words), words.shape[1], _tiles_along(width) * TILE_SIDE, channels
    padded = np.ndarray(shape, dtype, words)
    return padded if shape[1:3] == (height, width) else padded[:, :height, :width].copy()


@inlined
def lane_of(c: Canvas, lane: int) -> Canvas:
    return Canvas(
        c.views[lane],
        c.tiles[lane],
        c.farthest[lane],
        c.pending[lane],
        c.bundle[lane],
        c.shader_ids[lane],
        c.shaders[lane],
        c.buffer[lane],
    )


@inlined
def frame_of(frames: Frames, env: int) -> Frames:
    return Frames(frames.rgb[env], frames.depth[env], frames.semantic[env], frames.instance[env])


@inlined
def place_in_tile(pixel: int) -> tuple[float, float]:
    """The (x, y) of a pixel index within its tile."""
    return _COLUMNS[pixel], _ROWS[pixel]


@inlined
def rank(nearness: float) -> int:
    """A float's bits as an integer of the same order. Only integer minimums vectorise."""
    return np.float32(nearness).view(np.int32)  # type: ignore[return-value]


@inlined
def nearness_of(rank_: int) -> float:
    """The inverse of `rank`."""
    return np.int32(rank_).view(np.float32)  # type: ignore[return-value]
