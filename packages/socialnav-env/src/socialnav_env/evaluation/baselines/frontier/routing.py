"""The cost-to-go near the robot: to the goal if it is known, or else to a frontier."""

import math
from typing import NamedTuple

from numpy.typing import NDArray

from socialnav_env.evaluation.baselines.frontier.mapping import (
    ARRIVAL,
    BLOCKED,
    CELL_M,
    HINT,
    LANE,
    LEAD,
    SEEN,
    SHUT,
    SIDE,
    TIGHT,
    place_of,
)
from socialnav_env.evaluation.baselines.frontier.tracking import length
from socialnav_env.runtime.heap import pop, push
from socialnav_env.runtime.jit import FAR, HALF, ONE, ZERO, f32, i64, inlined, portable

# Costs are in metres.
EXPLORING = f32(40)  # added to frontiers, so that any route to the goal is cheaper
TOWARDS_LEAD = f32(20)
SMALL_FRONTIER = f32(14)  # for a frontier with no unseen space behind it; 0 for a wide open one
TIGHT_FACTOR, UNSEEN_FACTOR, LANE_FACTOR, BLOCKED_FACTOR = f32(2.5), f32(2), f32(2), f32(40)
HINTED = f32(5)  # the discount for a frontier near an object that occurs with the goal
SPARE = f32(3)  # solved beyond the robot's own cost, to cover cells that it may dodge to
PROBE = 12  # the radius in cells around a frontier in which unseen space is measured
MARGIN = 3  # cells beyond the bounds that are solved
DIAGONAL = f32(2**0.5)


class Guide(NamedTuple):
    """With `is_semantic`, costs come by fast marching, and a long-term goal replaces the hints."""

    is_semantic: bool
    goal: complex
    pull: float  # the cost of each metre from a frontier straight on to it


@inlined
def _is_open(flags: int) -> bool:
    return flags & (SEEN | BLOCKED) == SEEN


@inlined
def unseen_share(grid: NDArray, cell: int) -> float:
    """The share of eight rays from the cell that passes through unseen space, from 0 to 1."""
    count = 0
    for way in (1, -1, SIDE, -SIDE, SIDE + 1, SIDE - 1, 1 - SIDE, -1 - SIDE):
        for step in range(1, PROBE + 1):
            flags = grid[cell + step * way]
            if flags & BLOCKED:
                break
            count += not flags & SEEN
    return min(f32(count) / f32(3 * PROBE), ONE)


@inlined
def is_frontier(grid: NDArray, cell: int) -> bool:
    if grid[cell] & (SEEN | BLOCKED | SHUT):
        return False
    beside = _is_open(grid[cell + 1]) or _is_open(grid[cell - 1])
    return beside or _is_open(grid[cell + SIDE]) or _is_open(grid[cell - SIDE])


@inlined
def _start_cost(grid: NDArray, cell: int, explores: bool, guide: Guide) -> float:
    flags = grid[cell]
    if flags & (ARRIVAL | BLOCKED) == ARRIVAL:
        return ZERO
    if not (explores and is_frontier(grid, cell)):
        return FAR
    if flags & LEAD:
        return TOWARDS_LEAD
    bonus = HINTED if flags & HINT else ZERO
    if guide.is_semantic:
        bonus = -guide.pull * length(guide.goal - place_of(cell))
    return EXPLORING - bonus + SMALL_FRONTIER * (ONE - unseen_share(grid, cell))


@inlined
def _crossing_cost(flags: int) -> float:
    step = CELL_M * (BLOCKED_FACTOR if flags & BLOCKED else TIGHT_FACTOR if flags & TIGHT else ONE)
    return step * (
        (ONE if flags & SEEN else UNSEEN_FACTOR) * (LANE_FACTOR if flags & LANE else ONE)
    )


@inlined
def _eikonal(costs: NDArray, cell: int, settled: float, step: float) -> float:
    """Sethian's update of a cell, from those of its neighbours that cost at most `settled`."""
    a, b = min(costs[cell - 1], costs[cell + 1]), min(costs[cell - SIDE], costs[cell + SIDE])
    if max(a, b) > settled or abs(a - b) >= step:
        return min(a, b) + step
    return HALF * (a + b + math.sqrt(f32(2) * step * step - (a - b) * (a - b)))


@inlined
def clear_costs(bounds: NDArray, reach: int, costs_out: NDArray) -> None:
    spare = MARGIN + reach
    for row in range(max(bounds[0] - spare, 0), min(bounds[1] + spare + 1, SIDE)):
        for column in range(max(bounds[2] - spare, 0), min(bounds[3] + spare + 1, SIDE)):
            costs_out[row * SIDE + column] = FAR


@portable
def spread(
    grid: NDArray,
    bounds: NDArray,
    last: int,
    explores: bool,
    marches: bool,
    heap: NDArray,
    size: int,
    costs: NDArray,
) -> None:
    """Dijkstra's search, or fast marching, from the heap. It stops soon after the cell `last`."""
    top, bottom = bounds[0] - MARGIN, bounds[1] + MARGIN
    left, right = bounds[2] - MARGIN, bounds[3] + MARGIN
    while size:
        size -= 1
        cost, cell = pop(heap, size)
        if cost > costs[last] + SPARE:
            break
        if cost > costs[cell] or not (top < cell // SIDE < bottom and left < cell % SIDE < right):
            continue
        step = _crossing_cost(grid[cell])
        for number, way in enumerate((1, -1, SIDE, -SIDE, SIDE + 1, SIDE - 1, 1 - SIDE, -1 - SIDE)):
            total, other = cost + (step if number < 4 else DIAGONAL * step), cell + way
            if marches and number == 4:
                break
            if costs[other] <= cost:
                continue
            if marches:
                total = _eikonal(costs, other, cost, _crossing_cost(grid[other]))
            # Only routes to the goal may cross unseen space; frontiers lie at its edge.
            may_enter = grid[other] & SEEN or cost < TOWARDS_LEAD or not explores
            if total < costs[other] and may_enter:
                costs[other] = total
                size = push(heap, size, total, other)


@portable
def solve(
    grid: NDArray,
    bounds: NDArray,
    robot: int,
    reach: int,
    explores: bool,
    guide: Guide,
    heap: NDArray,
    costs_out: NDArray,
) -> None:
    """From every target at once. Only the costs within `reach` cells of the robot may be read.

    Unless it `explores`, frontiers are not targets, and the route to the goal may cross any amount
    of unseen space.
    """
    size = i64(0)
    clear_costs(bounds, reach, costs_out)
    for row in range(bounds[0] - MARGIN + 1, bounds[1] + MARGIN):
        for cell in range(row * SIDE + bounds[2] - MARGIN + 1, row * SIDE + bounds[3] + MARGIN):
            costs_out[cell] = _start_cost(grid, cell, explores, guide)
            if costs_out[cell] < FAR:
                size = push(heap, size, costs_out[cell], cell)
    spread(grid, bounds, robot, explores, guide.is_semantic, heap, size, costs_out)
