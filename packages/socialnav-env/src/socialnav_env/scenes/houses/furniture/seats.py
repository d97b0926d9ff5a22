"""Sofas, chairs, stools and benches."""

import math

from socialnav_env.scenes.houses.furniture import materials as m
from socialnav_env.scenes.houses.furniture.fittings import cushion, divide, inset, legs
from socialnav_env.scenes.houses.furniture.piece import Part, Style
from socialnav_env.scenes.shapes import (
    Material,
    Shape,
    X,
    about,
    box,
    drum,
    lathe,
    moved,
    rod,
    turned,
)


def _upholstered(
    style: Style, width: float, depth: float, seats: int, cover: Material
) -> list[Shape]:
    """Boxy and low, on slim legs, or with wooden arms."""
    form = style.form(3)
    x, z = about(width), (0.03, depth)
    clearance, arm, arm_top = ((0.05, 0.2, 0.6), (0.17, 0.12, 0.62), (0.2, 0.05, 0.58))[form]
    inner = inset(x, arm)
    body = [
        *legs(inset(x, 0.03), inset(z, 0.03), clearance + 0.02, m.WOOD, 0.03, 0.02 * (form == 1)),
        box(inset(x, 0.02), (clearance, 0.31), inset(z, 0.02), m.shaded(cover, 0.85)),
        box(inset(x, 0.025), (0.3, 0.76), (0.03, 0.19), cover, bevel=0.035),
    ]
    for side in ((x[0], inner[0]), (inner[1], x[1])):
        if form == 2:
            body.append(box(side, (arm_top - 0.035, arm_top), z, m.WOOD))
            body.append(box(side, (0.2, arm_top - 0.035), (depth - 0.08, depth - 0.03), m.WOOD))
        else:
            body.append(box(side, (clearance, arm_top), (0.04, depth), cover, bevel=0.04))
    for seat in divide(inner, seats, 0.006):
        body.append(box(seat, (0.3, 0.45), (0.2, depth + 0.01), cover, bevel=0.04))
        back = box(seat, (0, 0.43), (0, 0.16), cover, bevel=0.05)
        body.append(moved(turned(back, X, -0.17), y=0.41, z=0.17))
    return body


def sofa(style: Style) -> list[Part]:
    width = style.size(1.6, 2.45)
    cover = m.LEATHER if style.variant % 7 == 2 else m.FABRIC
    body = _upholstered(style, width, style.between(0.84, 0.92), 2 + (width > 2), cover)
    return [("sofa", body), *(cushion(style, (x, 0.45, 0.47)) for x in inset(about(width), 0.43))]


def armchair(style: Style) -> list[Part]:
    cover = (m.FABRIC, m.ACCENT, m.SECOND_ACCENT, m.FABRIC, m.LEATHER)[style.form(5)]
    return [("chair", _upholstered(style, style.size(0.7, 0.9), 0.78, 1, cover))]


def dining_chair(style: Style) -> list[Shape]:
    """Centred on the origin: ladder-backed, upholstered, spindle-backed or a moulded shell."""
    form = style.form(4)
    square = about(0.42)
    frame = m.PAINT if style.variant % 8 == 2 else m.WOOD
    members = legs(square, square, 0.43, frame, 0.021, 0.04 * (form > 1))
    if form in (1, 3):
        cover = m.FABRIC if form == 1 else m.ACCENT._replace(texture=None)
        thickness, height = (0.075, 0.52) if form == 1 else (0.045, 0.38)
        back = box(square, (0, height), (0, thickness), cover, bevel=0.02)
        seat = box(square, (0.41, 0.42 + thickness), about(0.44), cover, bevel=0.02)
        return [*members, seat, moved(turned(back, X, -0.12), y=0.43, z=-0.22)]
    members.append(box(about(0.43), (0.42, 0.455), about(0.43), frame))
    posts = (-0.19, 0.19) if form == 0 else (-0.18, -0.09, 0, 0.09, 0.18)
    members += [rod((x, 0.45, -0.19), (x, 0.88, -0.22), 0.02 - 0.004 * form, frame) for x in posts]
    rails = (0.58, 0.71, 0.84) if form == 0 else (0.84,)
    return members + [
        box(square, (y, y + 0.065), about(0.022, -0.16 - 0.07 * y), frame) for y in rails
    ]


