"""Reading and writing textured triangles as glTF."""

import functools
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image as Pillow

from socialnav_env.scenes.formats.axes import stand_up, y_up_to_z_up
from socialnav_env.scenes.formats.cutouts import MOST_PIECES, cut_out
from socialnav_env.scenes.formats.files import (
    naming_errors,
    require_few,
    require_finite,
    require_surface,
)
from socialnav_env.scenes.formats.gltf_document import Document, Entry
from socialnav_env.scenes.formats.gltf_materials import Material
from socialnav_env.scenes.formats.gltf_nodes import Placement, place_meshes
from socialnav_env.scenes.formats.gltf_primitives import Primitive, count_elements
from socialnav_env.scenes.formats.texturing import (
    CLAMP,
    Textures,
    to_bytes,
    usable_uvs,
    wrap_mesh,
)
from socialnav_env.scenes.mesh import NO_TEXTURE, Mesh, at_corners, unlabelled_mesh

KIND = "glTF file"


def read_gltf(path: Path, up: str = "z", textured: bool = True) -> Mesh:
    """The default scene's triangles, unlabelled. They are the same whether `textured` or not.

    `up` is the file's upward axis: "y", or "z" as in most scans.
    """
    with naming_errors(path, KIND):
        mesh = _read_scene(Document(path), textured)
    return replace(mesh, corners=stand_up(mesh.corners, up))


def inspect_gltf(path: Path) -> tuple[list[Path], list[Path]]:
    """Check the JSON alone. Returns the external geometry files and image files."""
    with naming_errors(path, KIND):
        document = Document(path)
        _list_parts(document)
        images = document.outside_files("images")
        modes = {each.get("alphaMode", "OPAQUE") for each in document.root.get("materials", ())}
        masks = images if modes - {"OPAQUE"} else []
        return [*document.outside_files("buffers"), *masks], images


def _list_parts(document: Document) -> list[tuple[Entry, Placement, int]]:
    """Each triangle primitive, with its placement and its triangle count over all instances."""
    alike: dict[object, list[Placement]] = {}
    for number, each in enumerate(place_meshes(document)):
        key = (each.mesh, each.weights) if each.joints is None else number
        alike.setdefault(key, []).append(each)
    parts, points = [], 0
    for group in alike.values():
        placement = group[0]._replace(transforms=np.concatenate([p.transforms for p in group]))
        for entry in document.get("meshes", placement.mesh)["primitives"]:
            triangles, loose = count_elements(document, entry)
            points += loose
            if triangles and len(placement.transforms):
                parts.append((entry, placement, triangles * len(placement.transforms)))
    # Counted first, since a small file can place one part any number of times.
    require_surface(sum(count for *_, count in parts), points)
    return parts


def _read_scene(document: Document, textured: bool) -> Mesh:
    parts, textures = _list_parts(document), Textures()
    material_of = functools.cache(functools.partial(Material, document))
    masked = sum(count for entry, _, count in parts if material_of(entry.get("material")).cutoff)
    meshes, total = [], 0
    for entry, placement, count in parts:
        primitive, material = (
            Primitive(document, entry, placement),
            material_of(entry.get("material")),
        )
        copies = len(placement.transforms)
        # A single instance is transformed by vertex, which is cheaper than by corner.
        first = placement.transforms[0] if copies == 1 else np.eye(4)
        mesh = _read_part(primitive, first, material, textures if textured else None)
        if material.cutoff:
            most_pieces = MOST_PIECES * count // masked // copies
            mesh = cut_out(mesh, material.alphas, material.cutoff, most_pieces)
        require_few(total := total + len(mesh) * copies)
        meshes.append(mesh if copies == 1 else _copies(mesh, placement.transforms))
    if not total:
        raise ValueError("every one of its triangles is transparent")
    mesh = Mesh.join(meshes)
    require_finite(mesh.corners)
    return replace(mesh, textures=tuple(textures.images))


def _read_part(
    primitive: Primitive, transform: NDArray, material: Material, textures: Textures | None
) -> Mesh:
    """Its colours are RGBA if the material has a cutoff."""
    faces = primitive.faces[:, ::-1] if np.linalg.det(transform) < 0 else primitive.faces
    vertices = (primitive.positions @ transform[:3, :3].T + transform[:3, 3]).astype(np.float32)
    require_finite(vertices)
    mapping, uvs, texture, tint = material.mapping, None, NO_TEXTURE, material.tint
    if mapping and not primitive.has(mapping.attribute):
        mapping = None
    if mapping and (textures or material.cutoff or CLAMP in mapping.wraps):
        change = np.array(mapping.transform, np.float32).reshape(2, 3)
        uvs = primitive.attribute(mapping.attribute) @ change[:, :2].T + change[:, 2]
        uvs = at_corners(usable_uvs(uvs), faces)
    if mapping and textures:
        texture, tint = material.texture(textures)

    shares = np.array([*tint, material.alpha], np.float32)
    if primitive.has("COLOR_0"):
        given, shares = primitive.attribute("COLOR_0"), np.tile(shares, (len(vertices), 1))
        if given.dtype.kind == "u":  # some writers leave out `normalized`
            given = given / np.float32(np.iinfo(given.dtype).max)
        channels = slice(0 if material.takes_vertex_colours else 3, given.shape[1])
        shares[:, channels] *= given[:, channels]
    colours = to_bytes(shares if material.cutoff else shares[..., :3])
    if colours.ndim == 2:
        colours = at_corners(colours, faces)
    mesh = unlabelled_mesh(at_corners(vertices, faces), uvs, colours, material.is_two_sided)
    mesh.texture_ids[:] = texture
    return wrap_mesh(mesh, mapping.wraps) if mapping and uvs is not None else mesh


def _copies(mesh: Mesh, transforms: NDArray) -> Mesh:
    is_mirrored, meshes = np.linalg.det(transforms) < 0, []
    for part, chosen in (
        (mesh, transforms[~is_mirrored]),
        (_reversed(mesh), transforms[is_mirrored]),
    ):
        corners = (
            part.corners.reshape(-1, 3) @ chosen[:, :3, :3].swapaxes(1, 2) + chosen[:, None, :3, 3]
        )
        repeated = part.select(np.tile(np.arange(len(part)), len(chosen)))
        meshes.append(replace(repeated, corners=corners.astype(np.float32).reshape(-1, 3, 3)))
    return Mesh.join(meshes)


def _reversed(mesh: Mesh) -> Mesh:
    """With every triangle facing the other way."""
    corners, uvs, colours = mesh.corners[:, ::-1], mesh.uvs[:, ::-1], mesh.colours[:, ::-1]
    return replace(mesh, corners=corners, uvs=uvs, colours=colours)


def write_gltf(path: Path, mesh: Mesh, up: str = "z") -> None:
    """A `.glb` with one part for each texture. A two-sided triangle is written as two."""
    import trimesh  # imported lazily, since it takes a second

    scene, mesh = trimesh.Scene(), Mesh.join([mesh, _reversed(mesh.select(mesh.is_two_sided))])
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
