"""The renderer's working memory and its output."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from socialnav_env.render.bvh import MAX_DEPTH
from socialnav_env.render.models import MODEL, TRIANGLE_BITS
from socialnav_env.runtime.jit import f32, inlined

# A pixel's key holds, from the highest bits down, inverse depth, view and triangle + 1. So the
# largest key is the nearest surface, and one `max` is the whole depth test. Zero is empty.
VIEW_BITS = 6
ID_BITS = VIEW_BITS + TRIANGLE_BITS
ID_MASK = (1 << ID_BITS) - 1
KEYS_PER_INVERSE_METRE = f32(2**26)
NEAR = f32(0.01)  # metres; any nearer and the key would overflow
TILE_BITS = 3
SHADER_CACHE = 256

# A model as the camera sees it. x, y and w are the rows of the projection.
VIEW = np.dtype([*MODEL.descr, *((name, "f4", 3) for name in ("eye", "x", "y", "w"))])
# A value across a triangle: base + (per_x·x + per_y·y + offset) × depth.
GRADIENT = np.dtype([(name, "f4") for name in ("per_x", "per_y", "offset", "base")])
SHADER = np.dtype(
    [
        *((name, GRADIENT) for name in ("u", "v", "red", "green", "blue")),
        ("inverse_depth_per_x", "f4"),
        ("inverse_depth_per_y", "f4"),
        ("mips", "i8"),
    ]
)

# Sensor name: channels and type.
CAMERA_SENSORS = {
    "rgb": (3, np.uint8),
    "depth": (1, np.float32),
    "semantic": (1, np.uint8),
    "instance": (1, np.int32),
}


class Canvas(NamedTuple):
    """Scratch arrays with the lane axis first; `lane_of` takes one lane's."""

    views: NDArray
    keys: NDArray[np.int64]  # a pixel each, row by row
    tile_keys: NDArray[np.int64]  # no key in the tile is smaller
    stack: NDArray[np.int32]
    shader_ids: NDArray[np.int32]
    shaders: NDArray
    row_depths: NDArray[np.float32]
    row_texels: NDArray[np.uint32]
    row_colours: NDArray[np.int64]  # three 8.8 fixed-point channels


class Frames(NamedTuple):
    """Images, flattened to (envs, values). A sensor that is off has no values."""

    rgb: NDArray[np.uint8]
    depth: NDArray[np.float32]
    semantic: NDArray[np.uint8]
    instance: NDArray[np.int32]


def new_canvas(lanes: int, height: int, width: int) -> Canvas:
    tiles = ((height >> TILE_BITS) + 1) * ((width >> TILE_BITS) + 1)
    shapes = (
        (1 << VIEW_BITS, VIEW),
        (height * width, np.int64),
        (tiles, np.int64),
        (MAX_DEPTH + 1, np.int32),
        (SHADER_CACHE, np.int32),
        (SHADER_CACHE, SHADER),
        (width, np.float32),
        (width, np.uint32),
        (width, np.int64),
    )
    # The padding keeps two threads off one cache line.
    return Canvas(*(np.zeros((lanes, length + 32), dtype) for length, dtype in shapes))


def new_frames(count: int, height: int, width: int, sensors: Collection[str]) -> Frames:
    return Frames(
        *(
            np.empty((count, height * width * channels * (name in sensors)), dtype)
            for name, (channels, dtype) in CAMERA_SENSORS.items()
        )
    )


@inlined
def lane_of(c: Canvas, lane: int) -> Canvas:
    return Canvas(
        c.views[lane],
        c.keys[lane],
        c.tile_keys[lane],
        c.stack[lane],
        c.shader_ids[lane],
        c.shaders[lane],
        c.row_depths[lane],
        c.row_texels[lane],
        c.row_colours[lane],
    )


@inlined
def frame_of(frames: Frames, env: int) -> Frames:
    return Frames(frames.rgb[env], frames.depth[env], frames.semantic[env], frames.instance[env])
