"""A whole scene in one picture: a row for each storey, with its plan and four views."""

import math

import numpy as np
from numpy.typing import NDArray
from PIL import Image as Pillow
from PIL import ImageDraw

from socialnav_env.render.floor_plan import FloorPlan
from socialnav_env.render.palette import PAPER
from socialnav_env.render.photo import Studio
from socialnav_env.scenes.scene import Scene

SIDE = 720
NAVMESH = (24, 103, 220)
STOREY_M = 1.5  # floors nearer than this share a row
LEAST_SHARE = 0.1  # of the largest storey's area


def draw_overview(scene: Scene, eye_height: float) -> Pillow.Image:
    polygons, studio = scene.navmesh.polygons, scene.mesh and Studio(scene.mesh)
    storeys = _storeys(polygons)
    image = Pillow.new("RGB", (SIDE * (1 + bool(studio)), SIDE * len(storeys)), PAPER)
    for row, height in enumerate(storeys):
        plan = FloorPlan(scene, height, 2 * SIDE)
        here = polygons[plan.is_on_storey(polygons["low"])]
        pen = ImageDraw.Draw(plan.image, "RGBA")
        for corners in here["corners"]:
            pen.polygon(plan.pixels(corners), (*NAVMESH, 70), (*NAVMESH, 110))
        image.paste(plan.image.reduce(2), (0, row * SIDE))
        if studio:
            centre = here["corners"][:, 0].mean(axis=0)
            for view, polygon in enumerate(np.sort(here, order="area")[::-1][:4]):
                x, y, z = polygon["corners"][: polygon["count"]].mean(axis=0)
                yaw = math.atan2(x - centre[0], z - centre[2])
                seen = studio.capture((x, y + eye_height, z), yaw, 0, (SIDE, SIDE), 79, ["rgb"])
                corner = SIDE + view % 2 * SIDE // 2, row * SIDE + view // 2 * SIDE // 2
                image.paste(Pillow.fromarray(seen["rgb"]).reduce(2), corner)
    return image


def _storeys(polygons: NDArray) -> list[float]:
    """The heights that hold the most floor, from the top down."""
    heights, owners = np.unique(polygons["low"][:, 1].round(1), return_inverse=True)
    areas, storeys = np.bincount(owners, polygons["area"]), list[float]()
    for index in np.argsort(-areas):
        is_apart = all(abs(heights[index] - other) > STOREY_M for other in storeys)
        if is_apart and areas[index] >= LEAST_SHARE * areas.max():
            storeys.append(float(heights[index]))
    return sorted(storeys, reverse=True)
