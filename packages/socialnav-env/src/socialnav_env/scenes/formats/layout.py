"""Finding scenes and their companion files in a folder like Habitat's `scene_datasets`."""

import json
import re
from pathlib import Path, PurePosixPath

from socialnav_env.scenes.formats.listing import list_files, parts_of_composites

GLTF_SUFFIXES = (".glb", ".basis.glb", ".gltf")
MESH_SUFFIXES = (*GLTF_SUFFIXES, ".obj", ".ply")  # in order of preference
MAP_SUFFIXES = (".yaml", ".yml")
COMPOSITE_SUFFIX = ".scene_instance.json"
SCENE_SUFFIXES = (".glb", ".gltf", ".obj", ".ply", *MAP_SUFFIXES, ".navmesh", COMPOSITE_SUFFIX)
# Each layout's two label files: the one that names objects, and the one that places them.
LABEL_SUFFIXES = {
    "MP3D": (".house", "_semantic.ply"),
    "HM3D": (".semantic.txt", ".semantic.glb"),
    "Gibson": (".scn", "_semantic.ply"),
}
POINT_NAV_ADVICE = (
    "Use PointNav instead: give --env SocialPointNav-v0 to `socialnav evaluate pretrained` or "
    "`frontier`, or to `socialnav train gru --sensors depth`."
)
_LABELS = re.compile(r"\.semantic\.|_semantic\.ply$|\.labels\.ply$")  # label meshes, not scenes
_MAP_KEYS = re.compile(rb"\b(image|resolution|origin|negate|free_thresh|occupied_thresh)[\"' ]*:")


def scene_stem(path: Path) -> str:
    """`maple` for `maple.glb`, `maple.basis.glb` and `maple.small.navmesh` alike."""
    if path.suffix.lower() == ".navmesh":
        return path.name.partition(".")[0]
    if path.name.endswith(COMPOSITE_SUFFIX):
        return path.name.removesuffix(COMPOSITE_SUFFIX)
    return path.stem.removesuffix(".basis") if is_mesh(path) or is_map(path) else path.name


def is_mesh(path: Path) -> bool:
    return path.suffix.lower() in MESH_SUFFIXES


def is_gltf(path: Path) -> bool:
    return path.suffix.lower() in GLTF_SUFFIXES


def is_map(path: Path) -> bool:
    return path.suffix.lower() in MAP_SUFFIXES


def beside(path: Path, suffix: str) -> Path:
    """The path in the same folder with the scene's stem and another suffix."""
    return path.with_name(scene_stem(path) + suffix)


def navmeshes_beside(path: Path) -> list[Path]:
    """`ID.navmesh` and `ID.ANYTHING.navmesh`, unless that is another scene's."""
    stem = scene_stem(path)

    def is_ours(other: Path) -> bool:
        rival = other.with_suffix(".glb")
        return other.name.startswith(f"{stem}.") and (
            scene_stem(rival) == stem or not rival.exists()
        )

    return sorted(filter(is_ours, path.parent.glob("*.navmesh")))


def label_files(path: Path) -> tuple[str, Path, Path] | None:
    """The layout of a scene's labels and its two files, of which one may be missing."""
    found = [(name, beside(path, a), beside(path, b)) for name, (a, b) in LABEL_SUFFIXES.items()]
    named = [(layout, names, places) for layout, names, places in found if names.is_file()]
    placed = [(layout, names, places) for layout, names, places in found if places.is_file()]
    return next(iter(named + placed), None)


def dataset_config_of(path: Path) -> Path | None:
    """The nearest dataset config above a scene that is for it; of several, an annotated one."""
    for folder in path.parents[:4]:
        configs = _visible(folder, "*.scene_dataset_config.json")
        if configs := [each for each in configs if not is_mesh(path) or _lists(each, path)]:
            is_basis = path.name.endswith(".basis.glb")
            return min(
                configs,
                key=lambda each: (
                    "annotated" not in each.name,
                    ("basis" in each.name) != is_basis,
                    len(each.name),
                ),
            )
    return None


