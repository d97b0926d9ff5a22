"""Triangles from the faces of OBJ and PLY files, which may have any number of corners."""

import numpy as np
import shapely
from numpy.typing import NDArray
from scipy.spatial import KDTree

from socialnav_env.scenes.formats.files import require_finite, require_surface
from socialnav_env.scenes.mesh import area_vectors


def triangulate(points: NDArray, indices: NDArray, counts: NDArray) -> tuple[NDArray, NDArray]:
    """Each triangle's three positions in `indices`, and its face.

    `indices` holds the faces' vertices end to end, and `counts` how many each face has.
    """
    blades = np.maximum(counts - 2, 0)
    require_surface(int(blades.sum()), len(points))
    if indices.min() < 0 or indices.max() >= len(points):
        raise ValueError(f"a face uses a vertex that is not among its {len(points):,}")
    require_finite(points if np.isfinite(points).all() else points[indices])
    if (counts == 3).all():
        return np.arange(len(indices)).reshape(-1, 3), np.arange(len(counts))

    starts, firsts = np.cumsum(counts) - counts, np.cumsum(blades) - blades
    owners = np.repeat(np.arange(len(counts)), blades)
    steps = np.arange(len(owners)) - firsts[owners]
    fans = starts[owners, None] + np.stack([0 * steps, steps + 1, steps + 2], axis=1)
    # A fan covers a concave face only if none of its triangles faces backwards.
    vectors = area_vectors(points[indices[fans]].astype(float))
    normals = np.stack([np.bincount(owners, each, len(counts)) for each in vectors.T], axis=1)
    is_backwards = (vectors * normals[owners]).sum(1) < -1e-6 * (normals[owners] ** 2).sum(1)
    concave = np.unique(owners[is_backwards])
    triangles, faces = [fans[~np.isin(owners, concave)]], [owners[~np.isin(owners, concave)]]
    for face in concave:
        places = np.arange(starts[face], starts[face] + counts[face])
        triangles.append(places[_cut_concave(points[indices[places]], normals[face])])
        faces.append(np.full(len(triangles[-1]), face))
    return np.concatenate(triangles), np.concatenate(faces)


def _cut_concave(corners: NDArray, normal: NDArray) -> NDArray:
    flat = np.delete(corners, abs(normal).argmax(), axis=1).astype(float)
    # An outline may run out to a hole and back, which shapely takes only once it is repaired.
    area = shapely.make_valid(shapely.Polygon(flat), method="structure", keep_collapsed=False)
    found = shapely.get_coordinates(shapely.constrained_delaunay_triangles(area))
    triangles = KDTree(flat).query(found)[1].reshape(-1, 4)[:, :3]
    is_backwards = area_vectors(corners[triangles]) @ normal < 0
    triangles[is_backwards] = triangles[is_backwards, ::-1]
    return triangles
