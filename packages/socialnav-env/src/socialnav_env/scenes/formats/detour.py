"""Habitat's `.navmesh` files, which hold Detour tiles."""

import struct
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from socialnav_env.scenes.formats.files import require_content
from socialnav_env.scenes.navigation.navmesh import MAX_CORNERS, Navmesh, make_navmesh

_SETTINGS_BYTES = {1: 0, 2: 56}  # by file version
_TILE_HEADER = struct.Struct("<8x4s20x6i12x2f4x6f4x")  # magic, lengths, height, radius, bounds
_POLYGON = np.dtype(
    [
        ("first_link", "<u4"),
        ("vertices", "<u2", MAX_CORNERS),
        ("neighbours", "<u2", MAX_CORNERS),
        ("flags", "<u2"),
        ("count", "u1"),
        ("area_and_type", "u1"),
    ]
)
_DETAIL = np.dtype(
    [("vertex", "<u4"), ("triangle", "<u4"), ("vertices", "u1"), ("triangles", "u1")], align=True
)
_WALKABLE = 1
MAX_EXTENT_M = 2000
_MARGIN_M = 5  # around the stated bounds; a vertex beyond it can only be damage


def read_navmesh(path: Path) -> Navmesh:
    data = require_content(path).read_bytes()
    if data[:4] != b"TESM":
        raise ValueError(f"{path} is not a Habitat .navmesh file: it does not start with 'TESM'")
    try:
        return _parse(data)
    except (struct.error, ValueError, IndexError) as error:
        raise ValueError(f"{path} is not a usable Habitat .navmesh file: {error}") from error


def _parse(data: bytes) -> Navmesh:
    version, tiles = struct.unpack_from("<2i", data, 4)
    if version not in _SETTINGS_BYTES or tiles != 1:
        raise ValueError(f"it is version {version} with {tiles} tiles; expected 1 or 2, one tile")
    offset = 40 + _SETTINGS_BYTES[version]
    magic, *header = _TILE_HEADER.unpack_from(data, offset)
    lengths, (height, radius), low, high = header[:6], header[6:8], header[8:11], header[11:]
    if magic != b"VAND" or min(lengths) < 0:
        raise ValueError("its tile is damaged")
    offset += _TILE_HEADER.size

    def take(dtype: np.typing.DTypeLike, count: int) -> NDArray:
        nonlocal offset
        array = np.frombuffer(data, dtype, count, offset)
        offset += array.nbytes
        return array

    vertices = take("3<f4", lengths[1])
    polygons = take(_POLYGON, lengths[0])
    take("V12", lengths[2])  # links, which follow from the shared edges
    details = take(_DETAIL, lengths[3])
    points = np.concatenate([vertices, take("3<f4", lengths[4])])
    triangles = take("4u1", lengths[5])[:, :3].astype(int)

    is_kept = (polygons["flags"] & _WALKABLE > 0) & (polygons["count"] >= 3)
    polygons, details = polygons[is_kept], details[is_kept]
    if not len(polygons):
        raise ValueError("it has no walkable polygons")
    if not ((points > np.subtract(low, _MARGIN_M)) & (points < np.add(high, _MARGIN_M))).all():
        raise ValueError("it has vertices outside its own bounds")
    if abs(points).max() > MAX_EXTENT_M:
        raise ValueError(f"it reaches over {MAX_EXTENT_M:,} m from the origin")
    if polygons["count"].max() > MAX_CORNERS or not 0 < radius < 100 or not 0 < height < 100:
        raise ValueError("its polygons or its agent's size are damaged")
    is_corner = np.arange(MAX_CORNERS) < polygons["count"][:, None]
    loops = np.where(is_corner, polygons["vertices"].astype(int), -1)

    # A detail index names one of its polygon's corners or, past those, one of its own vertices.
    owners, numbers = np.nonzero(np.arange(256) < details["triangles"][:, None])
    local = triangles[details["triangle"][owners] + numbers]
    counts = polygons["count"][owners, None]
    corner = loops[owners[:, None], local.clip(max=MAX_CORNERS - 1)]
    inner = len(vertices) + details["vertex"][owners, None] + local - counts
    patches = points[np.where(local < counts, corner, inner)]
    return make_navmesh(vertices, loops, round(radius, 5), round(height, 5), (patches, owners))


def write_navmesh(path: Path, navmesh: Navmesh) -> None:
    """Write version 2 with Habitat's default settings, so that Habitat does not bake it again."""
    ours, count = navmesh.polygons, len(navmesh.polygons)
    vertices, loops = np.unique(ours["corners"][:, :-1].reshape(-1, 3), axis=0, return_inverse=True)
    if max(len(vertices), 2 * count) >= 2**16:
        raise ValueError(f"a navmesh of {count:,} polygons does not fit in one tile of {path}")
    polygons, details = np.zeros(count, _POLYGON), np.zeros(count, _DETAIL)
    polygons["vertices"], polygons["neighbours"] = loops.reshape(count, -1), ours["neighbours"] + 1
    polygons["flags"], polygons["count"] = _WALKABLE, ours["count"]
    details["triangles"] = blades = ours["count"] - 2
    details["triangle"] = blades.cumsum() - blades
    owners, blade = np.nonzero(np.arange(MAX_CORNERS - 2) < blades[:, None])
    outer_edges = (blade == 0) + 4 + 16 * (blade == blades[owners] - 1)  # two bits for each
    fans = np.stack([0 * blade, blade + 1, blade + 2, outer_edges], axis=1).astype(np.uint8)

    links, low, high = int(ours["count"].sum()), vertices.min(axis=0), vertices.max(axis=0)
    lengths = count, len(vertices), links, count, 0, len(fans), 0, 0, count
    size = navmesh.height, navmesh.radius
    tile = struct.pack("<4s14i10f", b"VAND", 7, 0, 0, 0, 0, *lengths, *size, 0.2, *low, *high, 20)
    tile += vertices.tobytes() + polygons.tobytes() + bytes(12 * links)
    tile += details.tobytes() + fans.tobytes()
    header = struct.pack("<4s2i5f2i", b"TESM", 2, 1, *low, *(high - low)[::2], 1, count)
    settings = struct.pack(
        "<13f4?", 0.05, 0.2, *size, 0.2, 45, 20, 20, 12, 1.3, 6, 6, 1, 1, 1, 1, 0
    )
    reference = 1 << (count - 1).bit_length()  # of the first tile, with a salt of 1
    path.write_bytes(header + settings + struct.pack("<Ii", reference, len(tile)) + tile)
