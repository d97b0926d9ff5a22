"""A run folder as an agent that `socialnav evaluate` can score."""

import copy
import functools
from pathlib import Path
from typing import Any

import torch
from gymnasium import spaces
from numpy.typing import NDArray
from stable_baselines3.common.preprocessing import is_image_space, is_image_space_channels_first
from stable_baselines3.common.utils import get_device

from socialnav_agents import run_folder
from socialnav_agents.ddppo.algorithm import DDPPO
from socialnav_agents.modular.recipes import MODULAR_METHODS
from socialnav_agents.modular.semexp import SemExpPlayer
from socialnav_agents.modular.waypoint_sac import WaypointPlayer
from socialnav_agents.policies.extractor import ENV_KEYS, is_navigation
from socialnav_agents.run_config import RunConfig
from socialnav_env import PRIVILEGED_SENSORS, Sensor
from socialnav_env.evaluation import Agent, EnvView, RunAgent, Turn

CURVES = ("success", "spl", "human_collision")
PEOPLE_STATES_SHAPE = 8, 5


def open_run(folder: Path | str, deterministic: bool = False) -> Agent:
    """A run folder, or a shipped run's name."""
    is_modular = RunConfig.read(run_folder.find_run(folder)).method in MODULAR_METHODS
    return (ModularAgent if is_modular else TrainedAgent)(folder, deterministic)


class FolderAgent(RunAgent):
    def __init__(self, folder: Path | str, deterministic: bool = False) -> None:
        self._folder, self._deterministic = run_folder.find_run(folder), deterministic
        self._config = RunConfig.read(self._folder)
        self._weights = self._folder / run_folder.POLICY_FILE
        super().__init__(str(folder), self._config.record())

    def checkpoints(self) -> dict[int, Agent]:
        agents: dict[int, Any] = {}
        for steps, path in run_folder.find_checkpoints(self._folder).items():
            agents[steps] = agent = copy.copy(self)
            agent._weights = path
        return agents

    def learning_curves(self) -> dict[str, list[tuple[float, float]]]:
        return {name: run_folder.read_curve(self._folder, f"rollout/{name}") for name in CURVES}

    def prepare(self, env: EnvView) -> None:
        super().prepare(env)
        if not is_navigation(env.observation_space):
            raise ValueError(
                f"{self.name} cannot read what its wrappers give: {env.observation_space}"
            )


class ModularAgent(FolderAgent):
    def prepare(self, env: EnvView) -> None:
        super().prepare(env)
        self._player: SemExpPlayer | WaypointPlayer
        if self._config.method == "semexp":
            self._player = SemExpPlayer(env, self._config.goals.space, self._deterministic)
        else:
            self._player = WaypointPlayer(env, self._config.policy, self._deterministic)
        run_folder.load_weights(self._player.policy.to(get_device()), self._weights)

    def choose(self, turn: Turn) -> NDArray:
        return self._player.choose(turn)


class TrainedAgent(FolderAgent):
    def prepare(self, env: EnvView) -> None:
        super().prepare(env)
        keys = {*ENV_KEYS, *self._config.added_keys} - set(self._config.critic_keys)
        sensors = {name: space for name, space in env.observation_space.items() if name in keys}
        self._keys = [*sensors]
        actions: Any = (
            spaces.Box(-1, 1, (len(self.axes),))
            if self.axes
            else spaces.Discrete(len(self.actions))
        )
        actions.trained_with = {"settings": self.record.settings}
        # In training, SB3 moved the channels of the user's own images to the front.
        images = [name for name in self._config.own_sensors if is_image_space(sensors[name])]
        self._channels_first = [x for x in images if not is_image_space_channels_first(sensors[x])]
        if goals := self._config.goals.space:
            sensors["objectgoal"] = goals
        if "last_action" in sensors:
            sensors["last_action"] = actions
        # The critic and auxiliary tasks take their sizes from sensors that evaluation withholds.
        shapes = (1,), (self.record.settings["compass_sectors"],), PEOPLE_STATES_SHAPE
        for name, shape in zip(PRIVILEGED_SENSORS, shapes, strict=True):
            sensors[name] = spaces.Box(0, 1, shape)
        for name, term in self._config.sensor_terms.items():
            if name in self._config.critic_keys:
                sensors[name] = Sensor.space_from(term)
        # PyTorch takes a second to make its first optimiser, and this policy will not learn.
        options = self._config.policy_arguments() | {"optimizer_class": lambda *_, **__: None}
        kind: Any = DDPPO.policy_aliases[self._config.policy_class]
        self._policy = kind(spaces.Dict(sensors), actions, **options)
        unneeded = self._config.own_task_layers
        run_folder.load_weights(self._policy.to(get_device()), self._weights, unneeded)
        self._policy.set_training_mode(False)
        self._states = self._policy.initial_state(env.num_envs)

    def follow_episode(self) -> Any:
        return getattr(self._policy, "follow_episode", lambda: None)()

    def choose(self, turn: Turn) -> NDArray:
        tensor = functools.partial(torch.as_tensor, device=self._policy.device)
        seen = {name: tensor(turn.observations[name]) for name in self._keys}
        seen |= {name: seen[name].permute(0, 3, 1, 2) for name in self._channels_first}
        envs, is_first = tensor(turn.envs), tensor(turn.is_first)
        actions, self._states[envs] = self._policy.choose_actions(
            seen, self._states[envs], is_first, self._deterministic, tensor(self.chances(turn))
        )
        return actions
