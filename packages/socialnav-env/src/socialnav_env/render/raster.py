"""Finds the nearest triangle at each pixel.

The hierarchy is walked from near to far, so most of a house is rejected by the box.
"""

import math

from numpy.typing import NDArray

from socialnav_env.render.camera import Camera, aim, project
from socialnav_env.render.canvas import (
    ID_BITS,
    KEYS_PER_INVERSE_METRE,
    NEAR,
    TILE_BITS,
    Canvas,
)
from socialnav_env.render.models import TRIANGLE_BITS, Models
from socialnav_env.runtime.jit import FAR, HALF, ONE, ZERO, Record, f32, inlined, portable, unsigned
from socialnav_env.runtime.vectors import Vec, add, cross, dot, load, scale, sub

OVERLAP = f32(0.002)  # pixels by which each triangle grows, so that rounding opens no cracks
TILE = 1 << TILE_BITS

Bounds = tuple[float, float, float, float]  # left, right, top and bottom, in pixels
_NO_BOUNDS = (FAR, -FAR, FAR, -FAR)


@inlined
def _include(bounds: Bounds, point: Vec) -> Bounds:
    inverse = ONE / point[2]
    x, y = point[0] * inverse, point[1] * inverse
    return min(bounds[0], x), max(bounds[1], x), min(bounds[2], y), max(bounds[3], y)


@inlined
def _include_clipped(bounds: Bounds, start: Vec, end: Vec) -> Bounds:
    """Add an edge's start if it is in front of the camera, and its crossing of the near plane."""
    if start[2] >= NEAR:
        bounds = _include(bounds, start)
    if (start[2] >= NEAR) != (end[2] >= NEAR):
        crossing = add(start, scale(sub(end, start), (NEAR - start[2]) / (end[2] - start[2])))
        bounds = _include(bounds, (crossing[0], crossing[1], NEAR))
    return bounds


@inlined
def _pixel_range(low: float, high: float, size: float) -> tuple[int, int]:
    """The pixels whose centres lie between two coordinates, as a start and a stop."""
    return math.ceil(min(max(low, ZERO), size)), math.floor(max(min(high, size - ONE), -ONE)) + 1


@inlined
def _pixels(bounds: Bounds, camera: Camera) -> tuple[int, int, int, int]:
    left, right = _pixel_range(bounds[0] - OVERLAP, bounds[1] + OVERLAP, f32(camera.width))
    top, bottom = _pixel_range(bounds[2] - OVERLAP, bounds[3] + OVERLAP, f32(camera.height))
    return left, right, top, bottom


@inlined
def _edge_limits(start: Vec, end: Vec) -> Bounds:
    """An edge as x ≥ slope·y + offset and x ≤ slope·y + offset. One of the two always holds."""
    per_x, per_y, offset = cross(sub(end, start), start)
    offset += OVERLAP * (abs(per_x) + abs(per_y))
    limits_left = per_x >= ZERO
    inverse = ONE / max(abs(per_x), f32(1e-7) * abs(per_y) + f32(1e-20))
    slope, offset = per_y * inverse, offset * inverse
    return (
        -slope if limits_left else ZERO,
        -offset if limits_left else -FAR,
        ZERO if limits_left else slope,
        FAR if limits_left else offset,
    )


@inlined
def _fill_triangle(camera: Camera, a: Vec, b: Vec, c: Vec, id_: int, keys_out: NDArray) -> None:
    if min(a[2], b[2], c[2]) >= NEAR:
        bounds = _include(_include(_include(_NO_BOUNDS, a), b), c)
    else:
        bounds = _include_clipped(_include_clipped(_include_clipped(_NO_BOUNDS, a, b), b, c), c, a)
    left, right, top, bottom = _pixels(bounds, camera)
    if (left >= right) | (top >= bottom):
        return

    normal = cross(sub(b, a), sub(c, a))
    volume = dot(normal, a)
    if volume >= ZERO:
        return
    per_x, per_y, offset = scale(normal, KEYS_PER_INVERSE_METRE / volume)
    key_per_x = int(per_x + math.copysign(HALF, per_x)) << ID_BITS
    ab, bc, ca = _edge_limits(a, b), _edge_limits(b, c), _edge_limits(c, a)
    first_x, last_x = f32(left), f32(right - 1)
    for row in range(top, bottom):
        y = f32(row)
        low = max(max(ab[0] * y + ab[1], bc[0] * y + bc[1]), max(ca[0] * y + ca[1], first_x))
        high = min(min(ab[2] * y + ab[3], bc[2] * y + bc[3]), min(ca[2] * y + ca[3], last_x))
        start, stop = _pixel_range(low, high, f32(camera.width))
        key = int(per_x * f32(start) + per_y * y + offset) << ID_BITS | id_
        row_start = row * camera.width
        for pixel in range(unsigned(row_start + start), unsigned(row_start + stop)):
            keys_out[pixel] = max(keys_out[pixel], key)
            key += key_per_x


@inlined
def _reach(direction: Vec, extent: Vec) -> float:
    """How far a box reaches from its centre along a direction."""
    return dot((abs(direction[0]), abs(direction[1]), abs(direction[2])), extent)


