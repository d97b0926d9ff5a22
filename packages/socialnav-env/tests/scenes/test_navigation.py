"""Navmeshes against plane geometry from shapely."""

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import dijkstra

from socialnav_env.scenes.navigation.geodesic import geodesic_distances, solve_fields_to
from socialnav_env.scenes.navigation.navmesh import flat_navmesh
from socialnav_env.scenes.navigation.surface import NOWHERE, snap_all


def spots(navmesh, points):
    return snap_all(navmesh, np.insert(np.array(points, float), 1, 0, axis=1))


def measure(area, goals, starts):
    navmesh = flat_navmesh(area, 0.2, 1)
    fields = solve_fields_to(navmesh, [spots(navmesh, goals)])
    return geodesic_distances(fields, np.zeros(len(starts)), spots(navmesh, starts))


def cluttered_floor(rng):
    centres, sizes = rng.uniform(0, 10, (14, 2)), rng.uniform(0.1, 1.3, (14, 2))
    boxes = shapely.box(*(centres - sizes).T, *(centres + sizes).T)
    turned = [shapely.affinity.rotate(box, rng.choice([0, 0, 25])) for box in boxes]
    return shapely.box(0, 0, 10, 10).difference(shapely.union_all(turned))


def points_in(area, rng, count):
    points = rng.uniform(0, 10, (8 * count + 20, 2))
    return points[shapely.contains_xy(area.buffer(-0.01), *points.T)][:count]


def test_round_a_corner():
    ell = shapely.box(0, 0, 5, 5).difference(shapely.box(1, 1, 5, 5))
    found = measure(ell, [(5, 1)], [(0.2, 4), (2, 1 - 1e-3)])
    assert found == pytest.approx([np.hypot(0.8, 3) + 4, 3], abs=5e-3)


def test_no_way_between_islands():
    islands = shapely.MultiPolygon([shapely.box(0, 0, 1, 1), shapely.box(2, 0, 3, 1)])
    assert measure(islands, [(0.5, 0.5)], [(2.5, 0.5), (0.5, 0.25)]).tolist() == [np.inf, 0.25]


def test_snapping():
    found = spots(flat_navmesh(shapely.box(0, 0, 1, 1), 0.2, 1), [(0.3, 0.4), (2, 0.5), (4, 0.5)])
    np.testing.assert_allclose(found["position"][:2], [(0.3, 0, 0.4), (1, 0, 0.5)], atol=1e-3)
    assert found["polygon"].tolist() == [0, 0, NOWHERE]


@given(st.integers(0, 10**6))
def test_polygons_are_convex_and_tile_the_floor(seed):
    area = cluttered_floor(np.random.default_rng(seed))
    polygons = flat_navmesh(area, 0.2, 1).polygons
    shapes = shapely.polygons(polygons["corners"][..., ::2])
    np.testing.assert_allclose(
        shapely.area(shapely.convex_hull(shapes)), polygons["area"], atol=1e-4
    )
    assert polygons["area"].sum() == pytest.approx(area.area, abs=1e-3)
    assert len(np.unique(polygons["island"], axis=0)) == len(shapely.get_parts(area))


@given(st.integers(0, 10**6), st.sampled_from([1, 3, 60]))
def test_distances_match_a_visibility_graph(seed, goal_count):
    rng = np.random.default_rng(seed)
    area = cluttered_floor(rng)
    goals, starts = points_in(area, rng, goal_count), points_in(area, rng, 20)
    nodes = np.concatenate([goals, starts, np.unique(shapely.get_coordinates(area), axis=0)])
    pairs = np.stack(np.broadcast_arrays(nodes[:, None], nodes[None]), axis=2)
    lines, padded = shapely.linestrings(pairs), area.buffer(1e-6)
    shapely.prepare(padded)
    graph = shapely.length(lines) * shapely.covers(padded, lines)
    exact = dijkstra(graph, indices=range(len(goals)), min_only=True)[len(goals) :][: len(starts)]
    np.testing.assert_allclose(measure(area, goals, starts), exact, rtol=0.01, atol=0.03)
