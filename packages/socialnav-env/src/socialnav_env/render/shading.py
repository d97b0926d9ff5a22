"""How a triangle's texture and corner colours vary over the screen. Both renderers use this."""

from numpy.typing import NDArray

from socialnav_env.render.camera import Projection, project
from socialnav_env.render.canvas import NEAR, TILE_SIDE, rank
from socialnav_env.render.models import MIP_LEVELS
from socialnav_env.runtime.jit import HALF, ONE, ZERO, Record, f32, i32, inlined, unsigned
from socialnav_env.runtime.vectors import Vec, add, cross, dot, floor, scale, sub

# A value at a pixel is (per x · x + per y · y + offset) × depth + base.
Gradient = tuple[float, float, float, float]
Weights = tuple[Vec, Vec]  # barycentric weights over depth, which are linear on the screen


@inlined
def project_surface(
    projection: Projection, first: Vec, to_second: Vec, to_third: Vec
) -> tuple[Weights, Vec, float]:
    """A triangle's weights, the plane of its nearness (1 / depth), and its least nearness."""
    a = project(projection, sub(first, projection[0]))
    ab, ac = project(projection, to_second), project(projection, to_third)
    normal = cross(ab, ac)
    volume = dot(normal, a)  # positive for a back face
    inverse_volume = (-ONE if volume > ZERO else ONE) / min(-abs(volume), f32(-1e-20))
    weights = scale(cross(ac, a), inverse_volume), scale(cross(a, ab), inverse_volume)
    return weights, scale(normal, inverse_volume), ONE / max(a[2] + max(ZERO, ab[2], ac[2]), NEAR)


@inlined
def _at_corners(values: NDArray, component: int, branch: int) -> Vec:
    return (
        f32(values[component, 0, branch]),
        f32(values[component, 1, branch]),
        f32(values[component, 2, branch]),
    )


@inlined
def _gradient(values: Vec, bias: float, weights: Weights) -> Gradient:
    a, b, c = values
    per_x, per_y, offset = add(scale(weights[0], b - a), scale(weights[1], c - a))
    return per_x, per_y, offset, a + bias


@inlined
def uv_gradient(surfaces: Record, component: int, branch: int, weights: Weights) -> Gradient:
    # Whole repeats of the texture make its coordinates positive, so truncating rounds down.
    values = _at_corners(surfaces.uvs, component, branch)
    return _gradient(values, -f32(floor(min(values))), weights)


@inlined
def colour_gradient(surfaces: Record, component: int, branch: int, weights: Weights) -> Gradient:
    # Adding a half rounds colours to the nearest, and keeps them from dipping below zero.
    return _gradient(_at_corners(surfaces.colours, component, branch), HALF, weights)


@inlined
def in_tile(gradient: Gradient, left: float, top: float, factor: float) -> Gradient:
    """The gradient times `factor`, with its origin at a tile's corner."""
    per_x, per_y = gradient[0] * factor, gradient[1] * factor
    return per_x, per_y, per_x * left + per_y * top + gradient[2] * factor, gradient[3] * factor


@inlined
def _value(gradient: Gradient, x: float, y: float, depth: float) -> int:
    return i32((gradient[0] * x + gradient[2] + gradient[1] * y) * depth + gradient[3])


@inlined
def _change_per_pixel(gradient: Gradient, nearness: Vec, centre: Vec) -> float:
    """The faster of a value's changes along x and y, times the nearness squared."""
    per_x, per_y, offset, _ = gradient
    value, here = dot((per_x, per_y, offset), centre), dot(nearness, centre)
    return max(abs(per_x * here - value * nearness[0]), abs(per_y * here - value * nearness[1]))


@inlined
def texture_in_tile(
    mips: NDArray,
    first_mip: int,
    uv: tuple[Gradient, Gradient],
    nearness: Vec,
    least_nearness: float,
    left: float,
    top: float,
) -> tuple:
    """What `texel_index` needs, for the mip whose texels are a pixel wide in the tile's middle."""
    middle, full = f32((TILE_SIDE - 1) / 2), mips[unsigned(first_mip)]
    centre = left + middle, top + middle, ONE
    texels = max(
        _change_per_pixel(uv[0], nearness, centre) * f32(1 << full.width_bits),
        _change_per_pixel(uv[1], nearness, centre) * f32(1 << full.height_bits),
    )
    here = max(dot(nearness, centre), least_nearness)
    exponent = (rank(texels / (f32(0.85) * here * here)) >> 23) - 127  # the float's exponent: log2
    mip = mips[unsigned(first_mip + min(max(exponent, 0), MIP_LEVELS - 1))]
    width_bits = i32(mip.width_bits & 15)
    width, height = i32(1 << width_bits), i32(1 << mip.height_bits)
    u, v = in_tile(uv[0], left, top, f32(width)), in_tile(uv[1], left, top, f32(height))
    return u, v, i32(mip.start), width_bits, width, height


@inlined
def texel_index(texture: tuple, x: float, y: float, depth: float) -> int:
    """For a pixel of the tile. Read the result as unsigned."""
    u, v, start, width_bits, width, height = texture
    across = i32(_value(u, x, y, depth) & i32(width - 1))
    down = i32(_value(v, x, y, depth) & i32(height - 1))
    return i32(start + i32(i32(down << width_bits) | across))


@inlined
def colour_at(rgb: tuple[Gradient, Gradient, Gradient], x: float, y: float, depth: float) -> int:
    """The corners' colours blended at a pixel, packed like a texel."""
    red, green, blue = rgb
    return i32(
        _value(red, x, y, depth) | _value(green, x, y, depth) << 8 | _value(blue, x, y, depth) << 16
    )


@inlined
def _product(texel: int, colour: int, shift: int) -> int:
    product = i32(i32(texel >> shift) & 255) * i32(i32(colour >> shift) & 255)
    return i32(i32(i32(product + 255) >> 8) << shift)


@inlined
def modulate(texel: int, colour: int) -> int:
    """Multiply two packed RGB colours, channel by channel."""
    return _product(texel, colour, 0) | _product(texel, colour, 8) | _product(texel, colour, 16)
