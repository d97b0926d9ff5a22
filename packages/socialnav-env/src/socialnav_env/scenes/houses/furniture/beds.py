"""Beds, with their pillows and bedside tables."""

from socialnav_env.scenes.houses.furniture import materials as m
from socialnav_env.scenes.houses.furniture.decor import painting
from socialnav_env.scenes.houses.furniture.fittings import (
    cushion,
    divide,
    inset,
    legs,
    middle,
    pillow,
    table_lamp,
)
from socialnav_env.scenes.houses.furniture.piece import Part, Style
from socialnav_env.scenes.houses.furniture.storage import chest
from socialnav_env.scenes.shapes import Shape, Span, about, box, rod

_LENGTH_M = 2.05


def _bedstead(style: Style, x: Span) -> list[Shape]:
    """Wooden with a footboard, upholstered, or of metal bars."""
    z = (0.03, _LENGTH_M)
    form = style.form(3)
    material = (m.WOOD, m.FABRIC, style.pick(m.BLACK, m.BRASS))[form]
    frame = [
        box(inset(x, 0.01), (0.14, 0.3), inset(z, 0.01), material),
        *legs(x, z, 0.15, m.WOOD, 0.04),
    ]
    if form == 0:
        foot = box(x, (0.12, 0.6), (_LENGTH_M - 0.03, _LENGTH_M + 0.01), material)
        return [*frame, foot, box(x, (0.12, 1.0), (0.02, 0.08), material)]
    if form == 1:
        return frame + [
            box(pad, (0.2, 1.08), (0.02, 0.12), material, 0.035) for pad in divide(x, 4)
        ]
    bars = [
        rod((middle(a), 0.3, 0.05), (middle(a), 1.02, 0.05), 0.013, material) for a in divide(x, 9)
    ]
    return [*frame, *bars, rod((x[0], 1.02, 0.05), (x[1], 1.02, 0.05), 0.022, material)]


def bed(style: Style) -> list[Part]:
    width = 1.0 if style.variant < 3 else style.size(1.3, 1.8)
    x = about(width)
    places = divide(inset(x, 0.05), 1 + (width > 1.2), 0.06)
    duvet = style.pick(m.FABRIC, m.SECOND_ACCENT, m.LINEN)._replace(
        texture=style.pick(*m.PATTERNS), repeat_m=0.6
    )
    members = [
        *_bedstead(style, x),
        box(inset(x, 0.04), (0.28, 0.5), (0.09, _LENGTH_M - 0.06), m.LINEN, bevel=0.04),
        box(inset(x, -0.01), (0.26, 0.55), (0.8, _LENGTH_M - 0.035), duvet, bevel=0.06),
        box(inset(x, -0.018), (0.3, 0.565), (0.68, 0.95), m.LINEN, bevel=0.055),
        *(
            pillow((min(b - a, 0.7), 0.42), m.LINEN, ((a + b) / 2, 0.52, 0.46), 0.9)
            for a, b in places
        ),
    ]
    if style.form(2):
        members.append(box(inset(x, -0.02), (0.24, 0.562), (1.45, 1.87), m.ACCENT, bevel=0.06))
    parts = [("bed", members)]
    if style.variant % 4:
        parts += [cushion(style, (a, 0.5, 0.6)) for a in inset(x, 0.36)[: len(places)]]
    for side in (-1, 1)[: len(places)]:
        centre = side * (width / 2 + 0.25)
        parts.append(("table", chest(style, about(0.42, centre), 0.5, 0.36, (1, 1))))
        parts.append(table_lamp(style, (centre, 0.5, 0.19)))
    if style.variant % 4 == 3:
        parts.append(("picture", painting(style, about(width - 0.25), (1.2, 1.75))))
    return parts
