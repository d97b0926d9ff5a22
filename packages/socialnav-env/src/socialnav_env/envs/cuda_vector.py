"""The vector env with `device="cuda"`."""

from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode

from socialnav_env.envs.readout import Batch, ending_views, result_views, senses, step_views
from socialnav_env.envs.vector import NavigationVectorEnv
from socialnav_env.runtime import cuda
from socialnav_env.sim.cuda_simulator import CudaSimulator

_RESTARTS = {AutoresetMode.NEXT_STEP: "before", AutoresetMode.SAME_STEP: "after"}


class CudaVectorEnv(NavigationVectorEnv):
    """Takes and returns arrays on the GPU, and waits for it only once in `REFILL_STEPS`.

    What it returns are views of its state: `torch.as_tensor` wraps them without a copy, and the
    next step overwrites them. Since the host does not learn who has ended, `info` always has
    every key and no `_key` masks, `outcome` is an index into `OUTCOMES`, and `final_obs` is a
    batch like any other, whose rows count where an episode has ended.
    """

    device = "cuda"

    def __init__(self, render_mode: str | None = None, **arguments: Any) -> None:
        if render_mode:
            raise ValueError("render_mode needs device='cpu'")
        cuda.require_card()
        super().__init__(**arguments)
        self._restarts = _RESTARTS.get(self.autoreset_mode)
        self._card = card = CudaSimulator(self.batch.simulator, self._restarts == "after")
        self._actions = np.zeros(self.num_envs, np.int64)

        state, space, of = self.batch.simulator.state, self.batch.observation_space, card.mirror.of
        of((state.robots, state.people, state.social_compass, card.finals))
        self.observations = of(card.images(card.frames) | senses(state, space))  # the latest
        self._info = of(step_views(state))
        if self._restarts == "after":
            final_observations = card.images(card.final_frames) | senses(card.finals, space)
            final_info = step_views(card.finals) | ending_views(card.finals)
            self._endings = of({"final_obs": final_observations, "final_info": final_info})
        else:
            self._endings = of(ending_views(state))
        self._results = of(result_views(card.finals if self._restarts == "after" else state))

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Batch, dict]:
        with self._card.on_host():
            self._reset(seed, options)
        return dict(self.observations), dict(self._info)

    def step(self, actions: Any) -> tuple[Batch, Any, Any, Any, dict]:
        self.batch.require_reset("step")
        if (on_card := cuda.borrow(actions)) is None:
            self._actions[:] = self.batch.check_actions(actions, (self.num_envs,))
            self._card.mirror.upload(self._actions)
            on_card = self._card.mirror.of(self._actions)
        elif on_card.shape != (self.num_envs,) or on_card.dtype != np.int64:
            raise ValueError(
                f"expected {self.num_envs} actions of int64, one for each env, not an array of "
                f"shape {on_card.shape} and type {on_card.dtype}"
            )
        self._card.step(on_card, self._restarts)
        if action := self._card.wrong_action:
            self._card.wrong_action = 0
            raise self.batch.wrong_action(action)
        rewards, terminated, truncated = self._results
        return dict(self.observations), rewards, terminated, truncated, self._info | self._endings

    def rooms(self) -> list[str]:
        with self._card.on_host():
            return super().rooms()

    def save_state(self) -> bytes:
        with self._card.on_host():
            return self.batch.save_state()

    def load_state(self, data: bytes) -> Batch:
        with self._card.on_host():
            self.batch.load_state(data)
        return dict(self.observations)
