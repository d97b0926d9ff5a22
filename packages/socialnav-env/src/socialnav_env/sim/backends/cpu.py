"""Stages on the CPU's threads. The host knows which envs have ended, so it works on those alone."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from socialnav_env.runtime.launch import run_in_chunks
from socialnav_env.runtime.precompiling import precompile
from socialnav_env.sim.backends.base import Arrays, Backend, Lists, Outputs
from socialnav_env.sim.backends.rollback import Rollback
from socialnav_env.sim.cameras import Cameras
from socialnav_env.sim.parts import AnyStage, Stage
from socialnav_env.sim.pool import ScenePool
from socialnav_env.sim.settings import SMALL_CROWD
from socialnav_env.sim.simulator import Envs, Simulator
from socialnav_env.sim.state import RUNNING, State

WALKERS_PER_THREAD = 256  # any fewer take a default step sooner than a thread wakes
CHUNKS_PER_THREAD = 2  # each chunk takes Python's lock once for each stage
NO_ENVS = np.zeros(0, np.int32)
_NOTHING = contextlib.nullcontext()


def indices_of(mask: NDArray[np.bool_]) -> Envs:
    return mask.nonzero()[0].astype(np.int32)


def arguments_of(stage: Stage, pool: ScenePool, state: State, named: dict[str, Any]) -> tuple:
    """All that its kernel takes. A name that is not in `named` is the pool's attribute."""
    own = stage.arguments
    if stage.has_names:
        own = tuple(
            [
                (named[x] if x in named else getattr(pool, x)) if isinstance(x, str) else x
                for x in own
            ]
        )
    return pool.world, state, *own


def bind_stages(
    stages: Sequence[Stage], pool: ScenePool, state: State, rows: Any = None, images: Any = None
) -> Callable[[Envs, int], None]:
    """A function that runs them in turn, for some envs on one lane."""
    named, calls = {"rows": rows, **(images or {})}, []
    for stage in stages:
        arguments = arguments_of(stage, pool, state, named)
        calls.append((stage.kernel.entry_for(arguments), arguments))

    def work(envs: Envs, lane: int) -> None:
        for entry, arguments in calls:
            entry(envs, lane, arguments)

    return work


