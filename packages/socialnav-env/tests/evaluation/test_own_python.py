"""`evaluate --python`. AGENT_PYTHON names another interpreter to test with, such as a 3.8."""

import os
import sys

import pytest

from socialnav_env import evaluate
from socialnav_env.cli import main
from socialnav_env.evaluation import AgentError

PYTHON = os.environ.get("AGENT_PYTHON", sys.executable)
AGENTS = """
import os, random, sys
import numpy as np

class Roams:
    name, privileged, episodes = "roams", "risk", 0

    def reset(self):
        self.steps, self.episodes = 0, self.episodes + 1

    def act(self, seen):
        self.steps += 1
        seen["depth"][0] = 1
        clues = seen["depth"].sum() + seen["risk"][0] + seen.camera_pose.sum()
        clues += seen.intrinsics[0, 0]
        turn = int(clues) + len(seen.goal_name) + int(seen["objectgoal"]) + random.randrange(9)
        return {"action": np.random.choice([1, 2 + turn % 2]) if self.steps < 12 else "stop"}

class Noisy(Roams):
    def act(self, seen):
        print("thinking")
        os.write(1, b"from C")
        assert not sys.stdin.read() and "numba" not in sys.modules
        return super().act(seen)

class Raises(Roams):
    def act(self, seen):
        return super().act(seen) if self.episodes < 3 else 1 / 0

class Dies(Roams):
    def act(self, seen):
        return super().act(seen) if self.episodes < 3 else os.kill(os.getpid(), 9)

def drives(seen):
    return np.tanh(seen["waypoints"][0] * [2, 4])

def peeks(seen):
    return seen.get("risk")

three = 3
"""


@pytest.fixture
def agents(tmp_path):
    (path := tmp_path / "my agents.py").write_text(AGENTS)
    return path


@pytest.fixture
def options(maple):
    return maple | {"resolution": 16, "num_episodes": 4, "replays": 0}


@pytest.mark.parametrize("num_envs", [1, 3])
def test_it_gives_the_same_file_whatever_it_prints(agents, options, tmp_path, num_envs, capfd):
    evaluate(f"{agents}:Roams", out=tmp_path / "a", num_envs=num_envs, **options)
    result = evaluate(
        f"{agents}:Noisy", out=tmp_path / "b", num_envs=num_envs, python=PYTHON, **options
    )
    assert len({(tmp_path / x / "episodes.jsonl").read_bytes() for x in "ab"}) == 1
    assert (result.agent, result.privileged) == ("roams", ["risk"])
    assert "thinking\nfrom C" in capfd.readouterr().err


def test_continuous_actions_arrive_exactly(agents):
    options = {"env": "SocialLidarNav-v0", "num_episodes": 2, "sample": "first", "max_steps": 30}
    ours, theirs = (evaluate(f"{agents}:drives", python=x, **options) for x in (None, PYTHON))
    assert ours.episodes == theirs.episodes


@pytest.mark.parametrize(
    ("name", "reason"), [("Raises", "ZeroDivisionError"), ("Dies", "killed by signal 9")]
)
def test_a_failure_is_explained_and_keeps_what_had_finished(
    agents, options, tmp_path, name, reason, capfd
):
    with pytest.raises(AgentError, match=f"{reason}.* The 2 finished episodes"):
        evaluate(f"{agents}:{name}", out=tmp_path / "out", python=PYTHON, **options)
    assert len((tmp_path / "out" / "episodes.jsonl").read_text().splitlines()) == 2
    assert ("else 1 / 0" in capfd.readouterr().err) == (name == "Raises")


def test_a_withheld_sensor_stays_withheld(agents, options):
    with pytest.raises(AgentError, match="privileged and so must be declared"):
        evaluate(f"{agents}:peeks", python=PYTHON, **options)


def test_a_script_may_start_the_python_and_print_first(agents, options, tmp_path):
    (script := tmp_path / "start").write_text(f'#!/bin/sh\nprintf hello\nexec "{PYTHON}" "$@"\n')
    script.chmod(0o755)
    assert len(evaluate(f"{agents}:Roams", python=script, **options).episodes) == 4


@pytest.mark.parametrize(
    ("agent", "python", "message"),
    [
        ("oracle", PYTHON, "name the agent as file.py:name"),
        ("{}:Roams", "no-such-python", "is not a program"),
        ("{}:Roams", "false", "exit status 1; it must be Python 3.8"),
        ("{}:Absent", PYTHON, "cannot be imported"),
        ("{}:three", PYTHON, "give a function of the observation"),
    ],
)
def test_bad_input_is_refused(agents, tmp_path, agent, python, message):
    with pytest.raises(SystemExit, match=message):
        main(["evaluate", agent.format(agents), "--python", python, "--out", str(tmp_path / "o")])
