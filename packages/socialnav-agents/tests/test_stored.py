"""What users stored in each format version still opens. The stored files are never remade.

For a new version, `python packages/socialnav-agents/tests/test_stored.py` adds its folder.
"""

import gzip
import json
import os
import shutil
import tempfile
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from stable_baselines3 import PPO

from socialnav_agents import DDPPO, make_vec_env, plan, run_folder
from socialnav_agents.perception.frames import read_frames
from socialnav_agents.run_config import RunConfig
from socialnav_agents.training import Training, build_model
from socialnav_env import compare, evaluate
from socialnav_env.cli import main
from socialnav_env.evaluation import Evaluation

TESTDATA = Path(__file__).parents[3] / "testdata"
STORED, SCENES = TESTDATA / "stored", TESTDATA / "maple" / "scenes"
METHODS, STEPS = ("gru", "proximity"), 256
SCORING = {"num_episodes": 3, "max_steps": 20, "sample": "first"}


def socialnav(*arguments):
    main([*map(str, arguments)])


@pytest.fixture(params=sorted(STORED.glob("v*")), ids=lambda path: path.name)
def stored(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / "stored")


def test_this_version_is_stored():
    assert (STORED / f"v{run_folder.FORMAT_VERSION}").is_dir()


@pytest.mark.parametrize("method", METHODS)
def test_a_run_plays_as_it_did_and_resumes(stored, method):
    run, before = stored / method, Evaluation.read(stored / f"{method}-evaluation")
    now = evaluate(run, **SCORING)
    for old, new in zip(before.episodes, now.episodes, strict=True):
        assert new["actions"] == old["actions"]
        assert new["reward"] == pytest.approx(old["reward"], abs=1e-3)
    assert [each["intrusion"] for each in before.episodes] == [e["intrusion"] for e in now.episodes]
    assert compare(before, now).rows[2][3].startswith("+0.0%")
    assert evaluate(run, split="train", num_episodes=1).overlap["training_episodes"] == 1
    logged = run_folder.read_progress(run)
    socialnav("train", method, "--out", run, "--resume", "--steps", 2 * STEPS)
    assert RunConfig.read(run).steps_done == 2 * STEPS
    assert run_folder.read_progress(run)[0].items() >= logged[0].items()


def test_episode_files_hold_the_same_episodes(stored):
    now = evaluate("oracle", "PointNav-v0", scenes=SCENES, episodes=stored / "episodes").episodes
    text = gzip.decompress((stored / "episodes/val/content/maple.json.gz").read_bytes())
    assert [each["success"] for each in now] == [1, 1, 1]
    for old, new in zip(json.loads(text)["episodes"], now, strict=True):
        assert new["start_distance"] == pytest.approx(old["info"]["geodesic_distance"], abs=1e-3)


def test_frames_open(stored):
    frames = read_frames(stored / "frames")
    assert frames.rgb.shape == (4, 8, 8, 3)
    assert np.ptp(frames.depth) > 0


def test_a_model_of_the_first_release_is_scored_once_its_settings_are_stated():
    model = DDPPO.load(STORED / "v1" / "models" / "ddppo")
    with pytest.raises(ValueError, match=r"does not record which hfov, .*say so with hfov=79"):
        evaluate(model, **SCORING)
    result = evaluate(model, hfov=100, **SCORING)
    assert (result.settings["hfov"], result.settings["resolution"]) == (100, (8, 8))
    assert result.caveats[0].startswith(
        "The agent is taken to have been trained with min_depth=0.5"
    )
    arguments = {"resolution": 8, "sensors": ("depth", "semantic"), "num_scenes": 1}
    model.set_env(make_vec_env("SocialObjectNav-v0", 2, hfov=100, **arguments))
    assert evaluate(model.learn(16), **SCORING).settings["hfov"] == 100


def test_a_model_of_the_first_release_goes_on_ignoring_an_added_key():
    arguments = {"resolution": 8, "sensors": ("depth", "semantic"), "hfov": 100, "num_scenes": 1}
    model = PPO.load(STORED / "v1" / "models" / "ppo-own-key")
    env = gym.wrappers.TransformObservation(
        gym.make("SocialObjectNav-v0", **arguments),
        lambda seen: seen | {"mine": np.full(2, 5, np.float32)},
        model.observation_space,
    )
    seen = model.policy.obs_to_tensor(env.reset(options={"episode": 0})[0])[0]
    expected = json.loads((STORED / "v1" / "models" / "expected.json").read_text())["ppo-own-key"]
    assert model.policy.predict_values(seen).item() == pytest.approx(expected, abs=1e-5)
    model.set_env(env)
    assert model.learn(8).num_timesteps == 8


def test_a_saved_state_of_the_first_release_loads():
    envs, twin = (
        gym.make_vec("SocialPointNav-v0", 2, sensors=(), max_steps=9, scenes=SCENES) for _ in "ab"
    )
    twin.reset(seed=0)
    expected, found = twin.step([1, 2])[0], envs.load_state((STORED / "v1/state.npz").read_bytes())
    for name, values in expected.items():
        np.testing.assert_allclose(found[name], values, atol=1e-4)


def store_run(method, folder):
    """With layers so narrow that the files are small."""
    request = plan.Request(method, {"max_steps": 4, "num_scenes": 1}, steps=STEPS, n_envs=8)
    config = plan.new_config(request, folder)
    config.policy["hidden_size"] = 4
    config.policy["features_extractor_kwargs"] |= {"features_dim": 8, "visual_dim": 4}
    Training(config, folder, build_model(config), False).run(lambda *_: None, None)
    evaluate(folder, out=(out := Path(f"{folder}-evaluation")), replays=0, **SCORING)
    for unread in (out / "report.html", *folder.glob("events.*"), folder / run_folder.LOCK_FILE):
        unread.unlink(missing_ok=True)


def store(folder):
    for method in METHODS:
        store_run(method, folder / method)
    socialnav("segment", "collect", "--out", folder / "frames", "--frames", 4, "--resolution", 8)
    with tempfile.TemporaryDirectory() as scenes:  # without the config, whose path would be kept
        shutil.copytree(SCENES / "mp3d" / "maple", Path(scenes, "mp3d", "maple"))
        files = "--scenes", scenes, "--out", folder / "episodes"
        socialnav("episodes", "generate", *files, "--task", "pointnav", "--per-scene", 3)


if __name__ == "__main__":
    os.chdir(STORED)  # so that no file names a path of this machine
    store(Path(f"v{run_folder.FORMAT_VERSION}"))
