"""Pictures, screens, fireplaces, lamps and rugs."""

import math

from socialnav_env.scenes.houses.furniture import materials as m
from socialnav_env.scenes.houses.furniture.fittings import (
    divide,
    framed,
    inset,
    lampshade,
    ornament,
)
from socialnav_env.scenes.houses.furniture.piece import Part, Style
from socialnav_env.scenes.houses.geometry import CEILING_M
from socialnav_env.scenes.shapes import (
    UV,
    Material,
    Shape,
    Span,
    X,
    Y,
    about,
    box,
    drum,
    lathe,
    moved,
    panel,
    rod,
    sheet,
    turned,
)
from socialnav_env.scenes.textures import PAINTINGS, RUGS, SCREENS


def painting(style: Style, x: Span, y: Span) -> list[Shape]:
    canvas = Material(texture=PAINTINGS[style.form(len(PAINTINGS))])
    frame = style.pick(m.WOOD, m.BLACK, m.BRASS)
    if style.pick(True, False):
        return framed(x, y, canvas, frame, 0.035)
    return [
        *framed(x, y, m.WHITE, frame, 0.02),
        panel(inset(x, 0.08), inset(y, 0.08), 0.038, canvas),
    ]


def picture(style: Style) -> list[Part]:
    width = style.size(0.5, 1.15)
    height = min(0.85, width * style.pick(0.7, 1.0, 1.3))
    return [("picture", painting(style, about(width), (1.05, 1.05 + height)))]


