"""The cost-to-go near the robot: to the goal if it is known, or else to a frontier."""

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
)
from socialnav_env.runtime.heap import pop, push
from socialnav_env.runtime.jit import FAR, ONE, ZERO, f32, i64, inlined, portable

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


@inlined
def _is_open(flags: int) -> bool:
    return flags & (SEEN | BLOCKED) == SEEN


@inlined
def _unseen_share(grid: NDArray, cell: int) -> float:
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
def _start_cost(grid: NDArray, cell: int, explores: bool) -> float:
    flags = grid[cell]
    if flags & (ARRIVAL | BLOCKED) == ARRIVAL:
        return ZERO
    if flags & (SEEN | BLOCKED | SHUT) or not explores:
        return FAR
    for way in (1, -1, SIDE, -SIDE):
        if _is_open(grid[cell + way]):
            if flags & LEAD:
                return TOWARDS_LEAD
            bonus = HINTED if flags & HINT else ZERO
            return EXPLORING - bonus + SMALL_FRONTIER * (ONE - _unseen_share(grid, cell))
    return FAR


@portable
def solve(
    grid: NDArray,
    bounds: NDArray,
    robot: int,
    reach: int,
    explores: bool,
    heap: NDArray,
    costs_out: NDArray,
) -> None:
    """Dijkstra's search from every target at once. It stops soon after it has reached the robot.

    Only the costs within `reach` cells of the robot may be read. Unless it `explores`, frontiers
    are not targets, and the route to the goal may cross any amount of unseen space.
    """
    top, bottom = bounds[0] - MARGIN, bounds[1] + MARGIN
    left, right = bounds[2] - MARGIN, bounds[3] + MARGIN
    size = i64(0)
    for row in range(max(top - reach, 0), min(bottom + reach + 1, SIDE)):
        for column in range(max(left - reach, 0), min(right + reach + 1, SIDE)):
            costs_out[row * SIDE + column] = FAR
    for row in range(top + 1, bottom):
        for cell in range(row * SIDE + left + 1, row * SIDE + right):
            costs_out[cell] = _start_cost(grid, cell, explores)
            if costs_out[cell] < FAR:
                size = push(heap, size, costs_out[cell], cell)
    while size:
        size -= 1
        cost, cell = pop(heap, size)
        if cost > costs_out[robot] + SPARE:
            break
        if cost > costs_out[cell] or not (
            top < cell // SIDE < bottom and left < cell % SIDE < right
        ):
            continue
        flags = grid[cell]
        step = CELL_M * (
            BLOCKED_FACTOR if flags & BLOCKED else TIGHT_FACTOR if flags & TIGHT else ONE
        )
        step *= (ONE if flags & SEEN else UNSEEN_FACTOR) * (LANE_FACTOR if flags & LANE else ONE)
        for number, way in enumerate((1, -1, SIDE, -SIDE, SIDE + 1, SIDE - 1, 1 - SIDE, -1 - SIDE)):
            total, other = cost + (step if number < 4 else DIAGONAL * step), cell + way
            # Only routes to the goal may cross unseen space; frontiers lie at its edge.
            may_enter = grid[other] & SEEN or cost < TOWARDS_LEAD or not explores
            if total < costs_out[other] and may_enter:
                costs_out[other] = total
                size = push(heap, size, total, other)
