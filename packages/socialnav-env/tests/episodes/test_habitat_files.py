"""Habitat's files as users have them: moved, edited, incomplete and damaged."""

import gzip
import json
import shutil

import gymnasium as gym
import numpy as np
import pytest
import trimesh

from socialnav_env.evaluation import evaluate
from socialnav_env.scenes.formats.nearest import nearest_faces
from socialnav_env.scenes.formats.ply import read_instances


@pytest.fixture
def copy(maple_folder, tmp_path):
    return shutil.copytree(maple_folder, tmp_path / "maple")


@pytest.fixture
def scene(copy):
    return copy / "scenes" / "mp3d" / "maple"


@pytest.fixture
def document(maple_folder):
    """Maple's first four episodes, with a few view points."""
    path = maple_folder / "episodes/val/content/maple.json.gz"
    document = json.loads(gzip.decompress(path.read_bytes()))
    for goals in document["goals_by_category"].values():
        for goal in goals:
            goal["view_points"] = goal["view_points"][::50]
    return document | {"episodes": document["episodes"][:4]}


def save(document, folder):
    (folder / "edited.json.gz").write_bytes(gzip.compress(json.dumps(document).encode()))
    return folder / "edited.json.gz"


def find_file(folder, name):
    """The HM3D copy of maple has some files of the same names."""
    (path,) = (path for path in folder.rglob(name) if "hm3d" not in path.parts)
    return path


def begin(folder, env_id="ObjectNav-v0", episode=0, **arguments):
    files = {"scenes": folder / "scenes", "episodes": folder / "episodes", "split": "val"}
    return gym.make(env_id, resolution=16, **files | arguments).reset(options={"episode": episode})


def test_a_navmesh_for_another_size_is_not_used(copy, scene):
    for name in ("maple.objectnav.navmesh", "maple.glb"):
        (scene / name).unlink()
    with pytest.raises(ValueError, match=r"maple.navmesh is for 0.1 × 1.5 m.*no mesh to bake"):
        begin(copy, sensors=())
    info = begin(copy, sensors=(), robot_radius=0.1, robot_height=1.5)[1]
    assert np.isfinite(info["distance_to_goal"])


def test_people_share_the_robots_navmesh_if_there_is_no_other(copy, scene):
    (scene / "maple.objectnav.navmesh").replace(scene / "maple.navmesh")
    (scene / "maple.glb").unlink()
    assert begin(copy, "SocialObjectNav-v0", sensors=())[1]["people"].shape == (3, 3)


def test_every_way_to_name_the_files_gives_the_same_episode(copy, scene):
    expected = begin(copy)
    for arguments in (
        {"scenes": scene / "maple.glb"},
        {"scenes": str(copy / "scenes" / "mp3d")},
        {"episodes": copy / "episodes/val/val.json.gz"},
        {"episodes": copy / "episodes/val/content/maple.json.gz"},
    ):
        np.testing.assert_equal(begin(copy, **arguments), expected)


def test_a_navmesh_alone_serves_without_cameras(copy, scene):
    expected = begin(copy)[1]
    (scene / "maple.glb").unlink()
    for scenes in (copy / "scenes", scene / "maple.objectnav.navmesh"):
        np.testing.assert_equal(begin(copy, scenes=scenes, sensors=())[1], expected)
    with pytest.raises(FileNotFoundError, match=r"maple.glb is missing.*sensors=\(\)"):
        begin(copy)


@pytest.mark.parametrize("name", ["maple.house", "maple_semantic.ply"])
def test_missing_labels_are_an_error_only_when_needed(copy, scene, name):
    (scene / name).unlink()
    with pytest.raises(FileNotFoundError, match=f"{name} is missing"):
        begin(copy)
    assert begin(copy, sensors=("rgb", "depth"))[0]["rgb"].any()


@pytest.mark.parametrize("kept", [0, 20, 200, 3000])
@pytest.mark.parametrize(
    "name",
    ["maple.glb", "maple.objectnav.navmesh", "maple.house", "maple_semantic.ply", "maple.json.gz"],
)
def test_a_cut_off_file_is_named(copy, name, kept):
    path = find_file(copy, name)
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(ValueError, match=name):
        begin(copy)


