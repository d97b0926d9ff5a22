"""Screen-space bounds of boxes and triangles, computed for one node or packet at a time."""

from socialnav_env.render.bvh import BRANCHES, box_of
from socialnav_env.render.camera import Camera, Projection, project
from socialnav_env.render.canvas import NEAR
from socialnav_env.render.models import corner_of
from socialnav_env.runtime.jit import FAR, ONE, ZERO, Record, f32, i32, inlined, portable, unsigned
from socialnav_env.runtime.vectors import Vec, add, cross, dot, floor, scale, sub

OVERLAP = f32(0.001)  # pixels by which each triangle grows, so that rounding opens no cracks

Bounds = tuple[float, float, float, float]  # left, right, top and bottom, in pixels
_NO_BOUNDS = (FAR, -FAR, FAR, -FAR)


@inlined
def _include(bounds: Bounds, point: Vec, counts: bool) -> Bounds:
    inverse = ONE / max(point[2], NEAR)
    x, y = point[0] * inverse, point[1] * inverse
    return (
        min(bounds[0], x if counts else FAR),
        max(bounds[1], x if counts else -FAR),
        min(bounds[2], y if counts else FAR),
        max(bounds[3], y if counts else -FAR),
    )


@inlined
def _include_edge(bounds: Bounds, start: Vec, end: Vec) -> Bounds:
    """Add an edge's start if it is in front of the camera, and its crossing of the near plane."""
    crosses = (start[2] >= NEAR) != (end[2] >= NEAR)
    share = (NEAR - start[2]) / (end[2] - start[2] if crosses else ONE)
    x, y, _ = add(start, scale(sub(end, start), share))
    return _include(_include(bounds, start, start[2] >= NEAR), (x, y, NEAR), crosses)


@inlined
def _pixel_range(low: float, high: float, size: int) -> tuple[int, int]:
    """The first and last pixel whose centre lies between two coordinates."""
    last = f32(size - 1)
    low, high = min(max(low - OVERLAP, ZERO), last + ONE), max(min(high + OVERLAP, last), -ONE)
    return i32(-floor(-low)), floor(high)


@inlined
def _set_footprint(
    camera: Camera, bounds: Bounds, depth: float, is_seen: bool, branch: int, bundle_out: Record
) -> None:
    left, right = _pixel_range(bounds[0], bounds[1], camera.width)
    top, bottom = _pixel_range(bounds[2], bounds[3], camera.height)
    bundle_out.left[branch], bundle_out.right[branch] = left, right
    bundle_out.top[branch], bundle_out.bottom[branch] = top, bottom
    bundle_out.nearest[branch] = ONE / max(depth, NEAR)
    bundle_out.survivors[branch] = is_seen & (left <= right) & (top <= bottom)


@inlined
def _list_survivors(bundle: Record) -> int:
    """Turn the flags in `survivors` into a list of branches, and return its length."""
    count = 0
    for branch in range(BRANCHES):
        survives, bundle.survivors[unsigned(count)] = bundle.survivors[branch], branch
        count += survives
    return count


@inlined
def _reach(direction: Vec, extent: Vec) -> float:
    """How far a box reaches from its centre along a direction."""
    return dot((abs(direction[0]), abs(direction[1]), abs(direction[2])), extent)


@inlined
def _is_within(plane: Vec, centre: Vec, extent: Vec) -> bool:
    return dot(plane, centre) + _reach(plane, extent) >= ZERO


@inlined
def is_on_screen(camera: Camera, projection: Projection, centre: Vec, extent: Vec) -> bool:
    """Whether a box reaches past the near plane and inside the picture's four edges."""
    eye, x, y, w = projection
    right, bottom = sub(scale(w, f32(camera.width)), x), sub(scale(w, f32(camera.height)), y)
    centre = sub(centre, eye)
    return (
        (dot(w, centre) + _reach(w, extent) >= NEAR)
        & _is_within(add(x, w), centre, extent)
        & _is_within(add(y, w), centre, extent)
        & _is_within(right, centre, extent)
        & _is_within(bottom, centre, extent)
    )


