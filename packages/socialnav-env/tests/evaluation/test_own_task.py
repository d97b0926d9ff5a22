"""Users' terms, wrappers and ids in an evaluation, and an agent's view of the env."""

import json
import shutil

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Box
from gymnasium.wrappers import vector

from socialnav_env import Ending, Metric, Reward, Sensor, compare, evaluate
from socialnav_env.cli import main
from socialnav_env.evaluation import Agent, AgentError, Evaluation

FEW = {"num_episodes": 8, "sample": "first", "sensors": (), "max_steps": 30}


def nearest(state):
    return state.people_distances.min(axis=1)


TERMS = [
    Reward("paces", lambda state: state.action == 1, weight=0.5),
    Sensor("nearest", lambda state: nearest(state)[:, None], Box(0, np.inf, (1,))),
    Metric("closest", nearest, reduce="min"),
    Metric("never", lambda state: np.inf + state.yaw),
    Ending("bumped", lambda state: state.collided),
]


def actions_of(result):
    return [episode["actions"] for episode in result.episodes]


def test_terms_reach_every_output(tmp_path):
    result = evaluate("forward", out=tmp_path, terms=TERMS, num_envs=3, replays=2, **FEW)
    lines = [*map(json.loads, (tmp_path / "episodes.jsonl").read_text().splitlines())]
    for line in lines:
        assert line["reward_paces"] == 0.5 * line["actions"].count("1")
        assert line["bumped"] == (line["outcome"] == "bumped")
        assert line["closest"] >= line["min_distance"] - 1e-5  # which also looks between steps
        assert line["never"] is None
    metrics = json.loads((tmp_path / "metrics.json").read_text())
    for name in ("reward_paces", "bumped", "closest"):
        assert metrics[name]["mean"] == pytest.approx(np.mean([line[name] for line in lines]))
        assert name in (tmp_path / "report.html").read_text()
    assert metrics["breakdown"]["outcome"]["bumped"]["episodes"] > 2
    assert (Evaluation.read(tmp_path).metrics, result.terms[0]) == (metrics, TERMS[0].describe())
    table = compare(tmp_path, evaluate("random", terms=TERMS, **FEW))
    assert table.header[-4:] == ["reward_paces", "closest", "never", "bumped"]
    assert "reward paces (weight=0.5)" in table.note


def test_no_key_of_an_episodes_line_can_name_a_term(maple, tmp_path):
    evaluate("forward", out=tmp_path, num_episodes=1, replays=0, **maple)
    line = json.loads((tmp_path / "episodes.jsonl").read_text())
    for name in (*line, *json.loads((tmp_path / "metrics.json").read_text())):
        with pytest.raises(ValueError, match="is built in"):
            evaluate("forward", terms=Metric(name, nearest))


def test_other_endings_or_rewards_are_another_task():
    plain, ended, paid = (evaluate("forward", terms=t, **FEW) for t in ((), TERMS[4:], TERMS[:1]))
    with pytest.raises(ValueError, match="differ in the ending 'bumped'"):
        compare(plain, ended)
    assert compare(plain, ended, allow=["terms"]).rows
    assert compare(plain, paid).rows
    with pytest.raises(ValueError, match="differ in the reward 'paces'"):
        compare(plain, paid, metrics=["reward"])
    with pytest.raises(ValueError, match="no metric 'reward_paces' in common"):
        compare(plain, paid, metrics=["reward_paces"])


def test_a_users_sensor_is_privileged_unless_it_says_otherwise():
    def act(seen):
        return 2 if seen.get("nearest")[0] < 2 else 1

    with pytest.raises(AgentError, match="reads 'nearest', which is privileged"):
        evaluate(act, terms=TERMS, **FEW)
    marked = evaluate(act, terms=TERMS, privileged=["nearest"], **FEW)
    fair = Sensor("nearest", TERMS[1].function, TERMS[1].space, privileged=False)
    unmarked = evaluate(act, terms=[fair, TERMS[4]], **FEW)
    assert (marked.privileged, unmarked.privileged) == (["nearest"], [])
    assert actions_of(marked) == actions_of(unmarked)


def test_a_wrapper_cannot_pass_on_a_sensor_that_is_withheld():
    sizes = []
    options = {"terms": TERMS, "wrappers": [vector.FlattenObservation], "proximity_sensors": True}
    options |= FEW | {"num_episodes": 1}
    for declared in ([], ["nearest"], ["risk"]):
        evaluate(lambda seen: sizes.append(len(seen)) or 0, privileged=declared, **options)
    assert sizes == [24, 25, 25]  # 21 goals, gps and compass


class Mirrored(gym.vector.VectorActionWrapper):
    def actions(self, actions):
        return np.array([0, 1, 3, 2])[actions]


class Twice(gym.vector.VectorWrapper):
    def step(self, actions):
        first = self.env.step(actions)
        second = self.env.step(actions)
        return second[0], first[1] + second[1], first[2] | second[2], first[3] | second[3], {}


def test_wrappers_apply_to_actions_and_rewards():
    plain = evaluate(lambda _: 3, **FEW)
    doubled = [Mirrored, lambda envs: vector.TransformReward(envs, lambda rewards: 2 * rewards)]
    wrapped = evaluate(lambda _: 2, wrappers=doubled, num_envs=3, **FEW)
    assert wrapped.episodes == [each | {"reward": 2 * each["reward"]} for each in plain.episodes]
    assert wrapped.caveats == ["The env has these wrappers: Mirrored, TransformReward."]
    repeated = evaluate(lambda _: 3, wrappers=[Twice], num_envs=3, **FEW)
    assert actions_of(repeated) == actions_of(plain)


