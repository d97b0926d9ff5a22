"""Pérez-D'Arpino et al. (2020): SAC learns to follow a planner's waypoints by lidar."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from numpy.typing import NDArray
from scipy.special import ndtri
from stable_baselines3 import SAC
from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper
from stable_baselines3.sac.policies import SACPolicy

from socialnav_agents.modular.learner import StockLearner
from socialnav_env import Settings
from socialnav_env.evaluation import EnvView, Turn

SENSORS = "lidar", "velocity", "waypoints"
SECTORS = 36  # each gives its nearest range
NEAR_M = 0.3  # the range whose nearness is 1
WAYPOINT_REWARD = 1.0  # for each metre nearer the next waypoint
RETURN_STEPS = 4


def features_of(seen: Mapping[str, NDArray]) -> NDArray[np.float32]:
    """(…, features) from observations, or from one."""
    lidar, waypoints = seen["lidar"], seen["waypoints"]
    starts = np.linspace(0, lidar.shape[-1], SECTORS, endpoint=False).astype(int)
    nearness = NEAR_M / np.minimum.reduceat(lidar, starts, axis=-1).clip(min=NEAR_M / 2)
    ways = 2 * waypoints / np.arange(1, waypoints.shape[-2] + 1)[:, None]  # at most 1 long
    parts = nearness, ways.reshape(*ways.shape[:-2], -1), seen["velocity"]
    return np.concatenate(parts, axis=-1, dtype=np.float32)


def feature_space(settings: Settings, sensors: Any) -> spaces.Box:
    if not settings.is_continuous or not set(SENSORS) <= set(settings.sensors):
        raise ValueError(
            f"waypoint_sac needs continuous control and the sensors {', '.join(SENSORS)}, as in "
            "SocialLidarNav-v0"
        )
    example = features_of({name: np.zeros(sensors[name].shape) for name in SENSORS})
    return spaces.Box(-np.inf, np.inf, example.shape)


def _pose(seen: Mapping[str, NDArray]) -> tuple[Any, Any]:
    """Complex: the place as forward + i × left, and the heading."""
    return seen["gps"][..., 0] - 1j * seen["gps"][..., 1], np.exp(1j * seen["compass"][..., 0])


class WaypointReward(VecEnvWrapper):
    """Gives features, and adds the one term of the thesis' equation 3.2 that the env lacks."""

    venv: Any

    def __init__(self, venv: VecEnv) -> None:
        settings = venv.get_attr("settings", 0)[0]
        super().__init__(venv, feature_space(settings, venv.observation_space))
        self._totals = np.zeros(self.num_envs)

    def reset(self) -> NDArray:
        self._seen = self.venv.reset()
        self._totals[:] = 0
        return features_of(self._seen)

    def step_wait(self) -> Any:
        (start, facing), ahead = _pose(self._seen), self._seen["waypoints"][:, 0]
        waypoints = start + facing * (ahead[:, 0] + 1j * ahead[:, 1])
        self._seen, rewards, dones, infos = self.venv.step_wait()
        ends, ended = _pose(self._seen)[0], np.flatnonzero(dones)
        for env in ended:
            last = infos[env]["terminal_observation"]
            ends[env], infos[env]["terminal_observation"] = _pose(last)[0], features_of(last)
        gains = WAYPOINT_REWARD * (abs(waypoints - start) - abs(waypoints - ends))
        self._totals += gains
        for env in ended:
            episode, total = infos[env]["episode"], self._totals.item(env)
            episode["reward_waypoint"], episode["r"] = total, episode["r"] + total
        self._totals[ended] = 0
        return features_of(self._seen), rewards + gains, dones, infos


class WaypointSac(StockLearner, SAC):  # type: ignore[misc]
    def __init__(self, venv: VecEnv, learning_rate: Any, **options: Any) -> None:
        envs = WaypointReward(venv)
        super().__init__(SACPolicy, envs, learning_rate, n_steps=RETURN_STEPS, **options)

    def train(self, gradient_steps: int, batch_size: int = 64) -> None:
        """A resumed run first refills its replay buffer."""
        buffer: Any = self.replay_buffer
        if buffer.size() * self.n_envs >= self.learning_starts:
            super().train(gradient_steps, batch_size)

    def predict(self, observation: Any, *arguments: Any, **options: Any) -> Any:
        """As SB3's. It takes the env's observations too."""
        seen = features_of(observation) if isinstance(observation, Mapping) else observation
        return super().predict(seen, *arguments, **options)


class WaypointPlayer:
    def __init__(self, env: EnvView, options: dict[str, Any], deterministic: bool) -> None:
        features = feature_space(env.settings, env.observation_space)
        self.policy = SACPolicy(features, env.action_space, lambda _: 0, **options)
        self._deterministic = deterministic

    def choose(self, turn: Turn) -> NDArray:
        features = torch.as_tensor(features_of(turn.observations), device=self.policy.device)
        with torch.no_grad():
            means, logs, _ = self.policy.actor.get_action_dist_params(features)
        noise = ndtri(turn.chances(means.shape[1]).clip(1e-7, 1 - 1e-7)) * (not self._deterministic)
        return np.tanh(means.cpu().numpy() + logs.exp().cpu().numpy() * noise)
