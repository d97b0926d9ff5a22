"""Episodes sampled with their index as the seed, in generated houses or the user's scenes."""

import math
from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from socialnav_env.episodes.dataset import EPISODE, Dataset, LoadedScene
from socialnav_env.episodes.identity import Contents, describe_scene, house_name
from socialnav_env.episodes.starts import StartArea, find_start_area, main_island
from socialnav_env.episodes.view_points import (
    GoalObject,
    find_view_points,
    view_points_by_object,
)
from socialnav_env.render.models import bake_model
from socialnav_env.runtime.jit import ZERO, compiled, f32
from socialnav_env.runtime.random import Key, fold, name_key, uniform
from socialnav_env.runtime.vectors import distance, store
from socialnav_env.scenes.categories import CATEGORY_IDS, GOAL_CATEGORIES
from socialnav_env.scenes.formats.layout import POINT_NAV_ADVICE, is_map
from socialnav_env.scenes.loading import load_scene
from socialnav_env.scenes.navigation.geodesic import (
    UNREACHABLE,
    DistanceFields,
    field_of,
    find_route,
    solve_fields_to,
)
from socialnav_env.scenes.navigation.surface import random_point
from socialnav_env.scenes.scene import Scene, SceneNeeds, generate_scene, scene_of

# Each split's house seeds. No seed is in two of them.
HOUSE_SEEDS = {"train": range(10_000), "val": range(10_000, 10_100), "test": range(10_100, 10_200)}
WALLS = "walls"  # a split of bare layouts, as large as train
EPISODES_PER_HOUSE = {"train": 10_000, "val": 10, "test": 10}
EPISODES_PER_FILE = {"train": 10_000, "val": 100, "test": 100}
GOALS_PER_HOUSE = 10
MIN_START_DISTANCE_M = f32(1)  # as in Habitat's datasets
START_TRIES = 256
REDRAWS = 64


class GeneratedDataset(Dataset):
    """Generated episodes in the scene `files`, or in generated houses if that is None."""

    def __init__(
        self,
        split: str,
        files: Sequence[Path] | None,
        needs: SceneNeeds,
        finds_objects: bool,
        view_point_distance: float,
    ) -> None:
        is_walls = split == WALLS and files is None
        if is_walls and finds_objects:
            raise ValueError(f"split={WALLS!r} has no objects to find. {POINT_NAV_ADVICE}")
        if split not in HOUSE_SEEDS and not is_walls:
            raise ValueError(
                f"split={split!r} needs `episodes`; generated episodes have the splits "
                f"{', '.join(HOUSE_SEEDS)} and, without `scenes`, scenarios, crowds and walls"
            )
        self._split, self._files, self._needs = split, files, needs
        self._view_point_distance = view_point_distance
        like = "train" if is_walls else split
        self.per_scene = (EPISODES_PER_HOUSE if files is None else EPISODES_PER_FILE)[like]
        self.scene_count = len(HOUSE_SEEDS[like] if files is None else files)
        self.goal_names = GOAL_CATEGORIES if finds_objects else ()
        self.goal_categories = tuple(CATEGORY_IDS[name] for name in self.goal_names)

    def __len__(self) -> int:
        return self.scene_count * self.per_scene

    def scenes_of(self, indices: NDArray) -> NDArray:
        return indices // self.per_scene

    def indices_in(self, scene: int) -> NDArray:
        return np.arange(scene * self.per_scene, (scene + 1) * self.per_scene)

    def scene_sizes(self) -> NDArray:
        return np.full(self.scene_count, self.per_scene)

    def contents(self, scene_count: int) -> Contents:
        if self._files is None:
            return {"split": self._split, "houses": scene_count}
        return {"scenes": [describe_scene(path, self._split) for path in self._files[:scene_count]]}

    def load(self, scene: int) -> LoadedScene:
        if self._files is None:
            house = generate_house(self._split, scene, self._needs)
            return self._prepare(scene, house, _house_goals(scene).tolist())
        if self.goal_names and is_map(self._files[scene]):
            raise ValueError(
                f"{self._files[scene]} is a map, so it has no objects for ObjectNav to find. "
                f"{POINT_NAV_ADVICE}"
            )
        building, area = load_scene(self._files[scene], self._needs), tuple[NDArray, ...]()
        if building.mesh and self.goal_names:
            area = find_start_area(building.navmesh, building.mesh)
        elif not self.goal_names:
            area = (main_island(building.navmesh),)
        return self._prepare(scene, building, range(len(GOAL_CATEGORIES)), area)

    def _prepare(
        self, number: int, building: Scene, goals: Collection[int], rows: tuple = ()
    ) -> LoadedScene:
        wanted = [c if goal in goals else -1 for goal, c in enumerate(self.goal_categories)]
        return prepare_scene(number, building, self._needs, wanted, self._view_point_distance, rows)

    def goal_objects(self, loaded: LoadedScene, goals: Collection[int]) -> list[GoalObject]:
        assert loaded.scene.mesh is not None
        assert loaded.model is not None
        wanted = [c if goal in goals else -1 for goal, c in enumerate(self.goal_categories)]
        sight = self._needs.camera_height or self._needs.robot_height, self._view_point_distance
        return view_points_by_object(
            loaded.scene.mesh, loaded.model, loaded.scene.navmesh, wanted, *sight
        )

    def episodes(self, loaded: LoadedScene, indices: NDArray) -> NDArray:
        episodes = np.zeros(len(indices), EPISODE)
        episodes["index"], episodes["scene"] = indices, loaded.number
        if self.goal_names:
            present = np.flatnonzero(np.diff(loaded.fields.goal_starts))
            goals = _house_goals(loaded.number) if self._files is None else present
            if not len(goals):
                return episodes
            episodes["goal"] = goals[indices % len(goals)]
        span, key = (0, len(loaded.fields.polygons)), f"starts of {self._split}"
        if not self.goal_names:
            island = main_island(loaded.scene.navmesh) if self._files is None else loaded.rows[0]
            span = tuple(island.tolist())
        _draw_starts(loaded.fields, *span, name_key(key), episodes)
        if self.goal_names and self._files is not None:
            _keep_to(StartArea(*loaded.rows), loaded.fields, key, episodes)
        return episodes


