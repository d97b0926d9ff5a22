"""How the learner steps a simulator that is on its own GPU, without waiting for it."""

from typing import Any

import numpy as np
import torch
from stable_baselines3.common.vec_env import VecTransposeImage
from torch import Tensor

from socialnav_agents.ddppo.feed import Timeouts
from socialnav_agents.policies.extractor import CAMERAS
from socialnav_agents.vec_env import BatchedVecEnv

IMAGES = (*CAMERAS, "instance")


def is_on_device(model: Any) -> bool:
    """Whether the model shares a GPU with the simulator, and no wrapper between needs NumPy."""
    # By exact type, since a subclass may change what a step returns.
    is_transposed = type(model.env) is VecTransposeImage and not model.env.skip
    venv = model.env.venv if is_transposed else model.env
    return type(venv) is BatchedVecEnv and "cpu" != venv.envs.device == str(model.policy.device)


def as_model_sees(model: Any, observations: dict[str, Any]) -> Any:
    """The simulator's observations after the one wrapper that SB3 adds by itself."""
    is_transposed = isinstance(model.env, VecTransposeImage)
    return model.env.transpose_observations(observations) if is_transposed else observations


class DeviceFeed:
    """As `Feed`, for callbacks that read no step or take tensors. It has no `infos`."""

    def __init__(self, model: Any, keeps_steps: bool = False) -> None:
        """With `keeps_steps`, the tensors in `locals` are copies that later steps leave alone."""
        self._model, self._venv, self._keeps_steps = model, model.env.unwrapped, keeps_steps
        self._keys = *self._venv.totals.reward_keys, *self._venv.totals.metric_keys
        is_transposed = isinstance(model.env, VecTransposeImage)
        self._channels_first = model.env.image_space_keys if is_transposed else []
        self._timeouts: list[Timeouts] = []
        self._records: list[Tensor] = []
        self._late: Timeouts | None = None  # for every env; step -1 where it has not timed out
        self._results: list[Tensor] = []
        self.observations = self._latest = self._tensors(self._venv.envs.observations)
        self.is_first = torch.as_tensor(model._last_episode_starts, device=model.device)

    def step(self, step: int, chosen: Tensor, state: Tensor) -> None:
        envs = self._venv.envs
        _, *results, info = envs.step_in_place(self._model.policy.heads.action_head.clip(chosen))
        if not self._results:  # every step returns the same arrays
            results += [info["final_info"][name] for name in self._keys]
            self._results = [*map(self._tensor, results)]
            self._finals = self._tensors(info["final_obs"])
        rewards, terminated, truncated, *final = self._results
        if self._keeps_steps:
            self.observations = {name: values.clone() for name, values in self._latest.items()}
        self.is_first = terminated | truncated
        self.locals: dict[str, Any] = {"actions": chosen, "new_obs": self.observations}
        self.locals |= {"rewards": rewards.clone(), "dones": self.is_first}
        self._records.append(torch.stack([self.is_first.float(), *final], dim=1))
        self._success = final[self._keys.index("reward_success")]
        self._note_timeouts(step, truncated, state)
        if (step + 1) % envs.settings.max_steps == 0:  # an env could now time out a second time
            self._gather_timeouts(keeps_images=True)

    def settle(self) -> tuple[Tensor, Tensor]:
        return self.locals["actions"], torch.stack([self.locals["rewards"], self._success], dim=1)

    def drain(self) -> tuple[list[Timeouts], list[dict[str, Any]]]:
        self._gather_timeouts(keeps_images=False)
        endings: list[dict[str, Any]] = []
        records = torch.stack(self._records).cpu().numpy()
        # A large batch ends more episodes than the model keeps.
        skipped = int(records[..., 0].sum()) - self._model._stats_window_size
        for record in records:
            ended, info = (
                np.flatnonzero(record[:, 0]),
                dict(zip(self._keys, record.T[1:], strict=True)),
            )
            endings += self._venv.totals.add_step(info, ended, max(skipped, 0))
            skipped -= len(ended)
        self._model._last_episode_starts = records[-1, :, 0] > 0
        return self._timeouts, endings

    def _note_timeouts(self, step: int, truncated: Tensor, state: Tensor) -> None:
        """Keep the final observation and state of truncated envs. The env keeps their images."""
        if self._late is None:
            envs = torch.arange(len(state), device=state.device)
            self._late = Timeouts(torch.full_like(envs, -1), envs, self._finals, state)

        def pick(new: Tensor, old: Tensor) -> Tensor:
            return torch.where(truncated.view(-1, *[1] * (new.ndim - 1)), new, old)

        steps, envs, kept, states = self._late
        finals = {k: x if k in IMAGES else pick(x, kept[k]) for k, x in self._finals.items()}
        self._late = Timeouts(steps.masked_fill(truncated, step), envs, finals, pick(state, states))

    def _gather_timeouts(self, keeps_images: bool) -> None:
        """All envs stay in, since a batch of a new size would make cuDNN plan again."""
        late, self._late = self._late, None
        if late and (keeps_images or (late.steps >= 0).any()):
            finals = {k: x.clone() if keeps_images else x for k, x in late.observations.items()}
            self._timeouts.append(late._replace(observations=finals))

    def _tensors(self, observations: dict[str, Any]) -> dict[str, Tensor]:
        tensors = {name: self._tensor(values) for name, values in observations.items()}
        return tensors | {name: tensors[name].permute(0, 3, 1, 2) for name in self._channels_first}

    def _tensor(self, array: Any) -> Tensor:
        return torch.as_tensor(array, device=self._model.device)
