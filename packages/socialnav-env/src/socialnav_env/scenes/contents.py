"""The named things in a scene."""

from dataclasses import dataclass

Point = tuple[float, float, float]


@dataclass(frozen=True)
class SceneObject:
    instance: int  # its value in `Mesh.instances` and in the `instance` sensor
    category: str  # one of CATEGORIES
    room: int  # an index into the scene's rooms, or -1
    centre: Point


@dataclass(frozen=True)
class Room:
    kind: str  # such as "kitchen"
    low: Point  # opposite corners of its bounding box
    high: Point
