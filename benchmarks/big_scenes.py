"""Maple, split into as many triangles as a real scan has."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import trimesh
from workload import MAPLE

from socialnav_env.scenes.formats.export import write_scene
from socialnav_env.scenes.loading import load_scene
from socialnav_env.scenes.scene import SceneNeeds

SCAN_TRIANGLES = 709_000


def write_split_maple(folder: Path, triangles: int = SCAN_TRIANGLES) -> Path:
    """A copy of maple's scene folder in which both the mesh and its labels are split."""
    source = MAPLE / "scenes" / "mp3d"
    scene = load_scene(source / "maple" / "maple.glb", SceneNeeds(0.18, 0.88))
    mesh = scene.mesh
    while (wanted := (triangles - len(mesh)) // 3) > 0:
        areas = trimesh.triangles.area(mesh.corners)
        largest = np.argsort(-areas)[: min(wanted, np.sum(areas > areas.max() / 4))]
        mesh = mesh.split(np.isin(np.arange(len(mesh)), largest))
    written = write_scene(replace(scene, mesh=mesh), folder / "mp3d").parent
    for navmesh in written.glob("*.navmesh"):
        navmesh.unlink()
    skipped = shutil.ignore_patterns("*.glb", "*.ply")
    shutil.copytree(source, folder / "mp3d", ignore=skipped, dirs_exist_ok=True)
    return folder
