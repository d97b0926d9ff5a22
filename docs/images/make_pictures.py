"""Draws the manual's pictures into this folder."""

import math
from pathlib import Path

import gymnasium as gym
import numpy as np
from PIL import Image

from socialnav_env import CATEGORIES, PERSON
from socialnav_env.evaluation import evaluate
from socialnav_env.render.floor_plan import FloorPlan
from socialnav_env.render.photo import Studio
from socialnav_env.scenes.scene import SceneNeeds, generate_scene

FOLDER = Path(__file__).parent
SIDE = 320
CEILING = CATEGORIES.index("ceiling")
ROOMS = ("living room", "kitchen", "bedroom", "bathroom", "gym")


def encounter() -> np.ndarray:
    """A moment of the oracle's first episodes with someone in full view."""
    env = gym.make("SocialObjectNav-v0", split="val", resolution=128, render_mode="rgb_array")
    best, picture = -math.inf, np.empty(0)
    for episode in evaluate("oracle", num_episodes=200).episodes:
        env.reset(options={"episode": episode["episode"]})
        for step, action in enumerate(episode["actions"]):
            labels = env.step(int(action))[0]["semantic"]
            person, furniture = (
                np.mean(labels[:, 24:-24] == PERSON),
                np.mean((labels > 2) & (labels < PERSON) & (labels != CEILING)),
            )
            score = furniture - 5 * abs(person - 0.13) + len(np.unique(labels)) / 30
            if step > 20 and score > best:
                best, picture = score, env.render()
    return picture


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
    Image.fromarray(encounter()).save(FOLDER / "encounter.jpg", quality=92)
    Image.fromarray(houses()).save(FOLDER / "houses.jpg", quality=88)
