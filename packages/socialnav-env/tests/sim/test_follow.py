"""`SocialFollow-v0`, and the split of wall layouts."""

import math

import gymnasium as gym
import numpy as np
import pytest

from socialnav_env import Reward, compare, evaluate
from socialnav_env.evaluation import Evaluation

SHORT = {"max_steps": 60, "follow_steps": 20, "sensors": ()}
AT_ONCE = {"max_acceleration": 1000, "max_turn_acceleration": 1000}


def play(commands, person, yaw=0.0, **arguments):
    """The robot starts at the origin of the hall. Returns each step's reward and info."""
    env = gym.make("SocialFollow-v0", **SHORT | AT_ONCE | arguments)
    scenario = {"robot": {"start": [0, 0], "yaw": yaw}, "goal": [5, 5], "people": [person]}
    env.reset(options={"scenario": scenario})
    steps = []
    for command in commands:
        seen, reward, terminated, truncated, info = env.step(command)
        steps.append(info | {"reward": reward, "seen": seen["pointgoal_with_gps_compass"]})
        if terminated or truncated:
            break
    return steps


def test_metrics_and_rewards_by_hand():
    """Someone stands 4.05 m ahead. The robot waits 29 steps, and is within 2 m after 21 more."""
    steps = play(
        [[0, 0]] * 29 + [[1, 0]] * 25 + [[0, 0]] * 6, {"start": [0, -4.05]}, follow_steps=11
    )
    last = steps[-1]
    assert (len(steps), last["outcome"], last["finding_success"]) == (60, "success", 1)
    assert last["sps"] == last["spl"] == pytest.approx(41 / 50)
    assert last["following_rate"] == pytest.approx(11 / (60 - 41))
    assert last["seen"] == pytest.approx([1.55, 0], abs=1e-4)
    totals = {key: sum(each[key] for each in steps) for key in last if key.startswith("reward")}
    assert totals["reward_progress"] == pytest.approx(2.05, abs=1e-4)
    assert totals["reward_following"] == pytest.approx(11 * 0.04)
    assert totals["reward_facing"] == pytest.approx(21 * 0.06)
    assert totals.pop("reward") == pytest.approx(sum(totals.values()), abs=1e-4)


@pytest.mark.parametrize(
    ("gap", "degrees", "outcome"),
    [(1.5, 59, "success"), (1.5, 61, "timeout"), (0.95, 0, "timeout"), (2.05, 0, "timeout")],
)
def test_following_is_being_in_the_band_and_facing_them(gap, degrees, outcome):
    last = play([[0, 0]] * 60, {"start": [0, -gap]}, math.radians(degrees))[-1]
    assert (last["outcome"], last["finding_success"]) == (outcome, outcome == "success")


def test_a_collision_undoes_success_but_not_finding():
    last = play([[0, 0]] * 30 + [[1, 0]] * 30, {"start": [0, -1.5]})[-1]
    assert (last["outcome"], last["success"], last["finding_success"]) == ("human_collision", 0, 1)


def test_distance_goes_round_walls_and_survives_saving():
    options = {"sensors": (), "split": "val", "num_scenes": 1, "collision_distance": 0}
    envs, other = (gym.make_vec("SocialFollow-v0", 10, **options) for _ in range(2))
    envs.reset(seed=0)
    for _ in range(40):
        seen, *_, info = envs.step(np.zeros((10, 2)))
    detours = info["distance_to_goal"] - seen["pointgoal_with_gps_compass"][:, 0]
    assert detours.min() > -1e-4
    assert detours.max() > 0.5
    other.load_state(envs.save_state())
    for _ in range(10):
        ours, theirs = (each.step(np.full((10, 2), 0.5)) for each in (envs, other))
        assert (ours[1] == theirs[1]).all()


def test_the_oracle_follows_and_results_have_its_metrics(tmp_path):
    options = {"num_episodes": 6, "sample": "first", "max_steps": 400, "follow_steps": 80}
    for name in ("random", "social-oracle"):
        replays = int(name == "random")
        evaluate(name, "SocialFollow-v0", out=tmp_path / name, replays=replays, **options)
    result = Evaluation.read(tmp_path / "social-oracle")
    assert result.metrics["success"]["mean"] > 0.8
    assert result.metrics["human_collision"]["mean"] == 0
    assert "stl" not in result.metrics
    assert "Following rate" in (tmp_path / "random" / "report.html").read_text()
    assert compare(tmp_path / "random", result).header[-3:-1] == ["SPS", "Following rate"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"num_people": 0}, "nobody to follow"),
        ({"follow_steps": 1501}, "follow_steps=1501 cannot be reached"),
        ({"success_distance": 1}, "follow_max_distance"),
        ({"follow_min_distance": 3}, "must be below"),
        ({"terms": [Reward("facing", print)]}, "another name"),
    ],
)
def test_bad_arguments_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        gym.make("SocialFollow-v0", **arguments)


def test_the_steps_for_success_follow_the_episodes_length():
    envs = (gym.make("SocialFollow-v0", **each) for each in ({}, {"max_steps": 300}))
    assert [env.unwrapped.settings.follow_steps for env in envs] == [400, 80]


@pytest.mark.parametrize("name", ["oracle", "frontier", "mppi"])
def test_agents_that_cannot_follow_say_so(name):
    with pytest.raises(ValueError, match="follow"):
        evaluate(name, "SocialFollow-v0", num_episodes=1)


def test_wall_layouts_can_be_driven_and_have_no_objects():
    options = {"split": "walls", "episodes_per_scene": 2, "num_episodes": 24, "sample": "first"}
    result = evaluate("orca", "SocialLidarNav-v0", num_people=0, **options)
    assert result.metrics["success"]["mean"] > 0.9
    assert len({each["scene"] for each in result.episodes}) == 12
    with pytest.raises(ValueError, match="no objects"):
        gym.make("ObjectNav-v0", split="walls")
