"""A bounding volume hierarchy, which lets a renderer skip whatever is out of sight."""

import numpy as np
from numpy.typing import NDArray

from socialnav_env.runtime.disk_cache import Arrays, array_digest, cached_arrays
from socialnav_env.runtime.intrinsics import STACK_DEPTH
from socialnav_env.runtime.jit import FAR, HALF, ONE, Record, compiled, f32, inlined
from socialnav_env.runtime.kernel_cache import source_digest
from socialnav_env.runtime.records import record_type
from socialnav_env.runtime.vectors import Vec, add, load, store, sub

# Children per node, and triangles per leaf. Shorter loops are not vectorised.
BRANCHES = 16
NODE = record_type(
    [
        ("centres", "f4", (3, BRANCHES)),
        ("extents", "f4", (3, BRANCHES)),  # half of each box's size; negative for an unused one
        ("children", "i4", BRANCHES),  # a node's index, or a leaf's with its bits inverted
    ]
)
BINS = 8
CACHED_TRIANGLES = 100_000  # a mesh this large has its hierarchy kept on disk
_MAX_DEPTH = STACK_DEPTH - 1  # of the binary tree
_HALVING_DEPTH = _MAX_DEPTH - 25  # median splits from here fit any mesh within _MAX_DEPTH
MAX_PENDING = _MAX_DEPTH * BRANCHES  # the size of a traversal's stack

Box = tuple[Vec, Vec]  # lowest and highest corner
_EMPTY = ((FAR, FAR, FAR), (-FAR, -FAR, -FAR))
_BOX = record_type([("low", "f4", 3), ("high", "f4", 3), ("count", "i4"), ("cost", "f4")])
# A node of the binary tree that is built first. `left` is 0 in a leaf; the right child follows it.
_FORK = record_type(
    [("low", "f4", 3), ("high", "f4", 3), *((n, "i4") for n in ("first", "count", "left", "depth"))]
)


def build_binary_tree(
    corners: NDArray[np.float32], leaf_size: int, tries_every_axis: bool
) -> tuple[NDArray, NDArray[np.int32]]:
    """The binary nodes (forks), root first, and the triangle order that their ranges index."""
    a, b, c = corners.transpose(1, 0, 2)
    boxes = np.empty(len(corners), _BOX)
    boxes["low"] = np.minimum(np.minimum(a, b), c)
    boxes["high"] = np.maximum(np.maximum(a, b), c)
    order, forks = np.arange(len(corners), dtype=np.int32), np.zeros(2 * len(corners), _FORK)
    count = _grow(boxes, leaf_size, tries_every_axis, np.empty(BINS, _BOX), order, forks)
    return forks[:count], order


def build_bvh(corners: NDArray[np.float32]) -> tuple[NDArray, NDArray[np.int32]]:
    """The nodes, root first, and each leaf's triangles, (leaves, BRANCHES), padded with -1."""
    if len(corners) < CACHED_TRIANGLES:
        found = _build_bvh(corners)
    else:
        recipe = f"bvh {source_digest(__name__)} {array_digest(corners)}"
        found = cached_arrays(recipe, (), lambda: _build_bvh(corners))
    return found["nodes"].view(NODE), found["leaves"]  # a file does not say that it is aligned


