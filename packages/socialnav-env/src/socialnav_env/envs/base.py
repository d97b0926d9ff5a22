"""What the single env and the vector env have in common."""

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np
from gymnasium import error
from numpy.typing import NDArray

from socialnav_env.envs.readout import Batch, action_space, observation_space, observe, result_views
from socialnav_env.scenes.mesh import Image
from socialnav_env.sim import snapshot
from socialnav_env.sim.rollback import Rollback
from socialnav_env.sim.settings import Settings
from socialnav_env.sim.simulator import Envs, Simulator
from socialnav_env.sim.state import RUNNING

RENDER_MODES = ["rgb_array"]
_CANNOT_FAIL = contextlib.nullcontext()


def with_step_limit(arguments: dict[str, Any], max_episode_steps: int | None) -> dict[str, Any]:
    """Gymnasium's limit as `max_steps`. If both are given, the lower ends an episode."""
    if max_episode_steps in (None, -1):
        return arguments
    limit = min(max_episode_steps, arguments.get("max_steps", max_episode_steps))
    return arguments | {"max_steps": limit}


class EnvBatch:
    """A simulator behind checks of what users pass to `reset` and `step`."""

    def __init__(
        self,
        num_envs: int,
        render_mode: str | None,
        arguments: dict[str, Any],
        allows_gpu: bool = False,
        has_sight: bool = False,
    ) -> None:
        if render_mode not in (None, *RENDER_MODES):
            raise ValueError(
                f"render_mode={render_mode!r} is not accepted; give 'rgb_array' or None"
            )
        settings = Settings.from_arguments(arguments)
        if settings.uses_gpu and not allows_gpu:
            raise ValueError(
                f"device={settings.device!r} is for vector envs, training and evaluation; a "
                "single env simulates on 'cpu'"
            )
        self.simulator = Simulator(settings, num_envs, bool(render_mode), has_sight)
        self.observation_space = observation_space(self.simulator.settings, self.simulator.dataset)
        self.action_space = action_space(self.simulator)
        self.num_envs, self.has_begun = int(num_envs), False
        self._rollback: Rollback | None = None
        self.viewer: Any = None
        if render_mode:
            from socialnav_env.envs.viewer import Viewer

            self.viewer = Viewer(self.simulator)

    def atomic(self, loads_scenes: bool) -> contextlib.AbstractContextManager[None]:
        """Around a step or a reset, so that one which raises leaves every env as it was.

        `loads_scenes` is whether it may do so after it has changed the state.
        """
        if self.simulator.calls_out or (loads_scenes and self.simulator.settings.scenes):
            return self._undone_on_error()
        return _CANNOT_FAIL

    @contextlib.contextmanager
    def _undone_on_error(self) -> Iterator[None]:
        self._rollback, had_begun = Rollback(self.simulator), self.has_begun
        paths = [*map(list, self.viewer.paths)] if self.viewer else []
        try:
            yield
        except BaseException:
            self._rollback.restore()
            self.has_begun = had_begun
            if self.viewer:
                self.viewer.paths = paths
            raise
        finally:
            self._rollback = None

    def reset(
        self, envs: Envs, rng: np.random.Generator, is_seeded: bool, options: dict[str, Any]
    ) -> None:
        """Begin episodes in `envs`. The first reset, and a seeded one, restart the sampler."""
        for unknown in sorted(set(options) - {"episode"}):
            raise ValueError(
                f"unknown reset option {unknown!r}; accepted: 'episode' and, for vector envs, "
                "'reset_mask'"
            )
        chosen = options.get("episode")
        episodes = None if chosen is None else self._look_up(chosen, envs)
        if is_seeded or not self.has_begun:
            self.simulator.sampler.restart(rng)
        self.begin(envs, episodes)

    def _look_up(self, chosen: Any, envs: Envs) -> NDArray:
        indices, count = np.asarray(chosen), len(self.simulator.dataset)
        shape = self.simulator.all_envs.shape
        is_valid = indices.dtype.kind in "iu" and indices.shape in ((), shape)
        if is_valid:
            indices = np.broadcast_to(indices, shape)[envs].astype(np.int64)
        if not is_valid or not ((indices >= 0) & (indices < count)).all():
            raise ValueError(
                f"options['episode']={chosen!r} is not accepted; give a whole number from 0 to "
                f"{count - 1:,}, or one for each env"
            )
        episodes = self.simulator.look_up(indices)
        for index in indices[episodes["is_playable"] == 0]:
            raise ValueError(f"episode {index} cannot be played: no way leads to its goal")
        return episodes

    def begin(self, envs: Envs, episodes: NDArray | None = None) -> None:
        if self._rollback:
            self._rollback.keep_goals(envs)
        self.simulator.begin(envs, episodes)
        self.has_begun = True
        if self.viewer:
            self.viewer.record(envs)

    def step(self, envs: Envs, actions: NDArray[np.int64]) -> None:
        self.simulator.step(envs, actions)
        if self.viewer:
            self.viewer.record(envs)

    def check_actions(self, actions: Any, shape: tuple[int, ...]) -> NDArray[np.int64]:
        self.require_reset("step")
        array = np.asarray(actions)
        if array.shape != shape:
            expected = f"{shape[0]} actions, one for each env" if shape else "one action"
            raise ValueError(f"expected {expected}, not an array of shape {array.shape}")
        array = array.reshape(-1)
        count = self.action_space.n
        is_whole = array.dtype.kind in "iu"
        if not is_whole or array.min() < 0 or array.max() >= count:
            wrong = array[(array < 0) | (array >= count)] if is_whole else array
            raise self.wrong_action(wrong.tolist()[0])
        return array.astype(np.int64)

    def wrong_action(self, action: object) -> ValueError:
        known = [f"{value} ({name})" for value, name in enumerate(self.simulator.settings.actions)]
        hint = ". Others need look_actions=True or wait_action=True" * (action in (4, 5, 6))
        return ValueError(f"action {action!r} is not accepted; give {', '.join(known)}{hint}")

    def close(self) -> None:
        self.simulator.close()
        if self.viewer:
            self.viewer.close()

    def observe(self, envs: Envs | None = None) -> Batch:
        envs = self.simulator.all_envs if envs is None else envs
        return observe(self.simulator, self.observation_space, envs)

    @property
    def ended(self) -> NDArray[np.bool_]:
        return self.simulator.state.robots["outcome"] != RUNNING

    def results(self) -> tuple[NDArray, ...]:
        return tuple(view.copy() for view in result_views(self.simulator.state))

    def save_state(self) -> bytes:
        self.require_reset("save_state")
        return snapshot.save(self.simulator)

    def load_state(self, data: bytes) -> None:
        snapshot.load(self.simulator, data)
        self.has_begun = True
        if self.viewer:
            self.viewer.paths = [[] for _ in range(self.num_envs)]
            self.viewer.record(self.simulator.all_envs)

    def render(self, env: int) -> Image:
        self.require_reset("render")
        if self.viewer is None:
            raise ValueError("render() needs the env to be made with render_mode='rgb_array'")
        return self.viewer.draw(env)

    def require_reset(self, method: str) -> None:
        if not self.has_begun:
            raise error.ResetNeeded(f"call reset() before {method}()")


class TaskInfo:
    """The attributes that both envs offer."""

    batch: EnvBatch

    @property
    def settings(self) -> Settings:
        return self.batch.simulator.settings

    @property
    def num_episodes(self) -> int:
        return len(self.batch.simulator.dataset)
