"""A scene, what a task needs of one, and generating one."""

from collections.abc import Sequence
from dataclasses import dataclass

from socialnav_env.runtime.kernel_cache import source_digest
from socialnav_env.scenes.contents import Room, SceneObject
from socialnav_env.scenes.formats.habitat_sim.process import Source
from socialnav_env.scenes.houses import House, build_house
from socialnav_env.scenes.houses.cache import cached_house, house_recipe
from socialnav_env.scenes.mesh import Mesh
from socialnav_env.scenes.navigation.navmesh import Navmesh, cached_navmesh, flat_navmesh

PERSON_RADIUS_M, PERSON_HEIGHT_M = 0.2, 1.8  # for people's navmeshes in generated houses


@dataclass(frozen=True)
class SceneNeeds:
    """The parts of a scene that a task needs, and how to load them. Lengths are in metres."""

    robot_radius: float
    robot_height: float
    camera_height: float | None = None  # by default the robot's own
    people: bool = True
    mesh: bool = True
    sight: bool = False  # a mesh for lines of sight, if the scene has one
    labels: bool = True
    furniture: bool = False  # its objects, if the scene has labels
    textures: bool = True
    textures_are_optional: bool = False  # they are only shown, and no agent reads them
    up: str = "auto"
    scale: float | None = None
    habitat: bool = False  # whether habitat-sim loads, and bakes what we cannot read
    habitat_draws: bool = False
    dataset_config: str | None = None


@dataclass(frozen=True, eq=False)
class Scene:
    """A building's navmeshes, for the robot and for people, and its mesh and labels if loaded."""

    name: str
    navmesh: Navmesh
    people_navmesh: Navmesh
    mesh: Mesh | None = None
    objects: tuple[SceneObject, ...] = ()
    rooms: tuple[Room, ...] = ()
    source: Source | None = None  # for habitat-sim


def generate_scene(
    name: str, seed: int, categories: Sequence[str], needs: SceneNeeds, is_cached: bool
) -> Scene:
    """Generate a house that has an object of each of `categories`."""
    if is_cached:
        return scene_of(name, cached_house(seed, categories), needs, house_recipe(seed, categories))
    return scene_of(name, build_house(seed, categories), needs)


def scene_of(name: str, house: House, needs: SceneNeeds, recipe: str | None = None) -> Scene:
    """A generated house as a scene, with its navmeshes. Those are cached under any `recipe`."""

    def navmesh_for(radius: float, height: float) -> Navmesh:
        def bake() -> Navmesh:
            return flat_navmesh(house.walkable(radius, height), radius, height)

        if recipe is None:
            return bake()
        return cached_navmesh(f"{recipe} {source_digest(__name__)}", (), radius, height, bake)

    navmesh = navmesh_for(needs.robot_radius, needs.robot_height)
    people_navmesh = navmesh_for(PERSON_RADIUS_M, PERSON_HEIGHT_M) if needs.people else navmesh
    return Scene(name, navmesh, people_navmesh, house.mesh, house.objects, house.rooms)
