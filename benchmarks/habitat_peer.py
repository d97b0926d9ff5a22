"""Times one process of habitat-sim or habitat-lab on maple. `speed.py` runs it with their Python.

Usage: habitat_peer.py sim|lab SCENES SIDE SECONDS. Prints "ready", then steps a second for each
line that it reads.
"""

import gzip
import json
import sys
import time
from collections.abc import Callable
from pathlib import Path

import habitat_sim
import numpy as np
from workload import MAPLE, random_actions

MOVES = {1: ("move_forward", 0.25), 2: ("turn_left", 30.0), 3: ("turn_right", 30.0)}


def make_simulator(scenes: Path, side: int) -> habitat_sim.Simulator:
    backend = habitat_sim.SimulatorConfiguration()
    backend.scene_id = str(scenes / "maple" / "maple.glb")
    backend.scene_dataset_config_file = str(scenes / "mp3d.scene_dataset_config.json")
    backend.gpu_device_id, backend.enable_physics, backend.allow_sliding = -1, False, False
    robot = habitat_sim.AgentConfiguration(height=0.88, radius=0.18, sensor_specifications=[])
    for kind in ("COLOR", "DEPTH", "SEMANTIC"):
        camera = habitat_sim.CameraSensorSpec()
        camera.uuid, camera.sensor_type = kind, getattr(habitat_sim.SensorType, kind)
        camera.resolution, camera.position, camera.hfov = [side, side], [0.0, 0.88, 0.0], 79
        robot.sensor_specifications.append(camera)
    robot.action_space = {
        action: habitat_sim.ActionSpec(name, habitat_sim.ActuationSpec(amount))
        for action, (name, amount) in MOVES.items()
    }
    simulator = habitat_sim.Simulator(habitat_sim.Configuration(backend, [robot]))
    simulator.pathfinder.load_nav_mesh(str(scenes / "maple" / "maple.objectnav.navmesh"))
    return simulator


def in_sim(scenes: Path, side: int) -> Callable[[int], None]:
    simulator, rng = make_simulator(scenes / "mp3d", side), np.random.default_rng()
    with gzip.open(MAPLE / "episodes" / "val" / "content" / "maple.json.gz") as file:
        episodes = json.load(file)["episodes"]

    def step(action: int) -> None:
        if action in MOVES:
            simulator.step(action)
            return
        episode = episodes[rng.integers(len(episodes))]
        pose = habitat_sim.AgentState(episode["start_position"], episode["start_rotation"])
        simulator.get_agent(0).set_state(pose)
        simulator.get_sensor_observations()

    return step


def in_lab(scenes: Path, side: int) -> Callable[[int], None]:
    import habitat
    from habitat.config.default_structured_configs import HabitatSimSemanticSensorConfig

    config = habitat.get_config("benchmark/nav/objectnav/objectnav_mp3d.yaml")
    with habitat.config.read_write(config):
        dataset, simulator = config.habitat.dataset, config.habitat.simulator
        dataset.scenes_dir, dataset.split = str(scenes), "val"
        dataset.data_path = str(MAPLE / "episodes" / "val" / "val.json.gz")
        simulator.habitat_sim_v0.gpu_device_id = -1
        cameras = simulator.agents.main_agent.sim_sensors
        cameras["semantic_sensor"] = HabitatSimSemanticSensorConfig(hfov=79, position=[0, 0.88, 0])
        for camera in cameras.values():
            camera.height = camera.width = side
    env = habitat.Env(config)
    for episode in env.episodes:
        episode.scene_dataset_config = str(scenes / "mp3d" / "mp3d.scene_dataset_config.json")
    env.reset()

    def step(action: int) -> None:
        env.step(action)
        if env.episode_over:
            env.reset()

    return step


def main(peer: str, scenes: Path, side: int, seconds: float) -> None:
    step, rng = {"sim": in_sim, "lab": in_lab}[peer](scenes, side), np.random.default_rng()
    for action in [0, *random_actions(rng, (20,)).tolist()]:
        step(action)
    print("ready", flush=True)
    for _ in sys.stdin:
        steps, start = 0, time.perf_counter()
        while time.perf_counter() - start < seconds:
            for action in random_actions(rng, (5,)).tolist():
                step(action)
                steps += 1
        print(steps / (time.perf_counter() - start), flush=True)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), int(sys.argv[3]), float(sys.argv[4]))
