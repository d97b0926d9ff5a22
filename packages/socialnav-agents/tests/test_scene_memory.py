"""SMTSC and its baselines."""

import json

import gymnasium as gym
import numpy as np
import pytest
import torch
from sb3_contrib import RecurrentPPO
from stable_baselines3.common.callbacks import ConvertCallback
from stable_baselines3.common.env_util import make_vec_env as make_stock_vec_env
from torch import nn

from socialnav_agents import (
    DDPPO,
    LstmPolicy,
    ReactivePolicy,
    SmtPolicy,
    SmtscPolicy,
    make_vec_env,
)
from socialnav_agents.policies.scene_memory import Attention, SceneMemory
from socialnav_agents.run_folder import SHIPPED
from socialnav_env import evaluate
from socialnav_env.cli import main

POLICIES = {
    ReactivePolicy: {},
    LstmPolicy: {"hidden_size": 16},
    SmtPolicy: {"hidden_size": 16, "capacity": 12},
    SmtscPolicy: {"hidden_size": 16, "capacity": 30},
}


@pytest.fixture
def venv(maple):
    arguments = {"resolution": (36, 48), "sensors": ["rgb"], "action_sensor": True, "max_steps": 19}
    return make_vec_env("SocialObjectNav-v0", 3, seed=0, **arguments | maple)


def test_attention_matches_torchs():
    torch.manual_seed(0)
    ours, theirs = Attention(32, 8), nn.MultiheadAttention(32, 8, batch_first=True)
    inputs, entries, ages = torch.randn(2, 5, 32), torch.randn(2, 9, 32), torch.rand(5, 9)
    hidden = torch.where(torch.rand(2, 5, 9) < 0.3, -torch.inf, 0)
    theirs.in_proj_weight.data = torch.cat([x.weight for x in (ours.query, ours.key, ours.value)])
    theirs.in_proj_bias.data[:32], theirs.out_proj = ours.query.bias, ours.output
    mask = (hidden[:, None] - ours.forgetting[:, None, None] * ages).flatten(0, 1)
    mixed = ours.norms[0](inputs + theirs(inputs, entries, entries, attn_mask=mask)[0])
    expected = ours.norms[1](mixed + ours.feed(mixed).relu())
    torch.testing.assert_close(ours(inputs, entries, ages, hidden)[0], expected)


@pytest.mark.parametrize("cuts", [[], [1], [7, 8, 20], [*range(1, 30)]])
def test_memory_sees_all_of_its_episodes_past_and_nothing_else(cuts):
    torch.manual_seed(0)
    memory = SceneMemory(6, 16, 8, capacity=40)
    inputs, poses, is_first = torch.randn(30, 2, 6), torch.randn(30, 2, 4), torch.zeros(30, 2) > 0
    is_first[[0, 8, 9, 25], 0] = True

    def recall(inputs, cuts):
        state, outputs = torch.zeros(2, memory.state_size), []
        for part, at, first in zip(
            *(x.tensor_split(cuts) for x in (inputs, poses, is_first)), strict=True
        ):
            found, state = memory(part, at, state, first)
            outputs.append(found)
        return torch.cat(outputs)

    usual = recall(inputs, cuts)
    torch.testing.assert_close(usual, recall(inputs, []), atol=1e-4, rtol=0)
    for step, env, end in ((3, 0, 8), (8, 0, 9), (10, 0, 25), (0, 1, 30)):
        changed, expected = inputs.clone(), torch.zeros(30, 2) > 0
        changed[step, env], expected[step:end, env] = 5, True
        assert torch.equal((recall(changed, cuts) != usual).any(dim=2), expected)


def test_the_memory_says_where_its_entries_were():
    memory = SceneMemory(1, 8, 8, capacity=4)
    memory.decoder.forgetting.data[:] = 100  # so every head reads the step before
    # One metre forward of the start, and turned left. The start is then a metre to the left.
    poses = torch.tensor([[0, 0, 0, 1], [0.2, 0, 1, 0]])[:, None]
    found, _ = memory(
        torch.zeros(2, 1, 1), poses, torch.zeros(1, memory.state_size), poses[..., 0] < 0
    )
    torch.testing.assert_close(found[1, 0, -4:].sinh() / 4, torch.tensor([0.0, -1, -1, 1]))


