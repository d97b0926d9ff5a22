"""The files under a scene folder, and which of them are only parts of composite scenes."""

import contextlib
import json
import os
from pathlib import Path

_TEMPLATES = (".object_config.json", ".stage_config.json", ".ao_config.json")
_PART_FOLDERS = ("objects", "stages", "urdf", "navmeshes", "semantics")  # and names that start so
_CONFIG_FOLDERS = ("configs", "scenes")  # likewise


def list_files(folder: Path) -> list[Path]:
    """Every file under a folder, through links. A folder with several names is listed once."""
    files, seen, pending = list[Path](), set(), [folder]
    # Real folders come before links, so that a scene is listed under its own name if possible.
    while pending:
        for here, folders, names in os.walk(pending.pop(0)):
            if (real := os.path.realpath(here)) in seen:
                folders.clear()
                continue
            seen.add(real)
            # macOS leaves `._name` files in archives and on shared drives.
            folders[:] = sorted(name for name in folders if name[0] != ".")
            files += [Path(here, name) for name in sorted(names) if name[0] != "."]
            pending += filter(Path.is_symlink, (Path(here, name) for name in folders))
    return files


def parts_of_composites(composites: list[Path], files: list[Path], folder: Path) -> set[Path]:
    """The furniture, stages and navmeshes among the `files` of a `folder` with composite scenes."""
    configured = {path.parent for path in files if path.name.endswith(".scene_dataset_config.json")}
    roots = set()
    for place in {path.parent for path in composites}:
        above = [each for each in (place, *place.parents) if each.is_relative_to(folder)]
        plain = (each for each in above if not each.name.startswith(_CONFIG_FOLDERS))
        roots.add(next((each for each in above if each in configured), next(plain, folder)))

    parts, names = set(), {path.name.partition(".")[0] for path in composites}
    for root in roots:
        inside = [path for path in files if path.is_relative_to(root)]
        for path in inside:
            folders = path.parts[len(root.parts) : -1]
            is_navmesh = path.suffix == ".navmesh" and path.stem in names
            if is_navmesh or any(name.startswith(_PART_FOLDERS) for name in folders):
                parts.add(path)
            elif path.name.endswith(_TEMPLATES):
                parts |= _assets_of(path)
    return parts


def _assets_of(template: Path) -> set[Path]:
    """The meshes that a template names. habitat-sim reports one that is damaged."""
    with contextlib.suppress(ValueError, OSError, AttributeError, TypeError):
        named = [
            value
            for key, value in json.loads(template.read_bytes()).items()
            if key.endswith("_asset")
        ]
        return {Path(os.path.normpath(template.parent / name)) for name in named}
    return set()
