"""The dataset that some settings ask for."""

from pathlib import Path

from socialnav_env.episodes.dataset import Dataset
from socialnav_env.episodes.generated import GeneratedDataset
from socialnav_env.episodes.habitat import HabitatDataset
from socialnav_env.episodes.scenarios import ScenarioDataset
from socialnav_env.scenes.formats.layout import list_scenes
from socialnav_env.scenes.scene import SceneNeeds
from socialnav_env.sim.settings import Settings


def open_dataset(settings: Settings, is_shown: bool = False, has_sight: bool = False) -> Dataset:
    finds_objects, habitat = settings.goal == "object", settings.renderer == "habitat"
    finds_view_points = finds_objects and not settings.episodes
    has_label_sensor = bool({"semantic", "instance"} & set(settings.sensors))
    needs = SceneNeeds(
        settings.robot_radius,
        settings.robot_height,
        people=settings.num_people > 0,
        mesh=(settings.draws and not habitat) or finds_view_points,
        sight=has_sight,
        labels=has_label_sensor or settings.require_in_view or finds_view_points,
        textures=is_shown or "rgb" in settings.sensors,
        # A segmenter, which stands in for `semantic`, reads them too.
        textures_are_optional=not {"rgb", "semantic"} & set(settings.sensors),
        up=settings.scene_up,
        scale=settings.scene_scale,
        habitat=habitat,
        habitat_draws=habitat and settings.draws,
        dataset_config=settings.scene_dataset_config,
    )
    if settings.episodes and settings.scenes:
        episodes, scenes = Path(settings.episodes), Path(settings.scenes)
        return HabitatDataset(episodes, settings.split, scenes, needs, finds_objects)
    files = list_scenes(Path(settings.scenes)) if settings.scenes else None
    reach = settings.view_point_distance
    if settings.has_scenarios:
        return ScenarioDataset(needs, finds_objects, reach)
    return GeneratedDataset(settings.split, files, needs, finds_objects, reach)
