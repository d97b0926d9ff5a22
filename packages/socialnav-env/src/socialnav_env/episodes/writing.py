"""Generated episodes as Habitat's ObjectNav-v1 and PointNav-v1 files."""

import gzip
import json
import math
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
from numpy.typing import NDArray

from socialnav_env.episodes.dataset import LoadedScene
from socialnav_env.episodes.generated import GeneratedDataset
from socialnav_env.episodes.habitat_files import FORMAT_VERSION
from socialnav_env.scenes.navigation.geodesic import geodesic_distances, solve_fields_to


def write_top_file(folder: Path, split: str, dataset: GeneratedDataset) -> None:
    write_document(folder / f"{split}.json.gz", {"episodes": [], **_goal_tables(dataset)})


def write_episodes(
    path: Path, dataset: GeneratedDataset, loaded: LoadedScene, count: int, shared: dict[str, str]
) -> int:
    """Write a scene's first playable episodes, each with the `shared` fields. Returns the count."""
    episodes = dataset.episodes(loaded, dataset.indices_in(loaded.number)[:count])
    episodes = episodes[episodes["is_playable"] > 0]
    if dataset.goal_names:
        lengths = geodesic_distances(loaded.fields, episodes["goal"], episodes["start"])
    else:
        lengths = np.array([_distance_to_target(loaded, each[None]) for each in episodes])
    rows: list[dict[str, Any]] = []
    for episode, length in zip(episodes, lengths.tolist(), strict=True):
        position, rotation = _pose(episode["start"]["position"], float(episode["yaw"]))
        row: dict[str, Any] = {"episode_id": str(len(rows)), **shared, "goals": []}
        row |= {"start_position": position, "start_rotation": rotation}
        if dataset.goal_names:
            row["object_category"] = dataset.goal_names[episode["goal"]]
        else:
            row["goals"] = [{"position": episode["target"]["position"].tolist(), "radius": None}]
        rows.append(row | {"info": {"geodesic_distance": length}})
    document = {"episodes": rows, **_goal_tables(dataset)}
    if dataset.goal_names:
        prefix, wanted = PurePosixPath(shared["scene_id"]).name, set(episodes["goal"].tolist())
        goals: dict[str, list] = {}
        for goal, instance, centre, spots in dataset.goal_objects(loaded, wanted):
            name = dataset.goal_names[goal]
            goals.setdefault(f"{prefix}_{name}", []).append(_goal(name, instance, centre, spots))
        document["goals_by_category"] = goals
    if rows:  # habitat-lab cannot load a file with none
        write_document(path, document)
    return len(rows)


def _distance_to_target(loaded: LoadedScene, episode: NDArray) -> float:
    fields = solve_fields_to(loaded.scene.navmesh, [episode["target"]])
    return geodesic_distances(fields, np.zeros(1), episode["start"])[0]


def _goal(category: str, instance: int, centre: NDArray, spots: NDArray) -> dict[str, Any]:
    views = []
    for spot in spots["position"]:
        x, _, z = centre - spot
        position, rotation = _pose(spot, math.atan2(-x, -z))
        views.append({"agent_state": {"position": position, "rotation": rotation}, "iou": None})
    names = {"object_id": instance, "object_name": str(instance), "object_category": category}
    return {"position": centre.tolist(), "radius": None, **names, "view_points": views}


def _pose(position: NDArray, yaw: float) -> tuple[list[float], list[float]]:
    return position.tolist(), [0, math.sin(yaw / 2), 0, math.cos(yaw / 2)]


def _goal_tables(dataset: GeneratedDataset) -> dict[str, Any]:
    names = dataset.goal_names
    if not names:
        return {}
    return {
        "category_to_task_category_id": {name: goal for goal, name in enumerate(names)},
        "category_to_mp3d_category_id": dict(zip(names, dataset.goal_categories, strict=True)),
    }


def write_document(path: Path, document: dict[str, Any]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(
        gzip.compress(
            json.dumps(document | {"socialnav_format_version": FORMAT_VERSION}).encode(), 6, mtime=0
        )
    )
