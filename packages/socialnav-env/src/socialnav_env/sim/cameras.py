"""What the robot sees."""

from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from socialnav_env.render.camera import Camera, focal_length
from socialnav_env.render.canvas import (
    TILE_BITS,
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
from socialnav_env.runtime.jit import HALF, ONE, ZERO, Record, compiled, f32, i64, inlined
from socialnav_env.runtime.launch import SKIP, Kernel
from socialnav_env.runtime.records import record_type
from socialnav_env.runtime.vectors import ground_distance, load
from socialnav_env.scenes.people import FRAMES, LOOKS, STRIDE_M
from socialnav_env.sim.pool import ScenePool, Scenery
from socialnav_env.sim.settings import MAX_SIDE, Settings
from socialnav_env.sim.state import State

STANDING_SPEED = f32(0.1)  # metres a second
PIXELS_PER_THREAD = 2048  # any fewer are drawn sooner than a thread wakes

LENS = record_type(
    [
        *((name, "i8") for name in ("height", "width", "patch_side", "patches_across")),
        *((name, "f4") for name in ("focal", "eye_height", "min_depth", "max_depth")),
    ]
)


class Cameras:
    """The renderer's interface: poses in, images out.

    On the CPU a lane draws a whole picture. A GPU needs more lanes at work than a batch has envs,
    so it gives a `patch_side` and launches the kernels itself.
    """

    def __init__(
        self,
        settings: Settings,
        size: tuple[int, int],
        sensors: Collection[str],
        lanes: int,
        patch_side: int = MAX_SIDE,
    ) -> None:
        self._size, self._sensors, self._lanes = size, sensors, lanes
        down, across = (-(-side // patch_side) for side in size)
        self.patches = down * across
        optics = focal_length(size[1], settings.hfov), settings.robot_height
        depth_range = settings.min_depth, settings.max_depth
        self.lens = np.array([(*size, patch_side, across, *optics, *depth_range)], LENS)
        self.canvas = new_canvas(lanes, *(min(side, patch_side) for side in size))

    def draw(self, pool: ScenePool, state: State, envs: NDArray[np.int32]) -> dict[str, NDArray]:
        """New images by sensor, (len(envs), height, width, channels). Also sets `sge`."""
        height, width = self._size
        frames = new_frames(len(envs), height, width, self._sensors)
        counts = np.empty((len(envs), 1), np.int32)
        # Scene by scene, so that its triangles stay in the processor's cache.
        jobs = state.robots["slot"][envs].argsort().astype(np.int32)
        lanes = min(self._lanes, len(envs) * height * width // PIXELS_PER_THREAD)
        draw_frames.on_cpu(jobs, lanes, *self.arguments(pool, state, envs), counts, frames)
        images = {name: image_of(frames, name, height, width) for name in self._sensors}
        return {name: np.ascontiguousarray(image) for name, image in images.items()}

    def close(self) -> None:
        """Nothing outlives these cameras, unlike habitat-sim's."""

    def arguments(self, pool: ScenePool, state: State, envs: NDArray[np.int32]) -> tuple:
        """What `draw_frames` takes before its outputs."""
        sights = state.robots, state.people, pool.world.slots, pool.scenery
        return envs, self.lens, *sights, self.canvas


@inlined
def _pose_of(person: Record) -> tuple[int, int]:
    """Their look, and the frame of its walk."""
    is_walking = ground_distance(load(person.velocity), (ZERO, ZERO, ZERO)) > STANDING_SPEED
    frame = int(person.walked * f32(1 / STRIDE_M) * f32(FRAMES)) % FRAMES if is_walking else 0
    return person.look % LOOKS, frame


@compiled
def list_poses(people: NDArray, poses_out: NDArray) -> None:
    for env in range(len(people)):
        for number, person in enumerate(people[env]):
            poses_out[env, number, 0], poses_out[env, number, 1] = _pose_of(person)


@inlined
def _add_up(lens: Record, counts: NDArray, robot_out: Record) -> None:
    robot_out.goal_pixels = 0
    for count in counts:
        robot_out.goal_pixels += count
    robot_out.sge[0] = min(f32(robot_out.goal_pixels) / f32(lens.height * lens.width), ONE)


@Kernel
def draw_frames(
    job: int,
    lane: int,
    envs: NDArray,
    lenses: NDArray,
    robots: NDArray,
    people: NDArray,
    slots: NDArray,
    scenery: Scenery,
    canvases: Canvas,
    counts_out: NDArray,
    frames_out: Frames,
) -> None:
    """Draw a patch of what the robot of `envs[row]` sees. Jobs go by row, then by patch."""
    row, patch = job // counts_out.shape[1], job % counts_out.shape[1]
    if envs[row] == SKIP:
        return
    lens, robot, canvas = lenses[0], robots[envs[row]], lane_of(canvases, lane)
    top = patch // lens.patches_across * lens.patch_side
    left = patch % lens.patches_across * lens.patch_side
    height, width = min(lens.patch_side, lens.height - top), min(lens.patch_side, lens.width - left)
    centre = HALF * f32(lens.width - 1 - 2 * left), HALF * f32(lens.height - 1 - 2 * top)
    eye = robot.position[0], robot.position[1] + lens.eye_height, robot.position[2]
    camera = Camera(eye, robot.yaw, robot.pitch, lens.focal, centre, height, width)
    clear(camera, canvas)
    origin = ZERO, ZERO, ZERO
    draw_model(scenery.models, slots[robot.slot].model, origin, ZERO, camera, i64(0), canvas)
    for number, person in enumerate(people[envs[row]]):
        model, position = scenery.people[_pose_of(person)], load(person.position)
        draw_model(scenery.models, model, position, person.yaw, camera, number + 1, canvas)
    category, corner = (
        scenery.goal_categories[robot.episode.goal],
        (top >> TILE_BITS, left >> TILE_BITS),
    )
    depths, frame = (lens.min_depth, lens.max_depth), frame_of(frames_out, row)
    counts_out[row, patch] = shade(scenery.models, camera, depths, category, canvas, corner, frame)
    if counts_out.shape[1] == 1:
        _add_up(lens, counts_out[row], robot)


@Kernel
def count_goal_pixels(
    row: int, lane: int, envs: NDArray, lenses: NDArray, counts: NDArray, robots_out: NDArray
) -> None:
    """Follows `draw_frames` where a picture has several patches."""
    if envs[row] != SKIP:
        _add_up(lenses[0], counts[row], robots_out[envs[row]])
