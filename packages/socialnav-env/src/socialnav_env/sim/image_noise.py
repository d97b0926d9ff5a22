"""Noise in the colour and depth images. A kernel adds it in place, once they are drawn."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from socialnav_env.runtime.jit import HALF, ONE, ZERO, f32, i32, unsigned
from socialnav_env.runtime.launch import Kernel
from socialnav_env.runtime.random import uniform
from socialnav_env.runtime.vectors import floor
from socialnav_env.sim.noise import DEPTH, RGB, nearly_normal, noise_key
from socialnav_env.sim.parts import Stage
from socialnav_env.sim.pool import World
from socialnav_env.sim.settings import Settings
from socialnav_env.sim.state import State

# The Redwood model of a structured-light sensor: disparity × depth, its noise, and its steps.
DISPARITY_M, DISPARITY_NOISE, STEPS_PER_PIXEL = f32(35.13), f32(0.027778), f32(8)


def noise_stages(settings: Settings, cameras: tuple[str, ...]) -> list[Stage]:
    """For these cameras, whose depth has the settings' range."""
    stages = []
    if "rgb" in cameras and settings.rgb_noise:
        stages.append(Stage(add_rgb_noise, "rows", "rgb", cost=4))
    if "depth" in cameras and (settings.depth_noise or settings.depth_dropout):
        limits = np.array([settings.min_depth, settings.max_depth], np.float32)
        stages.append(Stage(add_depth_noise, limits, "rows", "depth", cost=4))
    return stages


def arguments_for(stage: Stage, envs: NDArray, count: int, images: dict[str, Any]) -> list[Any]:
    """A stage's own, for images that have a row for each of `envs`, of `count` in the batch."""
    rows = np.zeros(count, np.int32)
    rows[envs] = np.arange(len(envs))
    return [(images | {"rows": rows})[x] if isinstance(x, str) else x for x in stage.arguments]


def add_noise(stages: list[Stage], world: World, state: State, envs: NDArray, images: dict) -> None:
    """To images on the host that were drawn outside a step."""
    for stage in stages:
        stage.kernel.on_cpu(
            envs, 1, world, state, *arguments_for(stage, envs, len(state.robots), images)
        )


@Kernel
def add_rgb_noise(
    env: int, lane: int, world: World, state: State, rows: NDArray, rgb: NDArray
) -> None:
    key, image = noise_key(state.robots[env], RGB), rgb[rows[env]]
    deviation, values = f32(255) * state.rules[0].rgb_noise, image.flat
    for index in range(image.size):  # one flat loop, so that LLVM vectorises it
        noise = deviation * nearly_normal(key, index)
        values[index] = min(i32(max(f32(values[index]) + noise + HALF, ZERO)), 255)


@Kernel
def add_depth_noise(
    env: int, lane: int, world: World, state: State, limits: NDArray, rows: NDArray, depth: NDArray
) -> None:
    """A reading at either end of the range has been clipped, so it can only be lost."""
    rules, key, image = state.rules[0], noise_key(state.robots[env], DEPTH), depth[rows[env]]
    low, span, (height, width, _) = limits[0], limits[1] - limits[0], image.shape
    for y in range(height):
        for x in range(width):
            reading, pixel = image[unsigned(y), unsigned(x), 0], y * width + x
            if rules.depth_noise > ZERO and ZERO < reading < ONE:
                disparity = DISPARITY_M / (low + reading * span)
                disparity += DISPARITY_NOISE * rules.depth_noise * nearly_normal(key, 2 * pixel)
                steps = f32(max(floor(disparity * STEPS_PER_PIXEL + HALF), 1))
                reading = min(max((DISPARITY_M * STEPS_PER_PIXEL / steps - low) / span, ZERO), ONE)
            is_lost = uniform(key, 2 * pixel + 1) < rules.depth_dropout
            image[unsigned(y), unsigned(x), 0] = ZERO if is_lost else reading
