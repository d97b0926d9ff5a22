"""Axis-aligned rectangles and blocks in a house, and the four ways to face."""

from typing import NamedTuple

# Facing +Z, +X, −Z and −X: the cosine and sine of each quarter turn about Y.
TURNS = ((1, 0), (0, 1), (-1, 0), (0, -1))
EPSILON = 1e-4
CEILING_M = 2.6


class Rect(NamedTuple):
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

    def moved(self, x: float, z: float) -> "Rect":
        return Rect(self.x0 + x, self.z0 + z, self.x1 + x, self.z1 + z)

    def turned(self, turn: int) -> "Rect":
        """Rotated about the origin by quarter turns, each taking +Z to +X."""
        x0, z0, x1, z1 = self
        match turn % 4:
            case 0:
                return self
            case 1:
                return Rect(z0, -x1, z1, -x0)
            case 2:
                return Rect(-x1, -z1, -x0, -z0)
        return Rect(-z1, x0, -z0, x1)

    def gap(self, other: "Rect") -> float:
        """The side of the largest square that passes between the two; negative if they overlap."""
        return max(other[0] - self[2], self[0] - other[2], other[1] - self[3], self[1] - other[3])

    def overlaps(self, other: "Rect") -> bool:
        return (
            other[0] + EPSILON < self[2]
            and self[0] + EPSILON < other[2]
            and other[1] + EPSILON < self[3]
            and self[1] + EPSILON < other[3]
        )


class Block(NamedTuple):
    """A rectangle with a range of heights."""

    rect: Rect
    bottom: float
    top: float

    def overlaps(self, other: "Block") -> bool:
        return (
            self.bottom < other.top and other.bottom < self.top and self.rect.overlaps(other.rect)
        )
