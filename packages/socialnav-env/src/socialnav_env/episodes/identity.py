"""Recognising scenes and episodes by their content, wherever their files have been moved."""

import functools
import hashlib
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from socialnav_env.scenes.formats.layout import beside, is_map, navmeshes_beside, scene_stem

# A split can hold tens of gigabytes, so larger files are hashed by size and sampled blocks.
WHOLE_BYTES, BLOCKS, BLOCK_BYTES = 2**20, 16, 2**14
_HOUSE_NAME = re.compile(r"(train|val|test)-\d{4}")

# What a split holds, as JSON: {"split": name, "houses": count} for generated houses, or else
# {"scenes": [[the scene's key, its episodes' key, any generated house that it is], ...]}.
Contents = dict[str, Any]


def house_name(split: str, number: int) -> str:
    return f"{split}-{number:04}"


def short_digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


def describe_scene(path: Path, episodes_key: str) -> list[str]:
    """A scene file's entry in `Contents`. An exported house's entry also has its name."""
    name = scene_stem(path)
    is_navmesh = path.suffix.lower() == ".navmesh"
    if is_navmesh and beside(path, ".glb").is_file():
        path = beside(path, ".glb")
    elif not path.is_file():
        path = navmeshes_beside(path)[0]
    digest, files = "", [path]
    if is_map(path):  # many maps have identical YAML files, so the image is hashed too
        from socialnav_env.scenes.formats.ros_map import read_map_file

        files.append(read_map_file(path).image)
    for file in files:
        status = file.stat()
        digest += _file_digest(file, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    return [digest, episodes_key, name if _HOUSE_NAME.fullmatch(name) else ""]


@functools.lru_cache(2**14)
def _file_digest(path: Path, size: int, *_times: int) -> str:
    if size <= WHOLE_BYTES:
        return short_digest(path.read_bytes())
    blocks = [str(size).encode()]
    with path.open("rb") as file:
        for block in range(BLOCKS):
            file.seek((size - BLOCK_BYTES) * block // (BLOCKS - 1))
            blocks.append(file.read(BLOCK_BYTES))
    return short_digest(b"".join(blocks))


def scene_entries(contents: Contents) -> list[list[str]]:
    """An entry for each scene, in the split's order."""
    if "scenes" in contents:
        return contents["scenes"]
    split = contents["split"]
    return [[house_name(split, number), split, ""] for number in range(contents["houses"])]


def find_shared(contents: Contents, others: Iterable[Contents]) -> tuple[list[bool], list[bool]]:
    """For each scene: whether `others` contain it, and whether with the same episodes."""
    entries = [entry for other in others for entry in scene_entries(other)]
    scenes = {name for key, _, house in entries for name in (key, house) if name}
    episodes = {(key, part) for key, parts, _ in entries for part in parts.split()}
    ours = scene_entries(contents)
    return (
        [key in scenes or house in scenes for key, _, house in ours],
        [any((key, part) in episodes for part in parts.split()) for key, parts, _ in ours],
    )
