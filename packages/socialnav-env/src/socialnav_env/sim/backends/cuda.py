"""Stages on a GPU. The host runs up to two steps ahead, and never learns which envs have ended.

The host's arrays give the layout, and are out of date except within `on_host`. A program is
recorded once, as a CUDA graph unless it calls Python, and again when an array has been replaced.
"""

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from socialnav_env.runtime.device_memory import DeviceArray, borrow
from socialnav_env.runtime.gpu import Call
from socialnav_env.runtime.intrinsics import is_finite
from socialnav_env.runtime.launch import SKIP, Kernel
from socialnav_env.runtime.packing import Packer
from socialnav_env.sim.backends.base import Backend, Lists, Outputs
from socialnav_env.sim.backends.cuda_labelling import relabel
from socialnav_env.sim.backends.episode_queue import EpisodeQueue
from socialnav_env.sim.parts import AnyStage, Stage
from socialnav_env.sim.simulator import Envs, Simulator
from socialnav_env.sim.state import RUNNING, State, with_room_for


class CudaBackend(Backend):
    """With `has_finals`, it has room for each env's outputs from before an autoreset."""

    keeps_images = True

    def __init__(self, simulator: Simulator, has_finals: bool) -> None:
        super().__init__(simulator)
        assert simulator.mirror
        self._mirror = mirror = simulator.mirror
        self.device, count, task = (
            f"cuda:{mirror.gpu.index}",
            len(simulator.all_envs),
            simulator.task,
        )
        self._bound = simulator.state  # the one whose arrays have twins
        self._state, self._everyone = mirror.of((simulator.state, simulator.all_envs))
        mirror.of(task.arrays)
        self._lists = Lists(*(mirror.empty((count,), np.int32) for _ in Lists._fields))
        self.selected = self._lists.ended
        self._wrong_action, self._wrong_action_out = mirror.pinned(1, np.int64)
        self._queue = EpisodeQueue(simulator, mirror)

        # The first of each is for the latest outputs, and any second for the final ones.
        groups = task.senses, task.info, task.results, task.endings
        self._packers = [Packer(mirror, self._everyone, groups) for _ in range(1 + has_finals)]
        self._images = [simulator.cameras.new_images(count) for _ in self._packers]
        for image in self._images[1] if has_finals else ():  # a learner reads rows never drawn
            image.fill_from(np.zeros(image.shape, image.dtype))
        self._in_place = [self._outputs(slot, True) for slot in range(len(self._packers))]
        self._drawn, self._has_finals = self._images[0], False
        self._programs: dict[tuple, tuple[Call, bool]] = {}
        self._recording: list[Call] | None = None

    @property
    def xp(self) -> Any:
        return self._mirror.gpu.xp

    @property
    def active(self) -> DeviceArray:
        return self._everyone

    def atomic(self, loads_scenes: bool) -> contextlib.AbstractContextManager[None]:
        """Nothing is undone. After a program has raised, `is_running` is false."""
        return contextlib.nullcontext()

    @contextlib.contextmanager
    def on_host(self, changes: bool) -> Iterator[None]:
        if self.is_running:
            self._queue.put_back()
            self._mirror.download(*self.simulator.lasting.values())
        yield
        if changes:
            self._catch_up()
            self._mirror.upload(*self.simulator.lasting.values())
            self.is_running = True

    def select(self, envs: Envs) -> None:
        listed = np.full(len(self._everyone), SKIP, np.int32)
        listed[envs] = envs
        self.selected.fill_from(listed)

    def set_actions(self, actions: Any, check: Callable[[Any], Any]) -> None:
        """Actions that are on the GPU are checked there, and a wrong one fails a later step."""
        given, count = borrow(self._mirror.gpu, actions), len(self._everyone)
        wanted = self.simulator.actions
        if given is not None and (given.shape, given.dtype) != (wanted.shape, wanted.dtype):
            each = f"{wanted.shape[1]} values of " if wanted.ndim > 1 else ""
            raise ValueError(
                f"expected {count} actions of {each}{wanted.dtype}, one for each env, not an array "
                f"of shape {given.shape} and type {given.dtype}"
            )
        if wrong := int(self._wrong_action[0]):
            self._mirror.gpu.mark()()  # steps in flight may hold it too
            self._wrong_action[0] = 0
            check(np.full(wanted.shape, np.nan if wanted.ndim > 1 else wrong))
        if given is None or not given.is_contiguous:
            given = check(actions if given is None else given)
        self._mirror.of(wanted).fill_from(given)
        self.simulator.sampler.steps_since_rotation += count

    def execute(self, program: Callable[..., None], *options: Any, takes_episodes: bool) -> None:
        if takes_episodes:
            self._fill_queue()
        run, self._has_finals = self._recorded(program, options)
        run()
        if takes_episodes:
            self._queue.end_turn()

    def prepare(self, program: Callable[..., None], *options: Any) -> None:
        self._recorded(program, options)

    def _recorded(self, program: Callable[..., None], options: tuple) -> tuple[Call, bool]:
        """The program as one call, and whether it collects final outputs."""
        if (program, options) not in self._programs:
            calls = self._recording = []
            had_finals, self._has_finals = self._has_finals, False
            try:
                program(self, *options)
            finally:
                self._recording, has_finals, self._has_finals = None, self._has_finals, had_finals
            if self.simulator.task.calls_python:
                run = functools.partial(self._run_in_turn, calls)
            else:
                run = self._mirror.gpu.capture(calls)  # type: ignore[assignment]
            self._programs[program, options] = run, has_finals
        return self._programs[program, options]

    def _run_in_turn(self, calls: list[Call]) -> None:
        try:
            with self._mirror.gpu.current():
                for call in calls:
                    call()
        except BaseException:
            self.is_running = False
            self._queue.clear()
            raise

    def _emit(self, *calls: Call) -> None:
        if self._recording is not None:
            self._recording += calls
        else:  # a stage in Python is running
            for call in calls:
                call()

    def _fill_queue(self) -> None:
        self._queue.refill()
        if self.simulator.state is not self._bound:  # PointNav's fields have been widened
            self._mirror.download(self._bound.target_routes)
            self.simulator.state = with_room_for(self._bound, self.simulator.pool.most_gates)
        self._catch_up()
        self._queue.solve_fields(self._world, self._state)

    def _catch_up(self) -> None:
        """Copy new scenes to the GPU, and any arrays that the host has replaced."""
        host, mirror = self.simulator, self._mirror
        if not mirror.follow(host.pool.arenas) and host.state is self._bound:
            return
        pairs: Any = zip(self._bound, host.state, strict=True)
        mirror.forget(*(old for old, new in pairs if old is not new))
        self._programs.clear()
        self._bound = host.state
        self._world, self._state = mirror.of((host.pool.world, host.state))
        self._queue.resize_fields(host.state.target_routes.shape[1])
        mirror.gpu.release_spare_memory()

    def outputs(self, in_place: bool = False) -> tuple[Outputs, Outputs | None]:
        """`in_place` gives the same arrays every time."""
        slots = range(1 + self._has_finals)
        found = [self._in_place[slot] if in_place else self._outputs(slot, False) for slot in slots]
        return found[0], found[1] if self._has_finals else None

    def _outputs(self, slot: int, in_place: bool) -> Outputs:
        senses, *others = self._packers[slot].arrays(in_place)
        for name in self.simulator.settings.cameras:
            image = getattr(self._images[slot], name)
            senses[name] = image if in_place else image.clone()
        return Outputs(
            {name: senses[name] for name in self.simulator.task.observation_space}, *others
        )

    def sort(self) -> Lists:
        arguments = self._state, self._lists, self._wrong_action_out
        self._emit(self._mirror.gpu.bind(sort_envs, self._everyone, *arguments))
        return self._lists

    def take_episodes(self, envs: DeviceArray) -> DeviceArray:
        self._emit(*self._queue.calls(envs, self._state))
        return envs

    def run(self, stages: Sequence[AnyStage], envs: DeviceArray) -> None:
        for stage in stages:
            if isinstance(stage, Stage):
                arguments = self._world, self._state, *map(self._resolve, stage.arguments)
                self._emit(self._mirror.gpu.bind(stage.kernel, envs, *arguments))
            else:
                self._emit(functools.partial(self._call, stage, envs, self._drawn))

    def _call(self, stage: Callable[[Any, Any], None], envs: DeviceArray, images: Any) -> None:
        self._drawn = images
        stage(self, envs)

    def _resolve(self, argument: NDArray | str) -> Any:
        if not isinstance(argument, str):
            return self._mirror.of(argument)
        if argument == "scenery":
            return self._mirror.of(self.simulator.pool.ray_scenery)
        if argument in ("tables", "lidar_tables"):
            return self._mirror.of(getattr(self.simulator.pool, argument))
        return self._everyone if argument == "rows" else getattr(self._drawn, argument)

    def draw(self, envs: DeviceArray, is_final: bool) -> None:
        host, self._drawn = self.simulator, self._images[is_final]
        if host.settings.draws:
            self._emit(*host.cameras.calls(host.pool, self._state, envs, self._drawn))

    def relabel(self, envs: DeviceArray) -> None:
        relabel(self.simulator, self._world, self._state, envs, self._drawn.semantic)

    def collect(self, envs: DeviceArray, is_final: bool) -> None:
        self._emit(*self._packers[is_final].calls)
        self._has_finals |= is_final

    def array(self, view: NDArray) -> Any:
        self._mirror.of(view if view.base is None else view.base)
        return self._mirror.gpu.wrap(self._mirror.of(view))

    def mask_of(self, envs: DeviceArray) -> Any:
        return self._mirror.gpu.wrap(envs) != SKIP

    def read_only(self, array: Any) -> Any:
        return array.copy()  # CuPy has no such flag


@Kernel
def sort_envs(env: int, lane: int, state: State, out: Lists, wrong_action_out: NDArray) -> None:
    robot, action = state.robots[env], state.actions[env]
    out.running[env], out.ended[env] = (env, SKIP) if robot.outcome == RUNNING else (SKIP, env)
    out.truncated[env] = env if robot.truncated else SKIP
    if not (state.rules[0].is_continuous or 0 <= action < state.rules[0].num_actions):
        wrong_action_out[0] = action
    for value in state.commands[env]:
        if not is_finite(value):
            wrong_action_out[0] = 1
