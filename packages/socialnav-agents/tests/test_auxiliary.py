"""Each auxiliary loss against a loop that takes one window and one step at a time."""

import runpy
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from gymnasium.spaces import Box
from hypothesis import given, settings
from hypothesis import strategies as st
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch.nn import functional

from socialnav_agents import DDPPO, BeliefPolicy, LossInputs, Sizes, Windows, make_vec_env
from socialnav_agents.auxiliary import TASKS, make_tasks

STEPS, ENVS = 12, 3
SENSORS = {"risk": Box(0, 1, (1,)), "social_compass": Box(0, 1, (8,)), "gps": Box(-9, 9, (2,))}
SIZES = Sizes(belief=6, visual=5, actions=4, sensors=SENSORS)


class Sample:
    """A random minibatch with episode ends in it, and a task whose windows start at every step."""

    def __init__(self, name, seed, horizon):
        torch.manual_seed(seed)
        self.task = make_tasks({name: {"horizon": horizon, "share": 1}}, SIZES)[name]
        self.is_first = torch.rand(STEPS, ENVS) < 0.15
        self.is_first[0], self.is_first[6, 0] = True, True
        self.actions = torch.randint(4, (STEPS, ENVS))
        self.beliefs = torch.randn(STEPS, ENVS, 6, requires_grad=True)
        self.visuals = torch.randn(STEPS, ENVS, 5, requires_grad=True)
        self.seen = {name: torch.rand(STEPS, ENVS, *box.shape) for name, box in SENSORS.items()}
        labelled = self.seen | self.task.label(self.seen, self.is_first, None)[0]
        flat = {name: values.flatten(0, 1) for name, values in labelled.items()}
        batch = SimpleNamespace(labels=flat, is_first=self.is_first, actions=self.actions)
        generator = torch.Generator().manual_seed(seed)
        self.windows = Windows(self.task, self.beliefs, self.visuals, batch, generator)

    def starts(self):
        """Each step and env, and how many later frames of its window are in its episode."""
        for t in range(STEPS):
            for env in range(ENVS):
                reach = 0
                while t + reach + 1 < STEPS and not self.is_first[t + reach + 1, env]:
                    reach += 1
                yield t, env, min(reach, self.task.horizon)

    def follow(self, action_gru, state, t, env):
        """The state after an action, by torch's own GRU cell."""
        gru = action_gru.gru
        weights = gru.from_input, gru.from_state[0][0].T
        biases = gru.input_biases[0][0, 0], gru.state_biases[0][0, 0]
        embedded = action_gru.embedding(self.actions[t, env])
        return torch.gru_cell(embedded[None], state[None], *weights, *biases)[0]


def mean(terms):
    return torch.stack(terms).mean() if terms else torch.tensor(0.0)


def cpca(s):
    task, terms = s.task, []
    negatives = s.visuals.flatten(0, 1)[s.windows._order].view_as(s.visuals)
    for t, env, reach in s.starts():
        state = s.beliefs[t, env]
        for j in range(1, reach + 1):
            state = s.follow(task.imagine, state, t + j - 1, env)
            candidates = s.visuals[t + j, env], negatives[t + j, env]
            scores = torch.cat(
                [task.score(task.query(state) + task.candidate(c)) for c in candidates]
            )
            truth = torch.tensor([1.0, 0])
            terms.append(functional.binary_cross_entropy(scores.sigmoid(), truth, reduction="sum"))
    return mean(terms)


def gid(s):
    task, terms = s.task, []
    for t, env, reach in s.starts():
        if reach == task.horizon:
            state = task.start(torch.cat([s.beliefs[t, env], s.visuals[t + reach, env]]))
            for j in range(reach):
                terms.append(functional.cross_entropy(task.guess(state), s.actions[t + j, env]))
                state = s.follow(task.follow, state, t + j, env)
    return mean(terms)


def pbl(s):
    task, ahead, back, lengths, visual_lengths = s.task, [], [], [], []
    units = functional.normalize(s.visuals, dim=2)
    for t, env, reach in s.starts():
        state = s.beliefs[t, env]
        back.append(functional.mse_loss(task.to_belief(units[t, env]), state.detach()))
        visual_lengths.append(s.visuals[t, env].norm())
        for j in range(min(reach + 1, task.horizon)):
            state = s.follow(task.imagine, state, t + j, env)
            guess = task.to_visual(state)
            ahead.append(functional.mse_loss(guess / guess.norm(), units[t + j, env].detach()))
            lengths.append(guess.norm())
    drift = 0.02 * (mean(lengths) - 1) ** 2 + 0.002 * (mean(visual_lengths) - 1) ** 2
    return mean(ahead) + mean(back) + drift / 0.15


