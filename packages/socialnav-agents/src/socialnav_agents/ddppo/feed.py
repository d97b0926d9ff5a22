"""How the learner steps a `VecEnv`."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from socialnav_agents.policies.base import map_tensors


class Timeouts(NamedTuple):
    """Episodes that ran out of time, and so were still worth something."""

    steps: Tensor
    envs: Tensor
    observations: Any  # their last
    states: Tensor  # the policy's, before those


class Feed:
    """Steps any `VecEnv` for one rollout, and copies what it returns to the learner's device.

    Attributes:
        observations, is_first: The latest, as tensors.
        locals: The last step under the names that SB3's callbacks expect.
    """

    def __init__(self, model: Any) -> None:
        self._model = model
        self._timeouts: list[Timeouts] = []
        self._endings: list[dict[str, Any]] = []
        self._look()

    def step(self, step: int, chosen: Tensor, state: Tensor) -> Tensor:
        """Returns the reward and its term for success, (envs, 2)."""
        model, actions = self._model, chosen.cpu().numpy()
        new_obs, rewards, dones, infos = model.env.step(actions)
        model._last_obs, model._last_episode_starts = new_obs, dones
        self.locals = {"actions": actions, "new_obs": new_obs, "infos": infos}
        self.locals |= {"rewards": rewards, "dones": dones}
        self._look()
        ended = np.flatnonzero(dones).tolist()
        both = np.stack([rewards, np.zeros_like(rewards)], axis=1, dtype=np.float32)
        both[ended, 1] = [infos[env].get("reward_success", 0) for env in ended]
        for info in (infos[env] for env in ended):
            self._endings.append({key: info.get(key) for key in ("episode", "is_success")})
        if late := [env for env in ended if infos[env].get("TimeLimit.truncated")]:
            finals: Any = [infos[env]["terminal_observation"] for env in late]
            if isinstance(finals[0], dict):
                finals = {name: [final[name] for final in finals] for name in finals[0]}
            envs, finals = self._tensor(late), map_tensors(self._tensor, finals)
            self._timeouts.append(Timeouts(torch.full_like(envs, step), envs, finals, state[envs]))
        return self._tensor(both)

    def drain(self) -> tuple[list[Timeouts], list[dict[str, Any]]]:
        """The timeouts, and the last info of each episode that ended."""
        return self._timeouts, self._endings

    def _look(self) -> None:
        self.observations = map_tensors(self._tensor, self._model._last_obs)
        self.is_first = self._tensor(self._model._last_episode_starts).bool()

    def _tensor(self, values: Any) -> Tensor:
        return torch.as_tensor(np.asarray(values), device=self._model.device)
