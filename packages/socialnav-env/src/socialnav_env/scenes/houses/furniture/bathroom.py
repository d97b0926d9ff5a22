"""Baths, showers, toilets, basins and towels."""

import math

from socialnav_env.scenes.houses.furniture import materials as m
from socialnav_env.scenes.houses.furniture.fittings import (
    cupboard,
    divide,
    framed,
    inset,
    legs,
    posed,
    tap,
)
from socialnav_env.scenes.houses.furniture.piece import Part, Style
from socialnav_env.scenes.shapes import (
    COLOUR,
    NORMAL,
    Material,
    Shape,
    Span,
    Vector,
    X,
    Y,
    about,
    ball,
    box,
    drum,
    lathe,
    moved,
    panel,
    rod,
    sheet,
    turned,
)


def _vessel(
    outside: list[Span], floor: float, at: Vector, half: Span, squareness: float
) -> list[Shape]:
    """Porcelain with a rim at the profile's end, and a hollow that darkens towards its floor."""
    rim, sides = outside[-1][1], 20 if half[0] > 0.5 else 12
    hollow = lathe(
        [(0.86, rim), (0.7, floor), (0, floor)], m.PORCELAIN, sides, at, half, squareness
    )
    hollow[COLOUR] *= (
        0.7 + 0.18 * (hollow[Y] - at[1] - floor) / (rim - floor) + 0.1 * hollow[NORMAL][Y]
    )
    return [lathe([*outside, (0.86, rim)], m.PORCELAIN, sides, at, half, squareness), hollow]


def bathtub(style: Style) -> list[Part]:
    """Built in behind tiles, freestanding, or on feet."""
    length = style.size(1.45, 1.75)
    x, at, half = about(length), (0, 0, 0.39), (length / 2, 0.37)
    match style.form(3):
        case 0:
            tiles = style.pick(m.WHITE, m.SECOND_ACCENT)._replace(texture="metro", repeat_m=0.8)
            apron = lathe([(0.98, 0), (0.98, 0.5)], tiles, 20, at, half, 1)
            members = [apron, *_vessel([(0.98, 0.5), (1, 0.505), (1, 0.56)], 0.15, at, half, 1)]
        case 1:
            members = _vessel([(0.75, 0), (0.92, 0.25), (1, 0.58)], 0.15, at, half, 0.45)
        case _:
            members = _vessel(
                [(0, 0.12), (0.7, 0.13), (0.9, 0.3), (0.94, 0.56), (1, 0.6)], 0.22, at, half, 0.5
            )
            members += legs(inset(x, 0.28), (0.16, 0.62), 0.18, m.BRASS, 0.045, 0.03)
    return [("bathtub", members + tap(0, 0.54, 0.05, 0.2, style.pick(m.STEEL, m.BRASS)))]


def shower(style: Style) -> list[Part]:
    """A tiled cubicle whose door is open, with a frame or with a curtain."""
    x, depth, height = about(style.size(0.82, 1.1)), 0.82, 2.05
    metal = style.pick(m.STEEL, m.BLACK, m.BRASS)
    tiles = style.pick(m.ACCENT, Material(0x6F9FB0), Material(0x7D8388))._replace(
        texture="tiles", repeat_m=0.45
    )
    members = [
        box(x, (0, 0.09), (0, depth), m.PORCELAIN, bevel=0.02),
        panel(x, (0.07, height), 0.02, tiles),
        rod((0, 1.0, 0.05), (0, 1.97, 0.05), 0.014, metal),
        rod((0, 1.97, 0.05), (0, 1.95, 0.33), 0.014, metal),
        drum(0.11, (1.91, 1.94), metal, 8, (0, 0, 0.33)),
        box(about(0.24), (0.98, 1.04), (0.02, 0.08), metal),
        rod((0.1, 1.0, 0.07), (0.17, 1.45, 0.07), 0.012, metal, taper=2.2),
        *legs(x, (0.02, depth), height, metal, 0.016),
        rod((x[0], height, depth - 0.016), (x[1], height, depth - 0.016), 0.016, metal),
    ]
    for side in inset(x, 0.016):
        members.append(rod((side, height, 0.02), (side, height, depth), 0.016, metal))
    # Frosted glass is opaque here, so it leaves the front mostly open to show the fittings.
    pane = box((0, 0.45 * depth), (0.09, height), about(0.008), m.GLASS)
    members += [posed([pane], side, 0.04, -math.pi / 2)[0] for side in inset(x, 0.016)]
    if style.form(2):
        members.append(moved(pane, x[0] + 0.02, 0, depth - 0.02))
    else:
        cloth = m.LINEN._replace(texture="stripes", repeat_m=0.8)
        folds = [x[1] - 0.05 - 0.07 * fold for fold in range(4)]
        members += [
            rod((a, 0.2, depth - 0.05), (a, height, depth - 0.04), 0.042, cloth) for a in folds
        ]
    return [("shower", members)]


