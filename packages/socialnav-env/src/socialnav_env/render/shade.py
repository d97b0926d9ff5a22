"""Turns the nearest triangle at each pixel into colour, depth and labels.

Each pixel is shaded once, in runs along a row that show the same triangle.
"""

import math

import numpy as np
from numpy.typing import NDArray

from socialnav_env.render.camera import Camera, project
from socialnav_env.render.canvas import (
    ID_BITS,
    ID_MASK,
    KEYS_PER_INVERSE_METRE,
    SHADER_CACHE,
    Canvas,
    Frames,
)
from socialnav_env.render.models import MAX_TRIANGLES, MIP_LEVELS, TRIANGLE_BITS, Models
from socialnav_env.runtime.jit import ONE, ZERO, Record, f32, inlined, portable, unsigned
from socialnav_env.runtime.vectors import Vec, add, cross, dot, load, scale, sub

MAX_RUN = 32  # pixels; corner colours and the mip level are exact only at a run's ends
PERSON_INSTANCE = 1 << 20  # the first person's `instance` value; the others count up from it


@inlined
def _set_gradient(
    a: float, b: float, c: float, weight_b: Vec, weight_c: Vec, gradient_out: Record
) -> None:
    plane = add(scale(weight_b, f32(b) - f32(a)), scale(weight_c, f32(c) - f32(a)))
    gradient_out.per_x, gradient_out.per_y, gradient_out.offset = plane
    gradient_out.base = a


@portable
def _prepare_shader(triangle: Record, surface: Record, view: Record, shader_out: Record) -> None:
    a = project(view, sub(load(triangle.a), load(view.eye)))
    ab = project(view, sub(load(triangle.b), load(triangle.a)))
    ac = project(view, sub(load(triangle.c), load(triangle.a)))
    normal = cross(ab, ac)
    inverse_volume = ONE / min(dot(normal, a), f32(-1e-20))
    # Barycentric weights over depth, which are linear on the screen.
    weight_b, weight_c = scale(cross(ac, a), inverse_volume), scale(cross(a, ab), inverse_volume)
    uv, rgb = surface.uvs, surface.colours
    _set_gradient(uv[0, 0], uv[1, 0], uv[2, 0], weight_b, weight_c, shader_out.u)
    _set_gradient(uv[0, 1], uv[1, 1], uv[2, 1], weight_b, weight_c, shader_out.v)
    _set_gradient(rgb[0, 0], rgb[1, 0], rgb[2, 0], weight_b, weight_c, shader_out.red)
    _set_gradient(rgb[0, 1], rgb[1, 1], rgb[2, 1], weight_b, weight_c, shader_out.green)
    _set_gradient(rgb[0, 2], rgb[1, 2], rgb[2, 2], weight_b, weight_c, shader_out.blue)
    shader_out.inverse_depth_per_x = normal[0] * inverse_volume
    shader_out.inverse_depth_per_y = normal[1] * inverse_volume
    shader_out.mips = view.mips + surface.texture * MIP_LEVELS


@inlined
def _over_depth(gradient: Record, x: float, y: float) -> float:
    return gradient.per_x * x + gradient.per_y * y + gradient.offset


@inlined
def _change_per_pixel(shader: Record, gradient: Record, x: float, y: float, depth: float) -> float:
    value = _over_depth(gradient, x, y) * depth
    along_x = gradient.per_x - value * shader.inverse_depth_per_x
    along_y = gradient.per_y - value * shader.inverse_depth_per_y
    return max(abs(along_x), abs(along_y)) * depth


@inlined
def _ramp(gradient: Record, first: Vec, last: Vec, per_pixel: float) -> tuple[int, int]:
    """A colour channel's first value and its step, in 8.8 fixed point."""
    start = gradient.base + _over_depth(gradient, first[0], first[1]) * first[2]
    end = gradient.base + _over_depth(gradient, last[0], last[1]) * last[2]
    start, end = min(max(start, ZERO), f32(255)), min(max(end, ZERO), f32(255))
    return int(start * f32(257)), int((end - start) * f32(257) * per_pixel)


