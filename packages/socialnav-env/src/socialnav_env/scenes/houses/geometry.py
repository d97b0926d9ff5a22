"""Axis-aligned rectangles and blocks in a house, and the four ways to face."""

from collections.abc import Iterable
from typing import NamedTuple

# Facing +Z, +X, −Z and −X: the cosine and sine of each quarter turn about Y.
TURNS = ((1, 0), (0, 1), (-1, 0), (0, -1))
EPSILON = 1e-4
CEILING_M = 2.6


class Rect(NamedTuple):
    """An axis-aligned rectangle in (x, z), in metres."""

    x0: float
    z0: float
    x1: float
    z1: float

    @property
    def centre(self) -> tuple[float, float]:
        return (self.x0 + self.x1) / 2, (self.z0 + self.z1) / 2

    @property
    def width(self) -> float:
        return self.x1 - self.x0

    @property
    def depth(self) -> float:
        return self.z1 - self.z0

    def grown(self, x: float, z: float) -> "Rect":
        return Rect(self.x0 - x, self.z0 - z, self.x1 + x, self.z1 + z)

    def turned(self, turn: int, x: float = 0, z: float = 0) -> "Rect":
        """Rotated about the origin by quarter turns, each taking +Z to +X, and then moved."""
        x0, z0, x1, z1 = self
        match turn % 4:
            case 1:
                x0, z0, x1, z1 = z0, -x1, z1, -x0
            case 2:
                x0, z0, x1, z1 = -x1, -z1, -x0, -z0
            case 3:
                x0, z0, x1, z1 = -z1, x0, -z0, x1
        # A house makes thousands of these, and the default constructor takes twice as long.
        return tuple.__new__(Rect, (x0 + x, z0 + z, x1 + x, z1 + z))

    def gap(self, other: "Rect") -> float:
        """The side of the largest square that passes between the two; negative if they overlap."""
        return max(other[0] - self[2], self[0] - other[2], other[1] - self[3], self[1] - other[3])

    def overlapping(self, others: Iterable["Rect"]) -> list["Rect"]:
        """Those that reach into this one by more than EPSILON."""
        x0, z0, x1, z1 = self
        inner_x, inner_z = x0 + EPSILON, z0 + EPSILON
        return [
            other
            for other in others
            if inner_x < other[2]
            and inner_z < other[3]
            and other[0] + EPSILON < x1
            and other[1] + EPSILON < z1
        ]


class Block(NamedTuple):
    """A rectangle with a range of heights."""

    rect: Rect
    bottom: float
    top: float

    def overlapping(self, others: Iterable["Block"]) -> list[Rect]:
        """The rectangles of those that reach into this one."""
        rect, bottom, top = self
        return rect.overlapping(
            [other for other, low, high in others if bottom < high and low < top]
        )
