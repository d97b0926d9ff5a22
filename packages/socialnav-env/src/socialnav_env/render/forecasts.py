"""An agent's tracks and forecasts of people, on a floor plan."""

import numpy as np
from numpy.typing import NDArray
from PIL import ImageDraw

from socialnav_env.render.finishing import SMOOTHING
from socialnav_env.render.floor_plan import FloorPlan
from socialnav_env.render.palette import FORECAST

TRACK_M = 0.3  # the radius of a track's ring, which fits round a person's mark
SHOWN_DEVIATION_M = 1.0  # a forecast is cut short where it is less certain than this


def draw_forecasts(
    pen: ImageDraw.ImageDraw, plan: FloorPlan, position: NDArray, yaw: float, forecasts: NDArray
) -> NDArray:
    """Draw them from the robot's pose, and return points, (n, 3), whose bounds hold them.

    `forecasts` are as `Agent.follow_episode` has them. A fainter line is a less likely path.
    """
    axes = np.array([[-np.sin(yaw), 0, -np.cos(yaw)], [-np.cos(yaw), 0, np.sin(yaw)]])
    places = position + forecasts[..., :2] @ axes
    for paths, rows in zip(places, forecasts, strict=True):
        is_sure = np.minimum.accumulate(rows[..., 2] < SHOWN_DEVIATION_M, axis=1)
        for path, is_shown, chance in zip(paths, is_sure, rows[:, 0, 3], strict=True):
            if is_shown.sum() > 1:
                colour = *FORECAST, round(255 * chance**0.5)
                pen.line(plan.pixels(path[is_shown]), colour, 2 * SMOOTHING, "curve")
        if is_sure[likeliest := rows[:, 0, 3].argmax(), 0]:
            centre, radius = plan.pixels(paths[likeliest, 0])[0], TRACK_M * plan.pixels_per_metre
            pen.circle(centre, radius, None, FORECAST, SMOOTHING)
    return places.reshape(-1, 3)