@inlined
def _include_face(bounds: Bounds, middle: Vec, up: Vec, along: Vec) -> Bounds:
    upper, lower = add(middle, up), sub(middle, up)
    bounds = _include(_include(bounds, add(upper, along), True), sub(upper, along), True)
    return _include(_include(bounds, add(lower, along), True), sub(lower, along), True)


@portable
def project_boxes(camera: Camera, projection: Projection, node: Record, bundle_out: Record) -> int:
    """Find the footprints of a node's children. Returns how many are on the screen."""
    eye, x, y, w = projection
    for branch in range(BRANCHES):
        centre, extent = box_of(node, branch)
        is_seen = (extent[0] >= ZERO) & is_on_screen(camera, projection, centre, extent)
        middle, reach = project(projection, sub(centre, eye)), _reach(w, extent)
        across = scale((x[0], y[0], w[0]), extent[0])
        up = scale((x[1], y[1], w[1]), extent[1])
        along = scale((x[2], y[2], w[2]), extent[2])
        bounds = _include_face(_NO_BOUNDS, add(middle, across), up, along)
        bounds = _include_face(bounds, sub(middle, across), up, along)
        depth = middle[2] - reach
        spread = FAR if depth < NEAR else ZERO  # a box around the near plane may cover anything
        bounds = bounds[0] - spread, bounds[1] + spread, bounds[2] - spread, bounds[3] + spread
        _set_footprint(camera, bounds, depth, is_seen, branch, bundle_out)
        bundle_out.order[branch] = max(depth, ZERO) + f32(0.25) * reach
    return _list_survivors(bundle_out)


@inlined
def _set_plane(plane: Vec, index: int, branch: int, bundle_out: Record) -> None:
    planes = bundle_out.planes
    planes[index, 0, branch], planes[index, 1, branch], planes[index, 2, branch] = plane


@inlined
def _edge_plane(start: Vec, end: Vec, side: float) -> Vec:
    """Positive within a front face if `side` is 1, and within a back face if it is -1."""
    per_x, per_y, offset = scale(cross(sub(end, start), start), side)
    return per_x, per_y, offset + OVERLAP * (abs(per_x) + abs(per_y))


@portable
def project_triangles(
    camera: Camera, projection: Projection, packet: Record, is_ahead: bool, bundle_out: Record
) -> int:
    """Find the footprints and planes of a packet's triangles. Returns how many may show.

    `is_ahead` means that its box is wholly past the near plane, so clipping is skipped.
    """
    if is_ahead:  # a constant in each call, so that neither loop has a branch
        _project_packet(camera, projection, packet, True, bundle_out)
    else:
        _project_packet(camera, projection, packet, False, bundle_out)
    return _list_survivors(bundle_out)


@inlined
def _project_packet(
    camera: Camera, projection: Projection, packet: Record, is_ahead: bool, bundle_out: Record
) -> None:
    for branch in range(BRANCHES):
        a = project(projection, sub(corner_of(packet, 0, branch), projection[0]))
        b = project(projection, sub(corner_of(packet, 1, branch), projection[0]))
        c = project(projection, sub(corner_of(packet, 2, branch), projection[0]))
        normal = cross(sub(b, a), sub(c, a))
        volume = dot(normal, a)  # negative for a front face
        side = -ONE if volume * f32(packet.is_two_sided[branch]) > ZERO else ONE
        volume *= side
        if is_ahead:
            bounds = _include(_include(_include(_NO_BOUNDS, a, True), b, True), c, True)
        else:
            bounds = _include_edge(_include_edge(_include_edge(_NO_BOUNDS, a, b), b, c), c, a)
        _set_footprint(camera, bounds, min(a[2], b[2], c[2]), volume < ZERO, branch, bundle_out)
        _set_plane(_edge_plane(a, b, side), 0, branch, bundle_out)
        _set_plane(_edge_plane(b, c, side), 1, branch, bundle_out)
        _set_plane(_edge_plane(c, a, side), 2, branch, bundle_out)
        _set_plane(scale(normal, side / min(volume, f32(-1e-20))), 3, branch, bundle_out)
