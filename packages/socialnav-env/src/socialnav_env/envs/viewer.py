"""What `render()` returns: camera views, the proximity compass, and a map with everyone's paths."""

import functools
import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image as Pillow
from PIL import ImageDraw

from socialnav_env.render.finishing import SMOOTHING, captioned, smooth
from socialnav_env.render.floor_plan import FloorPlan
from socialnav_env.render.forecasts import draw_forecasts
from socialnav_env.render.palette import (
    AWARE,
    FLOOR,
    GOAL,
    INK,
    LIDAR,
    PALETTE,
    PAPER,
    PEOPLE,
    ROBOT,
)
from socialnav_env.runtime.launch import available_cores, start_aside
from socialnav_env.scenes.mesh import Image
from socialnav_env.sim.cameras import Cameras
from socialnav_env.sim.image_noise import add_noise, noise_stages
from socialnav_env.sim.simulator import Envs, Simulator
from socialnav_env.sim.state import HUMAN_COLLISION, IDLE

Colour = tuple[int, ...]

SIDE = 384  # pixels; the height of the picture
TRAIL_STEPS = 24  # of each person's path that stay on the map
BODY_M, HALO_M = 0.22, 0.36  # radii of a person's mark, and of the ring of one who is aware
CLOSE_UP_M = 5  # the side of the map around a robot that has no camera


class _Background(NamedTuple):
    """A storey with a goal's view points, which last for many steps."""

    plan: FloorPlan
    goal: int
    image: Pillow.Image
    smoothed: Pillow.Image


