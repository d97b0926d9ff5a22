"""Reads every mesh file in a folder, and compares its depth with Embree's on trimesh's reading."""

import math
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import trimesh
import tyro
from numpy.typing import NDArray

from socialnav_env.render.photo import Studio
from socialnav_env.scenes.formats.layout import is_mesh
from socialnav_env.scenes.formats.scan import Scan
from socialnav_env.scenes.mesh import Mesh

SIDE, HFOV, DISTANCE_M = 96, 60, 4.5
VIEWS = (0.3, -0.2), (2.4, -0.7), (4.5, 0.4)  # yaw and pitch
TOLERANCE_M, PIXELS_ALIKE = 0.005, 0.99


def axes_of(yaw: float, pitch: float) -> NDArray:
    """A camera's right, up and back, as columns."""
    return trimesh.transformations.euler_matrix(pitch, yaw, 0)[:3, :3]


def rasterise(mesh: Mesh) -> NDArray:
    """Depth from each view. Both sides are drawn, since Embree draws both."""
    studio = Studio(replace(mesh, is_two_sided=np.ones(len(mesh), bool)))
    poses = [(DISTANCE_M * axes_of(*view)[:, 2], *view) for view in VIEWS]
    return np.ravel([studio.capture(*p, (SIDE, SIDE), HFOV, ["depth"])["depth"] for p in poses])


def cast_rays(mesh: trimesh.Trimesh) -> NDArray:
    steps = (np.arange(SIDE) + 0.5 - SIDE / 2) / (SIDE / 2) * math.tan(math.radians(HFOV / 2))
    x, y = np.meshgrid(steps, -steps)
    rays = np.stack([x, y, -np.ones_like(x)], axis=2).reshape(-1, 3)
    depths = np.zeros((len(VIEWS), len(rays)))
    for row, view in zip(depths, VIEWS, strict=True):
        axes = axes_of(*view)
        eyes = np.tile(DISTANCE_M * axes[:, 2], (len(rays), 1))
        points, hit, _ = mesh.ray.intersects_location(eyes, rays @ axes.T, multiple_hits=False)
        row[hit] = DISTANCE_M - points.reshape(-1, 3) @ axes[:, 2]
    return depths.ravel()


def judge(path: Path) -> tuple[str, str]:
    """A verdict and its details. Each mesh is first scaled to a diagonal of 4 m."""
    try:
        mesh = Scan(path, "y", scale=1).mesh
    except ValueError as error:
        return "refused", str(error)
    low, high = mesh.corners.min(axis=(0, 1)), mesh.corners.max(axis=(0, 1))
    centre, scale = (low + high) / 2, 4 / np.linalg.norm(high - low)
    found = rasterise(replace(mesh, corners=(mesh.corners - centre) * scale))
    try:
        theirs = trimesh.load_mesh(path, process=False, skip_materials=True)
        expected = cast_rays(trimesh.Trimesh((theirs.vertices - centre) * scale, theirs.faces))
    except Exception as error:
        return "not read by trimesh", repr(error)
    share = np.mean((abs(found - expected) < TOLERANCE_M)[(found > 0) | (expected > 0)])
    return "alike" if share >= PIXELS_ALIKE else "unlike", f"{share:.2%} of pixels agree"


def main(folder: Path, /) -> None:
    verdicts = Counter[str]()
    for path in sorted(filter(is_mesh, folder.rglob("*"))):
        verdict, details = judge(path)
        verdicts[verdict] += 1
        print(f"{path.relative_to(folder)}: {verdict}: {details}", flush=True)
    print(dict(verdicts))


if __name__ == "__main__":
    tyro.cli(main)
