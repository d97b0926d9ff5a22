"""A binary hierarchy with small leaves, and the first triangle that a ray meets in it.

The rasteriser's 16-wide hierarchy suits vector instructions. A GPU thread tests one box at a time.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from socialnav_env.render.bvh import BRANCHES, build_binary_tree
from socialnav_env.runtime.intrinsics import load_four, new_stack, reciprocal
from socialnav_env.runtime.jit import FAR, ONE, ZERO, Record, f32, i32, inlined, unsigned
from socialnav_env.runtime.records import record_type
from socialnav_env.runtime.vectors import Vec, cross, dot, sub

LEAF_SIZE, COUNT_BITS, CATEGORY_BITS = 2, 3, 8
MISS = -1  # in place of a triangle
OVERLAP = f32(5e-5)  # the share by which each triangle grows, so that rounding opens no cracks
_DONE = i32(-(2**31))

# A box is a centre and half its size. A child is a fork's index; or, with its bits inverted, a
# leaf's first triangle above COUNT_BITS and its number of triangles below.
_SIDE = [("centre", "f4", 3), ("child", "i4"), ("extent", "f4", 3), ("unused", "i4")]
FORK = record_type([("sides", record_type(_SIDE), 2)])
TRIANGLE = record_type(
    [
        ("first", "f4", 3),
        ("tag", "u4"),  # its packet × BRANCHES + its branch, then CATEGORY_BITS of its category
        ("to_second", "f4", 3),
        ("instance", "i4"),
        ("to_third", "f4", 3),
        ("least_volume", "f4"),  # that `_meet` accepts: 0, or -FAR if the back is drawn too
    ]
)


class RayTree(NamedTuple):
    forks: NDArray  # root first
    triangles: NDArray  # leaf by leaf


def build_ray_tree(packets: NDArray) -> RayTree:
    """From a model's packets, so that both renderers draw the same triangles."""
    corners = packets["corners"].transpose(0, 3, 1, 2).reshape(-1, 3, 3)
    is_used = np.asarray(corners.any(axis=(1, 2)))
    is_used[0] = True  # a tree needs a triangle, even one with no area
    places = np.flatnonzero(is_used)
    nodes, order = build_binary_tree(corners[places], LEAF_SIZE, tries_every_axis=True)
    places, triangles = places[order], np.zeros(len(places), TRIANGLE)
    a, b, c = corners[places].transpose(1, 0, 2)
    triangles["first"], triangles["to_second"], triangles["to_third"] = a, b - a, c - a
    rows = np.divmod(places, BRANCHES)
    triangles["tag"] = places << CATEGORY_BITS | packets["categories"][rows]
    triangles["instance"] = packets["instances"][rows]
    triangles["least_volume"] = np.where(packets["is_two_sided"][rows], -FAR, 0)
    return RayTree(_pair_up(nodes), triangles)


def _pair_up(nodes: NDArray) -> NDArray:
    """Siblings are next to each other after the root, so each pair is a FORK as it stands."""
    nodes = nodes[1:] if len(nodes) > 1 else nodes.repeat(2)
    sides = np.zeros(len(nodes), FORK["sides"].base)
    low, high = nodes["low"], nodes["high"]
    margin = 1e-5 + 1e-6 * max(np.abs(low).max(), np.abs(high).max())  # metres, for rounding
    sides["centre"], sides["extent"] = (high + low) / 2, (high - low) / 2 + margin
    leaves = ~(nodes["first"] << COUNT_BITS | nodes["count"])
    sides["child"] = np.where(nodes["left"] > 0, nodes["left"] // 2, leaves)
    return sides.view(FORK)


@inlined
def _inverse(value: float) -> float:
    return reciprocal(math.copysign(max(abs(value), f32(1e-12)), value))


@inlined
def _enter(
    fork: Record, side: int, inverse: Vec, start: Vec, far: float
) -> tuple[bool, float, int]:
    """Whether a ray meets one side's box before `far`, when it does, and the side's child."""
    centre, extent = load_four(fork, 2 * side), load_four(fork, 2 * side + 1)
    x = centre[0] * inverse[0] - start[0]
    y = centre[1] * inverse[1] - start[1]
    z = centre[2] * inverse[2] - start[2]
    a, b, c = extent[0] * abs(inverse[0]), extent[1] * abs(inverse[1]), extent[2] * abs(inverse[2])
    # Two arguments at a time, which is one instruction.
    enters = max(max(x - a, y - b), max(z - c, ZERO))
    leaves = min(min(x + a, y + b), min(z + c, far))
    return enters <= leaves, enters, np.float32(centre[3]).view(np.int32)  # type: ignore[return-value]


@inlined
def corners_of(triangle: Record) -> tuple[Vec, Vec, Vec]:
    """`first`, `to_second` and `to_third`."""
    return load_four(triangle, 0)[:3], load_four(triangle, 1)[:3], load_four(triangle, 2)[:3]


@inlined
def place_and_category(triangle: Record) -> tuple[int, int]:
    return i32(triangle.tag >> CATEGORY_BITS), i32(triangle.tag & (1 << CATEGORY_BITS) - 1)


@inlined
def _meet(triangle: Record, origin: Vec, direction: Vec) -> tuple[bool, float]:
    """Whether a ray's line passes through a side that is drawn, and when (Möller and Trumbore)."""
    first, ab, ac = corners_of(triangle)
    offset, across = sub(origin, first), cross(direction, ac)
    volume, moment = dot(ab, across), cross(offset, ab)
    inverse = ONE / volume
    u, v = dot(offset, across) * inverse, dot(direction, moment) * inverse
    is_drawn = (abs(volume) > f32(1e-20)) & (volume > load_four(triangle, 2)[3])  # least_volume
    is_inside = is_drawn & (min(u, v) >= -OVERLAP) & (u + v <= ONE + OVERLAP)
    return is_inside, dot(ac, moment) * inverse


@inlined
def first_hit(
    forks: NDArray,
    triangles: NDArray,
    model: Record,
    origin: Vec,
    direction: Vec,
    near: float,
    far: float,
) -> tuple[float, int]:
    """How far a ray goes, in lengths of `direction`, and the triangle that it meets, or MISS."""
    inverse = _inverse(direction[0]), _inverse(direction[1]), _inverse(direction[2])
    start = origin[0] * inverse[0], origin[1] * inverse[1], origin[2] * inverse[2]
    first_fork, first_triangle = model.forks, model.triangles
    stack, pending, child, found = new_stack(), i32(1), i32(0), i32(MISS)
    stack[0] = _DONE
    while child != _DONE:
        while child >= 0:
            fork = forks[unsigned(first_fork + child)]
            meets_left, left_at, left = _enter(fork, 0, inverse, start, far)
            meets_right, right_at, right = _enter(fork, 1, inverse, start, far)
            is_left_first = meets_left & ((not meets_right) | (left_at <= right_at))
            child = left if is_left_first else right
            if meets_left & meets_right:
                stack[pending], pending = right if is_left_first else left, i32(pending + 1)
            elif not (meets_left | meets_right):
                pending = i32(pending - 1)
                child = stack[pending]
        if child != _DONE:
            index = i32(first_triangle + (i32(~child) >> COUNT_BITS))
            stop = i32(index + (i32(~child) & (1 << COUNT_BITS) - 1))
            while index < stop:
                is_inside, at = _meet(triangles[unsigned(index)], origin, direction)
                if is_inside & (near <= at) & (at < far):
                    far, found = at, index
                index = i32(index + 1)
            pending = i32(pending - 1)
            child = stack[pending]
    return far, found
