"""Users' terms through `train`, `load` and the evaluation of what was trained."""

import csv
import json
import runpy
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.wrappers import FlattenObservation, vector
from stable_baselines3 import PPO

import socialnav_env.cli
from socialnav_agents import DDPPO, load, make_vec_env
from socialnav_env import evaluate
from socialnav_env.cli import main

EXAMPLE = Path(__file__).parents[3] / "examples" / "own_terms.py"
SMALL = ["--steps", 128, "--num-envs", 4, "--num-scenes", 1, "--max-steps", 9]
FEW = {"num_episodes": 4, "num_scenes": 1, "max_steps": 20, "deterministic": True}
FILE = """
import numpy as np
from gymnasium.spaces import Box, Discrete
from socialnav_env import Ending, Metric, Reward, Sensor

def picture(state):
    return ((state.steps[:, None] * np.arange(60) ** 2) % 256).reshape(-1, 4, 5, 3)

pace = Reward("pace", lambda state: state.steps > 0, weight=0.5)
dearer = Reward("pace", pace.function, weight=2)
nearest = Sensor("nearest", lambda s: s.people_distances.min(axis=1)[:, None], Box(0, 99, (1,)))
aside = Sensor("aside", lambda state: state.position, Box(-99, 99, (3,)), privileged=False)
terms = [
    pace,
    nearest,
    Sensor("picture", picture, Box(0, 255, (4, 5, 3), np.uint8), privileged=False),
    Sensor("parity", lambda state: state.steps % 2, Discrete(2), privileged=False),
    Metric("length", lambda state: state.steps, "last"),
    Ending("tired", lambda state: state.steps >= 6),
]
"""


def socialnav(*arguments):
    main([*map(str, arguments)])


def actions_of(result):
    return [episode["actions"] for episode in result.episodes]


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    (path := tmp_path_factory.mktemp("terms") / "mine.py").write_text(FILE)
    return path


@pytest.fixture(scope="module")
def run(file):
    flags = "--terms", f"{file}:terms", "--social-metrics", "--learning-rate", 0.02
    socialnav("train", "gru", "--out", file.parent / "run", *SMALL, *flags)
    return file.parent / "run"


def test_terms_reach_the_log_by_name(run):
    row = [*csv.DictReader((run / "progress.csv").read_text().splitlines())][-1]
    steps = float(row["rollout/ep_len_mean"])
    assert float(row["rollout/length"]) == pytest.approx(steps)
    assert float(row["rollout/reward_pace"]) == pytest.approx(steps / 2)
    assert 0 < float(row["rollout/tired"]) <= 1
    assert float(row["rollout/min_distance"]) > 0


def test_long_names_are_logged_whole(tmp_path, capsys):
    names = [f"distance_to_the_nearest_walking_person_{each}" for each in ("min", "max")]
    terms = [socialnav_env.Metric(name, lambda state: state.steps) for name in names]
    venv = make_vec_env("PointNav-v0", 2, terms=terms, sensors=(), num_scenes=1, max_steps=3)
    DDPPO("GruPolicy", venv, n_steps=8, verbose=1).learn(16)
    assert names[1] in capsys.readouterr().out
    (file := tmp_path / "long.py").write_text(
        f"{FILE}\nlong = [Metric(n, pace.function) for n in {names}]"
    )
    socialnav("train", "gru", "--out", tmp_path / "run", *SMALL, "--terms", f"{file}:long")
    assert names[1] in capsys.readouterr().out


def test_a_run_asks_for_its_terms_again(run, file):
    assert "mine.py" not in (run / "config.json").read_text()
    resume = "train", "gru", "--out", run, "--resume", "--steps", 192
    with pytest.raises(SystemExit, match="was trained with your reward 'pace'; give its terms"):
        socialnav(*resume)
    with pytest.raises(SystemExit, match="was trained with your reward 'pace'"):
        socialnav(*resume, "--terms", f"{file}:dearer")
    with pytest.raises(SystemExit, match="cannot gain your sensor 'aside'"):
        socialnav(*resume, "--terms", f"{file}:terms", f"{file}:aside")
    socialnav(*resume, "--terms", f"{file}:terms")
    assert json.loads((run / "config.json").read_text())["steps_done"] >= 192
    with pytest.raises(ValueError, match="your reward 'pace'. Give it again"):  # noqa: RUF043
        evaluate(run, **FEW)
    with pytest.raises(ValueError, match="your sensor 'nearest'"):
        evaluate(run, terms="none", **FEW)


