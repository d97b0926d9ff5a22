"""A glTF primitive's triangles and vertices, in the pose that the file starts in."""

import functools

import numpy as np
from numpy.typing import NDArray

from socialnav_env.scenes.formats.gltf_compression import DRACO, decode_draco
from socialnav_env.scenes.formats.gltf_document import Document, Entry, extension
from socialnav_env.scenes.formats.gltf_nodes import Placement

POINTS, TRIANGLES, STRIP, FAN = 0, 4, 5, 6


def count_elements(document: Document, entry: Entry) -> tuple[int, int]:
    """Count a primitive's triangles and points without reading them. Lines count as neither."""
    if "POSITION" not in entry["attributes"]:
        return 0, 0
    count = document.get("accessors", entry.get("indices", entry["attributes"]["POSITION"]))[
        "count"
    ]
    mode = entry.get("mode", TRIANGLES)
    if mode not in range(FAN + 1):
        raise ValueError(f"a primitive has the unknown mode {mode!r}")
    triangles = {TRIANGLES: count // 3, STRIP: count - 2, FAN: count - 2}.get(mode, 0)
    return max(triangles, 0), count if mode == POINTS else 0


class Primitive:
    """A glTF primitive that has triangles."""

    def __init__(self, document: Document, entry: Entry, placement: Placement) -> None:
        self._document, self._entry, self._placement = document, entry, placement
        self._indices: NDArray | None = None
        self._decoded: dict[str, NDArray] = {}
        packed = extension(entry, DRACO)
        if packed and "bufferView" not in document.get(
            "accessors", entry["attributes"]["POSITION"]
        ):
            data = document.view(packed["bufferView"])
            self._indices, self._decoded = decode_draco(data, packed["attributes"], document.path)

    def has(self, name: str) -> bool:
        return name in self._entry["attributes"]

    def attribute(self, name: str) -> NDArray:
        """A row for each vertex, with its morph targets applied."""
        values = self._document.array(self._entry["attributes"][name], self._decoded.get(name))
        targets = self._entry.get("targets", ())
        for target, weight in zip(targets, self._placement.weights, strict=False):
            if weight and name in target:
                change = weight * self._document.array(target[name]).astype(float)
                values = values + np.pad(change, ((0, 0), (0, values.shape[1] - change.shape[1])))
        return values

    @functools.cached_property
    def positions(self) -> NDArray:
        points, joints = self.attribute("POSITION"), self._placement.joints
        if points.shape[1] != 3:
            raise ValueError("a POSITION accessor is not VEC3")
        if joints is None or not self.has("JOINTS_0"):
            return points
        posed, total, number = np.zeros(points.shape), np.zeros((len(points), 1)), 0
        while self.has(f"JOINTS_{number}"):
            chosen, weights = (self.attribute(f"{name}_{number}") for name in ("JOINTS", "WEIGHTS"))
            for matrices, weight in zip(joints[chosen.T], weights.T[..., None], strict=True):
                moved = np.einsum("nij,nj->ni", matrices[:, :3, :3], points) + matrices[:, :3, 3]
                posed, total = posed + weight * moved, total + weight
            number += 1
        return np.where(total > 0, posed / total, points)

    @functools.cached_property
    def faces(self) -> NDArray:
        """(triangles, 3) vertex indices."""
        indices, mode = self._indices, self._entry.get("mode", TRIANGLES)
        if indices is not None:
            mode = TRIANGLES  # Draco decodes a strip to its triangles
        elif "indices" in self._entry:
            indices = self._document.array(self._entry["indices"])[:, 0]
        else:
            indices = np.arange(len(self.positions))
        if indices.min() < 0 or indices.max() >= len(self.positions):
            raise ValueError(
                f"a primitive has indices outside its {len(self.positions):,} vertices"
            )
        if mode == TRIANGLES:
            return indices[: len(indices) // 3 * 3].reshape(-1, 3)
        each = np.arange(len(indices) - 2)
        if mode == STRIP:
            return indices[np.stack([each, each + 1 + each % 2, each + 2 - each % 2], axis=1)]
        return indices[np.stack([each + 1, each + 2, 0 * each], axis=1)]
