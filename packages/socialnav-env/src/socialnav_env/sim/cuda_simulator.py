"""A `Simulator`'s twin on a GPU.

The host's arrays give the layout, and are out of date except within `on_host`. The host still
loads scenes and deals episodes, but for `REFILL_STEPS` steps at a time.
"""

import contextlib
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from socialnav_env.render.canvas import Frames, image_of, new_frames
from socialnav_env.runtime.cuda import DeviceArray, Mirror
from socialnav_env.sim.cameras import Cameras, count_goal_pixels, draw_frames
from socialnav_env.sim.restarts import TICKET, Restarts, deal_episodes, sort_envs
from socialnav_env.sim.simulator import Simulator
from socialnav_env.sim.stages import WHOLE_STEP, begin_episodes, take_steps
from socialnav_env.sim.state import LASTING, new_state, with_room_for

REFILL_STEPS = 32
PATCH_SIDE = 16
DRAWING_LANES = 32_768  # about as many threads as an H100 holds at the renderer's size


class CudaSimulator:
    def __init__(self, host: Simulator, keeps_final_frames: bool) -> None:
        self._host, self.mirror = host, Mirror()
        settings, envs = host.settings, len(host.all_envs)
        host.state = new_state(settings, envs, envs)  # scratch for a lane an env
        # Each env as it was before its restart. Its other parts are as small as they can be.
        self.finals = new_state(replace(settings, max_steps=1), envs, 1)
        self._restarts = Restarts(
            np.zeros(envs, np.int32),
            np.zeros(envs, np.int32),
            np.zeros(REFILL_STEPS * envs, TICKET),
            np.zeros(REFILL_STEPS + 1, np.int64),
            np.zeros(1, np.int64),
        )
        self.wrong_action = 0  # one that a refill has found; the caller clears it
        self._steps: int | None = None  # since the queue was filled; None while it is not
        self._growing: list[NDArray] = []  # arrays that the host replaces when they are too small

        size = settings.resolution
        patches = Cameras(settings, size, (), 0, PATCH_SIDE).patches
        self._lanes = min(DRAWING_LANES, envs * patches) if settings.draws else 0
        self._cameras = Cameras(settings, size, settings.sensors, self._lanes, PATCH_SIDE)
        self._jobs = np.arange(envs * patches * settings.draws, dtype=np.int32)
        self._counts = np.zeros((envs, patches), np.int32)
        self.frames = new_frames(envs, *size, settings.sensors)
        self.final_frames = new_frames(envs * keeps_final_frames, *size, settings.sensors)
        self.mirror.reserve(*self._cameras.canvas, *self.frames, *self.final_frames)

    def images(self, frames: Frames) -> dict[str, NDArray]:
        settings = self._host.settings
        return {name: image_of(frames, name, *settings.resolution) for name in settings.sensors}

    @contextlib.contextmanager
    def on_host(self) -> Iterator[None]:
        """Bring the host's state up to date, let it be changed, then take it over and draw it."""
        was_running = self._steps is not None
        if was_running:
            self._return_tickets()
            self.mirror.download(*self._lasting)
        try:
            yield
            was_running = True
        finally:
            if was_running:
                self._deal_ahead(has_state=False)
                self.mirror.upload(*self._lasting)
                self._draw(self._everyone, self.frames)

    @property
    def _lasting(self) -> list[NDArray]:
        return [getattr(self._host.state, name) for name in LASTING]

    def step(self, actions: DeviceArray, restarts: str | None) -> None:
        """`restarts` begins new episodes in envs that had ended "before" the step, or "after"."""
        if self._steps == REFILL_STEPS:
            self._return_tickets()
            self._deal_ahead(has_state=True)
        everyone, lanes, lists = self._everyone, len(self._everyone), self._lists
        world, state, step = self._world, self._state, self._steps or 0
        if restarts == "after":
            take_steps.on_cuda(everyone, lanes, world, state, actions, WHOLE_STEP)
        sort_envs.on_cuda(everyone, lanes, state, actions, lists)
        if restarts == "after":
            self._draw(lists.ended, self.final_frames)
        else:
            take_steps.on_cuda(lists.running, lanes, world, state, actions, WHOLE_STEP)
        if restarts:
            deal_episodes.on_cuda(everyone, lanes, step, lists, state, self._finals)
            begin_episodes.on_cuda(lists.ended, lanes, world, state)
        self._steps = step + 1
        self._draw(everyone, self.frames)

    def _draw(self, envs: DeviceArray, frames: Frames) -> None:
        if self._lanes:
            jobs, counts, images = self.mirror.of((self._jobs, self._counts, frames))
            draw_frames.on_cuda(jobs, self._lanes, envs, *self._sights, counts, images)
            lens, robots = self._sights[:2]
            count_goal_pixels.on_cuda(self._everyone, len(envs), envs, lens, counts, robots)

    def _return_tickets(self) -> None:
        """Learn which episodes are running, and give the schedule back those not begun."""
        host, restarts, steps = self._host, self._restarts, self._steps or 0
        self.mirror.download(host.state.robots, restarts.taken, restarts.wrong_action)
        host.schedule.put_back(restarts.queue["episode"][restarts.taken[steps] :])
        host.schedule.steps_since_rotation += steps * len(host.all_envs)
        self._steps = None

    def _deal_ahead(self, has_state: bool) -> None:
        host, restarts, mirror, before = self._host, self._restarts, self.mirror, self._host.state
        restarts.queue["episode"] = host.schedule.deal(len(restarts.queue))
        restarts.queue["slot"] = host.make_resident(restarts.queue["episode"])
        if has_state and host.state is not before:  # PointNav's fields have been widened
            mirror.download(before.target_routes)
            host.state = with_room_for(before, host.pool.most_gates)
        self.wrong_action = self.wrong_action or int(restarts.wrong_action[0])
        restarts.taken[:] = restarts.wrong_action[:] = self._steps = 0
        mirror.upload(restarts.queue, restarts.taken, restarts.wrong_action)

        arrays = [*(arena.array for arena in host.pool.arenas), *host.state]
        outgrown = zip(self._growing, arrays, strict=False)
        mirror.forget(*(old for old, new in outgrown if old is not new))
        self._growing = arrays
        for arena in host.pool.arenas:
            mirror.catch_up(arena)
        sights = self._cameras.arguments(host.pool, host.state, host.all_envs)
        self._everyone, *self._sights = mirror.of(sights)
        self._world, self._state = mirror.of((host.pool.world, host.state))
        self._lists, self._finals = mirror.of((restarts, self.finals))