def proximity(s):
    task, terms = s.task, []
    truth = s.seen["risk" if task.name == "risk" else "social_compass"]
    for t, env, reach in s.starts():
        state = s.beliefs[t, env]
        for j in range(min(reach + 1, task.horizon)):
            state = s.follow(task.imagine, state, t + j, env)
            terms.append(functional.mse_loss(task.read(state).sigmoid(), truth[t + j, env]))
    return mean(terms)


def adp(s):
    terms = []
    for t, env, reach in s.starts():
        if reach == s.task.horizon:
            guess = s.task.guess(torch.cat([s.beliefs[t, env], s.visuals[t + reach, env]]))
            counts = Counter(s.actions[t : t + reach, env].tolist())
            chances = guess.softmax(dim=0)
            terms.append(sum(n / reach * (n / reach / chances[a]).log() for a, n in counts.items()))
    return mean(terms)


def cells_so_far(gps, is_first, t, env):
    start = max(step for step in range(t + 1) if is_first[step, env])
    return [(round(2 * x), round(2 * y)) for x, y in gps[start : t + 1, env].tolist()]


def coverage(s):
    task, terms = s.task, []
    for t, env, reach in s.starts():
        trail = cells_so_far(s.seen["gps"], s.is_first, t, env)
        visits = torch.tensor([trail.count(trail[-1]) / 500])
        state = task.start(torch.cat([s.beliefs[t, env], visits]))
        for j in range(1, reach + 1):
            state = s.follow(task.follow, state, t + j - 1, env)
            new = set(cells_so_far(s.seen["gps"], s.is_first, t + j, env)) - set(trail)
            terms.append(
                functional.cross_entropy(task.guess(state), torch.tensor(min(len(new), 9)))
            )
    return mean(terms)


LOOPS = {"cpca4": cpca, "cpca32": cpca, "gid": gid, "pbl": pbl, "adp": adp, "coverage": coverage}
LOOPS |= {"risk": proximity, "compass": proximity}


@pytest.mark.parametrize("name", TASKS)
@pytest.mark.parametrize("horizon", [1, 4, 11])
def test_a_loss_and_its_gradients_equal_the_loop(name, horizon):
    sample = Sample(name, seed=horizon, horizon=horizon)
    found, expected = sample.task.loss(sample.windows), LOOPS[name](sample)
    torch.testing.assert_close(found, expected)
    leaves = [sample.beliefs, sample.visuals, *sample.task.parameters()]
    expected = expected + 0 * sample.beliefs.sum()  # when no window fits
    gradients = (torch.autograd.grad(y, leaves, materialize_grads=True) for y in (found, expected))
    torch.testing.assert_close(*gradients)


@given(st.integers(0, 10**6), st.integers(1, 14))
def test_no_window_crosses_the_end_of_an_episode_or_a_rollout(seed, horizon):
    sample = Sample("risk", seed, horizon)
    windows, reaches = sample.windows, {t * ENVS + env: n for t, env, n in sample.starts()}
    assert sorted(windows.frames[0].tolist()) == sorted(reaches)
    for frames, inside in zip(windows.frames.T.tolist(), windows.inside.T.tolist(), strict=True):
        reach = reaches[frames[0]]
        assert inside == [j <= reach for j in range(horizon + 1)]
        assert frames[: reach + 1] == [frames[0] + j * ENVS for j in range(reach + 1)]


@settings(max_examples=15)
@given(st.integers(0, 10**6), st.integers(1, 9))
def test_visits_are_counted_across_rollouts(seed, length):
    torch.manual_seed(seed)
    gps, is_first = torch.randn(30, 2, 2) / 2, torch.rand(30, 2) < 0.08
    is_first[0], task, carried, found = True, TASKS["coverage"](SIZES), None, []
    for part, firsts in zip(gps.split(length), is_first.split(length), strict=True):
        labels, carried = task.label({"gps": part}, firsts, carried)
        found += labels["visits"].tolist()
    trails = [[cells_so_far(gps, is_first, t, env) for env in range(2)] for t in range(30)]
    assert found == [[trail.count(trail[-1]) for trail in both] for both in trails]
    assert len(carried) == max(map(len, trails[-1]))  # nothing older is kept


