"""Lines of sight through a model."""

import math

from numpy.typing import NDArray

from socialnav_env.runtime.jit import HALF, ONE, ZERO, Record, f32, inlined, portable, unsigned
from socialnav_env.runtime.vectors import Vec, add, cross, dot, load, scale, sub


@inlined
def _touches_box(middle: Vec, half: Vec, node: Record) -> bool:
    """The separating axis test of a segment, given by its middle and half its span."""
    x, y, z = load(node.extent)
    offset = sub(middle, load(node.centre))
    reach_x, reach_y, reach_z = abs(half[0]), abs(half[1]), abs(half[2])
    skew, slack = cross(offset, half), f32(1e-5)
    return (
        (abs(offset[0]) <= x + reach_x)
        & (abs(offset[1]) <= y + reach_y)
        & (abs(offset[2]) <= z + reach_z)
        & (abs(skew[0]) <= y * reach_z + z * reach_y + slack)
        & (abs(skew[1]) <= x * reach_z + z * reach_x + slack)
        & (abs(skew[2]) <= x * reach_y + y * reach_x + slack)
    )


@inlined
def _crosses(start: Vec, span: Vec, triangle: Record) -> bool:
    a = load(triangle.a)
    ab, ac, offset = sub(load(triangle.b), a), sub(load(triangle.c), a), sub(start, a)
    normal, moment = cross(ab, ac), cross(offset, span)
    volume = -dot(normal, span)
    sign, size = math.copysign(ONE, volume), abs(volume)
    u, v, t = sign * dot(ac, moment), -sign * dot(ab, moment), sign * dot(normal, offset)
    slack = f32(1e-4) * size
    return (min(u, v) >= -slack) & (u + v <= size + slack) & (t > ZERO) & (t < size - slack)


@portable
def is_hidden(
    nodes: NDArray,
    triangles: NDArray,
    labels: NDArray,
    eye: Vec,
    target: Vec,
    instance: int,
    stack: NDArray,
) -> bool:
    """Whether anything but the object `instance` stands between the eye and the target."""
    span = sub(target, eye)
    half = scale(span, HALF)
    middle = add(eye, half)
    stack[0], pending = 0, 1
    while pending:
        pending -= 1
        node = nodes[unsigned(stack[unsigned(pending)])]
        if not _touches_box(middle, half, node):
            continue
        if node.count == 0:
            stack[unsigned(pending)], stack[unsigned(pending + 1)] = node.first, node.first + 1
            pending += 2
        for index in range(unsigned(node.first), unsigned(node.first + node.count)):
            if labels[index].instance != instance and _crosses(eye, span, triangles[index]):
                return True
    return False
