"""A tile's colours: each pixel's texel times its triangle's corner colours."""

import numpy as np

from socialnav_env.render.bvh import BRANCHES
from socialnav_env.render.camera import Projection, projection_of
from socialnav_env.render.canvas import MAX_VIEWS, TILE_PIXELS, Canvas, place_in_tile
from socialnav_env.render.models import MIP_LEVELS, Models, corner_of
from socialnav_env.render.raster import locate
from socialnav_env.render.shading import (
    Gradient,
    colour_at,
    colour_gradient,
    in_tile,
    modulate,
    project_surface,
    texel_index,
    texture_in_tile,
    uv_gradient,
)
from socialnav_env.runtime.intrinsics import pack_rgb
from socialnav_env.runtime.jit import ONE, Record, i32, i64, inlined, portable, unsigned
from socialnav_env.runtime.vectors import load, sub

U, V, RED, GREEN, BLUE = range(5)


@inlined
def _set_gradient(gradient: Gradient, index: int, branch: int, shader_out: Record) -> None:
    gradients = shader_out.gradients
    gradients[index, 0, branch], gradients[index, 1, branch] = gradient[0], gradient[1]
    gradients[index, 2, branch], gradients[index, 3, branch] = gradient[2], gradient[3]


@portable
def _prepare_shader(
    packet: Record, surfaces: Record, projection: Projection, shader_out: Record
) -> None:
    for branch in range(BRANCHES):
        first = corner_of(packet, 0, branch)
        ab, ac = sub(corner_of(packet, 1, branch), first), sub(corner_of(packet, 2, branch), first)
        weights, plane, least = project_surface(projection, first, ab, ac)
        _set_gradient(uv_gradient(surfaces, 0, branch, weights), U, branch, shader_out)
        _set_gradient(uv_gradient(surfaces, 1, branch, weights), V, branch, shader_out)
        _set_gradient(colour_gradient(surfaces, 0, branch, weights), RED, branch, shader_out)
        _set_gradient(colour_gradient(surfaces, 1, branch, weights), GREEN, branch, shader_out)
        _set_gradient(colour_gradient(surfaces, 2, branch, weights), BLUE, branch, shader_out)
        shader_out.textures[branch] = surfaces.textures[branch]
        shader_out.tints[branch] = surfaces.tints[branch]
        nearness = shader_out.nearness
        nearness[0, branch], nearness[1, branch], nearness[2, branch] = plane
        shader_out.least_nearness[branch] = least


@inlined
def _gradient(shader: Record, index: int, branch: int) -> Gradient:
    gradients = shader.gradients
    return (
        gradients[index, 0, branch],
        gradients[index, 1, branch],
        gradients[index, 2, branch],
        gradients[index, 3, branch],
    )


@inlined
def _apply_shader(
    shader: Record,
    branch: int,
    texture: tuple,
    id_: int,
    left: float,
    top: float,
    tile: Record,
    buffer_out: Record,
) -> int:
    """Paint the pixels that hold `id_`. Returns the next lower id in the tile."""
    next_id = i32(0)
    for pixel in range(TILE_PIXELS):
        (x, y), depth, held = place_in_tile(pixel), buffer_out.depths[pixel], tile.ids[pixel]
        index = texel_index(texture, x, y, depth)
        buffer_out.texel_indices[pixel] |= i32(index & -i32(held == id_))
        next_id = max(next_id, held if held < id_ else i32(0))

    tint = shader.tints[branch]
    if tint >= 0:
        for pixel in range(TILE_PIXELS):
            buffer_out.colours[pixel] |= i32(tint & -i32(tile.ids[pixel] == id_))
        return next_id

    red = in_tile(_gradient(shader, RED, branch), left, top, ONE)
    green = in_tile(_gradient(shader, GREEN, branch), left, top, ONE)
    blue = in_tile(_gradient(shader, BLUE, branch), left, top, ONE)
    for pixel in range(TILE_PIXELS):
        x, y = place_in_tile(pixel)
        colour = colour_at((red, green, blue), x, y, buffer_out.depths[pixel])
        buffer_out.colours[pixel] |= i32(colour & -i32(tile.ids[pixel] == id_))
    return next_id


@portable
def paint_tile(models: Models, tile: Record, left: float, top: float, canvas: Canvas) -> None:
    """Fill the tile buffer's `rgb` from its `depths`. Clear `shader_ids` before each frame."""
    buffer, id_ = canvas.buffer[0], i32(0)
    for pixel in range(TILE_PIXELS):
        id_ = max(id_, tile.ids[pixel])
        buffer.texel_indices[pixel] = buffer.colours[pixel] = 0
    while id_:
        view_index, packet, branch = locate(id_, canvas)
        view, surfaces = canvas.views[view_index], models.surfaces[packet]
        key = i64(packet) * MAX_VIEWS + i64(view_index)
        entry = unsigned(i64(packet) & (len(canvas.shader_ids) - 1))
        shader = canvas.shaders[entry]
        if canvas.shader_ids[entry] != key:
            canvas.shader_ids[entry] = key
            _prepare_shader(models.packets[packet], surfaces, projection_of(view), shader)
        mips = view.mips + shader.textures[branch] * MIP_LEVELS
        uv = _gradient(shader, U, branch), _gradient(shader, V, branch)
        nearness, least = load(shader.nearness[:, branch]), shader.least_nearness[branch]
        texture = texture_in_tile(models.mips, mips, uv, nearness, least, left, top)
        id_ = _apply_shader(shader, branch, texture, id_, left, top, tile, buffer)

    for pixel in range(TILE_PIXELS):
        buffer.texels[pixel] = models.texels[np.uint32(buffer.texel_indices[pixel])]
    for pixel in range(TILE_PIXELS):
        buffer.colours[pixel] = modulate(buffer.texels[pixel], buffer.colours[pixel])
    for start in range(0, TILE_PIXELS, 16):
        pack_rgb(buffer.colours, start, buffer.rgb.values)
