"""Simple layouts of bare walls, for training an agent that is then scored in houses."""

from typing import Any

import numpy as np
import shapely

from socialnav_env.scenes.houses.house import House
from socialnav_env.scenes.houses.plan import WALL_M
from socialnav_env.scenes.occupancy import OBJECTS, extrude


def _corridor(rng: np.random.Generator) -> Any:
    """With two bends."""
    x, z, onward = rng.uniform(3, 6), rng.uniform(3, 5), rng.choice([-1, 1]) * rng.uniform(3, 6)
    line = shapely.LineString([(0, 0), (x, 0), (x, z), (x + onward, z)])
    return line.buffer(rng.uniform(0.45, 1.1), cap_style="square", join_style="mitre")


def _crossing(rng: np.random.Generator) -> Any:
    (long, tall), (wide, deep) = rng.uniform(3.5, 6, 2), rng.uniform(0.45, 1.1, 2)
    return shapely.box(-long, -deep, long, deep) | shapely.box(-wide, -tall, wide, tall)


def _doorways(rng: np.random.Generator) -> Any:
    """Three rooms in a row."""
    width, walls = rng.uniform(3.5, 5.5), np.cumsum(rng.uniform(2.5, 4.5, 3))
    floor = shapely.box(0, 0, width, walls[-1])
    for z in walls[:-1]:
        door = rng.uniform(0.6, 1.1)
        x = rng.uniform(0.1, width - door - 0.1)
        floor -= shapely.box(0, z, width, z + WALL_M) - shapely.box(x, z, x + door, z + WALL_M)
    return floor


def _partitions(rng: np.random.Generator) -> Any:
    """A room with short walls and pillars in it."""
    size = rng.uniform(6, 9, 2)
    centres = rng.uniform(0, size, (round(size.prod() / 4), 2))
    halves = rng.permuted(rng.uniform((0.06, 0.2), (0.4, 1.1), centres.shape), axis=1)
    blocks = shapely.union_all(shapely.box(*(centres - halves).T, *(centres + halves).T))
    return max(shapely.get_parts(shapely.box(0, 0, *size) - blocks), key=shapely.area)


LAYOUTS = _corridor, _crossing, _doorways, _partitions


def build_walls(seed: int) -> House:
    floor = LAYOUTS[seed % len(LAYOUTS)](np.random.default_rng(seed))
    return House(extrude(floor), OBJECTS, (), floor, np.zeros((0, 5)))
