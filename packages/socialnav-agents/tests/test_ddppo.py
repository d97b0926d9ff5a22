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

from socialnav_agents import DDPPO, BeliefPolicy, GruPolicy, make_vec_env
from socialnav_agents.auxiliary import TASKS
from socialnav_agents.ddppo.rollout import Rollout
from socialnav_agents.ddppo.update import update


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


SMALL_BELIEFS = {
    "auxiliary": {name: {"horizon": 3} for name in TASKS},
    "hidden_size": 16,
    "features_extractor_kwargs": {"channels": (8, 8), "blocks": 1},
}
POLICIES = {
    "gru": (GruPolicy, {}),
    "beliefs": (BeliefPolicy, SMALL_BELIEFS),
    "tethered lstm": (BeliefPolicy, SMALL_BELIEFS | {"cell": "lstm", "tethered": True}),
}


def navigator(overlap=False, policy="gru", **arguments):
    arguments |= {"resolution": 16, "open_scenes": 1, "proximity_sensors": True}
    venv, (kind, options) = make_vec_env("SocialObjectNav-v0", 6, **arguments), POLICIES[policy]
    settings = {"n_steps": 12, "n_minibatches": 2, "overlap": overlap, "seed": 0}
    return DDPPO(kind, venv, policy_kwargs=options, **settings)


def collect(model):
    _, callback = model._setup_learn(1, reset_num_timesteps=False)
    return model.collect(callback)


@given(st.integers(0, 10**6), st.floats(0, 1), st.floats(0, 1))
def test_advantages_match_their_definition(seed, gamma, gae_lambda):
    torch.manual_seed(seed)
    steps, rollout = 7, Rollout(7, torch.zeros(1), torch.zeros(1, 1), torch.tensor(0), 2)
    values, is_first = torch.randn(steps + 1, 1, 2), torch.rand(steps + 1, 1) < 0.3
    rollout.values, rollout.is_first = values[:-1], is_first[:-1]
    rollout.rewards, rollout.log_probs = torch.randn(steps, 1, 2), -8 * torch.rand(steps, 1, 2)
    rollout.estimate_advantages(values[-1], is_first[-1], gamma, gae_lambda)
    for start, head in np.ndindex(steps, 2):
        expected, trace = 0, 1
        for t in range(start, steps):
            future = 0 if is_first[t + 1] else gamma * values[t + 1, 0, head]
            expected += trace * (rollout.rewards[t, 0, head] + future - values[t, 0, head])
            if is_first[t + 1]:
                break
            chances = rollout.log_probs[t, 0].exp()
            trace *= gamma * gae_lambda * min(max(chances[head] / chances[0], 0.01), 1)
        torch.testing.assert_close(rollout.advantages[start, 0, head], expected)


@pytest.mark.parametrize("policy", POLICIES)
def test_replaying_a_rollout_gives_the_log_probabilities_it_was_collected_with(policy):
    model = navigator(policy=policy, max_steps=5).learn(1)  # which moves the input's statistics
    model.policy.heads.actor.weight.data.normal_(std=0.3)  # so that the state matters
    rollout = collect(model)  # which starts in the middle of episodes
    assert rollout.is_first[1:].any()
    model.policy.set_training_mode(True)
    for batch in map(rollout.minibatch, torch.randperm(6).split(2)):
        outputs = model.policy.unroll(batch.observations, batch.state, batch.is_first)
        chosen = outputs.action_parameters.take_along_dim(batch.actions[..., None, None], 3)[..., 0]
        torch.testing.assert_close(chosen, batch.log_probs, atol=1e-4, rtol=0)


@pytest.mark.parametrize("policy", ["gru", "tethered lstm"])
@pytest.mark.parametrize(
    ("ending", "future"), [({"max_steps": 1}, 6), ({"collision_distance": 99}, 0)]
)
def test_timeouts_bootstrap_and_collisions_do_not(policy, ending, future):
    unpaid = dict.fromkeys(("progress_reward", "exploration_reward", "slack_penalty"), 0)
    model = navigator(policy=policy, **ending, **unpaid)
    heads = model.policy.heads
    heads.critic.weight.data.zero_()
    heads.critic.bias.data.fill_(2)
    heads.actor.bias.data[::4] = -99  # stop
    rollout = collect(model)
    assert (rollout.values == 6).all()
    torch.testing.assert_close(rollout.returns, torch.full((12, 6, heads.count), 0.99 * future))


def test_the_tethered_head_is_paid_for_success_alone_and_takes_over():
    model = navigator(policy="tethered lstm", success_distance=999, num_people=0)
    heads = model.policy.heads
    heads.actor.bias.data[:] = torch.tensor([0, 0, 0, 0, -99, -99, 0, -99])
    rollout = collect(model)
    assert len(rollout.actions.unique()) == 4
    assert torch.equal(rollout.rewards[..., 1], 2.5 * (rollout.actions == 0))
    assert (rollout.rewards[..., 0] != rollout.rewards[..., 1]).all()

    assert model.learn(4 * 72).policy.heads.acting == 0  # the last rollout begins at 75%
    assert model.learn(5 * 72).policy.heads.acting == 1
    rollout = collect(model)
    assert (rollout.actions == 2).all()
    assert (model.predict(model.env.reset())[0] == 2).all()
    update(model.policy, rollout, model._update_settings(), model.workers)
    assert heads.critic.weight.grad.any(dim=1).tolist() == [False, True]


