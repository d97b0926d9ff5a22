"""Kitchen units and appliances."""

import math

from socialnav_env.scenes.houses.furniture import materials as m
from socialnav_env.scenes.houses.furniture.fittings import (
    cupboard,
    divide,
    inset,
    middle,
    ornament,
    posed,
    tap,
)
from socialnav_env.scenes.houses.furniture.piece import Part, Style
from socialnav_env.scenes.houses.furniture.seats import stool_shapes
from socialnav_env.scenes.shapes import (
    Material,
    Shape,
    Span,
    X,
    about,
    box,
    drum,
    lathe,
    moved,
    panel,
    sheet,
    turned,
)

_UNIT_M = 0.6
_WORKTOP_Y = (0.8, 0.85)  # below the default camera, so that it sees into the sink
_TOP = _WORKTOP_Y[1]


def _stone(style: Style) -> Material:
    return (m.MARBLE, m.GRANITE, m.WOOD)[style.form(3)]


def _base_unit(style: Style, x: Span, drawers: bool) -> list[Shape]:
    plinth = box(x, (0, 0.1), (0.02, 0.5), m.shaded(m.PAINT, 0.45))
    return [
        plinth,
        *cupboard(x, (0.1, _WORKTOP_Y[0]), 0.56, (1, 3) if drawers else (2, 1), m.PAINT, style),
    ]


def _cooker(style: Style, x: Span) -> list[Shape]:
    casing = style.pick(m.STEEL, m.WHITE, m.CHARCOAL)
    rings = [
        lathe([(0.085, 0), (0, 0)], m.CHARCOAL, 8, (a, _TOP + 0.009, z))
        for a in inset(x, 0.16)
        for z in (0.17, 0.42)
    ]
    knobs = [
        panel(about(0.035, middle(a)), (0.75, 0.785), 0.585, m.BLACK)
        for a in divide(inset(x, 0.06), 4)
    ]
    hood = [(0, 1.55), (0.31, 1.55), (0.31, 1.6), (0.13, 1.78), (0.13, 2.2), (0, 2.2)]
    return [
        box(x, (0, _TOP), (0.015, 0.58), casing),
        sheet(inset(x, 0.02), _TOP + 0.005, (0.04, 0.56), m.BLACK),
        panel(inset(x, 0.06), (0.22, 0.62), 0.585, m.shaded(m.GLASS, 0.22)),
        box(inset(x, 0.06), (0.66, 0.68), (0.58, 0.61), m.STEEL),
        lathe(hood, m.STEEL, 4, (middle(x), 0, 0.2), (0.95, 0.62), squareness=1),
        *rings,
        *knobs,
    ]


def _sink(x: Span) -> list[Shape]:
    """With an apron front, which shows from a low camera."""
    bowl = [(0, 0.62), (1, 0.62), (1, _TOP + 0.012), (0.88, _TOP + 0.012), (0.8, 0.68), (0, 0.68)]
    basin = lathe(bowl, m.PORCELAIN, 4, (middle(x), 0, 0.36), (_UNIT_M / 2, 0.26), squareness=1)
    return [basin, *tap(middle(x), _TOP, 0.06, 0.3)]


def kitchen_run(style: Style) -> list[Part]:
    """A row of units with a sink and a cooker, under wall cabinets."""
    count = 3 + (style.variant > 1) + (style.variant > 6)
    x = about(_UNIT_M * count)
    units = ["doors", "sink", "drawers", "cooker", "doors"][(count < 5) :][:count]
    bases, counter, uppers = [], [], []
    parts: list[Part] = []
    for unit, span in zip(units[:: style.pick(1, -1)], divide(x, count), strict=True):
        if unit == "cooker":
            parts.append(("appliances", _cooker(style, span)))
            continue
        uppers += cupboard(span, (1.42, 2.12), 0.33, (2, 1), m.PAINT, style)
        if unit == "sink":
            parts.append(("sink", _sink(span)))
            bases += cupboard(span, (0.02, 0.62), 0.56, (2, 1), m.PAINT, style)
            counter.append(box(span, (0.62, _TOP), (0, 0.1), _stone(style)))
        else:
            bases += _base_unit(style, span, unit == "drawers")
            counter.append(box(span, _WORKTOP_Y, (0, 0.6), _stone(style)))
            parts.append(ornament(style, (middle(span), _TOP, 0.2)))
    tiles = style.pick(m.WHITE, m.WHITE, m.SECOND_ACCENT)._replace(texture="metro", repeat_m=0.7)
    splashback = panel(x, (_TOP, 1.55), 0.005, tiles)
    return [("counter", counter), ("cabinet", bases + uppers), ("wall", [splashback]), *parts]