def office_chair(style: Style) -> list[Shape]:
    cover = style.pick(m.CHARCOAL, m.FABRIC, m.ACCENT)
    spokes = [
        (0.27 * math.sin(k * math.tau / 5), 0.02, 0.27 * math.cos(k * math.tau / 5))
        for k in range(5)
    ]
    return [
        *(rod((0, 0.1, 0), end, 0.022, m.BLACK) for end in spokes),
        rod((0, 0.08, 0), (0, 0.44, 0), 0.028, m.STEEL),
        rod((0, 0.43, -0.2), (0, 0.7, -0.27), 0.028, m.BLACK),
        box(about(0.46), (0.42, 0.5), about(0.46), cover, bevel=0.03),
        box(about(0.42), (0.58, 1.0), (-0.27, -0.2), cover, bevel=0.03),
    ]


def stool_shapes(style: Style, height: float) -> list[Shape]:
    """Centred on the origin: round on splayed legs, on a pedestal, or square."""
    form = style.form(3)
    seat_y = (height - 0.05, height)
    if form == 1:
        pedestal = lathe([(0.18, 0), (0.025, 0.04), (0.025, height - 0.06)], m.STEEL, 8)
        return [pedestal, drum(0.18, (height - 0.08, height), style.pick(m.ACCENT, m.LEATHER))]
    frame = m.WOOD if form == 0 else m.BLACK
    seat = (
        drum(0.17, seat_y, m.WOOD)
        if form == 0
        else box(about(0.33), seat_y, about(0.33), m.WOOD, 0.015)
    )
    rungs = [
        rod((-0.135, height / 3, z), (0.135, height / 3, z), 0.012, frame) for z in about(0.27)
    ]
    return [seat, *legs(about(0.35), about(0.35), height - 0.04, frame, 0.022, 0.06), *rungs]


def stool(style: Style) -> list[Part]:
    return [
        ("stool", [moved(shape, z=0.22) for shape in stool_shapes(style, style.size(0.45, 0.72))])
    ]


def bench(style: Style) -> list[Part]:
    """Padded, slatted with a back, or a plank on two slabs."""
    x, z = about(style.size(0.95, 1.5)), (0.03, 0.42)
    match style.form(3):
        case 0:
            pad = box(x, (0.34, 0.47), z, style.pick(m.ACCENT, m.LEATHER, m.FABRIC), bevel=0.035)
            members = [pad, *legs(inset(x, 0.03), inset(z, 0.02), 0.35, m.WOOD, 0.03, 0.03)]
        case 1:
            members = legs(x, z, 0.42, m.BLACK, 0.02)
            members += [box(x, (0.42, 0.45), slat, m.WOOD) for slat in divide(z, 3, 0.015)]
            members += [
                box(x, slat, (0.06, 0.08), m.WOOD) for slat in divide((0.55, 0.82), 2, 0.04)
            ]
            members += [
                rod((a, 0.42, 0.045), (a, 0.8, 0.045), 0.018, m.BLACK) for a in inset(x, 0.02)
            ]
        case _:
            members = [
                box(about(0.05, a), (0, 0.38), inset(z, 0.01), m.WOOD) for a in inset(x, 0.1)
            ]
            pad = box(
                inset(x, 0.04),
                (0.42, 0.48),
                inset(z, 0.01),
                m.ACCENT._replace(texture="stripes"),
                0.02,
            )
            members += [box(x, (0.38, 0.425), z, m.WOOD), pad]
    return [("seating", members)]
