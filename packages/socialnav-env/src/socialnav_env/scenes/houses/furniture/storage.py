"""Cabinets, drawers, shelves and hanging clothes."""

import math

from socialnav_env.scenes.houses.furniture import materials as m
from socialnav_env.scenes.houses.furniture.decor import screen
from socialnav_env.scenes.houses.furniture.fittings import (
    cupboard,
    divide,
    inset,
    legs,
    middle,
    ornament,
    posed,
    table_lamp,
)
from socialnav_env.scenes.houses.furniture.piece import Part, Style
from socialnav_env.scenes.shapes import (
    UV,
    Material,
    Shape,
    Span,
    about,
    box,
    lathe,
    panel,
    rod,
)


def chest(style: Style, x: Span, height: float, depth: float, grid: tuple[int, int]) -> list[Shape]:
    """A cupboard with a wooden top, on legs or on a plinth."""
    material = (m.WOOD, m.PAINT, m.WOOD)[style.form(3)]
    z = (0.02, depth - 0.02)
    if style.form(2):
        clearance, base = 0.15, legs(inset(x, 0.03), z, 0.15, m.WOOD, 0.028, 0.02)
    else:
        clearance, base = 0.06, [box(inset(x, 0.03), (0, 0.06), z, m.shaded(material, 0.6))]
    body = cupboard(inset(x, 0.01), (clearance, height - 0.025), depth, grid, material, style)
    return [*base, *body, box(x, (height - 0.025, height), (0.01, depth + 0.018), m.WOOD)]


def dresser(style: Style) -> list[Part]:
    width = style.size(0.7, 1.4)
    grid, height = ((2, 3), 0.82) if width > 1 else style.pick(((1, 4), 0.95), ((1, 5), 1.15))
    drawers = chest(style, about(width), height, 0.45, grid)
    return [("chest_of_drawers", drawers), ornament(style, (width / 4, height, 0.22))]


def sideboard(style: Style) -> list[Part]:
    width = style.size(0.9, 1.7)
    parts = [("cabinet", chest(style, about(width), 0.78, 0.42, (round(width / 0.44), 1)))]
    return [
        *parts,
        style.pick(table_lamp, ornament, ornament)(style, (0.25 - width / 2, 0.78, 0.22)),
    ]


def wardrobe(style: Style) -> list[Part]:
    width = style.size(0.85, 1.7)
    return [
        (
            "cabinet",
            chest(style, about(width), style.between(1.9, 2.15), 0.56, (round(width / 0.48), 1)),
        )
    ]


def tv_stand(style: Style) -> list[Part]:
    width = style.size(1.15, 1.9)
    stand = chest(style, about(width), 0.52, 0.4, (2 + (width > 1.4), 1))
    return [("cabinet", stand), screen(style, width * 0.74, 0.52, 0.2)]


def _books(style: Style, x: Span, y: float, z: float) -> Shape:
    row = panel(x, (y, y + 0.27), z, Material(texture="books"))
    row[UV.start] = row[UV.start] * (x[1] - x[0]) / 0.85 + style.between(0, 1)
    return row


def bookcase(style: Style) -> list[Part]:
    x, material = about(style.size(0.65, 1.3)), style.pick(m.WOOD, m.WOOD, m.WHITE)
    shelves = [0.08 + 0.35 * level for level in range(style.pick(4, 6, 6))]
    inner, top = inset(x, 0.025), shelves[-1]
    case = [
        box(side, (0, top), (0.015, 0.31), material)
        for side in ((x[0], inner[0]), (inner[1], x[1]))
    ]
    case += [box(inner, (y - 0.03, y), (0.015, 0.3), material) for y in shelves]
    case.append(panel(inner, (0, top), 0.02, m.shaded(material, 0.5)))
    contents = []
    for y in shelves[:-1]:
        side = style.pick(0, 1, None)
        filled = inner if side is None else (inner[0] + 0.28 * side, inner[1] - 0.28 * (1 - side))
        contents.append(_books(style, filled, y, 0.26))
        if side is not None:
            contents += ornament(style, (inset(inner, 0.14)[1 - side], y, 0.18))[1]
    return [("shelving", case), ("objects", contents)]


