"""The modular methods' recipes. Each has one scale."""

from typing import Any, NamedTuple

from socialnav_agents.modular.semexp import SemExp
from socialnav_agents.modular.waypoint_sac import WaypointSac


class Modular(NamedTuple):
    learner: Any  # its class
    env: str
    env_arguments: dict[str, Any]
    n_envs: int
    learning_rate: float
    algorithm: dict[str, Any]
    policy: dict[str, Any]


MODULAR_METHODS = {
    "semexp": Modular(
        SemExp,
        "ObjectNav-v0",
        {"resolution": (48, 64), "sensors": ("depth", "semantic"), "max_steps": 200}
        | {"success_reward": 0.0, "exploration_reward": 0.0, "scene_steps": 2000},
        64,
        2e-3,
        {"n_steps": 32, "n_minibatches": 8, "n_epochs": 2, "gamma": 0.95, "gae_lambda": 0.7}
        | {"clip_range": 0.2, "ent_coef": 0.002, "vf_coef": 0.1, "max_grad_norm": 0.5},
        {},
    ),
    "waypoint_sac": Modular(
        WaypointSac,
        "SocialLidarNav-v0",
        {"split": "walls", "max_steps": 300, "scene_steps": 2000, "exploration_reward": 0.0}
        | {"success_reward": 10.0, "collision_penalty": 10.0, "slack_penalty": 0.02},
        64,
        1e-3,
        {"gamma": 0.98, "batch_size": 256, "train_freq": 4, "gradient_steps": 12, "tau": 0.01}
        | {"buffer_size": 1_000_000, "learning_starts": 10_000},
        {"net_arch": [128, 128]},
    ),
}
