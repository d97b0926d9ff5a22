"""Finds the nearest triangle at each pixel.

The hierarchy is traversed from near to far, so most of a house is culled by its bounding boxes.
"""

from numpy.typing import NDArray

from socialnav_env.render.bvh import BRANCHES
from socialnav_env.render.camera import Camera, aim, projection_of
from socialnav_env.render.canvas import (
    NEAR,
    TILE_BITS,
    TILE_PIXELS,
    TILE_SIDE,
    Canvas,
    place_in_tile,
    rank,
    tiles_along,
)
from socialnav_env.render.footprint import project_boxes, project_triangles
from socialnav_env.render.models import PLACE_BITS, Models
from socialnav_env.runtime.intrinsics import prefetch
from socialnav_env.runtime.jit import (
    FAR,
    HALF,
    ZERO,
    Record,
    f32,
    i32,
    i64,
    inlined,
    portable,
    unsigned,
)
from socialnav_env.runtime.vectors import Vec

# A pixel's id is a tag, and below it the triangle's index + 1; 0 is an empty pixel. For view 0, the
# scene, the tag is the category above PLACE_BITS. For people it is PERSON_BIT and their view.
PERSON_BIT, PERSON_PLACE_BITS = 1 << 30, 16
SIGN_BIT = i32(-(2**31))


@inlined
def locate(id_: int, canvas: Canvas) -> tuple[int, int, int]:
    """The view, the packet among all the models', and the branch of a pixel's triangle."""
    view_index = unsigned(max((id_ - PERSON_BIT) >> PERSON_PLACE_BITS, 0))
    place = (id_ & ((1 << (PERSON_PLACE_BITS if view_index else PLACE_BITS)) - 1)) - 1
    packet = canvas.views[view_index].packets + place // BRANCHES
    return view_index, unsigned(packet), unsigned(place % BRANCHES)


@portable
def clear(camera: Camera, canvas: Canvas) -> None:
    across = tiles_along(camera.width)
    for row in range(tiles_along(camera.height)):
        for column in range(across):
            tile, canvas.farthest[row * across + column] = canvas.tiles[row * across + column], 0
            width, height = (
                f32(camera.width - column * TILE_SIDE),
                f32(camera.height - row * TILE_SIDE),
            )
            for pixel in range(TILE_PIXELS):
                x, y = place_in_tile(pixel)
                # Nothing can be drawn over the padding past the picture's edge.
                tile.ranks[pixel] = i32(0) if (x < width) & (y < height) else rank(FAR)
                tile.ids[pixel] = 0


@inlined
def _plane_at(bundle: Record, index: int, branch: int, left: float, top: float) -> Vec:
    """One of a triangle's planes, with its origin moved to a tile's corner."""
    per_x, per_y = bundle.planes[index, 0, branch], bundle.planes[index, 1, branch]
    return per_x, per_y, per_x * left + per_y * top + bundle.planes[index, 2, branch]


@inlined
def _peak(plane: Vec) -> float:
    """A plane's greatest value within the tile."""
    return plane[2] + f32(TILE_SIDE - 1) * (max(plane[0], ZERO) + max(plane[1], ZERO))


@inlined
def _value(plane: Vec, x: float, y: float) -> float:
    return plane[0] * x + plane[2] + plane[1] * y


@inlined
def _fill_triangle(bundle: Record, branch: int, id_: int, across: int, canvas: Canvas) -> None:
    nearest = rank(bundle.nearest[branch])
    first, last = bundle.left[branch] >> TILE_BITS, bundle.right[branch] >> TILE_BITS
    for row in range(bundle.top[branch] >> TILE_BITS, (bundle.bottom[branch] >> TILE_BITS) + 1):
        for column in range(first, last + 1):
            index = unsigned(row * across + column)
            left, top = f32(column * TILE_SIDE), f32(row * TILE_SIDE)
            ab, bc = (
                _plane_at(bundle, 0, branch, left, top),
                _plane_at(bundle, 1, branch, left, top),
            )
            ca, depth = (
                _plane_at(bundle, 2, branch, left, top),
                _plane_at(bundle, 3, branch, left, top),
            )
            is_outside = min(_peak(ab), _peak(bc), _peak(ca)) < ZERO
            if is_outside | (min(rank(_peak(depth)), nearest) <= canvas.farthest[index]):
                continue
            tile, farthest = canvas.tiles[index], rank(FAR)
            for pixel in range(TILE_PIXELS):
                x, y = place_in_tile(pixel)
                edges = rank(_value(ab, x, y)) | rank(_value(bc, x, y)) | rank(_value(ca, x, y))
                # Outside any edge, the sign bit makes the nearness lose to everything.
                new = i32(min(rank(_value(depth, x, y)), nearest) | i32(edges & SIGN_BIT))
                old = tile.ranks[pixel]
                # Arithmetic, since a conditional would become a masked store, which is slow on AMD.
                tile.ids[pixel] = i32(i32(tile.ids[pixel] ^ id_) & -i32(new <= old)) ^ id_
                tile.ranks[pixel] = max(new, old)
                farthest = min(farthest, max(new, old))
            canvas.farthest[index] = farthest


