"""What the wrappers of an SB3 `VecEnv` did between the env and a model that trained on it."""

import contextlib
import copy
from types import SimpleNamespace
from typing import Any, TypedDict

import gymnasium as gym
import numpy as np

_HARMLESS = ("VecTransposeImage", "VecMonitor", "VecCheckNan", "VecVideoRecorder")


class TrainingWrappers(TypedDict):
    normalisers: list[Any]  # each `VecNormalize` of observations, the innermost first
    others: list[str]  # the names of any others that change observations or actions


def find_wrappers(venv: Any) -> TrainingWrappers:
    """The wrappers of a `VecEnv` that evaluation must repeat, or refuse."""
    found = TrainingWrappers(normalisers=[], others=[])
    while "venv" in vars(venv):
        name = type(venv).__name__
        if hasattr(type(venv), "normalize_obs"):
            found["normalisers"][:0] = [venv] if venv.norm_obs else []
        elif name not in _HARMLESS and not _passes_through(venv):
            found["others"].append(name)
        venv = venv.venv
    if not getattr(venv, "closed", False):  # `SubprocVecEnv` cannot be asked afterwards
        kinds: list[type] = [gym.ActionWrapper, gym.wrappers.NormalizeObservation]
        if not any(venv.env_is_wrapped(gym.wrappers.FilterObservation)):
            kinds[1] = gym.ObservationWrapper
        found["others"] += [kind.__name__ for kind in kinds if any(venv.env_is_wrapped(kind))]
    return found


def normalise(observations: Any, normaliser: Any) -> Any:
    """As a `VecNormalize` does, with its statistics as they stand."""
    for name, statistics in normaliser.obs_rms.items() if isinstance(observations, dict) else ():
        if observations[name].shape[1:] != statistics.mean.shape:  # its channels were first
            observations = observations | {name: observations[name].transpose(0, 3, 1, 2)}
    return normaliser.normalize_obs(observations)


def _passes_through(wrapper: Any) -> bool:
    """Whether a copy of it, around a stand-in, leaves an observation and actions as they are."""
    inner = wrapper.venv
    sent: list[Any] = []
    try:
        sample = copy.deepcopy(inner.observation_space)
        sample.seed(0)
        batch = {k: np.stack([v] * inner.num_envs) for k, v in sample.sample().items()}
        stand_in = SimpleNamespace(
            num_envs=inner.num_envs, reset=lambda: copy.deepcopy(batch), step_async=sent.append
        )
        clone = object.__new__(type(wrapper))
        copies = {id(wrapper): clone, id(inner): stand_in}
        for name, value in vars(wrapper).items():
            with contextlib.suppress(TypeError):  # an open file, say, which it may not need here
                vars(clone)[name] = copy.deepcopy(value, copies)
        seen = clone.reset()
        actions = [np.full(inner.num_envs, action) for action in range(inner.action_space.n)]
        for row in actions:
            clone.step_async(row.copy())
        is_same = all(name in batch and np.array_equal(seen[name], batch[name]) for name in seen)
    except Exception:  # then nothing is known of it
        return False
    return is_same and np.array_equal(sent, actions)