def worktop(style: Style) -> list[Part]:
    count = 1 + style.variant // 4
    x = about(_UNIT_M * count)
    bases = [
        s
        for index, span in enumerate(divide(x, count))
        for s in _base_unit(style, span, index == 1)
    ]
    microwave = [
        box(about(0.46), (_TOP, _TOP + 0.27), (0.06, 0.4), style.pick(m.STEEL, m.WHITE)),
        panel((-0.2, 0.11), (_TOP + 0.04, _TOP + 0.23), 0.404, m.shaded(m.GLASS, 0.22)),
    ]
    counter = [box(x, _WORKTOP_Y, (0, 0.6), _stone(style))]
    return [("counter", counter), ("cabinet", bases), ("appliances", microwave)]


def breakfast_bar(style: Style) -> list[Part]:
    count = 2 + (style.variant > 7)
    x = about(0.55 * count + 0.15)
    counter = [box(x, (0.9, 0.95), (0, 0.45), _stone(style))]
    counter += [
        box(about(0.05, end), (0, 0.9), (0.015, 0.44), _stone(style)) for end in inset(x, 0.03)
    ]
    seat = stool_shapes(style, 0.66)
    stools = [
        ("stool", posed(seat, middle(place), 0.42)) for place in divide(inset(x, 0.08), count)
    ]
    return [("counter", counter), *stools, ornament(style, (0.2, 0.95, 0.2))]


def island(style: Style) -> list[Part]:
    x, z = about(style.size(0.9, 1.5)), about(0.66)
    doors = cupboard(
        inset(x, 0.03), (0, _WORKTOP_Y[0]), 0.3, (2 + style.variant // 6, 1), m.PAINT, style
    )
    back_to_back = posed(doors, 0, -0.015) + posed(doors, 0, 0.015, math.pi)
    counter = [box(x, _WORKTOP_Y, z, _stone(style))]
    return [("counter", counter), ("cabinet", back_to_back), ornament(style, (0.1, _TOP, 0))]


def fridge(style: Style) -> list[Part]:
    x, height = about(style.size(0.6, 0.85)), style.between(1.65, 1.9)
    casing = style.pick(m.STEEL, m.STEEL, m.WHITE)
    members = [box(inset(x, 0.005), (0, height - 0.005), (0.02, 0.57), m.shaded(casing, 0.8))]
    for door, grip in (((0.05, 0.65), (0.35, 0.6)), ((0.665, height), (0.75, 1.2))):
        members.append(box(x, door, (0.57, 0.63), casing, bevel=0.015))
        members.append(box(about(0.025, x[0] + 0.07), grip, (0.63, 0.66), m.CHARCOAL))
    return [("appliances", members)]


def washer(style: Style) -> list[Part]:
    casing = style.pick(m.WHITE, m.WHITE, m.STEEL)
    rim = lathe([(0.21, 0), (0.19, 0.03), (0.15, 0.02)], m.STEEL, 12)
    porthole = lathe([(0.15, 0.02), (0, 0.035)], m.BLACK, 12)
    members = [
        box(about(0.6), (0, 0.84), (0.02, 0.58), casing, bevel=0.015),
        panel((0.02, 0.25), (0.73, 0.79), 0.584, m.CHARCOAL),
        *(moved(turned(shape, X, math.pi / 2), y=0.42, z=0.58) for shape in (rim, porthole)),
    ]
    return [("appliances", members)]


def waste_bin(style: Style) -> list[Part]:
    radius, height = style.size(0.11, 0.15), style.size(0.28, 0.55)
    at = (0, 0, radius + 0.03)
    body = drum(radius, (0, height), style.pick(m.STEEL, m.WHITE), 8, at)
    return [("objects", [body, drum(radius + 0.005, (height, height + 0.025), m.CHARCOAL, 8, at)])]
