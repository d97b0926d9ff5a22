"""Gymnasium environments for finding an object in a home while people walk about.

Importing this package registers the ids in `ENVIRONMENTS`.

| Constant | Content |
|---|---|
| `ENVIRONMENTS` | Each id's arguments |
| `CATEGORIES`, `PERSON` | The name of each `semantic` value, and the value of people |
| `PALETTE` | An RGB colour for each `semantic` value |
| `GOAL_CATEGORIES` | The goals of generated episodes, by `objectgoal` value |
| `METRICS`, `OUTCOMES`, `REWARD_TERMS` | Names in `info`; a reward's follows `reward_` |
| `PRIVILEGED_SENSORS` | The built-in sensors that an agent must declare, with their settings |
| `PROXIMITY_SENSORS` | The two of those that are the thesis' |
| `PLACE_SETTINGS` | The arguments that may change when a run resumes |
"""

from importlib.metadata import version

from socialnav_env.envs.readout import ActionSpace, CommandSpace, GoalSpace
from socialnav_env.envs.registry import ENVIRONMENTS
from socialnav_env.envs.single import NavigationEnv
from socialnav_env.envs.vector import NavigationVectorEnv
from socialnav_env.envs.wrappers import PredictedLabels
from socialnav_env.evaluation import compare, evaluate
from socialnav_env.render.depth_holes import fill_depth_holes
from socialnav_env.render.palette import PALETTE
from socialnav_env.scenes.categories import CATEGORIES, GOAL_CATEGORIES, PERSON
from socialnav_env.sim.batch_state import BatchState
from socialnav_env.sim.labelling import Segmenter
from socialnav_env.sim.people.crowd_models import Crowd
from socialnav_env.sim.presets import updated_arguments
from socialnav_env.sim.privileged import PRIVILEGED_SENSORS, PROXIMITY_SENSORS
from socialnav_env.sim.robots.discrete import Action
from socialnav_env.sim.settings import PLACE_SETTINGS, Settings, settings_of
from socialnav_env.sim.snapshot import OtherScenesError
from socialnav_env.sim.state import METRICS, OUTCOMES, REWARD_TERMS
from socialnav_env.sim.terms import Ending, Metric, Reward, Sensor, Term, TermError

__version__ = version("socialnav-env")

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
    "PROXIMITY_SENSORS",
    "REWARD_TERMS",
    "Action",
    "ActionSpace",
    "BatchState",
    "CommandSpace",
    "Crowd",
    "Ending",
    "GoalSpace",
    "Metric",
    "NavigationEnv",
    "NavigationVectorEnv",
    "OtherScenesError",
    "PredictedLabels",
    "Reward",
    "Segmenter",
    "Sensor",
    "Settings",
    "Term",
    "TermError",
    "compare",
    "evaluate",
    "fill_depth_holes",
    "settings_of",
    "updated_arguments",
]
