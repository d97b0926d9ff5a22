"""Meshes from Wavefront OBJ files, coloured by vertex or by material."""

import functools
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from socialnav_env.scenes.formats.cutouts import MOST_PIECES, cut_out
from socialnav_env.scenes.formats.files import (
    companion,
    naming_errors,
    require_few,
    require_surface,
)
from socialnav_env.scenes.formats.mtl import Material, read_mtl
from socialnav_env.scenes.formats.obj_statements import Statements, read_statements
from socialnav_env.scenes.formats.polygons import triangulate
from socialnav_env.scenes.formats.texturing import (
    CLAMP,
    Textures,
    read_image,
    to_bytes,
    usable_uvs,
    wrap_mesh,
)
from socialnav_env.scenes.mesh import Mesh, unlabelled_mesh

KIND = "OBJ file"


def inspect_obj(path: Path) -> tuple[list[Path], list[Path]]:
    """Check that the file has faces. Returns the external geometry files and image files."""
    with naming_errors(path, KIND):
        text = path.read_bytes()
        if not re.search(rb"\sf[ \t]", text):
            require_surface(0, len(read_statements(path).points))
        names = [
            name.decode(errors="surrogateescape")
            for name in re.findall(rb"mtllib[ \t]+(.*\S)", text)
        ]
        libraries = [each for each in _libraries(path, names) if each.is_file()]
        materials = [each for library in libraries for each in read_mtl(library).values()]
        masks = [each.mask.path for each in materials if each.mask]
        return [*libraries, *masks], [each.texture.path for each in materials if each.texture]


def read_obj(path: Path, textured: bool = True) -> Mesh:
    """The triangles in the file's own frame. The format has no front and back, so both show."""
    with naming_errors(path, KIND):
        found = read_statements(path)
        places, owners = triangulate(found.points, found.point_indices, found.counts)
        indices, uv_indices = found.point_indices[places], found.uv_indices[places]
        has_uvs = (uv_indices >= 0).all(axis=1)
        uvs = np.vstack([found.uvs, [0, 0]]).astype(np.float32).take(uv_indices, axis=0)
        colours = None if found.colours is None else to_bytes(found.colours).take(indices, axis=0)
        whole = unlabelled_mesh(found.points.take(indices, axis=0), uvs, colours, is_two_sided=True)

        materials, textures, parts = _materials(path, found, textured), Textures(), []
        groups = 2 * found.material_indices[owners] + has_uvs
        order = np.argsort(groups, kind="stable")
        for members in np.split(order, np.flatnonzero(np.diff(groups[order])) + 1):
            number, is_mapped = divmod(groups[members[0]], 2)
            part, material = whole.select(members), materials[number]
            if colours is None and not (is_mapped and material.texture):
                part.colours[:] = to_bytes(np.array(material.colour))
            if is_mapped:
                most_pieces = MOST_PIECES * len(part) // len(whole)
                part = _mapped(part, material, textures if textured else None, most_pieces)
            parts.append(part)
        mesh = Mesh.join(parts)
        if not len(mesh):
            raise ValueError("every one of its triangles is transparent")
        require_few(len(mesh))
        return replace(mesh, textures=tuple(textures.images))


def _libraries(path: Path, statements: list[str]) -> list[Path]:
    """The `mtllib` files. A statement may be a list, or one name with spaces, as scanners write."""
    found = []
    for statement in dict.fromkeys(statements):
        found += [companion(path, name) for name in re.split(r"(?<=\.mtl)\s+", statement)]
    # Renaming a scan's two files leaves the old name inside the first.
    if len(found) == 1 and not found[0].is_file() and path.with_suffix(".mtl").is_file():
        return [path.with_suffix(".mtl")]
    return found


def _materials(path: Path, found: Statements, textured: bool) -> list[Material]:
    """One for each of `found.material_names`."""
    known: dict[str, Material] = {}
    for library in _libraries(path, found.libraries):
        if library.is_file():
            known |= read_mtl(library)
        elif textured and found.colours is None:
            raise ValueError(f"{library} is missing, and 'rgb' needs its materials")
    if len(known) == 1 and found.material_names == [""]:  # some scanners write no `usemtl`
        return [*known.values()]
    return [known.get(name, Material()) for name in found.material_names]


def _mapped(part: Mesh, material: Material, textures: Textures | None, most_pieces: int) -> Mesh:
    """Apply a material's texture and mask. Both use the options of the first of the two."""
    first = material.texture or material.mask
    if first is None:
        return part
    part = replace(part, uvs=usable_uvs((part.uvs * first.scale + first.offset) * (1, -1) + (0, 1)))
    if material.texture:
        part.colours[:] = 255  # scanners write any `Kd` beside a texture, black included
        if textures:
            part.texture_ids[:] = textures.add(
                first.path, functools.partial(read_image, first.path)
            )
    if first.is_clamped:
        part = wrap_mesh(part, (CLAMP, CLAMP))
    if material.mask:
        part = replace(part, colours=np.insert(part.colours, 3, 255, axis=2))
        part = cut_out(part, _alphas(material), 0.5, most_pieces)
    return part


def _alphas(material: Material) -> NDArray[np.uint8]:
    """The mask's alpha, or its grey if it is a separate, opaque image."""
    assert material.mask
    grey, alpha = np.moveaxis(read_image(material.mask.path, "LA"), 2, 0)
    is_texture = material.texture and material.texture.path == material.mask.path
    return alpha if is_texture or alpha.min() < 255 else grey
