"""HM3D's labels: `ID.semantic.txt` names colours, and `ID.semantic.glb` is painted with them."""

import csv
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from socialnav_env.scenes.formats.files import require_content
from socialnav_env.scenes.formats.nearest import NO_FACE, nearest_faces
from socialnav_env.scenes.mesh import NO_TEXTURE, Mesh, area_vectors

HEADER = "HM3D Semantic Annotations"
UNKNOWN = 0  # the instance of any other colour
FINEST_M = 0.1  # a face with two colours is split until its sides are this short
SPLITS = 5
# Barycentric: the centre, then points near each corner and near the middle of each side.
_SAMPLES = np.vstack([np.ones(3) / 3, 0.04 + 0.88 * np.eye(3), 0.48 - 0.44 * np.eye(3)], dtype="f4")


def read_annotations(path: Path) -> list[tuple[int, int, str, int]]:
    """Each object's instance, colour, label and region."""
    lines = require_content(path).read_text("utf-8-sig", errors="replace").strip().splitlines()
    if not lines or HEADER not in lines[0]:
        raise ValueError(f"{path} is not an HM3D .semantic.txt file: line 1 should be {HEADER!r}")
    objects = []
    for number, line in enumerate(lines[1:], 2):
        try:
            if line.strip(" \t,"):
                instance, colour, label, region, *_ = next(
                    csv.reader([line], skipinitialspace=True)
                )
                if len(colour.strip()) != 6:
                    raise ValueError(colour)
                objects.append((int(instance), int(colour, 16), label.strip(), int(region)))
        except (ValueError, csv.Error) as error:
            raise ValueError(
                f'{path}, line {number}: expected a row like 16,1C9E7F,"bed",1, not {line[:80]!r}'
            ) from error
    return objects


def unlisted_area(painted: Mesh, annotations: Path) -> tuple[float, float]:
    """The area that is painted in colours which the table lacks, and that of the whole mesh.

    Black is for what was never labelled, and a face of several colours may be a filtered seam.
    """
    listed = [0, *(colour for _, colour, *_ in read_annotations(annotations))]
    colours, areas = _sample_colours(painted), np.linalg.norm(area_vectors(painted.corners), axis=1)
    is_unlisted = (colours == colours[:, :1]).all(axis=1) & ~np.isin(colours[:, 0], listed)
    return float(areas[is_unlisted].sum()), float(areas.sum())


def label_triangles(corners: NDArray, painted: Mesh, annotations: Path) -> list[NDArray]:
    """Successive masks that split triangles spanning two objects, then each triangle's instance."""
    instance_of = {colour: instance for instance, colour, *_ in read_annotations(annotations)}
    mesh, splits = _paint_onto(corners, painted), list[NDArray]()
    while True:
        colours, which = np.unique(_sample_colours(mesh), return_inverse=True)
        found = np.array([instance_of.get(colour, UNKNOWN) for colour in colours.tolist()])[which]
        # Filtering and seams leave stray colours, so those never count as a second object.
        instances = np.where(found[:, 0] == UNKNOWN, found.max(axis=1), found[:, 0])
        is_mixed = ((found != instances[:, None]) & (found != UNKNOWN)).any(axis=1)
        is_mixed &= np.ptp(mesh.corners, axis=1).max(axis=1) > FINEST_M
        if len(splits) == SPLITS or not is_mixed.any():
            return [*splits, instances.astype(np.int32)]
        splits.append(is_mixed)
        mesh = mesh.split(is_mixed)


def _paint_onto(corners: NDArray, painted: Mesh) -> Mesh:
    """Give each triangle its nearest face's texture, or only that face's centre if they differ."""
    faces = painted.select(nearest := nearest_faces(corners, painted.corners))
    faces.texture_ids[nearest == NO_FACE], faces.colours[nearest == NO_FACE] = NO_TEXTURE, 0
    gaps = abs(corners[:, :, None] - faces.corners[:, None]).max(axis=3)
    uvs = np.take_along_axis(faces.uvs, gaps.argmin(axis=2)[..., None], axis=1)
    is_same = gaps.min(axis=2).max(axis=1) < 1e-3
    uvs[~is_same] = faces.uvs[~is_same].mean(axis=1, keepdims=True)
    return replace(faces, corners=corners, uvs=uvs)


def _sample_colours(mesh: Mesh) -> NDArray:
    """24-bit colours at a few points of each face: its texture's, or else its first corner's."""
    rgb = np.repeat(mesh.colours[:, :1], len(_SAMPLES), axis=1)
    for texture in set(np.unique(mesh.texture_ids).tolist()) - {NO_TEXTURE}:
        faces, image = mesh.texture_ids == texture, mesh.textures[texture]
        texels = np.floor(_SAMPLES @ mesh.uvs[faces] * image.shape[1::-1]).astype(int)
        rgb[faces] = image[texels[..., 1] % image.shape[0], texels[..., 0] % image.shape[1]]
    return rgb @ np.array([1 << 16, 1 << 8, 1])
