"""Scene folders and episode files as Habitat's users have them."""

import gzip
import json
import pickle

import gymnasium as gym
import numpy as np
import pytest
from buildings import Gltf, box, episode, room, write_episodes, write_labelled, write_map, write_obj

from socialnav_env import CATEGORIES
from socialnav_env.evaluation import evaluate
from socialnav_env.evaluation.results import Evaluation
from socialnav_env.scenes.formats.layout import list_scenes
from socialnav_env.sim.datasets import open_dataset
from socialnav_env.sim.scene_loader import SceneLoader
from socialnav_env.sim.settings import Settings


def names_in(folder):
    return [path.relative_to(folder).as_posix() for path in list_scenes(folder)]


def touch(folder, names):
    for name in names.split():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("{}")


def test_linked_datasets_are_found_once(tmp_path):
    for name in "ab":
        Gltf(room()).save(tmp_path / f"versioned_data/set-1.0/val/{name}/{name}.gltf")
    (scenes := tmp_path / "scene_datasets").mkdir()
    (scenes / "set").symlink_to("../versioned_data/set-1.0")
    assert (
        gym.make("PointNav-v0", scenes=scenes, split="val", sensors=()).unwrapped.num_episodes
        == 200
    )
    Gltf(room()).save(scenes / "mine/c.gltf")
    (scenes / "again").symlink_to("mine")
    (scenes / "mine/loop").symlink_to("..")
    assert names_in(scenes) == ["mine/c.gltf", "set/val/a/a.gltf", "set/val/b/b.gltf"]
    assert len(names_in(tmp_path)) == 3


def test_a_composite_dataset_hides_only_its_own_parts(tmp_path):
    touch(
        tmp_path,
        """scans/a/a.gltf loose/flat.scene_instance.json loose/b.glb
        cad/cad.scene_dataset_config.json
        cad/configs/scenes/apt.scene_instance.json cad/objects/sofa.glb cad/stages/shell.glb
        cad/urdf/door/leaf.obj cad/navmeshes/apt.navmesh cad/models/lamp.glb cad/mine.ply""",
    )
    (tmp_path / "cad/configs/lamp.object_config.json").write_text(
        '{"render_asset": "../models/lamp.glb"}'
    )
    composite = ["configs/scenes/apt.scene_instance.json", "mine.ply"]
    assert names_in(tmp_path / "cad") == composite
    others = ["loose/b.glb", "loose/flat.scene_instance.json", "scans/a/a.gltf"]
    assert names_in(tmp_path) == [f"cad/{name}" for name in composite] + others


def test_a_folder_of_each_format(tmp_path):
    touch(tmp_path, "a.glb a.obj a_semantic.ply b.OBJ b.mtl c.ply c.labels.ply nav2_params.yaml")
    write_map(tmp_path / "d.yml", np.zeros((1, 1), np.uint8))
    assert names_in(tmp_path) == ["a.glb", "b.OBJ", "c.ply", "d.yml"]


def test_scenes_survive_the_pickling_that_a_gpus_loader_does(tmp_path):
    write_obj(tmp_path / "a.obj", room())
    write_map(tmp_path / "b.yaml", np.full((60, 60), 254, np.uint8))
    settings = Settings.from_arguments({"scenes": tmp_path, "goal": "point", "sensors": ["rgb"]})
    dataset = open_dataset(settings)
    for number in range(2):
        prepared = SceneLoader(dataset, settings, False, False).load(number)
        copy, indices = pickle.loads(pickle.dumps(prepared)), dataset.indices_in(number)[:5]
        np.testing.assert_equal([*copy.model], [*prepared.model])
        assert copy.loaded.scene.navmesh.gate_spacing == prepared.loaded.scene.navmesh.gate_spacing
        episodes = [dataset.episodes(each.loaded, indices) for each in (copy, prepared)]
        np.testing.assert_array_equal(*episodes)


def test_results_keep_the_files_episode_ids(tmp_path):
    scenes = [Gltf(room()).save(tmp_path / name) for name in ("a.gltf", "b.gltf")]
    episodes = [episode(scenes[k % 2], episode_id=id_) for k, id_ in enumerate(("39", "7", 0, "7"))]
    files = {"scenes": tmp_path, "episodes": write_episodes(tmp_path / "e.json", episodes)}
    evaluate("oracle", "PointNav-v0", **files, out=tmp_path / "out", replays=0)
    rows = Evaluation.read(tmp_path / "out").episodes
    assert [(row["episode"], row["episode_id"]) for row in rows] == [
        *enumerate(["39", "7", "0", "7"])
    ]


def goal(category, view, **fields):
    views = [{"agent_state": {"position": view, "rotation": [0, 0, 0, 1]}}]
    return {"position": [0, 0.4, 0.5], "object_category": category, "view_points": views} | fields


