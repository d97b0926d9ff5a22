"""One storey of a scene from above."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image as Pillow
from PIL import ImageDraw

from socialnav_env.render.palette import FLOOR, INK, PAPER
from socialnav_env.render.photo import Studio
from socialnav_env.scenes.mesh import Mesh
from socialnav_env.scenes.scene import Scene

MARGIN_M = 1.4
BELOW_M, CUT_M = 0.5, 1.75  # the storey's slice, from the height of its navmesh


class FloorPlan:
    """A square picture with +X to the right and +Z down."""

    def __init__(self, scene: Scene, height: float, side: int) -> None:
        self.scene, self.height, self._side = scene, height, side
        polygons = scene.navmesh.polygons
        corners = scene.mesh.corners if scene.mesh and not len(polygons) else polygons["corners"]
        low, high = corners.min(axis=(0, 1))[::2], corners.max(axis=(0, 1))[::2]
        self._centre, self._span = (low + high) / 2, float((high - low).max()) + 2 * MARGIN_M
        self.pixels_per_metre = side / self._span
        self.image = Pillow.new("RGB", (side, side), PAPER)
        pen = ImageDraw.Draw(self.image)
        for corners in polygons["corners"][self.is_on_storey(polygons["low"])]:
            pen.polygon(self.pixels(corners), FLOOR)
        if scene.mesh:
            self._photograph(scene.mesh)
            for ends in _cross_section(scene.mesh.corners, height + CUT_M):
                pen.line(self.pixels(ends), INK, max(2, round(0.08 * self.pixels_per_metre)))

    def is_on_storey(self, points: NDArray) -> NDArray[np.bool_]:
        return abs(points[..., 1] - self.height) < 1.5

    def pixels(self, points: ArrayLike) -> list[tuple[float, float]]:
        offsets = np.reshape(points, (-1, 3))[:, ::2] - self._centre
        return [(x, y) for x, y in (offsets * self.pixels_per_metre + self._side / 2).tolist()]

    def _photograph(self, mesh: Mesh) -> None:
        heights = mesh.corners[..., 1] - self.height
        storey = mesh.select((heights.max(axis=1) > -BELOW_M) & (heights.min(axis=1) < CUT_M))
        if not len(storey):
            return
        altitude = 5 * self._span
        eye = (self._centre[0], self.height + altitude, self._centre[1])
        hfov = math.degrees(2 * math.atan(self._span / 2 / altitude))
        seen = Studio(storey).capture(eye, 0, -math.pi / 2, self.image.size, hfov, ["rgb", "depth"])
        self.image.paste(Pillow.fromarray(seen["rgb"]), Pillow.fromarray(seen["depth"][..., 0] > 0))


def _cross_section(corners: NDArray, height: float) -> NDArray:
    """(n, 2, 3) segments in which a level plane cuts the triangles."""
    is_above = corners[..., 1] > height
    triangles, edges = np.nonzero(is_above != np.roll(is_above, -1, axis=1))
    starts, ends = corners[triangles, edges], corners[triangles, (edges + 1) % 3]
    shares = (height - starts[:, 1]) / (ends[:, 1] - starts[:, 1])
    return (starts + shares[:, None] * (ends - starts)).reshape(-1, 2, 3)
