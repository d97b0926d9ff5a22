"""Finding scenes and their navmeshes in a folder like Habitat's `scene_datasets`."""

from pathlib import Path, PurePosixPath

MESH_SUFFIXES = (".glb", ".gltf")
SCENE_SUFFIXES = (*MESH_SUFFIXES, ".navmesh")


def scene_stem(path: Path) -> str:
    """`maple` for `maple.glb`, `maple.basis.glb` and `maple.small.navmesh` alike."""
    return path.name.partition(".")[0]


def navmeshes_beside(path: Path) -> list[Path]:
    found = path.parent.glob("*.navmesh")
    return sorted(other for other in found if scene_stem(other) == scene_stem(path))


def find_scene(folder: Path, scene_id: str) -> Path:
    """An episode's scene. Its id may start with folders of the machine that wrote it."""
    parts = [part for part in PurePosixPath(scene_id).parts if part not in ("/", "..")]
    for start in range(len(parts)):
        path = folder.joinpath(*parts[start:])
        if path.is_file() or navmeshes_beside(path):
            return path
    expected = folder / scene_id.removeprefix("data/scene_datasets/").lstrip("/")
    raise FileNotFoundError(
        f"the episodes need the scene {scene_id!r}, but neither {expected} nor its .navmesh "
        "exists; `scenes` should be Habitat's scene_datasets folder"
    )


def list_scenes(scenes: Path) -> list[Path]:
    """One scene file, or every scene under a folder that has a navmesh."""
    if not scenes.is_dir():
        return [scenes]
    navmeshes = [path for path in scenes.rglob("*.navmesh") if scene_stem(path)]
    if not navmeshes:
        raise FileNotFoundError(f"scenes={str(scenes)!r} holds no .navmesh; each scene needs one")
    stems = sorted({path.with_name(scene_stem(path)) for path in navmeshes})
    meshes = [[stem.with_suffix(suffix) for suffix in MESH_SUFFIXES] for stem in stems]
    return [next((path for path in paths if path.is_file()), paths[0]) for paths in meshes]
