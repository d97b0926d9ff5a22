"""A pinhole camera, and its projection of one placed model."""

import math
from typing import NamedTuple

from socialnav_env.runtime.jit import ZERO, Record, inlined, portable
from socialnav_env.runtime.vectors import Vec, add, dot, load, scale, store, sub

Projection = tuple[Vec, Vec, Vec, Vec]  # a VIEW's eye, x, y and w, held in registers


class Camera(NamedTuple):
    """A pinhole camera's pose, in metres in the world frame, and its intrinsics."""

    position: Vec
    yaw: float  # radians, left positive
    pitch: float  # radians, up positive
    focal: float  # pixels
    centre: tuple[float, float]  # the x and y of the view axis
    height: int
    width: int


def focal_length(width: int, hfov_degrees: float) -> float:
    """The focal length in pixels of an image `width` pixels wide."""
    return width / 2 / math.tan(math.radians(hfov_degrees) / 2)


@inlined
def heading(yaw: float) -> Vec:
    """The horizontal unit vector that a yaw faces."""
    return -math.sin(yaw), ZERO, -math.cos(yaw)


@inlined
def to_frame(offset: Vec, yaw: float) -> Vec:
    """A world offset as (right, up, back) for something that has this yaw."""
    sin, cos = math.sin(yaw), math.cos(yaw)
    return cos * offset[0] - sin * offset[2], offset[1], sin * offset[0] + cos * offset[2]


@portable
def aim(camera: Camera, model: Record, position: Vec, yaw: float, view_out: Record) -> None:
    """Fill a VIEW with the camera in the frame of a model at `position`, turned by `yaw`."""
    level = heading(camera.yaw - yaw)
    sin, cos = math.sin(camera.pitch), math.cos(camera.pitch)
    forward = level[0] * cos, sin, level[2] * cos
    right = -level[2], ZERO, level[0]
    down = level[0] * sin, -cos, level[2] * sin
    centre_x, centre_y = camera.centre
    store(view_out.eye, to_frame(sub(camera.position, position), yaw))
    store(view_out.x, add(scale(right, camera.focal), scale(forward, centre_x)))
    store(view_out.y, add(scale(down, camera.focal), scale(forward, centre_y)))
    store(view_out.w, forward)
    view_out.nodes, view_out.packets, view_out.mips = model.nodes, model.packets, model.mips
    view_out.forks, view_out.triangles = model.forks, model.triangles


@inlined
def projection_of(view: Record) -> Projection:
    return load(view.eye), load(view.x), load(view.y), load(view.w)


@inlined
def project(projection: Projection, offset: Vec) -> Vec:
    """(x·w, y·w, w) for an offset from the eye: pixel centres are whole x and y, w is depth."""
    return dot(projection[1], offset), dot(projection[2], offset), dot(projection[3], offset)
