"""From cells to convex polygons: split the floor into regions, outline each, and cut it up.

An arc is a stretch of outline with the same region on either side. Each is simplified once, so
neighbouring regions keep the same vertices along their border.
"""

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray

from socialnav_env.scenes.navigation.baking.floor import CLIMB, NONE, Floor, components
from socialnav_env.scenes.navigation.baking.voxels import CELL_M, LEVEL_M
from socialnav_env.scenes.navigation.navmesh import convex_pieces

LEAST_PLATEAU = 400  # cells of one level that make a region by themselves
STAIR_LEVELS = 3  # in each region of what is left; too few for one to pass over itself
TOLERANCES = (1.3, 0.6, 0.0)  # cells that an outline may move; less where it would cross itself
_CORNERS = np.array([(0, 0), (1, 0), (1, 1), (0, 1)])  # side d runs from corner d + 1 to d + 2


class Arc(NamedTuple):
    vertices: list[int]
    left: int  # regions; the right one is NONE at a wall
    right: int


def cut_into_polygons(floor: Floor) -> tuple[NDArray, NDArray]:
    """Vertices in metres from the grid's corner, and loops of them, as for `make_navmesh`."""
    regions = _split_into_regions(floor)
    beyond = np.append(regions, NONE)[floor.links]
    cells, sides = np.nonzero(beyond != regions[:, None])
    ends, grid_points = _number_corners(floor, regions, cells, sides)
    left, right = regions[cells], beyond[cells, sides]
    is_first = left > right  # each border is found twice, once from each side
    arcs = _join_into_arcs(ends[is_first], left[is_first], right[is_first])

    loops = []
    for area, vertex_at in _simplify(arcs, grid_points[:, :2]):
        points, pieces = convex_pieces(area)
        numbers = np.array([*(vertex_at[x, z] for x, z in points.tolist()), -1])
        loops.append(numbers[pieces])
    return grid_points[:, [0, 2, 1]] * (CELL_M, LEVEL_M, CELL_M), np.concatenate(loops)


