"""The Gymnasium ids."""

from typing import Any

import gymnasium

from socialnav_env.envs.conversion import register_conversions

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
        vector_entry_point="socialnav_env.envs.vector:make_vector_env",
        kwargs=_arguments,
    )
register_conversions()


def env_arguments(env_id: str) -> dict[str, Any]:
    if env_id not in ENVIRONMENTS:
        raise ValueError(f"env {env_id!r} is not accepted; give {', '.join(ENVIRONMENTS)}")
    return ENVIRONMENTS[env_id]