def generate_house(split: str, number: int, needs: SceneNeeds) -> Scene:
    if split == WALLS:
        from socialnav_env.scenes.houses.walls import build_walls  # which imports SciPy

        return scene_of(house_name(split, number), build_walls(number), needs)
    goals = [GOAL_CATEGORIES[goal] for goal in _house_goals(number)]
    is_cached = split != "train"  # whose houses would fill 10 GB, and are seldom visited twice
    seed = HOUSE_SEEDS[split][number]
    return generate_scene(house_name(split, number), seed, goals, needs, is_cached)


def prepare_scene(
    number: int,
    scene: Scene,
    needs: SceneNeeds,
    categories: Sequence[int],
    view_point_distance: float,
    rows: tuple = (),
) -> LoadedScene:
    """With a field to the view points of each of `categories`, where -1 has none."""
    model = bake_model(scene.mesh) if scene.mesh and (needs.mesh or needs.sight) else None
    view_points = []
    if scene.mesh and model and categories:
        sight = needs.camera_height or needs.robot_height, view_point_distance
        view_points = find_view_points(scene.mesh, model, scene.navmesh, categories, *sight)
    return LoadedScene(number, scene, model, solve_fields_to(scene.navmesh, view_points), rows)


def _keep_to(area: StartArea, fields: DistanceFields, key: str, episodes: NDArray) -> None:
    """Resample starts that lie outside the area. Mark those that still do as unplayable."""
    for attempt in range(REDRAWS + 1):
        is_outside = (episodes["is_playable"] > 0) & ~area.holds(episodes["start"])
        if not is_outside.any():
            return
        episodes["is_playable"][is_outside] = False
        if attempt < REDRAWS:
            again = episodes[is_outside]
            _draw_starts(fields, 0, len(fields.polygons), name_key(f"{key}, {attempt}"), again)
            episodes[is_outside] = again


def _house_goals(house: int) -> NDArray:
    """A house's goal categories, assigned round-robin to balance them over a split."""
    return (house * GOALS_PER_HOUSE + np.arange(GOALS_PER_HOUSE)) % len(GOAL_CATEGORIES)


@compiled
def _draw_starts(
    fields: DistanceFields, first: int, stop: int, split_key: Key, episodes: NDArray
) -> None:
    """Start each episode on `polygons[first:stop]`, far enough from its goal if there is room."""
    polygons, patches = fields.polygons, fields.patches
    for episode in episodes:
        key, farthest = fold(split_key, episode.index), ZERO
        episode.yaw = f32(2 * math.pi) * uniform(key, 0)
        for attempt in range(1, START_TRIES):
            polygon, start = random_point(polygons, patches, first, stop, fold(key, attempt))
            target_polygon, target = polygon, start
            if len(fields.goal_starts) > 1:
                length = find_route(fields, field_of(fields, episode.goal), polygon, start)[0]
            else:
                target_key = fold(key, START_TRIES + attempt)
                target_polygon, target = random_point(polygons, patches, first, stop, target_key)
                length = distance(start, target)
            if farthest < length < UNREACHABLE:
                farthest, episode.is_playable = length, True
                episode.start.polygon, episode.target.polygon = polygon, target_polygon
                store(episode.start.position, start)
                store(episode.target.position, target)
            if farthest >= MIN_START_DISTANCE_M:
                break
