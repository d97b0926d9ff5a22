"""Gymnasium environments for finding an object in a home while people walk about.

Importing this package registers the ids in `ENVIRONMENTS`.
"""

import os

from socialnav_env.envs.readout import PRIVILEGED_SENSORS, ActionSpace, GoalSpace
from socialnav_env.envs.registry import ENVIRONMENTS
from socialnav_env.envs.wrappers import PredictedLabels
from socialnav_env.evaluation import compare, evaluate
from socialnav_env.render.palette import PALETTE
from socialnav_env.scenes.categories import CATEGORIES, GOAL_CATEGORIES, PERSON
from socialnav_env.sim.crowd_models import Crowd
from socialnav_env.sim.labelling import Segmenter
from socialnav_env.sim.settings import PLACE_SETTINGS, Settings, settings_of
from socialnav_env.sim.snapshot import OtherScenesError
from socialnav_env.sim.state import METRICS, OUTCOMES, REWARD_TERMS, Action

# PyTorch's idle threads would spin for milliseconds, on the cores that the simulator needs next.
# It reads this when it is imported.
os.environ.setdefault("GOMP_SPINCOUNT", "3000")

__all__ = [
    "CATEGORIES",
    "ENVIRONMENTS",
    "GOAL_CATEGORIES",
    "METRICS",
    "OUTCOMES",
    "PALETTE",
    "PERSON",
    "PLACE_SETTINGS",
    "PRIVILEGED_SENSORS",
    "REWARD_TERMS",
    "Action",
    "ActionSpace",
    "Crowd",
    "GoalSpace",
    "OtherScenesError",
    "PredictedLabels",
    "Segmenter",
    "Settings",
    "compare",
    "evaluate",
    "settings_of",
]
