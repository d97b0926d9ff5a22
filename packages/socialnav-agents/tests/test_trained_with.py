"""A model or a run is scored as it was trained, and its results say what it has seen."""

import functools
import gzip
import json
import shutil

import gymnasium as gym
import numpy as np
import pytest
import safetensors.torch
import torch
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnvWrapper, VecFrameStack, VecNormalize

from socialnav_agents import DDPPO, NavigationExtractor, RedNet, SceneExtractor, make_vec_env
from socialnav_agents.perception.weights import save_network
from socialnav_env import compare, evaluate
from socialnav_env.cli import main

BODY = {"hfov": 110, "min_depth": 0.1, "max_depth": 10, "turn_angle": 10, "forward_step": 0.1}
BODY |= {"robot_height": 1.3, "robot_radius": 0.2, "step_duration": 1, "resolution": (8, 12)}
FEW = {"num_episodes": 2, "max_steps": 5, "num_scenes": 1}
EXTRACTOR = {"features_extractor_class": NavigationExtractor}


def venv_of(env_id="ObjectNav-v0", **arguments):
    return make_vec_env(env_id, 2, **{"resolution": 8, "num_scenes": 1} | arguments)


def model_of(kind, venv):
    if kind is DDPPO:
        return DDPPO("GruPolicy", venv, n_steps=8, seed=0)
    return PPO(
        "MultiInputPolicy", venv, n_steps=8, batch_size=8, n_epochs=1, policy_kwargs=EXTRACTOR
    )


def reloaded(model, folder, **options):
    model.save(folder / "model")
    return type(model).load(folder / "model", **options)


def watch(model):
    """The observations that it is given from now on."""
    seen, predict = [], model.policy.predict
    model.policy.predict = lambda x, *others: (
        seen.append({k: v.copy() for k, v in x.items()}) or predict(x, *others)
    )
    return seen


def socialnav(*arguments):
    main([*map(str, arguments)])


@pytest.mark.parametrize("kind", [PPO, DDPPO])
@pytest.mark.parametrize("make", [venv_of, functools.partial(gym.make, "ObjectNav-v0")])
def test_a_model_keeps_its_sensors_robot_and_id(kind, make, tmp_path):
    model = model_of(kind, make(**BODY))
    for form in (model, model.policy, reloaded(model, tmp_path).predict):
        result = evaluate(form, **FEW)
        assert (result.env, result.caveats) == ("ObjectNav-v0", [])
        assert result.settings.items() >= BODY.items()
    assert evaluate(model, hfov=60, **FEW).caveats == ["The agent was trained with hfov=110.0."]


@pytest.mark.parametrize("kind", [PPO, DDPPO])
def test_a_model_that_trained_on_keeps_its_last_env(kind, tmp_path):
    model = reloaded(model_of(kind, venv_of()), tmp_path, env=venv_of(hfov=60, split="val"))
    if kind is PPO:
        with pytest.raises(ValueError, match=r"hfov=79\.0 or 60\.0"):
            evaluate(model, **FEW)
    for form in (model.learn(1), reloaded(model, tmp_path)):
        for split in ("train", "val"):
            result = evaluate(form, split=split, **FEW)
            assert (result.settings["hfov"], result.overlap["training_episodes"]) == (60, 2)


@pytest.mark.parametrize("kind", [PPO, DDPPO])
def test_a_model_gets_its_normalised_observations(kind, tmp_path):
    venv = VecNormalize(venv_of(), norm_obs_keys=["gps", "sge", "depth", "rgb"])
    model, count = model_of(kind, venv).learn(64), venv.obs_rms["gps"].count
    assert all(weight.isfinite().all() for weight in model.policy.parameters())
    loaded = reloaded(model, tmp_path)
    if kind is PPO:
        with pytest.raises(ValueError, match=r"env=VecNormalize\.load"):
            evaluate(loaded, **FEW)
        loaded = PPO.load(tmp_path / "model", env=venv)
    raw = gym.make("ObjectNav-v0", resolution=8, split="val").reset(options={"episode": 0})[0]
    for form in (model, loaded):
        seen = watch(form)
        evaluate(form, **FEW)
        for name, statistics in venv.obs_rms.items():
            expected = (raw[name] - statistics.mean) / np.sqrt(statistics.var + 1e-8)
            np.testing.assert_allclose(seen[0][name][0], expected.clip(-10, 10), atol=1e-4)
    assert venv.obs_rms["gps"].count == count


def test_a_saved_model_is_refused_only_if_its_observations_were_normalised(tmp_path):
    def trained(kind, venv):
        options = {"buffer_size": 50} if kind is DQN else {"n_steps": 8, "batch_size": 8}
        return reloaded(
            kind("MultiInputPolicy", venv, policy_kwargs=EXTRACTOR, **options).learn(16), tmp_path
        )

    make = functools.partial(venv_of, sensors=["depth"])
    for kind in (PPO, DQN):
        for venv in (make(hfov=60), VecNormalize(make(hfov=60), norm_obs=False)):
            assert evaluate(trained(kind, venv), **FEW).settings["hfov"] == 60
        with pytest.raises(ValueError, match="trained under VecNormalize"):
            evaluate(trained(kind, VecNormalize(make(), norm_obs_keys=["compass"])), **FEW)
    single = DummyVecEnv([lambda: gym.make("ObjectNav-v0", resolution=8, num_scenes=1)])
    assert len(evaluate(trained(DQN, single), **FEW).episodes) == 2
    with pytest.raises(ValueError, match="trained under VecNormalize"):
        evaluate(trained(PPO, VecNormalize(single, norm_obs_keys=["compass"])), **FEW)


