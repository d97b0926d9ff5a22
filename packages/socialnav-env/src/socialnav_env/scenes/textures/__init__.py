"""The procedural images that all generated houses and people share."""

from collections.abc import Callable
from functools import cache, partial

import numpy as np

from socialnav_env.scenes.mesh import Image
from socialnav_env.scenes.textures import pictures, surfaces
from socialnav_env.scenes.textures.canvas import Canvas


def _series(name: str, count: int) -> tuple[str, ...]:
    return tuple(f"{name}{number}" for number in range(count))


PAINTINGS = _series("painting", 12)
RUGS = _series("rug", 4)
SCREENS = _series("screen", 3)
VIEWS = _series("view", 4)
FACES = _series("face", 4)

_PAINTERS: dict[str, Callable[[], Canvas]] = {
    **surfaces.PAINTERS,
    **pictures.PAINTERS,
    **{
        name: partial(painter, number)
        for names, painter in [
            (PAINTINGS, pictures.painting),
            (RUGS, pictures.rug),
            (SCREENS, pictures.screen),
            (VIEWS, pictures.view),
            (FACES, pictures.face),
        ]
        for number, name in enumerate(names)
    },
}
TEXTURE_IDS = {name: index for index, name in enumerate(_PAINTERS)}


@cache
def texture_library() -> tuple[Image, ...]:
    """Every image, in the order of TEXTURE_IDS."""
    images = []
    for paint in _PAINTERS.values():
        levels = (np.clip(paint(), 0, 1) * 255).astype(np.uint8)
        images.append(levels if levels.ndim == 3 else np.dstack([levels] * 3))
    return tuple(images)
