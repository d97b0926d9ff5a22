"""`train` with the user's own settings and auxiliary tasks, and `load`."""

import json
import shutil
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch

from socialnav_agents import DDPPO, load, make_vec_env, run_folder
from socialnav_agents.policies.columns import arrival_ramp
from socialnav_env import evaluate
from socialnav_env.cli import main
from socialnav_env.evaluation import Evaluation

OWN_TASK = Path(__file__).parents[3] / "examples" / "own_task.py"
SMALL = ["--steps", 64, "--num-envs", 2, "--num-scenes", 1, "--max-steps", 9]
FEW = {"num_episodes": 3, "num_scenes": 1, "max_steps": 9, "deterministic": True}


def socialnav(*arguments):
    main([*map(str, arguments)])


def test_the_learners_flags_take_effect_and_are_kept(tmp_path):
    flags = ["--learning-rate", 0.004, "--no-anneals", "--n-steps", 4, "--clip-range-vf", 0.3]
    socialnav("train", "gru", "--out", tmp_path, *SMALL, *flags, "--no-overlap", "--n-epochs", 3)
    socialnav("train", "gru", "--out", tmp_path, "--resume", "--steps", 72, "--gamma", 0.99)
    last = run_folder.read_progress(tmp_path)[-1]
    names = "learning_rate", "clip_range_vf", "n_updates"
    assert [float(last[f"train/{name}"]) for name in names] == [0.004, 0.3, 3 * 72 / 8]
    with pytest.raises(SystemExit, match=r"has gamma=0\.99, so it cannot resume with 0\.5"):
        socialnav("train", "gru", "--out", tmp_path, "--resume", "--gamma", 0.5)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["gru", "--gamma", 1.5], "gamma=1.5 is not accepted; give 0 to 1"),
        (["gru", "--n-steps", 0], "--n-steps 0"),
        (["gru", "--learning-rate", "nan"], "--learning-rate nan"),
        (["gru", "--auxiliary", "adp"], "gru has no beliefs"),
        (["risk", "--auxiliary", "risk"], "already an auxiliary task named 'risk'"),
        (["risk", "--auxiliary", "math:pi"], "give a subclass of AuxiliaryTask"),
        (["risk", "--auxiliary", "nowhere.py:Task"], "nowhere.py does not exist"),
        (["risk", "--n-steps", 8], "cpca32 has a horizon of 32"),
    ],
)
def test_bad_settings_leave_no_folder(flags, message, tmp_path):
    with pytest.raises(SystemExit, match=message):
        socialnav("train", *flags, "--out", tmp_path / "run", *SMALL)
    assert not (tmp_path / "run").exists()


def test_a_learning_rate_that_diverges_fails_the_command(tmp_path):
    with pytest.raises(SystemExit, match="NaN or infinite"):
        socialnav("train", "gru", "--out", tmp_path, *SMALL, "--learning-rate", 1e30)


def test_a_config_file_gives_flags_and_typed_ones_win(tmp_path):
    text = "minutes = 5\nnum-envs = 2\nent_coef = 0.5\nresolution = [8, 16]\nwait_action = true\n"
    text += "people_yield = true\noverlap = false\ncollision_penalty = -1\nseed = 4\n"
    (tmp_path / "run.toml").write_text(text, "utf-8-sig", newline="\r\n")
    flags = ["--steps", 32, "--seed=5", "--no-people-yield", f"--config={tmp_path}/run.toml"]
    socialnav("train", "gru", "--out", tmp_path / "run", *flags)
    config = json.loads((tmp_path / "run" / "config.json").read_text())
    assert (config["seed"], config["steps_done"], config["n_envs"]) == (5, 32, 2)
    assert config["algorithm"].items() >= {"ent_coef": 0.5, "overlap": False}.items()
    expected = {"resolution": [8, 16], "wait_action": True, "people_yield": False}
    assert config["env_arguments"].items() >= (expected | {"collision_penalty": -1}).items()

    (tmp_path / "score.toml").write_text("num_episodes = 2\nreplays = 0\nsensors = []")
    socialnav("evaluate", "--config", tmp_path / "score.toml", "random", "--out", tmp_path / "out")
    assert len(Evaluation.read(tmp_path / "out").episodes) == 2


