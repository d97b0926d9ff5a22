"""`socialnav scenes check`."""

import functools
import sys
from pathlib import Path

import numpy as np
from rich.console import Console
from rich.table import Table
from rich.text import Text

from socialnav_env.cli.datasets import Up
from socialnav_env.episodes.habitat_files import list_split, read_episode_file
from socialnav_env.runtime.progress import progress_bar
from socialnav_env.scenes.formats import layout
from socialnav_env.scenes.formats.detour import read_navmesh
from socialnav_env.scenes.formats.files import require_content
from socialnav_env.scenes.formats.listing import list_files
from socialnav_env.scenes.formats.mapped import MappedBuilding
from socialnav_env.scenes.formats.scan import Scan
from socialnav_env.sim.datasets import open_dataset
from socialnav_env.sim.settings import Settings

USERS_ERRORS = ValueError, OSError, ModuleNotFoundError
MOST_UNLISTED = 1e-4  # stricter than loading, so that a table that lacks one object is found


def check_scenes(
    scenes: Path,
    /,
    *,
    episodes: Path | None = None,
    split: str = "val",
    deep: bool = False,
    robot_radius: float = Settings.robot_radius,
    robot_height: float = Settings.robot_height,
    scene_up: Up = "auto",
    scene_scale: float | None = None,
) -> None:
    """Report what a dataset holds and lacks. Exits with 1 if any file is damaged or missing.

    Args:
        scenes: A scene folder or file.
        episodes: Also check this dataset's episodes against the scenes.
        split: The episodes' split.
        deep: Also load every mesh, bake its navmesh, and count episodes that cannot be played.
        robot_radius: Metres.
        robot_height: Metres.
        scene_up: The upward axis of the meshes.
        scene_scale: The metres in one unit of the meshes.
    """
    robot = {"robot_radius": robot_radius, "robot_height": robot_height}
    given = {"scenes": scenes, "scene_up": scene_up, "scene_scale": scene_scale, **robot}
    settings = Settings.from_arguments(given)
    table, problems = Table("Scene", "Mesh", "Navmesh for the robot", "Labels"), list[str]()
    for path in list_files(scenes):
        if not path.exists():
            problems.append(f"{path} is a link to {path.readlink()}, which is missing")
    try:
        paths = layout.list_scenes(scenes)
    except FileNotFoundError as error:
        raise FileNotFoundError("; ".join([str(error), *problems])) from None
    loads = deep or len(paths) == 1
    with progress_bar("Checking", len(paths), transient=True) as show:
        for path in paths:
            checker = (
                _MapCheck(path, settings, loads)
                if layout.is_map(path)
                else _ScanCheck(path, settings, loads, deep)
            )
            cells = [layout.scene_stem(path)]
            for describe in (checker.mesh, checker.navmesh, checker.labels):
                try:
                    cells.append(describe())
                except USERS_ERRORS as error:
                    cells.append("problem")
                    problems.append(str(error))
            table.add_row(*map(Text, cells))
            show(table.row_count)
    Console().print(table)
    if episodes:
        try:
            problems += _check_episodes(episodes, split, scenes, deep, given)
        except USERS_ERRORS as error:
            problems.append(str(error))
    for problem in dict.fromkeys(problems):
        print(f"Problem: {problem}")
    if problems:
        sys.exit(1)
    hint = " --deep also bakes." if loads else " --deep also loads every mesh, with its labels."
    is_complete = deep or (loads and layout.is_map(paths[0]))
    print("No problem found." + ("" if is_complete else hint))


