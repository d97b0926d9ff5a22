"""`social-oracle`, `frontier`, and the `scenarios` split that they are put through."""

import gymnasium as gym
import numpy as np
import pytest

from socialnav_env import evaluate
from socialnav_env.evaluation.baselines.frontier.agent import FrontierAgent

SCENARIOS = ["head_on", "doorway", "blind_corner", "crossing", "overtaking", "crowded_room"]


def rate(result, metric="success"):
    return result.metrics[metric]["mean"]


def test_the_social_oracle_gets_past_people():
    result = evaluate("social-oracle", num_episodes=300)
    assert rate(result) >= 0.95
    assert result.privileged == ["map", "people"]


@pytest.mark.parametrize(
    "arguments",
    [{"people_yield": True}, {"crowd": "rvo2"}, {"require_in_view": True, "resolution": 16}],
)
def test_the_social_oracle_copes_with_other_rules(arguments, maple):
    assert rate(evaluate("social-oracle", **maple | arguments)) >= 0.8  # 16² misses some goals


def test_frontier_finds_objects_among_people():
    result = evaluate("frontier", num_episodes=100, sample="first")
    assert rate(result) >= 0.5
    assert result.privileged == []


@pytest.mark.parametrize("env", ["ObjectNav-v0", "PointNav-v0"])
def test_frontier_is_nearly_sure_without_people(env):
    assert rate(evaluate("frontier", env, num_episodes=30)) >= 0.85


def test_frontier_needs_nothing_but_its_observations(maple):
    class Sealed(FrontierAgent):
        def prepare(self, batch):
            super().prepare(batch)
            self.turns = []

        def act(self, turn):
            self.turns.append((turn, super().act(turn)))
            return self.turns[-1][1]

    evaluate(agent := Sealed(), num_episodes=4, num_envs=2, **maple)
    for turn, actions in agent.turns[:]:  # the simulator now stands at the last episode's end
        assert np.array_equal(agent.act(turn), actions)


@pytest.mark.parametrize("agent", ["social-oracle", "frontier"])
def test_results_do_not_depend_on_the_number_of_envs(agent, maple):
    alone, *others = (evaluate(agent, num_envs=n, num_episodes=20, **maple) for n in (1, 7, 64))
    assert [each.episodes for each in others] == [alone.episodes] * 2


@pytest.mark.parametrize("env", ["SocialObjectNav-v0", "SocialPointNav-v0"])
def test_every_scenario_is_an_encounter_that_can_be_solved(env):
    blind, social = (
        evaluate(agent, env, split="scenarios") for agent in ("oracle", "social-oracle")
    )
    by_scenario = blind.metrics["breakdown"]["scenario"]
    assert [(name, group["episodes"]) for name, group in by_scenario.items()] == [
        (name, 50) for name in SCENARIOS
    ]
    assert all(group["human_collision"]["mean"] >= 0.6 for group in by_scenario.values())
    assert rate(social) == 1
    assert max(each["steps"] for each in social.episodes) < 80
    assert rate(evaluate("oracle", env, split="scenarios", num_people=0)) == 1


def watch(scenario, steps, **arguments):
    """The people's paths in each start of a scenario's first building, while the robot waits."""
    arguments |= {"split": "scenarios", "sensors": (), "wait_action": True, "collision_distance": 0}
    envs = gym.make_vec("SocialObjectNav-v0", 5, **arguments)
    _, start = envs.reset(options={"episode": 5 * SCENARIOS.index(scenario) + np.arange(5)})
    infos = [start, *(envs.step(np.full(5, 4))[4] for _ in range(steps))]
    assert np.array_equal(infos[-1]["position"], start["position"])
    assert np.array_equal(infos[-1]["yaw"], start["yaw"])
    paths = np.array([info["people"] for info in infos])
    return paths[:, :, paths[0, 0, :, 1] > -1]


@pytest.mark.parametrize("crowd", ["orca", "rvo2"])
def test_those_who_stand_never_drift_and_others_go_round_them(crowd):
    paths = watch("crowded_room", 200, crowd=crowd)
    standing, walking = paths[:, :, :5], paths[:, :, 5:]
    assert (standing == standing[0]).all()
    assert np.linalg.norm(np.diff(walking, axis=0), axis=3).mean() > 0.2
    gaps = np.linalg.norm(standing[:, :, :, None] - walking[:, :, None], axis=4)
    assert gaps.min() > 0.24


def test_a_scenario_varies_with_the_episode_and_the_seed_alone():
    first, again, other = (watch("crossing", 60, crowd_seed=seed) for seed in (0, 0, 1))
    assert np.array_equal(first, again)
    assert 0 < abs(first[0] - other[0]).max() <= 0.3
    assert len(np.unique(first[0, :, 0, 0])) == 5
    assert (first[0, ..., 0] * first[-1, ..., 0] < 0).all()  # both cross
    assert (first[-1] == first[-2]).all()  # and then stand


def test_scenarios_have_their_own_people():
    with pytest.raises(ValueError, match="each scenario has its own people"):
        gym.make("SocialObjectNav-v0", split="scenarios", num_people=5)