@pytest.fixture
def lounge(tmp_path):
    parts = {"wall": room(), "couch": box((-1, 0, 0), (1, 1.2, 1))}
    return write_labelled(tmp_path / "scenes" / "lounge.gltf", parts)


def test_the_category_may_be_only_in_the_goals(lounge, tmp_path):
    episodes = [episode(lounge, goals=[goal("sofa", [2, 0, 2])])]
    path = write_episodes(
        tmp_path / "e.json", episodes, category_to_task_category_id={"bed": 0, "sofa": 1}
    )
    seen, info = gym.make("ObjectNav-v0", scenes=lounge, episodes=path, sensors=()).reset()
    assert (np.ravel(seen["objectgoal"])[0], info["distance_to_goal"]) == (1, pytest.approx(2))
    with pytest.raises(ValueError, match="holds ObjectNav episodes"):
        gym.make("PointNav-v0", scenes=lounge, episodes=path, sensors=())


@pytest.mark.filterwarnings("ignore:.*no class of their own")
@pytest.mark.parametrize(
    ("name", "category"),
    [("sofa", "sofa"), ("couch", "sofa"), ("L-shaped Couch", "sofa"), ("divan", "objects")],
)
def test_a_goal_in_other_words_is_seen(lounge, tmp_path, name, category):
    path = write_episodes(
        tmp_path / "e.json",
        [episode(lounge, object_category=name, goals=[])],
        goals_by_category={
            f"lounge.gltf_{name}": [goal(name, [0, 0, 1.75], object_name="couch_2")]
        },
        category_to_task_category_id={name: 0},
    )
    env = gym.make(
        "ObjectNav-v0", scenes=lounge, episodes=path, resolution=32, require_in_view=True
    )
    env.reset()
    seen = env.step(1)[0]
    assert seen["sge"][0] == np.mean(seen["semantic"] == CATEGORIES.index(category)) > 0.5
    assert env.step(0)[4]["outcome"] == "success"


def test_open_vocabulary_files_number_their_own_goals(lounge, tmp_path):
    views = {"seat": [2.5, 0, 2], "couch": [1, 0, 2], "piano": [-2, 0, 2], "bed": [-0.5, 0, 2]}
    tables = {
        "goals_by_category": {
            f"lounge.gltf_{k}": [goal(k, v, object_id=f"{k}_2")] for k, v in views.items()
        },
        "category_to_task_category_id": {},
    }
    files = {
        "val": [],
        "content/a": [("seat", ["couch", "pew"])],
        "content/b": [("piano", []), ("bed", None)],
    }
    (tmp_path / "val/content").mkdir(parents=True)
    for name, wanted in files.items():
        episodes = [
            episode(lounge, goals=[], object_category=k, children_object_categories=v)
            for k, v in wanted
        ]
        text = json.dumps({"episodes": episodes, **tables})
        (tmp_path / "val" / f"{name}.json.gz").write_bytes(gzip.compress(text.encode()))
    with pytest.warns(UserWarning, match="such as 'piano', have no class of their own"):
        envs = gym.make_vec(
            "ObjectNav-v0", 3, scenes=lounge, episodes=tmp_path, split="val", resolution=8
        )
    seen, info = envs.reset(options={"episode": range(3)})
    assert seen["objectgoal"].ravel().tolist() == [2, 1, 0]
    np.testing.assert_allclose(info["distance_to_goal"], [1, 2, 0.5], atol=1e-3)


@pytest.mark.parametrize(("label", "height"), [("table", 0.76), ("piano", 1.3), ("bed", 0.35)])
def test_objectnav_does_not_start_on_furniture(tmp_path, label, height):
    parts = {
        "wall": room(6, 5, 3),
        label: box((-1.8, 0, -0.6), (1.8, height, 0.6)),
        "chair": box((2, 0, -0.25), (2.5, 0.95, 0.25)),
    }
    scene = write_labelled(tmp_path / "a.gltf", parts)
    envs = gym.make_vec("SocialObjectNav-v0", 100, scenes=scene, split="val", sensors=())
    info = envs.reset(options={"episode": range(100)})[1]
    assert not (abs(info["position"][:, ::2]) < (1.75, 0.55)).all(axis=1).any()
    assert info["people"][..., 1].max() < 0.6


def test_pointnav_starts_on_a_floor_that_is_smaller_than_its_table_and_its_roof(tmp_path):
    shape = np.concatenate([room(4, 4), box((-2, 0, -2), (2, 0.8, 0.7))])
    envs = gym.make_vec("PointNav-v0", 20, scenes=write_obj(tmp_path / "a.obj", shape), sensors=())
    assert envs.reset(seed=0)[1]["position"][:, 1].max() < 0.21