def wall_shelf(style: Style) -> list[Part]:
    x = about(style.size(0.6, 1.1))
    levels = (1.4, 1.75)[: 1 + style.form(2)]
    things = [ornament(style, (middle(place), y, 0.1)) for y in levels for place in divide(x, 2)]
    return [("shelving", [box(x, (y - 0.035, y), (0, 0.19), m.WOOD) for y in levels]), *things]


def _garment(style: Style, top: float) -> list[Shape]:
    """A shirt, coat or dress on a hanger, flat in the XY plane."""
    colour = style.pick(
        0xB5483E, 0x35507A, 0xEDE8DC, 0x55705A, 0xD9A94C, 0x3A3B42, 0xC992A0, 0x8FB0CE
    )
    cloth = Material(colour, style.pick("weave", *m.PATTERNS), 0.3)
    length, hem, sleeve = style.pick(
        (0.68, 0.17, 0.55), (0.95, 0.19, 0.6), (1.0, 0.23, 0.2), (0.62, 0.17, 0.22)
    )
    body = [(0, -length), (hem, -length), (0.15, -0.35), (0.19, -0.1), (0.03, -0.03)]
    return [
        lathe(body, cloth, 6, (0, top, 0), (1, 0.25)),
        *(
            rod(
                (0.16 * side, top - 0.1, 0),
                (0.215 * side, top - 0.1 - sleeve, 0.015),
                0.042,
                m.shaded(cloth, 0.9),
            )
            for side in (-1, 1)
        ),
        rod((0, top - 0.04, 0), (0, top + 0.03, 0), 0.008, m.STEEL),
    ]


def clothes_rail(style: Style) -> list[Part]:
    x, frame = about(style.size(0.8, 1.35)), style.pick(m.BLACK, m.STEEL, m.WOOD)
    rail = [rod((x[0], 1.6, 0.28), (x[1], 1.6, 0.28), 0.016, frame)]
    rail += [rod((a, 0, z), (a, 1.61, 0.28), 0.017, frame) for a in x for z in (0.05, 0.51)]
    rail.append(box(x, (0.14, 0.165), (0.08, 0.48), m.WOOD))
    places = divide(inset(x, 0.13), round((x[1] - x[0]) / 0.17))
    clothes = [
        posed(_garment(style, 1.58), middle(place), 0.28, math.pi / 3)[0] for place in places
    ]
    return [("clothes", clothes), ("furniture", rail)]


def coat_rack(style: Style) -> list[Part]:
    count = 1 + style.variant // 4
    x = about(0.15 + 0.38 * count)
    clothes = [
        posed(_garment(style, 1.6), middle(place), 0.07 + 0.015 * (index % 2))[0]
        for index, place in enumerate(divide(inset(x, 0.06), count))
    ]
    return [("clothes", clothes), ("shelving", [box(x, (1.58, 1.68), (0, 0.05), m.WOOD)])]


def shoe_rack(style: Style) -> list[Part]:
    x, z = about(style.size(0.55, 0.85)), (0.02, 0.28)
    rack, shoes = legs(x, z, 0.42, m.BLACK, 0.012), []
    for y in (0.12, 0.4):
        rack.append(box(x, (y - 0.02, y), z, m.WOOD))
        for pair in divide(inset(x, 0.03), 2):
            leather = style.pick(m.LEATHER, m.BLACK, m.WHITE, m.ACCENT)
            shoes += [
                lathe([(1, 0), (0.8, 0.06), (0, 0.09)], leather, 6, (a, y, 0.15), (0.045, 0.13))
                for a in about(0.1, middle(pair))
            ]
    return [("shelving", rack), ("objects", shoes)]


def basket(style: Style) -> list[Part]:
    height = style.size(0.35, 0.58)
    profile = [(0.16, 0), (0.2, height), (0.18, height), (0, height - 0.1)]
    return [("objects", [lathe(profile, m.WICKER, 10, (0, 0, 0.22))])]
