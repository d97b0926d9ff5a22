"""Many environments in one batched simulator."""

import functools
import sys
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from socialnav_env.envs.base import RENDER_MODES, EnvBatch, TaskInfo, with_step_limit
from socialnav_env.envs.readout import Batch, ending_info, step_info
from socialnav_env.scenes.contents import room_at
from socialnav_env.scenes.mesh import Image
from socialnav_env.sim.simulator import Envs


class NavigationVectorEnv(TaskInfo, VectorEnv):
    """`NavigationEnv`, `num_envs` times over, in any of Gymnasium's autoreset modes.

    `reset` takes the options `episode` (an index, or one for each env) and `reset_mask`.
    """

    metadata = {"render_modes": RENDER_MODES}  # noqa: RUF012
    device = "cpu"

    def __init__(
        self,
        num_envs: int = 1,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        render_mode: str | None = None,
        max_episode_steps: int | None = None,
        **arguments: Any,
    ) -> None:
        arguments = with_step_limit(arguments, max_episode_steps)
        self.autoreset_mode = _parse_mode(autoreset_mode)
        self.batch = EnvBatch(num_envs, render_mode, arguments, self.device != "cpu")
        self.num_envs, self.render_mode = int(num_envs), render_mode
        fps = 1 / self.settings.step_duration
        self.metadata = self.metadata | {"autoreset_mode": self.autoreset_mode, "render_fps": fps}
        self.single_observation_space = self.batch.observation_space
        self.single_action_space = self.batch.action_space
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self._kept: Batch | None = None

    @functools.cached_property
    def observation_space(self) -> gym.Space:  # type: ignore[override]
        """Made on demand, since its bounds take three times the memory of a batch of images."""
        return batch_space(self.single_observation_space, self.num_envs)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Batch, dict]:
        mask, options = self._split_options(options)
        with self.batch.atomic(loads_scenes=True):
            self._reset(seed, mask, options)
            return self._observe_after_reset(mask), _masked(step_info(self.batch.simulator), mask)

    def _observe_after_reset(self, mask: NDArray[np.bool_]) -> Batch:
        if self._kept is None or mask.all():
            return self._keep(self.batch.observe())
        for name, values in self.batch.observe(indices_of(mask)).items():
            self._kept[name][mask] = values
        return {name: values.copy() for name, values in self._kept.items()}

    def _keep(self, observations: Batch, is_needed: bool = False) -> Batch:
        """A masked reset that follows draws only its own envs, and takes the others from here."""
        self._kept = {k: v.copy() for k, v in observations.items()} if is_needed else None
        return observations

    def _split_options(self, options: dict[str, Any] | None) -> tuple[NDArray, dict[str, Any]]:
        """The envs that a reset covers, and its other options."""
        options = dict(options or {})
        mask = np.asarray(options.pop("reset_mask", np.ones(self.num_envs, bool)))
        if mask.shape != (self.num_envs,) or mask.dtype != bool or not mask.any():
            raise ValueError(f"options['reset_mask'] needs {self.num_envs} booleans, some True")
        if not self.batch.has_begun and not mask.all():
            raise gym.error.ResetNeeded("the first reset() must cover every env")
        return mask, options

    def _reset(self, seed: int | None, mask: NDArray[np.bool_], options: dict[str, Any]) -> None:
        if isinstance(seed, list | tuple | np.ndarray):
            seed = _merge_seeds([*seed], self.num_envs)
        super().reset(seed=int(seed) if isinstance(seed, np.integer) else seed)
        self.batch.reset(indices_of(mask), self.np_random, seed is not None, options)

    def step(self, actions: Any) -> tuple[Batch, NDArray, NDArray, NDArray, dict]:
        actions = self.batch.check_actions(actions, (self.num_envs,))
        with self.batch.atomic(loads_scenes=self.autoreset_mode == AutoresetMode.SAME_STEP):
            return self._step(actions)

    def _step(self, actions: NDArray[np.int64]) -> tuple[Batch, NDArray, NDArray, NDArray, dict]:
        batch, simulator = self.batch, self.batch.simulator
        was_ended = batch.ended
        if was_ended.any():
            if self.autoreset_mode == AutoresetMode.DISABLED:
                raise gym.error.ResetNeeded(
                    f"envs {indices_of(was_ended).tolist()} have ended; with autoreset disabled, "
                    "call reset(options={'reset_mask': mask}) before step()"
                )
            batch.begin(indices_of(was_ended))
        batch.step(indices_of(~was_ended), actions)

        rewards, terminated, truncated = batch.results()
        ended = terminated | truncated
        endings = ending_info(simulator) if ended.any() else {}
        if endings and self.autoreset_mode == AutoresetMode.SAME_STEP:
            finals = self._final_observations(indices_of(ended))
            final_info = step_info(simulator) | endings
            if "torchrl" in sys.modules:
                # It looks for a dictionary's parts here, and takes zeros for those that it misses.
                final_info = _by_key(finals, batch.observation_space) | final_info
            endings = {"final_obs": finals, "final_info": _masked(final_info, ended)}  # type: ignore[dict-item]
            batch.begin(indices_of(ended))
        info = _masked(step_info(simulator), np.ones(self.num_envs, bool)) | _masked(endings, ended)
        needs_reset = self.autoreset_mode == AutoresetMode.DISABLED and ended.any()
        return self._keep(batch.observe(), needs_reset), rewards, terminated, truncated, info

    def rooms(self) -> list[str]:
        """The kind of room that each camera is in; empty in a doorway, or if none is named."""
        self.batch.require_reset("rooms")
        simulator = self.batch.simulator
        eyes = simulator.state.robots["position"] + (0, self.settings.robot_height, 0)
        return [
            room_at(simulator.scene_of(env).scene.rooms, eye)
            for env, eye in enumerate(eyes.tolist())
        ]

    def save_state(self) -> bytes:
        """Every running episode, and the order of those to come."""
        return self.batch.save_state()

    def load_state(self, data: bytes) -> Batch:
        """Carry on from `save_state` of envs made with the same arguments. Returns observations.

        Scenes and episodes may have been moved. Other ones raise `OtherScenesError`.
        """
        self.batch.load_state(data)
        return self._keep(self.batch.observe())

    def render(self) -> tuple[Image, ...]:
        return tuple(self.batch.render(env) for env in range(self.num_envs))

    def close_extras(self, **_: Any) -> None:
        if hasattr(self, "batch"):  # Gymnasium also closes an env that failed to be made
            self.batch.close()

    def _final_observations(self, envs: Envs) -> NDArray:
        observations, final = self.batch.observe(envs), np.full(self.num_envs, None, object)
        for row, env in enumerate(envs):
            final[env] = {name: values[row] for name, values in observations.items()}
        return final


