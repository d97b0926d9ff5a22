"""What `render()` returns: camera views, the proximity compass, and a map with everyone's paths."""

import math
from collections import deque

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


class Viewer:
    def __init__(self, simulator: Simulator) -> None:
        self._simulator = simulator
        self._paths: list[deque[NDArray]] = [deque() for _ in simulator.all_envs]
        self._plans: dict[int, FloorPlan] = {}
        self._font = ImageFont.load_default(15 * SMOOTHING)
        # The agent's own images can be tiny or lack colour, so people get a larger one too.
        height, width = simulator.settings.resolution
        size = SIDE * SMOOTHING, SMOOTHING * min(2 * round(SIDE * width / height / 2) + 2, 2 * SIDE)
        self._wide_camera = simulator.new_cameras(size, ("rgb",), 1)

    def close(self) -> None:
        self._wide_camera.close()

    def record(self, envs: Envs) -> None:
        """Note where everyone is; call after each reset and step."""
        state = self._simulator.state
        for env in envs:
            if state.robots["steps"][env] == 0:
                self._paths[env].clear()
            self._paths[env].append(
                np.vstack([state.robots["position"][env], state.people["position"][env]])
            )

    def draw(self, env: int) -> Image:
        panels = [self._draw_senses(env), np.asarray(self._draw_map(env))]
        whole = Pillow.fromarray(np.hstack([*self._draw_view(env), *panels]))
        return np.array(whole.reduce(SMOOTHING))

    def sketch(self, env: int) -> Image:
        """The view and the map alone, for a screen of few pixels."""
        return np.hstack([*self._draw_view(env), np.asarray(self._draw_map(env))])

    def _draw_view(self, env: int) -> list[NDArray]:
        simulator = self._simulator
        if not simulator.settings.sensors:
            return []
        state = simulator.state._replace(robots=simulator.state.robots.copy())  # keeps `sge`
        return [*self._wide_camera.draw(simulator.pool, state, np.array([env], np.int32))["rgb"]]

    def _draw_senses(self, env: int) -> NDArray:
        """The agent's own images, above the compass. Colour is shown if there is nothing else."""
        images = self._simulator.draw(np.array([env], np.int32))
        names = [name for name in images if name != "rgb"] or [*images]
        side = SIDE * SMOOTHING // max(len(names) + 1, 3)
        column = Pillow.new("RGB", (side, SIDE * SMOOTHING), PAPER)
        for row, name in enumerate(names):
            values = images[name][0]
            if name == "depth":
                values = np.repeat(255 * values, 3, axis=2).astype(np.uint8)
            elif name != "rgb":
                values = PALETTE[values[..., 0] % len(PALETTE)]
            tile = Pillow.fromarray(values).resize((side, side), Pillow.Resampling.NEAREST)
            self._write(
                tile, "predicted" if name == "semantic" and self._simulator.labeller else name
            )
            column.paste(tile, (0, row * side))
        column.paste(self._draw_compass(env, side), (0, column.height - side))
        return np.asarray(column)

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
        self._write(tile, "proximity")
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

        paths = np.array(self._paths[env])  # (steps, walkers, 3), the robot first
        for trail in paths[-TRAIL_STEPS:, 1:].transpose(1, 0, 2):
            pen.line(plan.pixels(trail[plan.is_on_storey(trail)]), (*PEOPLE, 150), 2 * SMOOTHING)
        pen.line(plan.pixels(paths[:, 0]), ROBOT, 2 * SMOOTHING, "curve")
        (x, y), reach = plan.pixels(robot["position"])[0], 1.3 * plan.pixels_per_metre
        facing, half = -90 - math.degrees(robot["yaw"]), simulator.settings.hfov / 2
        box = x - reach, y - reach, x + reach, y + reach
        pen.pieslice(box, facing - half, facing + half, (*ROBOT, 70))
        mark(paths[-1, 1:], 0.22, PEOPLE, PAPER)
        mark(paths[-1, :1], 0.2, ROBOT, PAPER)
        caption = f"goal: {name}   step {robot['steps']}   {OUTCOMES[robot['outcome']]}"
        self._write(image, caption.replace("_", " "))
        return image

    def _write(self, image: Pillow.Image, text: str) -> None:
        corner = 6 * SMOOTHING, 3 * SMOOTHING
        ImageDraw.Draw(image).text(corner, text, INK, self._font, stroke_width=3, stroke_fill=PAPER)
