"""The picture that `render()` returns: camera views beside a map with everyone's paths."""

import colorsys
import math
from collections import deque

import numpy as np
from numpy.typing import NDArray
from PIL import Image as Pillow
from PIL import ImageDraw, ImageFont

from socialnav_env.render.floor_plan import INK, PAPER, FloorPlan
from socialnav_env.scenes.categories import CATEGORIES, PERSON
from socialnav_env.scenes.mesh import Image
from socialnav_env.sim.simulator import Envs, Simulator
from socialnav_env.sim.state import OUTCOMES

Colour = tuple[int, ...]

SIDE = 384  # pixels; the height of the picture
SMOOTHING = 2  # drawn at this multiple of the size, then reduced
TRAIL_STEPS = 24  # of each person's path that stay on the map
ROBOT, PEOPLE, GOAL = (24, 103, 220), (226, 72, 51), (22, 178, 92)

# Steps of the golden angle keep neighbouring ids apart in hue.
_PALETTE = np.array(
    [
        colorsys.hls_to_rgb(0.618 * id_ % 1, 0.55 + id_ % 3 / 10, 0.5)
        for id_ in range(len(CATEGORIES))
    ]
)
_PALETTE = (255 * _PALETTE).astype(np.uint8)
_PALETTE[[0, 1, 2, CATEGORIES.index("ceiling"), PERSON]] = (
    INK,
    (205,) * 3,
    (150,) * 3,
    PAPER,
    PEOPLE,
)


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
        simulator, envs = self._simulator, np.array([env], np.int32)
        panels = [np.asarray(self._draw_map(env))]
        if simulator.settings.sensors:
            state = simulator.state._replace(robots=simulator.state.robots.copy())  # keeps `sge`
            view = self._wide_camera.draw(simulator.pool, state, envs)["rgb"][0]
            panels = [view, self._draw_sensors(simulator.draw(envs)), *panels]
        return np.array(Pillow.fromarray(np.hstack(panels)).reduce(SMOOTHING))

    def _draw_sensors(self, images: dict[str, NDArray]) -> NDArray:
        """A column of the agent's own images. Colour is shown only if there is nothing else."""
        names = [name for name in images if name != "rgb"] or ["rgb"]
        side = SIDE * SMOOTHING // max(len(names), 2)
        column = Pillow.new("RGB", (side, SIDE * SMOOTHING), PAPER)
        for row, name in enumerate(names):
            values = images[name][0]
            if name == "depth":
                values = np.repeat(255 * values, 3, axis=2).astype(np.uint8)
            elif name != "rgb":
                values = _PALETTE[values[..., 0] % len(_PALETTE)]
            tile = Pillow.fromarray(values).resize((side, side), Pillow.Resampling.NEAREST)
            self._write(tile, name)
            column.paste(tile, (0, row * side))
        return np.asarray(column)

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