def test_a_navmesh_with_a_wild_vertex_is_refused(copy, scene):
    path = scene / "maple.objectnav.navmesh"
    data = bytearray(path.read_bytes())
    data[204:208] = np.float32(1e9).tobytes()  # the first vertex's x
    path.write_bytes(data)
    with pytest.raises(ValueError, match=r"objectnav.navmesh .*outside its own bounds"):
        begin(copy)


def test_files_saved_on_windows_or_unpacked_on_a_mac(copy, scene, document):
    expected = begin(copy)
    house = scene / "maple.house"
    house.write_bytes(b"\xef\xbb\xbf" + house.read_bytes().replace(b"\n", b"\r\n"))
    for stray in (scene / "._maple.navmesh", copy / "episodes/val/content/._maple.json.gz"):
        stray.write_bytes(b"\0\5\26\7")
    np.testing.assert_equal(begin(copy), expected)

    plain = copy / "plain.json"
    plain.write_text(json.dumps(document, indent=1), "utf-8-sig", newline="\r\n")
    np.testing.assert_equal(begin(copy, episodes=plain), begin(copy, episodes=save(document, copy)))


@pytest.mark.parametrize("prefix", ["data/scene_datasets/", "/datasets/habitat/", "./"])
def test_older_and_looser_episode_files(copy, document, prefix):
    expected = begin(copy, episodes=save(document, copy))
    goals = document.pop("goals_by_category")
    for episode in document["episodes"]:
        episode["goals"] = goals[f"maple.glb_{episode['object_category']}"]
        episode["scene_id"] = prefix + episode["scene_id"]
        episode["start_rotation"] = [-value for value in episode["start_rotation"]]
    seen, info = begin(copy, episodes=save(document, copy))
    assert info["distance_to_goal"] == expected[1]["distance_to_goal"]
    assert info["yaw"] == pytest.approx(expected[1]["yaw"], abs=1e-5)
    assert seen["objectgoal"] == expected[0]["objectgoal"]


def test_a_dataset_has_its_own_goal_table(copy, document):
    document["episodes"] = document["episodes"][:1]
    document["category_to_task_category_id"] = {"bed": 0, "sofa": 1}
    del document["category_to_mp3d_category_id"]
    env = gym.make(
        "ObjectNav-v0", scenes=copy / "scenes", episodes=save(document, copy), sensors=()
    )
    goals = env.observation_space["objectgoal"]
    assert (goals.n, goals.names, goals.categories) == (2, ("bed", "sofa"), (11, 10))
    assert env.reset()[0]["objectgoal"] == 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"start_position": [0, 1]}, "episode 2 .*'start_position' should be 3 finite numbers"),
        ({"start_position": [0, float("nan"), 0]}, "episode 2 .*'start_position'"),
        ({"start_rotation": None}, "episode 2 .*'start_rotation'"),
        ({"object_category": "unicorn"}, "episode 2: 'maple.glb_unicorn' is missing"),
        ({"scene_id": None}, "episode 2 is malformed"),
    ],
)
def test_a_bad_episode_is_named(copy, document, change, message):
    document["episodes"][2] |= change
    with pytest.raises(ValueError, match=f"edited.json.gz, {message}"):
        begin(copy, episodes=save(document, copy))


def test_unreachable_episodes_are_skipped_and_counted(copy, document):
    document["episodes"][1]["start_position"] = [100, 0, 100]
    document["episodes"][2]["start_position"][1] = 5.5  # the roof, an island of its own
    files = {"scenes": copy / "scenes", "episodes": save(document, copy)}
    result = evaluate("oracle", "ObjectNav-v0", **files)
    assert ([episode["episode"] for episode in result.episodes], result.skipped) == ([0, 3], [1, 2])
    with pytest.raises(ValueError, match="episode 1 cannot be played"):
        begin(copy, episode=1, **files)
    env = gym.make("ObjectNav-v0", sensors=(), **files)
    with pytest.warns(UserWarning, match="skipping episode [12]"):
        assert {env.reset()[1]["episode_index"] for _ in range(8)} == {0, 3}


