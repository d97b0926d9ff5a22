"""What furniture is made of."""

from enum import IntEnum

from socialnav_env.scenes.shapes import Material


class Tint(IntEnum):
    """Colours that each house chooses, so that one model suits every palette."""

    NONE = 0
    WOOD = 1
    FABRIC = 2
    ACCENT = 3
    SECOND_ACCENT = 4
    PAINT = 5
    GLOW = 6  # not tinted, and not lit either


WOOD = Material(texture="wood", repeat_m=0.9, tint=Tint.WOOD)
PAINT = Material(tint=Tint.PAINT)
FABRIC = Material(texture="weave", repeat_m=0.45, tint=Tint.FABRIC)
ACCENT = Material(texture="weave", repeat_m=0.35, tint=Tint.ACCENT)
SECOND_ACCENT = ACCENT._replace(tint=Tint.SECOND_ACCENT)
LINEN = Material(0xFFFDF8, "weave", 0.4)
LEATHER = Material(0x9A5F3A, "carpet", 0.6)
WICKER = Material(0xD2B07C, "stripes", 0.1)
WHITE = Material(0xF7F7F5)
PORCELAIN = Material(0xFCFDFE)
BLACK = Material(0x2A2B2F)
CHARCOAL = Material(0x4A4D53)
STEEL = Material(0xC2C7CC)
BRASS = Material(0xC9A45C)
MARBLE = Material(0xFAF8F4, "marble", 0.9)
GRANITE = Material(0x5D5E63, "granite", 0.5)
GLASS = Material(texture="glass")
LAMPLIGHT = Material(0xFFF3D6, tint=Tint.GLOW)

PATTERNS = ("weave", "stripes", "plaid", "trellis")


def glowing(texture: str) -> Material:
    return Material(texture=texture, tint=Tint.GLOW)


def shaded(material: Material, level: float) -> Material:
    """The same material, darker: for recesses, which the baked light does not find."""
    channels = (round((material.colour >> shift & 255) * level) << shift for shift in (16, 8, 0))
    return material._replace(colour=sum(channels))