def _lists(config: Path, mesh: Path) -> bool:
    """Whether a config lists the mesh. The wrong config would load it rotated or unlabelled."""
    try:
        paths = json.loads(config.read_bytes()).get("stages", {}).get("paths", {})
        patterns = [PurePosixPath("/", each) for listed in paths.values() for each in listed]
    except (ValueError, AttributeError, TypeError) as error:
        raise ValueError(f"{config} is not a Habitat dataset config: {error}") from error
    inside = PurePosixPath("/", mesh.relative_to(config.parent))
    return any(each.match(str(pattern)) for pattern in patterns for each in (inside, inside.parent))


def find_scenes(folder: Path, scene_ids: list[str]) -> dict[str, Path]:
    """The path of each scene id that exists. An id may start with another machine's folders."""
    found, by_stem = {}, None
    for scene_id in scene_ids:
        parts = [part for part in PurePosixPath(scene_id).parts if part not in ("/", "..")]
        tails = (folder.joinpath(*parts[start:]) for start in range(len(parts)))
        if path := next(filter(None, map(_usable, tails)), None):
            found[scene_id] = path
            continue
        by_stem = by_stem or _by_stem(folder)
        if len(namesakes := by_stem.get(scene_stem(Path(scene_id)), [])) == 1:
            found[scene_id] = namesakes[0]
    return found


def list_scenes(scenes: Path) -> list[Path]:
    """One scene file, or every scene under a folder."""
    if not scenes.is_dir():
        return [scenes]
    if found := sorted(path for paths in _by_stem(scenes).values() for path in paths):
        return found
    raise FileNotFoundError(
        f"scenes={str(scenes)!r} holds no scene: no file ends in {', '.join(SCENE_SUFFIXES)}"
    )


def _preferred(mesh: Path) -> Path:
    """Of a scene's meshes in several formats, the one to load."""
    others = (beside(mesh, suffix) for suffix in MESH_SUFFIXES)
    return next(filter(Path.is_file, others), mesh)


def _usable(path: Path) -> Path | None:
    """The file itself, another mesh of the same scene, or a missing mesh that has a navmesh."""
    for each in (path, *(beside(path, suffix) for suffix in MESH_SUFFIXES)):
        if each.is_file():
            return each
    return path if navmeshes_beside(path) else None


def _by_stem(folder: Path) -> dict[str, list[Path]]:
    files = list_files(folder)
    composites = [path for path in files if path.name.endswith(COMPOSITE_SUFFIX)]
    parts = parts_of_composites(composites, files, folder) if composites else set()
    files = [path for path in files if path not in parts and not _LABELS.search(path.name)]
    meshes = [*filter(is_mesh, files)]
    taken = {navmesh for mesh in meshes for navmesh in navmeshes_beside(mesh)}
    lone = [path for path in files if path.suffix == ".navmesh" and path not in taken]
    maps = [path for path in files if is_map(path) and _is_map_file(path)]
    scenes = {*composites, *maps, *(_usable(beside(path, ".glb")) or path for path in lone)}
    scenes |= {_preferred(mesh) for mesh in meshes}
    by_stem: dict[str, list[Path]] = {}
    for path in scenes:
        by_stem.setdefault(scene_stem(path), []).append(path)
    return by_stem


def _is_map_file(path: Path) -> bool:
    """A map that lacks a key still counts, so that it is reported and not silently skipped."""
    keys = set(_MAP_KEYS.findall(path.read_bytes())) if path.is_file() else set()
    return len(keys) >= 3 and b"image" in keys


def _visible(folder: Path, pattern: str) -> list[Path]:
    # macOS leaves `._name` files in archives and on shared drives.
    return sorted(path for path in folder.glob(pattern) if path.name[0] != ".")
