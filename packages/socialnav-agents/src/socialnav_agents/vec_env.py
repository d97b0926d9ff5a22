"""The batched simulator as a Stable-Baselines3 `VecEnv`."""

import copy
import io
from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode
from numpy.typing import NDArray
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvIndices, VecEnvStepReturn

from socialnav_agents.episode_totals import EpisodeTotals
from socialnav_env import ENVIRONMENTS, Segmenter

# Shown in the space's repr, since SB3's error for an unknown space quotes nothing else.
NO_STACKING = (
    "; `objectgoal` is Discrete, so stacking frames with VecFrameStack is not supported: use a "
    "recurrent policy"
)


class Observations(dict):
    """Observations that record their env's settings. Stock SB3 saves a model's last ones.

    Saved models name this class, so it must stay in this module.
    """

    trained_with: dict[str, Any]  # as in `ActionSpace`
    original: dict[str, NDArray]  # before any wrapper, which shows whether one has changed them

    def __deepcopy__(self, memo: dict) -> "Observations":
        """SB3's wrappers change a deep copy, which need not copy the record."""
        copied = Observations(copy.deepcopy(dict(self), memo))
        vars(copied).update(vars(self))
        return copied


def make_vec_env(
    env_id: str,
    n_envs: int = 1,
    seed: int | None = None,
    segmenter: Segmenter | None = None,
    **arguments: Any,
) -> VecEnv:
    """Make an SB3 `VecEnv` whose envs share one batched simulator.

    Args:
        env_id: One of `socialnav_env.ENVIRONMENTS`.
        n_envs: The number of envs.
        seed: Of the first reset.
        segmenter: Predicts `semantic`, in place of the ground truth.
        **arguments: The env's, as for `gymnasium.make_vec`, `terms` included.

    Returns:
        A `VecEnv` whose observations are a dictionary of (n_envs, …) arrays. An episode's last info
        has `episode`, as from SB3's `Monitor`, with its metrics and each reward term's sum.
    """
    if env_id not in ENVIRONMENTS:
        raise ValueError(f"env_id={env_id!r} is not accepted; give {', '.join(ENVIRONMENTS)}")
    mode = AutoresetMode.SAME_STEP
    envs = gym.make_vec(env_id, n_envs, autoreset_mode=mode, segmenter=segmenter, **arguments)
    venv = BatchedVecEnv(envs)
    if seed is not None:
        venv.seed(int(seed))
    return venv


