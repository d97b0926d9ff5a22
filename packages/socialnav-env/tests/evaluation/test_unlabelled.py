"""The shipped agents in buildings that have no labels."""

import numpy as np
import pytest
from buildings import box, episode, room, write_episodes, write_map, write_obj

from socialnav_env.evaluation import evaluate


@pytest.fixture
def flat(tmp_path):
    shape = np.concatenate(
        [room(8, 6), box((-0.1, 0, -3), (0.1, 2.5, 1.5)), box((2, 0, 0), (3, 0.4, 1))]
    )
    return write_obj(tmp_path / "flat.obj", shape)


def test_frontier_goes_to_points_from_depth(flat):
    result = evaluate("frontier", "PointNav-v0", scenes=flat, num_episodes=30)
    assert (list(result.settings["sensors"]), result.semantic) == (["depth"], "none")
    assert result.metrics["success"]["mean"] >= 0.9


def test_from_depth_it_hits_fewer_people_than_the_oracle_which_ignores_them(flat):
    frontier, oracle = (
        evaluate(agent, "SocialPointNav-v0", scenes=flat).metrics
        for agent in ("frontier", "oracle")
    )
    assert frontier["human_collision"]["mean"] < oracle["human_collision"]["mean"]


def test_it_reaches_a_goal_that_is_off_its_map(tmp_path):
    greys = np.full((30, 600), 254, np.uint8)
    greys[:18, 400] = 0
    scene = write_map(tmp_path / "corridor.yaml", greys, resolution=0.1)
    episodes = write_episodes(tmp_path / "e.json", [episode(scene, (1, 0, -2), (58, 0, -2))])
    (row,) = evaluate("frontier", "PointNav-v0", scenes=scene, episodes=episodes).episodes
    assert row["spl"] > 0.8


@pytest.mark.parametrize("agent", ["frontier", "oracle"])
def test_objectnav_says_what_to_do_instead(flat, tmp_path, agent):
    for scene in (flat, write_map(tmp_path / "map.yaml", np.full((60, 60), 254, np.uint8))):
        with pytest.raises((ValueError, FileNotFoundError), match="--env SocialPointNav-v0"):
            evaluate(agent, scenes=scene)


def test_a_report_needs_no_textures_unless_the_agent_reads_them(flat, tmp_path):
    flat.write_text("mtllib lost.mtl\n" + flat.read_text())
    options = {"scenes": flat, "num_episodes": 1, "max_steps": 2, "replays": 1}
    with pytest.warns(UserWarning, match="without textures: .*lost.mtl is missing"):
        evaluate("frontier", "PointNav-v0", out=tmp_path / "out", **options)
    assert (tmp_path / "out" / "report.html").exists()
    with pytest.raises(ValueError, match=r"lost\.mtl is missing"):
        evaluate("frontier", "PointNav-v0", sensors=("rgb", "depth"), **options)
