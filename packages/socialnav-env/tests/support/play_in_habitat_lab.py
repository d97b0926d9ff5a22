"""Plays exported episodes in habitat-lab, by its own follower. Habitat's Python runs this."""

import json
import sys
from pathlib import Path

import habitat
import numpy as np
from habitat.tasks.nav.shortest_path_follower import ShortestPathFollower

folder, task, out = sys.argv[1:]
results = {}
config = habitat.get_config(
    "benchmark/nav/objectnav/objectnav_mp3d.yaml",
    [
        f"habitat.dataset.scenes_dir={folder}/scene_datasets",
        f"habitat.dataset.data_path={folder}/datasets/{task}/val/val.json.gz",
        "habitat.dataset.split=val",
        "habitat.simulator.habitat_sim_v0.gpu_device_id=-1",
        "habitat.simulator.habitat_sim_v0.allow_sliding=True",  # or its follower sticks at corners
    ],
)
with habitat.config.read_write(config):
    settings = config.habitat
    for sensor in settings.simulator.agents.main_agent.sim_sensors.values():
        sensor.height = sensor.width = 32
    if task == "pointnav":  # the same robot, so only the goal changes
        settings.dataset.type, settings.task.type = "PointNav-v1", "Nav-v0"
        del settings.task.lab_sensors["objectgoal_sensor"]
        settings.task.measurements.distance_to_goal.distance_to = "POINT"
        settings.task.measurements.success.success_distance = 0.2

reach = config.habitat.task.measurements.success.success_distance
with habitat.Env(config) as env:
    for _ in env.episodes:
        colours = len(np.unique(env.reset()["rgb"].reshape(-1, 3), axis=0))
        name = f"{Path(env.current_episode.scene_id).stem} {env.current_episode.episode_id}"
        results[name] = {
            "start_distance": env.get_metrics()["distance_to_goal"],
            "colours": colours,
        }
        goals, start = env.current_episode.goals, env.current_episode.start_position
        places = [
            view.agent_state.position for goal in goals for view in getattr(goal, "view_points", ())
        ]
        places = sorted(
            places or [goals[0].position], key=lambda place: env.sim.geodesic_distance(start, place)
        )
        follower = ShortestPathFollower(env.sim, 0.1, return_one_hot=False)
        while not env.episode_over:
            has_arrived = env.get_metrics()["distance_to_goal"] < reach
            env.step(0 if has_arrived else follower.get_next_action(places[len(places) // 4]))
        results[name]["success"] = env.get_metrics()["success"]
Path(out).write_text(json.dumps(results))
