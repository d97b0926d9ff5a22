"""Alpha masks as holes in the mesh, so that every sensor and the navmesh agree on them."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from socialnav_env.scenes.mesh import Mesh

MOST_PIECES = 500_000  # the most triangles that a scene's masks may add
FINEST = 1 / 512  # a piece's side, as a share of the texture's or of the whole part's


def cut_out(mesh: Mesh, alphas: NDArray[np.uint8], cutoff: float, most_pieces: int) -> Mesh:
    """The parts of a mesh whose alpha reaches `cutoff`, from 0 to 1.

    The mesh's colours are RGBA, and the result's RGB. `alphas` is the (height, width) texture.
    Triangles on a hole's edge are split, the largest first, while `most_pieces` allows.
    """
    least = cutoff * 255 * 255
    low, high = int(mesh.colours[..., 3].min()), int(mesh.colours[..., 3].max())
    surely = _summed_area(alphas.astype(np.int32) * low >= least)
    maybe = surely if low == high else _summed_area(alphas.astype(np.int32) * high >= least)
    size, kept = np.array(alphas.shape[::-1]), []
    finest = FINEST * np.ptp(mesh.corners.reshape(-1, 3), axis=0).max()
    while len(mesh):
        # The margin keeps a triangle that ends on a texel's border out of the next texel.
        first, last = mesh.uvs.min(axis=1) * size, mesh.uvs.max(axis=1) * size
        starts = np.floor(np.minimum(first + 0.01, last)).astype(np.int64)
        stops = np.maximum(np.ceil(last - 0.01).astype(np.int64), starts + 1)
        texels = (stops - starts).prod(axis=1)
        is_solid: NDArray = _count(surely, starts, stops) == texels
        is_gone: NDArray = _count(maybe, starts, stops) == 0
        if alphas.size == 1:
            corners = mesh.colours[..., 3].astype(np.int32) * int(alphas[0, 0])
            is_solid, is_gone = corners.min(axis=1) >= least, corners.max(axis=1) < least
        sides = np.ptp(mesh.corners, axis=1).max(axis=1)
        is_coarse = (sides > finest) | (np.ptp(mesh.uvs, axis=1).max(axis=1) > FINEST)
        is_open = ~is_solid & ~is_gone & is_coarse & (sides > finest / 16)
        is_split = is_open & (sides >= sides[is_open].max(initial=0) / 2)
        most_pieces -= 3 * int(is_split.sum())
        if most_pieces < 0:
            is_open[:] = is_split[:] = False
        done = mesh.select(~is_open & ~is_gone)
        kept.append(done.select(_alpha_at_centres(done, alphas) >= least))
        mesh = mesh.select(is_open).split(is_split[is_open])
    whole = Mesh.join(kept)
    return replace(whole, colours=whole.colours[..., :3])


def _alpha_at_centres(mesh: Mesh, alphas: NDArray) -> NDArray:
    size = np.array(alphas.shape[::-1])
    columns, rows = (np.floor(mesh.uvs.mean(axis=1) * size).astype(np.int64) % size).T
    return alphas[rows, columns] * mesh.colours[..., 3].mean(axis=1)


def _summed_area(is_set: NDArray[np.bool_]) -> NDArray[np.int32]:
    return np.pad(is_set.cumsum(0, np.int32).cumsum(1, np.int32), ((1, 0), (1, 0)))


def _count(table: NDArray, starts: NDArray, stops: NDArray) -> NDArray:
    """How many texels are set in each (x, y) rectangle of a repeating image."""

    def before(x: NDArray, y: NDArray) -> NDArray:
        (across, x), (down, y) = np.divmod(x, table.shape[1] - 1), np.divmod(y, len(table) - 1)
        whole = across * down * table[-1, -1]
        return whole + across * table[y, -1] + down * table[-1, x] + table[y, x]

    (left, top), (right, bottom) = starts.T, stops.T
    return before(right, bottom) - before(left, bottom) - before(right, top) + before(left, top)
