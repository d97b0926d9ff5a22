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
from socialnav_env.runtime.jit import HALF, ZERO, Record, compiled, f32, i64, inlined
from socialnav_env.runtime.launch import CHUNKS_PER_THREAD, Kernel, run_in_chunks
from socialnav_env.runtime.records import record_type
from socialnav_env.runtime.recycling import Recycler
from socialnav_env.runtime.vectors import ground_distance, load
from socialnav_env.scenes.people import FRAMES, LOOKS, STRIDE_M
from socialnav_env.sim.pool import ScenePool, Scenery
from socialnav_env.sim.settings import Settings
from socialnav_env.sim.state import State

STANDING_SPEED = f32(0.1)  # metres a second
PIXELS_PER_THREAD = 2048  # any fewer are drawn sooner than a thread wakes
PIXELS_PER_CHUNK = 2**14  # small chunks let the threads finish together
MOST_CHUNKS = 64  # for each thread
ORIGIN = (ZERO, ZERO, ZERO)

LENS = record_type(
    [
        *((name, "i8") for name in ("height", "width")),
        *((name, "f4") for name in ("focal", "eye_height", "min_depth", "max_depth")),
    ]
)


def new_lens(settings: Settings, size: tuple[int, int]) -> NDArray:
    optics = focal_length(size[1], settings.hfov), settings.eye_height
    return np.array([(*size, *optics, settings.min_depth, settings.max_depth)], LENS)


class Cameras:
    """The renderer's interface: poses in, images out. These rasterise on the CPU."""

    def __init__(
        self, settings: Settings, size: tuple[int, int], sensors: Collection[str], lanes: int
    ) -> None:
        self._size, self._sensors, self._lanes = size, sensors, lanes
        self._lens, self._canvas = new_lens(settings, size), new_canvas(lanes, *size)
        self._memory = Recycler(len(sensors))

    def draw(self, pool: ScenePool, state: State, envs: NDArray[np.int32]) -> dict[str, NDArray]:
        """New images by sensor, (len(envs), height, width, channels)."""
        height, width = self._size
        frames = new_frames(len(envs), height, width, self._sensors, self._memory.empty)
        # Scene by scene, so that its triangles stay in the processor's cache.
        rows = state.robots["slot"][envs].argsort().astype(np.int32)
        pixels = len(envs) * height * width
        lanes = min(self._lanes, pixels // PIXELS_PER_THREAD)
        chunks = min(
            max(pixels // (self._lanes * PIXELS_PER_CHUNK), CHUNKS_PER_THREAD), MOST_CHUNKS
        )
        arguments = self._arguments(pool, state, envs, frames)
        entry = draw_frames.entry_for(arguments)
        run_in_chunks(lambda chunk, lane: entry(chunk, lane, arguments), rows, lanes, chunks)
        return {name: image_of(frames, name, height, width) for name in self._sensors}

    def job(self, pool: ScenePool, state: State) -> tuple[Kernel, tuple]:
        """The kernel, with arguments of the types that `draw` gives it."""
        frames = new_frames(0, *self._size, self._sensors)
        return draw_frames, self._arguments(pool, state, np.zeros(0, np.int32), frames)

    def _arguments(self, pool: ScenePool, state: State, envs: NDArray, frames: Frames) -> tuple:
        scene = state.robots, state.people, pool.world.slots, pool.scenery
        return envs, self._lens, *scene, self._canvas, frames

    def close(self) -> None:
        """Nothing outlives these cameras, unlike habitat-sim's."""


@inlined
def pose_of(person: Record) -> tuple[int, int]:
    """Their look, and the frame of its walk."""
    is_walking = ground_distance(load(person.velocity), (ZERO, ZERO, ZERO)) > STANDING_SPEED
    frame = int(person.walked * f32(1 / STRIDE_M) * f32(FRAMES)) % FRAMES if is_walking else 0
    return person.look % LOOKS, frame


@compiled
def list_poses(people: NDArray, poses_out: NDArray) -> None:
    for env in range(len(people)):
        for number, person in enumerate(people[env]):
            poses_out[env, number, 0], poses_out[env, number, 1] = pose_of(person)


@inlined
def camera_of(lens: Record, robot: Record) -> Camera:
    centre = HALF * f32(lens.width - 1), HALF * f32(lens.height - 1)
    eye = robot.position[0], robot.position[1] + lens.eye_height, robot.position[2]
    return Camera(eye, robot.yaw, robot.pitch, lens.focal, centre, lens.height, lens.width)


@Kernel.slow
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
    """Draw what the robot of `envs[row]` sees."""
    lens, robot, canvas = lenses[0], robots[envs[row]], lane_of(canvases, lane)
    camera, models = camera_of(lens, robot), scenery.models
    clear(camera, canvas)
    draw_model(models, slots[robot.slot].model, ORIGIN, ZERO, camera, i64(0), canvas)
    for number, person in enumerate(people[envs[row]]):
        if person.is_present:
            model, position = scenery.people[pose_of(person)], load(person.position)
            draw_model(models, model, position, person.yaw, camera, number + 1, canvas)
    shade(models, camera, (lens.min_depth, lens.max_depth), canvas, frame_of(frames_out, row))
