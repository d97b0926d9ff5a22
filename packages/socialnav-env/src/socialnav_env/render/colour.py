"""A tile's colours: each pixel's texel times its triangle's corner colours."""

import numpy as np
from numpy.typing import NDArray

from socialnav_env.render.camera import project, projection_of
from socialnav_env.render.canvas import (
    NEAR,
    SHADER_CACHE,
    TILE_PIXELS,
    TILE_SIDE,
    Canvas,
    place_in_tile,
)
from socialnav_env.render.models import MIP_LEVELS, Models, corner_of
from socialnav_env.render.raster import locate
from socialnav_env.runtime.jit import HALF, ONE, ZERO, Record, f32, i32, inlined, portable, unsigned
from socialnav_env.runtime.vectors import Vec, add, cross, dot, floor, load, scale, store, sub

Gradient = tuple[float, float, float, float]  # as GRADIENT


@inlined
def _set_gradient(
    values: Vec, bias: float, weight_b: Vec, weight_c: Vec, gradient_out: Record
) -> None:
    a, b, c = f32(values[0]), f32(values[1]), f32(values[2])
    plane = add(scale(weight_b, b - a), scale(weight_c, c - a))
    gradient_out.per_x, gradient_out.per_y, gradient_out.offset = plane
    gradient_out.base = a + bias


@portable
def _prepare_shader(
    packet: Record, surfaces: Record, branch: int, view: Record, shader_out: Record
) -> None:
    projection, first = projection_of(view), corner_of(packet, 0, branch)
    a = project(projection, sub(first, projection[0]))
    ab = project(projection, sub(corner_of(packet, 1, branch), first))
    ac = project(projection, sub(corner_of(packet, 2, branch), first))
    normal = cross(ab, ac)
    inverse_volume = ONE / min(dot(normal, a), f32(-1e-20))
    # Barycentric weights over depth, which are linear on the screen.
    weight_b, weight_c = scale(cross(ac, a), inverse_volume), scale(cross(a, ab), inverse_volume)
    uvs, colours = surfaces.uvs[branch], surfaces.colours[branch]
    # Whole repeats of the texture make its coordinates positive, so that truncating rounds down.
    u, v = load(uvs[:, 0]), load(uvs[:, 1])
    _set_gradient(u, -f32(floor(min(u))), weight_b, weight_c, shader_out.u)
    _set_gradient(v, -f32(floor(min(v))), weight_b, weight_c, shader_out.v)
    # The half rounds colours to the nearest, and keeps them from dipping below zero.
    _set_gradient(load(colours[:, 0]), HALF, weight_b, weight_c, shader_out.red)
    _set_gradient(load(colours[:, 1]), HALF, weight_b, weight_c, shader_out.green)
    _set_gradient(load(colours[:, 2]), HALF, weight_b, weight_c, shader_out.blue)
    store(shader_out.nearness, scale(normal, inverse_volume))
    shader_out.least_nearness = ONE / max(a[2] + max(ZERO, ab[2], ac[2]), NEAR)
    shader_out.mips = view.mips + surfaces.textures[branch] * MIP_LEVELS


@inlined
def _in_tile(gradient: Record, left: float, top: float, factor: float) -> Gradient:
    per_x, per_y = gradient.per_x * factor, gradient.per_y * factor
    return (
        per_x,
        per_y,
        per_x * left + per_y * top + gradient.offset * factor,
        gradient.base * factor,
    )


@inlined
def _value(gradient: Gradient, x: float, y: float, depth: float) -> float:
    return (gradient[0] * x + gradient[2] + gradient[1] * y) * depth + gradient[3]


@inlined
def _change_per_pixel(gradient: Record, nearness: Vec, centre: Vec) -> float:
    """The faster of a value's changes along x and y, times the nearness squared."""
    value, here = (
        dot((gradient.per_x, gradient.per_y, gradient.offset), centre),
        dot(nearness, centre),
    )
    along_x, along_y = (
        gradient.per_x * here - value * nearness[0],
        gradient.per_y * here - value * nearness[1],
    )
    return max(abs(along_x), abs(along_y))


