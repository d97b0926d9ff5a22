"""`socialnav scenes show`."""

import io
import re
import sys
from pathlib import Path

from socialnav_env.cli.datasets import Up
from socialnav_env.episodes.generated import HOUSE_SEEDS
from socialnav_env.render.overview import draw_overview
from socialnav_env.runtime.folders import write_whole
from socialnav_env.scenes.formats import layout
from socialnav_env.scenes.loading import load_scene, open_scan
from socialnav_env.scenes.navigation.navmesh import NoFloorError, empty_navmesh
from socialnav_env.scenes.scene import Scene, SceneNeeds
from socialnav_env.sim.datasets import open_dataset
from socialnav_env.sim.settings import Settings


def show_scene(
    scene: str,
    /,
    *,
    out: Path,
    robot_radius: float = Settings.robot_radius,
    robot_height: float = Settings.robot_height,
    scene_up: Up = "auto",
    scene_scale: float | None = None,
) -> None:
    """Draw each storey of a scene from above, with the robot's navmesh and views from it.

    Args:
        scene: A scene file, or a generated house such as val-0003.
        out: A new .png file.
        robot_radius: Metres.
        robot_height: Metres.
        scene_up: The upward axis of the mesh.
        scene_scale: The metres in one unit of the mesh.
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
        | {"goal": "point", "num_people": 0, "sensors": ["rgb"]}
        | {"robot_radius": robot_radius, "robot_height": robot_height}
        | {"scene_up": scene_up, "scene_scale": scene_scale}
    )
    loaded = open_dataset(settings).load(int(house[2])).scene if house else _load(settings)
    draw_overview(loaded, robot_height).save(picture := io.BytesIO(), "PNG")
    write_whole(out, picture.getvalue())
    print(f"Wrote {out}")


def _load(settings: Settings) -> Scene:
    """Load as much of the scene as possible, since the picture is used to diagnose bad files."""
    path = Path(str(settings.scenes))
    needs = SceneNeeds(
        settings.robot_radius,
        settings.robot_height,
        people=False,
        mesh=layout.is_mesh(path) or layout.is_map(path),
        labels=False,
        textures_are_optional=True,
        up=settings.scene_up,
        scale=settings.scene_scale,
        habitat=path.name.endswith(layout.COMPOSITE_SUFFIX),
    )
    try:
        return load_scene(path, needs)
    except NoFloorError as error:
        print(f"It has no navmesh: {error}", file=sys.stderr)
        mesh = open_scan(path, needs).mesh
        return Scene(layout.scene_stem(path), empty_navmesh(), empty_navmesh(), mesh)
