"""Loads a scene and derives all that the pool keeps of it, ahead of time where that pays."""

import itertools
import math
import os
from collections.abc import Iterable
from concurrent.futures import BrokenExecutor, Future
from dataclasses import replace
from typing import Any, NamedTuple

from numpy.typing import NDArray

from socialnav_env.episodes.dataset import Dataset, LoadedScene
from socialnav_env.render.models import Model
from socialnav_env.render.ray_tree import build_ray_tree
from socialnav_env.runtime.launch import available_cores, is_worker
from socialnav_env.scenes.navigation.geodesic import DistanceFields
from socialnav_env.scenes.textures import texture_library
from socialnav_env.sim.datasets import count_rows, open_dataset
from socialnav_env.sim.given_scenarios import GivenScenarios
from socialnav_env.sim.lidar_planes import cut_scene
from socialnav_env.sim.people.tables import prepare_for_people, require_room
from socialnav_env.sim.settings import Settings

# The most worker processes, and the scenes that each works ahead on. A scan can take gigabytes.
FOR_HOUSES, FOR_FILES = (6, 4), (2, 1)
CORES_PER_WORKER = 8  # on the CPU
FEW_HOUSES = 1000  # on the CPU, a split of no more is not worth starting a process for
HOUSES_BEFORE_WORKERS = 48  # on the CPU; building these takes as long as starting a process

_in_worker: "SceneLoader"


class PreparedScene(NamedTuple):
    loaded: LoadedScene  # without its model
    model: Model | None
    all_fields: list[DistanceFields]  # the robot's, then the people's if there are any
    tables: dict[str, NDArray]  # the fields of PeopleTables and of LidarTables, as far as needed


def with_ray_tree(model: Model) -> Model:
    return model._replace(ray_tree=build_ray_tree(model.packets))


class SceneLoader:
    """Worker processes prefetch for a GPU, and training houses for a CPU. Results are the same."""

    def __init__(
        self, dataset: Dataset, settings: Settings, is_shown: bool, has_sight: bool
    ) -> None:
        self._dataset, self._settings = dataset, settings
        self._is_shown, self._has_sight = is_shown, has_sight
        self.given = GivenScenarios(dataset, settings, is_shown, has_sight)
        most, each = FOR_FILES if settings.scenes else FOR_HOUSES
        cores = settings.num_threads or available_cores()
        if settings.uses_gpu:
            self._processes = min(most, cores - 1)
        elif settings.scenes or is_worker() or dataset.scene_count <= FEW_HOUSES:
            self._processes = 0
        else:
            self._processes = min(most, cores - 1, math.ceil(cores / CORES_PER_WORKER))
        self._loads_before_workers = 0 if settings.uses_gpu else HOUSES_BEFORE_WORKERS
        self._ahead = self._processes * each if dataset.scene_count > 1 else 0
        self._workers: Any = None
        self._owner = os.getpid()
        self._is_warm = settings.uses_gpu  # a CPU builds for itself while its worker starts
        self._pending: dict[int, Future[PreparedScene]] = {}

    def __getstate__(self) -> dict[str, Any]:
        """A copy starts its own workers."""
        return vars(self) | {"_workers": None, "_pending": {}}

    def load(self, scene: int) -> PreparedScene:
        self._forget_inherited_workers()
        self._loads_before_workers -= 1
        future = self._pending.pop(scene, None)
        self._is_warm |= bool(future and future.done())
        if future is None or not self._is_warm or future.cancel():
            return self._load_here(scene)
        try:
            prepared = future.result()
        except BrokenExecutor:  # as after Ctrl-C, which reaches the workers too
            self.close()
            return self._load_here(scene)
        return prepared if self._settings.scenes else _with_textures(prepared, texture_library())

    def prefetch(self, scenes: Iterable[int]) -> None:
        """Start on the first few of these, and drop any others."""
        if self._loads_before_workers > 0:
            return
        self._forget_inherited_workers()
        wanted = [*itertools.islice(scenes, self._ahead)]
        for scene in set(self._pending) - set(wanted):
            self._pending.pop(scene).cancel()
        for scene in wanted:
            if scene not in self._pending:
                try:
                    self._pending[scene] = self._start_workers().submit(_load_in_worker, scene)
                except BrokenExecutor:
                    return self.close()

    def _forget_inherited_workers(self) -> None:
        """A forked child cannot reach its parent's."""
        if self._owner != os.getpid():
            self._owner, self._workers, self._pending = os.getpid(), None, {}
            if is_worker():
                self._ahead = 0

    def close(self) -> None:
        self._forget_inherited_workers()
        workers, self._workers, self._pending = self._workers, None, {}
        if workers:
            workers.shutdown(kill_workers=True)

    def _start_workers(self) -> Any:
        if self._workers is None:
            # Unlike `multiprocessing`, loky neither forks CUDA nor runs the user's script again.
            from loky import ProcessPoolExecutor

            self._workers = ProcessPoolExecutor(
                self._processes,
                initializer=_open_in_worker,
                initargs=(self._settings, self._is_shown, self._has_sight),
                env={"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
            )
        return self._workers

    def _load_here(self, scene: int) -> PreparedScene:
        dataset, settings = self._dataset, self._settings
        tables: dict[str, NDArray] = {}
        is_given = scene in self.given
        loaded = (self.given if is_given else dataset).load(scene)
        is_builtin, all_fields = settings.renderer == "builtin", [loaded.fields]
        model = loaded.model if (settings.draws and is_builtin) or self._has_sight else None
        if model and settings.uses_gpu:
            model = with_ray_tree(model)
        if settings.has_people:
            is_scripted = (
                loaded.rows[0]["is_scripted"].all() if is_given else dataset.is_all_scripted
            )
            if not is_scripted:
                require_room(loaded, settings, count_rows(settings, dataset))
            people_fields, for_people = prepare_for_people(loaded, settings)
            tables |= for_people._asdict()
            all_fields.append(people_fields)
        if "lidar" in settings.sensors:
            tables |= cut_scene(loaded, settings)._asdict()
        # The viewer draws plans from meshes, and habitat-sim is handed generated ones.
        keeps_mesh = (self._is_shown and not settings.uses_gpu) or not is_builtin
        kept = loaded.scene if keeps_mesh else replace(loaded.scene, mesh=None)
        return PreparedScene(replace(loaded, scene=kept, model=None), model, all_fields, tables)


def _open_in_worker(settings: Settings, is_shown: bool, has_sight: bool) -> None:
    global _in_worker
    dataset = open_dataset(settings, is_shown, has_sight)
    _in_worker = SceneLoader(dataset, settings, is_shown, has_sight)


def _load_in_worker(scene: int) -> PreparedScene:
    prepared = _in_worker._load_here(scene)
    return prepared if _in_worker._settings.scenes else _with_textures(prepared, ())


def _with_textures(prepared: PreparedScene, textures: tuple) -> PreparedScene:
    """All houses share one set, so it is not sent between processes."""
    loaded, model, mesh = prepared.loaded, prepared.model, prepared.loaded.scene.mesh
    scene = replace(loaded.scene, mesh=mesh and replace(mesh, textures=textures))
    model = model and model._replace(textures=textures)
    return prepared._replace(loaded=replace(loaded, scene=scene), model=model)
