"""The generated splits are fair and not easy."""

import itertools
from collections import Counter

import gymnasium as gym
import numpy as np
import pytest
import trimesh

from socialnav_env import CATEGORIES, GOAL_CATEGORIES, METRICS
from socialnav_env.episodes.generated import HOUSE_SEEDS
from socialnav_env.evaluation import evaluate


def mean(result, name):
    return np.mean([episode[name] for episode in result.episodes])


def test_splits_share_no_house():
    assert [len(seeds) for seeds in HOUSE_SEEDS.values()] == [10_000, 100, 100]
    for a, b in itertools.combinations(HOUSE_SEEDS.values(), 2):
        assert not set(a) & set(b)


@pytest.mark.parametrize("split", ["val", "test"])
def test_starts_are_far_and_goals_even_and_mostly_hidden(split):
    envs = gym.make_vec("SocialObjectNav-v0", 100, split=split, sensors=["semantic"])
    assert envs.num_episodes == 1000
    goals, distances, in_frame = Counter(), [], []
    for first in range(0, 1000, 100):
        seen, info = envs.reset(options={"episode": np.arange(first, first + 100)})
        goals.update(seen["objectgoal"].tolist())
        distances += info["distance_to_goal"].tolist()
        in_frame += (seen["sge"][:, 0] > 0).tolist()
    print(split, "mean distance", np.mean(distances), "in frame", np.mean(in_frame))
    assert sorted(goals) == list(range(21))
    assert set(goals.values()) == {47, 48}
    assert np.mean(distances) >= 5
    assert min(distances) >= 1
    assert np.mean(in_frame) <= 0.15


def test_the_oracle_solves_every_val_episode_without_people():
    result = evaluate("oracle", "ObjectNav-v0")
    assert [episode["success"] for episode in result.episodes] == [1] * 1000
    assert mean(result, "spl") > 0.9


def test_people_get_in_the_oracles_way():
    assert mean(evaluate("oracle"), "human_collision") >= 0.2


def test_random_rarely_succeeds_and_nothing_is_nan():
    result = evaluate("random")
    assert mean(result, "success") < 0.02
    assert all(np.isfinite(mean(result, name)) for name in (*METRICS, "reward"))


def test_the_oracle_solves_generated_pointnav():
    assert mean(evaluate("oracle", "PointNav-v0", num_episodes=200), "success") == 1


@pytest.mark.parametrize("reach", [1.0, 0.6])
def test_view_points_are_near_their_object_and_see_it(reach):
    env = gym.make("ObjectNav-v0", split="val", sensors=(), view_point_distance=reach)
    env.reset(options={"episode": 0})
    loaded, rng = env.unwrapped.batch.simulator.dataset.load(0), np.random.default_rng(0)
    mesh = loaded.scene.mesh
    house = trimesh.Trimesh(**trimesh.triangles.to_kwargs(mesh.corners), process=False)
    gaps = []
    for goal in range(10):
        is_goal = mesh.categories == CATEGORIES.index(GOAL_CATEGORIES[goal])
        surface = trimesh.sample.sample_surface(house, 20_000, house.area_faces * is_goal, seed=0)[
            0
        ]
        start, stop = loaded.fields.goal_starts[goal : goal + 2]
        for eye in np.add(
            rng.choice(loaded.fields.goals["position"][start:stop], 10), (0, 0.88, 0)
        ):
            offsets = surface - eye
            gaps.append(np.linalg.norm(offsets[:, ::2], axis=1).min())
            faces = house.ray.intersects_first(np.tile(eye, (2000, 1)), offsets[:2000])
            assert is_goal[faces[faces >= 0]].any()
    assert reach - 0.15 < max(gaps) < reach + 0.03


def test_episodes_are_generated_in_a_users_scene(maple):
    result = evaluate("oracle", "ObjectNav-v0", scenes=maple["scenes"])
    assert len(result.episodes) == 100
    assert mean(result, "success") == 1
    assert {"bed", "sofa", "toilet"} <= {episode["goal"] for episode in result.episodes}


def test_pointnav_in_a_users_scene_stays_off_the_roof(maple):
    envs = gym.make_vec("PointNav-v0", 100, scenes=maple["scenes"], sensors=())
    heights = envs.reset(seed=0)[1]["position"][:, 1]
    assert heights.min() < 0.2 < 2.7 < heights.max() < 3
