"""One mesh file and its companions, read only as far as they are asked for."""

import contextlib
import functools
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from socialnav_env.runtime.disk_cache import Arrays, cached_arrays
from socialnav_env.scenes.categories import CATEGORY_IDS
from socialnav_env.scenes.contents import Room, SceneObject
from socialnav_env.scenes.formats import gibson, gltf, gltf_extensions, hm3d, mp3d
from socialnav_env.scenes.formats.detour import read_navmesh
from socialnav_env.scenes.formats.free_text import category_of
from socialnav_env.scenes.formats.layout import (
    LABEL_SUFFIXES,
    beside,
    label_files,
    navmeshes_beside,
)
from socialnav_env.scenes.formats.nearest import nearest_faces
from socialnav_env.scenes.mesh import Mesh
from socialnav_env.scenes.navigation.baking import bake_navmesh
from socialnav_env.scenes.navigation.navmesh import PATCH, POLYGON, Navmesh

Contents = tuple[tuple[SceneObject, ...], tuple[Room, ...]]


class Scan:
    def __init__(self, path: Path, up: str = "auto", textured: bool = True) -> None:
        self.path, self._textured = path, textured
        self._up = "z" if up == "auto" and label_files(path) else up

    @functools.cached_property
    def _upright(self) -> tuple[Mesh, str]:
        if self._up != "auto":
            return gltf.read_gltf(self.path, self._up, self._textured), self._up
        mesh = gltf.read_gltf(self.path, "y", self._textured)
        if _is_y_up(mesh.corners, navmeshes_beside(self.path)):
            return mesh, "y"
        return replace(mesh, corners=np.ascontiguousarray(gltf.z_up_to_y_up(mesh.corners))), "z"

    @property
    def mesh(self) -> Mesh:
        return self._upright[0]

    @property
    def up(self) -> str:
        return self._upright[1] if self._up == "auto" else self._up

    @functools.cached_property
    def _sources(self) -> list[Path]:
        """Every file that the geometry depends on."""
        found = [self.path, *(navmeshes_beside(self.path) if self._up == "auto" else ())]
        # Whatever is wrong with the file, reading the mesh will say.
        with contextlib.suppress(Exception):
            document = gltf_extensions.read_document(self.path)[0]
            found += gltf_extensions.outside_files(self.path, document, "buffers").values()
        return found

    def bake(self, radius: float, height: float) -> Navmesh:
        def build() -> Arrays:
            corners = self.mesh.corners
            try:
                navmesh = bake_navmesh(corners, radius, height)
            except ValueError as error:
                raise ValueError(f"{self.path}: {error}") from error
            return {"polygons": navmesh.polygons, "patches": navmesh.patches}

        arrays = cached_arrays(f"navmesh 1 {self._up} {radius} {height}", self._sources, build)
        return Navmesh(
            arrays["polygons"].view(POLYGON), arrays["patches"].view(PATCH), radius, height
        )

    def require_labels(self) -> tuple[str, Path, Path]:
        """The layout, the file that names objects, and the one that places them."""
        found = label_files(self.path)
        missing = [path for path in found[1:] if not path.is_file()] if found else ()
        if found and not missing:
            return found
        pairs = (
            " and ".join(beside(self.path, s).name for s in each)
            for each in LABEL_SUFFIXES.values()
        )
        cause = f"{missing[0]} is missing" if missing else f"{self.path} has no labels"
        raise FileNotFoundError(
            f"{cause}. The 'semantic' and 'instance' sensors, and generated ObjectNav episodes, "
            f"need {', or '.join(pairs)}. PointNav with sensors=('rgb', 'depth') does not."
        )

    def contents(self, known: Mapping[str, str]) -> Contents:
        """`known` gives categories by names like "armchair_12", in place of a guess."""
        layout, names, _ = self.require_labels()
        if layout == "MP3D":
            return mp3d.read_house(names)
        if layout == "HM3D":
            labels = [(instance, label) for instance, _, label, _ in hm3d.read_annotations(names)]
        else:
            labels = gibson.read_scn(names)
        return name_objects(labels, known), ()

    def labelled_mesh(self, objects: tuple[SceneObject, ...]) -> Mesh:
        """Each triangle takes the object of the nearest labelled face."""
        layout, names, places = self.require_labels()

        def transfer() -> Arrays:
            if layout == "HM3D":
                found = hm3d.label_triangles(self.mesh.corners, places, names)
            else:
                faces, instances = mp3d.read_semantic_ply(places)
                found = [instances[nearest_faces(self.mesh.corners, faces)]]
            return {str(number): array for number, array in enumerate(found)}

        sources = [*self._sources, places, *[names] * (layout == "HM3D")]
        *splits, instances = cached_arrays(f"labels 3 {self._up}", sources, transfer).values()
        mesh = functools.reduce(Mesh.split, splits, self.mesh)
        categories, is_listed = categories_of(instances, objects)
        if layout == "MP3D" and len(strays := instances[~is_listed & (instances >= 0)]):
            raise ValueError(f"{places} uses object {strays[0]}, which {names.name} does not list")
        return replace(mesh, instances=instances, categories=categories)


def name_objects(
    labels: list[tuple[int, str]], known: Mapping[str, str]
) -> tuple[SceneObject, ...]:
    return tuple(
        SceneObject(instance, known.get(f"{label}_{instance}") or category_of(label), -1, (0, 0, 0))
        for instance, label in labels
    )


def categories_of(instances: NDArray, objects: tuple[SceneObject, ...]) -> tuple[NDArray, NDArray]:
    """Each instance's category, `unlabeled` if it is not among the objects, and whether it is."""
    table = {
        item.instance: CATEGORY_IDS[item.category] for item in objects if abs(item.instance) < 2**31
    }
    ids, categories = np.array(sorted((table | {2**31: mp3d.UNLABELED}).items())).T
    rows = np.searchsorted(ids, instances).clip(max=len(ids) - 1)
    is_listed = ids[rows] == instances
    return np.where(is_listed, categories[rows], mp3d.UNLABELED).astype(np.uint8), is_listed


def _is_y_up(corners: NDArray, navmeshes: list[Path]) -> bool:
    """glTF says Y is up, and Habitat's scans say Z, so the scene itself has to tell."""
    ends = np.array([corners.min(axis=(0, 1)), corners.max(axis=(0, 1))])
    if navmeshes:
        points = read_navmesh(navmeshes[0]).polygons["corners"].reshape(-1, 3)
        boxes = ends, np.sort(gltf.z_up_to_y_up(ends), axis=0)
        y_fits, z_fits = (
            ((points > low - 0.5) & (points < high + 0.5)).all() for low, high in boxes
        )
        if y_fits != z_fits:
            return bool(y_fits)
    # A home has much floor and ceiling for its height.
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    lengths = np.linalg.norm(normals, axis=1, keepdims=True)
    _, y_area, z_area = (lengths * (abs(normals) > 0.95 * lengths)).sum(axis=0, dtype=float)
    _, y_extent, z_extent = ends[1] - ends[0]
    return bool(y_area * z_extent >= z_area * y_extent)
