"""Saving and loading a vector env, and splitting its scenes between workers."""

import gzip
import io
import json
import shutil

import gymnasium as gym
import numpy as np
import pytest

from socialnav_env import OtherScenesError
from socialnav_env.cli import main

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


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    """Two houses as files, and the arguments that play each under the same names."""
    root = tmp_path_factory.mktemp("exported")
    main(["scenes", "export", "--out", str(root / "all"), "--num-scenes", "2", "--per-scene", "1"])
    for number, mesh in enumerate(sorted(root.glob("all/**/*[0-9].glb"))):
        (root / str(number)).mkdir()
        for file in mesh.parent.iterdir():
            shutil.copy(file, root / str(number) / file.name.replace(mesh.stem, "home"))
    return root / "0", root / "1"


def without_digests(state):
    """As the first release saved it."""
    arrays = dict(np.load(io.BytesIO(state)))
    identity = json.loads(arrays.pop("identity").item())
    del identity["contents"], arrays["navmeshes"]
    np.savez(file := io.BytesIO(), identity=json.dumps(identity), **arrays)
    return file.getvalue()


@pytest.mark.parametrize("stored", [bytes, without_digests])
@pytest.mark.parametrize("env_id", ["SocialObjectNav-v0", "PointNav-v0"])
def test_moved_scenes_carry_on_and_others_are_refused(env_id, stored, exported, tmp_path):
    moved = shutil.copytree(exported[0], tmp_path / "moved")
    first, same, other, twin = (
        gym.make_vec(env_id, 2, sensors=(), scenes=path)
        for path in (exported[0], moved, *exported[1:] * 2)
    )
    for envs in (first, other, twin):
        envs.reset(seed=0)
    state = stored(first.save_state())
    same.load_state(state)
    np.testing.assert_equal(same.step([1, 1]), first.step([1, 1]))
    with pytest.raises(OtherScenesError, match="other scenes or episodes"):
        other.load_state(state)
    np.testing.assert_equal(other.step([1, 1]), twin.step([1, 1]))


def test_episodes_are_known_by_their_text(maple, tmp_path):
    file = maple["episodes"] / "val" / "content" / "maple.json.gz"
    text = gzip.decompress(file.read_bytes())
    (tmp_path / "plain.json").write_bytes(text)
    document = json.loads(text)
    document["episodes"][-1]["start_position"] = document["episodes"][0]["start_position"]
    (tmp_path / "edited.json").write_text(json.dumps(document))
    first, plain, edited = (
        gym.make_vec("ObjectNav-v0", 1, sensors=(), **maple | {"episodes": path})
        for path in (file, tmp_path / "plain.json", tmp_path / "edited.json")
    )
    seen = first.reset(seed=0)[0]
    np.testing.assert_equal(plain.load_state(first.save_state()), seen)
    with pytest.raises(OtherScenesError):
        edited.load_state(first.save_state())
