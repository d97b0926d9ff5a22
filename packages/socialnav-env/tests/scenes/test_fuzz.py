"""Damaged files either play with finite numbers, or are refused by name. None crashes or hangs."""

import gzip
import json
import shutil

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

pytestmark = pytest.mark.filterwarnings("ignore:skipping episode")
SEEDS = st.integers(0, 10**9)
ODD_WORDS = [0, 1, 2, 6, 7, 255, 0x8000, 0xFFFF, 2**31 - 1, 2**32 - 1, 0x7FC00000, 0x44000000]
ODD_VALUES = [None, "", "x", -1, 2**70, 1e300, float("nan"), True, [], {}, [[]], [0, 0, 0], "../.."]


@pytest.fixture(scope="module")
def folder(maple_folder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("fuzz")
    shutil.copytree(maple_folder / "scenes/mp3d/maple", folder / "maple")
    return folder


def play(name, env_id, **arguments):
    try:
        envs = gym.make_vec(env_id, 4, num_people=3, max_steps=8, resolution=8, **arguments)
        envs.reset(seed=0)
        for actions in np.random.default_rng(0).choice([1, 1, 2], (20, 4)):
            seen, rewards, _, _, info = envs.step(actions)
            for values in (rewards, seen["gps"], info["people"], info["distance_to_goal"]):
                assert np.isfinite(values).all()
    except (ValueError, FileNotFoundError) as error:
        if not any(part in str(error) for part in (name, "no episode's goal", "need the scene")):
            raise


@settings(max_examples=150)
@given(SEEDS)
def test_navmeshes(folder, seed):
    rng = np.random.default_rng(seed)
    words = np.fromfile(folder / "maple" / "maple.objectnav.navmesh", np.uint32)
    reach = rng.choice([60, len(words) // 3, len(words)])  # the headers, the polygons, or all
    for place in rng.integers(reach, size=rng.choice([1, 3, 30])):
        flipped, copied = words[place] ^ 1 << rng.integers(32), words[rng.integers(len(words))]
        words[place] = rng.choice([rng.choice(ODD_WORDS), flipped, copied, words[place - 3]])
    words.tofile(folder / "damaged.navmesh")
    play("damaged", "PointNav-v0", scenes=folder / "damaged.navmesh", sensors=())


@settings(max_examples=30)
@given(SEEDS)
def test_houses(folder, maple_folder, seed):
    rng, text = (
        np.random.default_rng(seed),
        (maple_folder / "scenes/mp3d/maple/maple.house").read_text(),
    )
    lines = [line.split() for line in text.splitlines()]
    for row in rng.integers(len(lines), size=rng.choice([1, 4])):
        lines[row][rng.integers(min(len(lines[row]), 6))] = str(ODD_VALUES[rng.integers(8)])
    (folder / "maple" / "maple.house").write_text("\n".join(map(" ".join, lines)))
    episodes = {"episodes": maple_folder / "episodes", "split": "val"}
    play("maple.house", "ObjectNav-v0", scenes=folder / "maple", sensors=["semantic"], **episodes)


@pytest.fixture(scope="module")
def document(maple_folder):
    whole = json.loads(
        gzip.decompress((maple_folder / "episodes/val/content/maple.json.gz").read_bytes())
    )
    episode = whole["episodes"][0]
    key = f"maple.glb_{episode['object_category']}"
    goal = whole["goals_by_category"][key][0]
    goals = {key: [goal | {"view_points": goal["view_points"][:2]}]}
    return json.dumps(
        whole | {"episodes": [episode] * 2, "goals_by_category": goals, "content_scenes_path": "x"}
    )


@settings(max_examples=200)
@given(SEEDS)
def test_episode_files(folder, document, seed):
    rng, root = np.random.default_rng(seed), [json.loads(document)]
    parent, key = root, 0
    while isinstance(node := parent[key], dict | list) and node and rng.random() < 0.85:
        parent, key = (
            node,
            [*(node if isinstance(node, dict) else range(len(node)))][rng.integers(len(node))],
        )
    if parent is not root and rng.random() < 0.2:
        del parent[key]
    else:
        parent[key] = ODD_VALUES[rng.integers(len(ODD_VALUES))]
    (folder / "damaged.json").write_text(json.dumps(root[0]))
    scenes = folder / "maple" / "maple.objectnav.navmesh"
    play(
        "damaged.json", "ObjectNav-v0", scenes=scenes, episodes=folder / "damaged.json", sensors=()
    )
