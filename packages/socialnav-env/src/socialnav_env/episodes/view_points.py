"""View points: navmesh positions that are near a goal object and have a line of sight to it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from socialnav_env.render.bvh import MAX_PENDING
from socialnav_env.render.models import Model
from socialnav_env.render.rays import is_hidden
from socialnav_env.runtime.jit import ZERO, Record, compiled, f32, i32, i64, inlined
from socialnav_env.runtime.records import record_type
from socialnav_env.runtime.vectors import Vec, dot, load, store, sub
from socialnav_env.scenes.mesh import Mesh
from socialnav_env.scenes.navigation.navmesh import Navmesh
from socialnav_env.scenes.navigation.surface import NOWHERE, SPOT, clearance, on_surface

# With this grid spacing, every position is within 0.1 m, the success distance, of a grid point.
SPACING_M = 0.125
SAMPLES = 64  # points sampled on each object's surface
RAYS = 6  # lines of sight tried from each grid point
STOREY_M = f32(2)  # an object farther than this above or below the camera is on another floor

TARGET = record_type(
    [
        ("points", "f4", (3, SAMPLES)),  # axis first, so that distances vectorise
        ("normals", "f4", (SAMPLES, 3)),
        ("low", "f4", 3),
        ("high", "f4", 3),
        ("instance", "i4"),
        ("goal", "i4"),
    ]
)


class GoalObject(NamedTuple):
    """One instance of a goal category, with its view points."""

    goal: int  # its category's index among those requested
    instance: int
    centre: NDArray
    view_points: NDArray  # SPOT


def find_view_points(
    mesh: Mesh,
    model: Model,
    navmesh: Navmesh,
    categories: Sequence[int],
    eye_height: float,
    reach: float,
) -> list[NDArray]:
    """For each category, the SPOTs within `reach` of one of its objects that see that object."""
    return _find(
        model, navmesh, _sample_objects(mesh, categories), len(categories), eye_height, reach
    )


def view_points_by_object(
    mesh: Mesh,
    model: Model,
    navmesh: Navmesh,
    categories: Sequence[int],
    eye_height: float,
    reach: float,
) -> list[GoalObject]:
    """Each object of the categories that can be seen from somewhere."""
    targets = _sample_objects(mesh, categories)
    goals, targets["goal"] = targets["goal"].tolist(), np.arange(len(targets))
    centres = (targets["low"] + targets["high"]) / 2
    spots = _find(model, navmesh, targets, len(targets), eye_height, reach)
    found = map(GoalObject, goals, targets["instance"].tolist(), centres, spots)
    return [each for each in found if len(each.view_points)]


def _find(
    model: Model, navmesh: Navmesh, targets: NDArray, goals: int, eye_height: float, reach: float
) -> list[NDArray]:
    spots, stack = _grid(navmesh), np.empty(MAX_PENDING, np.int32)
    sees = np.zeros((goals, len(spots)), bool)
    _look(model.nodes, model.packets, targets, spots, f32(eye_height), f32(reach), stack, sees)
    return [spots.take(np.flatnonzero(row)) for row in sees]


def _grid(navmesh: Navmesh) -> NDArray:
    polygons = navmesh.polygons
    low = np.ceil(polygons["low"][:, ::2] / SPACING_M).astype(np.int64)
    high = np.floor(polygons["high"][:, ::2] / SPACING_M).astype(np.int64) + 1
    spots = np.empty((high - low).prod(axis=1).sum(), SPOT)
    return spots[: _fill_grid(polygons, navmesh.patches, low, high, spots)]


@compiled
def _fill_grid(
    polygons: NDArray, patches: NDArray, low: NDArray, high: NDArray, spots_out: NDArray
) -> int:
    count = 0
    for index, polygon in enumerate(polygons):
        for column in range(low[index, 0], high[index, 0]):
            for row in range(low[index, 1], high[index, 1]):
                point, edge = (f32(column * SPACING_M), ZERO, f32(row * SPACING_M)), 0
                while edge < polygon.count and clearance(polygon, edge, point) >= ZERO:
                    edge += 1
                if edge == polygon.count:
                    spots_out[count].polygon = index
                    store(spots_out[count].position, on_surface(patches, polygon, point))
                    count += 1
    return count


def _sample_objects(mesh: Mesh, categories: Sequence[int]) -> NDArray:
    """A TARGET for each object of the categories, with points spread evenly over its area."""
    goal_of = np.full(256, NOWHERE)
    goal_of[[c for c in categories if c >= 0]] = np.flatnonzero(np.array(categories) >= 0)
    members = np.flatnonzero(goal_of[mesh.categories] != NOWHERE)
    members = members[np.argsort(mesh.instances[members], kind="stable")]
    instances, starts = np.unique(mesh.instances[members], return_index=True)
    targets = np.zeros(len(instances), TARGET)
    if not len(targets):
        return targets

    # (3, triangles) each, since NumPy is slow along short last axes.
    a, b, c = np.ascontiguousarray(mesh.corners.take(members, axis=0).transpose(1, 2, 0))
    normals = np.cross(b - a, c - a, axis=0)
    areas = np.concatenate([[0], np.cumsum(np.linalg.norm(normals, axis=0) + 1e-9, dtype=float)])
    bounds = areas[[*starts, len(members)]]
    # A low-discrepancy sequence, so that consecutive samples lie far apart.
    share, u, v = (np.arange(1, SAMPLES + 1) * [[0.819173], [0.671044], [0.549700]]) % 1
    picks = np.searchsorted(areas, bounds[:-1, None] + share * np.diff(bounds)[:, None]) - 1
    u, v = np.where(u + v > 1, (1 - u, 1 - v), (u, v))
    points = (1 - u - v) * a.take(picks, 1) + u * b.take(picks, 1) + v * c.take(picks, 1)
    targets["points"], targets["normals"] = points.swapaxes(0, 1), normals.T[picks]
    targets["low"], targets["high"] = points.min(axis=2).T, points.max(axis=2).T
    targets["instance"] = instances
    targets["goal"] = goal_of[mesh.categories[members[starts]]]
    return targets


@inlined
def _is_near(target: Record, eye: Vec, reach: float) -> bool:
    low, high = target.low, target.high
    if not (
        (low[0] - reach <= eye[0] <= high[0] + reach)
        and (low[2] - reach <= eye[2] <= high[2] + reach)
        and (low[1] - STOREY_M <= eye[1] <= high[1] + STOREY_M)
    ):
        return False
    near = i32(0)
    for sample in range(SAMPLES):
        x, z = target.points[0, sample] - eye[0], target.points[2, sample] - eye[2]
        near = i32(near | (x * x + z * z <= reach * reach))
    return near != 0


@compiled
def _look(
    nodes: NDArray,
    packets: NDArray,
    targets: NDArray,
    spots: NDArray,
    eye_height: float,
    reach: float,
    stack: NDArray,
    sees_out: NDArray,
) -> None:
    for target in targets:
        sees, instance = sees_out[target.goal], i64(target.instance)
        first = 0  # start with the sample that was visible from the previous grid point
        for index, spot in enumerate(spots):
            eye = spot.position[0], spot.position[1] + eye_height, spot.position[2]
            if sees[index] or not _is_near(target, eye, reach):
                continue
            rays = 0
            for step in range(SAMPLES):
                sample = (first + step) % SAMPLES
                point = target.points[0, sample], target.points[1, sample], target.points[2, sample]
                if dot(load(target.normals[sample]), sub(eye, point)) <= ZERO:
                    continue
                if not is_hidden(nodes, packets, eye, point, instance, stack):
                    sees[index], first = True, sample
                rays += 1
                if sees[index] or rays == RAYS:
                    break