class Viewer:
    def __init__(self, simulator: Simulator) -> None:
        self._simulator = simulator
        self.paths: list[list[NDArray]] = [[] for _ in simulator.all_envs]
        self.forecasts: dict[int, NDArray] = {}  # an agent's, by env, which the map then shows
        self._shape: tuple[int, ...] = SIDE, SIDE, 3  # of the latest picture, for idle envs
        self._backgrounds: dict[int, _Background] = {}
        # The agent's own images can be tiny or lack colour, so people get a larger one too.
        height, width = simulator.settings.resolution
        self._view_width = min(2 * round(SIDE * width / height / 2) + 2, 2 * SIDE)
        size = SIDE * SMOOTHING, self._view_width * SMOOTHING
        self._wide_camera = simulator.new_cameras(size, ("rgb",), lanes=1)
        threads = simulator.settings.num_threads or available_cores()
        self._draws_aside = isinstance(self._wide_camera, Cameras) and threads > 1

    def close(self) -> None:
        self._wide_camera.close()

    def record(self, envs: Envs) -> None:
        """Note where everyone is; call after each reset and step."""
        state = self._simulator.state
        for env in envs:
            if state.robots["steps"][env] == 0:
                self.paths[env].clear()
            self.paths[env].append(
                np.vstack([state.robots["position"][env], state.people["position"][env]])
            )

    def draw(self, env: int) -> Image:
        """A view in colour, the agent's other images above the compass, and the map."""
        if self._simulator.state.robots["episode"]["scene"][env] == IDLE:
            return np.zeros(self._shape, np.uint8)
        images, view = self._images_of(env), functools.partial(self._draw_view, env)
        finish_view = start_aside(view) if self._draws_aside else view
        names = [name for name in images if name != "rgb"] or [*images]
        try:
            column = self._draw_column(
                env, {name: images[name] for name in names}, has_compass=True
            )
            panels = [np.asarray(column), np.asarray(self._draw_map(env))]
        finally:  # the camera must be done before the state changes
            views = finish_view()
        picture = np.hstack([*views, *panels])
        self._shape = picture.shape
        return picture

    def draw_senses(self, env: int, sensors: Collection[str]) -> Image:
        """Those sensors alone, at their own resolution, and the map."""
        drawn = self._images_of(env)
        names = [name for name in ("rgb", "semantic", "instance", "depth") if name in sensors]
        if names:
            largest = self._draw_image(names[0], drawn[names[0]], (self._view_width, SIDE))
        else:
            largest = self._draw_close_up(env)
        others = {name: drawn[name] for name in names[1:]}
        column = self._draw_column(env, others, "social_compass" in sensors)
        return np.hstack([np.asarray(panel) for panel in (largest, column, self._draw_map(env))])

    def sketch(self, env: int) -> Image:
        """The view and the map alone, for a screen of few pixels."""
        return np.hstack([*self._draw_view(env), np.asarray(self._draw_map(env))])

    def _images_of(self, env: int) -> dict[str, NDArray]:
        simulator, envs = self._simulator, np.array([env], np.int32)
        images = simulator.draw(envs)
        noise = noise_stages(simulator.settings, simulator.settings.cameras)
        add_noise(noise, simulator.pool.world, simulator.state, envs, images)
        if simulator.labeller:
            simulator.labeller.relabel(simulator.pool, simulator.state, envs, images["semantic"])
        return {name: images[name] for name in simulator.settings.cameras}

    def _draw_view(self, env: int) -> list[NDArray]:
        simulator = self._simulator
        if not simulator.settings.cameras:
            return []
        images = self._wide_camera.draw(simulator.pool, simulator.state, np.array([env], np.int32))
        return [smooth(images["rgb"][0])]

    def _draw_image(self, name: str, batch: NDArray, size: tuple[int, int]) -> Pillow.Image:
        values = batch[0]
        if name == "depth":
            values = np.repeat(255 * values, 3, axis=2).astype(np.uint8)
        elif name != "rgb":
            values = PALETTE.take(values[..., 0], axis=0, mode="wrap")
        tile = Pillow.fromarray(values)
        # Where each pixel becomes a whole number of pixels, smoothing would change nothing.
        scale = SMOOTHING if size[0] % tile.width or size[1] % tile.height else 1
        tile = tile.resize((size[0] * scale, size[1] * scale), Pillow.Resampling.NEAREST)
        is_predicted = name == "semantic" and self._simulator.labeller
        return captioned(tile.reduce(scale), "predicted" if is_predicted else name)

    def _draw_column(self, env: int, images: dict[str, NDArray], has_compass: bool) -> Pillow.Image:
        side = SIDE // max(len(images) + 1, 3)
        column = Pillow.new("RGB", (side, SIDE), PAPER)
        for row, (name, batch) in enumerate(images.items()):
            column.paste(self._draw_image(name, batch, (side, side)), (0, row * side))
        if has_compass:
            column.paste(self._draw_compass(env, side), (0, SIDE - side))
        return column

    def _draw_close_up(self, env: int) -> Pillow.Image:
        plan, whole = self._background(env).plan, self._draw_walkers(env)[0]
        position = self._simulator.state.robots["position"][env]
        (x, y), side = plan.pixels(position)[0], CLOSE_UP_M * plan.pixels_per_metre
        box = x - side / 2, y - side / 2, x + side / 2, y + side / 2
        cut = whole.transform(
            whole.size, Pillow.Transform.EXTENT, box, Pillow.Resampling.BILINEAR, fillcolor=PAPER
        )
        return captioned(cut.reduce(SMOOTHING), "no camera; the map around the robot")

    def _draw_compass(self, env: int, side: int) -> Pillow.Image:
        """Up is straight ahead."""
        sectors = self._simulator.task.info["social_compass"][env].tolist()
        tile = _empty_compass(side * SMOOTHING, len(sectors)).copy()
        _draw_sectors(tile, sectors, PEOPLE)
        return captioned(tile.reduce(SMOOTHING), "proximity")

    def _background(self, env: int) -> _Background:
        robot, loaded = self._simulator.state.robots[env], self._simulator.scene_of(env)
        last, goal = self._backgrounds.get(env), int(robot["episode"]["goal"])
        if last and last.plan.scene is loaded.scene and last.plan.is_on_storey(robot["position"]):
            if last.goal == goal:
                return last
            plan = last.plan
        else:
            plan = FloorPlan(loaded.scene, robot["position"][1], SIDE * SMOOTHING)
        image = plan.image.copy()
        if self._simulator.dataset.goal_names:
            start, stop = loaded.fields.goal_starts[goal : goal + 2]
            view_points = loaded.fields.goals["position"][start:stop]
            _mark(ImageDraw.Draw(image, "RGBA"), plan, view_points, 0.05, (*GOAL, 170))
        self._backgrounds[env] = _Background(plan, goal, image, image.reduce(SMOOTHING))
        return self._backgrounds[env]

    def _draw_walkers(self, env: int) -> tuple[Pillow.Image, NDArray]:
        """The map before smoothing, and (n, 2) pixels whose bounds hold all that was drawn."""
        simulator, (plan, _, image, _) = self._simulator, self._background(env)
        robot, image = simulator.state.robots[env], image.copy()
        pen, target = ImageDraw.Draw(image, "RGBA"), robot["episode"]["target"]["position"]
        if simulator.settings.goal == "person":
            target = simulator.state.people["position"][env, 0]
        if not simulator.dataset.goal_names:
            _mark(pen, plan, target, 0.25, GOAL, PAPER)

        paths = np.array(self.paths[env])  # (steps, walkers, 3), the robot first
        for trail in paths[-TRAIL_STEPS:, 1:].transpose(1, 0, 2):
            if len(shown := trail[plan.is_on_storey(trail)]):
                pen.line(plan.pixels(shown), (*PEOPLE, 150), 2 * SMOOTHING)
        pen.line(plan.pixels(paths[:, 0]), ROBOT, 2 * SMOOTHING, "curve")
        (x, y), reach = plan.pixels(robot["position"])[0], 1.3 * plan.pixels_per_metre
        facing, half = -90 - math.degrees(robot["yaw"]), simulator.settings.hfov / 2
        box = x - reach, y - reach, x + reach, y + reach
        half = half if simulator.settings.cameras else 3  # with no camera, only the heading
        pen.pieslice(box, facing - half, facing + half, (*ROBOT, 70))
        hits = _lidar_hits(simulator, env)
        _mark(pen, plan, hits, 0.025, LIDAR)
        _draw_people(pen, plan, simulator.state.people[env])
        if env in self.forecasts:
            pose = robot["position"], robot["yaw"]
            hits = np.vstack([hits, draw_forecasts(pen, plan, *pose, self.forecasts[env])])
        _mark(pen, plan, paths[-1, :1], simulator.settings.robot_radius + 0.02, ROBOT, PAPER)

        points = np.vstack([paths[:, 0], paths[-TRAIL_STEPS:].reshape(-1, 3), target, hits])
        margin_m = max(simulator.settings.robot_radius + 0.02, HALO_M)  # the largest mark
        ends = plan.pixels([points.min(axis=0) - margin_m, points.max(axis=0) + margin_m])
        return image, np.array([*ends, box[:2], box[2:]])

    def _draw_map(self, env: int) -> Pillow.Image:
        (large, ends), image = self._draw_walkers(env), self._backgrounds[env].smoothed.copy()
        # Only what has changed is smoothed, with room for the width of a line.
        low, high = ends.min(axis=0) // SMOOTHING - 2, ends.max(axis=0) // SMOOTHING + 3
        x0, y0, x1, y1 = np.clip([*low, *high], 0, SIDE).astype(int).tolist()
        box = x0 * SMOOTHING, y0 * SMOOTHING, x1 * SMOOTHING, y1 * SMOOTHING
        image.paste(large.reduce(SMOOTHING, box), (x0, y0))
        robot, names = self._simulator.state.robots[env], self._simulator.dataset.goal_names
        name = names[robot["episode"]["goal"]] if names else self._simulator.settings.goal
        outcome = self._simulator.task.outcomes[robot["outcome"]]
        if robot["outcome"] == HUMAN_COLLISION:
            outcome = "robot hit person" if robot["caused_collision"] else "person hit robot"
        caption = f"goal: {name}   step {robot['steps']}   {outcome}"
        return captioned(image, caption.replace("_", " "))


