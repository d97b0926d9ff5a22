"""Potted plants and vases."""

import math

import numpy as np

from socialnav_env.scenes.houses.furniture import materials as m
from socialnav_env.scenes.houses.furniture.fittings import posed
from socialnav_env.scenes.houses.furniture.piece import Part, Style
from socialnav_env.scenes.shapes import (
    COLOUR,
    POSITION,
    Material,
    Shape,
    X,
    Y,
    lathe,
    rod,
    surface,
    turned,
    two_sided,
)

_GOLDEN_ANGLE_RAD = 2.4
# A leaf of unit length and width along +Y, which arches towards +Z: its outline and its triangles.
_LEAF = np.array(
    [
        [0, 0, 0],
        [0.5, 0.35, 0],
        [-0.5, 0.35, 0],
        [0.42, 0.7, 0.07],
        [-0.42, 0.7, 0.07],
        [0, 1, 0.22],
    ]
)
_LEAF_CORNERS = [0, 1, 2, 1, 3, 2, 2, 3, 4, 3, 5, 4]


def _foliage(
    style: Style,
    count: int,
    size: tuple[float, float],
    droop_rad: tuple[float, float],
    stalk_y: tuple[float, float],
) -> Shape:
    """(length, width) leaves that spiral up the Y axis. Droop and height go from first to last."""
    outline = _LEAF[_LEAF_CORNERS].T * [[size[1]], [size[0]], [size[0]]]
    green = Material(style.pick(0x5C9A4C, 0x478552, 0x74A650))
    leaf = two_sided(surface(outline, [[0], [0], [1]], green))
    leaf[COLOUR] *= 0.75 + 0.4 * leaf[Y] / size[0]
    leaves = np.tile(leaf, count)
    number = np.arange(count).repeat(leaf.shape[1])
    scale, tone = style.rng.uniform(0.75, 1.1, (2, count))[:, number]
    leaves[POSITION] *= scale
    leaves[COLOUR] *= tone
    leaves = turned(leaves, X, np.linspace(*droop_rad, count)[number])
    leaves = turned(leaves, Y, _GOLDEN_ANGLE_RAD * number)
    leaves[Y] += np.linspace(*stalk_y, count)[number]
    return leaves


def plant(style: Style) -> list[Part]:
    """A snake plant, a fig, a dragon tree or a fern."""
    form = style.form(4)
    rim = style.size(0.28, 0.4) + 0.2 * (form == 3)
    clay = style.pick(Material(0xC4744E), m.WHITE, m.CHARCOAL, m.WICKER)
    pot = [(0.11, 0), (style.between(0.13, 0.17), rim / 2), (0.16, rim), (0.14, rim)]
    members = [lathe(pot, clay), lathe([(0.14, rim), (0, rim - 0.02)], Material(0x3D2E24))]
    crown = style.size(1.0, 1.45)
    if form in (1, 2):
        members.append(rod((0, rim - 0.03, 0), (0, crown, 0), 0.02, Material(0x6E5539), taper=0.6))
    leaves = (
        (14, (style.size(0.6, 0.85), 0.085), (0.16, -0.15), (rim - 0.03, rim)),
        (22, (0.3, 0.19), (1.3, 0.3), (rim + 0.2, crown)),
        (28, (0.36, 0.06), (2.0, 0.0), (crown - 0.3, crown)),
        (24, (0.36, 0.11), (1.2, 0.0), (rim - 0.02, rim + 0.16)),
    )[form]
    members.append(_foliage(style, *leaves))
    reach = max(float(np.hypot(*shape[POSITION][::2]).max()) for shape in members)
    return [("plant", posed(members, 0, reach + 0.01, style.between(0, math.tau)))]


def floor_vase(style: Style) -> list[Part]:
    """Tall, with bare twigs, so that it is not taken for a plant."""
    height = style.size(0.5, 0.8)
    profile = [(0.08, 0), (0.14, 0.4 * height), (0.05, 0.85 * height), (0.07, height), (0, height)]
    members = [lathe(profile, style.pick(m.ACCENT, m.SECOND_ACCENT, m.WICKER), 10)]
    for x, rise, z in style.rng.uniform((-0.13, 0.4, -0.13), (0.13, 0.7, 0.13), (5, 3)):
        members.append(rod((0, height, 0), (x, height + rise, z), 0.007, m.WOOD))
    return [("objects", posed(members, 0, 0.18))]
