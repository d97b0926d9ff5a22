"""A picture from one ray for each pixel, which is how a GPU draws."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from socialnav_env.render.bvh import BRANCHES
from socialnav_env.render.camera import Camera, aim, projection_of
from socialnav_env.render.canvas import NEAR, TILE_SIDE, VIEW
from socialnav_env.render.footprint import is_on_screen
from socialnav_env.render.models import MIP_LEVELS, RayModels
from socialnav_env.render.ray_tree import MISS, corners_of, first_hit, place_and_category
from socialnav_env.render.shade import PERSON_INSTANCE, depth_reading
from socialnav_env.render.shading import (
    colour_at,
    colour_gradient,
    in_tile,
    modulate,
    project_surface,
    texel_index,
    texture_in_tile,
    uv_gradient,
)
from socialnav_env.runtime.jit import FAR, ONE, ZERO, Record, f32, i32, inlined, unsigned
from socialnav_env.runtime.records import record_type
from socialnav_env.runtime.vectors import Vec, add, load, scale, store, sub
from socialnav_env.scenes.categories import PERSON

SCENE = -1  # in place of a person's number
# A VIEW with its rays: that of pixel (0, 0), and the change for a pixel right and a pixel down.
RAY_VIEW = record_type(
    [
        ("person", "i4"),
        *((name, VIEW[name]) for name in VIEW.names or ()),
        *((name, "f4", 3) for name in ("corner", "per_x", "per_y")),
    ]
)


class Images(NamedTuple):
    """Each is (rows, height, width, channels). A sensor that is off has no rows."""

    rgb: NDArray[np.uint8]
    depth: NDArray[np.float32]
    semantic: NDArray[np.uint8]
    instance: NDArray[np.int32]


@inlined
def aim_rays(
    models: RayModels, model: Record, position: Vec, yaw: float, camera: Camera, view_out: Record
) -> bool:
    """Fill a RAY_VIEW of a placed model. Returns whether any of it may be in the picture."""
    aim(camera, model, position, yaw, view_out)
    projection, (centre_x, centre_y) = projection_of(view_out), camera.centre
    _, x, y, forward = projection
    factor = ONE / (camera.focal * camera.focal)
    per_x = scale(sub(x, scale(forward, centre_x)), factor)
    per_y = scale(sub(y, scale(forward, centre_y)), factor)
    store(view_out.corner, sub(forward, add(scale(per_x, centre_x), scale(per_y, centre_y))))
    store(view_out.per_x, per_x)
    store(view_out.per_y, per_y)
    is_seen = False
    for index in range(2):
        side = models.forks[unsigned(model.forks)].sides[index]
        is_seen |= is_on_screen(camera, projection, load(side.centre), load(side.extent))
    return is_seen


@inlined
def _colour(models: RayModels, view: Record, triangle: Record, x: int, y: int, depth: float) -> int:
    place = np.uint32(place_and_category(triangle)[0])
    surfaces = models.surfaces[unsigned(view.packets) + unsigned(place) // unsigned(BRANCHES)]
    branch = unsigned(place) % unsigned(BRANCHES)
    first, ab, ac = corners_of(triangle)
    weights, nearness, least = project_surface(projection_of(view), first, ab, ac)
    left, top = f32(i32(x & -TILE_SIDE)), f32(i32(y & -TILE_SIDE))
    across, down = f32(x) - left, f32(y) - top
    uv = uv_gradient(surfaces, 0, branch, weights), uv_gradient(surfaces, 1, branch, weights)
    mips = view.mips + surfaces.textures[branch] * MIP_LEVELS
    texture = texture_in_tile(models.mips, mips, uv, nearness, least, left, top)
    texel = i32(models.texels[np.uint32(texel_index(texture, across, down, depth))])
    colour = surfaces.tints[branch]
    if colour < 0:
        red = in_tile(colour_gradient(surfaces, 0, branch, weights), left, top, ONE)
        green = in_tile(colour_gradient(surfaces, 1, branch, weights), left, top, ONE)
        blue = in_tile(colour_gradient(surfaces, 2, branch, weights), left, top, ONE)
        colour = colour_at((red, green, blue), across, down, depth)
    return i32(modulate(texel, colour))


@inlined
def draw_pixel(
    models: RayModels,
    views: NDArray,
    count: int,
    depth_range: tuple[float, float],
    place: tuple[int, int, int],
    images_out: Images,
) -> None:
    """Write the pixel at (row, y, x) of the images, from `views[:count]`."""
    depth, found, nearest = FAR, i32(MISS), unsigned(0)
    row, y, x = place
    for index in range(count):
        view = views[unsigned(index)]
        direction = add(load(view.corner), scale(load(view.per_x), f32(x)))
        direction = add(direction, scale(load(view.per_y), f32(y)))
        trees = models.forks, models.triangles
        depth, hit = first_hit(*trees, view, load(view.eye), direction, NEAR, depth)
        if hit != MISS:
            found, nearest = hit, unsigned(index)

    colour = category = instance = i32(0)
    if found == MISS:
        depth = ZERO
    else:
        view, triangle = views[nearest], models.triangles[unsigned(found)]
        category, instance = place_and_category(triangle)[1], triangle.instance
        if view.person != SCENE:
            category, instance = i32(PERSON), i32(PERSON_INSTANCE + view.person)
        if len(images_out.rgb):
            colour = _colour(models, view, triangle, x, y, depth)

    pixel = unsigned(row), unsigned(y), unsigned(x)
    if len(images_out.rgb):
        store(images_out.rgb[pixel], (colour & 255, colour >> 8 & 255, colour >> 16 & 255))
    if len(images_out.depth):
        images_out.depth[pixel][0] = depth_reading(depth, depth_range)
    if len(images_out.semantic):
        images_out.semantic[pixel][0] = category
    if len(images_out.instance):
        images_out.instance[pixel][0] = instance
