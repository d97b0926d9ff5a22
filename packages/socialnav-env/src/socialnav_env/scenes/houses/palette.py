"""The colours and finishes of a house, drawn so that they go together."""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from socialnav_env.scenes.houses.chance import pick
from socialnav_env.scenes.houses.furniture.materials import Tint
from socialnav_env.scenes.shapes import Material
from socialnav_env.scenes.textures.canvas import rgb


class _Scheme(NamedTuple):
    walls: tuple[int, ...]  # the first is the neutral one
    fabrics: tuple[int, ...]
    accents: tuple[int, ...]
    paints: tuple[int, ...]


# fmt: off
_SCHEMES = (
    _Scheme((0xF4F1EA, 0xCFDCCB, 0xE9E0CC, 0xA9BFA8), (0x7E9A82, 0xD8CFBC, 0x9A9C98),
            (0xE0AE4C, 0xD07F5A, 0x5E8A70, 0xF0E6D2), (0xF2F0EA, 0x9DB39C, 0x56705F)),
    _Scheme((0xF3F4F4, 0xCCDCE8, 0xE8E2D4, 0x9DB6CC), (0x4D6B94, 0xC5C9CE, 0x89A3BC),
            (0xE8BE5A, 0x5F8FC0, 0xE08E72, 0xEDE8DC), (0xF4F4F2, 0x8FA9C2, 0x40587A)),
    _Scheme((0xF7EFE2, 0xEFD5BC, 0xE5DCC4, 0xDDA98A), (0xBC6E4C, 0xDDCBAE, 0x8C8B60),
            (0xD2694A, 0xE3B45E, 0x5F9494, 0xF2E4CC), (0xF3EBDB, 0xD6C3A0, 0x7D9088)),
    _Scheme((0xF2F1EF, 0xDAD9D6, 0xE6E1D8, 0xADB3B8), (0x64686F, 0xB4B5B5, 0xA8744A),
            (0xE6B53E, 0x3F9499, 0xC85648, 0xDCDAD4), (0xF5F5F4, 0xB9BDC0, 0x50555C)),
    _Scheme((0xF7F1EE, 0xEED7D2, 0xDCD8E4, 0xC9B4BE), (0xB98790, 0xD9D2CB, 0x72708F),
            (0xDE9A9A, 0x8A7FB0, 0x74A090, 0xF1E3D6), (0xF6F2EE, 0xCDBFC4, 0x8C9BA5)),
    _Scheme((0xF5F2E6, 0xCBE2DE, 0xF0E4BC, 0x8FB9B6), (0x3F7F84, 0xD2AC58, 0xCBC6B8),
            (0xE98A5B, 0x4FA3A3, 0xEBCB6B, 0xEFE9DA), (0xF4F2EA, 0xA6CBC4, 0x3F6C72)),
)
# fmt: on
_WOODS = (0xE3C499, 0xD0A26E, 0xB98454, 0x94653F, 0x6E4B34, 0xC9B59C)
_FLOOR_WOODS = (0xE6C9A0, 0xD8AE7A, 0xC2925F, 0x9E7350, 0xCBBBA5)
_STONES = (0xEDE9E1, 0xD2D1CD, 0xDDCDB4, 0xA3A6A8)
_CARPETS = (0xD9CFBF, 0xBDBDBB, 0xC6B7A3)
_TILED = ("bathroom", "kitchen", "laundry room")


class Palette:
    """One house's randomly drawn colours and materials."""

    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng
        self._scheme = pick(rng, _SCHEMES)
        self._wood = pick(rng, _WOODS)
        pattern, repeat_m = pick(rng, (("planks", 2.4), ("planks", 1.9), ("herringbone", 1.6)))
        self.boards = Material(pick(rng, _FLOOR_WOODS), pattern, repeat_m)
        self.trim = Material(0xF8F7F3 if rng.random() < 0.8 else self._wood)

    def floor(self, kind: str) -> Material:
        rng = self._rng
        if kind in _TILED and (kind != "kitchen" or rng.random() < 0.7):
            pattern = pick(rng, ("tiles", "tiles", "chequers", "marble"))
            return Material(pick(rng, _STONES), pattern, rng.uniform(1.1, 1.8))
        if kind == "gym":
            return Material(0x80868C, "tiles", 2.4)
        if kind in ("bedroom", "closet", "office") and rng.random() < 0.35:
            return Material(pick(rng, _CARPETS), "carpet", 0.8)
        return self.boards

    def walls(self, kind: str) -> list[Material]:
        """The finishes of a room's four walls, one of which may stand out."""
        rng, colours = self._rng, self._scheme.walls
        if kind == "bathroom":
            pattern, repeat_m = pick(rng, (("metro", 0.9), ("tiles", 1.2), ("marble", 1.6)))
            plain, feature = (
                Material(c, pattern, repeat_m) for c in (colours[0], pick(rng, colours))
            )
        else:
            plain = feature = Material(pick(rng, colours[:1] + colours[:3]), "plaster", 1.5)
            if kind not in _TILED and rng.random() < 0.6:
                features = (
                    Material(colours[3], "plaster", 1.5),
                    Material(pick(rng, colours[1:]), "trellis", 0.45),
                    Material(pick(rng, colours[1:]), "panelling", 0.7),
                    Material(pick(rng, (0xD69A7E, 0xEFEAE2)), "brick", 0.95),
                )
                feature = pick(rng, features)
        special = pick(rng, range(4))
        return [feature if wall == special else plain for wall in range(4)]

    def tints(self, pieces: int) -> NDArray[np.float32]:
        """(3, pieces, tints): each piece's colour for each Tint."""
        tints = np.ones((3, pieces, len(Tint)), np.float32)
        choices = {
            Tint.WOOD: (self._wood,),
            Tint.FABRIC: self._scheme.fabrics,
            Tint.ACCENT: self._scheme.accents[:3],
            Tint.SECOND_ACCENT: self._scheme.accents[1:],
            Tint.PAINT: (pick(self._rng, self._scheme.paints),),
        }
        for tint, codes in choices.items():
            colours = _colours(codes)
            if len(codes) > 1:
                colours = colours.take(self._rng.integers(len(codes), size=pieces), axis=1)
            tints[:, :, tint] = colours
        return tints


@cache
def _colours(codes: tuple[int, ...]) -> NDArray:
    """0xRRGGBB codes as a (3, codes) array."""
    return np.array([rgb(code) for code in codes]).T
