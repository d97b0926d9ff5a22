"""Materials that tile. They are pale and grey, so that corner colours can tint them."""

from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.typing import NDArray

from socialnav_env.scenes.textures.canvas import Canvas, clouds, coordinates, noise


@cache
def _grain() -> Canvas:
    return 0.05 * noise(256, 3, 48) + 0.035 * noise(256, 8, 128, 1) + 0.025 * clouds(256)


def _tones(block: NDArray) -> Canvas:
    """A random level from −1 to 1 for each numbered block."""
    return np.random.default_rng(3).uniform(-1, 1, 256).astype(np.float32)[block.astype(int) % 256]


def _courses(side: int, across: int, down: int, stagger: float, gap: int) -> tuple[Canvas, NDArray]:
    """Rows of blocks: each texel's block tone, and whether it lies in a joint `gap` texels wide."""
    u, v = coordinates(side)
    row = np.floor(v * down)
    along = (u * across + row * stagger) % across
    joint = (along % 1 < gap * across / side) | (v * down % 1 < gap * down / side)
    return _tones(row * across + np.floor(along)), joint


def _planks() -> Canvas:
    tone, joint = _courses(256, 2, 16, 0.382, 1)
    return np.where(joint, 0.66, 0.88 + 0.08 * tone + _grain())


def _herringbone() -> Canvas:
    u, v = coordinates(256)
    column, row = np.floor(u * 16), np.floor(v * 16)
    step = (column - row) % 8
    lying = step < 4
    block = np.where(lying, row * 16 + (column - step) % 16, (row + step) % 16 * 16 + column + 5)
    left, top = u * 16 % 1 < 1 / 16, v * 16 % 1 < 1 / 16
    joint = np.where(lying, top | (left & (step == 0)), left | (top & (step == 7)))
    return np.where(
        joint, 0.68, 0.88 + 0.08 * _tones(block) + np.where(lying, _grain(), _grain().T)
    )


def _tiles() -> Canvas:
    tone, joint = _courses(256, 4, 4, 0, 2)
    return np.where(joint, 0.72, 0.94 + 0.03 * tone + 0.035 * clouds(256))


def _chequers() -> Canvas:
    u, v = coordinates(256)
    return _tiles() * np.where((np.floor(u * 4) + np.floor(v * 4)) % 2, 0.55, 1.02)


def _metro() -> Canvas:
    tone, joint = _courses(128, 4, 8, 0.5, 1)
    return np.where(joint, 0.76, 0.96 + 0.03 * tone)


def _brick() -> Canvas:
    tone, joint = _courses(256, 4, 12, 0.5, 3)
    return np.where(joint, 1.0, 0.76 + 0.13 * tone + 0.06 * noise(256, 64, 64))


def _marble() -> Canvas:
    u, v = coordinates(256)
    vein = np.abs(np.sin(np.pi * (2 * u + v) + 1.8 * clouds(256)))
    return 0.96 - 0.13 * np.exp(-7 * vein) + 0.04 * clouds(256).T


def _weave() -> Canvas:
    return 0.92 + 0.04 * noise(128, 128, 16) + 0.04 * noise(128, 16, 128, 1)


def _stripes() -> Canvas:
    _, v = coordinates(128)
    return _weave() * np.where(v * 4 % 1 < 0.4, 0.76, 1.06)


def _plaid() -> Canvas:
    return _stripes() * _stripes().T * 1.08


def _trellis() -> Canvas:
    u, v = coordinates(128)
    diamond = np.abs(u * 2 % 1 - 0.5) + np.abs(v * 2 % 1 - 0.5)
    return np.where((np.abs(diamond - 0.5) < 0.04) | (diamond < 0.1), 1.0, 0.88)


def _panelling() -> Canvas:
    u, _ = coordinates(128)
    return np.where(u * 4 % 1 < 0.06, 0.83, 0.97) + 0.015 * noise(128, 32, 2)


def _door_panel() -> Canvas:
    u, v = coordinates(128)
    inset = 0.5 - np.maximum(np.abs(u - 0.5), np.abs(v - 0.5))
    relief = np.select([inset < 0.13, inset < 0.15, inset < 0.17], [0.97, 0.72, 0.84], 0.92)
    return relief + 0.4 * _grain().T[::2, ::2]


PAINTERS: dict[str, Callable[[], Canvas]] = {
    "wood": lambda: 0.9 + 1.2 * _grain(),
    "planks": _planks,
    "herringbone": _herringbone,
    "tiles": _tiles,
    "chequers": _chequers,
    "metro": _metro,
    "brick": _brick,
    "marble": _marble,
    "granite": lambda: 0.82 + 0.18 * noise(128, 64, 64),
    "carpet": lambda: 0.92 + 0.06 * noise(128, 128, 128) + 0.025 * clouds(128),
    "plaster": lambda: 0.98 + 0.012 * clouds(128) + 0.008 * noise(128, 64, 64),
    "weave": _weave,
    "stripes": _stripes,
    "plaid": _plaid,
    "trellis": _trellis,
    "panelling": _panelling,
    "door_panel": _door_panel,
}
