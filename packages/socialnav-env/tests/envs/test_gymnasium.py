"""The environments through Gymnasium's interfaces."""

import copy
import dataclasses
import functools
import pickle
import re
import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AsyncVectorEnv, AutoresetMode
from lidar_peer import random_commands
from workload import random_actions

from socialnav_env import ENVIRONMENTS, METRICS, Action
from socialnav_env.sim.setting_fields import SENSORS

ENV_ID = "SocialObjectNav-v0"
STOP_FIRST = [Action.STOP, Action.LEFT]


def pair(mode):
    envs = gym.make_vec(ENV_ID, 2, resolution=16, autoreset_mode=mode)
    assert envs.metadata["autoreset_mode"] == mode
    return envs, *envs.reset(seed=0)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("env_id", ENVIRONMENTS)
def test_the_env_checker_passes(env_id):
    check_env(gym.make(env_id, resolution=32).unwrapped)


@pytest.mark.parametrize("env_id", ENVIRONMENTS)
@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
def test_random_play_stays_in_the_spaces_and_finite(env_id, mode):
    arguments = {"resolution": (9, 14), "sensors": SENSORS, "proximity_sensors": True}
    arguments["noise"] = "realistic" if mode == AutoresetMode.SAME_STEP else "none"
    envs = gym.make_vec(env_id, 16, autoreset_mode=mode, max_steps=60, open_scenes=3, **arguments)
    envs.reset(seed=0)
    rng = np.random.default_rng(0)
    for _ in range(200):
        draw = random_commands if envs.settings.is_continuous else random_actions
        seen, rewards, _, _, info = envs.step(draw(rng, (16,)))
        assert seen in envs.observation_space
        assert info["people"].shape == (16, ENVIRONMENTS[env_id]["num_people"], 3)
        numbers = [
            rewards,
            *(v for v in info.get("final_info", info).values() if v.dtype != object),
        ]
        assert all(np.isfinite(values).all() for values in numbers)


def test_defaults():
    seen, info = gym.make(ENV_ID).reset(seed=0)
    assert {name: (value.shape, value.dtype.name) for name, value in seen.items()} == {
        "rgb": ((256, 256, 3), "uint8"),
        "depth": ((256, 256, 1), "float32"),
        "semantic": ((256, 256, 1), "uint8"),
        "objectgoal": ((), "int64"),
        "gps": ((2,), "float32"),
        "compass": ((1,), "float32"),
        "sge": ((1,), "float32"),
    }
    assert {"position", "people", "distance_to_goal", "collided", "risk", "social_compass"} <= set(
        info
    )
    assert not {"outcome", *METRICS} & set(info)


def test_next_step_autoreset():
    envs, _, first = pair(AutoresetMode.NEXT_STEP)
    _, _, terminated, _, info = envs.step(STOP_FIRST)
    assert terminated.tolist() == info["_outcome"].tolist() == [True, False]
    assert info["outcome"][0] == "wrong_stop"
    np.testing.assert_equal(info["episode_index"], first["episode_index"])
    seen, rewards, terminated, _, info = envs.step(STOP_FIRST)  # the first action is ignored
    assert (rewards[0], terminated[0], seen["compass"][0, 0]) == (0, False, 0)
    assert (info["episode_index"] != first["episode_index"]).tolist() == [True, False]


def test_same_step_autoreset():
    envs, before, first = pair(AutoresetMode.SAME_STEP)
    _, rewards, terminated, _, info = envs.step(STOP_FIRST)
    assert terminated.tolist() == info["_final_obs"].tolist() == [True, False]
    assert rewards[0] != 0
    np.testing.assert_equal(info["final_obs"][0], {name: v[0] for name, v in before.items()})
    assert info["final_info"]["outcome"][0] == "wrong_stop"
    assert info["final_info"]["episode_index"][0] == first["episode_index"][0]
    assert info["episode_index"][0] != first["episode_index"][0]


def test_disabled_autoreset():
    envs, _, first = pair(AutoresetMode.DISABLED)
    before, _, terminated, _, _ = envs.step(STOP_FIRST)
    with pytest.raises(gym.error.ResetNeeded, match=r"envs \[0\] have ended"):
        envs.step(STOP_FIRST)
    seen, info = envs.reset(options={"reset_mask": terminated})
    assert (info["episode_index"] != first["episode_index"]).tolist() == [True, False]
    np.testing.assert_equal(seen["rgb"][1], before["rgb"][1])
    assert envs.step([Action.LEFT] * 2)[0]["compass"][:, 0] == pytest.approx([np.pi / 6, np.pi / 3])


def test_gymnasiums_vector_wrappers_and_step_limit():
    envs = gym.make_vec(ENV_ID, 2, sensors=(), max_episode_steps=3)
    envs = gym.wrappers.vector.DictInfoToList(gym.wrappers.vector.RecordEpisodeStatistics(envs))
    envs.reset(seed=[4, 5])
    *_, truncated, infos = [envs.step([Action.LEFT] * 2) for _ in range(3)][-1]
    assert truncated.all()
    assert [(info["episode"]["l"], info["outcome"]) for info in infos] == [(3, "timeout")] * 2


