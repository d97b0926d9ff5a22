"""DD-PPO across processes, on Gloo. Run as a script, this file is one of those processes."""

import json
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import torch
from stable_baselines3.common.callbacks import BaseCallback, CheckpointCallback
from stable_baselines3.common.logger import configure
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.vec_env import VecNormalize

from socialnav_agents import DDPPO, BeliefPolicy, join_workers, make_vec_env
from socialnav_agents.ddppo.rollout import Rollout
from socialnav_agents.ddppo.update import update

PER_STEP = "is_first", "actions", "log_probs", "values", "advantages", "returns"


def navigator(n_envs, shard=0, num_shards=1, auxiliary=(), **options):
    shards = {"shard": shard, "num_shards": num_shards}
    venv = make_vec_env(
        "SocialObjectNav-v0", n_envs, resolution=8, open_scenes=1, max_steps=5, **shards
    )
    small = {"hidden_size": 8, "features_extractor_kwargs": {"channels": (4,), "blocks": 1}}
    small["auxiliary"] = auxiliary
    return DDPPO(BeliefPolicy, venv, n_steps=8, policy_kwargs=small, **options)


def gradients_of_one_step(model, rollout):
    model.n_minibatches, model.max_grad_norm = 1, 1e9
    update(model.policy, rollout, model._update_settings(), model.workers)
    return {name: weight.grad for name, weight in model.policy.named_parameters()}