@pytest.mark.parametrize(
    "wrapper", [vector.RecordEpisodeStatistics, vector.DictInfoToList, vector.ClipReward]
)
def test_gymnasiums_wrappers_change_no_outcome(wrapper):
    wrap = (lambda envs: wrapper(envs, -99, 99)) if wrapper is vector.ClipReward else wrapper
    expected = evaluate("oracle", num_envs=3, **FEW).episodes
    assert evaluate("oracle", wrappers=[wrap], num_envs=3, **FEW).episodes == expected


def test_a_wrapper_that_ends_episodes_or_drops_options_is_refused():
    class Impatient(gym.vector.VectorWrapper):
        def step(self, actions):
            seen, rewards, terminated, truncated, info = self.env.step(actions)
            return seen, rewards, terminated, truncated | True, info

    class Deaf(gym.vector.VectorWrapper):
        def reset(self, *, seed=None, options=None):
            return self.env.reset(seed=seed)

    for wrapper, message in ((Impatient, "with an Ending term"), (Deaf, "pass the options")):
        with pytest.raises(ValueError, match=message):
            evaluate("forward", wrappers=[wrapper], **FEW)


@pytest.fixture
def register():
    yield lambda *entry, **options: gym.register("Mine-v0", *entry, **options)
    gym.registry.pop("Mine-v0")


def test_an_id_with_arguments_of_its_own_plays_in_batches(register):
    own = {"goal": "point", "num_people": 5, "terms": TERMS[2:3]}
    register("socialnav_env:NavigationEnv", kwargs=own | {"split": "train"})
    found = evaluate("oracle", "Mine-v0", terms=TERMS[:1], **FEW)
    same = {"num_people": 5, "terms": [TERMS[2], TERMS[0]]}
    assert found.episodes == evaluate("oracle", "SocialPointNav-v0", **same, **FEW).episodes
    assert (found.env, found.source, found.changed_settings["num_people"]) == ("Mine-v0", "val", 5)


def test_an_id_that_wraps_a_single_env(register, tmp_path):
    def make(**arguments):
        env = gym.make("SocialObjectNav-v0", **arguments)
        return gym.wrappers.TransformAction(env, lambda action: 5 - action, None)

    register(make)
    found = evaluate(lambda _: 2, "Mine-v0", seeds=2, out=tmp_path, replays=1, **FEW)
    assert found.episodes == evaluate(lambda _: 3, seeds=2, **FEW).episodes
    assert found.wrappers == ["TransformAction"]


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        (lambda: gym.make("PointNav-v0"), "must pass its keyword arguments"),
        (lambda **_: gym.make("PointNav-v0", sensors=()), "must pass its keyword arguments"),
        (lambda **_: gym.make("CartPole-v1"), "not a SocialNav env"),
    ],
)
def test_an_id_that_cannot_be_scored_is_refused(register, entry, message):
    register(entry)
    with pytest.raises(ValueError, match=message):
        evaluate("forward", "Mine-v0", **FEW)


class Shy(Agent):
    privileged = ("state",)

    def prepare(self, env):
        self.env = env

    def act(self, turn):
        return np.where(nearest(self.env.state)[turn.envs] < 2, 2, 1)


def test_an_agent_that_declares_it_reads_the_state():
    def by_sensor(seen):
        return 2 if seen["nearest"][0] < 2 else 1

    found = evaluate(Shy(), num_envs=3, **FEW)
    expected = evaluate(by_sensor, terms=TERMS[1], privileged=["nearest"], **FEW)
    assert (found.episodes, found.privileged) == (expected.episodes, ["state"])
    with pytest.raises(AgentError, match="state, which must be declared"):
        evaluate(type("Sly", (Shy,), {"privileged": ()}), **FEW)


def test_an_evaluation_that_lacks_a_metric_or_a_field_opens(tmp_path):
    result = evaluate("forward", out=tmp_path / "new", replays=0, **FEW)
    old = shutil.copytree(tmp_path / "new", tmp_path / "old")
    metrics = json.loads((old / "metrics.json").read_text())
    del metrics["stl"], metrics["evaluation"]["wrappers"], metrics["evaluation"]["settings"]["hfov"]
    (old / "metrics.json").write_text(json.dumps(metrics))
    lines = [{k: v for k, v in each.items() if k != "stl"} for each in result.episodes]
    (old / "episodes.jsonl").write_text("\n".join(map(json.dumps, lines)))
    assert Evaluation.read(old).episodes == [each | {"stl": None} for each in result.episodes]
    assert compare(old, result, metrics=["stl"]).rows[0][-1] == "–"


FILE = """
from socialnav_env import Metric

def speed(state):
    return abs(state.velocity).sum(axis=1)

good = [Metric("speed", speed)]
bad = Metric("broken", lambda state: state.people_distance)
"""


def test_terms_from_the_command_line(tmp_path, capsys):
    (file := tmp_path / "mine.py").write_text(FILE)
    command = ["evaluate", "forward", "--num-episodes", "2", "--replays", "0", "--out"]
    main([*command, str(tmp_path / "a"), "--terms", f"{file}:good"])
    assert "speed" in capsys.readouterr().out
    with pytest.raises(SystemExit, match="the metric 'broken' raised AttributeError"):
        main([*command, str(tmp_path / "b"), "--terms", f"{file}:good", f"{file}:bad"])
    assert 'mine.py", line 8' in capsys.readouterr().err
    with pytest.raises(SystemExit, match="is not a term"):
        main([*command, str(tmp_path / "c"), "--terms", f"{file}:speed"])


def test_a_bug_keeps_its_traceback_in_a_command(tmp_path, monkeypatch):
    monkeypatch.setattr("socialnav_env.evaluation.sampling.count_offered", lambda *_: int("x"))
    with pytest.raises(ValueError, match="invalid literal"):
        main(["evaluate", "forward", "--out", str(tmp_path)])
