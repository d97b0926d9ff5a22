"""Each metric on an encounter worked out by hand.

The robot starts at the origin, facing −Z. It and the people cover 0.25 m in a step of 0.25 s.
"""

import numpy as np
import pytest
import trimesh

from socialnav_env import evaluate
from socialnav_env.evaluation import Agent
from socialnav_env.evaluation.view import simulator_of


class Staged(Agent):
    """Takes fixed actions, and moves one person in a straight line."""

    name = "staged"

    def __init__(self, actions, start, velocity):
        self.actions, self.start, self.velocity = [*map(int, actions)], start, velocity

    def steer(self, crowd):
        return np.broadcast_to(self.velocity, crowd.wishes.shape)

    def prepare(self, env):
        simulator = simulator_of(env)

        def move_to_start(*_):
            simulator.state.people["position"][..., ::2] = self.start

        simulator.task.begin.insert(2, move_to_start)  # once people are placed, before any tally

    def act(self, turn):
        return np.array([self.actions.pop(0)])


@pytest.fixture
def encounter(hall, tmp_path):
    def play(actions, start=(8, 8), velocity=(0, 0), screen=None, **arguments):
        """`screen` is a wall's least and greatest corner; with one, the hall has a mesh."""
        arguments = hall(goal=(0, 0, -2)) | {"num_people": 1, "wait_action": True} | arguments
        if screen:
            trimesh.creation.box(bounds=screen).export(tmp_path / "hall.glb")
            (tmp_path / "hall.people.navmesh").write_bytes(tall(arguments["scenes"].read_bytes()))
            arguments |= {"scenes": tmp_path / "hall.glb", "scene_up": "y"}
        agent = Staged(actions, start, velocity)
        return evaluate(agent, "PointNav-v0", crowd=agent.steer, num_envs=1, **arguments).episodes[
            0
        ]

    def tall(navmesh):
        return navmesh.replace(np.float32(0.88).tobytes(), np.float32(1.8).tobytes())

    return play


def test_stl_compares_the_time_taken_with_the_least(encounter):
    assert encounter("1" * 8 + "0")["stl"] == pytest.approx(1)
    assert encounter("2233" + "1" * 8 + "0")["stl"] == pytest.approx(8 / 12)
    assert encounter("1" * 4 + "0")["stl"] == 0


def test_the_least_distance_can_fall_between_steps(encounter):
    # They are level half way through the fourth step; at its ends the gap is 0.65 m.
    passing = encounter("1" * 8 + "0", start=(0.6, -1.75), velocity=(0, 1))
    assert passing["min_distance"] == pytest.approx(0.6, abs=1e-5)
    assert passing["min_ttc"] == 10  # the longest, since they were never on course to collide


def test_time_to_collision(encounter):
    # After three steps the gap is 3.5 m. They close at 2 m/s, and collide at 0.3 m.
    assert encounter("1110", (0, -5), (0, 1))["min_ttc"] == pytest.approx(3.2 / 2, abs=1e-4)
    # From the side at 1 m/s, 0.18 m off centre: the discs touch 0.24 m before they are level.
    assert encounter("440", (3, 0.18), (-1, 0))["min_ttc"] == pytest.approx(2.26, abs=1e-4)
    assert encounter("1" * 20, (0, -5), (0, 1))["min_ttc"] == 0


def test_without_people_their_metrics_are_missing(encounter):
    alone = encounter("10", num_people=0)
    assert alone["min_distance"] is alone["min_ttc"] is alone["seen_before_collision"] is None


def test_stalls_are_stays_of_two_seconds_or_more(encounter):
    assert encounter("2" * 7 + "1" + "4" * 7 + "0")["stalled_time"] == 0
    assert encounter("2" * 8 + "1" + "44332" * 2 + "1440")["stalled_time"] == 2 + 2.5


def test_exploration(encounter):
    # Regions are 2.5 m wide and centred on the start, so the second begins after 1.25 m.
    walk = encounter("1" * 8 + "2222" + "0")
    assert (walk["steps"], walk["coverage_steps"], walk["visit_count"]) == (13, 2, 6.5)


@pytest.mark.parametrize(
    ("actions", "start", "velocity", "waits"),
    [
        ("4" * 12 + "0", (-1.1, -1), (1, 0), 1),
        ("23" * 6 + "0", (-1.1, -1), (1, 0), 1),  # by spinning
        ("4" * 12 + "0", (-1.1, -2.1), (1, 0), 0),  # too far away
        ("4" * 12 + "0", (0.5, -1), (1, 0), 0),  # they had already passed
        ("4" * 4 + "0", (-1.6, -1), (1, 0), 0),  # they have yet to
        ("1122111110", (-0.9, -1.5), (1, 0), 0),  # a short turn is no wait
        ("4" * 12, (-1.1, 0), (1, 0), 0),  # they collide
    ],
)
def test_waits(actions, start, velocity, waits, encounter):
    assert encounter(actions, start, velocity)["waits"] == waits


ELSEWHERE, BETWEEN = [(5, 0, 5), (6, 2, 6)], [(-2, 0, -0.2), (2, 2, -0.15)]


@pytest.mark.parametrize(
    ("actions", "start", "velocity", "screen", "was_seen"),
    [
        ("4" * 20, (0, -3), (0, 1), ELSEWHERE, 1),
        ("4" * 20, (0, 3), (0, -1), ELSEWHERE, 0),  # from behind
        ("4" * 20, (0, -3), (0, 1), BETWEEN, 0),
        ("4" * 4 + "2" * 6 + "4" * 20, (0, -3), (0, 1), ELSEWHERE, 1),  # last seen 1.5 s before
        ("2" * 6 + "4" * 20, (0, -4), (0, 1), ELSEWHERE, 0),  # and 3.5 s before
        ("4" * 20, (0, -3), (0, 1), None, None),  # a navmesh alone cannot tell
    ],
)
def test_whether_a_collision_was_seen_coming(actions, start, velocity, screen, was_seen, encounter):
    ending = encounter(actions, start, velocity, screen)
    assert (ending["outcome"], ending["seen_before_collision"]) == ("human_collision", was_seen)
