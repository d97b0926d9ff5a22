"""A piece of furniture: labelled parts that are placed together, and the space they need.

In a piece's own frame the floor is y = 0 and its front faces +Z. One that goes against a wall has
the wall at z = 0; any other is centred on the origin.
"""

import zlib
from collections.abc import Callable, Sequence
from enum import Enum, auto
from typing import NamedTuple, TypeVar

import numpy as np

from socialnav_env.scenes import shapes
from socialnav_env.scenes.categories import GOAL_CATEGORIES
from socialnav_env.scenes.contents import Point
from socialnav_env.scenes.houses.chance import pick
from socialnav_env.scenes.houses.furniture.materials import Tint
from socialnav_env.scenes.houses.geometry import Block, Rect
from socialnav_env.scenes.shapes import Shape, Y, Z

T = TypeVar("T")
Part = tuple[str, list[Shape]]  # one object: its category and its shapes

VARIANTS = 12
_STANDING_ROOM_M = 0.7
_UNOBSTRUCTED_M = 0.55  # nothing stands this near the front of what hangs on a wall
_THIN_M = 0.15  # what sticks out of a wall by less is in nobody's way


class Mount(Enum):
    """How a piece is attached to its room."""

    WALL = auto()  # stands against a wall
    FREE = auto()  # stands with a passage all round
    HUNG = auto()
    OUTER_WALL = auto()  # hangs on an outer wall and lets in daylight
    FLOOR = auto()  # lies flat
    CEILING = auto()


class Style:
    """The choices that make one variant of a model. Higher variants are larger."""

    def __init__(self, name: str, variant: int) -> None:
        self.variant = variant
        self.rng = np.random.default_rng([zlib.crc32(name.encode()), variant])

    def size(self, smallest: float, largest: float) -> float:
        return smallest + (largest - smallest) * self.variant / (VARIANTS - 1)

    def form(self, count: int) -> int:
        """Which of a model's designs to build; each comes in every range of sizes."""
        return self.variant % count

    def pick(self, *options: T) -> T:
        return pick(self.rng, options)

    def between(self, low: float, high: float) -> float:
        return low + (high - low) * self.rng.random()


class Entry(NamedTuple):
    """A model, and how it is placed."""

    model: Callable[[Style], list[Part]]
    mount: Mount = Mount.WALL
    centred: bool = False  # prefers the middle of a wall to its ends
    aisles: bool = False  # needs standing room on both sides of its first part
    faces: str | None = None  # goes in front of this piece
    fallback: str | None = None  # is tried where this does not fit


class Piece(NamedTuple):
    """A built model, with the space that it needs, in metres in its own frame."""

    shape: Shape  # its PART channel indexes `categories`
    categories: tuple[str, ...]
    centres: tuple[Point, ...]
    mount: Mount
    extent: Block  # the space that nothing else may take
    footprint: Rect  # what gaps along its wall are measured from
    approach: Rect  # the floor that stays free, to reach it from
    obstacles: tuple[Block, ...]


def build_piece(entry: Entry, style: Style) -> Piece:
    parts = entry.model(style)
    joined = [shapes.join(members) for _, members in parts]
    for number, part in enumerate(joined):
        part[shapes.PART] = number
    shape = _finished(shapes.join(joined), entry.mount)
    categories = tuple(category for category, _ in parts)
    blocks = [_bounds(part) for part in joined]
    centres = tuple((r.centre[0], (bottom + top) / 2, r.centre[1]) for r, bottom, top in blocks)

    extent = _bounds(shape)
    footprint, approach = extent.rect, Rect(0, 0, 0, 0)
    obstacles: Sequence[Block] = [extent]
    if entry.aisles:
        footprint = blocks[0].rect
        approach = footprint.grown(_STANDING_ROOM_M, 0)._replace(z1=footprint.z1 + _STANDING_ROOM_M)
        obstacles = [
            block._replace(rect=block.rect._replace(z0=0)) for block in blocks if block.bottom < 0.1
        ]
    elif entry.mount is Mount.WALL:
        approach = footprint._replace(z0=footprint.z1, z1=footprint.z1 + _STANDING_ROOM_M)
        obstacles = [extent._replace(rect=footprint._replace(z0=0))]
    elif entry.mount in (Mount.HUNG, Mount.OUTER_WALL):
        obstacles = [extent] if footprint.z1 > _THIN_M else []
        extent = extent._replace(rect=footprint._replace(z1=_UNOBSTRUCTED_M))
        if categories[0] in GOAL_CATEGORIES:
            approach = Rect(-0.3, _UNOBSTRUCTED_M, 0.3, _UNOBSTRUCTED_M + 0.45)
    elif entry.mount is not Mount.FREE:
        obstacles = []
    return Piece(
        shape, categories, centres, entry.mount, extent, footprint, approach, tuple(obstacles)
    )


def _bounds(shape: Shape) -> Block:
    x0, bottom, z0 = shape[shapes.POSITION].min(axis=1).tolist()
    x1, top, z1 = shape[shapes.POSITION].max(axis=1).tolist()
    return Block(Rect(x0, z0, x1, z1), bottom, top)


def _finished(shape: Shape, mount: Mount) -> Shape:
    """Without the faces that the floor or the wall hides, and darker towards the floor."""
    normal = shape[shapes.NORMAL]
    hidden = (normal[Y] < -0.99) & (shape[Y] < 0.2)
    if mount in (Mount.WALL, Mount.HUNG, Mount.OUTER_WALL):
        hidden |= (normal[Z] < -0.99) & (shape[Z] < 0.05)
    if mount is Mount.CEILING:  # so that a plan from above does not show it
        hidden |= normal[Y] > 0.9
    if mount is not Mount.FLOOR:
        openness = np.minimum(0.8 + 0.3 * shape[Y], 1) * (1 + 0.15 * np.minimum(normal[Y], 0))
        shape[shapes.COLOUR] *= np.where(shape[shapes.TINT] == Tint.GLOW, 1, openness)
    return np.ascontiguousarray(shape[:, ~hidden.reshape(-1, 3).all(axis=1).repeat(3)])
