"""Gymnasium environments for finding an object in a home while people walk about.

Importing this package registers the ids in `ENVIRONMENTS`.
"""

from typing import Any

import gymnasium

from socialnav_env.envs.readout import PRIVILEGED_SENSORS
from socialnav_env.scenes.categories import CATEGORIES, GOAL_CATEGORIES, PERSON
from socialnav_env.sim.settings import Settings
from socialnav_env.sim.state import METRICS, REWARD_TERMS, Action

__all__ = [
    "CATEGORIES",
    "ENVIRONMENTS",
    "GOAL_CATEGORIES",
    "METRICS",
    "PERSON",
    "PRIVILEGED_SENSORS",
    "REWARD_TERMS",
    "Action",
    "Settings",
]

ENVIRONMENTS: dict[str, dict[str, Any]] = {
    "SocialObjectNav-v0": {"goal": "object", "num_people": 3},
    "SocialPointNav-v0": {"goal": "point", "num_people": 3},
    "ObjectNav-v0": {"goal": "object", "num_people": 0},
    "PointNav-v0": {"goal": "point", "num_people": 0},
}

for _id, _arguments in ENVIRONMENTS.items():
    gymnasium.register(
        _id,
        entry_point="socialnav_env.envs.single:NavigationEnv",
        vector_entry_point="socialnav_env.envs.vector:NavigationVectorEnv",
        kwargs=_arguments,
    )
