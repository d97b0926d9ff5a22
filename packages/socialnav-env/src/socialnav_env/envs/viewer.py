"""What `render()` returns: camera views, the proximity compass, and a map with everyone's paths."""

import functools
import math
from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray
from PIL import Image as Pillow
from PIL import ImageDraw, ImageFont

from socialnav_env.render.floor_plan import FloorPlan
from socialnav_env.render.palette import FLOOR, GOAL, INK, PALETTE, PAPER, PEOPLE, ROBOT
from socialnav_env.scenes.mesh import Image
from socialnav_env.sim.simulator import Envs, Simulator
from socialnav_env.sim.state import OUTCOMES

Colour = tuple[int, ...]

SIDE = 384  # pixels; the height of the picture
SMOOTHING = 2  # drawn at this multiple of the size, then reduced
TRAIL_STEPS = 24  # of each person's path that stay on the map
CLOSE_UP_M = 5  # the side of the map around a robot that has no camera


class Viewer:
    def __init__(self, simulator: Simulator) -> None:
        self._simulator = simulator
        self.paths: list[list[NDArray]] = [[] for _ in simulator.all_envs]
        self._plans: dict[int, FloorPlan] = {}
        # The agent's own images can be tiny or lack colour, so people get a larger one too.
        height, width = simulator.settings.resolution
        size = SIDE * SMOOTHING, SMOOTHING * min(2 * round(SIDE * width / height / 2) + 2, 2 * SIDE)
        self._size, self._wide_camera = size, simulator.new_cameras(size, ("rgb",), 1)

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
        images = self._simulator.draw(np.array([env], np.int32))
        names = [name for name in images if name != "rgb"] or [*images]
        column = self._draw_column(env, {name: images[name] for name in names}, has_compass=True)
        return _joined([*self._draw_view(env), column, self._draw_map(env)])

    def draw_senses(self, env: int, sensors: Collection[str]) -> Image:
        """Those sensors alone, at their own resolution, and the map."""
        drawn, whole = self._simulator.draw(np.array([env], np.int32)), self._draw_map(env)
        names = [name for name in ("rgb", "semantic", "instance", "depth") if name in sensors]
        if names:
            largest = self._draw_image(names[0], drawn[names[0]], self._size[::-1])
        else:
            largest = self._draw_close_up(env, whole)
        others = {name: drawn[name] for name in names[1:]}
        column = self._draw_column(env, others, "social_compass" in sensors)
        return _joined([largest, column, whole])

    def sketch(self, env: int) -> Image:
        """The view and the map alone, for a screen of few pixels."""
        return np.hstack([*self._draw_view(env), np.asarray(self._draw_map(env))])

    def _draw_view(self, env: int) -> list[NDArray]:
        simulator = self._simulator
        if not simulator.settings.sensors:
            return []
        state = simulator.state._replace(robots=simulator.state.robots.copy())  # keeps `sge`
        return [*self._wide_camera.draw(simulator.pool, state, np.array([env], np.int32))["rgb"]]

    def _draw_image(self, name: str, batch: NDArray, size: tuple[int, ...]) -> Pillow.Image:
        values = batch[0]
        if name == "depth":
            values = np.repeat(255 * values, 3, axis=2).astype(np.uint8)
        elif name != "rgb":
            values = PALETTE[values[..., 0] % len(PALETTE)]
        tile = Pillow.fromarray(values).resize((size[0], size[1]), Pillow.Resampling.NEAREST)
        _write(tile, "predicted" if name == "semantic" and self._simulator.labeller else name)
        return tile

    def _draw_column(self, env: int, images: dict[str, NDArray], has_compass: bool) -> Pillow.Image:
        side = SIDE * SMOOTHING // max(len(images) + 1, 3)
        column = Pillow.new("RGB", (side, SIDE * SMOOTHING), PAPER)
        for row, (name, batch) in enumerate(images.items()):
            column.paste(self._draw_image(name, batch, (side, side)), (0, row * side))
        if has_compass:
            column.paste(self._draw_compass(env, side), (0, column.height - side))
        return column

    def _draw_close_up(self, env: int, whole: Pillow.Image) -> Pillow.Image:
        plan, position = self._plans[env], self._simulator.state.robots["position"][env]
        (x, y), side = plan.pixels(position)[0], CLOSE_UP_M * plan.pixels_per_metre
        box = x - side / 2, y - side / 2, x + side / 2, y + side / 2
        cut = whole.transform(
            whole.size, Pillow.Transform.EXTENT, box, Pillow.Resampling.BILINEAR, fillcolor=PAPER
        )
        _write(cut, "no camera; the map around the robot")
        return cut

    def _draw_compass(self, env: int, side: int) -> Pillow.Image:
        """Up is straight ahead."""
        tile, sectors = (
            Pillow.new("RGB", (side, side), PAPER),
            self._simulator.state.social_compass[env],
        )
        pen, (x, y), angle = ImageDraw.Draw(tile), (side / 2, 0.57 * side), 360 / len(sectors)
        for sector, nearness in enumerate(sectors.tolist()):
            for reach, colour in ((0.4 * side, FLOOR), (0.4 * side * nearness, PEOPLE)):
                box, start = (x - reach, y - reach, x + reach, y + reach), sector * angle - 90
                pen.pieslice(box, start, start + angle, colour, PAPER, SMOOTHING)
        pen.regular_polygon((x, y, side / 16), 3, fill=ROBOT, outline=PAPER)
        _write(tile, "proximity")
        return tile

    def _draw_map(self, env: int) -> Pillow.Image:
        simulator = self._simulator
        robot, site = simulator.state.robots[env], simulator.site_of(env)
        plan = self._plans.get(env)
        if not plan or plan.scene is not site.scene or not plan.is_on_storey(robot["position"]):
            plan = self._plans[env] = FloorPlan(site.scene, robot["position"][1], SIDE * SMOOTHING)
        image = plan.image.copy()
        pen = ImageDraw.Draw(image, "RGBA")

        def mark(points: NDArray, radius_m: float, fill: Colour, rim: Colour | None = None) -> None:
            for centre in plan.pixels(points[plan.is_on_storey(points)]):
                pen.circle(centre, radius_m * plan.pixels_per_metre, fill, rim, SMOOTHING)

        if simulator.dataset.goal_names:
            goal = robot["episode"]["goal"]
            name, (start, stop) = (
                simulator.dataset.goal_names[goal],
                site.chart.goal_starts[goal : goal + 2],
            )
            mark(site.chart.goals["position"][start:stop], 0.05, (*GOAL, 170))
        else:
            name = "point"
            mark(robot["episode"]["target"]["position"], 0.25, GOAL, PAPER)

        paths = np.array(self.paths[env])  # (steps, walkers, 3), the robot first
        for trail in paths[-TRAIL_STEPS:, 1:].transpose(1, 0, 2):
            pen.line(plan.pixels(trail[plan.is_on_storey(trail)]), (*PEOPLE, 150), 2 * SMOOTHING)
        pen.line(plan.pixels(paths[:, 0]), ROBOT, 2 * SMOOTHING, "curve")
        (x, y), reach = plan.pixels(robot["position"])[0], 1.3 * plan.pixels_per_metre
        facing, half = -90 - math.degrees(robot["yaw"]), simulator.settings.hfov / 2
        box = x - reach, y - reach, x + reach, y + reach
        half = half if simulator.settings.sensors else 3  # with no camera, only the heading
        pen.pieslice(box, facing - half, facing + half, (*ROBOT, 70))
        mark(paths[-1, 1:], 0.22, PEOPLE, PAPER)
        mark(paths[-1, :1], simulator.settings.robot_radius + 0.02, ROBOT, PAPER)
        caption = f"goal: {name}   step {robot['steps']}   {OUTCOMES[robot['outcome']]}"
        _write(image, caption.replace("_", " "))
        return image


def _joined(panels: list) -> Image:
    return np.array(Pillow.fromarray(np.hstack(panels)).reduce(SMOOTHING))


@functools.cache
def _font() -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    """Not kept by a viewer, since a font cannot be pickled or copied."""
    return ImageFont.load_default(15 * SMOOTHING)


def _write(image: Pillow.Image, text: str) -> None:
    corner = 6 * SMOOTHING, 3 * SMOOTHING
    ImageDraw.Draw(image).text(corner, text, INK, _font(), stroke_width=3, stroke_fill=PAPER)
