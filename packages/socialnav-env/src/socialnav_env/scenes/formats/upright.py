"""Which way is up in a mesh, judged from its shape."""

import math
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from socialnav_env.scenes.formats.axes import stand_up
from socialnav_env.scenes.mesh import sample_surface
from socialnav_env.scenes.navigation.navmesh import Navmesh

SAMPLES = 20_000
# Priors for each kind of file, in the units of `evidence`.
GLTF = {"y": 0.0, "z": -0.9}
HABITAT_GLTF = {"z": 0.0, "y": -0.9}  # MP3D, HM3D and Gibson are Z-up, whatever the format says
NO_CONVENTION = {"y": 0.0, "z": -0.01, "-y": -0.5, "-z": -0.6, "x": -1.0, "-x": -1.0}


def infer_up(corners: NDArray, priors: Mapping[str, float]) -> str:
    """The likeliest of the axes in `priors`."""
    if len(priors) == 1:
        return next(iter(priors))
    points, normals, _ = sample_surface(corners, SAMPLES)
    least = np.ptp(np.quantile(points, (0.002, 0.998), axis=0), axis=0).min()
    if least > 30:  # not in metres; that is reported later, once the height is known
        points *= 2.7 / least
    turns = {up: (stand_up(points, up), stand_up(normals, up)) for up in priors}
    # A low, open arena has no headroom on any axis, so the format's own axis is kept.
    for up in (up for up, prior in priors.items() if prior > -0.1):
        if _is_open_arena(*turns[up]):
            return up
    scores = {up: evidence(*turns[up]) for up in priors}
    # A narrow room can pass for a low one on its side, but not for several storeys.
    if "z" in priors and _has_storeys(*turns["z"]):
        priors = {**priors, "z": priors["z"] / 5}
    return max(priors, key=lambda up: scores[up] + priors[up])


def evidence(points: NDArray, normals: NDArray) -> float:
    """How much (n, 3) points on a surface, in metres, look like a building that stands on -Y.

    Only differences between turns of one mesh mean anything. The weights were fitted by logistic
    regression on generated houses, single rooms and a few real scans, and then rounded.
    """
    low, high = np.quantile(points[:, 1], (0.002, 0.998))
    span, heights, rises = high - low, points[:, 1] - low, normals[:, 1]
    is_level, is_plumb = abs(rises) > 0.95, abs(rises) < 0.15
    floor, ceiling = (np.mean(is_level & (gap < 0.25)) for gap in (heights, span - heights))
    is_low, is_high = ((gap > 0.25) & (gap < 1.2) for gap in (heights, span - heights))
    lowness = is_low.astype(float) - is_high
    stoop = np.clip(2.2 - span, 0, 1) + 0.1 * np.clip(2.6 - span, 0, 1)
    return float(
        2.0 * np.mean(is_level | is_plumb)  # walls stand square to the floor at any heading
        + 0.7 * math.log((np.mean(is_level) + 0.002) * max(span, 2.2))  # floors are large
        - 0.75 * _tallness(span)
        - 0.9 * _tallness(_storey_height(heights[is_level], span))
        - 3.5 * stoop * (ceiling > floor / 2)  # a ceiling leaves room to stand
        + 2.5 * max(np.mean(rises), 0)  # scans miss ceilings and undersides
        + 1.5 * (floor - ceiling)
        + np.mean(lowness * np.where(is_level, 7.5, 4.5))  # furniture stands on the floor
    )


def _tallness(height: float) -> float:
    """0 up to a typical ceiling height, then growing with the logarithm, twice as fast at first."""
    return math.log(max(height, 3) / 3) + math.log(min(max(height, 3), 4.5) / 3)


def _is_open_arena(points: NDArray, normals: NDArray) -> bool:
    """Whether it is mostly a floor, with low walls or none, and open above."""
    low, high = np.quantile(points[:, 1], (0.002, 0.998))
    is_level, is_low = abs(normals[:, 1]) > 0.95, points[:, 1] < low + 0.25
    floor, above = np.mean(is_level & is_low), np.mean(is_level & ~is_low)
    widths = np.ptp(points[:, ::2], axis=0)
    return bool(high - low < min(2.2, widths.min()) and floor > 0.12 and above < floor / 2)


def _has_storeys(points: NDArray, normals: NDArray) -> bool:
    low, high = np.quantile(points[:, 1], (0.002, 0.998))
    storey = _storey_height(points[abs(normals[:, 1]) > 0.95, 1] - low, high - low)
    return bool(storey < min(4.5, (high - low) / 1.7))


def _storey_height(levels: NDArray, span: float) -> float:
    """The widest gap between heights that hold much level surface, if someone could stand in it."""
    counts = np.convolve(np.bincount((levels.clip(0, 1000) * 4).astype(int), minlength=1), [1, 1])
    widest = np.diff(np.flatnonzero(counts >= 0.4 * counts.max())).max(initial=0) / 4
    return widest if widest > 1.7 else span


def fitting_axes(
    corners: NDArray, navmesh: Navmesh, priors: Mapping[str, float]
) -> dict[str, float]:
    """The axes of `priors` under which the mesh encloses its navmesh, or all if there are none."""
    points, places = corners.reshape(-1, 3), navmesh.polygons["corners"].reshape(-1, 3)
    ends = np.array([[bound(points[:, axis]) for axis in range(3)] for bound in (np.min, np.max)])
    fitting = {}
    for up, prior in priors.items():
        low, high = np.sort(stand_up(ends, up), axis=0)
        if ((places > low - 0.5) & (places < high + 0.5)).all():
            fitting[up] = prior
    return fitting or dict(priors)
