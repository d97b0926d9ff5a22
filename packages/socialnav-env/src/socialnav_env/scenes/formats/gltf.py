"""Textured triangles from a glTF file."""

from pathlib import Path
from typing import Any

import numpy as np
import trimesh
from numpy.typing import NDArray

from socialnav_env.scenes.mesh import NO_TEXTURE, Image, Mesh


def z_up_to_y_up(points: NDArray) -> NDArray:
    return points[..., [0, 2, 1]] * np.array([1, 1, -1], points.dtype)


def read_gltf(path: Path) -> Mesh:
    """The file's triangles, unlabelled, from a Z-up file as Habitat's scan datasets hold."""
    try:
        scene = trimesh.load_scene(path, process=False)
    except Exception as error:  # trimesh raises whatever its parser meets
        raise ValueError(f"{path} is not a readable glTF file: {error}") from error
    images: dict[int, Any] = {}
    parts = []
    for node in scene.graph.nodes_geometry:
        transform, name = scene.graph[node]
        if isinstance(scene.geometry[name], trimesh.Trimesh):
            parts.append(_read_part(scene.geometry[name], transform, images))
    if not parts:
        raise ValueError(f"{path} holds no triangles")
    mesh = Mesh.join(parts)
    if not np.isfinite(mesh.corners).all():
        raise ValueError(f"{path} has vertices that are not finite numbers")
    textures: tuple[Image, ...] = tuple(np.asarray(im.convert("RGB")) for im in images.values())
    return Mesh(**mesh.arrays(), textures=textures)


def _read_part(part: Any, transform: NDArray, images: dict[int, Any]) -> Mesh:
    mirrored = np.linalg.det(transform) < 0
    faces = np.asarray(part.faces)[:, :: -1 if mirrored else 1]
    vertices = z_up_to_y_up(trimesh.transform_points(part.vertices, transform))
    uvs, colours = np.zeros((len(vertices), 2)), np.full((len(vertices), 3), 255.0)
    texture = NO_TEXTURE
    if part.visual.kind == "vertex":
        colours = part.visual.vertex_colors[:, :3]
    elif part.visual.kind == "texture":
        material = part.visual.material
        tints = part.visual.vertex_attributes.get("color")
        if tints is not None:
            full = np.iinfo(tints.dtype).max if tints.dtype.kind == "u" else 1
            colours *= tints[:, :3] / full
        if material.baseColorFactor is not None:
            colours *= material.baseColorFactor[:3] / 255
        if material.baseColorTexture is not None and part.visual.uv is not None:
            uvs = part.visual.uv * (1, -1) + (0, 1)  # trimesh counts from the bottom
            images.setdefault(id(material.baseColorTexture), material.baseColorTexture)
            texture = list(images).index(id(material.baseColorTexture))
    return Mesh(
        corners=vertices.astype(np.float32)[faces],
        uvs=uvs.astype(np.float32)[faces],
        colours=np.rint(colours).astype(np.uint8)[faces],
        texture_ids=np.full(len(faces), texture, np.int32),
        categories=np.zeros(len(faces), np.uint8),
        instances=np.zeros(len(faces), np.int32),
    )
