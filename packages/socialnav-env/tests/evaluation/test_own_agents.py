"""The forms of a user's agent, privileged input, predicted labels, and agents that fail."""

import json
import random
import signal
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

import socialnav_env
from socialnav_env import PERSON, PredictedLabels, evaluate
from socialnav_env.cli import main
from socialnav_env.evaluation import AgentError, Evaluation, Interrupted

EXAMPLES = Path(__file__).parents[4] / "examples"
QUICK = {"resolution": 24, "num_episodes": 12, "max_steps": 40}


def read_episodes(folder):
    return [json.loads(line) for line in (folder / "episodes.jsonl").read_text().splitlines()]


class Counter:
    """Its actions depend on its own state, so sharing one between envs would show."""

    def reset(self):
        self.steps = 0

    def act(self, observation):
        self.steps += 1
        return 0 if self.steps > 20 + observation["objectgoal"] else 1 + (self.steps % 4 == 0)


class RecurrentModel:
    """`Counter`, with SB3's interface."""

    def predict(self, observation, state=None, episode_start=None, deterministic=False):
        steps = 1 + np.where(episode_start, 0, 0 if state is None else state[0])
        return np.where(steps > 20 + observation["objectgoal"], 0, 1 + (steps % 4 == 0)), (steps,)


@pytest.mark.parametrize("name", ["function_agent.py:act", "challenge_agent.py:Bumper"])
def test_the_examples_run_without_torch(name, tmp_path):
    flags = ["--out", tmp_path, "--num-episodes", "10", "--resolution", "32", "--replays", "0"]
    command = [sys.executable, "-X", "importtime", "-m", "socialnav_env", "evaluate"]
    module = name.replace(".py", "")
    done = subprocess.run([*command, module, *flags], capture_output=True, text=True, cwd=EXAMPLES)
    assert done.returncode == 0, done.stderr[-2000:]
    assert " numba\n" in done.stderr
    assert " torch\n" not in done.stderr
    by_file = evaluate(f"{EXAMPLES}/{name}", num_episodes=10, resolution=32).episodes
    assert [each["actions"] for each in read_episodes(tmp_path)] == [e["actions"] for e in by_file]
    assert len({action for each in by_file for action in each["actions"]}) >= 3


def test_every_form_plays_the_same_at_any_number_of_envs(maple, tmp_path):
    forms = [Counter, Counter(), Counter().act, lambda: Counter(), RecurrentModel().predict]
    files = set()
    for number, (form, envs) in enumerate((f, n) for f in forms for n in (1, 7, 64)):
        evaluate(form, out=tmp_path / str(number), num_envs=envs, sensors=(), replays=0, **maple)
        files.add((tmp_path / str(number) / "episodes.jsonl").read_bytes())
    assert len(files) == 1
    assert [each["episode"] for each in read_episodes(tmp_path / "0")] == list(range(60))


def test_a_function_with_hidden_state_gets_whole_episodes_in_turn(maple):
    starts = []

    def act(observation):
        starts.append(not observation["gps"].any() and not observation["compass"].any())
        return 2 if len(starts) % 3 else 0

    evaluate(act, sensors=(), num_episodes=4, **maple)
    assert starts == [True, False, False] * 4


def test_an_agents_own_random_numbers_follow_the_seed(maple):
    def act(_):
        return random.choice([0, 1, 1, 1, 2, 3])

    first, again, other = (evaluate(act, seed=s, sensors=(), **maple).episodes for s in (0, 0, 1))
    assert first == again
    assert [each["actions"] for each in first] != [each["actions"] for each in other]


@pytest.mark.parametrize("read", [lambda seen: seen["risk"], lambda seen: seen.get("risk")])
def test_reading_risk_needs_a_declaration(read, maple):
    def act(observation):
        return int(read(observation)[0] < 0.5)

    with pytest.raises(AgentError, match=r"privileged = \('risk',\), or pass --privileged risk"):
        evaluate(act, proximity_sensors=True, **QUICK | maple)
    assert evaluate(act, privileged=["risk"], **QUICK | maple).privileged == ["risk"]


def test_a_declaration_is_marked_in_every_output(tmp_path, monkeypatch, capsys):
    source = "def act(seen):\n    return int(seen['risk'][0] < 0.5)\nact.privileged = ('risk',)\n"
    (tmp_path / "peeker.py").write_text(source)
    monkeypatch.chdir(tmp_path)
    flags = ["--split", "scenarios", "--num-episodes", "2", "--replays", "0", "--sensors"]
    main(["evaluate", "random", "--out", "plain", *flags])
    main(["evaluate", "peeker.py:act", "--out", "out", *flags])
    assert "Privileged input: risk." in capsys.readouterr().out
    assert Evaluation.read("out").privileged == ["risk"]
    assert all(each["privileged"] == ["risk"] for each in read_episodes(tmp_path / "out"))
    assert "<mark>risk</mark>" in (tmp_path / "out" / "report.html").read_text("utf-8")
    for style in ("terminal", "markdown", "latex"):
        main(["compare", "plain", "out", "--format", style])
        (row,) = (line for line in capsys.readouterr().out.splitlines() if "peeker" in line)
        assert " risk " in row


