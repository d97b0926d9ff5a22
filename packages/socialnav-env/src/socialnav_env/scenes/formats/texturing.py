"""Textures for a renderer that only repeats them: other wrap modes change the image or the mesh."""

import io
from collections.abc import Callable, Hashable
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image as Pillow

from socialnav_env.scenes.formats.files import require_content
from socialnav_env.scenes.mesh import Image, Mesh

REPEAT, CLAMP, MIRROR = 10497, 33071, 33648  # OpenGL's numbers, which glTF uses
Wraps = tuple[int, int]  # along u and v
_EDGE = 1e-4  # clamped coordinates stay this far inside, within the outermost texel


class Textures:
    """A mesh's images, each made once."""

    def __init__(self) -> None:
        self._ids: dict[Hashable, int] = {}
        self.images: list[Image] = []

    def add(self, key: Hashable, make: Callable[[], Image]) -> int:
        if key not in self._ids:
            self.images.append(make())
            self._ids[key] = len(self._ids)
        return self._ids[key]


def read_image(path: Path, mode: str = "RGB") -> NDArray[np.uint8]:
    return decode_image(require_content(path).read_bytes(), str(path), mode)


def decode_image(data: bytes, name: str, mode: str = "RGB") -> NDArray[np.uint8]:
    """Pixels in one of Pillow's 8-bit modes, from a Basis file or any that Pillow reads."""
    try:
        is_basis = data[:2] == b"sB" or data[1:4] == b"KTX"
        image = _transcode(data, name) if is_basis else Pillow.open(io.BytesIO(data))
        if image.mode.startswith("I"):  # 16-bit grey, which Pillow would clip
            image = Pillow.fromarray((np.asarray(image) >> 8).astype(np.uint8))
        return np.asarray(image if image.mode == mode else image.convert(mode))
    except Pillow.UnidentifiedImageError:
        raise ValueError(f"{name} is not an image") from None
    except (OSError, ValueError, SyntaxError) as error:
        raise ValueError(f"{name} is a damaged image: {error}") from error


def _transcode(data: bytes, name: str) -> Pillow.Image:
    try:
        import opengl_basisu
    except ModuleNotFoundError:
        raise ModuleNotFoundError(
            f"{name} has Basis compression. For 'rgb' and for alpha masks, run pip install "
            "'socialnav-env[basis]'"
        ) from None
    texture = opengl_basisu.open(data)
    pixels = texture.transcode(opengl_basisu.Target.RGBA8).data
    return Pillow.fromarray(pixels[::-1] if texture.y_flipped else pixels)


def wrap_image(image: NDArray, wraps: Wraps) -> NDArray:
    """The image that goes with the coordinates of `wrap_mesh`."""
    for axis, wrap in zip((1, 0), wraps, strict=True):
        if wrap == MIRROR:
            image = np.concatenate([image, np.flip(image, axis)], axis)
    return image


def wrap_mesh(mesh: Mesh, wraps: Wraps) -> Mesh:
    """A mesh that looks under a repeating texture as the given one does under `wraps`."""
    for axis, wrap in enumerate(wraps):
        if wrap == MIRROR:
            mesh = replace(mesh, uvs=mesh.uvs * np.roll(np.array([0.5, 1], np.float32), axis))
        elif wrap == CLAMP:
            for limit, outward in ((0, -1), (1, 1)):
                beyond = outward * (mesh.uvs[..., axis] - limit)
                beyond[abs(beyond) < 10 * _EDGE] = 0  # not worth a cut
                mesh = mesh.cut(beyond)
            uvs = mesh.uvs.copy()
            uvs[..., axis] = uvs[..., axis].clip(_EDGE, 1 - _EDGE)
            mesh = replace(mesh, uvs=uvs)
    return mesh


def usable_uvs(uvs: NDArray) -> NDArray[np.float32]:
    """Texture coordinates with NaN replaced and huge values clipped."""
    return np.nan_to_num(uvs).clip(-1e4, 1e4).astype(np.float32, copy=False)


def to_bytes(shares: NDArray) -> NDArray[np.uint8]:
    """Colours from 0 to 1 as 0 to 255."""
    return np.rint(np.fmin(np.fmax(shares, 0), 1) * 255).astype(np.uint8)  # `fmax` drops NaN
