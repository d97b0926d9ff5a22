"""Generated houses on disk, where they load sooner than they are built."""

import json
from collections.abc import Sequence

import numpy as np
import shapely

from socialnav_env.runtime.disk_cache import Arrays, cached_arrays
from socialnav_env.runtime.kernel_cache import source_digest
from socialnav_env.scenes.contents import Room, SceneObject
from socialnav_env.scenes.houses.house import House, build_house
from socialnav_env.scenes.mesh import Mesh
from socialnav_env.scenes.textures import texture_library


def house_recipe(seed: int, required: Sequence[str]) -> str:
    """All that a house depends on, for cache keys."""
    versions = source_digest(__name__), np.__version__, shapely.geos_version_string
    return f"house {seed} {[*required]} {versions}"


def cached_house(seed: int, required: Sequence[str]) -> House:
    """As `build_house`."""
    recipe = house_recipe(seed, required)
    arrays = cached_arrays(recipe, (), lambda: _as_arrays(build_house(seed, required)))
    objects, rooms = json.loads(arrays.pop("contents").item())
    floor, obstacles = shapely.from_wkb(arrays.pop("floor").tobytes()), arrays.pop("obstacles")
    return House(
        Mesh(**arrays, textures=texture_library()),
        tuple(SceneObject(id_, name, room, tuple(centre)) for id_, name, room, centre in objects),
        tuple(Room(kind, tuple(low), tuple(high)) for kind, low, high in rooms),
        floor,
        obstacles,
    )


def _as_arrays(house: House) -> Arrays:
    contents = [[[*vars(each).values()] for each in part] for part in (house.objects, house.rooms)]
    return house.mesh.arrays() | {
        "contents": np.array(json.dumps(contents).encode()),
        "floor": np.frombuffer(house.floor.wkb, np.uint8),
        "obstacles": house.obstacles,
    }