class Watch(BaseCallback):
    def __init__(self, delay=0.0, last_call=None):
        super().__init__()
        self.delay, self.last_call, self.lengths, self.houses = delay, last_call, [], set()

    def _on_step(self):
        time.sleep(self.delay)
        self.houses |= {info["episode_index"] // 10_000 for info in self.locals["infos"]}
        return self.n_calls != self.last_call

    def _on_rollout_end(self):
        self.lengths.append(len(self.locals["rollout"].actions))


class Meddle(BaseCallback):
    """Logs its worker's rank and keeps the raw `gps`. On the second worker it changes a weight."""

    def __init__(self, rank):
        super().__init__()
        self.rank, self.seen = rank, []

    def _on_training_start(self):
        self.seen.append(self.training_env.get_original_obs()["gps"])
        if self.rank:
            self.model.policy.heads.critic.bias.data.fill_(50)

    def _on_step(self):
        self.seen.append(self.training_env.get_original_obs()["gps"])
        self.logger.record("mine/rank", self.rank)
        return True


class Normed(BaseFeaturesExtractor):
    def __init__(self, space):
        super().__init__(space, 2)
        self.norm = torch.nn.BatchNorm1d(2)

    def forward(self, observations):
        return self.norm(observations["gps"])


def pool_everything(rank, folder):
    venv = make_vec_env("PointNav-v0", 64, sensors=(), num_scenes=1, max_steps=(8, 4)[rank])
    venv, meddle = VecNormalize(venv), Meddle(rank)
    model = DDPPO(
        "GruPolicy", venv, seed=0, overlap=True, policy_kwargs={"features_extractor_class": Normed}
    )
    model.policy.heads.actor.bias.data[0] = -99  # stop
    model.set_logger(configure(f"{folder}/logs", ["json", "tensorboard"]))
    model.learn(2 * 4096, [meddle, CheckpointCallback(16, folder, save_vecnormalize=True)])
    for _ in range(10):
        model.save(f"{folder}/shared")
        DDPPO.load(f"{folder}/shared")
    statistics = venv.obs_rms["gps"]
    found = {
        "gps": np.concatenate(meddle.seen),
        "moments": np.stack([statistics.mean, statistics.var]),
    }
    found = {name: torch.tensor(values) for name, values in found.items()}
    found["meddled"] = model.policy.state_dict()

    model = DDPPO("GruPolicy", venv, ent_coef=rank, n_steps=2, tensorboard_log=f"{folder}/board")
    with pytest.raises(
        ValueError, match="every worker needs the same ent_coef, and they have 0, 1"
    ):
        model.learn(1)
    return found


def work(folder):
    found = {}
    with join_workers() as (rank, count):
        for overlap in (False, True):  # with no seed, they begin with different weights
            model, watch = navigator(3, rank, count, ["cpca4", "gid"], overlap=overlap), Watch()
            found[f"trained {overlap}"] = model.learn(150, watch).policy.state_dict()
        found |= {"houses": watch.houses, "steps": model.num_timesteps}

        model = navigator(3, rank, count, seed=0)
        _ = model.workers
        rollout = model.collect(model._setup_learn(1)[1])
        found["rollout"] = dict(vars(rollout))
        found["gradients"] = gradients_of_one_step(model, rollout)
        found["statistics"] = model.policy.features_extractor.images.standardiser.totals

        model, watch = navigator(3, rank, count, ["cpca4"], preemption=0.5), Watch(0.4 * rank)
        found["hurried"] = model.learn(80, watch).policy.state_dict()
        found |= {"lengths": watch.lengths, "hurried steps": model.num_timesteps}

        found["stopped at"] = model.learn(10**6, Watch(last_call=11 * rank)).num_timesteps
        found |= pool_everything(rank, folder)
    torch.save(found, Path(folder) / f"{rank}.pt")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("workers")


@pytest.fixture(scope="module")
def two(folder, torchrun):
    process = torchrun("--standalone", "--nproc-per-node", 2, __file__, folder)
    output = process.communicate(timeout=200)[0]
    assert process.returncode == 0, output
    return [torch.load(folder / f"{rank}.pt") for rank in range(2)]


@pytest.mark.parametrize("run", ["trained False", "trained True", "hurried", "meddled"])
def test_workers_end_with_identical_weights(two, run):
    torch.testing.assert_close(two[0][run], two[1][run], atol=0, rtol=0)


def test_workers_count_steps_together_and_play_apart(two):
    assert two[0]["steps"] == two[1]["steps"] == 4 * 48
    assert [{house % 2 for house in each["houses"]} for each in two] == [{0}, {1}]
    assert not torch.equal(*(each["rollout"]["actions"] for each in two))


def test_their_gradient_and_statistics_are_one_workers_on_the_joined_batch(two):
    parts, joined = [each["rollout"] for each in two], Rollout.__new__(Rollout)
    for name in PER_STEP:
        setattr(joined, name, torch.cat([part[name] for part in parts], dim=1))
    joined.labels = {}
    joined.state = torch.cat([part["state"] for part in parts])
    joined.observations = {
        name: torch.cat([part["observations"][name] for part in parts], dim=1)
        for name in parts[0]["observations"]
    }
    alone = navigator(6, seed=0)
    expected = gradients_of_one_step(alone, joined)
    statistics = alone.policy.features_extractor.images.standardiser.totals
    assert expected["heads.actor.weight"].abs().max() > 1e-3
    for each in two:
        torch.testing.assert_close(each["gradients"], expected, atol=1e-5, rtol=1e-3)
        torch.testing.assert_close(each["statistics"], statistics, atol=0, rtol=1e-5)


def test_a_slowed_worker_is_preempted_but_collects_a_quarter(two):
    quick, slow = (each["lengths"] for each in two)
    assert set(quick) == {8}
    assert 2 <= min(slow) <= max(slow) < 8
    assert two[0]["hurried steps"] == two[1]["hurried steps"] == 3 * sum(quick + slow)


def test_one_workers_callback_stops_them_all(two):
    assert two[0]["stopped at"] == two[1]["stopped at"] < 500


def test_logs_are_pooled_and_written_once(two, folder):
    rows = [*map(json.loads, (folder / "logs" / "progress.json").read_text().splitlines())]
    assert [row["mine/rank"] for row in rows] == [0.5, 0.5]
    assert [row["rollout/ep_len_mean"] for row in rows] == pytest.approx([16 / 3] * 2, abs=0.05)
    assert len([*folder.glob("board/*/events*")]) == len([*folder.glob("logs/events*")]) == 1


def test_their_checkpoints_load(two, folder):
    steps = [DDPPO.load(path).num_timesteps for path in folder.glob("rl_model_*.zip")]
    assert sorted(steps) == [2048, 4096, 6144, 8192]
    assert not [*folder.glob(".*")]


def test_normalisation_and_a_callbacks_change_reach_every_worker(two):
    seen = torch.cat([each["gps"] for each in two]).double()
    for each in two:
        expected = torch.stack([seen.mean(dim=0), seen.var(dim=0, correction=0)])
        torch.testing.assert_close(each["moments"], expected, atol=1e-5, rtol=0)
        assert each["meddled"]["heads.critic.bias"] == pytest.approx(50, abs=0.1)


if __name__ == "__main__":
    work(sys.argv[1])
