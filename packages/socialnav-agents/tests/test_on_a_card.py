"""The learner with `device="cuda"`: on a GPU if there is one, or in Numba's simulator."""

import numpy as np
import pytest
import torch
from stable_baselines3.common.callbacks import ConvertCallback
from stable_baselines3.common.evaluation import evaluate_policy

from socialnav_agents import DDPPO, GruPolicy, make_vec_env
from socialnav_agents.ddppo import checkpoint
from socialnav_agents.ddppo.device_feed import DeviceFeed

pytestmark = pytest.mark.card


@pytest.fixture
def navigator(card, monkeypatch):
    """Makes the same model on either device. The simulated card's tensors are the CPU's."""
    if not card.is_real:
        monkeypatch.setattr(DeviceFeed, "_tensor", lambda _, array: torch.as_tensor(array._ary))
        monkeypatch.setattr(
            "socialnav_agents.ddppo.algorithm.is_on_device",
            lambda model: model.env.get_attr("device")[0] == "cuda",
        )

    def make(device, **arguments):
        arguments |= {"resolution": 12, "split": "val", "open_scenes": 1, "scene_steps": 10**6}
        venv = make_vec_env("SocialObjectNav-v0", 3, device=device, **arguments)
        options = {"policy_kwargs": {"mixed_precision": False, "tethered": True}, "seed": 0}
        model = DDPPO(
            GruPolicy, venv, n_steps=10, device=device if card.is_real else "cpu", **options
        )
        model.policy.heads.actor.bias.data[0] = -1  # stop
        model.policy.heads.critic.bias.data[:] = 1  # so that a missed timeout shows
        return model

    return make


def collect(model):
    return model.collect(model._setup_learn(1, reset_num_timesteps=False)[1])


@pytest.mark.parametrize("max_steps", [3, 12])
def test_a_rollout_is_the_same_as_on_the_cpu(navigator, max_steps):
    models = [navigator(on, max_steps=max_steps, success_distance=5) for on in ("cpu", "cuda")]
    for _ in range(3):
        expected, found = map(collect, models)
        for name in ("actions", "is_first", "rewards", "values", "returns"):
            ours, theirs = getattr(found, name).cpu(), getattr(expected, name)
            torch.testing.assert_close(ours, theirs, atol=0.02, rtol=0)
    lengths = [episode["l"] for episode in models[1].ep_info_buffer]
    assert min(lengths) < max(lengths) == max_steps
    for theirs, ours in zip(*(model.ep_info_buffer for model in models), strict=True):
        assert ours | {"t": 0} == pytest.approx(theirs | {"t": 0}, abs=1e-3)


def test_a_rollout_makes_no_trip_to_the_host_at_each_step(navigator, card):
    model = navigator("cuda")
    collect(model)

    def watch(step):
        def watched(*arguments):  # from the first step until the last one is over
            if card.is_real:
                torch.cuda.set_sync_debug_mode("error")
            rewards = step(*arguments)
            if card.is_real and arguments[1] == model.n_steps - 1:
                torch.cuda.set_sync_debug_mode("default")
            return rewards

        return watched

    card.trips = 0
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(DeviceFeed, "step", watch(DeviceFeed.step))
        try:
            collect(model)
        finally:
            if card.is_real:
                torch.cuda.set_sync_debug_mode("default")
    assert card.trips == 0


def test_observations_reach_pytorch_without_a_copy(navigator):
    model = navigator("cuda")
    collect(model)
    for name, tensor in DeviceFeed(model).observations.items():
        array = model.env.unwrapped.envs.observations[name]
        assert tensor.data_ptr() == array.__cuda_array_interface__["data"][0]


def test_a_callback_gets_infos_and_changes_rewards_as_on_the_cpu(navigator):
    def pay(step, _):
        step["rewards"] += [10 * info["distance_to_goal"] for info in step["infos"]]
        return True

    models = [navigator(on, max_steps=4) for on in ("cpu", "cuda")]
    for model in models:
        model.lr_schedule = lambda _: 0
        model.learn(30)  # on the GPU, with no trip to the host
    callbacks = [m._setup_learn(1, ConvertCallback(pay), False)[1] for m in models]
    expected, found = (m.collect(callback) for m, callback in zip(models, callbacks, strict=True))
    assert expected.rewards[..., 0].min() > 1
    torch.testing.assert_close(found.returns.cpu(), expected.returns, atol=0.05, rtol=0)


def test_it_trains_resumes_and_serves_sb3s_tools(navigator):
    model, twin = navigator("cuda", max_steps=4).learn(30), navigator("cuda", max_steps=4)
    checkpoint.restore(twin, checkpoint.capture(model))
    torch.testing.assert_close(*(collect(each).returns for each in (model, twin)))
    assert np.isfinite(evaluate_policy(model, model.env, 3)[0])
