"""`frontier`: the navigator, with no long-term goal."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from socialnav_env.evaluation.agent import Agent, Turn
from socialnav_env.evaluation.baselines.frontier.navigator import Navigator
from socialnav_env.evaluation.view import EnvView
from socialnav_env.scenes.formats.layout import COMPOSITE_SUFFIX, label_files, list_scenes

CAMERAS = "depth", "semantic"


class FrontierAgent(Agent):
    """It reads its observations, and the task's constants, such as the length of its own step."""

    name = "frontier"

    def env_arguments(self, requested: dict[str, Any]) -> dict[str, Any]:
        scenes = Path(requested["scenes"]).expanduser() if requested.get("scenes") else None
        has_labels = not scenes or all(map(_has_labels, list_scenes(scenes)))
        return {
            "resolution": (48, 64),
            "sensors": CAMERAS if has_labels else ("depth",),
        } | requested

    def prepare(self, env: EnvView) -> None:
        self._navigator = Navigator(env.settings, env.observation_space, env.num_envs)

    def act(self, turn: Turn) -> NDArray[np.int64]:
        self._navigator.observe(turn.envs, turn.is_first, turn.observations)
        return self._navigator.act(turn.envs)


def _has_labels(scene: Path) -> bool:
    """habitat-sim labels a composite scene by its dataset config."""
    return scene.name.endswith(COMPOSITE_SUFFIX) or label_files(scene) is not None
