"""What a callback or an argument does under `PPO`, it does under `DDPPO`, or is refused."""

import numpy as np
import pytest
import torch
from stable_baselines3.common.callbacks import BaseCallback, CheckpointCallback
from stable_baselines3.common.logger import KVWriter, Logger

from socialnav_agents import DDPPO, make_vec_env
from socialnav_agents.ddppo.callbacks import needs_numpy

ROLLOUT = 32  # steps, over all envs


class Do(BaseCallback):
    def __init__(self, step=None, start=None, end=None):
        super().__init__()
        self.actions = {"step": step, "start": start, "end": end}

    def _act(self, moment):
        if self.actions[moment]:
            self.actions[moment](self)
        return True

    def _on_step(self):
        return self._act("step")

    def _on_rollout_start(self):
        self._act("start")

    def _on_rollout_end(self):
        self._act("end")


class Rows(KVWriter, list):
    def write(self, key_values, key_excluded, step=0):
        self.append(dict(key_values))


def learner(**options):
    venv = make_vec_env("PointNav-v0", 4, sensors=(), num_scenes=1, max_steps=6)
    model = DDPPO("GruPolicy", venv, **{"n_steps": 8, "seed": 0} | options)
    model.set_logger(Logger(None, [Rows()]))
    return model


def logged(model, name):
    return [row.get(name) for row in model.logger.output_formats[0]]


def weights(model):
    return torch.nn.utils.parameters_to_vector(model.policy.parameters()).detach()


def collect(model, callback):
    return model.collect(model._setup_learn(1, callback)[1])


def test_changes_to_a_step_reach_the_rollout():
    def change(callback):
        step = callback.locals
        step["rewards"][:], step["actions"][:], step["dones"][0] = 5, 3, True
        step["values"][:], step["log_probs"][:] = 7, -2
        step["new_obs"]["gps"][:] = 9
        for info in step["infos"]:
            info["TimeLimit.truncated"] = False

    rollout = collect(learner(), Do(change))
    for name, value in {"rewards": 5, "actions": 3, "values": 7, "log_probs": -2}.items():
        assert (getattr(rollout, name) == value).all()
    assert (rollout.observations["gps"][1:] == 9).all()
    assert rollout.is_first[:, 0].all()


def test_the_rollout_buffer_can_be_changed_as_in_sb3():
    def pay(callback):
        buffer = callback.model.rollout_buffer
        assert (buffer.rewards.shape, buffer.actions.shape, buffer.pos) == ((8, 4), (8, 4, 1), 8)
        buffer.rewards = np.full((8, 4), 2)
        buffer.compute_returns_and_advantage(callback.locals["values"], callback.locals["dones"])
        callback.locals["rollout_buffer"].advantages += 1
        with pytest.raises(AttributeError, match=r"locals\['new_obs'\]"):
            _ = buffer.observations

    rollout = collect(learner(gamma=0), Do(end=pay))
    torch.testing.assert_close(rollout.returns, torch.full((8, 4, 1), 2.0))
    torch.testing.assert_close(rollout.advantages, 3 - rollout.values)


def set_bias(callback):
    if callback.num_timesteps == ROLLOUT:
        callback.model.policy.heads.critic.bias.data.fill_(50)


def freeze(callback):
    if callback.num_timesteps == ROLLOUT:
        callback.model.policy.requires_grad_(False).heads.critic.requires_grad_()
        callback.frozen = callback.model.policy.heads.actor.weight.clone()


@pytest.mark.parametrize("overlap", [False, True])
def test_changes_to_the_policy_last(overlap):
    model = learner(overlap=overlap).learn(3 * ROLLOUT, Do(start=set_bias))
    assert model.policy.heads.critic.bias.item() == pytest.approx(50, abs=0.1)
    model = learner(overlap=overlap).learn(3 * ROLLOUT, callback := Do(start=freeze))
    assert torch.equal(model.policy.heads.actor.weight, callback.frozen)


