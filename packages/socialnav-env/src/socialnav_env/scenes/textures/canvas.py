"""Coordinates and noise to paint with."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

Canvas = NDArray  # (side, side) grey or (side, side, 3) RGB, from 0 to 1


def coordinates(side: int) -> tuple[NDArray, NDArray]:
    """Texel centres from 0 to 1: u (1, side) to the right and v (side, 1) downwards."""
    centres = (np.arange(side, dtype=np.float32) + 0.5) / side
    return centres[None, :], centres[:, None]


def noise(side: int, across: int, down: int, seed: int = 0) -> Canvas:
    """Smooth noise from −1 to 1 that tiles, with so many bumps across and down."""
    canvas = np.random.default_rng(seed).uniform(-1, 1, (down, across)).astype(np.float32)
    for cells in (down, across):
        position = np.arange(side, dtype=np.float32) * (cells / side)
        cell, fraction = position.astype(int), position[:, None] % 1
        weight = fraction * fraction * (3 - 2 * fraction)
        canvas = (canvas[cell] * (1 - weight) + canvas[(cell + 1) % cells] * weight).T
    return canvas


@cache
def clouds(side: int) -> Canvas:
    """Noise with detail at several scales."""
    octaves = [noise(side, 4 << octave, 4 << octave, octave) / 2**octave for octave in range(4)]
    return np.sum(octaves, axis=0) / 1.5


def rgb(code: int) -> NDArray:
    """The colour 0xRRGGBB, from 0 to 1."""
    return np.array([code >> 16, code >> 8 & 255, code & 255], np.float32) / 255


def gradient(side: int, top: int, bottom: int) -> Canvas:
    """An RGB canvas that fades from one colour to another."""
    _, v = coordinates(side)
    return np.repeat(rgb(top) + v[..., None] * (rgb(bottom) - rgb(top)), side, axis=1)


def fill(canvas: Canvas, where: NDArray, colour: int) -> None:
    canvas[np.broadcast_to(where, canvas.shape[:2])] = rgb(colour)
