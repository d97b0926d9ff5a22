"""The `scenarios` split: short encounters, each in several buildings and from several starts."""

import numpy as np
from numpy.typing import NDArray

from socialnav_env.episodes.dataset import EPISODE, ROLE, WANDERS, LoadedScene
from socialnav_env.episodes.generated import GeneratedDataset
from socialnav_env.episodes.identity import Contents
from socialnav_env.scenes.houses.encounters import GOAL_PIECES, SCENARIOS, build_encounter
from socialnav_env.scenes.navigation.places import PLACES
from socialnav_env.scenes.navigation.surface import snap_all
from socialnav_env.scenes.scene import SceneNeeds, scene_of

SPLIT = "scenarios"
BUILDINGS, STARTS = 10, 5  # buildings per scenario, and starts per building
START_SPREAD_M, YAW_SPREAD_RAD = 0.12, 0.04  # the largest offsets, plus or minus


def scenario_of(scene_name: str) -> str:
    return scene_name.partition("-")[0]


class ScenarioDataset(GeneratedDataset):
    """Scripted encounters with people, in small generated buildings."""

    def __init__(self, needs: SceneNeeds, finds_objects: bool, view_point_distance: float) -> None:
        super().__init__("test", None, needs, finds_objects, view_point_distance)
        self.scene_count, self.per_scene = BUILDINGS * len(SCENARIOS), STARTS

    def contents(self, scene_count: int) -> Contents:
        return {"split": SPLIT, "houses": scene_count}

    def load(self, scene: int) -> LoadedScene:
        building, kind = divmod(scene, len(SCENARIOS))
        scenario, goal = [*SCENARIOS][kind], [*GOAL_PIECES][building % len(GOAL_PIECES)]
        house, cast, (x, z) = build_encounter(scenario, goal, building)
        built = scene_of(f"{scenario}-{building}", house, self._needs)
        roles = np.zeros(len(cast), ROLE)
        for number, (role, (start, end, pace)) in enumerate(zip(roles, cast, strict=True)):
            role["start"][::2], role["end"][::2], role["pace"] = start, end or start, pace
            role["place"] = PLACES + number if end else WANDERS
        goals = [self.goal_names.index(goal)] if self.goal_names else []
        ending = np.array(goals or [0]), snap_all(built.navmesh, np.array([[x, 0, z]]))
        return self._prepare(scene, built, goals, ending, roles)

    def episodes(self, loaded: LoadedScene, indices: NDArray) -> NDArray:
        episodes = np.zeros(len(indices), EPISODE)
        episodes["index"], episodes["scene"], episodes["is_playable"] = indices, loaded.number, True
        episodes["goal"], episodes["target"] = loaded.rows
        x, z, yaw = np.array([np.random.default_rng(i).uniform(-1, 1, 3) for i in indices]).T
        starts = START_SPREAD_M * np.stack([x, 0 * x, z], axis=1)
        episodes["start"] = snap_all(loaded.scene.navmesh, starts)
        episodes["yaw"] = YAW_SPREAD_RAD * yaw
        if self.goal_names:
            episodes["is_playable"] = len(loaded.fields.goals) > 0
        return episodes
