"""The planners without people, their speed, and `orca` against CrowdNav's own result."""

import time

from socialnav_env import evaluate
from socialnav_env.evaluation import planner
from socialnav_env.evaluation.baselines import PLANNERS

# CrowdNav's env.config and orca.py, which adds 0.01 m to each radius.
CROWDNAV = {
    "split": "crowds",
    "control": "holonomic",
    "max_acceleration": 1000,
    "max_steps": 100,
    "robot_radius": 0.3,
    "collision_distance": 0.6,
    "success_distance": 0.3,
    "detection_range": 10,
    "orca_radius": 0.31,
    "orca_neighbour_distance": 10,
    "orca_horizon": 5,
}
CROWDNAV_ROBOT = {"margin": 0.02, "horizon": 5, "responsibility": 0.5}


def circle_crossing(**parameters: float) -> dict[str, float]:
    """The share of each outcome."""
    result = evaluate(planner("orca", **parameters), "SocialPointNav-v0", **CROWDNAV)
    group = result.metrics["breakdown"]["scenario"]["circle_crossing"]
    return {name: count / group["episodes"] for name, count in group["outcomes"].items()}


if __name__ == "__main__":
    print("Circle crossing, with CrowdNav's ORCA:", circle_crossing(**CROWDNAV_ROBOT))
    print("With the tuned one:", circle_crossing())
    for name in PLANNERS:
        for people in (0, 3):
            start = time.perf_counter()
            result = evaluate(name, "SocialLidarNav-v0", split="test", num_people=people)
            success, seconds = result.metrics["success"]["mean"], time.perf_counter() - start
            print(f"{name}, {people} people: {success:.1%} success, in {seconds:.0f} s")
