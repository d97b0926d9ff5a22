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
from socialnav_agents.policies.heads import sample
from socialnav_env import ENVIRONMENTS, PRIVILEGED_SENSORS, GoalSpace, Settings
from socialnav_env.evaluation import Agent, Turn

# These fix what the policy's inputs and actions mean.
CAMERAS = ("resolution", "sensors", "hfov", "min_depth", "max_depth")
ACTIONS = (
    "forward_step",
    "turn_angle",
    "look_actions",
    "tilt_angle",
    "wait_action",
    "action_sensor",
)
PROXIMITY = ("risk_radius", "compass_radius", "compass_sectors")
DEFAULTS = ("robot_radius", "robot_height")  # which may be changed
SMALL_PIXELS = 64**2  # up to here, a step costs more in calls than in arithmetic
CURVES = ("success", "spl", "human_collision")


class TrainedAgent(Agent):
    def __init__(self, folder: Path | str, deterministic: bool = False) -> None:
        self._folder, self._deterministic = run_folder.find_run(folder), deterministic
        config = run_folder.read_config(self._folder)
        try:
            self.env_id, self._policy_arguments = config["env"], config["policy"]
            self._policy_class: Any = DDPPO.policy_aliases[config["policy_class"]]
            self.privileged = PRIVILEGED_SENSORS if config["use_proximity"] else ()
            self._fixed = (*CAMERAS, *ACTIONS, *(PROXIMITY if self.privileged else ()))
            saved = config["env_arguments"]
            self._trained = Settings(
                **{k: saved[k] for k in (*CAMERAS, *ACTIONS, *PROXIMITY, *DEFAULTS)}
            )
            names, categories = config["goals"]["names"], config["goals"]["categories"]
            self._goal_ids = {name: names.index(name) for name in config["goals_seen"]}
            self._goals = GoalSpace(tuple(names), tuple(categories)) if names else None
        except (KeyError, TypeError) as error:
            raise ValueError(f"{self._folder / run_folder.CONFIG_FILE} lacks {error}") from error
        self.name, self._weights = str(folder), self._folder / run_folder.POLICY_FILE

    def checkpoints(self) -> dict[int, Agent]:
        agents: dict[int, Any] = {}
        for path in sorted((self._folder / run_folder.CHECKPOINTS).glob("[0-9]*.safetensors")):
            agents[int(path.stem)] = agent = copy.copy(self)
            agent._weights = path
        return agents

    def learning_curves(self) -> dict[str, list[tuple[float, float]]]:
        return {name: run_folder.read_curve(self._folder, f"rollout/{name}") for name in CURVES}

    def env_arguments(self, requested: dict[str, Any]) -> dict[str, Any]:
        inherited = {name: getattr(self._trained, name) for name in (*self._fixed, *DEFAULTS)}
        arguments = inherited | requested
        wanted = Settings(**{name: arguments[name] for name in self._fixed})
        for name in self._fixed:
            if getattr(wanted, name) != getattr(self._trained, name):
                raise ValueError(
                    f"{name}={requested[name]!r} is not accepted: {self.name} was trained with "
                    f"{getattr(self._trained, name)!r}"
                )
        # More envs span more scenes, and habitat-sim takes a process for each.
        is_light = math.prod(wanted.resolution) <= SMALL_PIXELS and "renderer" not in requested
        self.usual_envs = 256 if is_light else Agent.usual_envs
        return arguments

    def prepare(self, batch: Any) -> None:
        sensors = dict(batch.observation_space.spaces)
        if ("objectgoal" in sensors) != bool(self._goals):
            goal = "object" if self._goals else "point"
            ids = [name for name, arguments in ENVIRONMENTS.items() if arguments["goal"] == goal]
            raise ValueError(f"{self.name} finds {goal}s; evaluate it on {' or '.join(ids)}")
        if self._goals:
            self._asked_names, sensors["objectgoal"] = sensors["objectgoal"].names, self._goals
        # Auxiliary tasks take their sizes from sensors that evaluation withholds.
        for name, size in zip(PRIVILEGED_SENSORS, (1, self._trained.compass_sectors), strict=True):
            sensors[name] = spaces.Box(0, 1, (size,))
        spaces_ = spaces.Dict(sensors), batch.action_space
        # PyTorch takes a second to make its first optimiser, and this policy will not learn.
        options = self._policy_arguments | {"optimizer_class": lambda *_, **__: None}
        self._policy = self._policy_class(*spaces_, **options).to(get_device())
        run_folder.load_weights(self._policy, self._weights)
        self._policy.set_training_mode(False)
        self._states = self._policy.initial_state(batch.num_envs)

    def act(self, turn: Turn) -> NDArray[np.int64]:
        tensor = functools.partial(torch.as_tensor, device=self._policy.device)
        seen = {name: tensor(values) for name, values in turn.observations.items()}
        if self._goals:
            seen["objectgoal"] = tensor([*map(self._own_goal_id, turn.observations["objectgoal"])])
        envs, is_first = tensor(turn.envs), tensor(turn.is_first)
        log_probs, _, self._states[envs] = self._policy.step(
            self._policy.remember(seen), self._states[envs], is_first
        )
        if self._deterministic:
            return log_probs[:, 0].argmax(dim=1).cpu().numpy()
        return sample(log_probs[:, 0], tensor(turn.chance)).cpu().numpy()

    def _own_goal_id(self, asked: int) -> int:
        name = self._asked_names[asked]
        if name not in self._goal_ids:
            raise ValueError(
                f"{self.name} never saw the goal {name!r}; it knows {', '.join(self._goal_ids)}"
            )
        return self._goal_ids[name]
