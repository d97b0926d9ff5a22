"""The losses that an update sums, against hand arithmetic."""

import gymnasium as gym
import pytest
import torch

from socialnav_agents import DDPPO, GruPolicy, Loss, LossInputs, make_vec_env
from socialnav_agents.ddppo.ppo import UpdateSettings, ppo_losses
from socialnav_agents.ddppo.tether import tether_losses
from socialnav_agents.losses import Minibatch, Outputs
from socialnav_agents.policies.action_heads import CategoricalHead
from socialnav_agents.policies.heads import Heads

HEAD = CategoricalHead(gym.spaces.Discrete(2))
SETTINGS = UpdateSettings(*[None] * len(UpdateSettings._fields))._replace(
    clip_range=0.2, vf_coef=0.5, ent_coef=0.1
)


def experience(old, new, values, advantages, returns):
    """Action 0 was taken throughout. `old` and `new` are its probabilities; old values are 1."""
    actions, ones = torch.zeros(old.shape[:2]).long(), torch.ones_like(old)
    outputs = Outputs(torch.stack([new, 1 - new], dim=3).log(), values, None, None, None)
    return outputs, Minibatch(None, None, None, actions, old.log(), advantages, returns, {}, ones)


def values_of(losses):
    return {loss.name: loss.value for loss in losses}


def test_the_losses_by_hand():
    old, new = torch.full((1, 3, 1), 0.5), torch.tensor([0.75, 0.75, 0.55]).view(1, 3, 1)
    advantages, returns = torch.tensor([[1.0, -1, 2], [1, 2, 3]]).view(2, 1, 3, 1)
    losses = ppo_losses(HEAD, *experience(old, new, 2 * old, advantages, returns), SETTINGS)
    terms, entropy = values_of(losses), torch.distributions.Bernoulli(new).entropy().mean()
    assert terms["train/policy_loss"] == pytest.approx(-(1.2 - 1.5 + 2.2) / 3)
    assert terms["train/value_loss"] == pytest.approx(5 / 3)
    assert terms["train/clip_fraction"] == pytest.approx(2 / 3)
    assert terms["train/entropy"] == pytest.approx(entropy)
    assert [loss.weight for loss in losses] == [1, 0.5, -0.1, None, None]


def test_the_value_is_clipped_around_its_old_estimate():
    half, values = torch.full((1, 2, 1), 0.5), torch.tensor([[[9], [1.25]]])
    settings = SETTINGS._replace(clip_range_vf=0.5)
    terms = values_of(ppo_losses(HEAD, *experience(half, half, values, half, 6 * half), settings))
    assert terms["train/value_loss"] == pytest.approx((1.5**2 + 1.75**2) / 2)


def test_the_tethered_head_is_measured_against_the_acting_one():
    chances, ones = torch.tensor([[[0.5, 0.2]]]), torch.ones(1, 1, 2)
    outputs, batch = experience(chances, chances, ones, ones, ones)
    acting = ppo_losses(HEAD, outputs, batch, SETTINGS)
    idle = tether_losses(Heads(1, HEAD, 2, 0), LossInputs(outputs, batch, 1, 0, None), SETTINGS)
    assert acting[0] == ("train/policy_loss", pytest.approx(-0.5 / 0.5), 0.5)
    assert idle[0] == ("tether/policy_loss", pytest.approx(-0.2 / 0.5), 0.5)


def learner_with_loss(name):
    class Shrinking(GruPolicy):
        def extra_losses(self, inputs):
            return [Loss(name, inputs.outputs.visuals.square().mean(), 30.0)]

    venv = make_vec_env("PointNav-v0", 4, sensors=(), num_scenes=1)
    return DDPPO(Shrinking, venv, 1e-2, n_steps=4, policy_kwargs={"tethered": True}, seed=0)


def test_a_policys_own_loss_is_logged_weighted_and_minimised():
    model = learner_with_loss("mine/size").learn(16)
    logs = dict(model.logger.name_to_value)
    ppo = sum(
        logs[f"{head}/{name}"] * weight / 2
        for head in ("train", "tether")
        for name, weight in {"policy_loss": 1, "value_loss": 0.5, "entropy": -0.01}.items()
    )
    assert logs["train/loss"] == pytest.approx(ppo + 30 * logs["mine/size"], rel=1e-4)
    assert model.learn(80).logger.name_to_value["mine/size"] < logs["mine/size"] / 3


def test_two_losses_may_not_share_a_name():
    with pytest.raises(ValueError, match="two losses have the same name"):
        learner_with_loss("train/entropy").learn(1)
