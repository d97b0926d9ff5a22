"""Exercise machines and weights."""

import math

from socialnav_env.scenes.houses.furniture import materials as m
from socialnav_env.scenes.houses.furniture.fittings import divide, inset, legs, middle, posed
from socialnav_env.scenes.houses.furniture.piece import Part, Style
from socialnav_env.scenes.shapes import (
    Material,
    Shape,
    Vector,
    Z,
    about,
    box,
    drum,
    moved,
    panel,
    rod,
    sheet,
    turned,
)


def _enamel(style: Style) -> Material:
    return style.pick(Material(0xC83A32), Material(0x2F6DB5), m.STEEL, m.WHITE)


def _disc(
    radius: float, thickness: float, at: Vector, material: Material, sides: int = 12
) -> Shape:
    """With its axis along X."""
    return moved(turned(drum(radius, about(thickness), material, sides), Z, math.pi / 2), *at)


def _console(width: float, y: float, z: float) -> list[Shape]:
    display = panel(about(0.6 * width), (y + 0.04, y + 0.16), z + 0.064, m.glowing("screen1"))
    return [box(about(width), (y, y + 0.2), (z, z + 0.06), m.BLACK), display]


def _along_wall(members: list[Shape], length: float, width: float) -> list[Part]:
    """Turns a machine that was modelled from z = 0 to `length`, so that its side meets the wall."""
    return [("gym_equipment", posed(members, -length / 2, width / 2 + 0.04, math.pi / 2))]


def treadmill(style: Style) -> list[Part]:
    length, enamel = style.size(1.5, 1.8), _enamel(style)
    members = [
        box(about(0.7), (0.02, 0.16), (0.05, length), m.CHARCOAL, bevel=0.03),
        sheet(about(0.5), 0.164, (0.35, length - 0.05), m.BLACK),
        box(about(0.72), (0.03, 0.25), (0, 0.36), enamel, bevel=0.05),
        *_console(0.64, 1.12, 0.24),
    ]
    for x in about(0.66):
        members.append(rod((x, 0.15, 0.15), (x, 1.2, 0.28), 0.034, enamel))
        members.append(rod((x, 1.05, 0.26), (x, 1.0, 0.8), 0.024, m.BLACK))
    return _along_wall(members, length, 0.72)


def exercise_bike(style: Style) -> list[Part]:
    enamel, saddle = _enamel(style), style.size(0.82, 0.95)
    tubes = [
        ((0, 0.05, 0.08), (0, 1.05, 0.24)),
        ((0, 0.05, 0.95), (0, 0.35, 0.62)),
        ((0, 0.3, 0.6), (0, saddle, 0.8)),
        ((0, 0.68, 0.18), (0, 0.35, 0.62)),
    ]
    members = [
        *(rod(start, end, 0.036, enamel) for start, end in tubes),
        *(box(about(0.48), (0, 0.06), about(0.07, z), m.BLACK) for z in (0.08, 0.95)),
        _disc(style.size(0.2, 0.25), 0.05, (0, 0.32, 0.25), m.CHARCOAL),
        _disc(0.13, 0.11, (0, 0.35, 0.62), m.BLACK),
        box(about(0.2), (saddle, saddle + 0.07), (0.66, 0.94), m.BLACK, bevel=0.03),
        rod((-0.22, 1.04, 0.25), (0.22, 1.04, 0.25), 0.02, m.BLACK),
        *_console(0.2, 1.06, 0.16),
    ]
    for side in (-1, 1):
        members.append(rod((0.21 * side, 1.04, 0.25), (0.21 * side, 1.15, 0.05), 0.02, m.BLACK))
        members.append(
            box(about(0.1, 0.11 * side), about(0.03, 0.35 + 0.1 * side), about(0.1, 0.62), m.STEEL)
        )
    return _along_wall(members, 1.0, 0.48)


def weight_bench(style: Style) -> list[Part]:
    enamel, reach = _enamel(style), style.size(0.55, 0.7)
    members = [
        box(about(0.3), (0.38, 0.47), (0.15, 1.2), m.BLACK, bevel=0.03),
        *legs(about(0.34), (0.2, 1.15), 0.39, enamel, 0.028, 0.04),
        rod((-reach, 1.03, 0.27), (reach, 1.03, 0.27), 0.016, m.STEEL),
    ]
    for side in (-1, 1):
        members.append(rod((0.32 * side, 0, 0.23), (0.32 * side, 1.1, 0.23), 0.03, enamel))
        members.append(box(about(0.06, 0.32 * side), (0, 0.05), (0.03, 0.5), enamel))
        members.append(_disc(0.2, 0.06, ((reach - 0.12) * side, 1.03, 0.27), m.BLACK))
    return [("gym_equipment", members)]


def dumbbell_rack(style: Style) -> list[Part]:
    x, enamel = about(style.size(0.7, 1.05)), _enamel(style)
    members = legs(x, (0.04, 0.4), 0.74, enamel)
    for y, radius in ((0.35, 0.07), (0.72, 0.055)):
        members.append(box(x, (y - 0.03, y), (0.06, 0.38), m.CHARCOAL))
        weight = style.pick(m.BLACK, m.BLACK, Material(0xC83A32))
        dumbbell = [_disc(radius, 0.07, (end, y + radius, 0), weight, 6) for end in about(0.2)]
        dumbbell.append(rod((-0.1, y + radius, 0), (0.1, y + radius, 0), 0.016, m.STEEL))
        members += [posed(dumbbell, middle(a), 0.22, 1.1)[0] for a in divide(inset(x, 0.06), 3)]
    return [("gym_equipment", members)]