def make_vector_env(**arguments: Any) -> NavigationVectorEnv:
    if not str(arguments.get("device")).startswith("cuda"):
        return NavigationVectorEnv(**arguments)
    from socialnav_env.envs.cuda_vector import CudaVectorEnv

    return CudaVectorEnv(**arguments)


make_vector_env.metadata = NavigationVectorEnv.metadata  # type: ignore[attr-defined]


def _parse_mode(mode: AutoresetMode | str) -> AutoresetMode:
    try:
        return AutoresetMode(mode)
    except ValueError:
        accepted = ", ".join(repr(known.value) for known in AutoresetMode)
        raise ValueError(f"autoreset_mode={mode!r} is not accepted; give {accepted}") from None


def _by_key(observations: NDArray, space: gym.spaces.Dict) -> Batch:
    """Observations, or None, as an array of objects for each key."""
    return {
        name: np.fromiter((each and each[name] for each in observations), object) for name in space
    }


def _merge_seeds(seeds: list[int | None], num_envs: int) -> int | None:
    """One sampler serves all envs, so the seeds that are given become one."""
    if len(seeds) != num_envs:
        raise ValueError(f"give one seed, or one for each of {num_envs} envs, not {len(seeds)}")
    given = [seed for seed in seeds if seed is not None]
    return int(np.random.SeedSequence(given).generate_state(1)[0]) if given else None


def indices_of(mask: NDArray[np.bool_]) -> Envs:
    return mask.nonzero()[0].astype(np.int32)


def _masked(info: dict[str, Any], mask: NDArray[np.bool_]) -> dict[str, Any]:
    """The info with Gymnasium's `_key` masks, which say which envs each value is for."""
    return info | {f"_{name}": mask.copy() for name in info}
