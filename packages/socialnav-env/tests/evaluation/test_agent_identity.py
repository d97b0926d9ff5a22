"""The agent that is scored is the one named, and it starts each episode afresh."""

import functools
import random
import sys
import threading

import numpy as np
import pytest

from socialnav_env import evaluate

BLIND = {"sensors": (), "num_episodes": 3, "num_scenes": 1, "num_people": 0, "max_steps": 5}


def actions(agent, **options):
    return [each["actions"] for each in evaluate(agent, **BLIND | options).episodes]


def test_files_of_one_name_and_their_helpers_stay_apart(tmp_path):
    for folder, action in (("v1", 2), ("v2", 3)):
        (tmp_path / folder / "nets").mkdir(parents=True)
        (tmp_path / folder / "nets" / "late.py").write_text(f"ACTION = {action}")
        (tmp_path / folder / "helper.py").write_text(
            "def get():\n import nets.late as m\n return m"
        )
        (tmp_path / folder / "agent.py").write_text(
            "import helper\nact = lambda _: helper.get().ACTION"
        )
    path = [*sys.path]
    played = [actions(f"{tmp_path}/{name}/agent.py:act")[0] for name in ("v1", "v2", "v1")]
    assert played == ["22222", "33333", "22222"]
    assert sys.path == path
    assert not {"agent", "helper", "nets"} & set(sys.modules)
    with pytest.raises(ValueError, match=r"v3.agent\.py does not exist"):
        actions(f"{tmp_path}/v3/agent.py:act")


@pytest.mark.parametrize("stem", ["mine", "random", "numpy", "my agent-2.0"])
def test_a_file_is_read_as_it_now_is_whatever_its_name(stem, tmp_path):
    for action in (2, 3):
        source = f"import numpy, random\ndef act(_): return numpy.int64(random.choice([{action}]))"
        (tmp_path / f"{stem}.py").write_text(source)
        assert actions(f"{tmp_path}/{stem}.py:act")[0] == str(action) * 5


def test_a_built_in_name_does_not_hide_a_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("frontier", "pretrained"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "config.json").write_text("{}")
        with pytest.raises(ValueError, match=f"give ./{name} for the folder"):
            evaluate(name)


class Forgetful:
    """Turns twice and stops, once in its life."""

    steps = 0

    def act(self, observation, last=2):
        self.steps += 1
        return 2 if self.steps <= last else 0

    __call__ = choose = lambda self, observation, **options: self.act(observation, **options)


class Resettable(Forgetful):
    def reset(self):
        self.steps = 0


class StatefulModel:
    def reset(self):
        self.player = Forgetful()

    def predict(self, observation, state=None, episode_start=None, deterministic=False):
        return np.array([self.player.act(observation)]), None


def closure():
    player = Forgetful()
    return lambda observation: player.act(observation)


def calling(player):
    return lambda observation: player.act(observation)


COPIED = {
    "a class with no reset": Forgetful,
    "an object with no reset": Forgetful(),
    "its method": Forgetful().choose,
    "a method of another name": Resettable().choose,
    "a partial": functools.partial(Resettable().act, last=2),
    "a partial of a class": functools.partial(Resettable),
    "a factory of closures": closure,
}
SHARED = {"a function around an object": calling(Resettable()), "a model": StatefulModel()}


@pytest.mark.parametrize("form", COPIED | SHARED)
def test_state_starts_afresh_in_every_form(form):
    agent = (COPIED | SHARED)[form]
    assert actions(agent) == actions(agent) == ["220"] * 3
    if form in COPIED:
        assert actions(agent, num_envs=2) == ["220"] * 3
    else:
        with pytest.raises(ValueError, match="give num_envs=1"):
            actions(agent, num_envs=2)


def test_a_named_function_is_reset_by_its_module(tmp_path):
    source = "left = []\ndef reset(): left[:] = [0, 3]\ndef act(_): return left.pop()"
    (tmp_path / "agent.py").write_text(source)
    assert actions(f"{tmp_path}/agent.py:act") == ["30"] * 3


def test_an_object_that_can_be_neither_reset_nor_copied_is_refused():
    player = Forgetful()
    player.lock = threading.Lock()
    with pytest.raises(ValueError, match=r"cannot be copied.*give it a reset\(\) method"):
        actions(player)


@pytest.mark.parametrize("fails", [False, True])
def test_the_callers_random_streams_carry_on(fails):
    torch = pytest.importorskip("torch")

    def draw(_=None):
        return random.gauss(), np.random.randn(), torch.rand(1).item()  # noqa: NPY002

    def draws(between):
        for seed in (random.seed, np.random.seed, torch.manual_seed):
            seed(7)
        draw()  # which leaves half of a pair of normals waiting
        between()
        return draw()

    def evaluation():
        if fails:
            with pytest.raises(ValueError, match="expected one action"):
                actions(draw)
        else:
            actions(lambda _: 1 + (sum(draw()) > 0))

    assert draws(evaluation) == draws(lambda: None)
