"""A whole scene in one picture: a row for each storey, with its plan and four views."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from PIL import Image as Pillow
from PIL import ImageDraw

from socialnav_env.render.floor_plan import FloorPlan
from socialnav_env.render.palette import PAPER
from socialnav_env.render.photo import Studio
from socialnav_env.scenes.mesh import Mesh, area_vectors
from socialnav_env.scenes.navigation.islands import Islands
from socialnav_env.scenes.navigation.navmesh import Navmesh
from socialnav_env.scenes.scene import Scene

SIDE = 720
NAVMESH = (24, 103, 220)
STOREY_M = 1.5  # floors nearer than this share a row
LEAST_SHARE = 0.1  # of the largest storey's area


def draw_overview(scene: Scene, eye_height: float) -> Pillow.Image:
    """Draw the overview, without roofs or furniture tops. With a mesh, the navmesh may be empty."""
    scene = replace(scene, navmesh=_floors(scene), mesh=scene.mesh and _lit_if_plain(scene.mesh))
    polygons, studio = scene.navmesh.polygons, scene.mesh and Studio(scene.mesh)
    storeys = _storeys(polygons)
    if scene.mesh and not storeys:
        storeys = [float(scene.mesh.corners[..., 1].min())]
    image = Pillow.new("RGB", (SIDE * (1 + bool(studio)), SIDE * len(storeys)), PAPER)
    for row, height in enumerate(storeys):
        plan = FloorPlan(scene, height, 2 * SIDE)
        here = polygons[plan.is_on_storey(polygons["low"])]
        pen = ImageDraw.Draw(plan.image, "RGBA")
        for corners in here["corners"]:
            pen.polygon(plan.pixels(corners), (*NAVMESH, 70), (*NAVMESH, 110))
        image.paste(plan.image.reduce(2), (0, row * SIDE))
        if studio:
            for view, (x, y, z, yaw) in enumerate(_poses(scene, here, height)):
                seen = studio.capture((x, y + eye_height, z), yaw, 0, (SIDE, SIDE), 79, ["rgb"])
                corner = SIDE + view % 2 * SIDE // 2, row * SIDE + view // 2 * SIDE // 2
                image.paste(Pillow.fromarray(seen["rgb"]).reduce(2), corner)
    return image


def _floors(scene: Scene) -> Navmesh:
    if not len(scene.navmesh.polygons):
        return scene.navmesh
    islands = Islands(scene.navmesh)
    is_other = islands.furniture() | islands.roofs(scene.mesh.corners if scene.mesh else None)
    return scene.navmesh if is_other.all() else islands.without(is_other)


def _lit_if_plain(mesh: Mesh) -> Mesh:
    """Shade a mesh that has no colours, which the unlit renderer would draw as one flat shape."""
    if mesh.textures or (mesh.colours != mesh.colours[0, 0]).any():
        return mesh
    normals = area_vectors(mesh.corners)
    facing = abs(normals) @ (0.55, 0.8, 0.35) / np.linalg.norm(normals, axis=1).clip(min=1e-20)
    greys = (60 + 160 * facing).astype(np.uint8)
    return replace(mesh, colours=np.broadcast_to(greys[:, None, None], mesh.colours.shape))


def _poses(scene: Scene, polygons: NDArray, height: float) -> list[tuple[float, ...]]:
    """Four (x, y, z, yaw) poses on large, distant polygons, facing the storey's middle."""
    if scene.mesh and not len(polygons):
        x, _, z = scene.mesh.corners.mean(axis=(0, 1))
        return [(x, height, z, turn * math.pi / 2) for turn in range(4)]
    middles = np.array([each["corners"][: each["count"]].mean(axis=0) for each in polygons])
    centre, gaps, poses = (
        middles.mean(axis=0),
        np.full(len(middles), 1e3),
        list[tuple[float, ...]](),
    )
    for _ in range(4):
        x, y, z = chosen = middles[np.argmax(polygons["area"] * gaps)]
        turn = 0 if gaps.any() else len(poses) * math.pi / 2  # there are fewer than four polygons
        poses.append((x, y, z, math.atan2(x - centre[0], z - centre[2]) + turn))
        gaps = np.minimum(gaps, np.linalg.norm(middles - chosen, axis=1))
    return poses


def _storeys(polygons: NDArray) -> list[float]:
    """The heights that hold the most floor, from the top down."""
    heights, owners = np.unique(polygons["low"][:, 1].round(1), return_inverse=True)
    areas, storeys = np.bincount(owners, polygons["area"]), list[float]()
    for index in np.argsort(-areas):
        is_apart = all(abs(heights[index] - other) > STOREY_M for other in storeys)
        if is_apart and areas[index] >= LEAST_SHARE * areas.max():
            storeys.append(float(heights[index]))
    return sorted(storeys, reverse=True)
