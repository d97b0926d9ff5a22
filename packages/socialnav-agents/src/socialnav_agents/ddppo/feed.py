"""How the learner steps a `VecEnv`."""

from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from socialnav_agents.policies.base import map_tensors


class Timeouts(NamedTuple):
    """Truncated episodes, whose final value is bootstrapped."""

    steps: Tensor  # -1 in a row that does not count
    envs: Tensor
    observations: Any  # the final ones
    states: Tensor  # the policy's recurrent state before the final observation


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
        self._read_latest()

    def step(self, step: int, chosen: Tensor, state: Tensor) -> None:
        """Step the envs. Callbacks may then change `locals` in place, before `settle`."""
        self._step, self._state, actions = step, state, chosen.cpu().numpy()
        clipped = self._model.policy.heads.action_head.clip(chosen).cpu().numpy()
        new_obs, rewards, dones, infos = self._model.env.step(clipped)
        self.locals = {"actions": actions, "clipped_actions": clipped}
        self.locals |= {"obs_tensor": self.observations}
        self.locals |= {"new_obs": new_obs, "rewards": rewards, "dones": dones, "infos": infos}

    def settle(self) -> tuple[Tensor, Tensor]:
        """The step's actions; and its reward with the term for success, (envs, 2)."""
        new_obs, rewards, dones, infos = itemgetter("new_obs", "rewards", "dones", "infos")(
            self.locals
        )
        self._model._last_obs, self._model._last_episode_starts = new_obs, dones
        self._read_latest()
        ended = np.flatnonzero(dones).tolist()
        both = np.stack([rewards, np.zeros_like(rewards)], axis=1, dtype=np.float32)
        both[ended, 1] = [infos[env].get("reward_success", 0) for env in ended]
        for env in sorted({*ended, *(env for env, info in enumerate(infos) if "episode" in info)}):
            success = infos[env].get("is_success") if dones[env] else None
            self._endings.append({"episode": infos[env].get("episode"), "is_success": success})
        late = [env for env in ended if infos[env].get("TimeLimit.truncated")]
        if late := [env for env in late if infos[env].get("terminal_observation") is not None]:
            finals: Any = [infos[env]["terminal_observation"] for env in late]
            if isinstance(finals[0], dict):
                finals = {name: [final[name] for final in finals] for name in finals[0]}
            envs, finals = self._tensor(late), map_tensors(self._tensor, finals)
            steps = torch.full_like(envs, self._step)
            self._timeouts.append(Timeouts(steps, envs, finals, self._state[envs]))
        return self._tensor(self.locals["actions"]), self._tensor(both)

    def drain(self) -> tuple[list[Timeouts], list[dict[str, Any]]]:
        """The timeouts, and the last info of each episode that ended."""
        return self._timeouts, self._endings

    def _read_latest(self) -> None:
        self.observations = map_tensors(self._tensor, self._model._last_obs)
        self.is_first = self._tensor(self._model._last_episode_starts).bool()

    def _tensor(self, values: Any) -> Tensor:
        return torch.as_tensor(np.asarray(values), device=self._model.device)