@inlined
def _shows_through(box: Record, across: int, canvas: Canvas) -> bool:
    """Whether any pixel of a box's footprint holds something farther than the box."""
    for row in range(box.top >> TILE_BITS, (box.bottom >> TILE_BITS) + 1):
        top, bottom = f32(box.top - row * TILE_SIDE), f32(box.bottom - row * TILE_SIDE)
        for column in range(box.left >> TILE_BITS, (box.right >> TILE_BITS) + 1):
            index = unsigned(row * across + column)
            if canvas.farthest[index] >= rank(box.nearest):
                continue
            left, right = f32(box.left - column * TILE_SIDE), f32(box.right - column * TILE_SIDE)
            tile, farthest = canvas.tiles[index], rank(FAR)
            for pixel in range(TILE_PIXELS):
                x, y = place_in_tile(pixel)
                margin = min(x - left, right - x, y - top, bottom - y)  # negative outside the box
                farthest = min(farthest, max(tile.ranks[pixel], rank(-margin * FAR)))
            if farthest < rank(box.nearest):
                return True
    return False


@inlined
def _push_sorted(node: Record, bundle: Record, count: int, start: int, pending: NDArray) -> None:
    """Push a node's unculled children so that the nearest is popped first."""
    for branch in bundle.survivors[:count]:
        branch = unsigned(branch)
        place, order = start, bundle.order[branch]
        for other in bundle.survivors[:count]:
            other = unsigned(other)
            place += (bundle.order[other] > order) | (
                (bundle.order[other] == order) & (other < branch)
            )
        box = pending[unsigned(place)]
        box.left, box.right = bundle.left[branch], bundle.right[branch]
        box.top, box.bottom = bundle.top[branch], bundle.bottom[branch]
        box.nearest, box.child = bundle.nearest[branch], node.children[branch]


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
    """Add a placed model to the canvas: the scene as view 0, and people as the others."""
    aim(camera, model, position, yaw, canvas.views[view_index])
    projection, across = projection_of(canvas.views[view_index]), tiles_along(camera.width)
    bundle, child, pending, is_ahead = canvas.bundle[0], 0, 0, False
    while True:
        if child >= 0:
            node = models.nodes[unsigned(model.nodes + child)]
            count = project_boxes(camera, projection, node, bundle)
            _push_sorted(node, bundle, count, pending, canvas.pending)
            pending += count
        else:
            packet = models.packets[unsigned(model.packets + ~child)]
            count = project_triangles(camera, projection, packet, is_ahead, bundle)
            if count and len(models.surfaces) > 1:  # for shading, unless nothing has colours
                prefetch(models.surfaces, model.packets + ~child)
            for branch in bundle.survivors[:count]:
                tag = i64(packet.categories[unsigned(branch)]) << PLACE_BITS
                tag = PERSON_BIT + (view_index << PERSON_PLACE_BITS) if view_index else tag
                id_ = i32(tag + ~child * BRANCHES + branch + 1)
                _fill_triangle(bundle, unsigned(branch), id_, across, canvas)

        pending -= 1
        while pending >= 0 and not _shows_through(
            canvas.pending[unsigned(pending)], across, canvas
        ):
            pending -= 1
        if pending < 0:
            return
        box = canvas.pending[unsigned(pending)]
        child, is_ahead = box.child, box.nearest * NEAR < HALF
        # A scan is far larger than the processor's cache, so load the next box meanwhile.
        following = canvas.pending[unsigned(max(pending - 1, 0))].child
        if following < 0:
            prefetch(models.packets, model.packets + ~following)
        else:
            prefetch(models.nodes, model.nodes + following)