@pytest.mark.parametrize(
    ("text", "message"),
    [("seed = ", "bad.toml is not TOML"), ("[env]\nseed = 1", "bad.toml: env is not accepted")],
)
def test_a_bad_config_file_is_named(text, message, tmp_path):
    (tmp_path / "bad.toml").write_text(text)
    with pytest.raises(SystemExit, match=message):
        socialnav("evaluate", "random", "--out", tmp_path, "--config", tmp_path / "bad.toml")


def test_a_task_of_ones_own_trains_resumes_and_is_not_needed_to_act(tmp_path):
    file, run = shutil.copy(OWN_TASK, tmp_path / "mine.py"), tmp_path / "run"
    added = ["--auxiliary", f"{file}:GoalAhead", "compass"]
    socialnav("train", "no_proximity", "--out", run, *SMALL, *added)
    with pytest.raises(SystemExit, match="your auxiliary task 'goal_ahead'; give it again"):
        socialnav("train", "no_proximity", "--out", run, "--resume", "--steps", 128)
    socialnav("train", "no_proximity", "--out", run, "--resume", "--steps", 128, *added)
    assert {"auxiliary/goal_ahead", "auxiliary/compass"} <= set(run_folder.read_progress(run)[-1])
    file.unlink()
    assert evaluate(run, **FEW).episodes == evaluate(load(run), **FEW).episodes


def test_a_loaded_run_acts_as_it_is_scored_saves_and_learns_on(tmp_path):
    state = torch.get_rng_state()
    model = load("pretrained")
    assert torch.equal(torch.get_rng_state(), state)
    settings = model.action_space.trained_with["settings"]
    env, memory, actions = gym.make("SocialObjectNav-v0", split="val", **settings), None, ""
    seen = env.reset(options={"episode": 0})[0]
    for _ in range(9):
        action, memory = model.predict(seen, memory, deterministic=True)
        seen, actions = env.step(action)[0], actions + str(action)
    assert evaluate("pretrained", **FEW).episodes[0]["actions"] == actions

    steps = model.num_timesteps
    assert steps > 20_000_000
    model.save(tmp_path / "model")
    model = DDPPO.load(tmp_path / "model", make_vec_env("SocialObjectNav-v0", 2, **settings))
    assert evaluate(model, split="train", **FEW).overlap["training_episodes"] == 3
    assert model.learn(32, reset_num_timesteps=False).num_timesteps == steps + 32


def test_a_checkpoint_of_a_privileged_run_with_colour(tmp_path):
    flags = ["--use-proximity", "--sensors", "rgb", "--resolution", 8, "--env", "SocialPointNav-v0"]
    socialnav("train", "gru", "--out", tmp_path, *SMALL, *flags)
    first, last = load(tmp_path, 32), load(tmp_path)
    assert not np.array_equal(*(m.policy.heads.actor.weight.detach() for m in (first, last)))
    ours, theirs = evaluate(first, **FEW), evaluate(tmp_path, checkpoint=32, **FEW)
    assert (ours.episodes, ours.privileged) == (theirs.episodes, ["risk", "social_compass"])
    with pytest.raises(ValueError, match=r"checkpoint=5 is not accepted.*\[32, 64\]"):
        load(tmp_path, 5)


def test_a_run_that_starts_from_another_senses_arrival_in_its_own_depth_range(tmp_path):
    socialnav("train", "gru", "--out", tmp_path, *SMALL, "--init", "pretrained", "--max-depth", 9)
    assert torch.equal(load(tmp_path).policy.features_extractor.arrival_ramp, arrival_ramp(0.5, 9))