def _split_into_regions(floor: Floor) -> NDArray:
    """Plateaus, each with its small bumps, then slices of stairs and slopes."""
    levels = floor.cells[:, 2]
    flats = floor.pieces(levels)
    is_plateau = np.bincount(flats)[flats] >= LEAST_PLATEAU
    patches = floor.pieces(np.where(is_plateau, flats, NONE))

    hosts = np.full(patches.max() + 1, NONE)  # for each rough patch, a cell of a plateau beside it
    cells, sides = np.nonzero(~is_plateau[:, None] & np.append(is_plateau, False)[floor.links])
    hosts[patches[cells]] = floor.links[cells, sides]
    host = hosts[patches]
    stands_out = (host == NONE) | (abs(levels - levels[host]) > CLIMB)
    is_bump = np.bincount(patches, stands_out)[patches] == 0
    levels[is_bump] = levels[host[is_bump]]
    slices = np.where(is_plateau, flats, NONE - levels // STAIR_LEVELS)
    return floor.pieces(np.where(is_bump, flats[host], slices))


def _number_corners(
    floor: Floor, regions: NDArray, cells: NDArray, sides: NDArray
) -> tuple[NDArray, NDArray]:
    """The two vertices of each of some cells' sides, and every vertex's x, z and level."""
    starts, turns = np.nonzero(floor.links[:, :2] != NONE)
    others = floor.links[starts, turns]
    ours = np.concatenate([4 * starts + (turns + 1) % 4, 4 * starts + (turns + 2) % 4])
    theirs = np.concatenate([4 * others + turns, 4 * others + (turns + 3) % 4])

    corners = (4 * cells[:, None] + (sides[:, None] + [1, 2]) % 4).ravel()
    owners = corners // 4
    places = floor.cells[owners, :2] + _CORNERS[corners % 4]
    # Where a region touches itself at a corner, that is one vertex too.
    keys = np.ravel_multi_index(
        (regions[owners], *places.T), (regions.max() + 1, *places.max(0) + 1)
    )
    _, firsts, twins = np.unique(keys, return_index=True, return_inverse=True)
    ours, theirs = np.append(ours, corners), np.append(theirs, corners[firsts[twins]])
    joined = components(4 * len(regions), ours, theirs)[corners]

    # A vertex takes the level of its largest region, which keeps floors flat beside stairs.
    order = np.argsort(-np.bincount(regions)[regions[owners]], kind="stable")
    unique, chosen = np.unique(joined[order], return_index=True)
    points = np.column_stack([places, floor.cells[owners, 2]])[order[chosen]]
    return np.searchsorted(unique, joined).reshape(-1, 2), points


def _join_into_arcs(ends: NDArray, lefts: NDArray, rights: NDArray) -> list[Arc]:
    edges = list(zip(*ends.T.tolist(), lefts.tolist(), rights.tolist(), strict=True))
    leaving = dict(zip(ends[:, 0].tolist(), range(len(edges)), strict=True))
    is_junction = (np.bincount(ends.ravel()) != 2).tolist()
    is_used, arcs = [False] * len(edges), []
    # Arcs from junctions first; what remains are closed rings.
    for edge in sorted(range(len(edges)), key=lambda edge: not is_junction[edges[edge][0]]):
        start, _, *sides = edges[edge]
        vertices = [start]
        while not is_used[edge] and list(edges[edge][2:]) == sides:
            is_used[edge] = True
            vertices.append(edges[edge][1])
            if is_junction[vertices[-1]] or vertices[-1] not in leaving:
                break
            edge = leaving[vertices[-1]]
        if len(vertices) > 1:
            arcs.append(Arc(vertices, *sides))
    return arcs


def _simplify(arcs: list[Arc], points: NDArray) -> list[tuple[Any, dict]]:
    """Each region as a shapely area, with its vertices' numbers by position."""
    # Shapely carries a third coordinate along untouched, so that holds the vertex's number.
    numbers = np.concatenate([arc.vertices for arc in arcs])
    owners = np.repeat(np.arange(len(arcs)), [len(arc.vertices) for arc in arcs])
    exact = shapely.linestrings(np.column_stack([points[numbers], numbers]), indices=owners)
    borders = defaultdict(list)
    for index, arc in enumerate(arcs):
        borders[arc.left].append((index, 1))
        borders[arc.right].append((index, -1))
    borders.pop(NONE)

    tries, lines = np.zeros(len(arcs), int), shapely.simplify(exact, TOLERANCES[0])
    areas, waiting = {}, set(borders)
    while waiting:
        region = waiting.pop()
        indices, signs = np.array(borders[region]).T
        areas[region] = shapely.build_area(shapely.multilinestrings(lines[indices]))
        finer = indices[tries[indices] < len(TOLERANCES) - 1]
        if len(finer) and not _is_sound(areas[region], lines[indices], signs):
            tries[finer] += 1
            lines[finer] = shapely.simplify(exact[finer], np.take(TOLERANCES, tries[finer]))
            waiting |= {side for index in finer for side in arcs[index][1:]} - {NONE}

    def vertices_of(region: int) -> dict:
        found = shapely.get_coordinates(
            lines[[index for index, _ in borders[region]]], include_z=True
        )
        return {(x, z): int(number) for x, z, number in found.tolist()}

    return [(areas[region], vertices_of(region)) for region in sorted(areas)]


def _is_sound(area: Any, lines: NDArray, signs: NDArray) -> bool:
    """Whether simplified arcs neither cross nor turn any part of their region inside out."""
    points, owners = shapely.get_coordinates(lines, return_index=True)
    (x0, z0), (x1, z1) = points[:-1].T, points[1:].T
    enclosed = ((x0 * z1 - x1 * z0) * signs[owners[1:]])[owners[1:] == owners[:-1]].sum() / 2
    # As segments, because shapely lets nothing touch the end of a closed line.
    segments = np.stack([points[:-1], points[1:]], axis=1)[owners[1:] == owners[:-1]]
    is_simple = shapely.is_simple(shapely.multilinestrings(shapely.linestrings(segments)))
    return bool(is_simple and area.is_valid and enclosed > 0 and enclosed == area.area)
