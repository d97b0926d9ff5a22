"""Saving and loading a vector env, and splitting its scenes between workers."""

import gymnasium as gym
import numpy as np
import pytest

ROTATING = {"resolution": 8, "max_steps": 9, "open_scenes": 2, "scene_steps": 60}


@pytest.mark.parametrize("env_id", ["SocialObjectNav-v0", "SocialPointNav-v0"])
def test_a_loaded_state_carries_on_exactly(env_id):
    first, second = (gym.make_vec(env_id, 5, **ROTATING) for _ in range(2))
    actions = np.random.default_rng(0).choice(4, (90, 5), p=[0.2, 0.4, 0.2, 0.2])
    first.reset(seed=0)
    second.reset(seed=1)
    seen = [first.step(row)[0] for row in actions[:30]][-1]
    np.testing.assert_equal(second.load_state(first.save_state()), seen)
    for row in actions[30:]:
        np.testing.assert_equal(second.step(row), first.step(row))


def test_a_state_of_other_envs_is_refused():
    envs = gym.make_vec("PointNav-v0", 2, sensors=())
    with pytest.raises(gym.error.ResetNeeded):
        envs.save_state()
    envs.reset(seed=0)
    state = envs.save_state()
    with pytest.raises(ValueError, match="saved with num_envs=2, not 3"):
        gym.make_vec("PointNav-v0", 3, sensors=()).load_state(state)
    with pytest.raises(ValueError, match="saved with num_people=0, not 3"):
        gym.make_vec("SocialPointNav-v0", 2, sensors=()).load_state(state)
    for damaged in (b"", state[:100], b"text"):
        with pytest.raises(ValueError, match="not a state from save_state"):
            envs.load_state(damaged)


def test_shards_split_the_scenes_and_share_them_if_there_are_too_few(maple):
    for shard in range(3):
        envs = gym.make_vec(
            "PointNav-v0", 40, sensors=(), split="val", open_scenes=4, shard=shard, num_shards=3
        )
        assert set(envs.reset(seed=0)[1]["episode_index"] // 10 % 3) == {shard}
    envs = gym.make_vec("ObjectNav-v0", 60, sensors=(), shard=2, num_shards=3, **maple)
    assert len(set(envs.reset(seed=0)[1]["episode_index"])) == 60
    with pytest.raises(ValueError, match="shard=3 must be below num_shards=3"):
        gym.make_vec("PointNav-v0", shard=3, num_shards=3)


def test_num_scenes_keeps_new_episodes_to_the_first_scenes():
    envs = gym.make_vec("PointNav-v0", 8, sensors=(), num_scenes=3, open_scenes=2, scene_steps=8)
    envs.reset(seed=0)
    houses = [envs.step([0] * 8)[4]["episode_index"] // 10_000 for _ in range(60)]
    assert {house for step in houses for house in step} == {0, 1, 2}
