"""Tables and desks, with the chairs that go with them."""

import math

from socialnav_env.scenes.houses.furniture import materials as m
from socialnav_env.scenes.houses.furniture.decor import screen
from socialnav_env.scenes.houses.furniture.fittings import (
    divide,
    inset,
    legs,
    middle,
    ornament,
    posed,
    table_lamp,
)
from socialnav_env.scenes.houses.furniture.piece import Part, Style
from socialnav_env.scenes.houses.furniture.seats import dining_chair, office_chair
from socialnav_env.scenes.shapes import Material, Shape, about, box, lathe, sheet

_TABLE_M = 0.75


def _table(
    style: Style, width: float, depth: float, height: float, oval: bool = False
) -> list[Shape]:
    """Centred on the origin: oval on a pedestal, farmhouse, splay-legged or steel-framed."""
    x, z, under = about(width), about(depth), height - 0.04
    top = style.pick(m.WOOD, m.WOOD, m.WOOD, m.MARBLE)
    if oval:
        foot = [(0.3 * depth, 0), (0.05, 0.06), (0.04, under - 0.08), (0.12, under)]
        slab = [(0, under), (0.49, under), (0.5, height), (0, height)]
        return [
            lathe(foot, style.pick(m.WOOD, m.BLACK, m.WHITE), 8),
            lathe(slab, top, 16, stretch=(width, depth)),
        ]
    frame, radius, splay = ((m.WOOD, 0.038, 0), (m.WOOD, 0.032, 0.06), (m.BLACK, 0.02, 0))[
        style.form(3)
    ]
    return [
        box(x, (under, height), z, top),
        box(inset(x, 0.07), (under - 0.06, under), inset(z, 0.07), m.shaded(frame, 0.75)),
        *legs(inset(x, 0.03), inset(z, 0.03), under, frame, radius, splay),
    ]


def _laid(
    style: Style, width: float, depth: float, per_side: int, oval: bool = False
) -> list[Part]:
    """A table with chairs tucked in along its long sides."""
    chair = dining_chair(style)
    parts: list[Part] = [("table", _table(style, width, depth, _TABLE_M, oval))]
    for place in divide(about(width - 0.4 * oval - 0.1), per_side):
        for side, yaw in ((-1, 0), (1, math.pi)):
            askew = style.between(-0.08, 0.08)
            parts.append(
                ("chair", posed(chair, middle(place), side * (depth / 2 - 0.02), yaw + askew))
            )
    return [*parts, ornament(style, (0, _TABLE_M, 0))]


def dining_set(style: Style) -> list[Part]:
    width = style.size(1.35, 2.0)
    return _laid(
        style, width, style.size(0.85, 1.0), 2 + (width > 1.8), oval=style.variant % 5 == 3
    )


def kitchen_table(style: Style) -> list[Part]:
    """With one end against the wall."""
    length = style.size(0.7, 0.95)
    parts = _laid(style, length, 0.72, per_side=1)
    return [(name, posed(members, 0, length / 2 + 0.02, math.pi / 2)) for name, members in parts]


def coffee_table(style: Style) -> list[Part]:
    width, depth = style.size(0.8, 1.2), style.size(0.46, 0.6)
    table = _table(style, width, depth, 0.42, oval=style.form(4) == 1)
    return [("table", table), ornament(style, (0.15, 0.42, 0))]


def side_table(style: Style) -> list[Part]:
    side = style.size(0.42, 0.55)
    z = side / 2 + 0.03
    table = posed(_table(style, side, side, 0.55, oval=style.form(2) == 1), 0, z)
    return [("table", table), style.pick(table_lamp, ornament)(style, (0, 0.55, z))]


def desk(style: Style) -> list[Part]:
    width = style.size(1.05, 1.55)
    keyboard = sheet(about(0.38), _TABLE_M + 0.01, (0.46, 0.59), Material(texture="keys"))
    chair = style.pick(office_chair, office_chair, dining_chair)(style)
    parts = [
        ("table", posed(_table(style, width, 0.6, _TABLE_M), 0, 0.32)),
        ("chair", posed(chair, 0.15, 0.57, math.pi + style.between(-0.15, 0.15))),
        table_lamp(style, (width / 2 - 0.16, _TABLE_M, 0.2)),
    ]
    if style.form(3):
        category, monitor = screen(style, 0.52, _TABLE_M, 0.33)
        parts += [(category, posed(monitor, -0.15, 0)), ("objects", [keyboard])]
    return parts
