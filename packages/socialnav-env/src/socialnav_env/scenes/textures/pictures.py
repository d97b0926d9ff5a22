"""Images that are shown whole: paintings, screens, views, rugs and faces."""

from collections.abc import Callable

import numpy as np

from socialnav_env.scenes.textures.canvas import (
    Canvas,
    clouds,
    coordinates,
    fill,
    gradient,
    noise,
    rgb,
)

_SIDE = 128
_U, _V = coordinates(_SIDE)
_INKS = (  # light to dark
    (0xF6E7CB, 0xF0B27A, 0xD9785B, 0x8E4B54, 0x3D3048),
    (0xE8F1F2, 0xB3D4DB, 0x6FA3B7, 0x3B6B8C, 0x1D3553),
    (0xF3EFDC, 0xE2C46B, 0x9BAF78, 0x4F7F66, 0x27473F),
    (0xF7EEE4, 0xE9B44C, 0xC8553D, 0x2F7F86, 0x22313F),
    (0xFBE9E3, 0xEDB5AE, 0xB784A0, 0x675C8E, 0x2E3055),
)


def _oval(u: float, v: float, across: float, down: float) -> Canvas:
    return ((_U - u) / across) ** 2 + ((_V - v) / down) ** 2 < 1


def _patch(u: float, v: float, across: float, down: float) -> Canvas:
    return (np.abs(_U - u) < across) & (np.abs(_V - v) < down)


def _landscape(inks: tuple[int, ...], rng: np.random.Generator) -> Canvas:
    canvas = gradient(_SIDE, inks[1], inks[0])
    fill(canvas, _oval(rng.uniform(0.2, 0.8), 0.27, 0.09, 0.1), 0xFFF8E6)
    for depth, ink in enumerate(inks[2:]):
        waves = [np.sin(_U * rate + rng.uniform(0, 7)) * 0.35 / rate for rate in (5, 11, 27)]
        fill(canvas, np.sum(waves, axis=0) + 0.48 + 0.17 * depth < _V, ink)
    return canvas


def _abstract(inks: tuple[int, ...], rng: np.random.Generator) -> Canvas:
    canvas = gradient(_SIDE, inks[0], inks[0])
    for layer in range(7):
        figure = _oval if layer % 2 else _patch
        where = figure(*rng.uniform(0.25, 0.75, 2), *rng.uniform(0.07, 0.26 - 0.02 * layer, 2))
        fill(canvas, where, inks[1 + layer % 4])
    return canvas


def _still_life(inks: tuple[int, ...], rng: np.random.Generator) -> Canvas:
    canvas = gradient(_SIDE, inks[0], inks[1])
    fill(canvas, _V > 0.82, inks[3])
    fill(canvas, _oval(0.5, 0.73, 0.13, 0.17) | _patch(0.5, 0.55, 0.05, 0.08), inks[4])
    for ink in [0x5C7F4F] * 7 + [inks[2], inks[3], 0xFFFFFF] * 3:
        fill(canvas, _oval(rng.uniform(0.27, 0.73), rng.uniform(0.17, 0.48), 0.065, 0.06), ink)
    return canvas


def painting(number: int) -> Canvas:
    subject = (_landscape, _abstract, _still_life)[number % 3]
    canvas = subject(_INKS[number % len(_INKS)], np.random.default_rng(number))
    return canvas * (0.96 + 0.05 * clouds(_SIDE))[..., None]


def screen(number: int) -> Canvas:
    """Switched off, a film, or a football match."""
    if number == 0:
        return gradient(_SIDE, 0x2B313B, 0x0D0F13) + 0.05 * (_U + 0.5 * _V < 0.6)[..., None]
    if number == 1:
        return _landscape(
            (0xFFC46B, 0x3C4FA8, 0x7A3E8C, 0x35245E, 0x120F2B), np.random.default_rng(5)
        )
    canvas = gradient(_SIDE, 0x2F8A3C, 0x4DB052)
    ring = _oval(0.5, 0.6, 0.17, 0.2) & ~_oval(0.5, 0.6, 0.16, 0.18)
    fill(canvas, ring | _patch(0.5, 0.6, 0.005, 0.4), 0xE8F2E4)
    fill(canvas, _V < 0.2, 0x232A3D)
    fill(canvas, _patch(0.17, 0.1, 0.12, 0.04), 0xF2F2F2)
    for player, (u, v) in enumerate(np.random.default_rng(0).uniform((0.1, 0.3), 0.9, (10, 2))):
        fill(canvas, _patch(u, v, 0.01, 0.035), 0xD83A34 if player % 2 else 0xF5F5FF)
    return canvas