def test_passes_of_few_frames_give_the_same_gradient():
    gradients = []
    for max_frames in (None, 24):
        model = navigator()
        model.n_minibatches, model.max_frames = 1, max_frames
        model.policy.optimizer = torch.optim.SGD(model.policy.parameters())
        gradients.append([weight.grad for weight in model.learn(1).policy.parameters()])
    torch.testing.assert_close(*gradients)


@pytest.mark.parametrize(
    ("policy", "overlap"), [("GruPolicy", False), ("GruPolicy", True), ("BeliefPolicy", False)]
)
def test_it_learns_a_task_that_needs_memory(policy, overlap):
    tasks = {"auxiliary": ["cpca4", "pbl"], "hidden_size": 32} if policy == "BeliefPolicy" else {}
    options = {"n_steps": 10, "overlap": overlap, "seed": 0, "policy_kwargs": tasks}
    model = DDPPO(policy, DummyVecEnv([Recall] * 16), 3e-3, **options).learn(8000)
    assert evaluate_policy(model, DummyVecEnv([Recall] * 4), 100, warn=False)[0] > 0.95


def test_it_learns_to_reach_a_point(hall):
    files = hall() | {"episodes": None}
    venv = make_vec_env("PointNav-v0", 64, exploration_reward=0, max_steps=150, **files)
    model = DDPPO(GruPolicy, venv, 1.5e-3, n_steps=16, gae_lambda=0.75, seed=0)
    assert np.mean(model.learn(10_000).ep_success_buffer) < 0.2
    assert np.mean(model.learn(100_000).ep_success_buffer) > 0.8


@pytest.mark.parametrize("policy", ["gru", "beliefs"])
def test_callbacks_saving_and_loading(policy, tmp_path):
    model, scorer = navigator(policy=policy, max_steps=5), navigator(max_steps=5).get_env()
    callbacks = [CheckpointCallback(12, tmp_path), EvalCallback(scorer, eval_freq=12, verbose=0)]
    model.learn(144, callbacks, progress_bar=True)
    assert len(list(tmp_path.glob("*.zip"))) == 2
    assert np.isfinite(callbacks[1].best_mean_reward)

    model.save(tmp_path / "model")
    other_envs = make_vec_env("SocialObjectNav-v0", 2, resolution=16, proximity_sensors=True)
    loaded, seen = DDPPO.load(tmp_path / "model", other_envs), other_envs.reset()
    np.testing.assert_equal(*(each.predict(seen, deterministic=True) for each in (model, loaded)))
    torch.testing.assert_close(
        *(each.policy.optimizer.state_dict()["state"] for each in (model, loaded))
    )
    assert loaded.learn(24, reset_num_timesteps=False).num_timesteps == 168


@pytest.mark.parametrize("overlap", [False, True])
def test_a_seed_fixes_training(overlap):
    torch.testing.assert_close(
        *(navigator(overlap, "beliefs").learn(200).policy.state_dict() for _ in "ab"),
        atol=0,
        rtol=0,
    )


def test_an_overlapped_update_gives_the_same_result_and_is_not_lost():
    plain, overlapped = (navigator(overlap).learn(1).policy for overlap in (False, True))
    torch.testing.assert_close(overlapped.state_dict(), plain.state_dict())
    torch.testing.assert_close(*(p.optimizer.state_dict()["state"] for p in (overlapped, plain)))
    assert not torch.equal(plain.heads.actor.weight, navigator().policy.heads.actor.weight)


def test_bad_settings_are_refused():
    with pytest.raises(ValueError, match="n_steps=0"):
        DDPPO(GruPolicy, Recall(), n_steps=0)
    with pytest.raises(ValueError, match="tethered=True needs a SocialNav env"):
        DDPPO(GruPolicy, Recall(), policy_kwargs={"tethered": True})
    with pytest.raises(ValueError, match="cell='rnn'"):
        DDPPO(BeliefPolicy, Recall(), policy_kwargs={"cell": "rnn"})
    with pytest.raises(TypeError, match="needs ForecastPolicy, GruPolicy"):
        DDPPO(torch.nn.Linear, Recall())


def test_a_rollout_larger_than_memory_is_refused_before_any_step():
    venv = make_vec_env("PointNav-v0", 4096, resolution=256, sensors=["rgb"])
    model = DDPPO(GruPolicy, venv, n_steps=100_000)
    with pytest.raises(MemoryError, match=r"4,096 envs and 100,000 steps need 75,0\d\d GiB"):
        model.learn(1)
    assert not venv.envs.batch.backend.is_running
