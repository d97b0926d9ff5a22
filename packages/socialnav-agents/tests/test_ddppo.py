"""The learner, against slow and obvious arithmetic, and on tasks with known answers."""

import gymnasium as gym
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from stable_baselines3.common.callbacks import CheckpointCallback, EvalCallback
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import DummyVecEnv

from socialnav_agents import DDPPO, GruPolicy, make_vec_env
from socialnav_agents.ddppo.rollout import Minibatch, Rollout
from socialnav_agents.ddppo.update import ppo_terms


class Recall(gym.Env):
    """Shows a bit, then nothing for three steps, then pays for repeating it."""

    observation_space, action_space = gym.spaces.Box(-1, 1, (2,)), gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.bit, self.steps = self.np_random.integers(2), 0
        return np.float32([2 * self.bit - 1, 0]), {}

    def step(self, action):
        self.steps += 1
        is_over = self.steps == 5
        return (
            np.float32([0, self.steps == 4]),
            float(is_over and action == self.bit),
            is_over,
            False,
            {},
        )


def navigator(overlap=False, **arguments):
    venv = make_vec_env("SocialObjectNav-v0", 6, resolution=16, open_scenes=1, **arguments)
    return DDPPO(GruPolicy, venv, n_steps=12, n_minibatches=2, overlap=overlap, seed=0)


def collect(model):
    _, callback = model._setup_learn(1, reset_num_timesteps=False)
    return model.collect(callback)


@given(st.integers(0, 10**6), st.floats(0, 1), st.floats(0, 1))
def test_advantages_match_their_definition(seed, gamma, gae_lambda):
    torch.manual_seed(seed)
    steps, rollout = 7, Rollout(7, torch.zeros(1), torch.zeros(1, 1))
    values, is_first = torch.randn(steps + 1, 1), torch.rand(steps + 1, 1) < 0.3
    rollout.values, rollout.is_first, rollout.rewards = (
        values[:-1],
        is_first[:-1],
        torch.randn(steps, 1),
    )
    rollout.estimate_advantages(values[-1], is_first[-1], gamma, gae_lambda)
    for start in range(steps):
        expected = 0
        for t in range(start, steps):
            future = 0 if is_first[t + 1] else gamma * values[t + 1]
            expected += (gamma * gae_lambda) ** (t - start) * (
                rollout.rewards[t] + future - values[t]
            )
            if is_first[t + 1]:
                break
        torch.testing.assert_close(rollout.advantages[start], expected)


def test_the_loss_by_hand():
    old, new = torch.full((1, 3), 0.5), torch.tensor([[0.75, 0.75, 0.55]])
    actions, advantages = torch.zeros(1, 3, dtype=torch.long), torch.tensor([[1.0, -1, 2]])
    batch = Minibatch(None, None, None, actions, old.log(), advantages, torch.tensor([[1.0, 2, 3]]))
    terms = ppo_terms(batch, torch.stack([new, 1 - new], dim=2).log(), torch.ones(1, 3), 0.2)
    assert terms["policy_loss"] == pytest.approx(-(1.2 - 1.5 + 2.2) / 3)
    assert terms["value_loss"] == pytest.approx(5 / 3)
    assert terms["clip_fraction"] == pytest.approx(2 / 3)
    assert terms["entropy"] == pytest.approx(torch.distributions.Bernoulli(new).entropy().mean())


def test_replaying_a_rollout_gives_the_log_probabilities_it_was_collected_with():
    model = navigator(max_steps=5)
    model.policy.actor.weight.data.normal_(std=0.3)  # so that the state matters
    collect(model)
    rollout = collect(model)  # which starts in the middle of episodes
    assert rollout.is_first[1:].any()
    for batch in rollout.minibatches(3, torch.Generator()):
        log_probs = model.policy(batch.observations, batch.state, batch.is_first)[0]
        chosen = log_probs.gather(2, batch.actions[..., None])[..., 0]
        torch.testing.assert_close(chosen, batch.log_probs, atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    ("ending", "future"), [({"max_steps": 1}, 6), ({"collision_distance": 99}, 0)]
)
def test_timeouts_bootstrap_and_collisions_do_not(ending, future):
    unpaid = dict.fromkeys(("progress_reward", "exploration_reward", "slack_penalty"), 0)
    model = navigator(**ending, **unpaid)
    model.policy.critic.weight.data.zero_()
    model.policy.critic.bias.data.fill_(2)
    rollout = collect(model)
    assert (rollout.values == 6).all()
    torch.testing.assert_close(rollout.advantages + 6, torch.full((12, 6), 0.99 * future))


@pytest.mark.parametrize("overlap", [False, True])
def test_it_learns_a_task_that_needs_memory(overlap):
    model = DDPPO(
        "GruPolicy", DummyVecEnv([Recall] * 16), 3e-3, n_steps=10, overlap=overlap, seed=0
    ).learn(8000)
    assert evaluate_policy(model, DummyVecEnv([Recall] * 4), 100, warn=False)[0] > 0.95


def test_it_learns_to_reach_a_point(hall):
    files = hall() | {"episodes": None}
    venv = make_vec_env("PointNav-v0", 64, exploration_reward=0, max_steps=150, **files)
    model = DDPPO(GruPolicy, venv, 1.5e-3, n_steps=16, gae_lambda=0.75, seed=0)
    assert np.mean(model.learn(10_000).ep_success_buffer) < 0.2
    assert np.mean(model.learn(100_000).ep_success_buffer) > 0.8


def test_callbacks_saving_and_loading(tmp_path):
    model, scorer = navigator(max_steps=5), navigator(max_steps=5).get_env()
    callbacks = [CheckpointCallback(12, tmp_path), EvalCallback(scorer, eval_freq=12, verbose=0)]
    model.learn(144, callbacks, progress_bar=True)
    assert len(list(tmp_path.glob("*.zip"))) == 2
    assert np.isfinite(callbacks[1].best_mean_reward)

    model.save(tmp_path / "model")
    other_envs = make_vec_env("SocialObjectNav-v0", 2, resolution=16)
    loaded, seen = DDPPO.load(tmp_path / "model", other_envs), other_envs.reset()
    np.testing.assert_equal(*(each.predict(seen, deterministic=True) for each in (model, loaded)))
    torch.testing.assert_close(
        *(each.policy.optimizer.state_dict()["state"] for each in (model, loaded))
    )
    assert loaded.learn(24, reset_num_timesteps=False).num_timesteps == 168


@pytest.mark.parametrize("overlap", [False, True])
def test_a_seed_fixes_training(overlap):
    torch.testing.assert_close(
        *(navigator(overlap).learn(200).policy.state_dict() for _ in "ab"), atol=0, rtol=0
    )


def test_an_overlapped_update_gives_the_same_result_and_is_not_lost():
    plain, overlapped = (navigator(overlap).learn(1).policy for overlap in (False, True))
    torch.testing.assert_close(overlapped.state_dict(), plain.state_dict())
    torch.testing.assert_close(*(p.optimizer.state_dict()["state"] for p in (overlapped, plain)))
    assert not torch.equal(plain.actor.weight, navigator().policy.actor.weight)


def test_bad_settings_are_refused():
    with pytest.raises(ValueError, match="n_steps=0"):
        DDPPO(GruPolicy, Recall(), n_steps=0)
    with pytest.raises(TypeError, match="needs GruPolicy"):
        DDPPO(torch.nn.Linear, Recall())
