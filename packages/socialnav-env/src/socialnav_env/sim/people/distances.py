"""Distances between walkers, which are level and ignore walls."""

from socialnav_env.runtime.intrinsics import select
from socialnav_env.runtime.jit import FAR, ONE, ZERO, Record, f32, inlined
from socialnav_env.runtime.vectors import Vec, add, ground_distance, load, scale, sub


@inlined
def gap_between(rules: Record, a: Vec, b: Vec) -> float:
    """The distance between two walkers' centres; FAR if they are on different storeys."""
    return select(abs(a[1] - b[1]) <= rules.storey_gap, ground_distance(a, b), FAR)


@inlined
def gap_to(rules: Record, person: Record, point: Vec) -> float:
    """As `gap_between`; FAR too if the person is absent."""
    return select(person.is_present != 0, gap_between(rules, point, load(person.position)), FAR)


@inlined
def closest_approach(rules: Record, before: Vec, after: Vec) -> float:
    """The least distance as an offset changes evenly from `before` to `after`."""
    change = sub(after, before)
    squared = max(change[0] * change[0] + change[2] * change[2], f32(1e-12))
    moment = min(max(-(before[0] * change[0] + before[2] * change[2]) / squared, ZERO), ONE)
    return gap_between(rules, add(before, scale(change, moment)), (ZERO, ZERO, ZERO))
