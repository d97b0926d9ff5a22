"""Textured triangles from a glTF file."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import trimesh
from numpy.typing import NDArray
from PIL import Image as Pillow

from socialnav_env.scenes.formats.files import require_content
from socialnav_env.scenes.formats.gltf_extensions import open_plain
from socialnav_env.scenes.mesh import MAX_TRIANGLES, NO_TEXTURE, Mesh

_Z_UP_TO_Y_UP = np.array([[1, 0, 0, 0], [0, 0, 1, 0], [0, -1, 0, 0], [0, 0, 0, 1]])


def z_up_to_y_up(points: NDArray) -> NDArray:
    return points[..., [0, 2, 1]] * np.array([1, 1, -1], points.dtype)


def y_up_to_z_up(points: NDArray) -> NDArray:
    return points[..., [0, 2, 1]] * np.array([1, -1, 1], points.dtype)


def read_gltf(path: Path, up: str = "z", textured: bool = True) -> Mesh:
    """The file's triangles, unlabelled. `up` is its upward axis: "y", or "z" as in most scans."""
    require_content(path)
    try:
        scene = trimesh.load_scene(**open_plain(path, textured), process=False)
        return _read_scene(scene, _Z_UP_TO_Y_UP if up == "z" else np.eye(4), textured)
    except ModuleNotFoundError:
        raise
    except Exception as error:  # trimesh and Pillow raise whatever their parsers meet
        raise ValueError(f"{path} is not a usable glTF file: {error}") from error


def _read_scene(scene: Any, upright: NDArray, textured: bool) -> Mesh:
    images: dict[int, Any] = {}
    nodes = (scene.graph[node] for node in scene.graph.nodes_geometry)
    placed = [(scene.geometry[name], upright @ transform) for transform, name in nodes]
    placed = [each for each in placed if isinstance(each[0], trimesh.Trimesh)]
    # Counted first, since a small file can place one part any number of times.
    if not (count := sum(len(part.faces) for part, _ in placed)):
        raise ValueError("it holds no triangles")
    if count > MAX_TRIANGLES:
        raise ValueError(f"it holds {count:,} triangles, and the most is {MAX_TRIANGLES:,}")
    mesh = Mesh.join([_read_part(*each, images) for each in placed])
    if not -1e6 < mesh.corners.min() <= mesh.corners.max() < 1e6:
        raise ValueError("it has vertices that are not finite numbers within 1,000 km")
    if not textured:
        return replace(mesh, texture_ids=np.full_like(mesh.texture_ids, NO_TEXTURE))
    return replace(mesh, textures=tuple(np.asarray(im.convert("RGB")) for im in images.values()))


def _read_part(part: Any, transform: NDArray, images: dict[int, Any]) -> Mesh:
    mirrored = np.linalg.det(transform) < 0
    faces = np.asarray(part.faces)[:, :: -1 if mirrored else 1]
    vertices = trimesh.transform_points(part.vertices, transform)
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
        corners=vertices.astype(np.float32).take(faces, axis=0),
        uvs=np.nan_to_num(uvs).clip(-1e4, 1e4).astype(np.float32).take(faces, axis=0),
        colours=np.rint(colours).astype(np.uint8).take(faces, axis=0),
        texture_ids=np.full(len(faces), texture, np.int32),
        categories=np.zeros(len(faces), np.uint8),
        instances=np.zeros(len(faces), np.int32),
    )


def write_gltf(path: Path, mesh: Mesh, up: str = "z") -> None:
    """A `.glb` with one part for each texture."""
    scene = trimesh.Scene()
    for texture in np.unique(mesh.texture_ids).tolist():
        part = mesh.select(mesh.texture_ids == texture)
        corners = y_up_to_z_up(part.corners) if up == "z" else part.corners
        columns = np.concatenate([corners, part.uvs, part.colours], axis=2, dtype=np.float32)
        rows, faces = np.unique(columns.reshape(-1, 8).view("V32"), return_inverse=True)
        vertices, uvs, colours = np.hsplit(rows[:, None].view(np.float32), [3, 5])
        image = None if texture == NO_TEXTURE else Pillow.fromarray(mesh.textures[texture])
        material = trimesh.visual.material.PBRMaterial(baseColorTexture=image, metallicFactor=0)
        visual = trimesh.visual.TextureVisuals(uvs * (1, -1) + (0, 1), material)
        visual.vertex_attributes["color"] = np.insert(colours, 3, 255, axis=1).astype(np.uint8)
        faces = faces.reshape(-1, 3)
        scene.add_geometry(trimesh.Trimesh(vertices, faces, visual=visual, process=False))
    path.write_bytes(scene.export(file_type="glb"))
