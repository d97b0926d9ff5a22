"""`socialnav scenes check` and `socialnav scenes show`."""

import io
import re
import sys
from pathlib import Path
from typing import Literal

import numpy as np
from rich.console import Console
from rich.table import Table
from rich.text import Text

from socialnav_env.episodes.generated import HOUSE_SEEDS
from socialnav_env.episodes.habitat_files import list_split, read_episode_file
from socialnav_env.render.overview import draw_overview
from socialnav_env.runtime.folders import write_whole
from socialnav_env.runtime.progress import progress_bar
from socialnav_env.scenes.formats import layout
from socialnav_env.scenes.formats.detour import read_navmesh
from socialnav_env.scenes.formats.files import require_content
from socialnav_env.scenes.formats.gltf_extensions import read_document
from socialnav_env.scenes.formats.scan import Scan
from socialnav_env.sim.datasets import open_dataset
from socialnav_env.sim.settings import Settings

USERS_ERRORS = ValueError, OSError, ModuleNotFoundError


def check_scenes(
    scenes: Path,
    /,
    *,
    episodes: Path | None = None,
    split: str = "val",
    deep: bool = False,
    robot_radius: float = Settings.robot_radius,
    robot_height: float = Settings.robot_height,
) -> None:
    """Report what a dataset holds and lacks. Exits with 1 if any file is damaged or missing.

    Args:
        scenes: A scene folder or file.
        episodes: Also check this dataset's episodes against the scenes.
        split: Of the episodes.
        deep: Also load every mesh, bake its navmesh, and count episodes that cannot be played.
        robot_radius: Metres.
        robot_height: Metres.
    """
    robot = {"robot_radius": robot_radius, "robot_height": robot_height}
    settings = Settings.from_arguments({"scenes": scenes, **robot})
    table, problems = Table("Scene", "Mesh", "Navmesh for the robot", "Labels"), list[str]()
    paths = layout.list_scenes(scenes)
    with progress_bar("Checking", len(paths), transient=True) as show:
        for path in paths:
            scan, cells = Scan(path), [layout.scene_stem(path)]
            for describe in (_mesh, _navmesh, _labels):
                try:
                    cells.append(describe(scan, settings, deep))
                except USERS_ERRORS as error:
                    cells.append("problem")
                    problems.append(str(error))
            table.add_row(*map(Text, cells))
            show(table.row_count)
    Console().print(table)
    if episodes:
        try:
            problems += _check_episodes(episodes, split, scenes, deep, robot)
        except USERS_ERRORS as error:
            problems.append(str(error))
    for problem in dict.fromkeys(problems):
        print(f"Problem: {problem}")
    if problems:
        sys.exit(1)
    print("No problem found." + ("" if deep else " --deep also loads every mesh."))


def _has_mesh(scan: Scan) -> bool:
    return layout.is_mesh(scan.path) and scan.path.is_file()


def _mesh(scan: Scan, settings: Settings, deep: bool) -> str:
    if not _has_mesh(scan):
        return (
            "composite: needs renderer='habitat'"
            if scan.path.suffix == ".json"
            else "none: no cameras"
        )
    if deep:
        return f"{len(scan.mesh):,} triangles, {scan.up.upper()} up"
    try:
        read_document(require_content(scan.path))
    except Exception:
        _ = scan.mesh  # which says what is wrong
    return scan.path.name


def _navmesh(scan: Scan, settings: Settings, deep: bool) -> str:
    size = settings.robot_radius, settings.robot_height
    found = {path.name: read_navmesh(path) for path in layout.navmeshes_beside(scan.path)}
    if fitting := [name for name, each in found.items() if each.fits(*size)]:
        return fitting[0]
    if not scan.path.is_file() or scan.path.suffix == ".navmesh":
        return "none; there is one for " + ", ".join(
            f"{n.radius:g} × {n.height:g} m" for n in found.values()
        )
    if deep and _has_mesh(scan):
        return f"baked: {scan.bake(*size).polygons['area'].sum():,.0f} m²"
    return "will be baked"


def _labels(scan: Scan, settings: Settings, deep: bool) -> str:
    if not (files := layout.label_files(scan.path)):
        return "by its dataset config" if scan.path.suffix == ".json" else "none: no semantic"
    objects = scan.contents({})[0]
    require_content(files[2])
    if deep and _has_mesh(scan):
        scan.labelled_mesh(objects)
    return f"{files[0]}, {len(objects):,} objects"


def _check_episodes(episodes: Path, split: str, scenes: Path, deep: bool, robot: dict) -> list[str]:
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
        files = {"scenes": scenes, "episodes": episodes, "split": split}
        blind = {"goal": "object" if finds_objects else "point", "sensors": (), "num_people": 0}
        dataset, stuck = open_dataset(Settings.from_arguments(files | blind | robot)), 0
        for site in map(dataset.load, range(dataset.scene_count)):
            stuck += np.sum(
                dataset.episodes(site, dataset.indices_in(site.number))["is_playable"] == 0
            )
        print(f"{stuck:,} have a goal that cannot be reached, and will be skipped.")
    return []


def show_scene(
    scene: str,
    /,
    *,
    out: Path,
    robot_radius: float = Settings.robot_radius,
    robot_height: float = Settings.robot_height,
    scene_up: Literal["auto", "y", "z"] = "auto",
) -> None:
    """Draw each storey of a scene from above, with the robot's navmesh and views from it.

    Args:
        scene: A scene file, or a generated house such as val-0003.
        out: A new .png file.
        robot_radius: Metres.
        robot_height: Metres.
        scene_up: The upward axis of the mesh.
    """
    if out.exists():
        raise FileExistsError(f"{out} exists, and is never overwritten; give another --out")
    if out.suffix.lower() != ".png":
        raise ValueError(f"--out {out} is not accepted; give a name that ends in .png")
    house = re.fullmatch(r"(train|val|test)-(\d+)", scene)
    if house and int(house[2]) >= len(HOUSE_SEEDS[house[1]]):
        raise ValueError(f"{house[1]} has the houses 0 to {len(HOUSE_SEEDS[house[1]]) - 1}")
    if not house and Path(scene).is_dir():
        raise ValueError(f"{scene} is a folder; give one scene file, or a house such as val-0003")
    settings = Settings.from_arguments(
        ({"split": house[1]} if house else {"scenes": scene})
        | {
            "goal": "point",
            "num_people": 0,
            "sensors": () if scene.endswith(".navmesh") else ["rgb"],
        }
        | {"robot_radius": robot_radius, "robot_height": robot_height, "scene_up": scene_up}
    )
    site = open_dataset(settings).load(int(house[2]) if house else 0)
    draw_overview(site.scene, robot_height).save(picture := io.BytesIO(), "PNG")
    write_whole(out, picture.getvalue())
    print(f"Wrote {out}")
