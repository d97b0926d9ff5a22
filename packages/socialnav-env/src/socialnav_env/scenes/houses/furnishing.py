"""Finds places for furniture that leave every room, and every piece, easy to reach.

Pieces back onto a wall or stand clear of everything. Two that share a wall or a corner either
touch or leave an alcove; any other two leave a passage. So the free floor is always connected.
"""

from bisect import insort
from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from socialnav_env.scenes.houses.chance import shuffled
from socialnav_env.scenes.houses.furniture import CATALOGUE, make_piece
from socialnav_env.scenes.houses.furniture.piece import VARIANTS, Mount, Piece
from socialnav_env.scenes.houses.geometry import EPSILON, TURNS, Block, Rect
from socialnav_env.scenes.houses.plan import DOOR_HEIGHT_M, Plan
from socialnav_env.scenes.houses.room_types import HOSTS, ROOM_TYPES

PASSAGE_M = 0.9
_ALCOVE_M = 0.7
_TOUCHING_M = 0.3  # too narrow for the robot to enter
_SPACING_M = 0.04
_DOOR_FRAME_M = 0.09
_MAIN_PIECES = 4


class Placed(NamedTuple):
    """A piece of furniture with its pose in the house."""

    name: str
    piece: Piece
    turn: int  # also the wall that it backs onto
    x: float
    z: float

    def locate(self, rect: Rect) -> Rect:
        """A rectangle of the piece's own frame, in the house's."""
        return rect.turned(self.turn, self.x, self.z)

    def obstacles(self) -> list[Block]:
        return [Block(self.locate(rect), bottom, top) for rect, bottom, top in self.piece.obstacles]

    def point(self, x: float, y: float, z: float) -> tuple[float, float, float]:
        """A point of the piece's own frame, in the house's."""
        cos, sin = TURNS[self.turn]
        return self.x + cos * x + sin * z, y, self.z + cos * z - sin * x


class _Standing(NamedTuple):
    placed: Placed
    footprint: Rect
    extent: Rect
    wall: int | None
    corners: frozenset[int]  # the side walls that it touches


def furnish(
    rng: np.random.Generator, plan: Plan, required: Sequence[str]
) -> list[list[Placed]] | None:
    """Each room's furniture, or None if a required category finds no place."""
    rooms = [_Room(rng, plan, room) for room in range(len(plan.kinds))]
    hosts = {
        category: [room for kind in HOSTS[category][1] for room in rooms if room.kind == kind]
        for category in required
    }
    present: set[str] = set()
    for room in rooms:
        owed = [category for category in required if hosts[category][0] is room]
        for name, odds in _contents(room.kind, [HOSTS[category][0] for category in owed]):
            is_owed = any(HOSTS[c][0] == name and c not in present for c in owed)
            if is_owed or rng.random() < odds:
                present.update(room.add(name))
    for category in required:
        for room in hosts[category]:
            if category not in present:
                present.update(room.add(HOSTS[category][0]))
    for room in rooms:
        room.add("ceiling_light")
    return [room.placed for room in rooms] if present.issuperset(required) else None


def _contents(kind: str, owed: list[str]) -> list[tuple[str, float]]:
    """A room's default pieces, with other required ones placed early, while there is space."""
    usual = ROOM_TYPES[kind].contents
    unusual = [(name, 0.0) for name in owed if name not in dict(usual)]
    return [*usual[:_MAIN_PIECES], *unusual, *usual[_MAIN_PIECES:]]


