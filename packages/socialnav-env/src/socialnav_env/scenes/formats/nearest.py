"""Matching the triangles of one mesh to the faces of another that shows the same scene."""

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

_FACING_WEIGHT_M = 0.02  # tells apart the two sides of a thin wall
_CANDIDATES = 8
_PIECE_M = 0.3
_BATCH = 100_000
NO_FACE = -1
FARTHEST_M = 0.5


def _signatures(corners: NDArray) -> NDArray:
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    normals /= np.linalg.norm(normals, axis=1, keepdims=True).clip(min=1e-20)
    return np.concatenate([corners.mean(axis=1), _FACING_WEIGHT_M * normals], axis=1)


def nearest_faces(triangles: NDArray, faces: NDArray) -> NDArray:
    """For each triangle, the face nearest to its centre, or NO_FACE if none is near."""
    wanted = _signatures(triangles)
    gaps, nearest = KDTree(_signatures(faces)).query(wanted, workers=-1)
    if (is_unmatched := gaps > 1e-4).any():
        nearest[is_unmatched] = _nearest_surfaces(wanted[is_unmatched], faces)
    return nearest


def _nearest_surfaces(wanted: NDArray, faces: NDArray) -> NDArray:
    """Where two meshes differ, the nearest centre need not belong to the nearest surface."""
    import trimesh  # imported lazily, since it takes a second

    indices = np.arange(3 * len(faces)).reshape(-1, 3)
    longest = max(_PIECE_M, np.ptp(faces, axis=1).max() / 64)  # bounds the pieces of a huge face
    vertices, pieces, owners = trimesh.remesh.subdivide_to_size(
        faces.reshape(-1, 3), indices, longest, return_index=True
    )
    pieces = vertices[pieces]
    offered, nearest = _signatures(pieces), []
    tree, ranks = KDTree(offered), list(range(1, min(_CANDIDATES, len(pieces)) + 1))
    for batch in np.split(wanted, range(_BATCH, len(wanted), _BATCH)):
        candidates = tree.query(batch, ranks, workers=-1)[1]
        points, closest = np.repeat(batch, len(ranks), axis=0), offered[candidates.ravel()]
        closest[:, :3] = trimesh.triangles.closest_point(pieces[candidates.ravel()], points[:, :3])
        gaps = np.nan_to_num(np.linalg.norm(closest - points, axis=1), nan=np.inf)
        gaps = gaps.reshape(len(batch), -1)
        best = owners[candidates[np.arange(len(batch)), gaps.argmin(axis=1)]]
        nearest.append(np.where(gaps.min(axis=1) < FARTHEST_M, best, NO_FACE))
    return np.concatenate(nearest)
