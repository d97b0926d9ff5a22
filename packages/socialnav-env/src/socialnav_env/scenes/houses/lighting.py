"""Bakes a room's light into its corner colours: ambient, a ceiling lamp, windows and shadows."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from socialnav_env.scenes.houses.furniture.materials import Tint
from socialnav_env.scenes.houses.geometry import CEILING_M, Block, Rect
from socialnav_env.scenes.shapes import COLOUR, NORMAL, POSITION, TINT, Shape, Vector, Y

_AMBIENT = 0.66
_LAMP_HEIGHT_M = 1.9
_LAMP_COLOUR = np.array([[0.36], [0.33], [0.27]], np.float32)
_DAYLIGHT_COLOUR = np.array([[0.26], [0.28], [0.31]], np.float32)
_SHADOW_REACH_M = 0.3


def light_room(
    shape: Shape,
    shell_corners: int,
    floor: Rect,
    windows: Sequence[Vector],
    casters: Sequence[Block],
) -> None:
    """Lights, in place, a room whose first `shell_corners` are its floor, ceiling and walls."""
    up = shape[NORMAL][Y]
    centre_x, centre_z = floor.centre
    light = _LAMP_COLOUR * _received(shape, (centre_x, _LAMP_HEIGHT_M, centre_z), reach_m=3.5)
    if windows:
        daylight = sum(_received(shape, window, reach_m=2.6) for window in windows)
        light += _DAYLIGHT_COLOUR * (daylight / len(windows) ** 0.5)
    # Light from a fixed side tells apart faces that the lamps reach equally.
    light += _AMBIENT + 0.03 * up + 0.035 * shape[NORMAL][0] + 0.1 * (not windows)

    is_shaded = (shape[Y] < 0.02) & (up > 0.9)  # rugs
    is_shaded[:shell_corners] = True
    shaded = np.flatnonzero(is_shaded)
    points = shape[POSITION].take(shaded, axis=1)
    openness = np.ones(shape.shape[1], np.float32)
    openness[shaded] = _corner_openness(points, floor) * _shadows(points, casters)
    light *= openness
    np.minimum(light, 1.06, out=light)
    light[:, np.flatnonzero(shape[TINT] == Tint.GLOW.value)] = 1
    shape[COLOUR] *= light


def _received(shape: Shape, source: Vector, reach_m: float) -> NDArray:
    """The share of a soft light that each corner gets, halved at `reach_m`."""
    towards = np.array(source, np.float32)[:, None] - shape[POSITION]
    squared = np.einsum("ij,ij->j", towards, towards) + 0.05
    facing = np.einsum("ij,ij->j", towards, shape[NORMAL]) / np.sqrt(squared)
    return np.maximum(0.25 + 0.85 * facing, -0.15) / (1 + squared / reach_m**2)


def _corner_openness(points: NDArray, floor: Rect) -> NDArray:
    """Darker where two or three of the room's faces meet."""
    low = np.array([[floor.x0], [0], [floor.z0]], np.float32)
    high = np.array([[floor.x1], [CEILING_M], [floor.z1]], np.float32)
    nearness = np.exp(-np.maximum(np.minimum(points - low, high - points), 0) / 0.3)
    return 1 - 0.11 * np.maximum(nearness.sum(axis=0) - 1, 0)


def _shadows(points: NDArray, casters: Sequence[Block]) -> NDArray | float:
    """Darker under and beside furniture."""
    if not casters:
        return 1.0
    ends = np.array([(r.x0, 0, r.z0, r.x1, top - 0.2, r.z1) for r, _, top in casters], np.float32)
    low, high = ends.T[:3, :, None], ends.T[3:, :, None]  # (3, casters, 1)
    outside = np.maximum(low - points[:, None], points[:, None] - high).max(axis=0).min(axis=0)
    return 1 - 0.5 * np.clip((_SHADOW_REACH_M - outside) / (_SHADOW_REACH_M + 0.15), 0, 1) ** 1.5
