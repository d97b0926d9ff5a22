"""The places that people walk to, with a route to each from everywhere."""

import numpy as np
from numpy.typing import NDArray

from socialnav_env.runtime.jit import compiled, i64
from socialnav_env.runtime.random import fold
from socialnav_env.runtime.vectors import store
from socialnav_env.scenes.navigation.geodesic import DistanceFields, solve_fields_to
from socialnav_env.scenes.navigation.navmesh import Navmesh
from socialnav_env.scenes.navigation.surface import SPOT, random_point, snap_all

PLACES = 32
GATE_SPACING_M = 1.5  # people need a sensible route, not an exact distance
CORNER_GAP_M = 0.12


def fields_to_places(navmesh: Navmesh, chosen: NDArray) -> DistanceFields:
    """PLACES fields, each with one random goal on every island; then one for each chosen point."""
    islands = np.unique(navmesh.polygons["island"], axis=0)
    places = np.zeros((PLACES, len(islands)), SPOT)
    _draw_places(navmesh.polygons, navmesh.patches, islands, places)
    return solve_fields_to(
        navmesh, [*places, *snap_all(navmesh, chosen)[:, None]], GATE_SPACING_M, CORNER_GAP_M
    )


@compiled
def _draw_places(
    polygons: NDArray, patches: NDArray, islands: NDArray, places_out: NDArray
) -> None:
    for field in range(PLACES):
        for island, place in enumerate(places_out[field]):
            start, stop = i64(islands[island, 0]), i64(islands[island, 1])
            key = fold(fold(len(polygons), field), island)
            place.polygon, position = random_point(polygons, patches, start, stop, key)
            store(place.position, position)
