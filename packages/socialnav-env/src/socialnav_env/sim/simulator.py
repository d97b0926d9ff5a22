"""A batch of envs: the state, the scenes that it lives in, and the kernels that move it."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from socialnav_env.episodes.dataset import EPISODE, LoadedScene
from socialnav_env.runtime.device_memory import Mirror
from socialnav_env.runtime.gpu import open_gpu
from socialnav_env.runtime.launch import available_cores
from socialnav_env.scenes.formats.habitat_sim.process import habitat_python
from socialnav_env.sim.cameras import Cameras
from socialnav_env.sim.crowd_models import find_crowd_model, steer
from socialnav_env.sim.datasets import open_dataset
from socialnav_env.sim.labelling import Labeller, Segmenter
from socialnav_env.sim.pool import ScenePool
from socialnav_env.sim.ray_cameras import RayCameras
from socialnav_env.sim.sampler import EpisodeSampler
from socialnav_env.sim.settings import Settings
from socialnav_env.sim.stages import (
    AFTER_STEERING,
    BEFORE_STEERING,
    WHOLE_STEP,
    begin_episodes,
    solve_goals,
    take_steps,
)
from socialnav_env.sim.state import STOP, new_state, with_room_for

MAX_ENVS = 2**16
MAX_BATCH_PIXELS = 2**31
MAX_BATCH_STEPS = 2**27  # each env has room for a voxel at every step of its episode
WALKERS_PER_THREAD = 256  # any fewer are moved sooner than a thread wakes

Envs = NDArray[np.int32]  # indices into the batch


class Simulator:
    def __init__(
        self, settings: Settings, num_envs: int, is_shown: bool = False, has_sight: bool = False
    ) -> None:
        """Whatever the sensors, `is_shown` keeps textures resident, and `has_sight` any meshes."""
        height, width = settings.resolution
        pixels = height * width if settings.draws else 1
        most = min(MAX_ENVS, MAX_BATCH_PIXELS // pixels, MAX_BATCH_STEPS // settings.max_steps)
        if not isinstance(num_envs, int | np.integer) or not 1 <= num_envs <= most:
            raise ValueError(
                f"num_envs={num_envs!r} is not accepted; at this resolution and max_steps give "
                f"1 to {most:,}"
            )
        # Freeing one large block makes glibc keep, not return, that of each batch and minibatch.
        np.empty(30 * 2**20, np.uint8)
        self.settings = settings
        self.all_envs: Envs = np.arange(num_envs, dtype=np.int32)
        self.lanes = min(settings.num_threads or available_cores(), num_envs)
        if settings.renderer == "habitat":
            habitat_python()
        self.mirror = Mirror(open_gpu(settings.device)) if settings.uses_gpu else None
        self._crowd_model = find_crowd_model(settings)
        self._is_shown, self._has_sight = is_shown, has_sight
        self._open_scenes()
        self.contents = self.dataset.contents(self.sampler.scene_count)
        self.labeller: Labeller | None = None
        self.state = new_state(settings, num_envs, self.lanes)
        self.cameras = self.new_cameras(settings.resolution, settings.sensors, self.lanes)

    def _open_scenes(self) -> None:
        settings, wishes = self.settings, (self._is_shown, self._has_sight)
        self.dataset = open_dataset(settings, *wishes)
        self.pool = ScenePool(self.dataset, settings, *wishes)
        self.sampler = EpisodeSampler(self.dataset, self.pool, settings, len(self.all_envs))

    def predict_labels(self, segmenter: Segmenter) -> None:
        if len(self.pool):
            raise ValueError("a segmenter must be added before the first reset")
        self.labeller, self._is_shown = Labeller(self, segmenter), True
        self._open_scenes()  # now with textures

    @property
    def calls_out(self) -> bool:
        """Whether a step runs code other than our kernels, which may raise."""
        return bool(self._crowd_model or self.labeller or self.settings.renderer != "builtin")

    def close(self) -> None:
        self.pool.loader.close()
        self.cameras.close()
        if self.labeller:
            self.labeller.cameras.close()

    def new_cameras(
        self,
        size: tuple[int, int],
        sensors: tuple[str, ...],
        lanes: int,
        settings: Settings | None = None,
    ) -> Any:
        settings = settings or self.settings
        if self.mirror:
            return RayCameras(settings, size, sensors, len(self.all_envs), self.mirror)
        if settings.renderer == "builtin":
            return Cameras(settings, size, sensors, lanes)
        from socialnav_env.sim.habitat_cameras import HabitatCameras

        return HabitatCameras(settings, size, sensors, settings.require_in_view)

    def scene_of(self, env: int) -> LoadedScene:
        return self.pool.fetch(int(self.state.robots["episode"]["scene"][env]))[1]

    def look_up(self, indices: NDArray) -> NDArray:
        """The EPISODE records with these indices in the split."""
        episodes, scenes = np.zeros(len(indices), EPISODE), self.dataset.scenes_of(indices)
        for scene in np.unique(scenes).tolist():
            loaded = self.pool.fetch(scene)[1]
            episodes[scenes == scene] = self.dataset.episodes(loaded, indices[scenes == scene])
        return episodes

    def begin(self, envs: Envs, episodes: NDArray | None = None) -> None:
        """Start playable episodes in some envs; by default, the sampler's next."""
        episodes = self.sampler.sample(len(envs)) if episodes is None else episodes
        self.state.robots["episode"][envs] = episodes
        self.state.robots["slot"][envs] = self.make_resident(episodes)
        if self.settings.goal == "point":
            solve_goals.on_cpu(envs, self.lanes, self.pool.world, self.state)
        begin_episodes.on_cpu(envs, self.lanes_for(envs), self.pool.world, self.state)

    def make_resident(self, episodes: NDArray, queued: Iterable[int] = ()) -> NDArray:
        """The slot of each episode's scene.

        Scenes may leave the pool, except those that are running, scheduled or `queued`.
        """
        scenes, which = np.unique(episodes["scene"], return_inverse=True)
        slots = np.array([self.pool.fetch(scene)[0] for scene in scenes.tolist()])[which]
        if self.pool.has_grown:
            running = self.state.robots["episode"]["scene"].tolist()
            self.pool.trim({*running, *queued, *scenes.tolist(), *self.sampler.scenes_in_use})
        if self.settings.goal == "point":
            self.state = with_room_for(self.state, self.pool.most_gates)
        return slots

    def step(self, envs: Envs, actions: NDArray[np.int64]) -> None:
        """Step some envs, whose episodes must be running. `actions` covers the whole batch."""
        self.sampler.steps_since_rotation += len(envs)
        arguments = envs, self.lanes_for(envs), self.pool.world, self.state, actions
        if self._crowd_model is None:
            take_steps.on_cpu(*arguments, WHOLE_STEP)
            return
        take_steps.on_cpu(*arguments, BEFORE_STEERING)
        if self.settings.num_people and len(moving := envs[actions[envs] != STOP]):
            steer(self._crowd_model, self.settings, self.state, moving)
        take_steps.on_cpu(*arguments, AFTER_STEERING)

    def draw(self, envs: Envs) -> dict[str, NDArray]:
        images = self.cameras.draw(self.pool, self.state, envs) if self.settings.draws else {}
        if self.labeller:
            self.labeller.relabel(envs, images["semantic"])
        return images

    def lanes_for(self, envs: Envs) -> int:
        return min(self.lanes, len(envs) * (1 + self.settings.num_people) // WALKERS_PER_THREAD)