class _Room:
    """A room that is being furnished."""

    def __init__(self, rng: np.random.Generator, plan: Plan, room: int) -> None:
        self.rng = rng
        self.kind = plan.kinds[room]
        self.floor = plan.floors[room]
        # In a wall's own frame it runs along X, and the room lies towards +Z.
        self.floor_from = [self.floor.turned(-turn) for turn in range(4)]
        self.neighbours = plan.floors[:room] + plan.floors[room + 1 :]
        self.placed: list[Placed] = []
        self.standing: list[_Standing] = []
        self.keep_clear: list[Rect] = []
        self.taken: list[Block] = []
        # The same in each wall's frame, in order along it: x0, x1, z0, z1, bottom and top.
        self.taken_from: list[list[tuple[float, ...]]] = [[], [], [], []]
        for hole in plan.doorways_of(room):
            reach = (0, PASSAGE_M) if hole.width > hole.depth else (PASSAGE_M, 0)
            self.keep_clear.append(hole.grown(*reach))
            self._take(Block(hole.grown(_DOOR_FRAME_M, _DOOR_FRAME_M), 0, DOOR_HEIGHT_M))

    def _take(self, block: Block) -> None:
        self.taken.append(block)
        for turn, taken in enumerate(self.taken_from):
            x0, z0, x1, z1 = block.rect.turned(-turn)
            insort(taken, (x0, x1, z0, z1, block.bottom, block.top))

    def add(self, name: str) -> tuple[str, ...]:
        """Places a variant of a piece, or failing that a smaller one. Returns its categories."""
        first = int(self.rng.random() * VARIANTS)
        for variant in dict.fromkeys((first, first // 3)):
            piece = make_piece(name, variant)
            for turn, x, z in self._places(name, piece):
                if self._claim(Placed(name, piece, turn, x, z)):
                    return piece.categories
        fallback = CATALOGUE[name].fallback
        return self.add(fallback) if fallback else ()

    def _places(self, name: str, piece: Piece) -> Iterator[tuple[int, float, float]]:
        entry = CATALOGUE[name]
        partner = next((other for other in self.placed if other.name == entry.faces), None)
        if entry.mount in (Mount.FREE, Mount.FLOOR, Mount.CEILING):
            yield from self._open_places(piece, partner)
            return
        turns = shuffled(self.rng, range(4))
        if partner:
            turns.sort(key=lambda turn: turn != (partner.turn + 2) % 4)
        for turn in turns:
            floor = self.floor_from[turn]
            if piece.approach.z1 > floor.depth:
                continue
            facing = partner and Rect(partner.x, partner.z, partner.x, partner.z).turned(-turn).x0
            cos, sin = TURNS[turn]
            for along in self._along_wall(piece, floor, turn, entry.centred, facing):
                yield turn, cos * along + sin * floor.z0, cos * floor.z0 - sin * along

    def _along_wall(
        self, piece: Piece, floor: Rect, turn: int, centred: bool, facing: float | None
    ) -> list[float]:
        """Positions worth trying: the middle and the ends of each free stretch of a wall."""
        rect, bottom, top = piece.extent
        left, right = min(rect.x0, piece.approach.x0), max(rect.x1, piece.approach.x1)
        back, front = floor.z0 + EPSILON, floor.z0 + rect.z1 - EPSILON
        busy = [
            (x0, x1)
            for x0, x1, z0, z1, low, high in self.taken_from[turn]
            if z0 < front and bottom < high and low < top and back < z1
            if floor.x0 + EPSILON < x1 and x0 + EPSILON < floor.x1
        ]
        middles, ends = [], []
        start = floor.x0
        for stop, resume in [*busy, (floor.x1, floor.x1)]:
            low, high = start - left + _SPACING_M, stop - right - _SPACING_M
            if low <= high:
                middles.append((low + high) / 2 if facing is None else min(max(facing, low), high))
                ends += [low, high]
            start = max(start, resume)
        if facing is not None:
            return sorted(middles + ends, key=lambda along: abs(along - facing))
        if piece.mount is not Mount.WALL:
            return shuffled(self.rng, middles)
        ends = shuffled(self.rng, ends)
        return middles + ends if centred else ends + middles

    def _open_places(
        self, piece: Piece, partner: Placed | None
    ) -> Iterator[tuple[int, float, float]]:
        if partner:
            gap = -0.15 if piece.mount is Mount.FLOOR else _ALCOVE_M + 0.01
            ahead = partner.piece.footprint.z1 + gap - piece.footprint.z0
            x, _, z = partner.point(0, 0, ahead)
            yield partner.turn, x, z
        else:
            yield int(self.floor.depth > self.floor.width), *self.floor.centre

    def _claim(self, placed: Placed) -> bool:
        """Records the placement if it is allowed."""
        piece = placed.piece
        extent = Block(placed.locate(piece.extent.rect), piece.extent.bottom, piece.extent.top)
        if piece.mount is Mount.FLOOR:
            if self._margin(extent.rect) < 0.1:
                return False
        elif piece.mount is Mount.CEILING:
            if extent.overlapping(self.taken):
                return False
        elif not self._claim_space(placed, extent):
            return False
        self.placed.append(placed)
        return True

    def _claim_space(self, placed: Placed, extent: Block) -> bool:
        piece = placed.piece
        stands = piece.mount in (Mount.WALL, Mount.FREE)
        if stands and extent.rect.overlapping(self.keep_clear):
            return False
        if piece.mount is Mount.OUTER_WALL:
            x0, _, x1, _ = piece.extent.rect
            if placed.locate(Rect(x0, -1.0, x1, 0)).overlapping(self.neighbours):
                return False
        approach = placed.locate(piece.approach) if piece.approach.depth > 0 else None
        if approach and approach.overlapping([other.extent for other in self.standing]):
            return False
        if extent.overlapping(self.taken):
            return False
        if stands:
            standing = self._standing(placed, extent.rect)
            if standing is None:
                return False
            self.standing.append(standing)
        if approach:
            self.keep_clear.append(approach)
        self._take(extent)
        return True

    def _standing(self, placed: Placed, extent: Rect) -> _Standing | None:
        """The piece's obstacle entry, or None if a gap to a piece or a wall is not allowed."""
        footprint = placed.locate(placed.piece.footprint)
        if placed.piece.mount is Mount.FREE:
            if self._margin(footprint) < PASSAGE_M:
                return None
            new = _Standing(placed, footprint, extent, None, frozenset())
        else:
            own, floor = footprint.turned(-placed.turn), self.floor_from[placed.turn]
            sides = {
                (placed.turn + 1) % 4: own.x0 - floor.x0,
                (placed.turn + 3) % 4: floor.x1 - own.x1,
            }
            if floor.z1 - own.z1 < PASSAGE_M or not all(map(_is_tidy, sides.values())):
                return None
            corners = frozenset(wall for wall, gap in sides.items() if gap <= _TOUCHING_M)
            new = _Standing(placed, footprint, extent, placed.turn, corners)
        partner = CATALOGUE[placed.name].faces if new.wall is None else None
        for other in self.standing:
            same_wall = new.wall is not None and new.wall == other.wall
            if same_wall or new.wall in other.corners or other.wall in new.corners:
                if not _is_tidy(footprint.gap(other.footprint)):
                    return None
            elif extent.gap(other.extent) < PASSAGE_M:
                pairs = product(placed.obstacles(), other.placed.obstacles())
                gap = min(a.rect.gap(b.rect) for a, b in pairs)
                if gap < (_ALCOVE_M if other.placed.name == partner else PASSAGE_M):
                    return None
        return new

    def _margin(self, rect: Rect) -> float:
        """The distance to the nearest wall."""
        floor = self.floor
        return min(rect.x0 - floor.x0, rect.z0 - floor.z0, floor.x1 - rect.x1, floor.z1 - rect.z1)


def _is_tidy(gap_m: float) -> bool:
    return gap_m <= _TOUCHING_M or gap_m >= _ALCOVE_M - EPSILON
