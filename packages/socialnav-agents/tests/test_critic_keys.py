"""Observations that only the critic reads."""

import gymnasium as gym
import numpy as np
import pytest
import torch
from sb3_contrib import RecurrentPPO
from stable_baselines3.common.vec_env import DummyVecEnv

from socialnav_agents import DDPPO, BeliefPolicy, GruPolicy, load, make_vec_env
from socialnav_env import evaluate
from socialnav_env.cli import main

KEYS = "risk", "social_compass"
SMALL = ["--steps", 32, "--num-envs", 2, "--num-scenes", 1, "--max-steps", 9]
FEW = {"num_episodes": 2, "num_scenes": 1, "max_steps": 9, "deterministic": True}


class Lottery(gym.Env):
    """Pays 1 if `prize` is infinite, whatever the action."""

    action_space = gym.spaces.Discrete(2)
    observation_space = gym.spaces.Dict(
        view=gym.spaces.Box(0, 1, (1,)), prize=gym.spaces.Box(0, np.inf, (1,))
    )

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.seen = {
            "view": np.float32([0]),
            "prize": np.float32([self.np_random.choice([0, np.inf])]),
        }
        return self.seen, {}

    def step(self, action):
        return self.seen, float(self.seen["prize"][0] > 0), True, False, {}


def socialnav(*arguments):
    main([*map(str, arguments)])


def outputs(policy, seen):
    tensors, envs = policy.obs_to_tensor(seen)[0], len(next(iter(seen.values())))
    is_first = torch.ones(envs, dtype=torch.bool)
    return policy.step(policy.preprocess(tensors), policy.initial_state(envs), is_first)


@pytest.mark.parametrize(
    ("kind", "options"), [(GruPolicy, {}), (BeliefPolicy, {"auxiliary": ["risk"]})]
)
def test_they_change_values_and_never_actions(kind, options):
    venv = make_vec_env(
        "SocialObjectNav-v0", 3, 0, sensors=(), num_scenes=1, proximity_sensors=True
    )
    space = gym.spaces.Dict(venv.observation_space.spaces | {"mine": gym.spaces.Discrete(2)})
    policy = kind(space, venv.action_space, critic_keys=[*KEYS, "mine"], **options)
    seen = venv.reset() | {"mine": np.zeros(3, int)}
    actions, values, state = outputs(policy, seen)
    withheld = {name: x for name, x in seen.items() if name not in policy.critic_keys}
    for changed in (*(seen | {name: seen[name] + 1} for name in policy.critic_keys), withheld):
        other_actions, other_values, other_state = outputs(policy, changed)
        assert torch.equal(actions, other_actions)
        assert torch.equal(state, other_state)
        assert (values != other_values).all()


@pytest.mark.parametrize("kind", [DDPPO, RecurrentPPO])
def test_the_critic_learns_from_them(kind, tmp_path):
    options = {"critic_keys": ["prize"], "hidden_size": 4, "optimizer_class": "adam"}
    venv = DummyVecEnv([Lottery] * 16)
    model = kind(GruPolicy, venv, 3e-3, n_steps=8, n_epochs=8, policy_kwargs=options, seed=0)
    model.learn(1536).policy.save(tmp_path / "policy")
    policy = GruPolicy.load(tmp_path / "policy")
    seen = {"view": np.zeros((2, 1)), "prize": np.array([[0], [np.inf]])}
    actions, values, _ = outputs(policy, seen)
    assert values.flatten().tolist() == pytest.approx([0, 1], abs=0.15)
    torch.testing.assert_close(actions[0], actions[1])
    assert policy.predict({"view": np.zeros(1)})[0] in Lottery.action_space


def test_a_run_is_scored_without_them_and_is_not_marked(tmp_path):
    socialnav("train", "gru", "--out", run := tmp_path / "run", *SMALL, "--critic-keys", *KEYS)
    socialnav("train", "gru", "--out", run, "--resume", "--steps", 64, "--critic-keys", *KEYS)
    with pytest.raises(SystemExit, match=r"has critic_keys=\['risk', 'social_compass'\]"):
        socialnav("train", "gru", "--out", run, "--resume", "--critic-keys", "risk")
    model = load(run)
    assert model.policy.critic_keys == KEYS
    as_run, as_model = evaluate(run, **FEW), evaluate(model, **FEW)
    assert as_run.episodes == as_model.episodes
    for result in (as_run, as_model):
        assert (result.privileged, result.settings["proximity_sensors"]) == ([], False)

    socialnav(
        "train", "gru", "--out", tmp_path / "next", *SMALL, "--init", run, "--critic-keys", "risk"
    )
    assert load(tmp_path / "next").policy.critic_keys == ("risk",)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["gps"], "one of the actor's sensors"),
        (["nothing"], "'nothing', which the env lacks"),
        (["risk", "--no-proximity-sensors"], "give proximity_sensors=True"),
        (["risk", "--use-proximity"], "critic_keys without risk"),
    ],
)
def test_keys_that_cannot_be_the_critics_are_refused(flags, message, tmp_path):
    with pytest.raises(SystemExit, match=message):
        socialnav("train", "gru", "--out", tmp_path, *SMALL, "--critic-keys", *flags)