def _lidar_hits(simulator: Simulator, env: int) -> NDArray:
    """(hits, 3): where the beams end, at the robot's own height."""
    settings, robot = simulator.settings, simulator.state.robots[env]
    if "lidar" not in settings.sensors:
        return np.zeros((0, 3))
    ranges, yaws = simulator.task.arrays["lidar"][env], robot["yaw"] + settings.lidar_angles
    ends = robot["position"] - ranges[:, None] * np.stack(
        [np.sin(yaws), 0 * yaws, np.cos(yaws)], axis=1
    )
    return ends[ranges < np.float32(settings.lidar_range)]


def _draw_people(pen: ImageDraw.ImageDraw, plan: FloorPlan, people: NDArray) -> None:
    """A line joins companions, a ring marks who has noticed the robot, and a tick their facing."""
    places, yaws = people["position"], people["yaw"]
    is_shown = plan.is_on_storey(places) & (people["is_present"] != 0)
    _mark(pen, plan, places[is_shown & people["is_aware"]], HALO_M, AWARE)
    for number in np.flatnonzero(is_shown & (people["next_in_group"] > 0)):
        if is_shown[other := number + people["next_in_group"][number]]:
            pen.line(plan.pixels(places[[number, other]]), INK, 2 * SMOOTHING)
    _mark(pen, plan, places[is_shown], BODY_M, PEOPLE, PAPER)
    fronts = places - BODY_M * np.stack([np.sin(yaws), 0 * yaws, np.cos(yaws)], axis=1)
    for tick in np.stack([places, fronts], axis=1)[is_shown]:
        pen.line(plan.pixels(tick), PAPER, SMOOTHING)


def _mark(
    pen: ImageDraw.ImageDraw,
    plan: FloorPlan,
    points: NDArray,
    radius_m: float,
    fill: Colour,
    rim: Colour | None = None,
) -> None:
    for centre in plan.pixels(points[plan.is_on_storey(points)]):
        pen.circle(centre, radius_m * plan.pixels_per_metre, fill, rim, SMOOTHING)


@functools.cache
def _empty_compass(side: int, sectors: int) -> Pillow.Image:
    tile = Pillow.new("RGB", (side, side), PAPER)
    _draw_sectors(tile, [1] * sectors, FLOOR)
    return tile


def _draw_sectors(tile: Pillow.Image, shares: Sequence[float], colour: Colour) -> None:
    """Each sector to its share of the full radius, and the robot over them."""
    pen, side, angle = ImageDraw.Draw(tile), tile.width, 360 / len(shares)
    x, y = side / 2, 0.57 * side
    for sector, share in enumerate(shares):
        if share > 0:
            reach, start = 0.4 * side * share, sector * angle - 90
            box = x - reach, y - reach, x + reach, y + reach
            pen.pieslice(box, start, start + angle, colour, PAPER, SMOOTHING)
    pen.regular_polygon((x, y, side / 16), 3, fill=ROBOT, outline=PAPER)
