"""Single pictures of a mesh from any pose, for maps and figures."""

from collections.abc import Collection

from numpy.typing import NDArray

from socialnav_env.render.camera import Camera, focal_length
from socialnav_env.render.canvas import (
    CAMERA_SENSORS,
    Canvas,
    Frames,
    frame_of,
    image_of,
    lane_of,
    new_canvas,
    new_frames,
)
from socialnav_env.render.models import Models, ModelStore, bake_model
from socialnav_env.render.raster import clear, draw_model
from socialnav_env.render.shade import shade
from socialnav_env.runtime.jit import ZERO, compiled, f32, i64
from socialnav_env.runtime.vectors import Vec
from socialnav_env.scenes.mesh import Mesh

DEPTH_RANGE_M = f32(1024)


@compiled
def _expose(
    models: Models, model: NDArray, camera: Camera, canvas: Canvas, frames_out: Frames
) -> None:
    canvas = lane_of(canvas, 0)
    clear(camera, canvas)
    draw_model(models, model[0], (ZERO, ZERO, ZERO), ZERO, camera, i64(0), canvas)
    shade(models, camera, (ZERO, DEPTH_RANGE_M), canvas, frame_of(frames_out, 0))


class Studio:
    """Renders one mesh from any number of poses."""

    def __init__(self, mesh: Mesh) -> None:
        self._store = ModelStore()
        self._model = self._store.add(bake_model(mesh))[None]

    def capture(
        self,
        position: Vec,
        yaw: float,
        pitch: float,
        size: tuple[int, int],
        hfov: float,
        sensors: Collection[str] = CAMERA_SENSORS,
    ) -> dict[str, NDArray]:
        """Images by sensor name, with depth in metres. `hfov` is in degrees."""
        x, y, z = map(f32, position)
        focal, centre = (
            f32(focal_length(size[1], hfov)),
            (f32(size[1] / 2 - 0.5), f32(size[0] / 2 - 0.5)),
        )
        camera = Camera((x, y, z), f32(yaw), f32(pitch), focal, centre, *size)
        frames = new_frames(1, *size, sensors)
        _expose(self._store.arrays, self._model, camera, new_canvas(1, *size), frames)
        images = {name: image_of(frames, name, *size)[0] for name in sensors}
        if "depth" in images:
            images["depth"] *= DEPTH_RANGE_M
        return images
