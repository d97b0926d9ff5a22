"""Which episodes come, and which scenes stay in memory."""

import gymnasium as gym
import numpy as np
import pytest

import socialnav_env  # noqa: F401


def test_a_small_split_is_dealt_once_before_any_repeat(maple):
    env = gym.make("ObjectNav-v0", sensors=(), **maple)
    order = [env.reset(seed=None if turn else 0)[1]["episode_index"] for turn in range(120)]
    assert sorted(order[:60]) == sorted(order[60:]) == list(range(60))
    assert order[:60] != order[60:]


def test_scenes_rotate_in_bounded_memory():
    envs = gym.make_vec("SocialObjectNav-v0", 8, resolution=8, open_scenes=2, scene_steps=50)
    envs.reset(seed=0)
    envs.action_space.seed(0)
    pool, houses, sizes = envs.batch.simulator.pool, set(), []
    for _ in range(500):
        houses.update(envs.step(envs.action_space.sample())[4]["episode_index"] // 10_000)
        sizes.append(pool.scenery.models.packets.nbytes)
        assert len(pool) <= 8 + 2 * 2
    assert len(houses) > 30
    assert sizes[-1] <= 2 * sizes[100]


def test_scenes_stay_for_their_steps():
    envs = gym.make_vec("ObjectNav-v0", 8, sensors=(), open_scenes=3)
    envs.reset(seed=0)
    indices = [envs.step(np.zeros(8, int))[4]["episode_index"] for _ in range(200)]
    assert len(np.unique(np.array(indices) // 10_000)) == 3


@pytest.mark.parametrize("env_id", ["SocialObjectNav-v0", "SocialPointNav-v0"])
def test_an_episode_is_the_same_alone_or_in_any_batch(env_id):
    def record(num_envs, num_threads, slot):
        envs = gym.make_vec(env_id, num_envs, split="val", resolution=48, num_threads=num_threads)
        episodes = np.arange(num_envs) % 40
        episodes[slot] = 17
        envs.reset(seed=num_envs, options={"episode": episodes})
        steps, rng = [], np.random.default_rng(num_envs)
        for own_action in [1, 1, 2, 1, 3, 3, 1, 1] * 3:
            actions = rng.integers(4, size=num_envs)
            actions[slot] = own_action
            seen, reward, terminated, _, info = envs.step(actions)
            steps.append([reward[slot], info["people"][slot], *(v[slot] for v in seen.values())])
            if terminated[slot]:
                break
        return steps

    alone = record(1, 1, 0)
    assert len(alone) > 3
    np.testing.assert_equal(record(7, 1, 3), alone)
    np.testing.assert_equal(record(160, 4, 159), alone)


def test_crowd_seed_changes_only_the_people():
    def first_info(**arguments):
        env = gym.make("SocialObjectNav-v0", sensors=(), **arguments)
        return env.reset(options={"episode": 3})[1]

    usual, again, other = first_info(), first_info(crowd_seed=0), first_info(crowd_seed=1)
    np.testing.assert_equal(usual, again)
    np.testing.assert_equal(usual["position"], other["position"])
    assert abs(usual["people"] - other["people"]).max() > 0.5
