"""A ROS map as a scene, loaded lazily."""

import contextlib
import functools
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from socialnav_env.scenes import occupancy
from socialnav_env.scenes.formats.ros_map import read_free_cells, read_map_file
from socialnav_env.scenes.mesh import Mesh
from socialnav_env.scenes.navigation.navmesh import Navmesh, cached_navmesh

GATE_SPACINGS_M = (0.2, 0.8)


class MappedBuilding:
    """The building that a map's YAML file describes."""

    def __init__(self, path: Path) -> None:
        self.path, self.described = path, read_map_file(path)

    @functools.cached_property
    def is_free(self) -> NDArray:
        return read_free_cells(self.path, self.described)

    @functools.cached_property
    def speckle(self) -> NDArray:
        return occupancy.find_speckle(self.is_free, self.described.resolution)

    @functools.cached_property
    def _floor(self) -> Any:
        cells, described = self.is_free | self.speckle, self.described
        with self._naming_errors():
            return occupancy.outline_floor(cells, described.resolution, described.origin)

    @functools.cached_property
    def mesh(self) -> Mesh:
        return occupancy.extrude(self._floor)

    def bake(self, radius: float, height: float) -> Navmesh:
        def build() -> Navmesh:
            floor = self._floor
            with self._naming_errors():
                return occupancy.floor_navmesh(floor, radius, height)

        navmesh = cached_navmesh("map 1", [self.path, self.described.image], radius, height, build)
        # PointNav solves every gate at each reset, and long routes in halls need few gates.
        spacing = np.clip(np.sqrt(navmesh.polygons["area"].sum()) / 45, *GATE_SPACINGS_M)
        return replace(navmesh, gate_spacing=round(float(spacing), 2))

    @contextlib.contextmanager
    def _naming_errors(self) -> Iterator[None]:
        try:
            yield
        except ValueError as error:
            raise ValueError(f"{self.path}: {error}") from error
