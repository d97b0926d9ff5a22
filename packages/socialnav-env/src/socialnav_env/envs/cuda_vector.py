"""The vector env with `device="cuda"`."""

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode

from socialnav_env.envs.readout import ending_views, result_views, senses, step_views
from socialnav_env.envs.vector import NavigationVectorEnv, indices_of
from socialnav_env.runtime.device_memory import DeviceArray, borrow
from socialnav_env.runtime.packing import Packer
from socialnav_env.sim.cuda_simulator import CudaSimulator

_RESTARTS = {AutoresetMode.NEXT_STEP: "before", AutoresetMode.SAME_STEP: "after"}

Arrays = dict[str, Any]  # each a `DeviceArray`


class CudaVectorEnv(NavigationVectorEnv):
    """Takes and returns arrays on the GPU, and runs up to two steps ahead of it.

    Since the host does not learn who has ended, `info` always has every key and no `_key` masks,
    `outcome` is an index into `OUTCOMES`, and `final_obs` is a batch like any other, whose rows
    count where an episode has ended.

    Attributes:
        device: Its GPU, as in "cuda:0".
        observations: Views of the latest, which the next step overwrites.
    """

    device = "cuda"

    def __init__(self, render_mode: str | None = None, **arguments: Any) -> None:
        if render_mode:
            raise ValueError("render_mode needs device='cpu'")
        super().__init__(**arguments)
        host, restarts = self.batch.simulator, _RESTARTS.get(self.autoreset_mode)
        self._simulator = simulator = CudaSimulator(host, restarts)
        self.device, self._has_finals = f"cuda:{simulator.mirror.gpu.index}", restarts == "after"

        state, space = host.state, self.batch.observation_space
        last = simulator.finals if self._has_finals else state
        self._images = host.cameras.by_sensor(simulator.images)
        self._final_images = host.cameras.by_sensor(simulator.final_images)
        self._parts: dict[str, Arrays] = {
            "senses": senses(state, space),
            "info": step_views(state),
            "results": dict(zip("rab", result_views(last), strict=True)),
            "endings": ending_views(last),
        }
        if self._has_finals:
            self._parts["final_senses"] = senses(last, space)
            self._parts["endings"] = step_views(last) | self._parts["endings"]
        groups = [[*views.values()] for views in self._parts.values()]
        self._packer = Packer(simulator.mirror, simulator.everyone, groups)
        views = simulator.mirror.of(self._parts)
        self._views = self._arrange(views, self._images, self._final_images)
        self.observations = self._views[0]

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Arrays, dict]:
        mask, options = self._split_options(options)
        with self._guarded():
            if self.batch.has_begun and seed is None and not options:
                self._simulator.reset(indices_of(mask))
            else:
                with self._simulator.on_host(indices_of(mask)):
                    self._reset(seed, mask, options)
        parts = self._copy_parts()
        return self._observe(parts), parts["info"]

    def step(self, actions: Any) -> tuple[Arrays, Any, Any, Any, dict]:
        self._step_on_gpu(actions, draws_terminations=True)
        finals = _cloned(self._final_images) if self._has_finals else {}
        return self._arrange(self._copy_parts(), _cloned(self._images), finals)

    def step_in_place(self, actions: Any) -> tuple[Arrays, Any, Any, Any, dict]:
        """A faster `step` for learners. It returns the same views every time, and overwrites them.

        The images of `final_obs` are drawn only where an episode was truncated, and stay there
        until that env is truncated again.
        """
        self._step_on_gpu(actions, draws_terminations=False)
        return self._views

    def _step_on_gpu(self, actions: Any, draws_terminations: bool) -> None:
        self.batch.require_reset("step")
        simulator, given = self._simulator, borrow(self._simulator.mirror.gpu, actions)
        if given is not None and (given.shape, given.dtype) != ((self.num_envs,), np.int64):
            raise ValueError(
                f"expected {self.num_envs} actions of int64, one for each env, not an array of "
                f"shape {given.shape} and type {given.dtype}"
            )
        if action := simulator.take_wrong_action():
            raise self.batch.wrong_action(action)
        if given is not None and given.is_contiguous:
            simulator.actions.fill_from(given)
        else:
            actions = actions if given is None else given
            simulator.actions.fill_from(self.batch.check_actions(actions, (self.num_envs,)))
        with self._guarded():
            simulator.step(draws_terminations)

    @contextlib.contextmanager
    def _guarded(self) -> Iterator[None]:
        """A segmenter that raises leaves a step half done, so only a reset may follow."""
        try:
            yield
        finally:
            self.batch.has_begun &= self._simulator.is_running

    def _copy_parts(self) -> dict[str, Arrays]:
        copies = zip(self._parts.items(), self._packer.copies(), strict=True)
        return {part: dict(zip(views, found, strict=True)) for (part, views), found in copies}

    def _observe(self, parts: dict[str, Arrays]) -> Arrays:
        return self._in_order(_cloned(self._images) | parts["senses"])

    def _in_order(self, observations: Arrays) -> Arrays:
        return {name: observations[name] for name in self.single_observation_space}  # type: ignore[attr-defined]

    def _arrange(
        self, parts: dict[str, Arrays], images: Arrays, final_images: Arrays
    ) -> tuple[Arrays, Any, Any, Any, dict]:
        endings = parts["endings"]
        if self._has_finals:
            finals = self._in_order(final_images | parts["final_senses"])
            endings = {"final_obs": finals, "final_info": endings}
        rewards, terminated, truncated = parts["results"].values()
        observations = self._in_order(images | parts["senses"])
        return observations, rewards, terminated, truncated, parts["info"] | endings

    def rooms(self) -> list[str]:
        self._simulator.mirror.download(self.batch.simulator.state.robots)
        return super().rooms()

    def save_state(self) -> bytes:
        with self._simulator.on_host():
            return self.batch.save_state()

    def load_state(self, data: bytes) -> Arrays:
        with self._guarded(), self._simulator.on_host(self.batch.simulator.all_envs):
            self.batch.load_state(data)
        return self._observe(self._copy_parts())


def _cloned(images: dict[str, DeviceArray]) -> Arrays:
    return {name: image.clone() for name, image in images.items()}
