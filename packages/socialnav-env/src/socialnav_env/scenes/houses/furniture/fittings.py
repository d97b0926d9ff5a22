"""Legs, doors, taps, lamps and other details that many models share."""

import math
from itertools import product

import numpy as np

from socialnav_env.scenes.houses.furniture import materials as m
from socialnav_env.scenes.houses.furniture.piece import Part, Style
from socialnav_env.scenes.shapes import (
    COLOUR,
    Material,
    Shape,
    Span,
    Vector,
    X,
    Y,
    about,
    box,
    join,
    lathe,
    moved,
    panel,
    rod,
    turned,
)


def posed(members: list[Shape], x: float, z: float, yaw_rad: float = 0) -> list[Shape]:
    return [moved(turned(join(members), Y, yaw_rad), x, 0, z)]


def divide(span: Span, count: int, gap: float = 0) -> list[Span]:
    """Split a span into `count` equal parts, each shortened by `gap`."""
    step = (span[1] - span[0]) / count
    return [about(step - gap, span[0] + step * (index + 0.5)) for index in range(count)]


def inset(span: Span, margin: float) -> Span:
    return span[0] + margin, span[1] - margin


def middle(span: Span) -> float:
    return (span[0] + span[1]) / 2


def legs(
    x: Span, z: Span, height: float, material: Material, radius: float = 0.025, splay: float = 0
) -> list[Shape]:
    """Four legs with their feet inside the corners. Splayed ones taper."""
    feet = product(
        zip(inset(x, radius), (1, -1), strict=True), zip(inset(z, radius), (1, -1), strict=True)
    )
    taper = 0.6 if splay else 1
    return [
        rod((a + splay * da, height, b + splay * db), (a, 0, b), radius, material, taper)
        for (a, da), (b, db) in feet
    ]


def fronts(
    x: Span, y: Span, z: float, grid: tuple[int, int], material: Material, style: Style
) -> list[Shape]:
    """A (columns, rows) grid of doors or drawers with handles, on a carcass whose front is at z."""
    handle = (m.STEEL, m.BLACK, m.BRASS)[style.variant // 2 % 3]
    if style.variant % 4 < 2:
        material = material._replace(texture="door_panel", repeat_m=None)
    result = [panel(inset(x, 0.01), inset(y, 0.01), z + 0.003, m.shaded(material, 0.4))]
    for (column, across), down in product(
        enumerate(divide(x, grid[0], 0.014)), divide(y, grid[1], 0.014)
    ):
        result.append(panel(across, down, z + 0.007, material))
        if down[1] - down[0] < 0.36:
            grip = about(0.13, middle(across)), about(0.022, middle(down))
        else:
            level = min(max(1.05, down[0] + 0.12), down[1] - 0.12)
            grip = about(0.02, inset(across, 0.05)[1 - column % 2]), about(0.14, level)
        result.append(panel(*grip, z + 0.016, handle))
    return result


def cupboard(
    x: Span, y: Span, depth: float, grid: tuple[int, int], material: Material, style: Style
) -> list[Shape]:
    return [
        box(x, y, (0.015, depth), material),
        *fronts(inset(x, 0.015), inset(y, 0.015), depth, grid, material, style),
    ]


def pillow(size: Span, material: Material, at: Vector, lean_rad: float = 0.35) -> Shape:
    """A plump (width, height) square that stands on `at` and leans back."""
    profile = [(0, -0.09), (1, 0), (0.7, 0.055), (0, 0.075)]
    flat = lathe(profile, material, 12, (0, 0, -size[1] / 2), (size[0] / 2, size[1] / 2), 0.92)
    return moved(turned(flat, X, math.pi / 2 - lean_rad), *at)


def cushion(style: Style, at: Vector) -> Part:
    cover = style.pick(m.ACCENT, m.SECOND_ACCENT)._replace(texture=style.pick(*m.PATTERNS))
    return "cushion", [pillow((style.between(0.4, 0.48), style.between(0.36, 0.44)), cover, at)]


def tap(x: float, y: float, z: float, height: float, material: Material = m.STEEL) -> list[Shape]:
    crest, spout = (x, y + height, z + 0.02), (x, y + height * 0.9, z + 0.17)
    return [
        rod((x, y, z), crest, 0.016, material),
        rod(crest, spout, 0.014, material),
        rod((x - 0.08, y + 0.04, z), (x + 0.08, y + 0.04, z), 0.014, material),
    ]


def lampshade(radius: float, height: float, at: Vector, taper: float = 0.65) -> Shape:
    shade = lathe([(0, 0), (radius, 0), (taper * radius, height), (0, height)], m.LAMPLIGHT, 10, at)
    shade[COLOUR] *= 1 - (shade[Y] - at[1]) / height * np.array([[0.04], [0.13], [0.26]])
    return shade


def table_lamp(style: Style, at: Vector) -> Part:
    base = lathe([(0.05, 0), (0.075, 0.08), (0.012, 0.23)], style.pick(m.ACCENT, m.BRASS), 6, at)
    return "lighting", [base, lampshade(0.13, 0.18, (at[0], at[1] + 0.22, at[2]))]


def ornament(style: Style, at: Vector) -> Part:
    """A vase, a bowl or a pile of books."""
    x, y, z = at
    glaze = style.pick(m.ACCENT, m.SECOND_ACCENT, m.WHITE)._replace(texture=None)
    match style.pick("vase", "bowl", "books"):
        case "vase":
            profile = [(0.035, 0), (0.065, 0.07), (0.025, 0.16), (0.035, 0.2), (0, 0.18)]
            return "objects", [lathe(profile, glaze, 8, at)]
        case "bowl":
            return "objects", [lathe([(0.04, 0), (0.09, 0.07), (0, 0.03)], glaze, 8, at)]
    lower = box(about(0.22, x), (y, y + 0.035), about(0.16, z), m.ACCENT)
    return "objects", [lower, box(about(0.18, x), (y + 0.035, y + 0.06), about(0.13, z), m.LINEN)]


def framed(x: Span, y: Span, face: Material, frame: Material, border: float) -> list[Shape]:
    """A framed panel on a wall, such as a picture or a mirror."""
    return [box(x, y, (0, 0.03), frame), panel(inset(x, border), inset(y, border), 0.034, face)]
