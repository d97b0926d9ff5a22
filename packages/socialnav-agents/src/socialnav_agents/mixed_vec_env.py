"""Simulators with different people or noise, as one Stable-Baselines3 `VecEnv`."""

import io
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray
from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvIndices, VecEnvStepReturn


class MixedVecEnv(VecEnv):
    """The envs of each part in turn. The first part gives the spaces, which all must share.

    Args:
        parts: From `make_vec_env`.
    """

    def __init__(self, parts: Sequence[Any]) -> None:
        self.parts, first = parts, parts[0]
        self._owners = [part for part in parts for _ in range(part.num_envs)]
        self._starts = np.cumsum([0, *(part.num_envs for part in parts[:-1])])
        super().__init__(len(self._owners), first.observation_space, first.action_space)

    def reset(self) -> dict[str, NDArray]:
        for part, start in zip(self.parts, self._starts, strict=True):
            if (seed := self._seeds[start]) is not None:
                part.seed(seed)
        self._reset_seeds()
        return _joined(part.reset() for part in self.parts)

    def step_async(self, actions: NDArray) -> None:
        for part, own in zip(self.parts, np.split(actions, self._starts[1:]), strict=True):
            part.step_async(own)

    def step_wait(self) -> VecEnvStepReturn:
        seen, rewards, dones, infos = zip(*(part.step_wait() for part in self.parts), strict=True)
        all_infos = [info for each in infos for info in each]
        return _joined(seen), np.concatenate(rewards), np.concatenate(dones), all_infos

    def save_state(self) -> bytes:
        """Every part's."""
        file = io.BytesIO()
        for part in self.parts:
            np.save(file, np.frombuffer(part.save_state(), np.uint8))
        return file.getvalue()

    def load_state(self, data: bytes) -> dict[str, NDArray]:
        """Carry on from `save_state`. Returns the observations."""
        file = io.BytesIO(data)
        return _joined(part.load_state(np.load(file).tobytes()) for part in self.parts)

    def close(self) -> None:
        for part in self.parts:
            part.close()

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return [self._owners[env].get_attr(attr_name, 0)[0] for env in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        raise AttributeError(f"cannot set {attr_name!r}: the simulators' settings are fixed")

    def env_method(self, method_name: str, *args: Any, **kwargs: Any) -> list[Any]:
        raise AttributeError(f"cannot call {method_name!r} env by env, since they share simulators")

    def env_is_wrapped(
        self, wrapper_class: type[gym.Wrapper], indices: VecEnvIndices = None
    ) -> list[bool]:
        return self.parts[0].env_is_wrapped(wrapper_class, 0) * len([*self._get_indices(indices)])


def _joined(observations: Iterable[Mapping[str, NDArray]]) -> dict[str, NDArray]:
    parts = [*observations]
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