def toilet(style: Style) -> list[Part]:
    """With a cistern or hung from a boxed-in one, and its lid up or down."""
    at, half, squareness = (0, 0, 0.43), (0.19, 0.25), style.pick(0.1, 0.45)
    seat = style.pick(m.PORCELAIN, m.PORCELAIN, m.WOOD)
    if style.form(3):
        outside = [(0.7, 0), (0.62, 0.16), (0.95, 0.31), (1, 0.41)]
        members = [
            box(about(0.38), (0.38, 0.76), (0.02, 0.19), m.PORCELAIN, bevel=0.025),
            box(about(0.4), (0.76, 0.79), (0.01, 0.2), m.PORCELAIN),
            box(about(0.2), (0, 0.39), (0.05, 0.34), m.PORCELAIN),
            panel((-0.16, -0.08), (0.69, 0.71), 0.2, m.CHARCOAL),
        ]
    else:
        outside = [(0, 0.12), (0.7, 0.14), (0.96, 0.28), (1, 0.41)]
        members = [
            box(about(0.5), (0, 1.0), (0, 0.17), m.WHITE._replace(texture="tiles", repeat_m=1.0)),
            box(about(0.28), (0.17, 0.4), (0.17, 0.32), m.PORCELAIN),
            panel(about(0.2), (0.86, 0.95), 0.175, m.STEEL),
        ]
    members += _vessel(outside, 0.25, at, half, squareness)
    lid = lathe(
        [(0, 0), (1.02, 0), (1, 0.025), (0, 0.035)],
        seat,
        12,
        (0, 0, 0.23),
        (0.19, 0.235),
        squareness,
    )
    members.append(
        moved(turned(lid, X, -1.55 * style.form(2)), y=0.418, z=0.2 + 0.035 * style.form(2))
    )
    return [("toilet", members)]


def basin(style: Style) -> list[Part]:
    """On a pedestal, or on a vanity unit, under a mirror."""
    x, at = about(style.size(0.52, 0.95)), (0, 0, 0.26)
    mirror = (
        "mirror",
        framed(inset(x, 0.02), (1.1, 1.8), m.GLASS, style.pick(m.WOOD, m.BLACK), 0.02),
    )
    if style.form(3) == 0:
        bowl = _vessel([(0.3, 0.62), (0.88, 0.7), (1, 0.82)], 0.72, at, (0.28, 0.23), 0.4)
        pedestal = lathe([(0.12, 0), (0.075, 0.12), (0.085, 0.64)], m.PORCELAIN, 8, (0, 0, 0.24))
        return [("sink", [*bowl, pedestal, *tap(0, 0.81, 0.05, 0.15)]), mirror]
    bowl = _vessel(
        [(0.7, 0.7), (0.95, 0.76), (1, 0.83)], 0.74, at, (0.24, 0.18), style.pick(0.1, 0.8)
    )
    unit = cupboard(
        x, (0.15, 0.67), 0.45, style.pick((2, 1), (1, 2)), style.pick(m.WOOD, m.PAINT), style
    )
    unit.append(box(inset(x, -0.01), (0.67, 0.7), (0, 0.47), m.MARBLE))
    return [("sink", bowl + tap(0, 0.7, 0.045, 0.27)), ("cabinet", unit), mirror]


def towel_rail(style: Style) -> list[Part]:
    """One or two towels over a bar, or over a heated ladder."""
    count = 1 + (style.variant > 4)
    x, top = about(0.12 + count * style.between(0.32, 0.4)), style.between(1.2, 1.35)
    parts: list[Part] = []
    for place in divide(inset(x, 0.04), count, 0.04):
        cloth = style.pick(m.ACCENT, m.SECOND_ACCENT, m.LINEN)
        cloth = cloth._replace(texture=style.pick("carpet", "stripes"), repeat_m=0.5)
        hem = top - style.between(0.42, 0.55)
        towel = [
            box(place, (hem, top + 0.025), (0.05, 0.105), cloth, bevel=0.02),
            box(inset(place, 0.005), (hem - 0.1, top), (0.03, 0.055), m.shaded(cloth, 0.8)),
            panel(inset(place, 0.015), (hem + 0.06, hem + 0.09), 0.108, m.shaded(m.LINEN, 0.95)),
        ]
        parts.append(("towel", towel))
    rungs = [top] if style.form(2) else [top + 0.15 * rung for rung in range(-4, 3)]
    rail = [rod((x[0], y, 0.07), (x[1], y, 0.07), 0.011, m.STEEL) for y in rungs]
    if style.form(2):
        rail += [ball((end, top, 0.045), (0.022, 0.022, 0.045), m.STEEL, 4) for end in x]
    else:
        rail += [rod((end, top - 0.68, 0.07), (end, top + 0.38, 0.07), 0.016, m.STEEL) for end in x]
    return [*parts, ("objects", rail)]


def bath_mat(style: Style) -> list[Part]:
    pile = m.SECOND_ACCENT._replace(texture=style.pick("carpet", "stripes"))
    return [("floor", [sheet(about(style.size(0.7, 0.95)), 0.008, about(0.55), pile)])]
