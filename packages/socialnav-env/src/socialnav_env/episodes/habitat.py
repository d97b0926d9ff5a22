"""A split of a Habitat dataset, with its scenes."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from socialnav_env.episodes.dataset import EPISODE, Dataset, Site
from socialnav_env.episodes.habitat_files import EpisodeFile, read_split
from socialnav_env.render.models import bake_model
from socialnav_env.scenes.categories import CATEGORY_IDS
from socialnav_env.scenes.formats.layout import find_scene, scene_stem
from socialnav_env.scenes.navigation.geodesic import geodesic_distances, make_chart
from socialnav_env.scenes.navigation.surface import NOWHERE, snap_all
from socialnav_env.scenes.scene import SceneNeeds, load_scene

START_TOLERANCE_M = 0.5  # a start farther from the navmesh was made for another scene or robot


class HabitatDataset(Dataset):
    def __init__(
        self, episodes: Path, split: str, scenes: Path, needs: SceneNeeds, finds_objects: bool
    ) -> None:
        files = read_split(episodes, split)
        self._needs = needs
        self._read_goal_table(files, finds_objects)
        scene_ids = list(dict.fromkeys(name for file in files for name in file.scenes))
        if not scene_ids:
            raise ValueError(f"{files[0].path} and its content folder hold no episodes")
        self._paths = _scene_paths(scene_ids, scenes)
        self.scene_count = len(self._paths)

        numbers = {name: number for number, name in enumerate(self._paths)}
        goals = {name: number for number, name in enumerate(self.goal_names)}
        for file in files:
            for table in (file.rows, file.view_points):
                table["scene"] = np.array([numbers.get(s, -1) for s in file.scenes])[table["scene"]]
                table["category"] = np.array([*map(goals.get, file.categories), 0])[
                    table["category"]
                ]
        rows = np.concatenate([file.rows for file in files])
        self._rows = rows[rows["scene"] >= 0]
        self._view_points = np.concatenate([file.view_points for file in files])

    def _read_goal_table(self, files: list[EpisodeFile], finds_objects: bool) -> None:
        ids = {name: id_ for file in files for name, id_ in file.goal_ids.items()}
        mpcat40 = CATEGORY_IDS | {name: id_ for f in files for name, id_ in f.mpcat40_ids.items()}
        for file in files:
            if ((file.rows["category"] >= 0) != finds_objects).any():
                kind = "PointNav" if finds_objects else "ObjectNav"
                raise ValueError(
                    f"{file.path} holds {kind} episodes; use {kind}-v0 or Social{kind}-v0"
                )
            for name in set(file.categories) - set(ids):
                raise ValueError(f"{file.path}: {name!r} is not in 'category_to_task_category_id'")
        names = {id_: name for name, id_ in ids.items()} if finds_objects else {}
        if finds_objects and len(names) < len(ids):
            raise ValueError(f"{files[0].path}: 'category_to_task_category_id' repeats an id")
        count = max(names, default=-1) + 1
        self.goal_names = tuple(names.get(id_, f"unused {id_}") for id_ in range(count))
        self.goal_categories = tuple(mpcat40.get(name, -1) for name in self.goal_names)

    def __len__(self) -> int:
        return len(self._rows)

    def scenes_of(self, indices: NDArray) -> NDArray:
        return self._rows["scene"][indices]

    def indices_in(self, scene: int) -> NDArray:
        return np.flatnonzero(self._rows["scene"] == scene)

    def load(self, scene: int) -> Site:
        loaded = load_scene(list(self._paths.values())[scene], self._needs)
        views = self._view_points[self._view_points["scene"] == scene]
        goal_sets = [
            snap_all(loaded.navmesh, views["position"][views["category"] == goal], clustered=True)
            for goal in range(len(self.goal_names))
        ]
        model = bake_model(loaded.mesh) if loaded.mesh else None
        return Site(scene, loaded, model, make_chart(loaded.navmesh, goal_sets))

    def episodes(self, site: Site, indices: NDArray) -> NDArray:
        rows, navmesh = self._rows[indices], site.scene.navmesh
        episodes = np.zeros(len(indices), EPISODE)
        episodes["index"], episodes["scene"] = indices, site.number
        episodes["yaw"], episodes["goal"] = rows["yaw"], rows["category"]
        episodes["start"] = starts = snap_all(navmesh, rows["start"])
        if self.goal_names:
            has_way = np.isfinite(geodesic_distances(site.chart, rows["category"], starts))
        else:
            episodes["target"] = targets = snap_all(navmesh, rows["target"])
            islands = navmesh.polygons["island"][:, 0]
            has_way = islands[starts["polygon"]] == islands[targets["polygon"]]
            has_way &= (starts["polygon"] != NOWHERE) & (targets["polygon"] != NOWHERE)
        moved = np.linalg.norm(starts["position"] - rows["start"], axis=1)
        episodes["is_playable"] = has_way & (moved < START_TOLERANCE_M)
        return episodes


def _scene_paths(scene_ids: list[str], scenes: Path) -> dict[str, Path]:
    """Each scene's file. Given one file, the episodes of other scenes are left out."""
    if scenes.is_dir():
        return {scene_id: find_scene(scenes, scene_id) for scene_id in scene_ids}
    names = [scene_stem(Path(scene_id)) for scene_id in scene_ids]
    if len(set(names)) > 1 and scene_stem(scenes) not in names:
        raise ValueError(f"no episode is set in {scenes}; their scenes are {', '.join(names)}")
    wanted = scene_stem(scenes) if scene_stem(scenes) in names else names[0]
    return {
        scene_id: scenes for scene_id, name in zip(scene_ids, names, strict=True) if name == wanted
    }
