"""What `socialnav train` learns, and at what size."""

from dataclasses import dataclass, replace
from typing import Any


@dataclass(frozen=True)
class Recipe:
    env_arguments: dict[str, Any]
    n_envs: int
    learning_rate: float  # held for half of the run, then brought down to nothing
    algorithm: dict[str, Any]  # arguments of DDPPO
    policy: dict[str, Any]  # arguments of the policy


RECIPES = {
    ("gru", "laptop"): Recipe(
        env_arguments={
            "resolution": (24, 32),
            "sensors": ("depth", "semantic"),
            # With the task's own weights a short run roams, and hardly minds a collision.
            "exploration_reward": 0.0,
            "success_reward": 12.0,
            "collision_penalty": 1.5,
        },
        n_envs=256,
        learning_rate=1.5e-3,
        algorithm={
            "n_steps": 16,
            "gae_lambda": 0.75,
            "ent_coef": 0.02,
            "vf_coef": 0.3,
            "overlap": True,
        },
        policy={"hidden_size": 128, "features_extractor_kwargs": {"channels": ()}},
    ),
}


def find_recipe(method: str, scale: str, env_arguments: dict[str, Any]) -> Recipe:
    """The recipe, with the user's arguments for the env in place of its own."""
    methods = dict.fromkeys(name for name, _ in RECIPES)
    if method not in methods:
        raise ValueError(f"method {method!r} is not accepted; give {', '.join(methods)}")
    if (method, scale) not in RECIPES:
        scales = ", ".join(size for name, size in RECIPES if name == method)
        raise ValueError(f"scale {scale!r} is not accepted for {method}; give {scales}")
    recipe = RECIPES[method, scale]
    arguments = recipe.env_arguments | env_arguments
    if set(arguments["sensors"]) != set(recipe.env_arguments["sensors"]):
        # The scan alone would leave other cameras unread, and convolutions can use every core.
        recipe = replace(recipe, policy=recipe.policy | {"features_extractor_kwargs": {}})
        recipe = replace(recipe, algorithm=recipe.algorithm | {"overlap": False})
    return replace(recipe, env_arguments=arguments)
