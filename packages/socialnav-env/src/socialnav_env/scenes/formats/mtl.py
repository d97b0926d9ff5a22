"""The materials of an OBJ file."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from socialnav_env.scenes.formats.files import companion, require_content

# An option of a texture statement: its name, and its numbers or its one word.
_OPTION = re.compile(
    r"-(?:(o|s|t|mm|bm|boost|texres)((?:\s+[-+.\de]+(?=\s)){1,3})|"
    r"(blendu|blendv|cc|clamp|imfchan|type|colorspace)\s+(\w+))\s+"
)


@dataclass
class Texture:
    """A `map_` statement."""

    path: Path
    scale: NDArray  # of u and v
    offset: NDArray
    is_clamped: bool


@dataclass
class Material:
    """The parts of a `newmtl` block that apply to an unlit surface."""

    colour: tuple[float, ...] = (1, 1, 1)
    texture: Texture | None = None
    mask: Texture | None = None


def read_mtl(path: Path) -> dict[str, Material]:
    materials, material = {}, Material()
    text = require_content(path).read_text("utf-8-sig", errors="surrogateescape")
    for number, line in enumerate(text.splitlines(), 1):
        keyword, rest = [*line.strip().split(maxsplit=1), "", ""][:2]
        try:
            match keyword.lower():
                case "newmtl":
                    materials[rest] = material = Material()
                case "kd":
                    numbers = np.array(rest.partition("#")[0].split()[:3], float)
                    material.colour = tuple(np.broadcast_to(numbers, 3))
                case "map_kd" if rest:
                    material.texture = _texture(path, rest)
                case "map_d" if rest:
                    material.mask = _texture(path, rest)
        except ValueError:
            raise ValueError(f"{path}, line {number}: {line[:80]!r} is not understood") from None
    return materials


def _texture(path: Path, statement: str) -> Texture:
    options = {}
    while found := _OPTION.match(statement):
        options[found[1] or found[3]] = (found[2] or found[4]).split()
        statement = statement[found.end() :]
    scale = np.array([*options.get("s", ()), 1, 1][:2], float)
    offset = np.array([*options.get("o", ()), 0, 0][:2], float)
    return Texture(companion(path, statement), scale, offset, options.get("clamp") == ["on"])
