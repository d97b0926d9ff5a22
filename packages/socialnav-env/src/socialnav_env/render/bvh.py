"""A bounding volume hierarchy, which lets the rasteriser skip whatever is out of sight."""

import numpy as np
from numpy.typing import NDArray

from socialnav_env.runtime.jit import FAR, HALF, ZERO, Record, compiled, f32, inlined
from socialnav_env.runtime.vectors import Vec, add, load, scale, store, sub

NODE = np.dtype(
    [
        ("centre", "f4", 3),
        ("extent", "f4", 3),  # half the box's size
        ("first", "i4"),  # a leaf's first triangle, or the first of two adjacent children
        ("count", "i4"),  # a leaf's triangles; 0 for a parent
    ]
)
MAX_DEPTH = 64
LEAF_TRIANGLES = 12
BINS = 8
_HALVING_DEPTH = MAX_DEPTH - 26  # halving from here on fits any mesh within MAX_DEPTH

Box = tuple[Vec, Vec]  # lowest and highest corner
_EMPTY = ((FAR, FAR, FAR), (-FAR, -FAR, -FAR))
_BOX = np.dtype([("low", "f4", 3), ("high", "f4", 3), ("count", "i4"), ("cost", "f4")])


def build_bvh(corners: NDArray[np.float32]) -> tuple[NDArray, NDArray[np.int32]]:
    """The nodes, root first, and the order in which the leaves list the triangles."""
    a, b, c = corners.transpose(1, 0, 2)
    boxes = np.empty(len(corners), _BOX)
    boxes["low"] = np.minimum(np.minimum(a, b), c)
    boxes["high"] = np.maximum(np.maximum(a, b), c)
    order = np.arange(len(corners), dtype=np.int32)
    nodes = np.zeros(2 * len(corners), NODE)
    count = _grow(boxes, np.empty(BINS, _BOX), np.zeros(len(nodes), np.uint8), order, nodes)
    return nodes[:count].copy(), order


@inlined
def _union(a: Box, b: Box) -> Box:
    low = min(a[0][0], b[0][0]), min(a[0][1], b[0][1]), min(a[0][2], b[0][2])
    high = max(a[1][0], b[1][0]), max(a[1][1], b[1][1]), max(a[1][2], b[1][2])
    return low, high


@inlined
def _box(record: Record) -> Box:
    return load(record.low), load(record.high)


@inlined
def _surface(box: Box) -> float:
    x, y, z = sub(box[1], box[0])
    return x * y + y * z + z * x


@inlined
def _bin_of(box: Record, axis: int, start: float, bins_per_unit: float) -> int:
    return min(int((box.low[axis] + box.high[axis] - start) * bins_per_unit), BINS - 1)


@inlined
def _partition(boxes: NDArray, centres: Box, bins: NDArray, order_out: NDArray) -> int:
    """Split by the surface area heuristic along the widest axis; return the first part's size."""
    spread = sub(centres[1], centres[0])
    axis = 0 if spread[0] >= max(spread[1], spread[2]) else 1 if spread[1] > spread[2] else 2
    start, bins_per_unit = centres[0][axis], f32(BINS) / max(spread[axis], f32(1e-9))
    for bin_ in bins:
        store(bin_.low, _EMPTY[0])
        store(bin_.high, _EMPTY[1])
        bin_.count = 0
    for triangle in order_out:
        bin_ = bins[_bin_of(boxes[triangle], axis, start, bins_per_unit)]
        low, high = _union(_box(bin_), _box(boxes[triangle]))
        store(bin_.low, low)
        store(bin_.high, high)
        bin_.count += 1

    box, count = _EMPTY, 0
    for bin_ in bins:
        box, count = _union(box, _box(bin_)), count + bin_.count
        bin_.cost = _surface(box) * f32(count)
    box, count, best_cost, best_bin = _EMPTY, 0, FAR, 0
    for index in range(BINS - 1, 0, -1):
        box, count = _union(box, _box(bins[index])), count + bins[index].count
        if count and bins[index - 1].cost + _surface(box) * f32(count) < best_cost:
            best_cost, best_bin = bins[index - 1].cost + _surface(box) * f32(count), index

    size = 0
    for index in range(len(order_out)):
        triangle = order_out[index]
        order_out[index], order_out[size] = order_out[size], triangle
        size += _bin_of(boxes[triangle], axis, start, bins_per_unit) < best_bin
    return size


@compiled
def _grow(
    boxes: NDArray, bins: NDArray, depths: NDArray, order_out: NDArray, nodes_out: NDArray
) -> int:
    nodes_out[0].count = len(boxes)
    index, total = 0, 1
    while index < total:
        node = nodes_out[index]
        members = order_out[node.first : node.first + node.count]
        bounds = centres = _EMPTY
        for triangle in members:
            box = _box(boxes[triangle])
            doubled_centre = add(box[0], box[1])
            bounds, centres = _union(bounds, box), _union(centres, (doubled_centre, doubled_centre))
        store(node.centre, scale(add(bounds[0], bounds[1]), HALF))
        store(node.extent, scale(sub(bounds[1], bounds[0]), HALF))
        if node.count > LEAF_TRIANGLES:
            size = 0
            if depths[index] < _HALVING_DEPTH and _surface(bounds) > ZERO:
                size = _partition(boxes, centres, bins, members)
            if size == 0 or size == node.count:
                size = node.count // 2
            left, right = nodes_out[total], nodes_out[total + 1]
            left.first, left.count = node.first, size
            right.first, right.count = node.first + size, node.count - size
            depths[total] = depths[total + 1] = depths[index] + 1
            node.first, node.count = total, 0
            total += 2
        index += 1
    return total