@pytest.mark.parametrize("policy", POLICIES)
def test_acting_and_training_give_the_same_log_probabilities(policy, venv, tmp_path):
    model = DDPPO(policy, venv, n_steps=8, policy_kwargs=POLICIES[policy], seed=0).learn(24)
    nn.init.normal_(model.policy.heads.actor.weight, std=0.1)
    callback = ConvertCallback(None)
    callback.init_callback(model)
    for _ in range(3):  # episodes span rollouts, end within them, and outlast a small capacity
        batch = model.collect(callback).minibatch(torch.arange(3))
        model.policy.set_training_mode(True)
        outputs = model.policy.unroll(batch.observations, batch.state, batch.is_first)
        again = outputs.action_parameters[:, :, 0].take_along_dim(batch.actions[..., None], dim=2)
        torch.testing.assert_close(again, batch.log_probs, atol=1e-4, rtol=0)
        assert "rgb" not in batch.observations
        assert batch.state.shape == (3, model.policy.state_size)

    model.save(tmp_path / "model")
    loaded, seen = DDPPO.load(tmp_path / "model"), venv.reset()
    ours, theirs = (each.predict(seen, deterministic=True) for each in (model, loaded))
    assert np.array_equal(ours[0], theirs[0])
    assert np.array_equal(ours[1], theirs[1])


@pytest.mark.parametrize("policy", POLICIES)
def test_stock_recurrent_ppo_trains_them(policy, venv):
    model = RecurrentPPO(
        policy, venv, n_steps=4, batch_size=12, n_epochs=1, policy_kwargs=POLICIES[policy]
    )
    before = model.policy.features_extractor.joint[0].weight.clone()
    assert not torch.equal(before, model.learn(12).policy.features_extractor.joint[0].weight)


def test_any_module_can_be_frozen_in(venv):
    own = nn.Sequential(nn.Conv2d(3, 2, 4, 4), nn.BatchNorm2d(2))
    options = {"features_extractor_kwargs": {"segmenter": own, "room_classifier": own}}
    model = DDPPO(SmtscPolicy, venv, n_steps=4, policy_kwargs=POLICIES[SmtscPolicy] | options)
    extractor = model.policy.features_extractor
    before = extractor.scene[0].weight.clone()
    model.learn(24)
    assert not torch.equal(before, extractor.scene[0].weight)
    for frozen in (extractor.segmenter, extractor.room_classifier):
        torch.testing.assert_close(frozen.network.state_dict(), own.state_dict(), atol=0, rtol=0)
    assert own.training
    assert own[0].weight.requires_grad


def test_a_missing_sensor_is_named(maple):
    with pytest.raises(
        ValueError, match="reads 'last_action', so the env needs action_sensor=True"
    ):
        DDPPO(SmtPolicy, make_vec_env("ObjectNav-v0", resolution=36, **maple))


class Cue(gym.Env):
    """Shows a side at the first step, and pays for naming it a hundred steps later."""

    observation_space, action_space = gym.spaces.Box(-9, 9, (3,)), gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.side, self.steps = self.np_random.integers(2), 0
        return 5 * np.eye(3, dtype=np.float32)[self.side], {}

    def step(self, action):
        self.steps += 1
        seen = np.array([*self.np_random.normal(0, 0.1, 2), self.steps == 100], np.float32)
        is_over = self.steps > 100
        return seen, float(is_over and action == self.side), is_over, False, {}


def test_only_a_memory_recalls_a_cue_from_100_steps_back():
    settings = {"n_steps": 101, "n_minibatches": 2, "gamma": 0, "seed": 0}
    smt, reactive = (
        DDPPO(policy, make_stock_vec_env(Cue, 16), 5e-3, policy_kwargs=options, **settings)
        for policy, options in (
            (SmtPolicy, {"hidden_size": 16, "capacity": 101}),
            (ReactivePolicy, {}),
        )
    )

    def score_after(model, steps):
        episodes = model.learn(steps, reset_num_timesteps=False).ep_info_buffer
        return np.mean([episode["r"] for episode in episodes])

    assert any(score_after(smt, 16_160) > 0.95 for _ in range(15))
    assert 0.3 < score_after(reactive, smt.num_timesteps) < 0.7


def test_a_run_holds_its_frozen_networks(maple, tmp_path):
    (own := tmp_path / "own.safetensors").write_bytes((SHIPPED / "rooms.safetensors").read_bytes())
    place = [word for name, value in maple.items() for word in (f"--{name}", str(value))]
    command = ["train", "smtsc", "--out", str(tmp_path / "run"), *place]
    with pytest.raises(SystemExit, match="segmenter must be a network for RGB alone"):
        main([*command, "--segmenter", str(own)])
    main([*command, "--steps", "1024", "--room-classifier", str(own)])
    own.unlink()
    main([*command, "--steps", "2048", "--resume"])
    assert json.loads((tmp_path / "run" / "config.json").read_text())["steps_done"] == 2048

    few = {"num_episodes": 3, "max_steps": 8, "deterministic": True, **maple}
    alone, together = (evaluate(tmp_path / "run", num_envs=count, **few) for count in (1, 7))
    assert alone.episodes == together.episodes
    assert (alone.semantic, alone.privileged) == ("none", [])
