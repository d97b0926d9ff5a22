"""The cells that a walker's centre can stand on, and the steps between them."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from socialnav_env.scenes.navigation.baking.voxels import CELL_M, GENTLE, LEVEL_M

DIRECTIONS = ((1, 0), (0, 1), (-1, 0), (0, -1))  # in x and z
NONE = -1
CLIMB = 1  # levels
LEAST_ISLAND = 400  # cells, a square metre
_SKY = 2**20


class Floor(NamedTuple):
    """A graph of walkable grid cells."""

    cells: NDArray  # (cells, 3): x, z and level
    links: NDArray  # (cells, 4): the cell that a step in each direction reaches, or NONE

    def select(self, is_kept: NDArray[np.bool_]) -> "Floor":
        numbers = np.append(np.where(is_kept, is_kept.cumsum() - 1, NONE), NONE)
        return Floor(self.cells[is_kept], numbers[self.links[is_kept]])

    def pieces(self, kinds: NDArray) -> NDArray:
        """Label the connected components of cells of the same kind."""
        starts, sides = np.nonzero(self.links[:, :2] != NONE)
        ends = self.links[starts, sides]
        is_alike = kinds[starts] == kinds[ends]
        return components(len(self.cells), starts[is_alike], ends[is_alike])


def components(count: int, starts: NDArray, ends: NDArray) -> NDArray:
    graph = coo_array((np.ones(len(starts), bool), (starts, ends)), (count, count))
    return connected_components(graph, directed=False)[1]


def find_floor(voxels: NDArray, radius: float, height: float) -> Floor:
    """The walkable cells for an agent of this radius and height, in metres."""
    headroom = max(math.ceil(height / LEVEL_M - 1e-6), 2 * CLIMB)
    floor = _erode(_standable(voxels, headroom), math.ceil(radius / CELL_M - 1e-6))
    if not len(floor.cells):
        return floor
    islands = floor.pieces(np.zeros(len(floor.cells)))
    return floor.select(np.bincount(islands)[islands] >= LEAST_ISLAND)


def _standable(voxels: NDArray, headroom: int) -> Floor:
    """The tops of solid spans that have a walkable slope and headroom, and are not at a ledge."""
    _, depth, levels = voxels.shape
    # Each column ends in an empty voxel, so solid runs never join across columns.
    changes = np.flatnonzero(np.diff(voxels.ravel() > 0, prepend=False))
    bottoms, tops = changes[::2], changes[1::2]
    columns, heights = np.divmod(tops, levels)
    has_run_above = np.append(columns[1:] == columns[:-1], False)[: len(tops)]
    ceilings = np.where(has_run_above, np.roll(bottoms, -1) % levels, _SKY)
    surface = voxels.ravel()[tops - 1] | voxels.ravel()[np.maximum(tops - 1 - CLIMB, bottoms)]
    runs = np.flatnonzero((surface & GENTLE > 0) & (ceilings - heights >= headroom))

    x, z = np.divmod(columns[runs], depth)
    level, ceiling = heights[runs], ceilings[runs]
    links = np.full((len(runs), 4), NONE)
    is_ledge, lowest, highest = np.zeros(len(runs), bool), level.copy(), level.copy()
    for side, (dx, dz) in enumerate(DIRECTIONS):
        column = columns[runs] + dx * depth + dz
        is_ledge |= (x + dx < 0) | (x + dx >= len(voxels)) | (z + dz < 0) | (z + dz >= depth)
        # The neighbour's first run that is not too far down, and the gap under it.
        near = np.searchsorted(tops, column * levels + np.maximum(level - CLIMB, 0))
        for first in (True, False):
            other = (near + (not first)).clip(max=len(tops) - 1)
            is_there = (near + (not first) < len(tops)) & (columns[other] == column)
            if first:
                underside = np.where(is_there, bottoms[other] % levels, _SKY)
                is_ledge |= np.minimum(ceiling, underside) - level > headroom
            gap = np.minimum(ceiling, ceilings[other]) - np.maximum(level, heights[other])
            is_step = is_there & (heights[other] <= level + CLIMB) & (gap >= headroom)
            links[is_step, side] = other[is_step]
            reached = np.where(is_step, heights[other], level)
            lowest, highest = np.minimum(lowest, reached), np.maximum(highest, reached)

    numbers = np.full(len(tops) + 1, NONE)
    numbers[runs] = np.arange(len(runs))
    floor = Floor(np.stack([x, z, level], axis=1), numbers[links])
    return floor.select(~is_ledge & (highest - lowest <= CLIMB))


def _erode(floor: Floor, cells: int) -> Floor:
    """Erode the floor by `cells`, in chamfer distance: 2 for a straight step, 3 for a diagonal."""
    enough, links = 2 * max(cells, 1), np.vstack([floor.links, [NONE] * 4])
    gaps = np.where((links == NONE).any(axis=1), 0, enough).astype(np.int16)
    gaps[NONE] = enough
    diagonals = [links[links[:, side], (side + turn) % 4] for side in range(4) for turn in (1, 3)]
    for _ in range(cells - 1):
        straight = np.minimum.reduce([gaps[links[:, side]] for side in range(4)])
        diagonal = np.minimum.reduce([gaps[others] for others in diagonals])
        gaps = np.minimum(gaps, np.minimum(straight + 2, diagonal + 3))
    return floor.select(gaps[:-1] >= enough)
