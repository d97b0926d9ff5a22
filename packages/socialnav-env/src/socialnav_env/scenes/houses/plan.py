"""The floor plan: rectangular rooms, added one by one against those before, and their doorways."""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from socialnav_env.scenes.houses.chance import pick
from socialnav_env.scenes.houses.geometry import Rect
from socialnav_env.scenes.houses.room_types import OPEN_PLAN, ROOM_TYPES

WALL_M = 0.12
DOOR_HEIGHT_M = 2.1

# Rooms are laid out in whole units, so that shared walls are found exactly.
_UNIT_M = 0.1
_SHARED_FOR_DOOR = 16  # the least wall that two rooms must share
_SNAP = 7  # how far a wall moves to meet or line up with another
_JAMB_M = 0.16  # from a doorway to the end of the shared wall
_SIZES_TRIED = 3
# On each axis a room lies before or after another, or lines up with one of its ends. For each axis
# and each of those eight places: a side of the other room, and whether the new one ends there.
_SIDES = np.array([[0, 0, 2, 2, 0, 2, 0, 2], [1, 3, 1, 3, 1, 1, 3, 3]])
_ENDS_THERE = np.array([[1, 1, 0, 0, 0, 1, 0, 1], [0, 1, 0, 1, 1, 1, 0, 0]])[..., None, None]


class Doorway(NamedTuple):
    rooms: tuple[int, int]
    rect: Rect  # the hole in the wall
    framed: bool  # open-plan openings have no frame


class Plan(NamedTuple):
    """A floor plan: each room's type and rectangle, and the doorways."""

    kinds: list[str]
    floors: list[Rect]  # between the faces of the walls
    doorways: list[Doorway]

    def doorways_of(self, room: int) -> list[Rect]:
        return [doorway.rect for doorway in self.doorways if room in doorway.rooms]


def draw_plan(rng: np.random.Generator, kinds: Sequence[str]) -> Plan:
    """Sample a floor plan with one room for each of `kinds`."""
    cells = np.array([[0, 0, *_draw_sizes(rng, kinds[0])[0]]])  # (rooms, 4): x0, z0, x1, z1
    links = []
    for room, kind in enumerate(kinds[1:], start=1):
        cell, parent = _attach(rng, cells, kinds[:room], kind)
        cells = np.concatenate([cells, cell[None]])
        links.append((parent, room))
    outlines = _tidied([Rect(*cell) for cell in cells.tolist()])

    for a, b in combinations(range(len(kinds)), 2):
        shared = _shared_wall(outlines[a], outlines[b])
        adjoin = min(shared.width, shared.depth) == 0
        if adjoin and shared.width + shared.depth >= _SHARED_FOR_DOOR and (a, b) not in links:
            public = (kinds[a] in OPEN_PLAN) + (kinds[b] in OPEN_PLAN)
            if rng.random() < (0.5 if public == 2 else 0.3 * (public and kinds[b] == "office")):
                links.append((a, b))

    outlines = [Rect(*(edge * _UNIT_M for edge in outline)) for outline in outlines]
    doorways = [_cut_doorway(rng, link, outlines, kinds) for link in links]
    return Plan(list(kinds), [rect.grown(-WALL_M / 2, -WALL_M / 2) for rect in outlines], doorways)


def _draw_sizes(rng: np.random.Generator, kind: str) -> NDArray:
    """(sizes, 2) widths and depths, each both ways round."""
    low, high = np.array(ROOM_TYPES[kind][:2]).T / _UNIT_M
    sizes = (low + rng.random((_SIZES_TRIED, 2)) * (high - low)).round().astype(int)
    both_ways = np.concatenate([sizes, sizes[:, ::-1]])
    return both_ways[:: pick(rng, (1, -1))]


def _attach(
    rng: np.random.Generator, cells: NDArray, kinds: Sequence[str], kind: str
) -> tuple[NDArray, int]:
    """The best place for a new room, and the room that it is entered from."""
    sizes = _draw_sizes(rng, kind)
    starts = cells.T[_SIDES][:, :, None] - _ENDS_THERE * sizes.T[:, None, :, None]
    places = np.concatenate([starts, starts + sizes.T[:, None, :, None]]).reshape(4, 1, -1)

    others = cells.T[:, :, None]
    overlap = np.minimum(places[2:], others[2:]) - np.maximum(places[:2], others[:2])
    across, along = np.minimum(*overlap), np.maximum(*overlap)  # (rooms, places)
    shared = np.where(across == 0, along, 0)
    crevices = ((across < 0) & (across > -15) & (along > 0)).sum(axis=0)

    favoured = ROOM_TYPES[kind].entered_from
    penalty = [18 * favoured.index(other) if other in favoured else 150 for other in kinds]
    entry = np.where(shared >= _SHARED_FOR_DOOR, -np.array(penalty)[:, None], -np.inf)
    # A hallway needs its walls free for the rooms to come; other rooms keep the house compact.
    snugness = 0 if kind == "hallway" else rng.uniform(0.2, 1)
    score = entry.max(axis=0) + snugness * shared.sum(axis=0) - 15 * crevices
    score += 22 * rng.random(len(score))
    best = np.where((across > 0).any(axis=0), -np.inf, score).argmax()
    return places[:, 0, best], int(entry[:, best].argmax())


def _tidied(outlines: list[Rect]) -> list[Rect]:
    """Pushes outer walls out a little where that closes a crevice or removes a step."""
    for _ in range(4):
        for room, own in enumerate(outlines):
            others = outlines[:room] + outlines[room + 1 :]
            x0, z0, x1, z1 = own
            ahead = [other.z0 for other in Rect(x0, z1, x1, z1 + _SNAP).overlapping(others)]
            beside = [o.z1 for o in others if z1 < o.z1 <= z1 + _SNAP and own.gap(o) == 0]
            outlines[room] = Rect(x0, z0, x1, min(ahead) if ahead else max(beside, default=z1))
        outlines = [outline.turned(1) for outline in outlines]
    return outlines


def _shared_wall(a: Rect, b: Rect) -> Rect:
    return Rect(max(a.x0, b.x0), max(a.z0, b.z0), min(a.x1, b.x1), min(a.z1, b.z1))


def _cut_doorway(
    rng: np.random.Generator, link: tuple[int, int], outlines: list[Rect], kinds: Sequence[str]
) -> Doorway:
    shared = _shared_wall(outlines[link[0]], outlines[link[1]])
    turn = int(shared.depth > shared.width)
    wall = shared.turned(turn).grown(-_JAMB_M, WALL_M / 2)
    pair = [kinds[room] for room in link]
    open_plan = set(pair) <= set(OPEN_PLAN) and wall.width > 2.2 and rng.random() < 0.55
    widest = 1.1 if "bathroom" in pair else 1.3
    width = min(rng.uniform(1.6, 2.3) if open_plan else rng.uniform(1.0, widest), wall.width)
    # Doorways near corners leave long walls for furniture.
    start = wall.x0 + (wall.width - width) * pick(rng, (0, 1, 0, 1, 0.5) if open_plan else (0, 1))
    return Doorway(link, wall._replace(x0=start, x1=start + width).turned(-turn), not open_plan)