class Bonus(VecEnvWrapper):
    def reset(self):
        return self.change(self.venv.reset())

    def step_wait(self):
        seen, rewards, dones, infos = self.venv.step_wait()
        return self.change(seen), rewards + 1, dones, infos

    def change(self, seen):
        return seen


class Halved(Bonus):
    def change(self, seen):
        return seen | {"gps": seen["gps"] / 2}


class Mirrored(Bonus):
    def step_async(self, actions):
        self.venv.step_async(np.array([0, 1, 3, 2])[actions])


def test_wrappers_that_evaluation_cannot_repeat_are_refused(tmp_path):
    assert len(evaluate(model_of(PPO, Bonus(venv_of())), **FEW).episodes) == 2
    noisy = gym.wrappers.TransformObservation(gym.make("ObjectNav-v0", resolution=8), dict, None)
    models = {
        "Halved": reloaded(model_of(DDPPO, Halved(venv_of())), tmp_path),
        "Mirrored": model_of(PPO, Mirrored(venv_of())),
        "ObservationWrapper": model_of(PPO, noisy),
        "VecFrameStack": PPO(
            "MultiInputPolicy", VecFrameStack(venv_of("PointNav-v0", sensors=()), 2)
        ),
    }
    for name, model in models.items():
        with pytest.raises(ValueError, match=f"trained under {name}, which changes"):
            evaluate(model, **FEW)
    assert (
        not models["VecFrameStack"]
        .env.stacked_obs.sub_stacked_observations["gps"]
        .stacked_obs.any()
    )
    with pytest.raises(ValueError, match="stacked or resized observations need `wrappers`"):
        evaluate(reloaded(models["VecFrameStack"], tmp_path), **FEW)


def test_goals_and_actions_are_matched_by_name(maple, tmp_path):
    text = gzip.decompress((maple["episodes"] / "val/content/maple.json.gz").read_bytes()).decode()
    swapped = maple | {"episodes": tmp_path / "swapped.json"}
    swapped["episodes"].write_text(
        text.replace('"chair": 0', '"chair": 5').replace('"sofa": 5', '"sofa": 0')
    )
    model = model_of(DDPPO, venv_of(wait_action=True, action_sensor=True, **maple))
    model.policy.heads.actor.bias.data[4] = 99
    seen = watch(model)
    assert evaluate(model, max_steps=2, **maple).episodes[0]["actions"] == "44"
    other = evaluate(model, max_steps=2, look_actions=True, **swapped)
    assert other.episodes[0]["actions"] == "66"
    np.testing.assert_equal(seen[2:], seen[:2])
    with pytest.raises(ValueError, match="has the action 'wait', which this env lacks"):
        evaluate(model, wait_action=False, look_actions=True, **maple)
    with pytest.raises(ValueError, match="Observation spaces do not match"):
        model.set_env(venv_of(wait_action=True, action_sensor=True, **swapped))


@pytest.mark.parametrize(
    "make",
    [
        NavigationExtractor,
        functools.partial(NavigationExtractor, features_dim=None),
        SceneExtractor,
    ],
)
def test_extractors_read_added_keys(make):
    added = {"a": gym.spaces.Box(0, 1, (2, 3)), "b": gym.spaces.Discrete(3)}
    added |= {"c": gym.spaces.MultiDiscrete([2, 4]), "d": gym.spaces.Box(0, 1, ())}
    space = venv_of(action_sensor=True, resolution=32).observation_space
    extractor = make(gym.spaces.Dict(space.spaces | added))
    blank = extractor.blank_observation()
    for name in added:
        assert not torch.equal(extractor(blank), extractor(blank | {name: blank[name] + 1}))
    for far in (torch.inf, -torch.inf):
        assert extractor(blank | {"a": blank["a"] + far}).isfinite().all()


def test_ddppo_learns_from_an_added_key_which_evaluation_cannot_supply(tmp_path):
    def make():
        env = gym.make("PointNav-v0", sensors=(), num_scenes=1)
        space = gym.spaces.Dict(env.observation_space.spaces | {"mine": gym.spaces.Discrete(2)})
        return gym.wrappers.TransformObservation(env, lambda seen: seen | {"mine": 1}, space)

    model = model_of(DDPPO, DummyVecEnv([make]))
    before = model.policy.features_extractor.mixer.weight[:, -1].clone()
    assert not torch.equal(model.learn(8).policy.features_extractor.mixer.weight[:, -1], before)
    with pytest.raises(ValueError, match="reads 'mine', which this env does not give"):
        evaluate(model.policy, **FEW)


