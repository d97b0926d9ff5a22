"""Matterport3D's labels: `ID.house` names the objects, and `ID_semantic.ply` places them."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from socialnav_env.scenes.categories import CATEGORIES, CATEGORY_IDS
from socialnav_env.scenes.contents import Point, Room, SceneObject
from socialnav_env.scenes.formats.axes import y_up_to_z_up
from socialnav_env.scenes.formats.files import require_content
from socialnav_env.scenes.mesh import Mesh

ROOM_KINDS = {
    "a": "bathroom", "b": "bedroom", "c": "closet", "d": "dining room", "e": "entryway",
    "f": "family room", "g": "garage", "h": "hallway", "i": "library", "j": "laundry room",
    "k": "kitchen", "l": "living room", "m": "meeting room", "n": "lounge", "o": "office",
    "p": "porch", "r": "game room", "s": "stairs", "t": "toilet", "u": "utility room",
    "v": "tv room", "w": "gym", "x": "outdoor", "y": "balcony",
}  # fmt: skip
UNLABELED = CATEGORY_IDS["unlabeled"]


def read_house(path: Path) -> tuple[tuple[SceneObject, ...], tuple[Room, ...]]:
    # Only numbers are read, so no byte in a name can matter.
    lines = require_content(path).read_text("utf-8-sig", errors="replace").splitlines()
    if not lines or lines[0].split() != ["ASCII", "1.1"]:
        raise ValueError(f"{path} is not a Matterport .house file: line 1 should be 'ASCII 1.1'")
    categories, objects, rooms = {-1: "unlabeled"}, [], []
    declared = 0
    for number, line in enumerate(lines, 1):
        tokens = line.split() or [""]
        try:
            if tokens[0] == "H":
                declared = int(tokens[8])
            elif tokens[0] == "C":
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
    if len(objects) < declared:
        raise ValueError(
            f"{path} is cut short: it lists {len(objects):,} of its {declared:,} objects"
        )
    return tuple(objects), tuple(rooms)


def _point(tokens: list[str]) -> Point:
    x, y, z = map(float, tokens)
    return x, z, -y


def write_semantic_ply(path: Path, mesh: Mesh) -> None:
    vertices = np.zeros(3 * len(mesh), [("position", "<f4", 3), ("colour", "u1", 3)])
    vertices["position"] = y_up_to_z_up(mesh.corners).reshape(-1, 3)
    # Habitat wants a colour for each object, and no vertex shared between two.
    vertices["colour"] = mesh.instances.repeat(3)[:, None] >> np.array([0, 8, 16]) & 255
    faces = np.zeros(len(mesh), [("count", "u1"), ("vertices", "<i4", 3), ("object_id", "<i4")])
    faces["count"], faces["object_id"] = 3, mesh.instances
    faces["vertices"] = np.arange(len(vertices)).reshape(-1, 3)
    header = [
        "ply",
        "format binary_little_endian 1.0",
        f"element vertex {len(vertices)}",
        *(f"property float {axis}" for axis in "xyz"),
        *(f"property uchar {colour}" for colour in ("red", "green", "blue")),
        f"element face {len(faces)}",
        "property list uchar int vertex_indices",
        "property int object_id",
        "end_header\n",
    ]
    path.write_bytes("\n".join(header).encode() + vertices.tobytes() + faces.tobytes())


def write_house(path: Path, objects: Sequence[SceneObject], rooms: Sequence[Room]) -> None:
    """One level. Objects are points, and an instance that is not among them is `void`."""

    def text(*points: NDArray | Point) -> str:
        return " ".join(f"{value:.5f}" for value in y_up_to_z_up(np.array(points)).ravel())

    def box(*points: Point) -> str:
        """Its centre, then its least and greatest corner in the file's frame."""
        low, high = np.min(points, axis=0), np.max(points, axis=0)
        return text((low + high) / 2, (*low[:2], high[2]), (*high[:2], low[2]))

    by_instance = {item.instance: item for item in objects}
    letters = {kind: letter for letter, kind in ROOM_KINDS.items()}
    whole, spare = box(*(end for room in rooms for end in (room.low, room.high))), "0 0 0 0 0"
    counts = f"{max(by_instance) + 1} {UNLABELED + 1} {len(rooms)} 0 1"
    lines = ["ASCII 1.1", f"H - - {spare} {counts} {spare} {whole.split(' ', 3)[3]} {spare}"]
    lines.append(f"L 0 {len(rooms)} - {whole} {spare}")
    for index, room in enumerate(rooms):
        letter, height = letters.get(room.kind, "z"), room.high[1] - room.low[1]
        lines.append(f"R {index} 0 0 0 {letter} {box(room.low, room.high)} {height:.5f} 0 0 0 0")
    for index, name in enumerate(CATEGORIES[: UNLABELED + 1]):
        lines.append(f"C {index} {index} {name} {index} {name} {spare}")
    for index in range(max(by_instance) + 1):
        item = by_instance.get(index, SceneObject(index, "void", -1, (0, 0, 0)))
        place = f"{text(item.centre)} 1 0 0 0 1 0 0 0 0"
        lines.append(f"O {index} {item.room} {CATEGORY_IDS[item.category]} {place} {spare} 0 0 0")
    path.write_text("\n".join(lines) + "\n")