class BatchedVecEnv(VecEnv):
    """Adds what SB3's `Monitor` would: `episode` and `is_success` in an episode's last info."""

    def __init__(self, envs: Any) -> None:
        self.envs = envs
        space = copy.copy(envs.single_observation_space)
        space.spaces = dict(space.spaces)  # `VecNormalize` changes it in place
        if "objectgoal" in space.spaces:
            space.spaces["objectgoal"] = copy.copy(space["objectgoal"])
            space["objectgoal"].remark = NO_STACKING
        super().__init__(envs.num_envs, space, envs.single_action_space)
        self.metadata = envs.metadata
        self.totals = EpisodeTotals(envs.num_envs, envs.reward_keys, envs.metric_keys)

    def reset(self) -> dict[str, NDArray]:
        options = {}
        if any(self._options):
            if any(each.keys() != {"episode"} for each in self._options):
                raise ValueError("set_options takes {'episode': index}, for every env or for none")
            options = {"episode": [each["episode"] for each in self._options]}
        observations, info = _on_host(self.envs.reset(seed=self._seeds[0], options=options))
        self._reset_seeds()
        self._reset_options()
        self.reset_infos = _split(info, slice(None))
        self.totals.clear()
        return self._marked(observations)

    def step_async(self, actions: NDArray) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        observations, rewards, terminated, truncated, info = _on_host(self.envs.step(self._actions))
        dones, final = terminated | truncated, info.pop("final_info", None)
        final_observations = info.pop("final_obs", None)
        infos = _split(info | {"TimeLimit.truncated": np.zeros_like(dones)}, slice(None))
        ended = np.flatnonzero(dones)
        if final:  # for envs that ended, `info` already describes the next episode
            keys = self.totals.reward_keys
            info = final | {key: np.where(dones, final[key], info[key]) for key in keys}
        summaries = self.totals.add_step(info, ended)

        last_infos = _split(final, ended) if final else []
        for env, last, summary in zip(ended, last_infos, summaries, strict=True):
            last |= summary
            if self.envs.device != "cpu":
                last["outcome"] = self.envs.outcomes[last["outcome"]]
                last["terminal_observation"] = {k: v[env] for k, v in final_observations.items()}
            else:
                last["terminal_observation"] = final_observations[env]
            last["TimeLimit.truncated"] = bool(truncated[env])
            self.reset_infos[env], infos[env] = infos[env], last
        return self._marked(observations), rewards, dones, infos

    def latest_observations(self) -> dict[str, NDArray]:
        """A GPU simulator's current observations, since `DDPPO` may step it directly."""
        return self._marked(_on_host(self.envs.observations))

    def _marked(self, observations: dict[str, NDArray]) -> Observations:
        marked = Observations(observations)
        marked.trained_with = self.envs.single_action_space.trained_with
        marked.original = observations
        return marked

    def save_state(self) -> bytes:
        """Every running episode with its totals, and the order of those to come."""
        file = io.BytesIO()
        np.save(file, self.totals.to_array())
        return file.getvalue() + self.envs.save_state()

    def load_state(self, data: bytes) -> dict[str, NDArray]:
        """Carry on from `save_state`. Returns the observations."""
        file = io.BytesIO(data)
        totals = np.load(file)
        observations = _on_host(self.envs.load_state(file.read()))
        self.totals.load_array(totals)
        return self._marked(observations)

    def close(self) -> None:
        self.envs.close()

    def get_images(self) -> Sequence[NDArray | None]:
        images: Any = self.envs.render()
        return images

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        is_space = attr_name in ("observation_space", "action_space")
        value = getattr(self.envs, f"single_{attr_name}" if is_space else attr_name)
        return [value for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        raise AttributeError(
            f"cannot set {attr_name!r}: the envs share one simulator, whose settings are fixed; "
            "pass it to make_vec_env"
        )

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        if method_name != "render":
            raise AttributeError(
                f"cannot call {method_name!r} env by env, since they share one simulator; "
                "only 'render' is accepted"
            )
        images = self.get_images()
        return [images[index] for index in self._get_indices(indices)]

    def env_is_wrapped(
        self, wrapper_class: type[gym.Wrapper], indices: VecEnvIndices = None
    ) -> list[bool]:
        return [wrapper_class is Monitor for _ in self._get_indices(indices)]


def gpu_of(env: Any) -> str | None:
    """The GPU that an env simulates on, if it is one of these and has one."""
    inner = getattr(env, "unwrapped", None)
    return (
        inner.envs.device
        if isinstance(inner, BatchedVecEnv) and inner.envs.device != "cpu"
        else None
    )


def _on_host(value: Any) -> Any:
    """Nested GPU arrays as NumPy's, which SB3 needs."""
    if isinstance(value, dict):
        return {name: _on_host(part) for name, part in value.items()}
    if isinstance(value, tuple):
        return tuple(map(_on_host, value))
    return value.copy_to_host() if hasattr(value, "copy_to_host") else value


def _split(info: dict[str, NDArray], envs: slice | NDArray) -> list[dict[str, Any]]:
    """Gymnasium's dictionary of arrays as SB3's list of dictionaries."""
    names = [name for name in info if not name.startswith("_")]
    columns = [
        info[name][envs].tolist() if info[name].ndim == 1 else info[name][envs] for name in names
    ]
    return [dict(zip(names, row, strict=False)) for row in zip(*columns, strict=False)]