@pytest.mark.parametrize("overlap", [False, True])
@pytest.mark.parametrize(
    "change",
    [
        lambda model: setattr(model, "ent_coef", 5),
        lambda model: setattr(model, "clip_range", lambda _: 1e-6),
        lambda model: setattr(model, "target_kl", 1e-12),
        lambda model: model.policy.optimizer.param_groups[0].update(weight_decay=9),
        lambda model: model.policy.optimizer.state.clear(),
    ],
)
def test_changes_to_the_settings_count(change, overlap):
    plain, changed = (
        learner(overlap=overlap).learn(3 * ROLLOUT, callback)
        for callback in (None, Do(start=lambda callback: change(callback.model)))
    )
    assert not torch.equal(weights(plain), weights(changed))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda model: setattr(model, "batch_size", 8), "give n_minibatches"),
        (lambda model: model.policy.heads.actor.weight.register_hook(abs), "give overlap=False"),
        (
            lambda model: setattr(
                model.policy, "optimizer", torch.optim.SGD(model.policy.parameters())
            ),
            "give overlap=False",
        ),
    ],
)
def test_what_cannot_take_effect_is_refused(change, message):
    with pytest.raises((TypeError, ValueError), match=message):
        learner(overlap=True).learn(ROLLOUT, Do(start=lambda callback: change(callback.model)))


def test_only_callbacks_that_read_no_step_keep_a_rollout_on_the_gpu(tmp_path):
    class Mine(CheckpointCallback):
        pass

    def needs(*callbacks):
        return needs_numpy(learner()._init_callback([*callbacks], progress_bar=True))

    stated = Do()
    stated.takes_tensors = True
    assert not needs(CheckpointCallback(9, tmp_path), stated)
    assert needs(stated, Do())
    assert needs(Mine(9, tmp_path))


def test_ppos_arguments_and_logs():
    numbers = {"n_epochs": np.int64(2), "n_steps": np.int32(8), "seed": np.int64(1)}
    model, seen = learner(clip_range=lambda left: left / 5, clip_range_vf=0.3, **numbers), []
    model.learn(
        np.int64(2 * ROLLOUT), Do(end=lambda it: seen.append(dict(it.logger.name_to_value)))
    )
    assert logged(model, "train/clip_range") == [0.2, 0.1]
    assert logged(model, "train/n_updates") == [2, 4]
    assert logged(model, "rollout/success_rate") == logged(model, "rollout/success") == [0, 0]
    assert seen[1]["train/approx_kl"] == logged(model, "train/approx_kl")[0] > 0
    learner(use_sde=False, sde_sample_freq=-1)
    with pytest.raises(TypeError, match="does not support use_sde"):
        learner(use_sde=True)


def test_target_kl_stops_before_the_step_that_passes_it():
    def steps(**options):
        model = learner(n_epochs=5, n_minibatches=1, **options).learn(1)
        return model.policy.optimizer.state[model.policy.heads.actor.bias]["step"]

    assert (steps(target_kl=1e-9), steps(target_kl=9)) == (1, 5)


@pytest.mark.parametrize("overlap", [False, True])
def test_a_nan_loss_stops_training_and_spares_the_weights(overlap):
    model = learner(overlap=overlap)
    before = weights(model)
    with pytest.raises(FloatingPointError, match="NaN or infinite in update 1"):
        model.learn(3 * ROLLOUT, Do(lambda callback: callback.locals["rewards"].fill(np.nan)))
    assert torch.equal(weights(model), before)


def test_learning_again_starts_from_the_head_that_learns_the_reward():
    model = learner(policy_kwargs={"tethered": True}, tether_switch=0.5).learn(2 * ROLLOUT)
    heads, seen = model.policy.heads, []
    retired, acting = heads.actor.weight.detach().clone().chunk(2)
    model.learn(
        ROLLOUT, Do(start=lambda _: seen.extend([heads.acting, heads.actor.weight[:4].clone()]))
    )
    assert seen[0] == 0
    assert torch.equal(seen[1], acting)
    assert not torch.equal(retired, acting)


def test_a_failed_save_leaves_the_earlier_file(tmp_path, monkeypatch):
    model = learner()
    model.save(tmp_path / "model")
    before = (tmp_path / "model.zip").read_bytes()
    monkeypatch.setattr("os.fsync", lambda _: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        model.learn(1).save(tmp_path / "model")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]