@pytest.mark.parametrize(
    ("ending", "kind", "message"),
    [
        (lambda: 1 / 0, AgentError, "failed in episode 3, after 1 steps: ZeroDivisionError"),
        (lambda: 9, AgentError, r"failed in episode 3, .* action 9 is not accepted; give 0 \(stop"),
        (lambda: None, AgentError, "failed in episode 3, .* action None is not accepted"),
        # Not the signal itself, which a job in a shell's background ignores.
        (lambda: signal.default_int_handler(2, None), Interrupted, "interrupted in episode 3"),
    ],
)
def test_finished_episodes_outlive_a_failure(ending, kind, message, maple, tmp_path):
    actions = [2, 0] * 3 + [2]

    def act(_):
        return actions.pop(0) if actions else ending()

    with pytest.raises(kind, match=message + ".*The 3 finished episodes are in") as caught:
        evaluate(act, out=tmp_path, sensors=(), **maple)
    assert [each["episode"] for each in read_episodes(tmp_path)] == [0, 1, 2]
    assert len(caught.value.evaluation.episodes) == 3
    assert not (tmp_path / "metrics.json").exists()


def test_the_command_keeps_episodes_when_it_is_terminated(tmp_path, capsys):
    source = "import signal\nleft = [0, 0]\ndef act(_):\n"
    source += "    return left.pop() if left else signal.raise_signal(signal.SIGTERM)\n"
    (tmp_path / "quitter.py").write_text(source)
    with pytest.raises(SystemExit, match="130"):
        main(["evaluate", f"{tmp_path}/quitter.py:act", "--out", str(tmp_path), "--sensors"])
    assert "interrupted in episode 2" in capsys.readouterr().err
    assert len(read_episodes(tmp_path)) == 2


class Inverter:
    """Calls what is near a person, and the rest a chair."""

    resolution = 30, 40

    def __call__(self, rgb, depth, size):
        assert rgb.shape[1:] == (20, 40, 3)
        assert rgb.std() > 10
        assert size == (10, 20)
        return np.where(depth[:, ::2, ::2] < 0.3, PERSON, socialnav_env.CATEGORIES.index("chair"))


def test_no_true_label_passes_the_wrapper(maple):
    arguments = {"resolution": (10, 20), "sensors": ("depth", "semantic"), "max_steps": 3, **maple}
    plain, envs = (
        gym.make_vec("SocialObjectNav-v0", 8, autoreset_mode="SameStep", **arguments) for _ in "ab"
    )
    envs, frames = PredictedLabels(envs, Inverter()), []
    plain.reset(seed=0)
    frames.append(envs.reset(seed=0)[0])
    for _ in range(3):
        (seen, reward, *_, info), true = (each.step(np.full(8, 2)) for each in (envs, plain))
        assert np.array_equal(seen["depth"], true[0]["depth"])
        assert np.array_equal(reward, true[1])
        frames.append(seen)
    finals = [each for each in info["final_obs"] if each]
    frames.append({name: np.stack([each[name] for each in finals]) for name in seen})
    for frame in frames:
        assert set(np.unique(frame["semantic"])) == {3, PERSON}
        chairs = (frame["semantic"] == 3).mean(axis=(1, 2, 3))
        assert frame["sge"][:, 0] == pytest.approx(chairs * (frame["objectgoal"] == 0))
    assert any(frame["sge"].any() for frame in frames)


def test_an_evaluation_says_that_its_labels_were_predicted(maple):
    def act(observation):
        return int(not set(np.unique(observation["semantic"])) <= {3, PERSON})

    result = evaluate(act, segmenter=Inverter(), **QUICK | maple | {"resolution": (10, 20)})
    assert (result.semantic, result.segmenter) == ("predicted", "Inverter")
    assert {each["actions"] for each in result.episodes} == {"0"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"sensors": ("semantic", "instance")}, "not the ground truth of `instance`"),
        ({"sensors": ("depth",)}, "the sensors must have it"),
        ({"sensors": ("semantic",)}, r"whole numbers from 0 to 42, of shape \(12, 24, 24, 1\)"),
    ],
)
def test_a_segmenter_that_does_not_fit_is_refused(arguments, message, maple):
    with pytest.raises(ValueError, match=message):
        evaluate("random", segmenter=lambda rgb, depth, size: depth, **QUICK | maple | arguments)
