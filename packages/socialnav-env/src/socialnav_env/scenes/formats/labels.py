"""Aligning a scan's label mesh with the mesh that is drawn."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from socialnav_env.scenes.formats.axes import stand_up
from socialnav_env.scenes.formats.nearest import FARTHEST_M
from socialnav_env.scenes.mesh import sample_surface

NEAR_M = 0.2  # two meshes of one scene lie this near each other
LEAST_OVERLAP = 0.5
_SPACING_M, _MOST_SAMPLES, _PROBES = 0.1, 500_000, 5_000


def align_labels(corners: NDArray, labelled: NDArray, up: str, path: Path) -> NDArray:
    """The label mesh's triangles in the frame of the scene's `corners`, whose file was `up`.

    A tool that converts a scene's mesh leaves its labels as they were, so each has its own axis.
    """
    turned = stand_up(labelled, up)
    if turned.shape == corners.shape and abs(turned - corners).max() < 1e-3:
        return turned
    scene, labels = _Samples(corners), _Samples(labelled)
    overlaps = {}
    for axis in dict.fromkeys((up, "z", "y")):
        # Either mesh may leave out a part of the other.
        back = _undo(scene.probes, axis), _undo(scene.normals, axis)
        forth = stand_up(labels.probes, axis), stand_up(labels.normals, axis)
        overlaps[axis] = max(labels.overlap(*back), scene.overlap(*forth))
    best = max(overlaps, key=lambda axis: overlaps[axis] + 0.05 * (axis == up))
    if overlaps[best] < LEAST_OVERLAP:
        ours, theirs = (
            np.mean(each, axis=0).round(1).tolist()
            for each in (scene.probes, stand_up(labels.probes, best))
        )
        raise ValueError(
            f"{path} does not lie on the scene's mesh: the labels are centred on {theirs}, and the "
            f"scene on {ours}. They should be of one scene, with the same origin and unit"
        )
    return stand_up(labelled, best)


def _undo(points: NDArray, up: str) -> NDArray:
    return points @ stand_up(np.eye(3), up).T


class _Samples:
    """Points sampled on a surface: a dense set, and a sparse one to test against other surfaces."""

    def __init__(self, corners: NDArray) -> None:
        self.probes, self.normals, area = sample_surface(corners, _PROBES)
        count = int(np.clip(area / _SPACING_M**2, _PROBES, _MOST_SAMPLES))
        self._tree = KDTree(sample_surface(corners, count)[0], balanced_tree=False)
        self._reach = np.clip(2 * np.sqrt(area / count), NEAR_M, FARTHEST_M)

    def overlap(self, points: NDArray, normals: NDArray) -> float:
        """The share of the points that lie on this surface: the least over their normals' axes.

        Axes are scored apart because a mesh that is shifted sideways still matches on its floors.
        """
        is_near = np.isfinite(self._tree.query(points, distance_upper_bound=self._reach)[0])
        axes = abs(normals).argmax(axis=1)
        counts = np.bincount(axes)
        is_common = counts > len(points) / 20
        return float((np.bincount(axes, is_near)[is_common] / counts[is_common]).min())