def _display(style: Style, width: float, y: float, z: float) -> list[Shape]:
    shown = m.glowing(SCREENS[style.variant // 2 % len(SCREENS)])
    flat = framed(about(width), (y, y + width * 0.58), shown, m.BLACK, 0.018)
    return [moved(shape, z=z) for shape in flat]


def screen(style: Style, width: float, y: float, z: float) -> Part:
    """A television or monitor that stands on a surface at height y."""
    foot = box(about(0.35 * width), (y, y + 0.015), about(0.18, z), m.BLACK)
    neck = box(about(0.07), (y, y + 0.2), (z - 0.03, z), m.BLACK)
    return "tv_monitor", [foot, neck, *_display(style, width, y + 0.08, z)]


def wall_tv(style: Style) -> list[Part]:
    return [("tv_monitor", _display(style, style.size(0.8, 1.35), 0.95, 0.02))]


def mirror(style: Style) -> list[Part]:
    y = (0.4, 1.8) if style.form(2) else (1.0, 1.75)
    frame = style.pick(m.WOOD, m.BLACK, m.BRASS)
    return [("mirror", framed(about(style.size(0.45, 0.8)), y, m.GLASS, frame, 0.03))]


def noticeboard(style: Style) -> list[Part]:
    x, y = about(style.size(0.6, 1.1)), (1.15, 1.8)
    board = framed(x, y, style.pick(Material(0xC79A66, "granite", 0.4), m.CHARCOAL), m.WOOD, 0.025)
    for place in divide(inset(x, 0.05), 3 + style.variant // 5, 0.04):
        note = about(style.between(0.12, 0.24), style.between(1.33, 1.62))
        board.append(panel(place, note, 0.038, style.pick(m.WHITE, m.WHITE, m.ACCENT)))
    return [("board_panel", board)]


def clock(style: Style) -> list[Part]:
    radius = style.size(0.13, 0.2)
    rim = drum(radius + 0.02, (0, 0.03), style.pick(m.BLACK, m.WOOD), 12)
    rim, dial = (
        turned(shape, X, math.pi / 2)
        for shape in (rim, lathe([(radius, 0.034), (0, 0.034)], Material(texture="dial"), 12))
    )
    dial[UV] = 0.5 + dial[X] / (2 * radius), 0.5 - dial[Y] / (2 * radius)
    return [("objects", [moved(shape, y=1.9) for shape in (rim, dial)])]


def fireplace(style: Style) -> list[Part]:
    """Of marble with a mantel, of brick up to the ceiling, or an iron stove."""
    form, x = style.form(3), about(style.size(1.1, 1.55))
    fire = m.glowing("fire")
    if form == 2:
        stove = [
            box(about(0.9), (0, 0.04), (0, 0.55), m.GRANITE),
            panel(about(0.9), (0.04, 1.3), 0.02, Material(0xB9785C, "brick", 0.8)),
            box(about(0.46), (0.04, 0.2), (0.12, 0.42), m.BLACK),
            box(about(0.6), (0.18, 0.85), (0.06, 0.48), m.CHARCOAL, bevel=0.03),
            panel(about(0.44), (0.32, 0.74), 0.484, fire),
            lathe([(0.075, 0.85), (0.075, CEILING_M)], m.BLACK, 8, (0, 0, 0.24)),
        ]
        return [("fireplace", stove)]
    stone = m.MARBLE if form == 0 else Material(style.pick(0xBC7559, 0xB5AEA4), "brick", 0.8)
    opening = inset(x, 0.28)
    members = [
        box(x, (0, 0.05), (0, 0.5), m.GRANITE),
        *(box(about(0.25, a), (0.05, 0.78), (0, 0.34), stone) for a in inset(x, 0.155)),
        box(inset(x, 0.03), (0.78, CEILING_M if form else 1.08), (0, 0.34), stone),
        box(x, (1.06, 1.13), (0, 0.46 if form else 0.4), m.WOOD if form else m.WHITE),
        panel(opening, (0.05, 0.78), 0.2, fire),
    ]
    things = [] if form else [ornament(style, (a, 1.13, 0.2)) for a in inset(x, 0.25)]
    return [("fireplace", members), *things]


def floor_lamp(style: Style) -> list[Part]:
    metal, top, z = style.pick(m.BLACK, m.BRASS, m.WOOD), style.size(1.2, 1.45), 0.23
    if style.form(2):
        stand = [lathe([(0.14, 0), (0.014, 0.035), (0.014, top)], metal, 8, (0, 0, z))]
    else:
        feet = ((-0.17, z + 0.1), (0.17, z + 0.1), (0, z - 0.19))
        stand = [rod((a, 0, b), (0, top, z), 0.014, metal) for a, b in feet]
    return [("lighting", [*stand, lampshade(0.2, 0.28, (0, top, z))])]


def sconce(style: Style) -> list[Part]:
    bracket = box(about(0.05), (1.72, 1.86), (0, 0.06), style.pick(m.BRASS, m.BLACK))
    return [("lighting", [bracket, lampshade(0.07, 0.15, (0, 1.83, 0.075))])]


def ceiling_light(style: Style) -> list[Part]:
    radius = style.size(0.16, 0.26)
    if style.form(2):
        dome = [(0, -0.11), (0.7 * radius, -0.08), (radius, -0.02)]
        rose = drum(radius + 0.015, (CEILING_M - 0.025, CEILING_M - 0.003), m.BRASS)
        return [("lighting", [lathe(dome, m.LAMPLIGHT, 10, (0, CEILING_M, 0)), rose])]
    cord = rod((0, 2.3, 0), (0, CEILING_M, 0), 0.008, m.BLACK)
    return [("lighting", [cord, lampshade(radius, 0.18, (0, 2.14, 0), taper=1)])]


def _rug(style: Style, length: float, width: float) -> list[Part]:
    pile = style.pick(m.FABRIC, m.SECOND_ACCENT, Material(0xEFE5D2))
    pile = pile._replace(texture=RUGS[style.form(len(RUGS))], repeat_m=None)
    return [("floor", [sheet(about(length), 0.008, about(width), pile, cell_m=0.35)])]


def rug(style: Style) -> list[Part]:
    return _rug(style, style.size(1.7, 2.6), style.size(1.3, 1.9))


def runner(style: Style) -> list[Part]:
    return _rug(style, style.size(2.0, 3.4), 0.8)
