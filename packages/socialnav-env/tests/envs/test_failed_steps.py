"""A step or a reset that raises leaves the envs as they were."""

import shutil

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence

from socialnav_env import PredictedLabels
from socialnav_env.sim.cameras import Cameras


class Fuse:
    """Raises once, on its `left`-th call."""

    left = -1

    def check(self):
        self.left -= 1
        if self.left == 0:
            raise ConnectionError("blown")


def with_crowd(make, fuse, monkeypatch):
    return make(crowd=lambda crowd: fuse.check() or crowd.wishes)


def with_segmenter(make, fuse, monkeypatch):
    return PredictedLabels(make(), lambda rgb, depth, size: fuse.check() or rgb[..., :1] % 9)


def with_habitat(make, fuse, monkeypatch):
    """Our own cameras stand in for habitat-sim's."""

    class Failing(Cameras):
        def __init__(self, settings, size, sensors):
            super().__init__(settings, size, sensors, 1)

        def draw(self, pool, state, envs):
            fuse.check()
            return {"semantic": np.zeros((len(envs), 4, 4, 1), np.uint8)}

    monkeypatch.setattr("socialnav_env.sim.simulator.habitat_python", lambda: None)
    monkeypatch.setattr("socialnav_env.sim.habitat_cameras.HabitatCameras", Failing)
    return make(renderer="habitat")


@pytest.mark.parametrize("prepare", [with_crowd, with_segmenter, with_habitat])
@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_a_step_that_raised_can_be_taken_again(prepare, mode, monkeypatch):
    def make(**more):
        options = {
            "resolution": 4,
            "sensors": ["semantic"],
            "max_steps": 4,
            "exploration_voxel": 0.3,
        }
        options |= {"open_scenes": 1, "scene_steps": 9, "num_scenes": 3, "autoreset_mode": mode}
        return gym.make_vec("SocialPointNav-v0", 3, **options, **more)

    fuse, failures = Fuse(), 0
    steady, shaky = prepare(make, Fuse(), monkeypatch), prepare(make, fuse, monkeypatch)
    np.testing.assert_equal(steady.reset(seed=0), shaky.reset(seed=0))
    for turn, actions in enumerate(np.random.default_rng(0).integers(0, 3, (40, 3))):
        fuse.left = 1 + turn % 2  # the second call of a step comes after the autoreset
        try:
            found = shaky.step(actions)
        except ConnectionError:
            found, failures = shaky.step(actions), failures + 1
        assert data_equivalence(found, steady.step(actions), exact=True)
    assert failures >= 15


def test_a_single_env_does_not_move_either(monkeypatch):
    def make(**more):
        return gym.make("SocialPointNav-v0", resolution=4, sensors=["semantic"], **more)

    env = with_habitat(make, fuse := Fuse(), monkeypatch)
    env.reset(options={"episode": 3})
    for attempt in (lambda: env.step(2), lambda: env.reset(options={"episode": 4})):
        fuse.left = 1
        with pytest.raises(ConnectionError):
            attempt()
    seen, *_, info = env.step(2)
    assert (info["episode_index"], seen["compass"][0]) == (3, pytest.approx(np.pi / 6))


def test_a_scene_that_fails_to_load_loses_no_result(maple, tmp_path):
    for name in "ab":
        shutil.copy(
            maple["scenes"] / "mp3d/maple/maple.objectnav.navmesh", tmp_path / f"{name}.navmesh"
        )
    options = {"scenes": tmp_path, "sensors": (), "split": "val", "autoreset_mode": "SameStep"}
    envs = gym.make_vec("PointNav-v0", 1, **options)
    first = envs.reset(seed=0)[1]["episode_index"][0]
    other = tmp_path / f"{'ba'[first // 100]}.navmesh"
    whole = other.read_bytes()
    other.write_bytes(whole[:50])
    last = [envs.step([0])[4] for _ in range(99)][-1]["episode_index"]
    with pytest.raises(ValueError, match=other.name):
        envs.step([0])
    other.write_bytes(whole)
    assert envs.step([0])[4]["final_info"]["episode_index"] == last
