"""Draws the manual's pictures into this folder."""

import math
from pathlib import Path

import gymnasium as gym
import numpy as np
from PIL import Image

from socialnav_agents import load
from socialnav_env.evaluation import evaluate
from socialnav_env.render.floor_plan import FloorPlan
from socialnav_env.render.photo import Studio
from socialnav_env.scenes.scene import SceneNeeds, generate_scene

FOLDER = Path(__file__).parent
SIDE = 320
ROOMS = ("living room", "kitchen", "bedroom", "bathroom", "gym")


def gives_way(episode: dict, env: gym.Env) -> float:
    """The episode's least gap, if the robot turned away from a collision in it; otherwise 0."""
    env.reset(options={"episode": episode["episode"]})
    infos = [env.step(int(action))[4] for action in episode["actions"]]
    people, robot = (np.array([each[key] for each in infos]) for key in ("people", "position"))
    for step in range(4, len(infos) - 8):
        if episode["actions"][step - 1 : step + 2] in ("112", "113"):
            ahead = robot[step] + np.outer(np.arange(1, 6), robot[step] - robot[step - 1])
            if np.linalg.norm(people[step + 1 : step + 6] - ahead[:, None], axis=2).min() < 0.2:
                return np.linalg.norm(people - robot[:, None], axis=2).min()
    return 0.0


def encounter() -> list[Image.Image]:
    """The short `val` episode in which `pretrained` gives way by most, with what it believes."""
    policy = load("pretrained").policy
    settings = policy.action_space.trained_with["settings"] | {"split": "val"}
    env = gym.make("SocialObjectNav-v0", render_mode="rgb_array", **settings)
    episodes = evaluate("pretrained", num_episodes=300, sample="first").episodes
    short = [each for each in episodes if each["success"] and 25 < each["steps"] < 55]
    episode = max(short, key=lambda each: gives_way(each, env))
    seen, forecast = env.reset(options={"episode": episode["episode"]})[0], policy.follow_episode()
    viewer, frames = env.unwrapped.batch.viewer, []
    for action in episode["actions"]:
        viewer.forecasts[0] = forecast({name: np.asarray(x)[None] for name, x in seen.items()})
        frames.append(Image.fromarray(env.render()))
        seen = env.step(int(action))[0]
    return [*frames, *[Image.fromarray(env.render())] * 4]


def houses() -> np.ndarray:
    columns = []
    for seed, kind in enumerate(ROOMS):
        scene = generate_scene(
            "", seed, ["gym_equipment"] * (kind == "gym"), SceneNeeds(0.18, 0.88)
        )
        room = next((room for room in scene.rooms if room.kind == kind), scene.rooms[0])
        # From the spot in the room that is farthest from its furniture, looking at that.
        number, spots = scene.rooms.index(room), scene.navmesh.polygons["corners"].reshape(-1, 3)
        middle = np.mean([item.centre for item in scene.objects if item.room == number], axis=0)
        spots = spots[((spots > room.low) & (spots < room.high))[:, ::2].all(axis=1)]
        x, _, z = spots[np.linalg.norm(spots - middle, axis=1).argmax()]
        yaw = math.atan2(x - middle[0], z - middle[2])
        seen = Studio(scene.mesh).capture((x, 1.3, z), yaw, -0.2, (2 * SIDE, 2 * SIDE), 79, ["rgb"])
        inside = np.asarray(Image.fromarray(seen["rgb"]).reduce(2))
        columns.append(np.vstack([inside, FloorPlan(scene, 0, 2 * SIDE).image.reduce(2)]))
    return np.hstack(columns)


if __name__ == "__main__":
    first, *others = encounter()
    first.save(FOLDER / "encounter.webp", append_images=others, duration=250, quality=60)
    Image.fromarray(houses()).save(FOLDER / "houses.jpg", quality=88)
