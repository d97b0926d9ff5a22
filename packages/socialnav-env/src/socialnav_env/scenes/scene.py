"""A scene, and the two ways to get one: generated, or from files."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from socialnav_env.scenes.contents import Room, SceneObject
from socialnav_env.scenes.formats.detour import read_navmesh
from socialnav_env.scenes.formats.layout import MESH_SUFFIXES, navmeshes_beside, scene_stem
from socialnav_env.scenes.houses import build_house
from socialnav_env.scenes.mesh import Mesh
from socialnav_env.scenes.navigation.navmesh import Navmesh, flat_navmesh

PERSON_RADIUS_M, PERSON_HEIGHT_M = 0.2, 1.8  # what a generated house's navmesh for people clears
MIN_PERSON_HEIGHT_M = 1.5


@dataclass(frozen=True)
class SceneNeeds:
    """What a task asks of its scenes."""

    robot_radius: float
    robot_height: float
    people: bool = True
    mesh: bool = True
    labels: bool = True


@dataclass(frozen=True, eq=False)
class Scene:
    name: str
    navmesh: Navmesh
    people_navmesh: Navmesh
    mesh: Mesh | None = None
    objects: tuple[SceneObject, ...] = ()
    rooms: tuple[Room, ...] = ()


def generate_scene(name: str, seed: int, categories: Sequence[str], needs: SceneNeeds) -> Scene:
    house = build_house(seed, categories)

    def navmesh_for(radius: float, height: float) -> Navmesh:
        return flat_navmesh(house.walkable(radius, height), radius, height)

    navmesh = navmesh_for(needs.robot_radius, needs.robot_height)
    people_navmesh = navmesh_for(PERSON_RADIUS_M, PERSON_HEIGHT_M) if needs.people else navmesh
    return Scene(name, navmesh, people_navmesh, house.mesh, house.objects, house.rooms)


def load_scene(path: Path, needs: SceneNeeds) -> Scene:
    """Read a scene in MP3D's layout. `path` is its mesh, or its navmesh if no mesh is needed."""
    navmesh, people_navmesh = _choose_navmeshes(path, needs)
    name = scene_stem(path)
    if not needs.mesh:
        return Scene(name, navmesh, people_navmesh)
    if path.suffix.lower() not in MESH_SUFFIXES or not path.is_file():
        raise FileNotFoundError(
            f"{path.with_suffix('.glb')} is missing. Cameras and generated ObjectNav episodes "
            "need the scene's mesh; with sensors=() a navmesh alone serves."
        )
    # trimesh and SciPy take a second to import, which generated houses need not pay.
    from socialnav_env.scenes.formats import gltf, mp3d

    mesh = gltf.read_gltf(path)
    if not needs.labels:
        return Scene(name, navmesh, people_navmesh, mesh)
    house, ply = path.with_name(f"{name}.house"), path.with_name(f"{name}_semantic.ply")
    for needed in (house, ply):
        if not needed.is_file():
            raise FileNotFoundError(
                f"{needed} is missing. The 'semantic' and 'instance' sensors need labels in "
                f"MP3D's layout, {house.name} and {ply.name}; sensors=('rgb', 'depth') does not."
            )
    objects, rooms = mp3d.read_house(house)
    mesh = mp3d.label_mesh(mesh, path, ply, objects)
    return Scene(name, navmesh, people_navmesh, mesh, objects, rooms)


def _choose_navmeshes(path: Path, needs: SceneNeeds) -> tuple[Navmesh, Navmesh]:
    files = sorted(navmeshes_beside(path), key=lambda other: other != path)
    found = {file.name: read_navmesh(file) for file in files}
    fitting = [mesh for mesh in found.values() if mesh.fits(needs.robot_radius, needs.robot_height)]
    if not fitting:
        sizes = [
            f"{name} is for robot_radius={mesh.radius:g}, robot_height={mesh.height:g}"
            for name, mesh in found.items()
        ]
        raise ValueError(
            f"no navmesh beside {path} was made for robot_radius={needs.robot_radius:g}, "
            f"robot_height={needs.robot_height:g} ({'; '.join(sizes) or 'there is none'}). Use a "
            f"size that one was made for, or add one named {scene_stem(path)}.ANYTHING.navmesh."
        )
    tall = [mesh for mesh in found.values() if mesh.height >= MIN_PERSON_HEIGHT_M]
    return fitting[0], (tall + fitting)[0]
