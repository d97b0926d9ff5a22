"""What users' terms and the social metrics add to a step, against an env that has none."""

import statistics
import time
from typing import Any

import gymnasium as gym
import numpy as np
from workload import random_actions

from socialnav_env import Ending, Metric, Reward, Sensor
from socialnav_env.evaluation import TextTable

TURNS = 40  # each times both envs, so that the machine's load affects them alike


def nearest(state: Any) -> Any:
    return state.people_distances.min(axis=1)


FOUR = [
    Reward("crowding", lambda state: nearest(state) < 1, weight=-0.1),
    Sensor("nearest", lambda state: nearest(state)[:, None], gym.spaces.Box(0, np.inf, (1,))),
    Metric("closest", nearest, reduce="min"),
    Ending("touched", lambda state: nearest(state) < 0),  # never, so both play the same episodes
]
ADDITIONS: dict[str, dict[str, Any]] = {
    "Four terms": {"terms": FOUR},
    "A term that reads people_visible": {
        "terms": [Metric("watched", lambda state: state.people_visible.any(axis=1))]
    },
    "social_metrics": {"social_metrics": True},
}
# The arguments, and the steps in a turn.
CASES: dict[str, tuple[dict[str, Any], int]] = {
    "256 envs at 64²": ({"num_envs": 256}, 4),
    "1 env at 64²": ({"num_envs": 1}, 200),
    "256 envs, no cameras": ({"num_envs": 256, "sensors": ()}, 50),
}


def added_time(arguments: dict[str, Any], addition: dict[str, Any], steps: int) -> float:
    """As a share of the plain env's, in the median turn."""
    arguments = {"id": "SocialObjectNav-v0", "resolution": 64, "num_scenes": 16} | arguments
    pair, ratios = [gym.make_vec(**arguments, **more) for more in ({}, addition)], []
    for envs in pair:
        envs.reset(seed=0)
    for turn in random_actions(np.random.default_rng(0), (TURNS, steps, pair[0].num_envs)):
        seconds = []
        for envs in pair:
            start = time.perf_counter()
            for actions in turn:
                envs.step(actions)
            seconds.append(time.perf_counter() - start)
        ratios.append(seconds[1] / seconds[0])
    return statistics.median(ratios) - 1


if __name__ == "__main__":
    rows = [
        [name, *(f"{added_time(case, more, steps):+.0%}" for case, steps in CASES.values())]
        for name, more in ADDITIONS.items()
    ]
    print(TextTable(["Time added to a step", *CASES], rows).markdown())
