"""What is fixed to the building: windows, the front door and radiators."""

import numpy as np

from socialnav_env.scenes.houses.furniture import materials as m
from socialnav_env.scenes.houses.furniture.fittings import divide, inset
from socialnav_env.scenes.houses.furniture.piece import Part, Style
from socialnav_env.scenes.shapes import (
    COLOUR,
    Material,
    Shape,
    Span,
    about,
    box,
    lattice,
    panel,
    rod,
    surface,
)
from socialnav_env.scenes.textures import VIEWS


def _glazing(style: Style, x: Span, y: Span) -> list[Shape]:
    frame = style.pick(m.WHITE, m.WHITE, m.WHITE, m.CHARCOAL)
    panes = max(1, round((x[1] - x[0]) / 0.6))
    bars = [(about(0.04, a), y) for a, _ in divide(x, panes)[1:]]
    members = [
        box(inset(x, -0.06), inset(y, -0.06), (0, 0.025), frame),
        panel(x, y, 0.029, m.glowing(style.pick(*VIEWS))),
        box(inset(x, -0.09), (y[0] - 0.07, y[0] - 0.035), (0, 0.07), frame),
        *(panel(*bar, 0.036, frame) for bar in bars),
    ]
    if style.form(2):
        members.append(panel(x, about(0.03, 0.35 * y[0] + 0.65 * y[1]), 0.033, frame))
    return members


def _drape(x: Span, y: Span, cloth: Material) -> Shape:
    pleats = 8
    column, row = lattice(pleats, 1)
    crest = column % 2
    positions = np.array(
        [x[0] + (x[1] - x[0]) * column / pleats, np.take(y, row), 0.08 + 0.045 * crest]
    )
    drape = surface(positions, [[0], [0], [1]], cloth)
    drape[COLOUR] *= 0.74 + 0.3 * crest
    return drape


def window(style: Style) -> list[Part]:
    """With a blind, or with short or long curtains."""
    x, y = about(style.size(0.8, 1.8)), (1.0, 2.15)
    parts = [("window", _glazing(style, x, y))]
    form = style.form(3)
    if form == 0:
        slats = m.LINEN._replace(texture="stripes", repeat_m=0.2)
        return [*parts, ("blinds", [box(inset(x, -0.04), (1.88, 2.24), (0.03, 0.06), slats)])]
    cloth, outer = style.pick(m.FABRIC, m.SECOND_ACCENT, m.LINEN), inset(x, -0.24)
    drop = (0.9 if form == 1 else 0.04, 2.3)
    curtains = [_drape(about(0.34, a), drop, cloth) for a in inset(outer, 0.17)]
    return [
        *parts,
        ("curtain", [*curtains, rod((outer[0], 2.3, 0.1), (outer[1], 2.3, 0.1), 0.014, m.BLACK)]),
    ]


def small_window(style: Style) -> list[Part]:
    return [("window", _glazing(style, about(style.size(0.5, 1.0)), (1.4, 2.1)))]


def front_door(style: Style) -> list[Part]:
    x, leaf = (
        about(0.9),
        style.pick(m.WOOD, m.PAINT, m.ACCENT)._replace(texture="door_panel", repeat_m=None),
    )
    members = [
        box(inset(x, -0.08), (0, 2.13), (0, 0.025), m.WHITE),
        *(
            panel(half, y, 0.03, leaf)
            for half in divide(x, 2)
            for y in ((0.01, 0.95), (0.95, 2.05))
        ),
        panel(about(0.56), (1.5, 1.88), 0.034, m.glowing(style.pick(*VIEWS))),
        box((0.28, 0.41), (0.99, 1.02), (0.03, 0.07), m.BRASS),
    ]
    return [("door", members)]


def radiator(style: Style) -> list[Part]:
    fins = m.WHITE._replace(texture="panelling", repeat_m=0.2)
    return [("objects", [box(about(style.size(0.6, 1.2)), (0.16, 0.7), (0.02, 0.09), fins)])]
