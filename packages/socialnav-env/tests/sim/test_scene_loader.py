"""Houses from the disk, or from a worker process, are those that are built in place."""

import copy
import os
import signal
from concurrent.futures import wait

import gymnasium as gym
import numba
import numpy as np

import socialnav_env  # noqa: F401
from socialnav_env.scenes.scene import SceneNeeds, generate_scene
from socialnav_env.sim import scene_loader


def test_a_cached_house_is_the_one_that_is_built(tmp_path, monkeypatch):
    monkeypatch.setenv("SOCIALNAV_CACHE", str(tmp_path))
    for categories, radius in ((["bed"], 0.18), (["bed"], 0.18), (["bed"], 0.3), (["shower"], 0.3)):
        arguments = "house", 7, categories, SceneNeeds(radius, 0.88)
        built, cached = generate_scene(*arguments, False), generate_scene(*arguments, True)
        assert (cached.objects, cached.rooms) == (built.objects, built.rooms)
        assert cached.mesh.textures is built.mesh.textures
        for name in ("mesh", "navmesh", "people_navmesh"):
            for key, wanted in vars(getattr(built, name)).items():
                found = getattr(getattr(cached, name), key)
                np.testing.assert_equal(found, wanted)
                assert key == "textures" or numba.typeof(found) == numba.typeof(wanted)
    assert len([*tmp_path.glob("data/*.npz")]) == 2 + 5  # houses, and navmeshes


def test_a_worker_changes_nothing_even_if_it_is_killed(monkeypatch):
    monkeypatch.setattr(scene_loader, "HOUSES_BEFORE_WORKERS", 0)
    monkeypatch.setattr(scene_loader, "is_worker", lambda: False)
    arguments = {"resolution": 16, "open_scenes": 1, "scene_steps": 4, "max_steps": 1}
    plain, helped = (
        gym.make_vec("SocialObjectNav-v0", 16, num_threads=n, render_mode="rgb_array", **arguments)
        for n in (1, 2)
    )
    loader, built = helped.batch.simulator.pool.loader, []
    np.testing.assert_equal(plain.reset(seed=0), helped.reset(seed=0))
    copy.deepcopy(helped).close()
    wait(loader._pending.values())
    load_here = loader._load_here
    monkeypatch.setattr(loader, "_load_here", lambda scene: built.append(scene) or load_here(scene))

    def compare(steps):
        for _ in range(steps):
            np.testing.assert_equal(plain.step([1] * 16), helped.step([1] * 16))
        np.testing.assert_equal(plain.batch.render(0), helped.batch.render(0))

    compare(4)
    assert not built
    for pid in [*loader._workers._processes]:
        os.kill(pid, signal.SIGKILL)
    compare(12)
    assert built
    helped.close()
