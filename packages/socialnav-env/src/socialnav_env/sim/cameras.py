"""What the robot sees."""

from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from socialnav_env.render.camera import Camera, focal_length
from socialnav_env.render.canvas import (
    Canvas,
    Frames,
    frame_of,
    image_of,
    lane_of,
    new_canvas,
    new_frames,
)
from socialnav_env.render.raster import clear, draw_model
from socialnav_env.render.shade import shade
from socialnav_env.runtime.jit import ONE, ZERO, Record, f32, i64, inlined
from socialnav_env.runtime.launch import Kernel
from socialnav_env.runtime.vectors import ground_distance, load
from socialnav_env.scenes.people import STRIDE_M
from socialnav_env.sim.pool import ScenePool, Scenery
from socialnav_env.sim.settings import Settings
from socialnav_env.sim.state import State

STANDING_SPEED = f32(0.1)  # metres a second
PIXELS_PER_THREAD = 2048  # any fewer are drawn sooner than a thread wakes

LENS = np.dtype(
    [
        *((name, "i8") for name in ("height", "width")),
        *((name, "f4") for name in ("focal", "eye_height", "min_depth", "max_depth")),
    ]
)


class Cameras:
    """The renderer's interface: poses in, images out."""

    def __init__(
        self, settings: Settings, size: tuple[int, int], sensors: Collection[str], lanes: int
    ) -> None:
        self._size, self._sensors, self._lanes = size, sensors, lanes
        focal = focal_length(size[1], settings.hfov)
        self.lens = np.array(
            [(*size, focal, settings.robot_height, settings.min_depth, settings.max_depth)], LENS
        )
        self.canvas = new_canvas(lanes, *size)

    def draw(self, pool: ScenePool, state: State, envs: NDArray[np.int32]) -> dict[str, NDArray]:
        """New images by sensor, (len(envs), height, width, channels). Also sets `sge`."""
        height, width = self._size
        frames = new_frames(len(envs), height, width, self._sensors)
        # Scene by scene, so that its triangles stay in the processor's cache.
        rows = state.robots["slot"][envs].argsort().astype(np.int32)
        lanes = min(self._lanes, len(envs) * height * width // PIXELS_PER_THREAD)
        draw_frames.on_cpu(rows, lanes, *self.arguments(pool, state, envs), frames)
        return {name: image_of(frames, name, height, width) for name in self._sensors}

    def arguments(self, pool: ScenePool, state: State, envs: NDArray[np.int32]) -> tuple:
        """What `draw_frames` takes before its output."""
        return (
            envs,
            self.lens,
            state.robots,
            state.people,
            pool.world.slots,
            pool.scenery,
            self.canvas,
        )


@inlined
def _pose_of(person: Record, models: NDArray) -> Record:
    looks, frames = models.shape
    is_walking = ground_distance(load(person.velocity), (ZERO, ZERO, ZERO)) > STANDING_SPEED
    frame = int(person.walked * f32(1 / STRIDE_M) * f32(frames)) % frames if is_walking else 0
    return models[person.look % looks, frame]


@Kernel
def draw_frames(
    row: int,
    lane: int,
    envs: NDArray,
    lenses: NDArray,
    robots: NDArray,
    people: NDArray,
    slots: NDArray,
    scenery: Scenery,
    canvases: Canvas,
    frames_out: Frames,
) -> None:
    """Draw what the robot of `envs[row]` sees into a row of the frames."""
    lens, robot, canvas = lenses[0], robots[envs[row]], lane_of(canvases, lane)
    eye = robot.position[0], robot.position[1] + lens.eye_height, robot.position[2]
    camera = Camera(eye, robot.yaw, ZERO, lens.focal, lens.height, lens.width)
    clear(camera, canvas)
    origin = ZERO, ZERO, ZERO
    draw_model(scenery.models, slots[robot.slot].model, origin, ZERO, camera, i64(0), canvas)
    for number, person in enumerate(people[envs[row]]):
        model, position = _pose_of(person, scenery.people), load(person.position)
        draw_model(scenery.models, model, position, person.yaw, camera, number + 1, canvas)
    category = scenery.goal_categories[robot.episode.goal]
    depth_range, frame = (lens.min_depth, lens.max_depth), frame_of(frames_out, row)
    robot.goal_pixels = shade(scenery.models, camera, depth_range, category, canvas, frame)
    robot.sge[0] = min(f32(robot.goal_pixels) / f32(lens.height * lens.width), ONE)
