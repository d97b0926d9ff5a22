"""A scene's labelled objects and rooms."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

Point = tuple[float, float, float]


@dataclass(frozen=True)
class SceneObject:
    """A labelled object instance."""

    instance: int  # its value in `Mesh.instances` and in the `instance` sensor
    category: str  # one of CATEGORIES
    room: int  # an index into the scene's rooms, or -1
    centre: Point


@dataclass(frozen=True)
class Room:
    """A room's type and bounding box, in metres in the world frame."""

    kind: str  # such as "kitchen"
    low: Point  # opposite corners of its bounding box
    high: Point


def room_at(rooms: Sequence[Room], point: Sequence[float]) -> str:
    """The kind of the smallest room that contains a point, or "" if none does."""
    holding = [
        (math.dist(room.low, room.high), room.kind)
        for room in rooms
        if all(low <= x <= high for low, x, high in zip(room.low, point, room.high, strict=True))
    ]
    return min(holding, default=(0, ""))[1]
