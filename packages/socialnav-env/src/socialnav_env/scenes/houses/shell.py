"""The building itself: floors, ceilings, walls, skirting and door frames."""

import math
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from socialnav_env.scenes import shapes
from socialnav_env.scenes.houses.furniture.materials import Tint
from socialnav_env.scenes.houses.geometry import CEILING_M, TURNS, Rect
from socialnav_env.scenes.houses.palette import Palette
from socialnav_env.scenes.houses.plan import DOOR_HEIGHT_M, WALL_M, Doorway, Plan
from socialnav_env.scenes.shapes import QUAD_RIGHT, QUAD_UP, Material, Shape, X, Y, Z, box, join

_FLOOR_CELL_M = 0.42  # fine enough for shadows under furniture
_WALL_CELL_M = 0.75
_WALL_ROWS_M = np.array([0, 0.6, 1.35, DOOR_HEIGHT_M, CEILING_M])
_SKIRTING_M, _SKIRTING_DEPTH_M = 0.09, 0.014
_CASING_M = 0.07
_APART_M = 0.003  # between faces that would otherwise z-fight
_CEILING = Material(0xFBFAF7)
_WALL_TOP = Material(0x3B3D42, tint=Tint.GLOW)


def room_shell(plan: Plan, room: int, palette: Palette) -> list[tuple[str, Shape]]:
    """A room's floor, ceiling and walls, with their categories."""
    kind, floor = plan.kinds[room], plan.floors[room]
    x0, z0, x1, z1 = floor.grown(WALL_M / 2, WALL_M / 2)
    ceiling = shapes.sheet((x0, x1), CEILING_M, (z0, z1), _CEILING, 0.85)[:, ::-1]
    ceiling[shapes.NORMAL] *= -1
    holes = plan.doorways_of(room)
    walls, skirting, tops = [], [], []
    for turn, material in enumerate(palette.walls(kind)):
        # In the wall's own frame it runs along X, and the room lies towards +Z.
        own = floor.turned(-turn)
        turned_holes = (hole.turned(-turn) for hole in holes)
        gaps = sorted(hole[::2] for hole in turned_holes if abs(hole.z1 - own.z0) < 1e-3)
        edges = [own.x0, *(edge for gap in gaps for edge in gap), own.x1]
        walls.append(_wall(edges, own.z0, turn, material))
        for start, stop in zip(edges[::2], edges[1::2], strict=True):
            skirting.append((turn, start, stop, own.z0))
            left, right = start - WALL_M * (start == own.x0), stop + WALL_M * (stop == own.x1)
            tops.append(Rect(left, own.z0 - WALL_M, right, own.z0).turned(turn))
    walls += [_skirting(skirting, palette.trim), _wall_tops(tops, room)]
    return [
        ("floor", shapes.sheet((x0, x1), 0, (z0, z1), palette.floor(kind), _FLOOR_CELL_M)),
        ("ceiling", ceiling),
        ("wall", join(walls)),
    ]


def _wall(edges: list[float], z: float, turn: int, material: Material) -> Shape:
    """A grid of quads from the first edge to the last, open between each inner pair of edges."""
    lines, solid = [], []
    for index in range(len(edges) - 1):
        length = edges[index + 1] - edges[index]
        cells = max(1, round(length / _WALL_CELL_M))
        lines += [edges[index] + length * cell / cells for cell in range(cells)]
        solid += [index % 2 == 0] * cells
    column, y = _wall_corners(tuple(solid))
    along = np.array([*lines, edges[-1]])[column]
    cos, sin = TURNS[turn]
    positions = np.array([cos * along + sin * z, y, cos * z - sin * along])
    uvs = np.array([along, -y]) / (material.repeat_m or 1)
    return shapes.surface(positions, [[sin], [0], [cos]], material._replace(repeat_m=None), uvs)


@lru_cache(maxsize=1024)
def _wall_corners(solid: tuple[bool, ...]) -> tuple[NDArray, NDArray]:
    """Each corner's column and height, where columns that are not solid have only their top row."""
    column, row = shapes.lattice(len(solid), len(_WALL_ROWS_M) - 1)
    kept = np.array(solid * (len(_WALL_ROWS_M) - 2) + (True,) * len(solid)).repeat(6)
    return column[kept], _WALL_ROWS_M[row[kept]]


def _skirting(stretches: list[tuple[int, float, float, float]], material: Material) -> Shape:
    """A board that leans on each (turn, start, stop, z) stretch of wall, so it needs no top."""
    turn, start, stop, z = np.array(stretches).T[..., None]
    positions = np.empty((3, len(stretches), 6))
    positions[X], positions[Y] = np.where(QUAD_RIGHT, stop, start), _SKIRTING_M * QUAD_UP
    positions[Z] = z + _SKIRTING_DEPTH_M * (1 - QUAD_UP)
    boards = shapes.surface(positions.reshape(3, -1), [[0.0], [0.5], [0.87]], material)
    boards[shapes.COLOUR] *= 1.12  # makes up for the shade where the wall meets the floor
    return shapes.turned(boards, Y, turn.repeat(6) * (math.pi / 2))


def _wall_tops(rects: list[Rect], room: int) -> Shape:
    """What a plan from above shows of the walls. Tops overlap, so each has its own height."""
    x0, z0, x1, z1 = np.array(rects).T[..., None]
    y = CEILING_M + _APART_M * (2 * room + (x1 - x0 > z1 - z0)).repeat(6, axis=1)
    positions = np.array([np.where(QUAD_RIGHT, x1, x0), y, np.where(QUAD_UP, z0, z1)])
    return shapes.surface(positions.reshape(3, -1), [[0], [1], [0]], _WALL_TOP)


def doorway_shell(doorway: Doorway, palette: Palette) -> list[tuple[str, Shape]]:
    """The lining of a doorway, and a threshold over the seam between its two floors."""
    turn = int(doorway.rect.depth > doorway.rect.width)
    half_width = max(doorway.rect.width, doorway.rect.depth) / 2
    lining = _lining(doorway.framed, palette.trim).copy()
    lining[X] += np.sign(lining[X]) * (half_width - 0.5)
    lining = shapes.turned(lining, Y, math.pi / 2) if turn else lining
    x, z = doorway.rect.centre
    x0, z0, x1, z1 = doorway.rect
    return [
        ("door" if doorway.framed else "wall", shapes.moved(lining, x, 0, z)),
        (
            "floor",
            shapes.sheet((x0, x1), _APART_M, (z0, z1), palette.boards._replace(texture="wood")),
        ),
    ]


@lru_cache(maxsize=16)
def _lining(framed: bool, material: Material) -> Shape:
    """For a doorway 1 m wide, along X. It has no top, so that a plan shows the gap."""
    casing, proud = (_CASING_M, 0.02) if framed else (0.02, _APART_M)
    inner, outer, head = 0.5 - _APART_M, 0.5 + casing, DOOR_HEIGHT_M - _APART_M
    through = shapes.about(WALL_M + 2 * proud)
    lining = join(
        [
            box((-outer, -inner), (0, head), through, material),
            box((inner, outer), (0, head), through, material),
            box((-outer, outer), (head, head + casing), through, material),
        ]
    )
    across, up, _ = lining[shapes.NORMAL]
    # It spans two rooms, so neither room's lighting applies.
    lining[shapes.TINT] = Tint.GLOW
    lining[shapes.COLOUR] *= 0.84 - 0.08 * np.abs(across) + 0.12 * up + 0.04 * lining[Y]
    return lining[:, (up == 0) | ((up < 0) & (lining[Y] > 0))]