@inlined
def _choose_mip(models: Models, shader: Record, left: float, top: float) -> Record:
    """The copy of the texture whose texels are about a pixel wide, in the middle of the tile."""
    middle, full = f32((TILE_SIDE - 1) / 2), models.mips[unsigned(shader.mips)]
    nearness, centre = load(shader.nearness), (left + middle, top + middle, ONE)
    texels = max(
        _change_per_pixel(shader.u, nearness, centre) * f32(1 << full.width_bits),
        _change_per_pixel(shader.v, nearness, centre) * f32(1 << full.height_bits),
    )
    here, level = max(dot(nearness, centre), shader.least_nearness), 0
    for candidate in range(1, MIP_LEVELS):
        level += texels >= f32(0.85) * f32(1 << candidate) * (here * here)
    return models.mips[unsigned(shader.mips + level)]


@inlined
def _apply_shader(
    shader: Record, mip: Record, id_: int, left: float, top: float, tile: Record, easel_out: Record
) -> int:
    """Paint the pixels that hold `id_`. Returns the next id down."""
    width_bits, start = i32(mip.width_bits & 15), i32(mip.start)
    width, height = i32(1 << width_bits), i32(1 << mip.height_bits)
    u, v = _in_tile(shader.u, left, top, f32(width)), _in_tile(shader.v, left, top, f32(height))
    next_id = i32(0)
    for pixel in range(TILE_PIXELS):
        (x, y), depth, held = place_in_tile(pixel), easel_out.depths[pixel], tile.ids[pixel]
        across = i32(i32(_value(u, x, y, depth)) & i32(width - 1))
        down = i32(i32(_value(v, x, y, depth)) & i32(height - 1))
        index = i32(start + i32(i32(down << width_bits) | across))
        easel_out.texel_indices[pixel] |= i32(index & -i32(held == id_))
        next_id = max(next_id, held if held < id_ else i32(0))

    red, green = _in_tile(shader.red, left, top, ONE), _in_tile(shader.green, left, top, ONE)
    blue = _in_tile(shader.blue, left, top, ONE)
    for pixel in range(TILE_PIXELS):
        (x, y), depth = place_in_tile(pixel), easel_out.depths[pixel]
        colour = i32(_value(red, x, y, depth))
        colour |= i32(_value(green, x, y, depth)) << 8 | i32(_value(blue, x, y, depth)) << 16
        easel_out.colours[pixel] |= i32(colour & -i32(tile.ids[pixel] == id_))
    return next_id


@inlined
def _modulate(texel: int, colour: int, shift: int) -> int:
    product = i32(i32(texel >> shift) & 255) * i32(i32(colour >> shift) & 255)
    return i32(i32(i32(product + 255) >> 8) << shift)


@inlined
def _pack_row(pixels: NDArray, start: int, words_out: NDArray) -> None:
    """Eight pixels of three bytes each, as three words."""
    a, b, c, d = pixels[start], pixels[start + 1], pixels[start + 2], pixels[start + 3]
    e, f, g, h = pixels[start + 4], pixels[start + 5], pixels[start + 6], pixels[start + 7]
    words_out[0] = a | b << 24 | c << 48
    words_out[1] = c >> 16 | d << 8 | e << 32 | f << 56
    words_out[2] = f >> 8 | g << 16 | h << 40


@portable
def paint_tile(models: Models, tile: Record, left: float, top: float, canvas: Canvas) -> None:
    """Fill the easel's `rgb`, given its `depths`. `shader_ids` must be cleared for each frame."""
    easel, id_ = canvas.easel[0], i32(0)
    for pixel in range(TILE_PIXELS):
        id_ = max(id_, tile.ids[pixel])
        easel.texel_indices[pixel] = easel.colours[pixel] = 0
    while id_:
        entry = unsigned(id_ % SHADER_CACHE)
        shader = canvas.shaders[entry]
        if canvas.shader_ids[entry] != id_:
            canvas.shader_ids[entry] = id_
            view_index, packet, branch = locate(id_, canvas)
            view = canvas.views[view_index]
            _prepare_shader(models.packets[packet], models.surfaces[packet], branch, view, shader)
        id_ = _apply_shader(
            shader, _choose_mip(models, shader, left, top), id_, left, top, tile, easel
        )

    for pixel in range(TILE_PIXELS):
        easel.texels[pixel] = models.texels[np.uint32(easel.texel_indices[pixel])]
    for pixel in range(TILE_PIXELS):
        texel, colour = easel.texels[pixel], easel.colours[pixel]
        red, green, blue = (
            _modulate(texel, colour, 0),
            _modulate(texel, colour, 8),
            _modulate(texel, colour, 16),
        )
        easel.colours[pixel] = red | green | blue
    for row in range(TILE_SIDE):
        _pack_row(easel.colours, row * TILE_SIDE, easel.rgb.words[row])