class CpuBackend(Backend):
    """With `expects_masks`, it keeps images after an ending, for the masked reset that follows."""

    device = "cpu"

    def __init__(self, simulator: Simulator, expects_masks: bool) -> None:
        super().__init__(simulator)
        self._expects_masks, self.keeps_images = expects_masks, False
        self._rows = simulator.all_envs.copy()
        self._images: Arrays = {}
        self._kept: Arrays = {}
        self._collected: list[Any] = [None, None]
        self._rollback: Rollback | None = None
        if not simulator.is_on_gpu:
            self._precompile()

    def _precompile(self) -> None:
        """Other cores compile the slow kernels, while this one compiles what builds scenes."""
        simulator, jobs = self.simulator, []
        shared = simulator.pool, simulator.state
        if simulator.settings.draws and isinstance(simulator.cameras, Cameras):
            jobs.append(simulator.cameras.job(*shared))
        for stage in simulator.task.step:
            if isinstance(stage, Stage) and stage.kernel.is_slow:
                jobs.append((stage.kernel, arguments_of(stage, *shared, {})))
        precompile(jobs)

    @property
    def xp(self) -> Any:
        return np

    @property
    def active(self) -> Envs:
        return self.simulator.active

    def atomic(self, loads_scenes: bool) -> contextlib.AbstractContextManager[None]:
        """A step or a reset that raises is undone."""
        settings = self.simulator.settings
        may_raise = self.simulator.task.calls_python or settings.renderer != "builtin"
        may_refuse = settings.scenes or settings.people_density or settings.num_people > SMALL_CROWD
        return self._undone_on_error() if may_raise or (loads_scenes and may_refuse) else _NOTHING

    @contextlib.contextmanager
    def _undone_on_error(self) -> Iterator[None]:
        self._rollback, was_running = Rollback(self.simulator), self.is_running
        try:
            yield
        except BaseException:
            self._rollback.restore()
            self.is_running = was_running
            raise
        finally:
            self._rollback = None

    @contextlib.contextmanager
    def on_host(self, changes: bool) -> Iterator[None]:
        yield
        self.is_running |= changes

    def select(self, envs: Envs) -> None:
        self.selected = envs
        if self._rollback:
            self._rollback.keep_goals(envs)

    def set_actions(self, actions: Any, check: Callable[[Any], Any]) -> None:
        self.simulator.actions[:] = check(actions)

    def execute(self, program: Callable[..., None], *options: Any, takes_episodes: bool) -> None:
        self._collected = [None, None]
        program(self, *options)

    def outputs(self, in_place: bool = False) -> tuple[Outputs, Outputs | None]:
        """The final observations have rows only for the envs that ended."""
        (latest, final), self._collected = self._collected, [None, None]
        return latest, final

    def sort(self) -> Lists:
        robots, active = self.simulator.state.robots, self.active
        outcomes = robots["outcome"]
        if not np.count_nonzero(outcomes):
            return Lists(active, NO_ENVS, NO_ENVS)
        ended = indices_of(outcomes != RUNNING)
        return Lists(active[outcomes[active] == RUNNING], ended, ended[robots["truncated"][ended]])

    def take_episodes(self, envs: Envs) -> Envs:
        if not len(envs):
            return envs
        if self._rollback:
            self._rollback.keep_goals(envs)
        return self.simulator.assign(envs)

    def run(self, stages: Sequence[AnyStage], envs: Envs) -> None:
        """Kernels that follow each other share one start of the threads."""
        if not len(envs):
            return
        kernels: list[Stage] = []
        for stage in stages:
            if isinstance(stage, Stage):
                kernels.append(stage)
            else:
                self._launch(kernels, envs)
                stage(self, envs)
                kernels = []
        self._launch(kernels, envs)

    def _launch(self, stages: Sequence[Stage], envs: Envs) -> None:
        simulator = self.simulator
        work = bind_stages(stages, simulator.pool, simulator.state, self._rows, self._images)
        cost = sum(stage.cost for stage in stages)
        walkers = len(envs) * (1 + simulator.state.people.shape[1])
        lanes = min(simulator.lanes, int(walkers * cost) // WALKERS_PER_THREAD)
        run_in_chunks(work, envs, lanes, CHUNKS_PER_THREAD)

    def advance(self, envs: Envs) -> None:
        self.simulator.sampler.steps_since_rotation += len(envs)
        super().advance(envs)

    def draw(self, envs: Envs, is_final: bool) -> None:
        if self.simulator.settings.draws:
            self._images = self.simulator.draw(envs)
            self._rows[envs] = self.simulator.all_envs[: len(envs)]

    def relabel(self, envs: Envs) -> None:
        simulator = self.simulator
        assert simulator.labeller
        simulator.labeller.relabel(simulator.pool, simulator.state, envs, self._images["semantic"])

    def collect(self, envs: Envs, is_final: bool) -> None:
        task, (drawn, self._images) = self.simulator.task, (self._images, {})
        images = {name: drawn[name] for name in self.simulator.settings.cameras}
        has_endings = bool(np.count_nonzero(task.endings["outcome"]))
        if is_final:
            found = images | {name: values[envs] for name, values in task.senses.items()}
        else:
            images = self._for_every_env(images, envs)
            self.keeps_images = (self._expects_masks and has_endings) or not images
            self._kept = _copies(images) if self.keeps_images else {}
            found = images | _copies(task.senses)
        observations = {name: found[name] for name in task.observation_space.spaces}
        endings = _copies(task.endings) if has_endings else {}
        outputs = Outputs(observations, _copies(task.info), _copies(task.results), endings)
        self._collected[is_final] = outputs

    def _for_every_env(self, images: Arrays, envs: Envs) -> Arrays:
        """Envs that were not drawn have the images that were kept, or else zeros."""
        if (count := len(self._rows)) == len(envs):
            return images
        whole = self._kept or {
            k: np.zeros((count, *v.shape[1:]), v.dtype) for k, v in images.items()
        }
        for name, rows in images.items():
            whole[name][envs] = rows
        return whole

    def array(self, view: NDArray) -> NDArray:
        return view

    def mask_of(self, envs: Envs) -> NDArray[np.bool_] | None:
        if len(envs) == len(self._rows):
            return None
        mask = np.zeros(len(self._rows), bool)
        mask[envs] = True
        return mask

    def read_only(self, array: NDArray) -> NDArray:
        array.flags.writeable = False
        return array


def _copies(views: Arrays) -> Arrays:
    return {name: view.copy() for name, view in views.items()}