class _ScanCheck:
    """Each method gives one table cell. `loads` reads meshes and labels; `bakes`, navmeshes."""

    def __init__(self, path: Path, settings: Settings, loads: bool, bakes: bool) -> None:
        self._path, self._scan = path, Scan(path, settings.scene_up, True, settings.scene_scale)
        self._size = settings.robot_radius, settings.robot_height
        self._has_mesh = layout.is_mesh(path) and path.is_file()
        self._loads, self._bakes = loads and self._has_mesh, bakes and self._has_mesh

    def mesh(self) -> str:
        if not self._has_mesh:
            is_composite = self._path.suffix == ".json"
            return "composite: needs renderer='habitat'" if is_composite else "none: no cameras"
        if self._loads:
            mesh, up = self._scan.mesh, self._scan.up.upper()
            x, y, z = np.ptp(mesh.corners.reshape(-1, 3), axis=0)
            return f"{len(mesh):,} triangles, {up} up, {x:,.1f} × {z:,.1f} m, {y:,.1f} m high"
        for files in self._scan.inspect():
            for file in files:
                if not file.is_file():
                    raise FileNotFoundError(f"{self._path} needs {file}, which is missing")
                require_content(file)
        return self._path.name

    def navmesh(self) -> str:
        found = {path.name: read_navmesh(path) for path in layout.navmeshes_beside(self._path)}
        if fitting := [name for name, each in found.items() if each.fits(*self._size)]:
            return fitting[0]
        if not self._path.is_file() or self._path.suffix == ".navmesh":
            sizes = (f"{each.radius:g} × {each.height:g} m" for each in found.values())
            return f"none; there is one for {', '.join(sizes)}"
        if self._bakes:
            return f"baked: {self._scan.bake(*self._size).polygons['area'].sum():,.0f} m²"
        return "will be baked"

    def labels(self) -> str:
        if not (files := layout.label_files(self._path)):
            return "by its dataset config" if self._path.suffix == ".json" else "none: no semantic"
        objects = self._scan.contents({})[0]
        require_content(files[2])
        if self._loads:
            if files[0] == "HM3D":
                self._scan.painted_labels(MOST_UNLISTED)
            self._scan.labelled_mesh(objects)
        return f"{files[0]}, {len(objects):,} objects"


class _MapCheck:
    """`_ScanCheck` for a ROS map, which is small enough always to be read."""

    def __init__(self, path: Path, settings: Settings, bakes: bool) -> None:
        self._path, self._bakes = path, bakes
        self._size = settings.robot_radius, settings.robot_height

    @functools.cached_property
    def _building(self) -> MappedBuilding:
        """Read on first use, so that a damaged file is reported in its cell."""
        return MappedBuilding(self._path)

    def mesh(self) -> str:
        building = self._building
        depth, width = np.multiply(building.is_free.shape, building.described.resolution)
        specks = np.count_nonzero(building.speckle)
        return f"ROS map, {width:,.1f} × {depth:,.1f} m, {specks:,} cells of speckle cleared"

    def navmesh(self) -> str:
        if not self._bakes:
            return "will be baked"
        navmesh = self._building.bake(*self._size)
        return f"baked: {navmesh.polygons['area'].sum():,.0f} m²"

    def labels(self) -> str:
        return "wall, floor and ceiling"


def _check_episodes(episodes: Path, split: str, scenes: Path, deep: bool, given: dict) -> list[str]:
    scene_ids, total, finds_objects = dict[str, None](), 0, False
    for file in map(read_episode_file, list_split(episodes, split)):
        scene_ids |= dict.fromkeys(file.scenes)
        total, finds_objects = total + len(file.rows), finds_objects or bool(file.categories)
    kind = "ObjectNav" if finds_objects else "PointNav"
    print(f"{total:,} {kind} episodes in {len(scene_ids):,} scenes.")
    found = layout.find_scenes(scenes, [*scene_ids]) if scenes.is_dir() else scene_ids
    if missing := [scene_id for scene_id in scene_ids if scene_id not in found]:
        return [f"the episodes need {scene_id}, which {scenes} lacks" for scene_id in missing]
    if deep:
        files = {"episodes": episodes, "split": split}
        blind = {"goal": "object" if finds_objects else "point", "sensors": (), "num_people": 0}
        dataset, stuck = open_dataset(Settings.from_arguments(files | blind | given)), 0
        for loaded in map(dataset.load, range(dataset.scene_count)):
            stuck += np.sum(
                dataset.episodes(loaded, dataset.indices_in(loaded.number))["is_playable"] == 0
            )
        print(f"{stuck:,} have a goal that cannot be reached, and will be skipped.")
    return []
