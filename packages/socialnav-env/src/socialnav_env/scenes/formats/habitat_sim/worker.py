"""The script that habitat-sim's Python runs. It imports nothing of ours, and runs on Python 3.9.

Requests and replies are lines of JSON. A reply to "draw" is instead the images' bytes.
"""

from __future__ import annotations

import importlib
import json
import os
import sys
from typing import Any

import numpy as np

KINDS = {"rgb": "COLOR", "depth": "DEPTH", "instance": "SEMANTIC"}
OUT_OF_SIGHT = (0.0, -5000.0, 0.0)  # past the far plane


class Stage:
    """One scene in habitat-sim, with its cameras and people."""

    def __init__(
        self, scene: str, config: str, sensors: list[str], size: list[int], hfov: float, gpu: int
    ) -> None:
        self.habitat, self.magnum = map(importlib.import_module, ("habitat_sim", "magnum"))
        habitat = self.habitat
        backend = habitat.SimulatorConfiguration()
        backend.scene_id, backend.scene_dataset_config_file = scene, config
        backend.gpu_device_id, backend.enable_physics = gpu, habitat.built_with_bullet
        backend.load_semantic_mesh = "instance" in sensors
        cameras = [habitat.CameraSensorSpec() for _ in sensors]
        for index, name in enumerate(sensors):
            camera = cameras[index]
            camera.uuid, camera.sensor_type = name, getattr(habitat.SensorType, KINDS[name])
            camera.resolution, camera.position, camera.hfov = size, [0.0, 0.0, 0.0], hfov
        agent = habitat.AgentConfiguration(sensor_specifications=cameras)
        self.sim, self.sensors = habitat.Simulator(habitat.Configuration(backend, [agent])), sensors
        self.idle: dict[str, list[Any]] = {}  # people who are out of sight, by their mesh

    def labels(self) -> list[tuple[int, str]]:
        objects = self.sim.semantic_scene.objects if self.sim.semantic_scene else ()
        return [
            (int(each.semantic_id), each.category.name())
            for each in objects
            if each and each.category
        ]

    def bake(self, radius: float, height: float, path: str) -> bool:
        settings = self.habitat.NavMeshSettings()
        settings.set_defaults()
        settings.agent_radius, settings.agent_height = radius, height
        settings.include_static_objects = True
        finder = self.sim.pathfinder
        return bool(self.sim.recompute_navmesh(finder, settings) and finder.save_nav_mesh(path))

    def draw(self, views: list[dict[str, Any]]) -> bytes:
        images = []
        for view in views:
            self._place(self.sim.get_agent(0).scene_node, view["eye"], view["yaw"], view["pitch"])
            shown = []
            for mesh, instance, position, yaw in view["people"]:
                person = (self.idle.setdefault(mesh, []) or [self._new_person(mesh)]).pop()
                person.semantic_id = instance
                self._place(person, position, yaw, 0.0)
                shown.append((mesh, person))
            seen = self.sim.get_sensor_observations()
            images += [np.ascontiguousarray(seen[name]).tobytes() for name in self.sensors]
            for mesh, person in shown:
                person.translation = self.magnum.Vector3(*OUT_OF_SIGHT)
                self.idle[mesh].append(person)
        return b"".join(images)

    def _place(self, thing: Any, position: list[float], yaw: float, pitch: float) -> None:
        turn, radians, vector = (
            self.magnum.Quaternion.rotation,
            self.magnum.Rad,
            self.magnum.Vector3,
        )
        thing.translation = vector(*position)
        thing.rotation = turn(radians(yaw), vector.y_axis()) * turn(radians(pitch), vector.x_axis())

    def _new_person(self, mesh: str) -> Any:
        templates = self.sim.get_object_template_manager()
        if not templates.get_library_has_handle(mesh):
            template = templates.create_new_template(mesh)
            template.render_asset_handle, template.shader_type = mesh, "flat"
            template.compute_COM_from_shape, template.is_collidable = False, False
            templates.register_template(template, mesh)
        person = self.sim.get_rigid_object_manager().add_object_by_template_handle(mesh)
        person.motion_type = self.habitat.physics.MotionType.KINEMATIC
        return person


def main() -> None:
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # keep habitat-sim's output out of the replies
    stage = Stage(**json.loads(sys.stdin.readline()))
    for line in sys.stdin:
        name, arguments = json.loads(line)
        reply = getattr(stage, name)(**arguments)
        replies.write(reply if isinstance(reply, bytes) else json.dumps(reply).encode() + b"\n")
        replies.flush()


if __name__ == "__main__":
    main()
