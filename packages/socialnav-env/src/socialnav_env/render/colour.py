"""A tile's colours: each pixel's texel times its triangle's corner colours."""

import numpy as np
from numpy.typing import NDArray

from socialnav_env.render.bvh import BRANCHES
from socialnav_env.render.camera import Projection, project, projection_of
from socialnav_env.render.canvas import (
    MAX_VIEWS,
    NEAR,
    TILE_PIXELS,
    TILE_SIDE,
    Canvas,
    place_in_tile,
    rank,
)
from socialnav_env.render.models import MIP_LEVELS, Models, corner_of
from socialnav_env.render.raster import locate
from socialnav_env.runtime.jit import (
    HALF,
    ONE,
    ZERO,
    Record,
    f32,
    i32,
    i64,
    inlined,
    portable,
    unsigned,
)
from socialnav_env.runtime.vectors import Vec, add, cross, dot, floor, load, scale, sub

Gradient = tuple[float, float, float, float]  # as in SHADER
U, V, RED, GREEN, BLUE = range(5)


@inlined
def _at_corners(values: NDArray, component: int, branch: int) -> Vec:
    return (
        f32(values[component, 0, branch]),
        f32(values[component, 1, branch]),
        f32(values[component, 2, branch]),
    )


@inlined
def _set_gradient(
    values: Vec, bias: float, weights: tuple[Vec, Vec], index: int, branch: int, shader_out: Record
) -> None:
    a, b, c = values
    per_x, per_y, offset = add(scale(weights[0], b - a), scale(weights[1], c - a))
    gradients = shader_out.gradients
    gradients[index, 0, branch], gradients[index, 1, branch] = per_x, per_y
    gradients[index, 2, branch], gradients[index, 3, branch] = offset, a + bias


@portable
def _prepare_shader(
    packet: Record, surfaces: Record, projection: Projection, shader_out: Record
) -> None:
    for branch in range(BRANCHES):
        first = corner_of(packet, 0, branch)
        a = project(projection, sub(first, projection[0]))
        ab = project(projection, sub(corner_of(packet, 1, branch), first))
        ac = project(projection, sub(corner_of(packet, 2, branch), first))
        normal = cross(ab, ac)
        inverse_volume = ONE / min(dot(normal, a), f32(-1e-20))
        # Barycentric weights over depth, which are linear on the screen.
        weights = scale(cross(ac, a), inverse_volume), scale(cross(a, ab), inverse_volume)
        # Whole repeats of the texture make its coordinates positive, so truncating rounds down.
        u, v = _at_corners(surfaces.uvs, 0, branch), _at_corners(surfaces.uvs, 1, branch)
        _set_gradient(u, -f32(floor(min(u))), weights, U, branch, shader_out)
        _set_gradient(v, -f32(floor(min(v))), weights, V, branch, shader_out)
        # The half rounds colours to the nearest, and keeps them from dipping below zero.
        colours = surfaces.colours
        _set_gradient(_at_corners(colours, 0, branch), HALF, weights, RED, branch, shader_out)
        _set_gradient(_at_corners(colours, 1, branch), HALF, weights, GREEN, branch, shader_out)
        _set_gradient(_at_corners(colours, 2, branch), HALF, weights, BLUE, branch, shader_out)
        shader_out.textures[branch] = surfaces.textures[branch]
        shader_out.tints[branch] = surfaces.tints[branch]
        nearness = shader_out.nearness
        nearness[0, branch], nearness[1, branch], nearness[2, branch] = scale(
            normal, inverse_volume
        )
        shader_out.least_nearness[branch] = ONE / max(a[2] + max(ZERO, ab[2], ac[2]), NEAR)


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
def _in_tile(gradient: Gradient, left: float, top: float, factor: float) -> Gradient:
    per_x, per_y = gradient[0] * factor, gradient[1] * factor
    return per_x, per_y, per_x * left + per_y * top + gradient[2] * factor, gradient[3] * factor


