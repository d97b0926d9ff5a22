"""An occupancy grid that also marks explored cells and those within reach of the goal."""

import math

import numpy as np
from numpy.typing import NDArray

from socialnav_env.runtime.jit import (
    FAR,
    HALF,
    ONE,
    ZERO,
    Record,
    f32,
    i64,
    inlined,
    portable,
    unsigned,
)
from socialnav_env.runtime.records import record_type
from socialnav_env.runtime.vectors import floor
from socialnav_env.scenes.categories import CATEGORY_IDS, PERSON

CELL_M, SIDE = f32(0.1), 512  # the start is in the middle
BLOCK = 5  # cells along a side of a block, for which categories are kept
BLOCKS = -(-SIDE // BLOCK)
BORDER = 24  # cells at the edge that stay blank, so that no neighbourhood leaves the grid
# A cell's flags, besides SEEN, SOLID, WALL and GOAL:
#   BLOCKED  the robot's centre cannot be here
#   TIGHT    near an obstacle, so avoided
#   SHUT     not worth exploring
#   ARRIVAL  within reach of the goal
#   LEAD     in the direction of a goal that was seen beyond the depth range
#   HINT     near an object that tends to occur with the goal
#   LANE     a person has walked here
#   EMPTY    free when last seen (only without labels)
#   TALL     held something as tall as the camera (only without labels)
SEEN, SOLID, WALL, BLOCKED, TIGHT, SHUT, GOAL, ARRIVAL, LEAD, HINT, LANE, EMPTY, TALL = (
    1 << bit for bit in range(13)
)
REACH_M = float((SIDE // 2 - BORDER - 2) * CELL_M)  # from the middle, along either axis
FILLED = 255  # the label of a pixel whose depth is a guess, which could misplace a goal or a floor
LOWEST_M = f32(0.12)  # the least height of an obstacle, which leaves out rugs and thresholds
TIGHT_M = f32(0.4)  # beyond the robot's hull
ARRIVAL_SHARE = f32(0.8)  # of the distance at which the goal counts as found
FELT_M = f32(0.35)  # the radius around the robot that counts as seen
OVERLOOK_M = f32(0.5)  # a point seen this far above the camera clears the floor below it
HINT_M, LANE_M = f32(1.5), f32(0.4)
WALL_ID = CATEGORY_IDS["wall"]
# Categories that tend to occur together. These are priors, not measurements.
COMPANY = (
    ("toilet", "sink", "shower", "bathtub", "towel"),
    ("bed", "chest_of_drawers", "clothes"),
    ("sofa", "cushion", "tv_monitor", "fireplace", "table", "chair", "plant", "picture"),
    ("counter", "appliances", "cabinet", "stool"),
)

SIGHTING = record_type([("place", "c8"), ("range", "f4")])  # of the nearest person in a column


def tabulate_hints() -> NDArray[np.bool_]:
    """For each goal's `semantic` value, the values that hint at it. The last row is blank."""
    table = np.zeros((len(CATEGORY_IDS) + 1, len(CATEGORY_IDS)), bool)
    for names in COMPANY:
        ids = [CATEGORY_IDS[name] for name in names]
        table[np.ix_(ids, ids)] = True
    return table


@inlined
def cell_of(place: complex) -> int:
    """The flat index of the cell at a position, clamped to the usable grid."""
    row, column = floor(place.real / CELL_M + HALF), floor(place.imag / CELL_M + HALF)
    low, high = BORDER - SIDE // 2, SIDE // 2 - BORDER - 1
    return (min(max(row, low), high) + SIDE // 2) * SIDE + min(max(column, low), high) + SIDE // 2


@inlined
def block_of(cell: int) -> int:
    return cell // SIDE // BLOCK * BLOCKS + cell % SIDE // BLOCK


@inlined
def place_of(cell: int) -> complex:
    return complex(f32(cell // SIDE - SIDE // 2) * CELL_M, f32(cell % SIDE - SIDE // 2) * CELL_M)


@inlined
def cover(cell: int, bounds_out: NDArray) -> None:
    """Grow `bounds_out`, the first and last row and column in use, to include a cell."""
    bounds_out[0] = min(bounds_out[0], cell // SIDE)
    bounds_out[1] = max(bounds_out[1], cell // SIDE)
    bounds_out[2], bounds_out[3] = min(bounds_out[2], cell % SIDE), max(bounds_out[3], cell % SIDE)


@portable
def stamp(place: complex, radius: float, flag: int, grid_out: NDArray) -> None:
    """Set `flag` in every cell within `radius` metres of a position."""
    centre, reach = cell_of(place), min(int(radius / CELL_M) + 1, BORDER)
    for row in range(-reach, reach + 1):
        for cell in range(centre + row * SIDE - reach, centre + row * SIDE + reach + 1):
            offset = place_of(cell) - place
            if offset.real * offset.real + offset.imag * offset.imag <= radius * radius:
                grid_out[cell] |= flag


@inlined
def stamp_obstacle(rules: Record, place: complex, grid_out: NDArray) -> None:
    """Inflate an obstacle point into BLOCKED and TIGHT cells."""
    stamp(place, rules.robot_radius + f32(0.2) * CELL_M, BLOCKED, grid_out)
    stamp(place, rules.robot_radius + TIGHT_M, TIGHT, grid_out)


@inlined
def metres_ahead(rules: Record, reading: float) -> float:
    """Convert a normalised depth reading to metres along the view axis."""
    ahead = rules.min_depth + reading * (rules.max_depth - rules.min_depth)
    return ahead * f32(0.7) if reading == ZERO else ahead  # too near to measure


@inlined
def focal_pixels(rules: Record, width: int) -> float:
    return HALF * f32(width) / math.tan(rules.hfov * f32(math.pi / 360))


@inlined
def slope_of(pixel: int, count: int, focal: float) -> float:
    """Metres to the left for a column, or upwards for a row, per metre ahead."""
    return (HALF * f32(count - 1) - f32(pixel)) / focal


@portable
def _mark_arrivals(rules: Record, goal: complex, eye: complex, grid: NDArray) -> None:
    """Mark ARRIVAL cells: near a goal point, on the side that was seen, with no wall between."""
    reach = min(ARRIVAL_SHARE * rules.view_point_distance, f32(BORDER - 2) * CELL_M)
    back = math.atan2((eye - goal).imag, (eye - goal).real)
    for ray in range(-9, 10):
        angle = back + f32(ray) * f32(0.12)
        way = complex(math.cos(angle), math.sin(angle))
        for step in range(2, int(reach / (HALF * CELL_M)) + 1):
            cell = cell_of(goal + way * (f32(step) * HALF * CELL_M))
            if grid[cell] & WALL and step > 3:
                break
            grid[cell] |= ARRIVAL


@portable
def look(
    rules: Record,
    depth: NDArray,
    labels: NDArray,
    goal: int,
    hints: NDArray,
    eye: complex,
    facing: complex,
    grid: NDArray,
    categories: NDArray,
    bounds: NDArray,
    sightings_out: NDArray,
) -> None:
    """Add a frame's (height, width) images to the grid. `facing` is a unit vector."""
    height, width = depth.shape
    focal = focal_pixels(rules, width)
    stamp(eye, FELT_M, SEEN, grid)
    for column, sighting in enumerate(sightings_out):
        ray = facing * complex(ONE, slope_of(column, width, focal))
        sighting.range, clear = FAR, ZERO
        for row in range(height):
            reading, label = depth[row, column], labels[row, column]
            if label == FILLED:
                continue
            ahead = metres_ahead(rules, reading)
            rise, place = slope_of(row, height, focal) * ahead, eye + ray * ahead
            cell, is_measured = cell_of(place), ZERO < reading < ONE
            if rise < OVERLOOK_M:
                clear = max(clear, ahead)
            if label == PERSON:
                if ahead < sighting.range and reading < ONE:
                    sighting.range, sighting.place = ahead, place
                continue
            is_level = rules.camera_height + rise > LOWEST_M and rise < f32(0.02) * ahead
            if reading == ZERO and row == height // 2:
                stamp(place, FELT_M, SHUT, grid)
            if is_measured and is_level and not grid[cell] & SOLID:
                grid[cell] |= SOLID | SEEN
                stamp_obstacle(rules, place, grid)
            if is_measured and is_level and label == WALL_ID:
                grid[cell] |= WALL
            if is_measured and len(categories):
                categories[block_of(cell)] |= unsigned(1) << unsigned(label)
            if hints[label] and not grid[cell] & HINT:
                stamp(place, HINT_M, HINT, grid)
            if label == goal and reading == ONE:  # beyond the depth range: only a direction
                stamp(place, f32(2) * CELL_M, LEAD, grid)
            elif label == goal and not grid[cell] & GOAL:
                grid[cell] |= GOAL
                _mark_arrivals(rules, place, eye, grid)
        for step in range(i64(clear / (f32(0.6) * CELL_M))):
            grid[cell_of(eye + ray * (f32(step) * f32(0.6) * CELL_M))] |= SEEN
        cover(cell_of(eye + ray * clear), bounds)
    cover(cell_of(eye), bounds)
