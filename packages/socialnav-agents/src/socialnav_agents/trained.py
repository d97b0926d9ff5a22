"""A run folder as an agent that `socialnav evaluate` can score."""

import copy
import functools
import math
from pathlib import Path
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from numpy.typing import NDArray
from stable_baselines3.common.utils import get_device

from socialnav_agents import run_folder
from socialnav_agents.ddppo.algorithm import DDPPO
from socialnav_agents.policies.heads import PRIVILEGED_CRITIC
from socialnav_agents.run_config import RunConfig
from socialnav_env import PRIVILEGED_SENSORS, Settings, settings_of
from socialnav_env.evaluation import Agent, Evaluation, LearnedAgent, Turn

SMALL_PIXELS = 64**2  # up to here, a step costs more in calls than in arithmetic
CURVES = ("success", "spl", "human_collision")


class TrainedAgent(LearnedAgent):
    """A run folder, or "pretrained". Its robot's size and its step's duration may be changed."""

    fixed = (*settings_of("sensors"), "forward_step", "turn_angle", "tilt_angle")

    def __init__(self, folder: Path | str, deterministic: bool = False) -> None:
        self._folder, self._deterministic = run_folder.find_run(folder), deterministic
        self._config = config = RunConfig.read(self._folder)
        self.env_id, self.privileged = config.env, config.privileged
        self._settings = Settings.defaults() | config.env_arguments
        super().__init__(self._settings, config.goals.names)
        self.name, self._weights = str(folder), self._folder / run_folder.POLICY_FILE

    def checkpoints(self) -> dict[int, Agent]:
        agents: dict[int, Any] = {}
        for steps, path in run_folder.find_checkpoints(self._folder).items():
            agents[steps] = agent = copy.copy(self)
            agent._weights = path
        return agents

    def learning_curves(self) -> dict[str, list[tuple[float, float]]]:
        return {name: run_folder.read_curve(self._folder, f"rollout/{name}") for name in CURVES}

    def training_sets(self) -> list[dict[str, Any]]:
        return [each for each in self._config.training_sets() if each]

    def caveats(self, result: Evaluation) -> list[str]:
        notes = super().caveats(result)
        undrawn = set(self._config.goals.names) - set(self._config.goals_seen)
        if undrawn := undrawn & {episode["goal"] for episode in result.episodes}:
            notes.append(f"Training never drew these goals: {', '.join(sorted(undrawn))}.")
        if result.settings["scenes"] and None in self._config.training_sets():
            notes.append("Its training scenes cannot be found, so these may be among them.")
        return notes

    def env_arguments(self, requested: dict[str, Any]) -> dict[str, Any]:
        arguments = super().env_arguments(requested)
        # More envs span more scenes, and habitat-sim takes a process for each.
        pixels = math.prod(self.own_settings["resolution"])
        is_light = pixels <= SMALL_PIXELS and "renderer" not in requested
        self.usual_envs = 256 if is_light else Agent.usual_envs
        return arguments

    def prepare(self, batch: Any) -> None:
        super().prepare(batch)
        sensors, actions = dict(batch.observation_space.spaces), spaces.Discrete(len(self.actions))
        if goals := self._config.goals.space:
            sensors["objectgoal"] = goals
        if "last_action" in sensors:
            sensors["last_action"] = actions
        for name in self._config.critic_keys:  # acting needs neither these nor their layers
            sensors.pop(name, None)
        # Auxiliary tasks take their sizes from sensors that evaluation withholds.
        sizes = 1, self._settings["compass_sectors"]
        for name, size in zip(PRIVILEGED_SENSORS, sizes, strict=True):
            sensors[name] = spaces.Box(0, 1, (size,))
        # PyTorch takes a second to make its first optimiser, and this policy will not learn.
        options = self._config.policy_arguments() | {"optimizer_class": lambda *_, **__: None}
        kind: Any = DDPPO.policy_aliases[self._config.policy_class]
        self._policy = kind(spaces.Dict(sensors), actions, **options | {"critic_keys": ()})
        unneeded = PRIVILEGED_CRITIC, *self._config.own_task_layers
        run_folder.load_weights(self._policy.to(get_device()), self._weights, unneeded)
        self._policy.set_training_mode(False)
        self._states = self._policy.initial_state(batch.num_envs)

    def choose(self, turn: Turn) -> NDArray[np.int64]:
        tensor = functools.partial(torch.as_tensor, device=self._policy.device)
        hidden = self._config.critic_keys
        seen = {name: tensor(x) for name, x in turn.observations.items() if name not in hidden}
        envs, is_first = tensor(turn.envs), tensor(turn.is_first)
        actions, self._states[envs] = self._policy.choose_actions(
            seen, self._states[envs], is_first, self._deterministic, tensor(turn.chance)
        )
        return actions