def test_results_are_not_overwritten_by_later_steps():
    envs, *first = pair(AutoresetMode.NEXT_STEP)
    for _ in range(3):
        envs.step([Action.FORWARD, Action.LEFT])
    np.testing.assert_equal(first, list(envs.reset(seed=0)))


@pytest.mark.parametrize("context", ["fork", "spawn"])
def test_async_workers_match_this_process(context):
    make = functools.partial(gym.make, f"socialnav_env:{ENV_ID}", resolution=16)
    gym.make_vec(ENV_ID, 8, resolution=64, open_scenes=1).reset()  # threads exist before the fork
    results = []
    for envs in (AsyncVectorEnv([make] * 2, context=context), gym.vector.SyncVectorEnv([make] * 2)):
        envs.reset(seed=0)
        results.append([envs.step([action, Action.FORWARD])[:4] for action in (1, 2, 0, 1, 1)])
        envs.close()
    np.testing.assert_equal(*results)


@pytest.mark.parametrize("sensors", [("rgb", "depth", "semantic", "instance"), ["depth"], ()])
def test_render_shows_cameras_and_a_path(sensors):
    env = gym.make(ENV_ID, resolution=16, sensors=sensors, render_mode="rgb_array")
    env.reset(options={"episode": 0})
    first = env.render()
    for _ in range(3):
        env.step(Action.FORWARD)
    assert first.dtype == np.uint8
    assert (first.shape[1] > 2 * first.shape[0]) == bool(sensors)
    assert len(np.unique(first[:, :300].reshape(-1, 3), axis=0)) > 500  # textured
    assert (env.render()[:, -384:] != first[:, -384:]).any()


def test_vector_render_gives_a_picture_for_each_env(hall):
    envs = gym.make_vec("SocialPointNav-v0", 2, render_mode="rgb_array", **hall())
    envs.reset()
    assert [picture.shape for picture in envs.render()] == [(384, 512, 3)] * 2


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_drawing_loads_no_graphics_library():
    script = (
        "import gymnasium, socialnav_env\n"
        "env = gymnasium.make('SocialObjectNav-v0', render_mode='rgb_array')\n"
        "assert env.reset()[0]['rgb'].any() and env.render().any()\n"
        "print(open('/proc/self/maps').read())"
    )
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert "llvmlite" in loaded
    assert not re.search(r"lib(EGL|GL|OpenGL|vulkan|X11)\b", loaded)


@pytest.mark.parametrize(
    ("arguments", "length"),
    [
        ({"max_episode_steps": 600}, 600),
        ({"max_episode_steps": 7}, 7),
        ({"max_episode_steps": 7, "max_steps": 5}, 5),
        ({"max_episode_steps": -1, "max_steps": 5}, 5),
    ],
)
def test_gymnasiums_step_limit_is_max_steps(arguments, length):
    env = gym.make("PointNav-v0", sensors=(), **arguments)
    env.reset(seed=0)
    steps = [env.step(Action.LEFT) for _ in range(length)]
    assert [step[3] for step in steps] == [False] * (length - 1) + [True]
    assert (steps[-1][4]["outcome"], steps[-1][4]["spl"]) == ("timeout", 0)
    assert gym.make(env.spec).unwrapped.settings.max_steps == length
    for mode in ("vector_entry_point", "sync"):
        envs = gym.make_vec("PointNav-v0", 1, mode, sensors=(), **arguments)
        assert getattr(envs, "envs", [envs])[0].unwrapped.settings.max_steps == length


def test_a_limit_that_is_registered_counts_too(monkeypatch):
    spec = dataclasses.replace(gym.spec(ENV_ID), id="Long-v0", max_episode_steps=900)
    monkeypatch.setitem(gym.registry, "Long-v0", spec)
    assert gym.make("Long-v0").unwrapped.settings.max_steps == 900
    assert gym.make_vec("Long-v0", 1).settings.max_steps == 900


def test_seeds_for_some_envs():
    envs = gym.make_vec("PointNav-v0", 3, sensors=(), split="val", open_scenes=1)

    def episodes(seed):
        return envs.reset(seed=seed)[1]["episode_index"].tolist()

    assert episodes([1, None, 2]) == episodes([1, None, 2]) != episodes([1, None, 3])
    assert episodes(np.arange(3)) == episodes([0, 1, 2]) != episodes([None] * 3)
    assert episodes(np.int64(4)) == episodes(4)
    with pytest.raises(ValueError, match="one for each of 3 envs, not 2"):
        episodes([1, 2])


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
@pytest.mark.parametrize("make", [gym.make, functools.partial(gym.make_vec, num_envs=1)])
def test_a_copy_of_an_env_that_renders_plays_on_alike(make, clone):
    env = make(ENV_ID, resolution=8, render_mode="rgb_array", max_steps=2, scene_steps=1)
    env.reset(seed=0)
    env.render()
    action = np.ones_like(env.action_space.sample())

    def play(each):
        return [(each.step(action), each.render(), each.reset(seed=seed)) for seed in (None, 1)]

    np.testing.assert_equal(play(clone(env)), play(env))