def view(number: int) -> Canvas:
    """What a window looks out on: sky, distant hills or roofs, and trees."""
    rng = np.random.default_rng(number)
    canvas = gradient(_SIDE, 0x9CC8F2, 0xFFFFFF)
    canvas += np.clip(np.roll(clouds(_SIDE), 37 * number, axis=1), 0, 0.5)[..., None] * 0.7
    if number % 2:
        skyline = rng.uniform(0.45, 0.7, 9)[(_U * 9).astype(int)]
    else:
        skyline = 0.6 + 0.07 * noise(_SIDE, 4, 1, number)
    fill(canvas, skyline < _V, 0xBCCFDD)
    leaves = noise(_SIDE, 32, 32, number)
    for height, ink in ((0.73, 0xA5C795), (0.86, 0x76A567)):
        trees = height + 0.09 * noise(_SIDE, 7, 1, ink + number) + 0.025 * leaves < _V
        canvas[trees] = rgb(ink) * (1 + 0.09 * leaves[trees, None])
    return canvas


def rug(number: int) -> Canvas:
    across, down = np.abs(_U - 0.5), np.abs(_V - 0.5)
    inset = 0.5 - np.maximum(across, down)
    zigzag = np.abs(_U * 6 % 1 - 0.5)
    motif = (
        (across + down) * 7 % 1 < 0.35,
        np.abs(zigzag + np.abs(_V * 5 % 1 - 0.5) - 0.5) < 0.09,
        (_V * 7 + zigzag) % 1 < 0.4,
        clouds(_SIDE) * 3 % 1 < 0.4,
    )[number]
    levels = np.select([inset < 0.03, inset < 0.08, inset < 0.1, motif], [1, 0.66, 1, 0.98], 0.78)
    return levels * (0.96 + 0.04 * noise(_SIDE, 128, 128))


def face(number: int) -> Canvas:
    """A head unrolled, with the nose at u = 0.5. White takes the colour of the skin."""
    canvas = gradient(_SIDE, 0xF2F2F2, 0xF2F2F2)
    if number == 3:
        fill(canvas, _oval(0.5, 0.92, 0.2, 0.24), 0x7A6F68)
    for u in (0.437, 0.563):
        if number == 2:
            fill(canvas, _oval(u, 0.47, 0.054, 0.07) | _patch(0.5, 0.45, 0.25, 0.007), 0x302C2C)
            fill(canvas, _oval(u, 0.47, 0.044, 0.054), 0xF2F2F2)
        fill(canvas, _oval(u, 0.47, 0.03, 0.025), 0xFFFFFF)
        fill(canvas, _oval(u, 0.47, 0.015, 0.027), 0x2B2626)
        fill(canvas, _oval(u, 0.39, 0.037, 0.013), 0x5A4A42)
    fill(canvas, _oval(0.5, 0.64, 0.024, 0.014), 0xC4B4B0)
    fill(canvas, _oval(0.5, 0.76, 0.047, 0.022), 0xD0707A if number == 1 else 0xC48E8C)
    return canvas


def _books() -> Canvas:
    rng = np.random.default_rng(0)
    book = np.cumsum(rng.random(_SIDE) < 0.2)
    covers = np.array([rgb(ink) for inks in _INKS for ink in inks])
    canvas = np.tile(covers[rng.integers(len(covers), size=_SIDE)[book]], (_SIDE, 1, 1))
    top = rng.uniform(0, 0.25, _SIDE)[book]
    canvas[np.abs(_V - top - 0.16) < 0.025] = rgb(0xEADFC0)
    canvas[:, np.diff(book, prepend=0) > 0] *= 0.65
    fill(canvas, top > _V, 0x2E2620)
    return canvas


def _fire() -> Canvas:
    heat = _V - 0.2 - 3.2 * (_U - 0.5) ** 2 + 0.22 * noise(_SIDE, 14, 3)
    canvas = 0.07 + np.clip(heat[..., None] * (4.5, 2.2, 1.3) - (0.3, 0.4, 0.55), 0, 1)
    fill(canvas, _oval(0.42, 0.93, 0.27, 0.06) | _oval(0.6, 0.87, 0.22, 0.05), 0x33200F)
    return canvas


def _glass() -> Canvas:
    streak = _U + 0.45 * _V
    glints = (np.abs(streak - 0.5) < 0.09) | (np.abs(streak - 0.68) < 0.02)
    return gradient(_SIDE, 0xDCE9EE, 0xA9BFC8) + 0.06 * glints[..., None]


def _keys() -> Canvas:
    return np.where((_U * 14 % 1 < 0.2) | (_V * 5 % 1 < 0.2), 0.45, 0.95)


def _dial() -> Canvas:
    canvas = gradient(_SIDE, 0xFAF8F2, 0xFAF8F2)
    for hour in np.arange(12) * np.pi / 6:
        fill(
            canvas,
            _oval(0.5 + 0.4 * np.sin(hour), 0.5 + 0.4 * np.cos(hour), 0.025, 0.025),
            0x222222,
        )
    fill(canvas, _patch(0.5, 0.35, 0.015, 0.18) | _patch(0.6, 0.5, 0.13, 0.02), 0x222222)
    return canvas


PAINTERS: dict[str, Callable[[], Canvas]] = {
    "books": _books,
    "fire": _fire,
    "glass": _glass,
    "keys": _keys,
    "dial": _dial,
}
