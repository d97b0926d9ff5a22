"""Matterport3D's labels: `ID.house` names the objects, and `ID_semantic.ply` places them."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import trimesh
from numpy.typing import NDArray
from scipy.spatial import KDTree

from socialnav_env.runtime.disk_cache import Arrays, cached_arrays
from socialnav_env.scenes.categories import CATEGORIES, CATEGORY_IDS
from socialnav_env.scenes.contents import Point, Room, SceneObject
from socialnav_env.scenes.formats.gltf import z_up_to_y_up
from socialnav_env.scenes.mesh import Mesh

ROOM_KINDS = {
    "a": "bathroom", "b": "bedroom", "c": "closet", "d": "dining room", "e": "entryway",
    "f": "family room", "g": "garage", "h": "hallway", "i": "library", "j": "laundry",
    "k": "kitchen", "l": "living room", "m": "meeting room", "n": "lounge", "o": "office",
    "p": "porch", "r": "game room", "s": "stairs", "t": "toilet", "u": "utility room",
    "v": "tv room", "w": "gym", "x": "outdoor", "y": "balcony",
}  # fmt: skip
UNLABELED = CATEGORY_IDS["unlabeled"]
_FACING_WEIGHT_M = 0.02  # tells apart the two sides of a thin wall
_CANDIDATES = 8
_PIECE_M = 0.3
_BATCH = 100_000


def read_house(path: Path) -> tuple[tuple[SceneObject, ...], tuple[Room, ...]]:
    # Only numbers are read, so no byte in a name can matter.
    lines = path.read_text("utf-8-sig", errors="replace").splitlines()
    if not lines or lines[0].split() != ["ASCII", "1.1"]:
        raise ValueError(f"{path} is not a Matterport .house file: line 1 should be 'ASCII 1.1'")
    categories, objects, rooms = {-1: "unlabeled"}, [], []
    for number, line in enumerate(lines, 1):
        tokens = line.split() or [""]
        try:
            if tokens[0] == "C":
                mpcat40 = int(tokens[4])
                is_known = 0 <= mpcat40 <= UNLABELED
                categories[int(tokens[1])] = CATEGORIES[mpcat40 if is_known else UNLABELED]
            elif tokens[0] == "O":
                category, centre = categories[int(tokens[3])], _point(tokens[4:7])
                objects.append(SceneObject(int(tokens[1]), category, int(tokens[2]), centre))
            elif tokens[0] == "R":
                (x0, y0, z1), (x1, y1, z0) = _point(tokens[9:12]), _point(tokens[12:15])
                rooms.append(Room(ROOM_KINDS.get(tokens[5], "other"), (x0, y0, z0), (x1, y1, z1)))
        except (IndexError, KeyError, ValueError) as error:
            raise ValueError(f"{path}, line {number}: malformed {tokens[0]} record") from error
    return tuple(objects), tuple(rooms)


def _point(tokens: list[str]) -> Point:
    x, y, z = map(float, tokens)
    return x, z, -y


def label_mesh(mesh: Mesh, source: Path, ply: Path, objects: tuple[SceneObject, ...]) -> Mesh:
    """Give each triangle of `mesh`, read from `source`, the object of the nearest PLY face."""

    def transfer() -> Arrays:
        corners, instances = _read_semantic_ply(ply)
        return {"instances": instances[_nearest_faces(mesh.corners, corners)]}

    instances = cached_arrays("mp3d labels 1", [source, ply], transfer)["instances"]
    missing = np.setdiff1d(instances[instances >= 0], [item.instance for item in objects])
    if len(missing):
        house = source.with_suffix(".house").name
        raise ValueError(f"{ply} uses object {missing[0]}, which {house} does not list")
    table = np.full(max((item.instance for item in objects), default=0) + 2, UNLABELED, np.uint8)
    for item in objects:
        table[item.instance] = CATEGORY_IDS[item.category]
    return replace(mesh, instances=instances, categories=table[instances])  # -1 is the spare entry


def _read_semantic_ply(path: Path) -> tuple[NDArray[np.float32], NDArray[np.int32]]:
    try:
        with path.open("rb") as file:
            ply = trimesh.exchange.ply.load_ply(file, skip_materials=True)
        instances = ply["metadata"]["_ply_raw"]["face"]["data"]["object_id"]
        corners = z_up_to_y_up(np.asarray(ply["vertices"], np.float32))[ply["faces"]]
    except Exception as error:  # trimesh raises whatever its parser meets
        raise ValueError(
            f"{path} is not a PLY file of triangles with an 'object_id' each: {error!r}"
        ) from error
    return corners, np.ravel(instances).astype(np.int32).clip(min=-1)


def _signatures(corners: NDArray) -> NDArray:
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    normals /= np.linalg.norm(normals, axis=1, keepdims=True).clip(min=1e-20)
    return np.concatenate([corners.mean(axis=1), _FACING_WEIGHT_M * normals], axis=1)


def _nearest_faces(triangles: NDArray, faces: NDArray) -> NDArray:
    wanted = _signatures(triangles)
    gaps, nearest = KDTree(_signatures(faces)).query(wanted, workers=-1)
    if (is_unmatched := gaps > 1e-4).any():
        nearest[is_unmatched] = _nearest_surfaces(wanted[is_unmatched], faces)
    return nearest


def _nearest_surfaces(wanted: NDArray, faces: NDArray) -> NDArray:
    """Where two meshes differ, the nearest centre need not belong to the nearest surface."""
    pieces, owners = _cut_small(faces)
    offered, nearest = _signatures(pieces), []
    tree, ranks = KDTree(offered), list(range(1, min(_CANDIDATES, len(pieces)) + 1))
    for batch in np.split(wanted, range(_BATCH, len(wanted), _BATCH)):
        candidates = tree.query(batch, ranks, workers=-1)[1]
        points, closest = np.repeat(batch, len(ranks), axis=0), offered[candidates.ravel()]
        closest[:, :3] = trimesh.triangles.closest_point(pieces[candidates.ravel()], points[:, :3])
        gaps = np.nan_to_num(np.linalg.norm(closest - points, axis=1), nan=np.inf)
        nearest.append(candidates[np.arange(len(batch)), gaps.reshape(len(batch), -1).argmin(1)])
    return owners[np.concatenate(nearest)]


def _cut_small(faces: NDArray) -> tuple[NDArray, NDArray]:
    """Pieces of the faces with short edges, and the face that each came from."""
    indices = np.arange(3 * len(faces)).reshape(-1, 3)
    longest = max(_PIECE_M, np.ptp(faces, axis=1).max() / 64)  # bounds the pieces of a huge face
    vertices, pieces, owners = trimesh.remesh.subdivide_to_size(
        faces.reshape(-1, 3), indices, longest, return_index=True
    )
    return vertices[pieces], owners
