"""Optimal reciprocal collision avoidance (van den Berg, Guy, Lin and Manocha, 2011).

Each neighbour rules out half of the plane of velocities. Velocities are complex numbers here:
x + iz.
"""

import math

from numpy.typing import NDArray

from socialnav_env.runtime.jit import ZERO, Record, f32, inlined, portable
from socialnav_env.runtime.records import record_type

HALF_PLANE = record_type([("normal", "c8"), ("offset", "f4")])  # allows v where normal · v ≥ offset
PARALLEL = f32(1e-5)


@inlined
def planar(x: float, z: float) -> complex:
    return complex(x, z)


@inlined
def _dot(a: complex, b: complex) -> float:
    return a.real * b.real + a.imag * b.imag


@inlined
def _times(a: complex, factor: float) -> complex:
    return planar(a.real * factor, a.imag * factor)


@inlined
def _length(a: complex) -> float:
    return math.sqrt(_dot(a, a))


@inlined
def _unit(a: complex) -> complex:
    return _times(a, f32(1) / _length(a)) if _length(a) > f32(1e-12) else planar(f32(1), ZERO)


@inlined
def _violation(plane: Record, velocity: complex) -> float:
    return plane.offset - _dot(plane.normal, velocity)


@portable
def avoid(
    offset: complex,
    velocity: complex,
    other_velocity: complex,
    radii: float,
    horizon: float,
    step: float,
    share: float,
    plane_out: Record,
) -> None:
    """The velocities that do one's `share` of missing a neighbour who stands at `offset`."""
    closing, squared_gap = velocity - other_velocity, _dot(offset, offset)
    is_apart = squared_gap > radii * radii
    rate = f32(1) / (horizon if is_apart else step)  # those who overlap part within a step
    from_cap = closing - _times(offset, rate)
    toward = _dot(from_cap, offset)
    is_behind_cap = toward < ZERO and toward * toward > radii * radii * _dot(from_cap, from_cap)
    if is_behind_cap or not is_apart:
        normal = _unit(from_cap)
        change = radii * rate - _length(from_cap)
    else:
        # The nearer side of the cone. Its normal is the offset, turned past the tangent.
        side = f32(1) if (offset.conjugate() * from_cap).imag > ZERO else f32(-1)
        tangent = math.sqrt(squared_gap - radii * radii)
        normal = _times(offset * planar(-radii, side * tangent), f32(1) / squared_gap)
        change = -_dot(normal, closing)
    plane_out.normal, plane_out.offset = normal, _dot(normal, velocity) + share * change


@portable
def _optimise(
    planes: NDArray, max_speed: float, wish: complex, is_direction: bool
) -> tuple[complex, int]:
    """The allowed velocity nearest to `wish` or, for a direction, farthest along it.

    Also returns how many planes could be met. If that is not all, the velocity meets those.
    """
    is_capped = is_direction or _length(wish) > max_speed
    best = _times(_unit(wish), max_speed) if is_capped else wish
    for index, plane in enumerate(planes):
        if _violation(plane, best) <= ZERO:
            continue
        # The optimum now lies on this plane's edge: foot + t × along, for t in an interval.
        foot, along = (
            _times(plane.normal, plane.offset),
            planar(plane.normal.imag, -plane.normal.real),
        )
        if abs(plane.offset) > max_speed:
            return best, index
        high = math.sqrt(max(max_speed * max_speed - plane.offset * plane.offset, ZERO))
        low = -high
        for earlier in planes[:index]:
            slope, missing = _dot(earlier.normal, along), _violation(earlier, foot)
            if slope > PARALLEL:
                low = max(low, missing / slope)
            elif slope < -PARALLEL:
                high = min(high, missing / slope)
            elif missing > ZERO:
                return best, index
        if low > high:
            return best, index
        wanted = _dot(wish, along)
        if is_direction:
            wanted = high if wanted > ZERO else low
        best = foot + _times(along, min(max(wanted, low), high))
    return best, len(planes)


@portable
def choose_velocity(
    planes: NDArray, hard_count: int, max_speed: float, wish: complex, scratch: NDArray
) -> complex:
    """The allowed velocity nearest to `wish`.

    If none is allowed, the one whose worst violation is least, among those that meet the first
    `hard_count` planes.
    """
    best, met = _optimise(planes, max_speed, wish, False)
    worst = ZERO
    for index in range(met, len(planes)):
        plane = planes[index]
        if _violation(plane, best) <= worst:
            continue
        # This plane is now the worst. Improve on it while no earlier one becomes worse still.
        count = 0
        for number, earlier in enumerate(planes[:index]):
            normal, offset = earlier.normal, earlier.offset
            if number >= hard_count:
                normal, offset = normal - plane.normal, offset - plane.offset
            if _length(normal) > PARALLEL:
                scratch[count].normal, scratch[count].offset = (
                    _unit(normal),
                    offset / _length(normal),
                )
                count += 1
        candidate, candidate_met = _optimise(scratch[:count], max_speed, plane.normal, True)
        if candidate_met == count:
            best = candidate
        worst = _violation(plane, best)
    return best