def test_tasks_that_take_turns_add_up_to_the_same_loss():
    venv = make_vec_env("SocialObjectNav-v0", 2, sensors=(), proximity_sensors=True, open_scenes=1)
    tasks = {name: {"share": 1} for name in ("gid", "pbl", "risk")}
    model = DDPPO(BeliefPolicy, venv, policy_kwargs={"auxiliary": tasks, "hidden_size": 8})
    policy, batch = model.policy, model.collect(model._setup_learn(1)[1]).minibatch(torch.arange(2))
    outputs = policy.unroll(batch.observations, batch.state, batch.is_first)

    def total(turn):
        losses = policy.extra_losses(LossInputs(outputs, batch, 2, turn, torch.Generator()))
        logs = {each.name: each.value for each in losses}
        return sum(each.weight * each.value for each in losses if each.weight), logs

    whole, logs = total(0)
    weighted = (
        0.1 * logs["auxiliary/gid"] + 0.15 * logs["auxiliary/pbl"] + 0.05 * logs["auxiliary/risk"]
    )
    torch.testing.assert_close(whole, 2 * weighted - 0.075 * logs["train/attention_entropy"])
    policy.task_turns = 2
    halves = [total(turn)[0] for turn in (6, 7)]
    assert halves[0] != halves[1]
    torch.testing.assert_close(sum(halves) / 2, whole)


def test_each_loss_falls_in_a_short_run():
    class Losses(BaseCallback):
        def _on_step(self):
            return True

        def _on_rollout_start(self):
            history.append(dict(self.logger.name_to_value))
            self.logger.dump()

    cameras = {"resolution": 16, "sensors": ("depth", "semantic")}
    venv = make_vec_env("SocialObjectNav-v0", 16, proximity_sensors=True, open_scenes=2, **cameras)
    columns = {"channels": (), "hints": True, "visual_dim": 32}
    options = {"auxiliary": list(TASKS), "hidden_size": 16, "n_layers": 1, "odometry": True}
    options["features_extractor_kwargs"], history = columns, []
    # The tasks outweigh the reward, so that the policy's habits hold still.
    model = DDPPO(
        BeliefPolicy,
        venv,
        1e-2,
        n_minibatches=1,
        n_epochs=5,
        aux_coef=50,
        policy_kwargs=options,
        seed=0,
    )
    model.learn(40 * 16 * 32, Losses(), log_interval=0)
    for name in TASKS:
        losses = torch.tensor([logs[f"auxiliary/{name}"] for logs in history[1:]])
        assert losses[-5:].mean() < 0.9 * losses[0], name
    assert sum(history[-1][f"attention/{name}"] for name in TASKS) == pytest.approx(1)


@pytest.mark.parametrize(
    ("auxiliary", "message"),
    [
        (["cpca32"], "cpca32 has a horizon of 32.*n_steps=5; give at least 32"),
        ({"gid": {"horizon": 5}}, "gid has a horizon of 5.*at least 6"),
        (["risk"], "risk needs the sensor 'risk'.*proximity_sensors=True"),
        (["compass"], "compass needs the sensor 'social_compass'"),
        (["cpca"], "'cpca' is not accepted.*cpca4, cpca32"),
        ([torch.nn.Linear], "give a subclass of AuxiliaryTask"),
        (["gid", "gid"], "two auxiliary tasks are named 'gid'"),
        ({"gid": {"k": 2}}, "gid has no option 'k'"),
        ({"gid": {"share": 0}}, "gid's share=0 is not accepted"),
    ],
)
def test_what_cannot_be_learned_is_refused_before_training(auxiliary, message):
    venv = make_vec_env("SocialObjectNav-v0", sensors=())
    with pytest.raises(ValueError, match=message):
        DDPPO(BeliefPolicy, venv, n_steps=5, policy_kwargs={"auxiliary": auxiliary})


def test_an_extractor_of_ones_own_is_used():
    class Pose(BaseFeaturesExtractor):
        def __init__(self, space):
            super().__init__(space, 7)
            self.layer = torch.nn.Linear(2, 7)

        def forward(self, observations):
            return self.layer(observations["gps"])

    venv = make_vec_env("SocialObjectNav-v0", 2, sensors=(), proximity_sensors=True, open_scenes=1)
    options = {"features_extractor_class": Pose, "auxiliary": list(TASKS), "hidden_size": 8}
    model = DDPPO(BeliefPolicy, venv, policy_kwargs=options)
    before = model.policy.features_extractor.layer.weight.clone()
    assert not torch.equal(model.learn(1).policy.features_extractor.layer.weight, before)


def test_the_example_task_trains(capsys):
    runpy.run_path(Path(__file__).parents[3] / "examples" / "own_task.py")["main"](1)
    assert capsys.readouterr().out.count("goal_ahead") == 2  # its loss and its attention