@pytest.mark.parametrize("kind", [PPO, DDPPO])
def test_normalised_labels_are_refused(kind):
    with pytest.raises(ValueError, match=r"`semantic` holds category ids.*norm_obs_keys"):
        model_of(kind, VecNormalize(venv_of("PointNav-v0"))).learn(16)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs") / "short"
    body = ["--step-duration", 0.5, "--hfov", 100, "--wait-action"]
    socialnav(
        "train", "gru", "--out", folder, "--steps", 64, "--num-envs", 2, "--num-scenes", 1, *body
    )
    return folder


def test_a_short_run_keeps_its_step_and_meets_goals_that_it_never_drew(run):
    result = evaluate(run, num_episodes=21, max_steps=2, look_actions=True)
    assert (result.settings["step_duration"], result.overlap) == (0.5, {})
    assert result.caveats[0].startswith("Training never drew these goals: bathtub, ")


def test_training_episodes_and_scenes_are_marked_everywhere(run, tmp_path, capsys):
    few = ["--split", "train", "--num-scenes", 2, "--num-episodes", 4, "--max-steps", 2]
    socialnav("evaluate", run, "--out", tmp_path / "out", "--replays", 0, *few)
    sentence = "2 of the 4 episodes are among those that the agent trained on."
    assert sentence in capsys.readouterr().out
    assert sentence in compare(tmp_path / "out", tmp_path / "out").note
    for name in ("report.html", "metrics.json"):
        assert sentence in (tmp_path / "out" / name).read_text("utf-8")
    assert '"training_episodes": 2' in (tmp_path / "out" / "episodes.jsonl").read_text()


def test_scenes_are_recognised_when_moved_and_after_init(run, maple, tmp_path):
    moved = shutil.copytree(maple["scenes"], tmp_path / "moved")
    files = [part for name, value in maple.items() for part in (f"--{name}", value)]
    socialnav("train", "gru", "--out", tmp_path / "a", "--steps", 16, "--init", run, *files)
    score = functools.partial(evaluate, tmp_path / "a", **FEW)
    both = {"training_scenes": 2, "training_episodes": 2}
    assert score(**maple | {"scenes": moved}).overlap == score(split="train").overlap == both
    result = score(scenes=moved)
    assert (result.overlap, result.settings["hfov"]) == ({"training_scenes": 2}, 100)


def test_the_best_checkpoint_is_not_scored_on_what_chose_it(run, maple):
    result = evaluate(run, checkpoint="best", **FEW)
    assert (result.settings["split"], result.overlap) == ("test", {})
    assert evaluate(run, checkpoint="best", split="val", **FEW).overlap == {"selection_episodes": 2}
    with pytest.raises(ValueError, match=r"has no test split.*--split val"):
        evaluate(run, checkpoint="best", scenes=maple["scenes"], episodes=maple["episodes"])


def test_a_run_that_diverged_is_refused(run, tmp_path):
    path = shutil.copytree(run, tmp_path / "run") / "policy.safetensors"
    weights = safetensors.torch.load_file(path)
    weights["heads.actor.bias"][1] = torch.nan
    safetensors.torch.save_file(weights, path)
    with pytest.raises(ValueError, match=r"heads\.actor\.bias is NaN"):
        evaluate(path.parent, **FEW)


def test_init_learns_the_new_runs_rewards(tmp_path):
    def train(name, *flags):
        small = ["--steps", "640", "--num-envs", "4", "--num-scenes", "1", "--max-steps", "20"]
        socialnav("train", "ye", "--out", tmp_path / name, *small, *flags)
        return safetensors.torch.load_file(tmp_path / name / "policy.safetensors")

    assert train("first")["heads._extra_state"] == 1
    a, b = (train(str(x), "--init", tmp_path / "first", "--slack-penalty", x) for x in (0, 50))
    assert not torch.equal(a["heads.actor.weight"], b["heads.actor.weight"])


def test_init_keeps_a_named_segmenter_and_otherwise_the_sources(tmp_path):
    def train(name, *flags):
        socialnav(
            "train", "reactive", "--out", tmp_path / name, "--steps", 32, "--num-scenes", 1, *flags
        )
        weights = safetensors.torch.load_file(tmp_path / name / "policy.safetensors")
        config = json.loads((tmp_path / name / "config.json").read_text())
        return sum(x.sum() for k, x in weights.items() if ".segmenter." in k), config["frozen"]

    save_network(RedNet("small", depth=False), mine := tmp_path / "mine.safetensors")
    shipped, own = train("a"), train("b", "--init", tmp_path / "a", "--segmenter", mine)
    mine.unlink()
    assert shipped[0] != own[0]
    assert train("c", "--init", tmp_path / "b") == own


def test_the_help_shows_the_recipes_defaults(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "400")
    with pytest.raises(SystemExit):
        main(["train", "--help"])
    text = " ".join(capsys.readouterr().out.replace("│", " ").split())
    assert "(default: 24 32 at laptop scale, 64 64 at gpu scale, 256 256 at paper scale;" in text
    assert "Reward for success (default: 12.0 at laptop scale" in text
