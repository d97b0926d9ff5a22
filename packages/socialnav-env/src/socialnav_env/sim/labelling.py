"""Labels that a segmenter predicts, in place of the scene's own."""

from dataclasses import replace
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from socialnav_env.scenes.categories import PERSON
from socialnav_env.sim.settings import MAX_SIDE, Settings

PIXELS_AT_ONCE = 2**23


class Segmenter(Protocol):
    """It may have a `resolution`, whose width its own camera then takes, and a `name`.

    If it sets `takes_gpu_arrays`, a vector env on a GPU leaves the images there.
    """

    def __call__(self, rgb: NDArray, depth: NDArray, size: tuple[int, int]) -> NDArray:
        """`semantic` at that size, for a batch of images with the usual depth range."""


class Labeller:
    """Gives the segmenter a camera of its own, so that the agent's sensors need not change."""

    def __init__(self, simulator: Any, segmenter: Segmenter) -> None:
        settings = simulator.settings
        if "semantic" not in settings.sensors or "instance" in settings.sensors:
            raise ValueError(
                "a segmenter replaces `semantic`, so the sensors must have it, and not the true "
                f"labels of `instance`; they are {settings.sensors}"
            )
        self.segmenter, self._simulator = segmenter, simulator
        height, width = settings.resolution
        wanted = getattr(segmenter, "resolution", settings.resolution)[1]
        size = min(max(round(height * wanted / width), 1), MAX_SIDE), wanted
        usual = replace(settings, min_depth=Settings.min_depth, max_depth=Settings.max_depth)
        self.cameras = simulator.new_cameras(size, ("rgb", "depth"), simulator.lanes, usual)
        self.envs_at_once = max(1, PIXELS_AT_ONCE // (size[0] * size[1]))

    def relabel(self, envs: NDArray[np.int32], semantic_out: NDArray) -> None:
        """Also sets `sge`. The count of pixels that `require_in_view` judges by stays true."""
        simulator, size = self._simulator, self._simulator.settings.resolution
        robots = simulator.state.robots
        state = simulator.state._replace(robots=robots.copy())
        for start in range(0, len(envs), self.envs_at_once):
            rows = slice(start, start + self.envs_at_once)
            images = self.cameras.draw(simulator.pool, state, envs[rows])
            labels = np.asarray(self.segmenter(images["rgb"], images["depth"], size))
            semantic_out[rows] = self.check(labels, len(envs[rows]))
        goals = simulator.pool.scenery.goal_categories[robots["episode"]["goal"][envs]]
        robots["sge"][envs, 0] = (semantic_out == goals[:, None, None, None]).mean(axis=(1, 2, 3))

    def check(self, labels: NDArray, count: int) -> NDArray:
        """A segmenter's result for so many images, as (count, height, width, 1)."""
        shape = count, *self._simulator.settings.resolution, 1
        is_valid = labels.shape in (shape, shape[:3]) and labels.dtype.kind in "iu"
        if not is_valid or labels.min() < 0 or labels.max() > PERSON:
            raise ValueError(
                f"a segmenter must return whole numbers from 0 to {PERSON}, of shape {shape}; "
                f"this one returned {labels.dtype} of shape {labels.shape}"
            )
        return labels.reshape(shape)
