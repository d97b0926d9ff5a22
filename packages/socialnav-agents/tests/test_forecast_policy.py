"""`ForecastPolicy` in training and in evaluation."""

import imageio.v2 as imageio
import numpy as np
import pytest
import safetensors.torch
import torch
from sb3_contrib import RecurrentPPO
from stable_baselines3.common.vec_env import VecNormalize

from socialnav_agents import DDPPO, ForecastPolicy, make_vec_env, plan, run_folder
from socialnav_agents.training import build_model
from socialnav_env import evaluate
from socialnav_env.cli import main
from socialnav_env.render.palette import FORECAST

CAMERA = {"resolution": (12, 16), "sensors": ("depth", "semantic"), "num_scenes": 1}
SMALL = "--num-envs", 8, "--num-scenes", 1, "--max-steps", 20


def socialnav(*arguments):
    main([*map(str, arguments)])


def envs_of(**arguments):
    return make_vec_env("SocialObjectNav-v0", 4, **CAMERA | {"people_sensor": True} | arguments)


def test_an_update_sees_what_the_rollout_did_with_or_without_stored_percepts():
    model = DDPPO(ForecastPolicy, envs_of(max_steps=7), n_steps=12, seed=0)
    callback, policy, raw = model._setup_learn(1)[1], model.policy, []
    model.collect(callback)
    preprocess = policy.preprocess
    policy.preprocess = lambda seen: raw.append(preprocess(seen)) or raw[-1]
    batch = model.collect(callback).minibatch(torch.arange(4))
    unperceived = {name: torch.cat([each[name] for each in raw[:12]]) for name in raw[0]}
    for observations in (batch.observations, unperceived):
        outputs = policy.unroll(observations, batch.state, batch.is_first)
        torch.testing.assert_close(outputs.values, batch.values, atol=1e-4, rtol=0)
    torch.testing.assert_close(outputs.state, model._state, atol=1e-4, rtol=0)


def test_peoples_states_change_values_and_never_actions():
    envs = envs_of(num_people=8, proximity_sensors=True)
    policy = DDPPO(ForecastPolicy, envs, policy_kwargs={"critic_keys": ["risk"]}, seed=0).policy
    seen, is_first = policy.obs_to_tensor(envs.reset())[0], torch.ones(4, dtype=torch.bool)
    withheld = {name: x for name, x in seen.items() if name != "people_states"}
    found, *others = (
        policy.step(policy.preprocess(each), policy.initial_state(4), is_first)
        for each in (seen, seen | {"people_states": seen["people_states"] / 3}, withheld)
    )
    for other in others:
        assert torch.equal(other[0], found[0])
        assert not torch.equal(other[1], found[1])
        assert torch.equal(other[2], found[2])


def test_stock_recurrent_ppo_trains_it_and_saves_it(tmp_path):
    envs = make_vec_env("SocialLidarNav-v0", 2, num_scenes=1)
    model = RecurrentPPO(ForecastPolicy, envs, n_steps=8, batch_size=16, n_epochs=1, seed=0)
    before = model.policy.percept_layer.weight.clone()
    with pytest.warns(UserWarning, match="does not train the forecast"):
        model.learn(16).save(tmp_path / "model")
    assert not torch.equal(model.policy.percept_layer.weight, before)
    few = {"num_episodes": 2, "max_steps": 10}
    loaded = RecurrentPPO.load(tmp_path / "model")
    assert evaluate(loaded, **few).episodes == evaluate(model, **few).episodes


def test_varied_envs_have_other_crowds_and_noise(tmp_path):
    request = plan.Request("forecast", {"num_scenes": 1}, n_envs=16, varied=True)
    envs = build_model(plan.new_config(request, tmp_path)).env
    kinds = [(x.num_people, x.is_natural, x.depth_dropout) for x in envs.get_attr("settings")]
    assert kinds[::2] == [(3, False, 0)] * 5 + [(6, False, 0.02), (8, True, 0), (3, True, 0.02)]
    counts = (envs.reset()["people_states"][..., 0] > 0).sum(axis=1)
    assert counts[::2].tolist() == [3] * 5 + [6, 8, 3]


def test_a_varied_run_learns_its_forecast_and_resumes_exactly(tmp_path):
    flags = "train", "forecast", *SMALL, "--varied", "--no-anneals", "--no-overlap"
    socialnav(*flags, "--out", tmp_path / "whole", "--steps", 384)
    socialnav(*flags, "--out", tmp_path / "parts", "--steps", 256)
    socialnav("train", "forecast", "--out", tmp_path / "parts", "--resume", "--steps", 384)
    whole, parts = (
        safetensors.torch.load_file(tmp_path / name / run_folder.POLICY_FILE)
        for name in ("whole", "parts")
    )
    assert all(torch.equal(whole[name], parts[name]) for name in whole)
    assert whole["perception.forecaster.layers.4.weight"].any()  # which starts at zero
    assert run_folder.read_curve(tmp_path / "whole", "auxiliary/forecast_error")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--sensors rgb", "needs the sensors depth and semantic, or lidar"),
        ("--look-actions", "needs a fixed camera"),
        ("--scale paper", "has no paper scale"),
        ("--n-steps 8", "shorter than a forecast; give 9 or more"),
        ("--varied --num-envs 3", "needs 4 envs or more"),
    ],
)
def test_what_it_cannot_use_is_refused(flags, message, tmp_path):
    with pytest.raises(SystemExit, match=message):
        socialnav("train", "forecast", *SMALL, *flags.split(), "--out", tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_normalised_sensors_are_refused():
    envs = VecNormalize(envs_of(), norm_obs_keys=["gps"])
    with pytest.raises(ValueError, match="measures by gps; leave them out"):
        DDPPO(ForecastPolicy, envs).learn(1)


@pytest.mark.parametrize(
    ("name", "success", "collisions"),
    [
        ("pretrained", 0.6, 0.38),
        ("pretrained-detections", 0.8, 0.16),
        ("pretrained-lidar", 0.88, 0.07),
    ],
)
def test_a_shipped_agent_avoids_people_and_can_be_started_from(name, success, collisions, tmp_path):
    result = evaluate(name, num_episodes=100, sample="first")
    assert result.privileged == ["map"] * (name == "pretrained-lidar")
    assert np.mean([each["success"] for each in result.episodes]) >= success
    assert np.mean([each["human_collision"] for each in result.episodes]) <= collisions
    folder = run_folder.find_run(name)
    assert sum(path.stat().st_size for path in folder.iterdir()) < 5e6
    socialnav("train", "forecast", *SMALL, "--init", name, "--steps", 1, "--out", tmp_path)
    ours, theirs = (
        safetensors.torch.load_file(x / run_folder.POLICY_FILE) for x in (tmp_path, folder)
    )
    assert 0 < (ours["decision.weight"] - theirs["decision.weight"]).abs().max() < 0.05


def test_the_replay_shows_what_it_believes(tmp_path):
    few = {"num_episodes": 1, "replays": 1, "max_steps": 6, "num_people": 12}
    for name, is_drawn in (("pretrained-detections", True), ("pretrained-gru", False)):
        evaluate(name, out=tmp_path / name, **few)
        with imageio.get_reader(tmp_path / name / "video.mp4") as video:
            plan_view = video.get_data(3)[:, -384:].astype(int)
        assert ((np.abs(plan_view - FORECAST).max(axis=2) < 40).sum() > 20) == is_drawn
        assert (
            "what the agent believes" in (tmp_path / name / "report.html").read_text()
        ) == is_drawn
