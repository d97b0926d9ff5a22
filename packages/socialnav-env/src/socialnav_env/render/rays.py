"""Lines of sight through a model."""

import math

from numpy.typing import NDArray

from socialnav_env.render.bvh import BRANCHES, box_of
from socialnav_env.render.models import corner_of
from socialnav_env.runtime.jit import HALF, ONE, ZERO, Record, f32, i32, inlined, portable, unsigned
from socialnav_env.runtime.vectors import Vec, add, cross, dot, scale, sub


@inlined
def _touches_box(middle: Vec, half: Vec, box: tuple[Vec, Vec]) -> bool:
    """The separating axis test of a segment, given by its middle and half its span."""
    offset, (x, y, z) = sub(middle, box[0]), box[1]
    reach_x, reach_y, reach_z = abs(half[0]), abs(half[1]), abs(half[2])
    skew, slack = cross(offset, half), f32(1e-5)
    return (
        (x >= ZERO)
        & (abs(offset[0]) <= x + reach_x)
        & (abs(offset[1]) <= y + reach_y)
        & (abs(offset[2]) <= z + reach_z)
        & (abs(skew[0]) <= y * reach_z + z * reach_y + slack)
        & (abs(skew[1]) <= x * reach_z + z * reach_x + slack)
        & (abs(skew[2]) <= x * reach_y + y * reach_x + slack)
    )


@inlined
def _crosses(start: Vec, span: Vec, packet: Record, branch: int) -> bool:
    a = corner_of(packet, 0, branch)
    ab, ac = sub(corner_of(packet, 1, branch), a), sub(corner_of(packet, 2, branch), a)
    offset = sub(start, a)
    normal, moment = cross(ab, ac), cross(offset, span)
    volume = -dot(normal, span)
    sign, size = math.copysign(ONE, volume), abs(volume)
    u, v, t = sign * dot(ac, moment), -sign * dot(ab, moment), sign * dot(normal, offset)
    slack = f32(1e-4) * size
    return (min(u, v) >= -slack) & (u + v <= size + slack) & (t > ZERO) & (t < size - slack)


@portable
def is_hidden(
    nodes: NDArray, packets: NDArray, eye: Vec, target: Vec, instance: int, stack: NDArray
) -> bool:
    """Whether anything but the object `instance` stands between the eye and the target."""
    span = sub(target, eye)
    half = scale(span, HALF)
    middle = add(eye, half)
    stack[0], pending = 0, 1
    while pending:
        pending -= 1
        child, hits = stack[unsigned(pending)], i32(0)
        if child < 0:
            packet = packets[unsigned(~child)]
            for branch in range(BRANCHES):
                is_other = packet.instances[branch] != i32(instance)
                hits = i32(hits | (is_other & _crosses(eye, span, packet, branch)))
            if hits:
                return True
            continue
        node = nodes[unsigned(child)]
        for branch in range(BRANCHES):
            hits = i32(hits | (_touches_box(middle, half, box_of(node, branch)) << branch))
        for branch in range(BRANCHES):
            stack[unsigned(pending)] = node.children[branch]
            pending += hits >> branch & 1
    return False
