"""A scene as files in MP3D's layout, which habitat-sim and this package both load."""

import json
from pathlib import Path

import numpy as np

from socialnav_env.scenes.contents import Room
from socialnav_env.scenes.formats.detour import write_navmesh
from socialnav_env.scenes.formats.gltf import write_gltf
from socialnav_env.scenes.formats.habitat_sim.process import stage_attributes
from socialnav_env.scenes.formats.mp3d import write_house, write_semantic_ply
from socialnav_env.scenes.scene import Scene

_STEM = "%%CONFIG_NAME_AS_ASSET_FILENAME%%"


def write_scene(scene: Scene, folder: Path) -> Path:
    """Write a scene into a new subfolder of its name. Returns the path of its mesh."""
    assert scene.mesh is not None
    (folder := folder / scene.name).mkdir(parents=True)
    write_gltf(folder / f"{scene.name}.glb", scene.mesh)
    if scene.objects:
        write_semantic_ply(folder / f"{scene.name}_semantic.ply", scene.mesh)
        low, high = (tuple(bound(scene.mesh.corners, axis=(0, 1))) for bound in (np.min, np.max))
        rooms = scene.rooms or [Room("other", low, high)]
        write_house(folder / f"{scene.name}.house", scene.objects, rooms)
    write_navmesh(folder / f"{scene.name}.navmesh", scene.navmesh)
    if scene.people_navmesh is not scene.navmesh:
        write_navmesh(folder / f"{scene.name}.people.navmesh", scene.people_navmesh)
    return folder / f"{scene.name}.glb"


def write_dataset_config(folder: Path) -> Path:
    """Write a Habitat dataset config for every scene that `write_scene` put in the folder."""
    stage = stage_attributes("z", has_ply=True) | {
        "nav_asset": f"{_STEM}.navmesh",
        "semantic_asset": f"{_STEM}_semantic.ply",
        "semantic_descriptor_filename": f"{_STEM}.house",
    }
    config = {
        "stages": {"paths": {".glb": ["*/*.glb"]}, "default_attributes": stage},
        "scene_instances": {"default_attributes": {"default_lighting": "no_lights"}},
    }
    path = folder / f"{folder.name}.scene_dataset_config.json"
    path.write_text(json.dumps(config, indent=2) + "\n")
    return path