def test_a_run_and_its_loaded_model_read_the_same_sensors(run, file, monkeypatch):
    model, seen = load(run), []
    kind = type(model.policy.features_extractor)
    digest = kind.digest_added
    monkeypatch.setattr(kind, "digest_added", lambda *x: seen.append(digest(*x)) or seen[-1])
    found = []
    for agent, more in ((model, []), (run, []), (run, [f"{file}:aside"])):
        result = evaluate(agent, terms=[f"{file}:terms", *more], num_envs=1, **FEW)
        assert result.privileged == ["nearest"]
        found.append((actions_of(result), seen[-1]["added"].tolist()))
    assert found[0] == found[1] == found[2]
    assert len(found[0][1][0]) == 1 + 2 + 60


def test_a_sensor_for_the_critic_alone_is_not_needed_to_act(file, tmp_path):
    flags = "--terms", f"{file}:nearest", "--critic-keys", "nearest"
    socialnav("train", "gru", "--out", tmp_path, *SMALL, *flags)
    results = [evaluate(agent, **FEW) for agent in (tmp_path, load(tmp_path))]
    assert [result.privileged for result in results] == [[], []]
    assert actions_of(results[0]) == actions_of(results[1])


def test_a_run_that_starts_from_others_weights_learns_its_new_sensors(run, file, tmp_path):
    flags = "--init", "pretrained", "--terms", f"{file}:nearest"
    socialnav("train", "gru", "--out", tmp_path / "a", *SMALL, *flags)
    before, after = (
        load(x).policy.features_extractor.added_reader for x in ("pretrained-gru", tmp_path / "a")
    )
    assert after.in_features == before.in_features + 1
    assert 0 < after.weight[:, -1].abs().max() < 0.1
    with pytest.raises(SystemExit, match="reads the sensors nearest, parity, picture"):
        socialnav("train", "gru", "--out", tmp_path / "b", *SMALL, "--init", run)


def test_the_velocity_sensor_reaches_a_policy(tmp_path):
    socialnav(
        "train", "gru", "--out", tmp_path, *SMALL, "--sensors", "depth", "semantic", "velocity"
    )
    model = load(tmp_path)
    assert model.policy.features_extractor.count_added() == 2
    assert actions_of(evaluate(tmp_path, **FEW)) == actions_of(evaluate(model, **FEW))


@pytest.mark.gpu
def test_terms_are_learned_from_on_a_gpu(gpu, file):
    terms = runpy.run_path(str(file))["terms"]
    del terms[2]  # which mixes in an array of NumPy's
    options = {"terms": terms, "sensors": (), "num_scenes": 1, "num_threads": 1, "device": "cuda"}
    model = DDPPO("GruPolicy", make_vec_env("SocialObjectNav-v0", 4, **options), n_steps=16)
    episodes = model.learn(128).ep_info_buffer
    assert len(episodes) > 10
    assert all(each["length"] == each["l"] == 2 * each["reward_pace"] for each in episodes)


def test_a_model_that_was_trained_under_a_wrapper_is_scored_under_it():
    env = FlattenObservation(gym.make("SocialPointNav-v0", sensors=(), num_scenes=1, max_steps=20))
    model = PPO("MlpPolicy", env, n_steps=32, batch_size=32, seed=0, device="cpu").learn(32)
    with torch.no_grad():
        model.policy.action_net.weight.normal_()
        model.policy.action_net.bias[:] = torch.tensor([-99, 0, 0, 0])
        model.policy.mlp_extractor.policy_net[0].weight.mul_(20)  # so that its actions vary
    with pytest.raises(ValueError, match="Give `wrappers`"):
        evaluate(model, **FEW)
    result = evaluate(model, wrappers=[vector.FlattenObservation], **FEW)
    env = FlattenObservation(gym.make("SocialPointNav-v0", sensors=(), split="val"))
    for episode in result.episodes:
        seen = env.reset(options={"episode": episode["episode"]})[0]
        for action in map(int, episode["actions"]):
            assert model.predict(seen, deterministic=True)[0] == action
            seen = env.step(action)[0]
    assert len(np.unique([*"".join(actions_of(result))])) > 1


def test_the_example_runs_to_a_comparison(tmp_path, monkeypatch, capsys):
    def briefly(words):
        main(words + (["--num-episodes", "3", "--replays", "0"] if words[0] == "evaluate" else []))

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(socialnav_env.cli, "main", briefly)
    monkeypatch.setattr(sys, "argv", ["own_terms.py", *map(str, SMALL)])
    runpy.run_path(str(EXAMPLE), run_name="__main__")
    table = capsys.readouterr().out.split("Report: ")[-1]
    assert all(word in table for word in ("closest", "nearest", "against the first"))
    assert len(EXAMPLE.read_text().splitlines()) < 40
