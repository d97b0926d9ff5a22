"""Meshes from PLY files, coloured by vertex, by face or by MeshLab's textures."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from socialnav_env.scenes.formats.files import companion, naming_errors, require_surface
from socialnav_env.scenes.formats.ply_elements import Header, Table, read_header, read_tables
from socialnav_env.scenes.formats.polygons import triangulate
from socialnav_env.scenes.formats.texturing import read_image, to_bytes, usable_uvs
from socialnav_env.scenes.mesh import Mesh, unlabelled_mesh

KIND = "PLY file"
_COLOUR_NAMES = (
    ("red", "green", "blue"),
    ("diffuse_red", "diffuse_green", "diffuse_blue"),
    ("r", "g", "b"),
)
_UV_NAMES = (("texture_u", "texture_v"), ("s", "t"), ("u", "v"))


class _Surface(NamedTuple):
    vertex: Table
    face: Table
    corners: NDArray  # (triangles, 3, 3)
    indices: NDArray  # (triangles, 3), of vertices
    places: NDArray  # (triangles, 3), in the faces' lists
    owners: NDArray  # (triangles,), of faces


def inspect_ply(path: Path) -> tuple[list[Path], list[Path]]:
    """Check the header alone. Returns the external geometry files and image files."""
    with naming_errors(path, KIND):
        return [], _images(path, _open(path))


def read_ply(path: Path, textured: bool = True) -> Mesh:
    """The triangles in the file's own frame. The format has no front and back, so both show."""
    with naming_errors(path, KIND):
        header = _open(path)
        surface, images = _read_surface(path, header), _images(path, header)
        if images and (uvs := _uvs(surface)) is not None:
            mesh = unlabelled_mesh(surface.corners, is_two_sided=True)
            return _with_textures(mesh, surface, uvs, images) if textured else mesh
        if (colours := _colours(surface.vertex)) is not None:
            colours = colours.take(surface.indices, axis=0)
        elif (colours := _colours(surface.face)) is not None:
            colours = colours[surface.owners, None].repeat(3, axis=1)
        return unlabelled_mesh(surface.corners, None, colours, is_two_sided=True)


def read_instances(path: Path) -> tuple[NDArray[np.float32], NDArray[np.int32]]:
    """The triangles in the file's own frame, and each one's `object_id`, or -1."""
    with naming_errors(path, "PLY file of faces with an 'object_id' each"):
        surface = _read_surface(path, _open(path))
        if "object_id" in surface.face.values:
            instances = surface.face.values["object_id"][surface.owners]
        else:  # Gibson's files give it by vertex
            instances = surface.vertex.values["object_id"][surface.indices[:, 0]]
        return surface.corners, instances.astype(np.int32).clip(min=-1)


def _open(path: Path) -> Header:
    header = read_header(path)
    rows = {name: count for name, (count, _) in header.elements.items()}
    if rows.get("tristrips"):
        raise ValueError("its faces are 'tristrips', which SocialNav does not read; save triangles")
    require_surface(rows.get("face", 0), rows.get("vertex", 0))
    return header


def _read_surface(path: Path, header: Header) -> _Surface:
    tables = read_tables(path, header)
    vertex, face = tables["vertex"], tables["face"]
    points = np.stack([vertex.values[axis] for axis in "xyz"], axis=1).astype(np.float32)
    name = _index_name(face)
    places, owners = triangulate(points, face.values[name], face.counts[name])
    indices = face.values[name].astype(np.intp).take(places)
    return _Surface(vertex, face, points.take(indices, axis=0), indices, places, owners)


def _index_name(face: Table) -> str:
    return "vertex_index" if "vertex_index" in face.counts else "vertex_indices"


def _images(path: Path, header: Header) -> list[Path]:
    comments = [each.split(maxsplit=1) for each in header.comments]
    return [companion(path, w[1]) for w in comments if len(w) > 1 and w[0].lower() == "texturefile"]


def _columns(table: Table, choices: tuple[tuple[str, ...], ...]) -> NDArray | None:
    for names in choices:
        if set(names) <= set(table.values):
            return np.stack([table.values[name] for name in names], axis=1)
    return None


def _colours(table: Table) -> NDArray[np.uint8] | None:
    colours = _columns(table, _COLOUR_NAMES)
    if colours is None or colours.dtype == np.uint8:
        return colours
    # Wider types may hold colours from 0 to 1, to 255 or to 65,535.
    if colours.dtype.kind == "f" and colours.max() <= 1.01:
        return to_bytes(colours)
    return to_bytes(colours / (255 if colours.max() <= 255 else 65535))


def _uvs(surface: _Surface) -> NDArray | None:
    """(triangles, 3, 2), from the image's bottom left."""
    face = surface.face
    if "texcoord" in face.counts:
        if not np.array_equal(face.counts["texcoord"], 2 * face.counts[_index_name(face)]):
            raise ValueError("a face's 'texcoord' does not have two numbers for each corner")
        return face.values["texcoord"].reshape(-1, 2)[surface.places]
    uvs = _columns(surface.vertex, _UV_NAMES)
    return None if uvs is None else uvs[surface.indices]


def _with_textures(mesh: Mesh, surface: _Surface, uvs: NDArray, images: list[Path]) -> Mesh:
    numbers = surface.face.values.get("texnumber")
    mesh.texture_ids[:] = 0 if numbers is None else numbers[surface.owners].astype(int).clip(min=-1)
    if mesh.texture_ids.max() >= len(images):
        raise ValueError(f"a face uses texture {mesh.texture_ids.max()} of {len(images)}")
    uvs = usable_uvs(uvs * (1, -1) + (0, 1))
    return replace(mesh, uvs=uvs, textures=tuple(map(read_image, images)))
