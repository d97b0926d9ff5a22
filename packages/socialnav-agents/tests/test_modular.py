"""`semexp` and `waypoint_sac`."""

import json
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import safetensors.torch
import torch

import socialnav_agents
from socialnav_agents.modular.semexp import LongTermGoals, SemExpPolicy
from socialnav_agents.modular.waypoint_sac import WaypointReward
from socialnav_env import CATEGORIES, evaluate
from socialnav_env.cli import imported, main
from socialnav_env.evaluation import SemanticNavigator

SMALL = {
    "semexp": ["--num-envs", "4", "--n-steps", "4", "--steps", "16"],
    "waypoint_sac": ["--num-envs", "256", "--steps", "10240"],
}
CAMERA = {"resolution": (48, 64), "sensors": ("depth", "semantic")}


@pytest.mark.parametrize("method", SMALL)
def test_a_run_trains_resumes_and_is_scored(method, tmp_path):
    run, budget = tmp_path / "run", int(SMALL[method][-1])
    words = ["train", method, "--out", str(run), "--num-scenes", "2", *SMALL[method][:-1]]
    main([*words, str(budget)])
    first = safetensors.torch.load_file(run / "policy.safetensors")
    main([*words, str(2 * budget), "--resume"])
    config = json.loads((run / "config.json").read_text())
    assert config["steps_done"] == 2 * budget
    assert config["env_arguments"]["split"] == ("train" if method == "semexp" else "walls")
    second = socialnav_agents.load(run).policy.state_dict()
    changes = [(first[name] - second[name]).abs().max() for name in first]
    assert 0 < max(changes) < 0.2  # so it learned on from where it was
    options = {"num_episodes": 3, "sample": "first", "max_steps": 30}
    ours, theirs = (evaluate(run, num_envs=count, **options) for count in (1, 3))
    assert [each["outcome"] for each in ours.episodes] == [x["outcome"] for x in theirs.episodes]
    assert ours.source == "val"
    main(["train", method, "--out", str(tmp_path / "on"), "--init", str(run), "--steps", "1"])


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["semexp", "--env", "PointNav-v0"], "semexp finds objects"),
        (["semexp", "--control", "velocity"], "semexp needs control='discrete'"),
        (["semexp", "--scale", "gpu"], "takes no --scale"),
        (["waypoint_sac", "--n-epochs", "2"], "takes no --n-epochs"),
        (["waypoint_sac", "--env", "SocialPointNav-v0"], "needs continuous control"),
    ],
)
def test_bad_input_is_refused(words, message, tmp_path):
    with pytest.raises(SystemExit, match=message):
        main(["train", *words, "--out", str(tmp_path / "run")])
    assert not (tmp_path / "run").exists()


def test_the_waypoint_reward_is_the_way_made_towards_it():
    arguments = {"split": "crowds", "num_people": 0, "max_acceleration": 1000}
    venv = WaypointReward(socialnav_agents.make_vec_env("SocialLidarNav-v0", 1, **arguments))
    venv.reset()
    venv.step(np.array([[-1.0, 0]]))
    while not (step := venv.step(np.array([[1.0, 0]])))[2][0]:
        pass
    episode = step[3][0]["episode"]
    assert episode["reward_waypoint"] == pytest.approx(episode["reward_progress"], abs=1e-3)
    assert episode["reward_waypoint"] == pytest.approx(7.87, abs=1e-3)
    assert venv.observation_space.contains(step[3][0]["terminal_observation"])


def test_the_map_holds_the_categories_in_view_where_they_are():
    envs = gym.make_vec("ObjectNav-v0", 8, num_scenes=1, **CAMERA)
    navigator = SemanticNavigator(envs.unwrapped.settings, envs.single_observation_space, 8)
    seen, rows = envs.reset(seed=0)[0], np.arange(8, dtype=np.int32)
    navigator.observe(rows, np.ones(8, bool), seen)
    bits = np.unpackbits(navigator.local_maps(rows)[0]["categories"], axis=2, bitorder="little")
    for env in rows:
        is_measured = (seen["depth"][env] > 0) & (seen["depth"][env] < 1)
        assert {*bits[env].nonzero()[1]} == {*seen["semantic"][env][is_measured]}
    walls = bits[..., CATEGORIES.index("wall")].reshape(8, 24, 24)
    assert walls[:, 12:].any()
    assert not walls[:, :12].any()  # behind the robot


def test_a_long_term_goal_is_a_frontier_and_draws_the_robot():
    sides = []
    for pick in (np.argmin, np.argmax):
        venv = LongTermGoals(
            socialnav_agents.make_vec_env("ObjectNav-v0", 16, 0, num_scenes=2, **CAMERA)
        )
        maps = venv.reset()
        is_frontier = maps["geometry"][:, 0] > 0
        lefts = np.ma.masked_array(np.arange(24**2) % 24 + 0 * is_frontier, ~is_frontier)
        venv.step(pick(lefts, axis=1))
        sides.append(-venv._seen["gps"][:, 1].mean() + venv._seen["compass"].mean())
    assert sides[0] < -0.3 < 0.3 < sides[1]
    policy = SemExpPolicy(venv.observation_space, venv.action_space, lambda _: 0)
    with torch.no_grad():
        shares = policy.get_distribution(policy.obs_to_tensor(maps)[0]).distribution.probs.numpy()
    assert (shares * is_frontier).sum(axis=1) == pytest.approx(
        is_frontier.any(axis=1) * 1.0, abs=1e-5
    )


def test_the_curiosity_example_tires_of_what_it_has_met(hall):
    path = Path(__file__).parents[3] / "examples" / "curiosity.py"
    with imported(f"{path}:terms", "terms") as terms:
        env = gym.make("PointNav-v0", terms=terms, **hall(start=(0.5, 0, 0.99)))
        env.reset()
        rewards = [env.step(1)[4]["reward_curiosity"] for _ in range(5)]
    assert rewards == pytest.approx(0.05 * np.array([1, 1 / 4, 1 / 16, 1 / 64, 1]), rel=1e-3)
