"""The Gymnasium ids."""

import importlib
from dataclasses import replace
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec

from socialnav_env.envs.conversion import register_conversions
from socialnav_env.envs.single import NavigationEnv

SINGLE_ENV = "socialnav_env.envs.single:NavigationEnv"
VECTOR_ENV = "socialnav_env.envs.vector:NavigationVectorEnv"
ENVIRONMENTS: dict[str, dict[str, Any]] = {
    "SocialObjectNav-v0": {"goal": "object", "num_people": 3},
    "SocialPointNav-v0": {"goal": "point", "num_people": 3},
    "ObjectNav-v0": {"goal": "object", "num_people": 0},
    "PointNav-v0": {"goal": "point", "num_people": 0},
    "SocialLidarNav-v0": {
        "goal": "point",
        "num_people": 3,
        "people_behaviour": "natural",
        "control": "velocity",
        "step_duration": 0.1,
        "end_on_scene_collision": True,
        "sensors": ("lidar", "velocity", "waypoints"),
    },
    "SocialFollow-v0": {
        "goal": "person",
        "num_people": 1,
        "control": "velocity",
        "step_duration": 0.1,
        "max_reverse_speed": 1.0,
        "max_steps": 1500,
        "exploration_reward": 0.0,
        "sensors": ("depth", "semantic", "velocity"),
    },
}

for _id, _arguments in ENVIRONMENTS.items():
    gymnasium.register(_id, SINGLE_ENV, vector_entry_point=VECTOR_ENV, kwargs=_arguments)
register_conversions()


def find_spec(env_id: str) -> EnvSpec:
    """Of any registered id. As in `gym.make`, "module:id" imports the module first."""
    module, _, name = env_id.rpartition(":")
    try:
        if module:
            importlib.import_module(module)
        spec = gymnasium.spec(name)
    except (gymnasium.error.Error, ModuleNotFoundError) as error:
        raise ValueError(
            f"env {env_id!r} is not accepted; give {', '.join(ENVIRONMENTS)}, or an id that you "
            f"have registered, as module:id if need be. {error}"
        ) from None
    if spec.entry_point in (SINGLE_ENV, NavigationEnv) and not spec.vector_entry_point:
        return replace(spec, vector_entry_point=VECTOR_ENV)
    return spec
