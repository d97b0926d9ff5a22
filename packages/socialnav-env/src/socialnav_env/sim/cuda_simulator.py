"""A `Simulator`'s twin on a GPU.

The host's arrays give the layout, and are out of date except within `on_host`. A step is one CUDA
graph, which is captured again whenever an array that it reads has been replaced.
"""

import contextlib
import functools
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from socialnav_env.runtime.device_memory import DeviceArray
from socialnav_env.runtime.gpu import Call
from socialnav_env.runtime.launch import SKIP, Kernel
from socialnav_env.sim.cuda_labelling import relabel
from socialnav_env.sim.episode_queue import EpisodeQueue
from socialnav_env.sim.simulator import Envs, Simulator
from socialnav_env.sim.stages import WHOLE_STEP, begin_episodes, take_steps
from socialnav_env.sim.state import LASTING, RUNNING, State, new_state, with_room_for

FINAL_PARTS = ("robots", "people", "social_compass")


class Lists(NamedTuple):
    """Each has an env's index in that env's place, or SKIP."""

    running: Any
    ended: Any
    truncated: Any


class CudaSimulator:
    """`restarts` begins new episodes in envs that had ended "before" a step, or "after" it.

    Attributes:
        actions: What the next step takes.
        images: The latest.
        finals, final_images: With "after", each env before its restart. `finals` is a host's
            `State` with twins, and only the rows of envs that ended are drawn.
        is_running: Whether the GPU holds episodes that can go on.
    """

    def __init__(self, host: Simulator, restarts: str | None) -> None:
        assert host.mirror
        self._host, self.mirror, self._restarts = host, host.mirror, restarts
        settings, envs, mirror = host.settings, len(host.all_envs), host.mirror
        host.state = new_state(settings, envs, envs)  # scratch for a lane an env
        self._bound = host.state  # the one whose arrays have twins
        self.finals = new_state(replace(settings, max_steps=1), envs, 1)
        self.images = host.cameras.new_images(envs)
        self.final_images = host.cameras.new_images(envs if restarts == "after" else 0)
        for image in self.final_images:  # a learner may read rows that have never been drawn
            image.fill_from(np.zeros(image.shape, image.dtype))
        self.actions = mirror.copy_of(np.zeros(envs, np.int64))
        self.everyone = mirror.of(host.all_envs)
        self._state, self._finals = mirror.of((host.state, self.finals))
        self._lists = Lists(*(mirror.empty((envs,), np.int32) for _ in Lists._fields))
        self._wrong_action, self._wrong_action_out = mirror.pinned(1, np.int64)
        self._queue = EpisodeQueue(host, mirror)
        self._graphs: dict[tuple, Call] = {}
        self.is_running = False

    @contextlib.contextmanager
    def on_host(self, changed: Envs | None = None) -> Iterator[None]:
        """Bring the host's state up to date. Afterwards, take over and draw the `changed` envs."""
        host, mirror = self._host, self.mirror
        if self.is_running:
            self._queue.put_back()
            mirror.download(*(getattr(host.state, name) for name in LASTING))
        yield
        if changed is not None:
            self._catch_up()
            mirror.upload(*(getattr(host.state, name) for name in LASTING))
            self.is_running = True
            self._list(changed)
            self._run(("draw",), lambda: self._drawing(self._lists.ended, self.images))
            self._stepping(draws_terminations=True)  # so that kernels compile now, not in a step

    def reset(self, envs: Envs) -> None:
        """Begin the next episodes in some envs, and draw only those."""
        self._list(envs)
        ended = self._lists.ended
        self._take_turn(("reset",), lambda: self._starting() + self._drawing(ended, self.images))

    def step(self, draws_terminations: bool) -> None:
        """Without `draws_terminations`, only truncated episodes get final images."""
        key = "step", draws_terminations
        if self._restarts:
            self._take_turn(key, lambda: self._stepping(draws_terminations))
        else:
            self._run(key, lambda: self._stepping(draws_terminations))
        self._host.sampler.steps_since_rotation += len(self.everyone)

    def take_wrong_action(self) -> int:
        """One that a finished step was given since the last call, or 0."""
        if action := int(self._wrong_action[0]):
            self.mirror.gpu.mark()()  # steps in flight may hold it too
            self._wrong_action[0] = 0
        return action

    def _stepping(self, draws_terminations: bool) -> list[Call]:
        bind, lists, state = self.mirror.gpu.bind, self._lists, self._state
        sort = bind(sort_envs, self.everyone, state, self.actions, lists, self._wrong_action_out)
        arguments = self._world, state, self.actions, WHOLE_STEP
        if self._restarts == "after":
            calls = [bind(take_steps, self.everyone, *arguments), sort]
            drawn = lists.ended if draws_terminations else lists.truncated
            calls += self._drawing(drawn, self.final_images)
            calls += [getattr(self._finals, n).filler(getattr(state, n)) for n in FINAL_PARTS]
        else:
            calls = [sort, bind(take_steps, lists.running, *arguments)]
        if self._restarts:
            calls += self._starting()
        return calls + self._drawing(self.everyone, self.images)

    def _starting(self) -> list[Call]:
        ended = self._lists.ended
        begin = self.mirror.gpu.bind(begin_episodes, ended, self._world, self._state)
        return [*self._queue.calls(ended, self._state), begin]

    def _drawing(self, envs: DeviceArray, images: Any) -> list[Call]:
        host = self._host
        if not host.settings.draws:
            return []
        calls = host.cameras.calls(host.pool, self._state, envs, images)
        if host.labeller:
            calls.append(functools.partial(relabel, host, self._state, envs, images.semantic))
        return calls

    def _list(self, envs: Envs) -> None:
        listed = np.full(len(self.everyone), SKIP, np.int32)
        listed[envs] = envs
        self._lists.ended.fill_from(listed)

    def _take_turn(self, key: tuple, make_calls: Callable[[], list[Call]]) -> None:
        self._queue.refill()
        if self._host.state is not self._bound:  # PointNav's fields have been widened
            self.mirror.download(self._bound.target_routes)
            self._host.state = with_room_for(self._bound, self._host.pool.most_gates)
        self._catch_up()
        self._queue.solve_fields(self._world, self._state)
        self._run(key, make_calls)
        self._queue.end_turn()

    def _run(self, key: tuple, make_calls: Callable[[], list[Call]]) -> None:
        if self._host.labeller:  # a segmenter runs on the host's sampler, so there is no graph
            self._run_with_segmenter(make_calls())
            return
        if key not in self._graphs and (calls := make_calls()):
            self._graphs[key] = self.mirror.gpu.capture(calls)
        if key in self._graphs:
            self._graphs[key]()

    def _run_with_segmenter(self, calls: list[Call]) -> None:
        try:
            for call in calls:
                call()
        except BaseException:
            self.is_running = False
            self._queue.clear()
            raise

    def _catch_up(self) -> None:
        """Copy new scenes to the GPU, and any arrays that the host has replaced."""
        host, mirror = self._host, self.mirror
        if not mirror.follow(host.pool.arenas) and host.state is self._bound:
            return
        pairs = zip(self._bound, host.state, strict=True)
        mirror.forget(*(old for old, new in pairs if old is not new))
        self._graphs.clear()
        self._bound = host.state
        self._world, self._state = mirror.of((host.pool.world, host.state))
        self._queue.resize_fields(host.state.target_routes.shape[1])
        mirror.gpu.release_spare_memory()


@Kernel
def sort_envs(
    env: int, lane: int, state: State, actions: NDArray, out: Lists, wrong_action_out: NDArray
) -> None:
    robot = state.robots[env]
    out.running[env], out.ended[env] = (env, SKIP) if robot.outcome == RUNNING else (SKIP, env)
    out.truncated[env] = env if robot.truncated else SKIP
    if not 0 <= actions[env] < state.rules[0].num_actions:
        wrong_action_out[0] = actions[env]