@pytest.mark.filterwarnings("ignore:skipping episode")
def test_a_dataset_with_nothing_playable_is_refused(hall):
    with pytest.raises(ValueError, match="no episode's goal can be reached"):
        gym.make("PointNav-v0", **hall(goal=(50, 0, 50))).reset()


def test_mismatched_files_are_explained(copy, hall):
    with pytest.raises(ValueError, match="holds ObjectNav episodes; use ObjectNav-v0"):
        begin(copy, "PointNav-v0")
    with pytest.raises(ValueError, match="holds PointNav episodes; use PointNav-v0"):
        gym.make("ObjectNav-v0", **hall())
    with pytest.raises(FileNotFoundError, match="Splits in this folder: val"):
        begin(copy, split="train")
    with pytest.raises(FileNotFoundError, match=r"need the scene 'mp3d/maple/maple.glb'"):
        begin(copy, scenes=copy / "expected")
    with pytest.raises(FileNotFoundError, match=r"episodes=.*nowhere.* does not exist"):
        begin(copy, episodes=copy / "nowhere")


def test_labels_carry_over_to_a_mesh_with_other_triangles(scene):
    faces, instances = read_instances(scene / "maple_semantic.ply")
    thirds = [np.roll([[1, 0, 0], [0, 1, 0], [1 / 3] * 3], k, axis=1) for k in range(3)]
    finer = (np.float32(thirds) @ faces[:, None]).reshape(-1, 3, 3)
    is_right = instances[nearest_faces(finer, faces)] == instances.repeat(3)
    assert np.average(is_right, weights=trimesh.triangles.area(finer)) > 0.97


@pytest.mark.parametrize(
    "name",
    ["maple.glb", "maple.objectnav.navmesh", "maple.house", "maple_semantic.ply", "maple.json.gz"],
)
def test_a_git_lfs_pointer_or_a_file_of_another_kind_is_named(copy, name):
    path = find_file(copy, name)
    path.write_text(f"version git-lfs/spec/v1\noid sha256:{'0' * 64}\nsize 12345\n")
    with pytest.raises(ValueError, match=f"{name} is a Git LFS pointer"):
        begin(copy)
    shutil.copy(copy / "expected" / "frames.npz", path)
    with pytest.raises(ValueError, match=name):
        begin(copy)


def test_only_the_scenes_in_use_are_parsed_and_episodes_keep_their_order(copy, scene, document):
    content = copy / "episodes" / "val" / "content"
    (content / "maple.json.gz").unlink()
    goals = document["goals_by_category"]
    goals |= {
        key.replace("maple", other): value for key, value in goals.items() for other in "abcd"
    }
    for name, scenes in {"1": "aaaa", "2": "bcbc", "3": "dddd", "4": "ca"}.items():
        pairs = zip(document["episodes"], scenes, strict=False)
        episodes = [episode | {"scene_id": f"{letter}.glb"} for episode, letter in pairs]
        if name == "3":
            episodes[2]["start_position"] = "damaged"
        save(document | {"episodes": episodes}, content).rename(content / f"{name}.json.gz")
    for letter in "abcd":
        shutil.copy(scene / "maple.objectnav.navmesh", copy / "scenes" / f"{letter}.navmesh")
    env = gym.make(
        "ObjectNav-v0", scenes=copy / "scenes", episodes=copy / "episodes", split="val", sensors=()
    )
    assert env.unwrapped.num_episodes == 14
    for index, (letter, row) in {
        1: ("a", 1),
        6: ("b", 2),
        7: ("c", 3),
        12: ("c", 0),
        13: ("a", 1),
    }.items():
        position = env.reset(options={"episode": index})[1]["position"]
        np.testing.assert_allclose(position, document["episodes"][row]["start_position"], atol=0.01)
        assert env.unwrapped.batch.simulator.scene_of(0).scene.name == letter
    with pytest.raises(ValueError, match=r"3\.json\.gz, episode 2"):
        env.reset(options={"episode": 8})
