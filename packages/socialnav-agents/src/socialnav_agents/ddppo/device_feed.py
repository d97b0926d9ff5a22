"""How the learner steps a simulator that is on its own GPU, without waiting for it."""

from typing import Any

import numpy as np
import torch
from stable_baselines3.common.vec_env import VecTransposeImage
from torch import Tensor

from socialnav_agents.ddppo.feed import Timeouts
from socialnav_agents.vec_env import REWARD_KEYS, BatchedVecEnv, describe_episode
from socialnav_env import METRICS


def is_on_device(model: Any) -> bool:
    """Whether the model shares a GPU with the simulator, and no wrapper between needs NumPy."""
    # By exact type, since a subclass may change what a step returns.
    is_transposed = type(model.env) is VecTransposeImage and not model.env.skip
    venv = model.env.venv if is_transposed else model.env
    return type(venv) is BatchedVecEnv and venv.envs.device == "cuda" == model.device.type


def as_model_sees(model: Any, observations: dict[str, Any]) -> Any:
    """The simulator's observations after the one wrapper that SB3 adds by itself."""
    is_transposed = isinstance(model.env, VecTransposeImage)
    return model.env.transpose_observations(observations) if is_transposed else observations


class DeviceFeed:
    """As `Feed`, for callbacks that read no step or take tensors. It has no `infos`."""

    def __init__(self, model: Any) -> None:
        self._model, self._venv = model, model.env.unwrapped
        self._rgb_first = isinstance(model.env, VecTransposeImage)
        self._timeouts: list[Timeouts] = []
        self._records: list[Tensor] = []
        self._late: Timeouts | None = None  # for every env; step -1 where it has not timed out
        self.observations = self._tensors(self._venv.envs.observations)
        self.is_first = torch.as_tensor(model._last_episode_starts, device=model.device)

    def step(self, step: int, chosen: Tensor, state: Tensor) -> None:
        envs = self._venv.envs
        _, *results, info = envs.step(chosen)
        rewards, terminated, truncated = (self._tensor(values) for values in results)
        self.observations, self.is_first = self._tensors(envs.observations), terminated | truncated
        self.locals: dict[str, Any] = {"actions": chosen, "new_obs": self.observations}
        self.locals |= {"rewards": rewards, "dones": self.is_first}
        final = [self._tensor(info["final_info"][name]) for name in (*REWARD_KEYS, *METRICS)]
        self._records.append(torch.stack([self.is_first, *final], dim=1))

        steps, finals = torch.where(truncated, step, -1), self._tensors(info["final_obs"])
        now = Timeouts(steps, torch.arange(len(steps), device=steps.device), finals, state)
        self._late = _merge(truncated, now, self._late or now)
        if (step + 1) % envs.settings.max_steps == 0:  # an env could now time out a second time
            self._gather_timeouts()
        self._success = final[REWARD_KEYS.index("reward_success")]

    def settle(self) -> tuple[Tensor, Tensor]:
        return self.locals["actions"], torch.stack([self.locals["rewards"], self._success], dim=1)

    def drain(self) -> tuple[list[Timeouts], list[dict[str, Any]]]:
        self._gather_timeouts()
        endings, totals = [], self._venv.totals
        for record in torch.stack(self._records).cpu().numpy():
            totals[:, 0] += 1
            totals[:, 1:] += record[:, 1 : totals.shape[1]]
            for env in np.flatnonzero(record[:, 0]):
                metrics = dict(zip(METRICS, record[env, totals.shape[1] :].tolist(), strict=True))
                endings.append(describe_episode(totals[env], metrics, self._venv.start_time))
                totals[env] = 0
        self._model._last_episode_starts = record[:, 0] > 0
        return self._timeouts, endings

    def _gather_timeouts(self) -> None:
        late, self._late = self._late, None
        if late and len(envs := (late.steps >= 0).nonzero()[:, 0]):
            observations = {name: values[envs] for name, values in late.observations.items()}
            self._timeouts.append(Timeouts(late.steps[envs], envs, observations, late.states[envs]))

    def _tensors(self, observations: dict[str, Any]) -> dict[str, Tensor]:
        tensors = {name: self._tensor(values) for name, values in observations.items()}
        if self._rgb_first:
            tensors["rgb"] = tensors["rgb"].permute(0, 3, 1, 2)
        return tensors

    def _tensor(self, array: Any) -> Tensor:
        return torch.as_tensor(array, device=self._model.device)


def _merge(is_new: Tensor, new: Timeouts, old: Timeouts) -> Timeouts:
    def pick(ours: Tensor, theirs: Tensor) -> Tensor:
        return torch.where(is_new.view(-1, *[1] * (ours.ndim - 1)), ours, theirs)

    observations = {k: pick(new.observations[k], old.observations[k]) for k in new.observations}
    return Timeouts(
        pick(new.steps, old.steps), new.envs, observations, pick(new.states, old.states)
    )
