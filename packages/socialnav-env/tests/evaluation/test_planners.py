"""The classical planners, and the fast marching of `semexp`."""

import numpy as np
import pyrvo
import pytest
import skfmm
from planners import CROWDNAV, CROWDNAV_ROBOT, circle_crossing

from socialnav_env import evaluate
from socialnav_env.evaluation import planner
from socialnav_env.evaluation.baselines import PLANNERS
from socialnav_env.evaluation.baselines.frontier import mapping, routing
from socialnav_env.evaluation.baselines.planners.orca import Orca
from socialnav_env.runtime.heap import ENTRY
from socialnav_env.runtime.jit import compiled

FEW = {"num_episodes": 10, "sample": "first"}
ROBOTS = {
    "velocity": ("SocialLidarNav-v0", {}),
    "holonomic": ("SocialLidarNav-v0", {"control": "holonomic", "require_stop": True}),
    "discrete": ("SocialObjectNav-v0", {"wait_action": True}),
    "late": ("SocialLidarNav-v0", {"command_delay": True, "robot": "turtlebot4"}),
}


def successes(result):
    return sum(each["success"] for each in result.episodes)


@pytest.mark.parametrize("robot", ROBOTS)
@pytest.mark.parametrize("name", PLANNERS)
def test_each_reaches_its_goal_with_each_control(name, robot):
    env, arguments = ROBOTS[robot]
    assert successes(evaluate(name, env, num_people=0, **arguments, **FEW)) >= 9


@pytest.mark.parametrize("name", PLANNERS)
def test_each_passes_someone_who_walks_at_it(name):
    blind = {"split": "scenarios", "people_behaviour": "errands", "num_episodes": 5}
    options = {"env": "SocialLidarNav-v0", "sample": "first", **blind}
    assert {each["scenario"] for each in evaluate(name, **options).episodes} == {"head_on"}
    assert successes(evaluate(name, **options)) >= 4
    assert not successes(evaluate(name, detection_miss_rate=1, lidar_range=0.1, **options))


def test_orca_chooses_the_velocity_that_rvo2_does():
    errors = []

    class Checked(Orca):
        def act(self, turn):
            commands, seen = super().act(turn), turn.observations
            for row in np.flatnonzero(seen["pointgoal_with_gps_compass"][:, 0] > 1):
                world, way = pyrvo.RVOSimulator(), seen["waypoints"][row, 0]
                world.set_time_step(0.25)
                rows = [[0, 0, *seen["velocity"][row]]]
                rows += [each[1:] for each in seen["detections"][row] if each[0]]
                for x, y, *velocity in np.array(rows).tolist():
                    agent = world.add_agent((x, y), 20, 10, 5, 5, 0.31, 1)
                    world.set_agent_velocity(agent, tuple(velocity))
                world.set_agent_pref_velocity(0, tuple((way / np.linalg.norm(way)).tolist()))
                world.do_step()
                errors.append(abs(commands[row] - world.get_agent_velocity(0).to_tuple()).max())
            return commands

    agent = Checked(**CROWDNAV_ROBOT, bend_braking=0)
    evaluate(agent, "SocialPointNav-v0", lidar_range=0.1, **CROWDNAV, **FEW)
    assert len(errors) > 100
    assert np.quantile(errors, 0.95) < 0.01


def test_orca_fares_as_crowdnavs_does_in_its_circle_crossing():
    outcomes = circle_crossing(**CROWDNAV_ROBOT)
    assert outcomes["success"] == pytest.approx(0.426, abs=0.07)
    assert outcomes["human_collision"] == pytest.approx(0.568, abs=0.07)


def test_mppi_plays_alike_in_any_batch_and_says_what_it_read():
    results = [
        evaluate(planner("mppi", samples=32), "SocialLidarNav-v0", num_envs=count, **FEW)
        for count in (1, 7)
    ]
    assert results[0].episodes == results[1].episodes
    assert results[0].privileged == ["map"]
    assert results[0].caveats == [
        "It followed waypoints, and read a lidar and detections over 360°.",
        "It was given samples=32.",
        "Its detections of people were exact.",
    ]


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: planner("teb"), "no planner 'teb'"),
        (lambda: planner("dwa", samples=3), "takes no 'samples'"),
        (lambda: planner("mppi", temperature=0), "above 0"),
        (lambda: planner("orca", margin=float("nan")), "margin=nan"),
        (lambda: evaluate("orca", sensors=["lidar"]), "needs the sensor detections"),
        (lambda: evaluate("dwa", require_in_view=True), "require_in_view"),
    ],
)
def test_bad_input_is_refused(attempt, message):
    with pytest.raises((ValueError, TypeError), match=message):
        attempt()


@compiled
def march(grid, bounds, heap, costs):
    routing.spread(grid, bounds, 0, True, True, heap, 1, costs)


@pytest.mark.parametrize("seed", range(3))
def test_fast_marching_agrees_with_scikit_fmm(seed):
    rng, side, (low, high) = np.random.default_rng(seed), mapping.SIDE, (220, 290)
    is_seen = np.zeros((side, side), bool)
    is_seen[low:high, low:high] = True
    for row, column in rng.integers(low, high, (12, 2)):
        is_seen[row : row + 2, column : column + 14] = False
    is_seen[254:259, 254:259] = True
    costs, heap = np.full(side**2, 1e30, np.float32), np.zeros(side**2, ENTRY)
    heap[0] = routing.EXPLORING, 256 * side + 256
    costs[heap[0]["item"]] = routing.EXPLORING
    march(is_seen.astype(np.uint16).ravel(), np.array([low, high, low, high]), heap, costs)
    level = np.ma.masked_array(np.ones((side, side)), ~is_seen)
    level[256, 256] = 0
    expected = skfmm.distance(level, dx=0.1, order=1)
    found = costs.reshape(side, side)[~expected.mask] - routing.EXPLORING
    assert found == pytest.approx(expected.compressed(), abs=1e-3)


def test_orca_is_not_held_by_something_low_that_its_path_crosses(samples):
    house = {"scenes": samples / "aws_house" / "small_house.glb", "noise": "realistic"}
    result = evaluate("orca", "SocialLidarNav-v0", num_episodes=50, **house)
    assert "timeout" not in {each["outcome"] for each in result.episodes}
