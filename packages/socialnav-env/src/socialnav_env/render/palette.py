"""The colours of maps and of labels in pictures."""

import colorsys

import numpy as np

from socialnav_env.scenes.categories import CATEGORIES, CATEGORY_IDS

PAPER, INK, FLOOR = (246, 245, 242), (52, 54, 62), (205, 209, 216)
ROBOT, PEOPLE, GOAL = (24, 103, 220), (226, 72, 51), (22, 178, 92)
AWARE, LIDAR, FORECAST = (255, 196, 0), (0, 230, 255), (140, 40, 200)
_PLAIN = {"void": INK, "wall": (205,) * 3, "floor": (150,) * 3, "ceiling": PAPER, "person": PEOPLE}


def _colour(category: str) -> tuple[float, ...]:
    # Steps of the golden angle keep neighbouring ids apart in hue.
    id_ = CATEGORY_IDS[category]
    vivid = colorsys.hls_to_rgb(0.618 * id_ % 1, 0.55 + id_ % 3 / 10, 0.5)
    return _PLAIN.get(category) or tuple(255 * part for part in vivid)


PALETTE = np.array([*map(_colour, CATEGORIES)]).astype(np.uint8)  # by `semantic` value
