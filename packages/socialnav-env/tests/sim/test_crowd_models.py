"""Crowd models in Python."""

import json
import runpy
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

from socialnav_env import Action
from socialnav_env.cli import main

EXAMPLES = Path(__file__).parents[4] / "examples"


def watch(steps, envs=8, **arguments):
    made = gym.make_vec(
        "SocialPointNav-v0", envs, collision_distance=0, max_steps=steps, **arguments
    )
    paths = [made.reset(seed=0)[1]["people"]]
    return np.array(paths + [made.step([Action.LEFT] * envs)[4]["people"] for _ in range(steps)])


def test_rvo2_steers_as_our_orca_does_away_from_walls(hall):
    ours, theirs = (
        watch(12, 1, crowd=crowd, num_people=32, **hall()) for crowd in ("orca", "rvo2")
    )
    alone = watch(12, 1, crowd=lambda crowd: crowd.wishes, num_people=32, **hall())
    assert np.mean(abs(ours - theirs).max(axis=(0, 3)) < 0.01) > 0.9
    assert abs(ours - alone).max() > 0.1


@pytest.mark.parametrize("people_yield", [False, True])
def test_rvo2_keeps_people_apart_and_moving_on_two_storeys(maple, people_yield):
    options = {"scenes": maple["scenes"], "sensors": (), "people_yield": people_yield}
    paths = watch(400, crowd="rvo2", **options)
    speeds = np.linalg.norm(np.diff(paths[..., ::2], axis=0), axis=3) / 0.25
    gaps = np.linalg.norm(paths - np.roll(paths, 1, axis=2), axis=3)
    print("stalled", np.mean(speeds < 0.1), "overlapping", np.mean(gaps < 0.4))
    assert np.mean(speeds < 0.1) < 0.02
    assert np.mean(gaps < 0.4) < 0.005


def test_a_model_is_told_the_state_and_obeyed_up_to_the_walls(hall):
    told = []

    def eastward(crowd):
        told.append(crowd)
        return np.broadcast_to([2, 0], crowd.wishes.shape)

    envs = gym.make_vec("SocialPointNav-v0", 2, crowd=eastward, collision_distance=0, **hall())
    before = envs.reset(seed=0)[1]
    after = envs.step([Action.STOP, Action.FORWARD])[4]
    (crowd,) = told
    assert (crowd.envs.tolist(), crowd.steps.tolist()) == ([1], [1])
    np.testing.assert_equal(crowd.positions[0], before["people"][1])
    np.testing.assert_allclose(crowd.robot_velocities, [[0, -1]], atol=1e-5)
    np.testing.assert_allclose(np.linalg.norm(crowd.wishes, axis=2), 1, atol=1e-5)
    np.testing.assert_allclose(
        after["people"] - before["people"], [[[0] * 3] * 3, [[0.5, 0, 0]] * 3], atol=1e-5
    )
    for _ in range(50):
        after = envs.step([Action.LEFT] * 2)[4]
    assert after["people"][..., 0] == pytest.approx(10, abs=0.01)


@pytest.mark.parametrize(
    ("crowd", "message"),
    [
        (lambda crowd: crowd.positions, r"shape \(1, 3, 2\).*returned shape \(1, 3, 3\)"),
        (lambda crowd: crowd.wishes * np.nan, "not finite"),
        ("nowhere:model", "'nowhere:model' cannot be imported"),
        ("math:pi", "is not a function"),
    ],
)
def test_a_bad_model_is_explained(hall, crowd, message):
    with pytest.raises(ValueError, match=message):
        watch(1, 1, crowd=crowd, **hall())


def test_rvo2_without_its_extra_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "pyrvo", None)
    with pytest.raises(ModuleNotFoundError, match=r"socialnav-env\[rvo2\]"):
        gym.make("SocialObjectNav-v0", crowd="rvo2")


def test_the_example_runs_and_can_be_named_on_the_command_line(capsys, monkeypatch, tmp_path):
    runpy.run_path(EXAMPLES / "own_crowd.py")["main"](10)
    assert "social_forces: the oracle" in capsys.readouterr().out
    monkeypatch.chdir(EXAMPLES)
    options = ["--crowd", "own_crowd:social_forces", "--num-episodes", "2", "--replays", "0"]
    main(["evaluate", "oracle", "--out", str(tmp_path), *options])
    settings = json.loads((tmp_path / "metrics.json").read_text())["evaluation"]["settings"]
    assert settings["crowd"] == "own_crowd:social_forces"