@inlined
def _value(gradient: Gradient, x: float, y: float, depth: float) -> float:
    return (gradient[0] * x + gradient[2] + gradient[1] * y) * depth + gradient[3]


@inlined
def _change_per_pixel(gradient: Gradient, nearness: Vec, centre: Vec) -> float:
    """The faster of a value's changes along x and y, times the nearness squared."""
    per_x, per_y, offset, _ = gradient
    value, here = dot((per_x, per_y, offset), centre), dot(nearness, centre)
    return max(abs(per_x * here - value * nearness[0]), abs(per_y * here - value * nearness[1]))


@inlined
def _choose_mip(
    models: Models, mips: int, shader: Record, branch: int, left: float, top: float
) -> Record:
    """The copy of the texture whose texels are about a pixel wide, in the middle of the tile."""
    middle, full = f32((TILE_SIDE - 1) / 2), models.mips[unsigned(mips)]
    nearness, centre = load(shader.nearness[:, branch]), (left + middle, top + middle, ONE)
    u, v = _gradient(shader, U, branch), _gradient(shader, V, branch)
    texels = max(
        _change_per_pixel(u, nearness, centre) * f32(1 << full.width_bits),
        _change_per_pixel(v, nearness, centre) * f32(1 << full.height_bits),
    )
    here = max(dot(nearness, centre), shader.least_nearness[branch])
    exponent = (rank(texels / (f32(0.85) * here * here)) >> 23) - 127  # a float's, so its log2
    level = min(max(exponent, 0), MIP_LEVELS - 1)
    return models.mips[unsigned(mips + level)]


@inlined
def _apply_shader(
    shader: Record,
    branch: int,
    mip: Record,
    id_: int,
    left: float,
    top: float,
    tile: Record,
    easel_out: Record,
) -> int:
    """Paint the pixels that hold `id_`. Returns the next id down."""
    width_bits, start = i32(mip.width_bits & 15), i32(mip.start)
    width, height = i32(1 << width_bits), i32(1 << mip.height_bits)
    u = _in_tile(_gradient(shader, U, branch), left, top, f32(width))
    v = _in_tile(_gradient(shader, V, branch), left, top, f32(height))
    next_id = i32(0)
    for pixel in range(TILE_PIXELS):
        (x, y), depth, held = place_in_tile(pixel), easel_out.depths[pixel], tile.ids[pixel]
        across = i32(i32(_value(u, x, y, depth)) & i32(width - 1))
        down = i32(i32(_value(v, x, y, depth)) & i32(height - 1))
        index = i32(start + i32(i32(down << width_bits) | across))
        easel_out.texel_indices[pixel] |= i32(index & -i32(held == id_))
        next_id = max(next_id, held if held < id_ else i32(0))

    tint = shader.tints[branch]
    if tint >= 0:
        for pixel in range(TILE_PIXELS):
            easel_out.colours[pixel] |= i32(tint & -i32(tile.ids[pixel] == id_))
        return next_id

    red = _in_tile(_gradient(shader, RED, branch), left, top, ONE)
    green = _in_tile(_gradient(shader, GREEN, branch), left, top, ONE)
    blue = _in_tile(_gradient(shader, BLUE, branch), left, top, ONE)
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
        view_index, packet, branch = locate(id_, canvas)
        view, surfaces = canvas.views[view_index], models.surfaces[packet]
        key = i64(packet) * MAX_VIEWS + i64(view_index)
        entry = unsigned(i64(packet) & (len(canvas.shader_ids) - 1))
        shader = canvas.shaders[entry]
        if canvas.shader_ids[entry] != key:
            canvas.shader_ids[entry] = key
            _prepare_shader(models.packets[packet], surfaces, projection_of(view), shader)
        mips = view.mips + shader.textures[branch] * MIP_LEVELS
        mip = _choose_mip(models, mips, shader, branch, left, top)
        id_ = _apply_shader(shader, branch, mip, id_, left, top, tile, easel)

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