@inlined
def _shade_run(
    models: Models, shader: Record, row: int, start: int, stop: int, canvas: Canvas
) -> None:
    depths = canvas.row_depths
    x, y = f32(start), f32(row)
    first, last = (x, y, depths[unsigned(start)]), (f32(stop - 1), y, depths[unsigned(stop - 1)])
    per_pixel = ONE / max(last[0] - x, ONE)
    red, red_step = _ramp(shader.red, first, last, per_pixel)
    green, green_step = _ramp(shader.green, first, last, per_pixel)
    blue, blue_step = _ramp(shader.blue, first, last, per_pixel)
    colour = red + (green << 16) + (blue << 32)
    colour_step = red_step + (green_step << 16) + (blue_step << 32)

    mip = models.mips[unsigned(shader.mips)]
    texels_per_pixel = max(
        _change_per_pixel(shader, shader.u, x, y, first[2]) * f32(1 << mip.width_bits),
        _change_per_pixel(shader, shader.v, x, y, first[2]) * f32(1 << mip.height_bits),
    )
    level = 0
    for candidate in range(1, MIP_LEVELS):
        level += texels_per_pixel >= f32(0.85 * 2**candidate)
    mip = models.mips[unsigned(shader.mips + level)]
    width_bits, texel_start = mip.width_bits, mip.start
    width, height = 1 << width_bits, 1 << mip.height_bits
    u, u_step = _over_depth(shader.u, x, y) * f32(width), shader.u.per_x * f32(width)
    v, v_step = _over_depth(shader.v, x, y) * f32(height), shader.v.per_x * f32(height)
    u_base, v_base = shader.u.base * f32(width), shader.v.base * f32(height)

    for column in range(unsigned(start), unsigned(stop)):
        depth = depths[column]
        across = math.floor(u_base + u * depth) & (width - 1)
        down = math.floor(v_base + v * depth) & (height - 1)
        canvas.row_texels[column] = models.texels[unsigned(texel_start + down * width + across)]
        canvas.row_colours[column] = colour
        u, v, colour = u + u_step, v + v_step, colour + colour_step


@inlined
def _modulate(texel: int, colour: int, channel: int) -> int:
    value = np.uint32(texel >> 8 * channel) & np.uint32(0xFF)
    factor = np.uint32(colour >> 16 * channel) & np.uint32(0xFFFF)
    return int(np.uint32(value * factor + np.uint32(0x8000)) >> np.uint32(16))


@portable
def _write_rgb(texels: NDArray, colours: NDArray, width: int, rgb_out: NDArray) -> None:
    for column in range(width):
        texel, colour = texels[column], colours[column]
        rgb_out[unsigned(3 * column)] = _modulate(texel, colour, 0)
        rgb_out[unsigned(3 * column + 1)] = _modulate(texel, colour, 1)
        rgb_out[unsigned(3 * column + 2)] = _modulate(texel, colour, 2)


@portable
def _write_depths(keys: NDArray, width: int, depths_out: NDArray) -> None:
    for column in range(width):
        # Through int32, which converts to float in one vector instruction.
        inverse = f32(np.int32(keys[column] >> (ID_BITS + 2)))
        depths_out[column] = KEYS_PER_INVERSE_METRE / f32(4) / inverse if inverse > ZERO else ZERO


@portable
def shade(
    models: Models,
    camera: Camera,
    depth_range: tuple[float, float],
    counted_category: int,
    canvas: Canvas,
    frame_out: Frames,
) -> int:
    """Write the sensors that `frame_out` has room for; return one category's number of pixels."""
    width, counted = camera.width, 0
    min_depth, depth_scale = depth_range[0], ONE / (depth_range[1] - depth_range[0])
    wants_rgb, wants_semantic = len(frame_out.rgb) > 0, len(frame_out.semantic) > 0
    for entry in range(SHADER_CACHE if wants_rgb else 0):
        canvas.shader_ids[entry] = -1

    for row in range(camera.height):
        row_start = row * width
        keys = canvas.keys[row_start:]
        _write_depths(keys, width, canvas.row_depths)
        depths_out = frame_out.depth[row_start:]
        for column in range(width if len(depths_out) else 0):
            scaled = (canvas.row_depths[column] - min_depth) * depth_scale
            depths_out[column] = min(max(scaled, ZERO), ONE)

        start = 0
        while start < width:
            id_, is_empty = keys[unsigned(start)] & ID_MASK, keys[unsigned(start)] == 0
            view_index = id_ >> TRIANGLE_BITS
            view = canvas.views[unsigned(view_index)]
            triangle = unsigned(view.triangles + (id_ & (MAX_TRIANGLES - 1)) - 1 + is_empty)
            label = models.labels[triangle]
            category = 0 if is_empty else label.category

            stop, limit = start, min(start + MAX_RUN, width)
            while stop < limit and keys[unsigned(stop)] & ID_MASK == id_:
                if wants_semantic:
                    frame_out.semantic[unsigned(row_start + stop)] = category
                stop += 1
            counted += (stop - start) * (category == counted_category)
            if len(frame_out.instance):
                instance = PERSON_INSTANCE + view_index - 1 if view_index else label.instance
                for pixel in range(row_start + start, row_start + stop):
                    frame_out.instance[pixel] = 0 if is_empty else instance

            if wants_rgb and is_empty:
                for column in range(start, stop):
                    canvas.row_texels[column] = 0
            elif wants_rgb:
                entry = unsigned(id_ % SHADER_CACHE)
                shader = canvas.shaders[entry]
                if canvas.shader_ids[entry] != id_:
                    canvas.shader_ids[entry] = id_
                    corners, surface = models.triangles[triangle], models.surfaces[triangle]
                    _prepare_shader(corners, surface, view, shader)
                _shade_run(models, shader, row, start, stop, canvas)
            start = stop
        if wants_rgb:
            _write_rgb(canvas.row_texels, canvas.row_colours, width, frame_out.rgb[3 * row_start :])
    return counted
