"""Shortest distances and routes on a navmesh, to the nearest of a set of goals.

Gates are points spaced along the edges between polygons. A distance field holds, for every gate,
the distance to the goal and the route's first bend. A query looks only at the gates of its own
polygon and goes straight to the best visible bend, so gate spacing barely affects the result.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from socialnav_env.runtime.intrinsics import select
from socialnav_env.runtime.jit import (
    FAR,
    ZERO,
    Record,
    compiled,
    f32,
    i64,
    inlined,
    portable,
    unsigned,
)
from socialnav_env.runtime.records import record_type
from socialnav_env.runtime.vectors import Vec, distance, ground_distance, load, store
from socialnav_env.scenes.navigation.navmesh import WALL, Navmesh
from socialnav_env.scenes.navigation.surface import (
    NOWHERE,
    SPOT,
    is_straight_ahead,
    nearest_on_edge,
)

GATE = record_type([("position", "f4", 3), ("polygons", "i4", 2)])
ROUTE = record_type([("length", "f4"), ("bend", "f4", 3), ("beyond_bend", "f4")])  # metres
# Dijkstra's scratch, one for each gate. The `heap` fields, in order, are a binary heap of gates.
SEARCH = record_type([("cost", "f4"), ("polygon", "i4"), ("place", "i4"), ("heap", "i4")])
UNREACHABLE = f32(1e20)  # any length above this
BENDS_TRIED = 4
_UNSEEN = -1
_TIE = f32(1e-4)

Route = tuple[float, Vec, float]  # as ROUTE


class DistanceFields(NamedTuple):
    """A navmesh with its gates, and a geodesic distance field for each set of goals."""

    polygons: NDArray
    patches: NDArray
    gates: NDArray
    routes: NDArray  # field by field, one for each gate
    goals: NDArray  # SPOT, field by field, sorted by polygon
    goal_starts: NDArray[np.int64]  # (fields + 1,)


class Field(NamedTuple):
    """One distance field: a ROUTE for each gate, and its goals as SPOTs."""

    routes: NDArray
    goals: NDArray


def solve_fields_to(
    navmesh: Navmesh,
    goal_sets: Sequence[NDArray],
    spacing: float | None = None,
    corner_gap: float = 0.001,
) -> DistanceFields:
    """Solve a field for each array of SPOTs. Routes pass corners at `corner_gap` metres."""
    polygons = navmesh.polygons.copy()
    gates = _place_gates(spacing or navmesh.gate_spacing, corner_gap, polygons)
    goals = np.frombuffer(b"".join(each.tobytes() for each in goal_sets), SPOT)
    owners = np.arange(len(goal_sets)).repeat([len(each) for each in goal_sets])
    order = np.lexsort((goals["polygon"], owners))
    order = order[goals["polygon"][order] != NOWHERE]
    fields = DistanceFields(
        polygons,
        navmesh.patches,
        gates,
        np.zeros(len(goal_sets) * len(gates), ROUTE),
        goals.take(order),
        np.searchsorted(owners[order], np.arange(len(goal_sets) + 1)).astype(np.int64),
    )
    _solve_fields(fields, np.zeros(len(gates), SEARCH))
    return fields


def _place_gates(spacing: float, corner_gap: float, polygons_out: NDArray) -> NDArray:
    neighbours, corners = polygons_out["neighbours"], polygons_out["corners"]
    near, edges = np.nonzero(neighbours > np.arange(len(neighbours))[:, None])
    far = neighbours[near, edges]
    starts, ends = corners[near, edges], corners[near, edges + 1]
    is_twin = (neighbours[far] == near[:, None]) & (corners[far, :-1] == ends[:, None]).all(axis=2)

    lengths = np.linalg.norm(ends - starts, axis=1).clip(min=1e-6)
    margins = np.minimum(corner_gap / lengths, 0.5)
    counts = np.ceil(lengths * (1 - 2 * margins) / spacing).astype(int) + 1
    stops = np.cumsum(counts)
    ranges = np.stack([stops - counts, stops], axis=1)
    polygons_out["gates"][near, edges] = polygons_out["gates"][far, is_twin.argmax(axis=1)] = ranges

    owner = np.repeat(np.arange(len(counts)), counts)
    steps = (np.arange(len(owner)) - ranges[owner, 0]) / np.maximum(counts[owner] - 1, 1)
    shares = margins[owner] + steps * (1 - 2 * margins[owner])
    gates = np.zeros(len(owner), GATE)
    gates["position"] = starts[owner] + shares[:, None] * (ends - starts)[owner]
    gates["polygons"] = np.stack([near, far], axis=1)[owner]
    return gates


@inlined
def field_of(fields: DistanceFields, index: int) -> Field:
    count = len(fields.gates)
    goals = fields.goals[fields.goal_starts[index] : fields.goal_starts[index + 1]]
    return Field(fields.routes[index * count : (index + 1) * count], goals)


@portable
def _nearest_goal(goals: NDArray, polygon: int, point: Vec) -> Route:
    """The straight way to the nearest goal that lies in `polygon`."""
    start, stop = 0, len(goals)
    while start < stop:
        middle = (start + stop) // 2
        start, stop = (middle + 1, stop) if goals[middle].polygon < polygon else (start, middle)
    length, nearest = FAR, point
    for goal in goals[start:]:
        if goal.polygon != polygon:
            break
        if distance(point, load(goal.position)) < length:
            length, nearest = distance(point, load(goal.position)), load(goal.position)
    return length, nearest, ZERO


@portable
def _route_within(polygons: NDArray, gates: NDArray, field: Field, index: int, point: Vec) -> Route:
    polygon = polygons[index]
    best = _nearest_goal(field.goals, index, point)
    through, way = best[0], NOWHERE
    promised, shortcut = FAR, NOWHERE
    for edge in range(polygon.count):
        for gate in range(i64(polygon.gates[edge, 0]), i64(polygon.gates[edge, 1])):
            route = field.routes[unsigned(gate)]
            length = distance(point, load(gates[unsigned(gate)].position)) + route.length
            through, way = select(length < through, (length, gate), (through, way))
            length = distance(point, load(route.bend)) + route.beyond_bend
            promised, shortcut = select(length < promised, (length, gate), (promised, shortcut))
    if way != NOWHERE:
        best = through, load(gates[way].position), field.routes[way].length

    for _ in range(BENDS_TRIED):
        if promised >= min(best[0], UNREACHABLE) + _TIE:
            break
        bend = load(field.routes[shortcut].bend)
        if is_straight_ahead(polygons, index, point, bend):
            return promised, bend, field.routes[shortcut].beyond_bend
        too_short, promised = promised + _TIE, FAR  # skip the bends of this length: all are hidden
        for edge in range(polygon.count):
            for gate in range(i64(polygon.gates[edge, 0]), i64(polygon.gates[edge, 1])):
                route = field.routes[unsigned(gate)]
                length = distance(point, load(route.bend)) + route.beyond_bend
                is_next = (too_short < length) & (length < promised)
                promised, shortcut = select(is_next, (length, gate), (promised, shortcut))
    return best


@portable
def find_route(fields: DistanceFields, field: Field, index: int, point: Vec) -> Route:
    """The shortest way to a goal from a point in polygon `index`."""
    best = _route_within(fields.polygons, fields.gates, field, index, point)
    # Goals can be denser than gates, so one just across an edge may be no gate's nearest.
    polygon = fields.polygons[index]
    for edge in range(polygon.count if best[2] == ZERO and len(field.goals) > 1 else 0):
        neighbour = i64(polygon.neighbours[edge])
        gap = ground_distance(point, nearest_on_edge(polygon, edge, point))
        if neighbour != WALL and gap < best[0]:
            across = _nearest_goal(field.goals, neighbour, point)
            if across[0] < best[0] and is_straight_ahead(fields.polygons, index, point, across[1]):
                best = across
    return best


@inlined
def _put(search: NDArray, place: int, gate: int) -> None:
    search[place].heap, search[gate].place = gate, place


@inlined
def _offer(search: NDArray, size: int, gate: int, cost: float, polygon: int) -> int:
    """Queue a gate, or lower its key, if `cost` is an improvement. Returns the heap's size."""
    entry = search[unsigned(gate)]
    if cost >= entry.cost:
        return size
    entry.cost, entry.polygon = cost, polygon
    is_new = entry.place == _UNSEEN
    place = size if is_new else entry.place
    while place and search[search[(place - 1) // 2].heap].cost > cost:
        _put(search, place, search[(place - 1) // 2].heap)
        place = (place - 1) // 2
    _put(search, place, gate)
    return size + is_new


@inlined
def _pop(search: NDArray, size_after: int) -> int:
    cheapest, last, place = search[0].heap, search[size_after].heap, 0
    while 2 * place + 1 < size_after:
        child = 2 * place + 1
        if child + 1 < size_after:
            child += search[search[child + 1].heap].cost < search[search[child].heap].cost
        if search[search[child].heap].cost >= search[last].cost:
            break
        _put(search, place, search[child].heap)
        place = child
    _put(search, place, last)
    search[cheapest].cost = -FAR  # mark it as settled, so that it is never queued again
    return cheapest


@inlined
def _set_route(route: Route, route_out: Record) -> None:
    route_out.length, route_out.beyond_bend = route[0], route[2]
    store(route_out.bend, route[1])


@portable
def solve_field(polygons: NDArray, gates: NDArray, search: NDArray, field_out: Field) -> None:
    """Fill a field's routes from its goals, by Dijkstra's search with each route pulled taut."""
    size = 0
    for gate in range(len(gates)):
        _set_route((FAR, (ZERO, ZERO, ZERO), FAR), field_out.routes[gate])
        search[gate].cost, search[gate].place = FAR, _UNSEEN
    for gate in range(len(gates)):
        for side in range(2):
            index = i64(gates[gate].polygons[side])
            length = _nearest_goal(field_out.goals, index, load(gates[gate].position))[0]
            size = _offer(search, size, gate, length, index)
    while size:
        size -= 1
        gate = _pop(search, size)
        position, came_from = load(gates[gate].position), i64(search[gate].polygon)
        route = _route_within(polygons, gates, field_out, came_from, position)
        _set_route(route, field_out.routes[gate])
        for index in gates[gate].polygons:
            polygon = polygons[index]
            for edge in range(polygon.count):
                for other in range(i64(polygon.gates[edge, 0]), i64(polygon.gates[edge, 1])):
                    cost = route[0] + distance(position, load(gates[unsigned(other)].position))
                    size = _offer(search, size, other, cost, index)


@compiled
def _solve_fields(fields: DistanceFields, search: NDArray) -> None:
    for index in range(len(fields.goal_starts) - 1):
        solve_field(fields.polygons, fields.gates, search, field_of(fields, index))


def geodesic_distances(
    fields: DistanceFields, numbers: NDArray, spots: NDArray
) -> NDArray[np.float32]:
    """The distance in metres from each SPOT to its field's nearest goal; inf if unreachable."""
    lengths = np.full(len(spots), FAR, np.float32)
    _measure(fields, numbers.astype(np.int64), np.ascontiguousarray(spots), lengths)
    return np.where(lengths < UNREACHABLE, lengths, np.inf)


@compiled
def _measure(
    fields: DistanceFields, numbers: NDArray, spots: NDArray, lengths_out: NDArray
) -> None:
    for index, spot in enumerate(spots):
        if spot.polygon != NOWHERE:
            field, polygon = field_of(fields, numbers[index]), i64(spot.polygon)
            lengths_out[index] = find_route(fields, field, polygon, load(spot.position))[0]
