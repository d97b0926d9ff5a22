"""A mesh file and its label files, loaded lazily."""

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
from socialnav_env.scenes.formats import gibson, gltf, hm3d, mp3d, obj, ply, upright
from socialnav_env.scenes.formats.axes import stand_up
from socialnav_env.scenes.formats.detour import read_navmesh
from socialnav_env.scenes.formats.free_text import category_of
from socialnav_env.scenes.formats.labels import align_labels
from socialnav_env.scenes.formats.layout import (
    LABEL_SUFFIXES,
    POINT_NAV_ADVICE,
    beside,
    is_gltf,
    label_files,
    navmeshes_beside,
)
from socialnav_env.scenes.formats.nearest import NO_FACE, nearest_faces
from socialnav_env.scenes.formats.units import require_metres
from socialnav_env.scenes.mesh import Mesh, area_vectors
from socialnav_env.scenes.navigation.baking import bake_mesh
from socialnav_env.scenes.navigation.navmesh import Navmesh, cached_navmesh

Contents = tuple[tuple[SceneObject, ...], tuple[Room, ...]]
MOST_UNLISTED = 0.02  # of an HM3D label mesh's area; more means that its table is incomplete


class Scan:
    """A glTF, OBJ or PLY file.

    Args:
        path: The file.
        up: Its upward axis, such as "z" or "-y", or "auto" to infer it.
        textured: Whether to read its images.
        scale: Metres per unit of the file. Without it, the mesh's size must be plausible in metres.
    """

    def __init__(
        self, path: Path, up: str = "auto", textured: bool = True, scale: float | None = None
    ) -> None:
        self.path, self._up, self._textured, self._scale = path, up, textured, scale

    @functools.cached_property
    def _upright(self) -> tuple[Mesh, str]:
        if is_gltf(self.path):
            mesh = gltf.read_gltf(self.path, "y", self._textured)
        else:
            read = obj.read_obj if self.path.suffix.lower() == ".obj" else ply.read_ply
            mesh = read(self.path, self._textured)
        corners = self._in_metres(mesh.corners)
        up = self._infer_up(corners) if self._up == "auto" else self._up
        corners = stand_up(corners, up)
        if self._scale is None and not navmeshes_beside(self.path):
            require_metres(self.path, corners)
        return replace(mesh, corners=corners), up

    @property
    def mesh(self) -> Mesh:
        """Upright, in metres and unlabelled."""
        return self._upright[0]

    @property
    def up(self) -> str:
        return self._upright[1] if self._up == "auto" else self._up

    def _in_metres(self, corners: NDArray) -> NDArray:
        return corners if self._scale is None else corners * np.float32(self._scale)

    @property
    def _priors(self) -> Mapping[str, float]:
        if not is_gltf(self.path):
            return upright.NO_CONVENTION
        is_habitats = label_files(self.path) or self.path.name.endswith(".basis.glb")
        return upright.HABITAT_GLTF if is_habitats else upright.GLTF

    def _infer_up(self, corners: NDArray) -> str:
        priors = self._priors
        if navmeshes := navmeshes_beside(self.path):
            priors = upright.fitting_axes(corners, read_navmesh(navmeshes[0]), priors)
        if label_files(self.path) and is_gltf(self.path) and len(priors) > 1:
            # Reading labels is slow, so they are used only if the geometry is ambiguous.
            if upright.infer_up(corners, upright.GLTF) == "z":
                return "z"
            if axis := self._axis_across_floor():
                return axis
        return upright.infer_up(corners, priors)

    def _axis_across_floor(self) -> str | None:
        """The axis normal to the labelled floor, if that is "y" or "z"."""
        scan = Scan(self.path, "z", False, self._scale or 1)
        try:
            mesh = scan.labelled_mesh(scan.contents({})[0])
        except (ValueError, OSError):  # reported if the labels are asked for
            return None
        floor = mesh.corners[mesh.categories == CATEGORY_IDS["floor"]]
        return {1: "z", 2: "y"}.get(int(abs(area_vectors(floor)).sum(axis=0).argmax()))

    def inspect(self) -> tuple[list[Path], list[Path]]:
        """Run the quick checks. Returns the external geometry files and image files."""
        if is_gltf(self.path):
            return gltf.inspect_gltf(self.path)
        return (obj.inspect_obj if self.path.suffix.lower() == ".obj" else ply.inspect_ply)(
            self.path
        )

    @functools.cached_property
    def _sources(self) -> list[Path]:
        """Every file that the geometry depends on."""
        found = [self.path, *(navmeshes_beside(self.path) if self._up == "auto" else ())]
        # Errors in the file are reported when the mesh is read.
        with contextlib.suppress(ValueError):
            found += [path for path in self.inspect()[0] if path.is_file()]
        return found

    @property
    def _recipe(self) -> str:
        """The settings that the geometry depends on, for cache keys."""
        return f"{self._up} {self._scale} {self._priors}"

    def bake(self, radius: float, height: float) -> Navmesh:
        def build() -> Navmesh:
            mesh = self.mesh
            try:
                return bake_mesh(mesh, radius, height)
            except ValueError as error:
                raise type(error)(f"{self.path}, with {self.up.upper()} up: {error}") from error

        sources = self._sources
        if self._up == "auto" and (labels := label_files(self.path)):  # they can decide the axis
            sources = [*sources, *filter(Path.is_file, labels[1:2])]
        return cached_navmesh(f"navmesh 2 {self._recipe}", sources, radius, height, build)

    def require_labels(self) -> tuple[str, Path, Path]:
        """The label layout, the file that lists objects, and the label mesh."""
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
            f"need {', or '.join(pairs)}. PointNav with sensors=('rgb', 'depth') does not. "
            f"{POINT_NAV_ADVICE}"
        )

    def contents(self, known: Mapping[str, str]) -> Contents:
        """The objects and rooms. `known` maps names such as "armchair_12" to their categories."""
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
            corners = self.mesh.corners
            if layout == "HM3D":
                painted = self.painted_labels(MOST_UNLISTED)
                faces = align_labels(corners, painted.corners, self.up, places)
                found = hm3d.label_triangles(corners, replace(painted, corners=faces), names)
            else:
                faces, instances = ply.read_instances(places)
                faces = align_labels(corners, self._in_metres(faces), self.up, places)
                nearest = nearest_faces(corners, faces)
                found = [np.where(nearest == NO_FACE, -1, instances[nearest])]
            return {str(number): array for number, array in enumerate(found)}

        sources = [*self._sources, places]
        if layout == "HM3D":
            sources.append(names)
        recipe = f"labels 4 {self._recipe} {self.up}"
        *splits, instances = cached_arrays(recipe, sources, transfer).values()
        mesh = functools.reduce(Mesh.split, splits, self.mesh)
        categories, is_listed = categories_of(instances, objects)
        if layout == "MP3D" and len(strays := instances[~is_listed & (instances >= 0)]):
            raise ValueError(f"{places} uses object {strays[0]}, which {names.name} does not list")
        return replace(mesh, instances=instances, categories=categories)

    def painted_labels(self, most_unlisted: float) -> Mesh:
        """HM3D's label mesh in metres. At most `most_unlisted` of its area may be unnamed."""
        _, names, places = self.require_labels()
        painted = gltf.read_gltf(places, "y")
        painted = replace(painted, corners=self._in_metres(painted.corners))
        unlisted, whole = hm3d.unlisted_area(painted, names)
        if unlisted > most_unlisted * whole:
            raise ValueError(
                f"{names} is cut short, or is another scene's: {unlisted:,.1f} of the {whole:,.0f} "
                f"m² of {places.name} have colours that it does not list"
            )
        return painted


def name_objects(
    labels: list[tuple[int, str]], known: Mapping[str, str]
) -> tuple[SceneObject, ...]:
    """Objects from (instance, free-text label) pairs. `known` overrides the guessed categories."""
    return tuple(
        SceneObject(instance, known.get(f"{label}_{instance}") or category_of(label), -1, (0, 0, 0))
        for instance, label in labels
    )


def categories_of(instances: NDArray, objects: tuple[SceneObject, ...]) -> tuple[NDArray, NDArray]:
    """Each instance's category, or `unlabeled`, and a mask of those found among the objects."""
    table = {
        item.instance: CATEGORY_IDS[item.category] for item in objects if abs(item.instance) < 2**31
    }
    ids, categories = np.array(sorted((table | {2**31: mp3d.UNLABELED}).items())).T
    rows = np.searchsorted(ids, instances).clip(max=len(ids) - 1)
    is_listed = ids[rows] == instances
    return np.where(is_listed, categories[rows], mp3d.UNLABELED).astype(np.uint8), is_listed