def _build_bvh(corners: NDArray[np.float32]) -> Arrays:
    forks, order = build_binary_tree(corners, BRANCHES, tries_every_axis=False)
    leaf_count = (len(forks) + 1) // 2
    nodes, leaves = np.zeros(leaf_count, NODE), np.full((leaf_count, BRANCHES), -1, np.int32)
    return {"nodes": nodes[: _widen(forks, order, nodes, leaves)].copy(), "leaves": leaves}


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
def _cost(box: Box, triangles: int, leaf_size: int) -> float:
    """The surface area heuristic. A leaf costs the same however few triangles it holds."""
    return _surface(box) * f32((triangles + leaf_size - 1) // leaf_size)


@inlined
def _bin_of(box: Record, axis: int, centres: Box) -> int:
    start = centres[0][axis]
    bins_per_unit = f32(BINS) / max(centres[1][axis] - start, f32(1e-9))
    return min(int((box.low[axis] + box.high[axis] - start) * bins_per_unit), BINS - 1)


@inlined
def _best_split(
    boxes: NDArray, members: NDArray, axis: int, centres: Box, leaf_size: int, bins: NDArray
) -> tuple[float, int]:
    """The least cost of a split along an axis, and the first bin of its second part."""
    for bin_ in bins:
        store(bin_.low, _EMPTY[0])
        store(bin_.high, _EMPTY[1])
        bin_.count = 0
    for triangle in members:
        bin_ = bins[_bin_of(boxes[triangle], axis, centres)]
        low, high = _union(_box(bin_), _box(boxes[triangle]))
        store(bin_.low, low)
        store(bin_.high, high)
        bin_.count += 1

    box, count = _EMPTY, 0
    for bin_ in bins:
        box, count = _union(box, _box(bin_)), count + bin_.count
        bin_.cost = _cost(box, count, leaf_size)
    box, count, best_cost, best_bin = _EMPTY, 0, FAR, 0
    for index in range(BINS - 1, 0, -1):
        box, count = _union(box, _box(bins[index])), count + bins[index].count
        cost = bins[index - 1].cost + _cost(box, count, leaf_size)
        if count and cost < best_cost:
            best_cost, best_bin = cost, index
    return best_cost, best_bin


@inlined
def _partition(
    boxes: NDArray,
    centres: Box,
    leaf_size: int,
    tries_every_axis: bool,
    bins: NDArray,
    order_out: NDArray,
) -> int:
    """Split along the best axis, or else the widest. Returns the first part's size."""
    spread = sub(centres[1], centres[0])
    widest = 0 if spread[0] >= max(spread[1], spread[2]) else 1 if spread[1] > spread[2] else 2
    best_cost, best_bin, best_axis = FAR, 0, widest
    for axis in range(3):
        if tries_every_axis or axis == widest:
            cost, first_bin = _best_split(boxes, order_out, axis, centres, leaf_size, bins)
            if cost < best_cost:
                best_cost, best_bin, best_axis = cost, first_bin, axis

    size = 0
    for index in range(len(order_out)):
        triangle = order_out[index]
        order_out[index], order_out[size] = order_out[size], triangle
        size += _bin_of(boxes[triangle], best_axis, centres) < best_bin
    return size


@compiled
def _grow(
    boxes: NDArray,
    leaf_size: int,
    tries_every_axis: bool,
    bins: NDArray,
    order_out: NDArray,
    forks_out: NDArray,
) -> int:
    forks_out[0].count = len(boxes)
    index, total = 0, 1
    while index < total:
        fork = forks_out[index]
        members = order_out[fork.first : fork.first + fork.count]
        bounds = centres = _EMPTY
        for triangle in members:
            box = _box(boxes[triangle])
            doubled_centre = add(box[0], box[1])
            bounds, centres = _union(bounds, box), _union(centres, (doubled_centre, doubled_centre))
        store(fork.low, bounds[0])
        store(fork.high, bounds[1])
        if fork.count > leaf_size:
            size = 0
            if fork.depth < _HALVING_DEPTH:
                size = _partition(boxes, centres, leaf_size, tries_every_axis, bins, members)
            if size == 0 or size == fork.count:
                size = fork.count // 2
            left, right = forks_out[total], forks_out[total + 1]
            left.first, left.count = fork.first, size
            right.first, right.count = fork.first + size, fork.count - size
            left.depth = right.depth = fork.depth + 1
            fork.left, total = total, total + 2
        index += 1
    return total


@compiled
def _widen(forks: NDArray, order: NDArray, nodes_out: NDArray, leaves_out: NDArray) -> int:
    """Collapse binary nodes into wide ones. An unfilled node holds its fork as its first child."""
    index, node_count, leaf_count = 0, 1, 0
    while index < node_count:
        node, count = nodes_out[index], 1
        while count < BRANCHES:
            largest, largest_surface = -1, -FAR
            for branch in range(count):
                fork = forks[node.children[branch]]
                if fork.left and _surface(_box(fork)) > largest_surface:
                    largest, largest_surface = branch, _surface(_box(fork))
            if largest < 0:
                break
            left = forks[node.children[largest]].left
            node.children[largest], node.children[count], count = left, left + 1, count + 1

        for branch in range(BRANCHES):
            fork = forks[node.children[branch]]
            for axis in range(3):
                node.centres[axis, branch] = HALF * (fork.high[axis] + fork.low[axis])
                extent = HALF * (fork.high[axis] - fork.low[axis])
                node.extents[axis, branch] = extent if branch < count else -ONE
            if branch < count and fork.left:
                nodes_out[node_count].children[0] = node.children[branch]
                node.children[branch], node_count = node_count, node_count + 1
            elif branch < count:
                for place in range(fork.count):
                    leaves_out[leaf_count, place] = order[fork.first + place]
                node.children[branch], leaf_count = ~leaf_count, leaf_count + 1
        index += 1
    return node_count


@inlined
def box_of(node: Record, branch: int) -> tuple[Vec, Vec]:
    """A child's centre and extent."""
    centres, extents = node.centres, node.extents
    centre = centres[0, branch], centres[1, branch], centres[2, branch]
    return centre, (extents[0, branch], extents[1, branch], extents[2, branch])
