"""`socialnav episodes generate` and `socialnav scenes export`."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Literal

from socialnav_env.episodes.dataset import LoadedScene
from socialnav_env.episodes.generated import GeneratedDataset
from socialnav_env.episodes.writing import write_episodes, write_top_file
from socialnav_env.runtime.folders import new_folder
from socialnav_env.runtime.progress import progress_bar
from socialnav_env.scenes.formats.export import write_dataset_config, write_scene
from socialnav_env.scenes.formats.layout import dataset_config_of, list_scenes
from socialnav_env.sim.datasets import open_dataset
from socialnav_env.sim.settings import Settings

Task = Literal["objectnav", "pointnav"]
Split = Literal["train", "val", "test"]
Up = Literal["auto", "y", "z", "x", "-y", "-z", "-x"]
Describe = Callable[[LoadedScene], dict[str, str]]  # the fields that name the scene in its episodes
EXPORTED = "socialnav"  # the folder of exported houses, within scene_datasets


def generate_episodes(
    *,
    scenes: Path,
    out: Path,
    task: Task = "objectnav",
    split: Split = "val",
    per_scene: int = 100,
    robot_radius: float = Settings.robot_radius,
    robot_height: float = Settings.robot_height,
    view_point_distance: float = Settings.view_point_distance,
    scene_up: Up = "auto",
    scene_scale: float | None = None,
    renderer: Literal["builtin", "habitat"] = "builtin",
) -> None:
    """Make episodes for your scenes, as files that Habitat and SocialNav both read.

    Args:
        scenes: A scene folder or file.
        out: The dataset's folder. It gets SPLIT/SPLIT.json.gz and a content file for each scene.
        task: ObjectNav needs scenes with labels.
        split: The split's name. Each split has different starts.
        per_scene: Episodes in each scene.
        robot_radius: Metres.
        robot_height: Metres.
        view_point_distance: The largest distance from a view point to its object, in metres.
        scene_up: The upward axis of the meshes.
        scene_scale: The metres in one unit of the meshes.
        renderer: With habitat, habitat-sim loads and bakes composite scenes.
    """
    robot = {"robot_radius": robot_radius, "robot_height": robot_height}
    options = {
        "view_point_distance": view_point_distance,
        "scene_up": scene_up,
        "scene_scale": scene_scale,
        "renderer": renderer,
    }
    dataset = open_generated(
        task, per_scene, split=split, scenes=scenes, sensors=(), num_people=0, **robot, **options
    )
    files = list_scenes(scenes)

    def describe(loaded: LoadedScene) -> dict[str, str]:
        path = files[loaded.number]
        fields = {"scene_id": path.relative_to(scenes).as_posix() if scenes.is_dir() else path.name}
        config = dataset_config_of(path.absolute())
        return fields | ({"scene_dataset_config": str(config)} if config else {})

    with new_folder(out / split) as draft:
        total = write_split(draft, split, dataset, dataset.scene_count, describe)
    flags = f"--scenes {scenes} --episodes {out} --split {split}"
    if scene_up != "auto":
        flags += f" --scene-up={scene_up}"
    if scene_scale is not None:
        flags += f" --scene-scale {scene_scale:g}"
    print(f"Wrote {total:,} episodes. Use {flags}")


def export_scenes(
    *,
    out: Path,
    split: Split = "val",
    num_scenes: int = 10,
    per_scene: int = 10,
    robot_radius: float = Settings.robot_radius,
    robot_height: float = Settings.robot_height,
) -> None:
    """Write generated houses, with ObjectNav and PointNav episodes, in Habitat's layout.

    Args:
        out: A new folder. It gets scene_datasets and datasets, like habitat-lab's data folder.
        split: The split to take houses from.
        num_scenes: How many of the split's houses to export, from the first.
        per_scene: Episodes of each task in each house.
        robot_radius: Metres.
        robot_height: Metres.
    """
    robot = {"robot_radius": robot_radius, "robot_height": robot_height}
    tasks: tuple[Task, ...] = "objectnav", "pointnav"
    datasets = {task: open_generated(task, per_scene, split=split, **robot) for task in tasks}
    if not 1 <= num_scenes <= (most := datasets["objectnav"].scene_count):
        raise ValueError(f"--num-scenes {num_scenes} is not accepted; {split} has 1 to {most:,}")

    with new_folder(out) as draft:
        scenes = "scene_datasets"
        houses, name_scene = prepare_export(draft / scenes, out / scenes)

        def describe(loaded: LoadedScene) -> dict[str, str]:
            if not (houses / loaded.scene.name).exists():
                write_scene(loaded.scene, houses)
            return name_scene(loaded)

        for task, dataset in datasets.items():
            write_split(draft / "datasets" / task / split, split, dataset, num_scenes, describe)
    print(
        f"Wrote {num_scenes:,} houses to {out / 'scene_datasets'}, episodes to {out / 'datasets'}"
    )


def prepare_export(draft: Path, final: Path) -> tuple[Path, Describe]:
    """Set up a temporary scene folder. Returns where houses go, and how episodes name them."""
    (houses := draft / EXPORTED).mkdir(parents=True)
    config = final.absolute() / write_dataset_config(houses).relative_to(draft)

    def name_scene(loaded: LoadedScene) -> dict[str, str]:
        name = loaded.scene.name
        return {"scene_id": f"{EXPORTED}/{name}/{name}.glb", "scene_dataset_config": str(config)}

    return houses, name_scene


def open_generated(task: Task, per_scene: int, **arguments: object) -> GeneratedDataset:
    if not 1 <= per_scene <= 1_000_000:
        raise ValueError(f"--per-scene {per_scene} is not accepted; give 1 to 1,000,000")
    settings = Settings.from_arguments({"goal": task.removesuffix("nav"), **arguments})
    dataset = open_dataset(settings)
    assert isinstance(dataset, GeneratedDataset)
    dataset.per_scene = per_scene
    return dataset


def write_split(
    folder: Path,
    split: str,
    dataset: GeneratedDataset,
    count: int,
    describe: Describe,
) -> int:
    """Write the episodes of the first `count` scenes. Returns how many were written."""
    write_top_file(folder, split, dataset)
    total = 0
    with progress_bar("Writing episodes", count, transient=True) as show:
        for loaded in map(dataset.load, range(count)):
            path = folder / "content" / f"{loaded.scene.name}.json.gz"
            if path.exists():
                raise ValueError(f"two scenes are named {loaded.scene.name!r}; give one's folder")
            written = write_episodes(path, dataset, loaded, dataset.per_scene, describe(loaded))
            if not written:
                print(f"{loaded.scene.name} has no goal that can be reached", file=sys.stderr)
            total += written
            show(loaded.number + 1)
    if not total:
        raise ValueError("no scene has a goal that can be reached, so nothing was written")
    return total