@inlined
def _is_outside(plane: Vec, centre: Vec, extent: Vec) -> bool:
    return dot(plane, centre) + _reach(plane, extent) < ZERO


@inlined
def _shows_through(camera: Camera, bounds: Bounds, key: int, canvas: Canvas) -> bool:
    """Whether any pixel within the bounds holds something farther than `key`."""
    left, right, top, bottom = _pixels(bounds, camera)
    if (left >= right) | (top >= bottom):
        return False
    tiles_across = (camera.width >> TILE_BITS) + 1
    for tile_y in range(top >> TILE_BITS, ((bottom - 1) >> TILE_BITS) + 1):
        y0, y1 = max(top, tile_y * TILE), min(bottom, tile_y * TILE + TILE)
        for tile_x in range(left >> TILE_BITS, ((right - 1) >> TILE_BITS) + 1):
            tile = unsigned(tile_y * tiles_across + tile_x)
            if canvas.tile_keys[tile] >= key:
                continue
            x0, x1 = max(left, tile_x * TILE), min(right, tile_x * TILE + TILE)
            farthest = canvas.keys[unsigned(y0 * camera.width + x0)]
            for y in range(y0, y1):
                if farthest < key:
                    return True
                # Always a tile's width, repeating the last pixel, so that the loop unrolls.
                for step in range(TILE):
                    pixel = unsigned(y * camera.width + min(x0 + step, x1 - 1))
                    farthest = min(farthest, canvas.keys[pixel])
            if farthest < key:
                return True
            if (x1 - x0) * (y1 - y0) == TILE * TILE:
                canvas.tile_keys[tile] = farthest
    return False


@inlined
def _may_be_seen(camera: Camera, view: Record, node: Record, canvas: Canvas) -> bool:
    centre, extent = sub(load(node.centre), load(view.eye)), load(node.extent)
    x, y, w = load(view.x), load(view.y), load(view.w)
    depth, reach = dot(w, centre), _reach(w, extent)
    if (
        (depth + reach < NEAR)
        | _is_outside(add(x, w), centre, extent)
        | _is_outside(sub(scale(w, f32(camera.width)), x), centre, extent)
        | _is_outside(add(y, w), centre, extent)
        | _is_outside(sub(scale(w, f32(camera.height)), y), centre, extent)
    ):
        return False
    if depth - reach < NEAR:
        return True
    middle = project(view, centre)
    across = scale((x[0], y[0], w[0]), extent[0])
    up = scale((x[1], y[1], w[1]), extent[1])
    along = scale((x[2], y[2], w[2]), extent[2])
    bounds = _NO_BOUNDS
    for face in (add(middle, across), sub(middle, across)):
        for edge in (add(face, up), sub(face, up)):
            bounds = _include(_include(bounds, add(edge, along)), sub(edge, along))
    nearest_key = int(KEYS_PER_INVERSE_METRE / (depth - reach)) << ID_BITS
    return _shows_through(camera, bounds, nearest_key, canvas)


@inlined
def _gap(eye: Vec, node: Record) -> float:
    """A measure of the distance to a box, in which its centre breaks ties."""
    offset = sub(load(node.centre), eye)
    x = max(abs(offset[0]) - node.extent[0], ZERO)
    y = max(abs(offset[1]) - node.extent[1], ZERO)
    z = max(abs(offset[2]) - node.extent[2], ZERO)
    return x * x + y * y + z * z + f32(1e-3) * dot(offset, offset)


@portable
def clear(canvas: Canvas) -> None:
    for pixel in range(len(canvas.keys)):
        canvas.keys[pixel] = 0
    for tile in range(len(canvas.tile_keys)):
        canvas.tile_keys[tile] = 0


@portable
def draw_model(
    models: Models,
    model: Record,
    position: Vec,
    yaw: float,
    camera: Camera,
    view_index: int,
    canvas: Canvas,
) -> None:
    """Add a placed model to the canvas. Each model in a frame needs its own `view_index`."""
    view = canvas.views[view_index]
    aim(camera, model, position, yaw, view)
    nodes, triangles = models.nodes[model.nodes :], models.triangles[model.triangles :]
    eye, stack = load(view.eye), canvas.stack
    stack[0], pending = 0, 1
    while pending:
        pending -= 1
        node = nodes[unsigned(stack[unsigned(pending)])]
        if not _may_be_seen(camera, view, node, canvas):
            continue
        first = node.first
        if node.count == 0:
            swap = _gap(eye, nodes[unsigned(first + 1)]) < _gap(eye, nodes[unsigned(first)])
            stack[unsigned(pending)] = first + 1 - swap
            stack[unsigned(pending + 1)] = first + swap
            pending += 2
        for index in range(first, first + node.count):
            triangle = triangles[unsigned(index)]
            a = sub(load(triangle.a), eye)
            b = sub(load(triangle.b), eye)
            c = sub(load(triangle.c), eye)
            if dot(cross(sub(b, a), sub(c, a)), a) < ZERO:
                a, b, c = project(view, a), project(view, b), project(view, c)
                id_ = (view_index << TRIANGLE_BITS) + index + 1
                _fill_triangle(camera, a, b, c, id_, canvas.keys)
