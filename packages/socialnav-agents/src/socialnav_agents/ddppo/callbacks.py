"""What `DDPPO` must know of SB3's callbacks, and the rollout as they expect to find it."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from stable_baselines3.common import callbacks
from stable_baselines3.common.callbacks import BaseCallback
from torch import Tensor

from socialnav_agents.ddppo.rollout import Rollout

# Callbacks that never read a step's data. Their subclasses might.
_READ_NO_STEP = (
    callbacks.CallbackList,
    callbacks.CheckpointCallback,
    callbacks.EvalCallback,
    callbacks.EveryNTimesteps,
    callbacks.ProgressBarCallback,
    callbacks.StopTrainingOnNoModelImprovement,
    callbacks.StopTrainingOnRewardThreshold,
)
# SB3's name for each array of a `Rollout`.
_ARRAYS = {name: name for name in ("rewards", "values", "log_probs", "advantages", "returns")}
_ARRAYS |= {"actions": "actions", "episode_starts": "is_first"}


def walk(callback: Any) -> Iterator[BaseCallback]:
    """A callback and all those inside it."""
    if not isinstance(callback, BaseCallback) or type(callback) is callbacks.LogEveryNTimesteps:
        return
    yield callback
    inside = [getattr(callback, name, None) for name in ("callback", "callback_on_new_best")]
    for each in inside + (
        callback.callbacks if isinstance(callback, callbacks.CallbackList) else []
    ):
        yield from walk(each)


def needs_numpy(callback: BaseCallback) -> bool:
    """Whether any may read a step's arrays or `infos` as `PPO` gives them."""
    return not all(getattr(each, "takes_tensors", False) for each in step_readers(callback))


def step_readers(callback: BaseCallback) -> list[BaseCallback]:
    """The callbacks that may read a step's data."""
    return [
        each
        for each in walk(callback)
        if type(each) not in _READ_NO_STEP
        and getattr(each, "reads_steps", True)
        and not (type(each) is callbacks.ConvertCallback and each.callback is None)
    ]


class RolloutView:
    """`model.rollout_buffer`: the acting head's arrays as SB3 has them, (steps, envs) in NumPy.

    They are copied when a callback asks for them, and `commit` writes them back.
    """

    def __init__(self, model: Any) -> None:
        vars(self).update(_model=model, _rollout=None, _copies={}, pos=0)

    def begin(self, rollout: Rollout) -> None:
        vars(self).update(_rollout=rollout, pos=0)
        self._copies.clear()

    def __getattr__(self, name: str) -> Any:
        if name in ("buffer_size", "n_envs", "gamma", "gae_lambda", "device"):
            return getattr(self._model, "n_steps" if name == "buffer_size" else name)
        if name == "full":
            return hasattr(self._rollout, "returns")
        if name not in _ARRAYS:
            raise AttributeError(
                f"DDPPO's rollout_buffer has no {name!r}; it has {', '.join(_ARRAYS)}. A step's "
                "observations are in locals['new_obs']"
            )
        if name not in self._copies:
            array = self._tensor(name).cpu().numpy().astype(np.float32)
            self._copies[name] = array.reshape(*array.shape[:2], -1) if name == "actions" else array
        return self._copies[name]

    def __setattr__(self, name: str, value: Any) -> None:
        if name in _ARRAYS:
            getattr(self, name)[...] = value
        elif name in ("gamma", "gae_lambda"):
            setattr(self._model, name, value)
        elif name == "pos":
            vars(self)[name] = value
        else:
            raise AttributeError(f"{name!r} of DDPPO's rollout_buffer cannot be set")

    def compute_returns_and_advantage(self, last_values: Tensor, dones: NDArray) -> None:
        """As SB3's, for a callback that has changed the rewards of a whole rollout."""
        self.commit()
        rollout = self._rollout
        values = rollout.next_values.clone()
        values[:, 0] = last_values.flatten()
        is_first = torch.as_tensor(dones, device=values.device).bool()
        rollout.estimate_advantages(values, is_first, self.gamma, self.gae_lambda)

    def commit(self) -> None:
        while self._copies:
            name, array = self._copies.popitem()
            tensor = self._tensor(name)
            tensor.copy_(torch.as_tensor(array).view(tensor.shape))

    def _tensor(self, name: str) -> Tensor:
        tensor = getattr(self._rollout, _ARRAYS[name], None)
        if tensor is None:
            raise AttributeError(f"DDPPO's rollout_buffer has no {name!r} until a rollout has them")
        return tensor if name in ("actions", "episode_starts") else tensor[..., 0]
