"""`renderer="habitat"` and exported houses, against real habitat-sim and habitat-lab."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import trimesh
from PIL import Image

from socialnav_env import CATEGORIES, PERSON
from socialnav_env.cli import main
from socialnav_env.evaluation import evaluate
from socialnav_env.scenes.formats.detour import write_navmesh
from socialnav_env.scenes.formats.gltf import read_gltf, write_gltf
from socialnav_env.scenes.formats.scan import Scan

CAMERAS = {"sensors": ("rgb", "depth", "semantic", "instance"), "resolution": (48, 64)}


def stages(env):
    return env.unwrapped.batch.simulator.cameras._stages


def compare(env_id, steps, **arguments):
    """Play both renderers alike, and return the share of pixels on which each sensor agrees."""
    arguments = CAMERAS | {"look_actions": True, "num_people": 8} | arguments
    ours, theirs = (
        gym.make_vec(env_id, 4, renderer=r, **arguments) for r in ("builtin", "habitat")
    )
    frames = [[envs.reset(seed=0)[0] for envs in (ours, theirs)]]
    for actions in np.random.default_rng(0).choice(
        6, (steps, 4), p=[0.04, 0.4, 0.4, 0.1, 0.03, 0.03]
    ):
        expected, found = ours.step(actions), theirs.step(actions)
        np.testing.assert_equal(found[1:], expected[1:])  # rewards, endings, positions and people
        frames.append([expected[0], found[0]])
    theirs.close()
    assert not stages(theirs)

    def gaps(name):
        both = np.array([[each[name] for each in pair] for pair in frames], float)
        return abs(both[:, 0] - both[:, 1])

    agreement = {"depth": np.mean(gaps("depth") < 0.01 / 4.5), "rgb error": gaps("rgb").mean()}
    if "semantic" in arguments["sensors"]:
        is_person = np.array(
            [(pair[0]["semantic"] == PERSON) | (pair[1]["semantic"] == PERSON) for pair in frames]
        )
        assert is_person.sum() > 2000
        agreement |= {name: np.mean(gaps(name) == 0) for name in ("semantic", "instance")}
        agreement["people"] = np.mean(gaps("instance")[is_person] == 0)
        assert gaps("sge").max() < 0.01
    print(agreement)
    assert agreement.pop("rgb error") < 8
    return min(agreement.values())


def test_maple_plays_and_looks_alike(habitat_python, maple):
    assert compare("SocialObjectNav-v0", 60, **maple) >= 0.99


def test_the_hm3d_layout_too(habitat_python, maple, maple_folder, tmp_path):
    folder = shutil.copytree(maple_folder / "hm3d", tmp_path / "hm3d")
    for navmesh in maple["scenes"].rglob("*.navmesh"):
        shutil.copy(navmesh, folder / "00000-maple")
    assert compare("SocialObjectNav-v0", 60, **maple | {"scenes": folder}) >= 0.99


def test_generated_houses_too(habitat_python):
    assert compare("SocialObjectNav-v0", 30, split="val", open_scenes=2) >= 0.99


def test_a_lone_y_up_file_too_but_it_has_no_semantic(habitat_python, maple, tmp_path):
    house = maple["scenes"] / "mp3d" / "maple"
    write_gltf(tmp_path / "maple.glb", read_gltf(house / "maple.glb"), "y")
    for navmesh in house.glob("*.navmesh"):
        shutil.copy(navmesh, tmp_path)
    assert compare("SocialPointNav-v0", 5, scenes=tmp_path, sensors=("rgb", "depth")) >= 0.99
    with pytest.raises(FileNotFoundError, match="has no labels"):
        gym.make("PointNav-v0", scenes=tmp_path, renderer="habitat").reset()


def test_basis_textures_are_the_same_way_up(habitat_python, maple_folder, tmp_path):
    floor = trimesh.creation.box(bounds=((-2, -0.1, -2), (2, 0, 2)))
    material = trimesh.visual.material.PBRMaterial(baseColorTexture=Image.new("RGB", (1, 1)))
    floor.visual = trimesh.visual.TextureVisuals(floor.vertices[:, ::2] / 4 + 0.5, material)
    files = floor.scene().export(file_type="gltf", merge_buffers=True)
    document, basis = json.loads(files["model.gltf"]), "GOOGLE_texture_basis"
    document["images"] = [{"uri": "quarters-flipped.basis", "mimeType": "image/x-basis"}]
    document |= {"textures": [{"extensions": {basis: {"source": 0}}}], "extensionsUsed": [basis]}
    for name, data in (files | {"model.gltf": json.dumps(document).encode()}).items():
        (tmp_path / name).write_bytes(data)
    shutil.copy(maple_folder.parent / "basis" / "quarters-flipped.basis", tmp_path)
    write_navmesh(tmp_path / "model.navmesh", Scan(tmp_path / "model.gltf").bake(0.18, 0.88))
    assert (
        compare("PointNav-v0", 9, scenes=tmp_path, sensors=("rgb", "depth"), num_people=0) >= 0.99
    )


def test_scenes_come_and_go_with_their_processes(habitat_python):
    env = gym.make(
        "SocialObjectNav-v0",
        split="val",
        renderer="habitat",
        resolution=16,
        sensors=["depth"],
        render_mode="rgb_array",
    )
    processes = []
    for episode in (0, 1, 10, 20, 0):
        env.reset(options={"episode": episode})
        (stage,) = stages(env).values()
        processes.append(stage.process._process)
    assert [each.poll() is None for each in processes] == [False] * 4 + [True]
    assert len(set(processes)) == 4
    assert len(env.unwrapped.batch.simulator.pool) == 1
    assert env.render()[:, :384].std() > 10
    processes[-1].kill()
    with pytest.raises(OSError, match="habitat-sim stopped"):
        env.step(1)
    assert env.reset()[0]["depth"].any()
    env.close()


def test_a_composite_dataset(habitat_python, samples, tmp_path):
    """ReplicaCAD's own configs, lexicon and sofa. Its stage cannot be had, so a slab stands in."""
    folder = shutil.copytree(
        samples / "replica_cad", tmp_path / "replica_cad", copy_function=shutil.copyfile
    )
    for path in (folder, *folder.rglob("*/")):
        path.chmod(0o755)
    (folder / "stages").mkdir()
    trimesh.creation.box(bounds=((-4, -0.1, -4), (4, 0, 4))).export(
        folder / "stages/frl_apartment_stage.glb"
    )
    shutil.rmtree(folder / "navmeshes")
    scenes = folder / "configs" / "scenes"
    apartment = json.loads((scenes / "apt_0.scene_instance.json").read_text())
    (sofa,) = (
        each for each in apartment["object_instances"] if each["template_name"].endswith("_sofa")
    )
    sofa |= {"translation": [0, 0.4, 0], "motion_type": "STATIC"}
    apartment |= {"object_instances": [sofa], "articulated_object_instances": []}
    for path in scenes.iterdir():
        path.unlink()
    (scenes / "apt_0.scene_instance.json").write_text(json.dumps(apartment))
    start = {"start_position": [0, 0, 3], "start_rotation": [0, 0, 0, 1]}
    episode = {"scene_id": "apt_0", **start, "goals": [{"position": [0, 0, -3]}]}
    (tmp_path / "episodes.json").write_text(json.dumps({"episodes": [episode]}))

    files = {"scenes": folder, "episodes": tmp_path / "episodes.json"}
    with pytest.raises(ValueError, match="needs renderer='habitat'"):
        gym.make("PointNav-v0", **files).reset()
    with gym.make("SocialPointNav-v0", renderer="habitat", resolution=64, **files) as env:
        seen, info = env.reset()
    assert seen["semantic"][40, 32] == CATEGORIES.index("sofa")
    assert info["distance_to_goal"] > 6.05  # around it


def test_asking_for_habitat_without_it_gives_the_install_command(monkeypatch, maple):
    monkeypatch.delenv("HABITAT_PYTHON", raising=False)
    monkeypatch.setitem(sys.modules, "habitat_sim", None)
    with pytest.raises(ModuleNotFoundError, match=r"conda create.*habitat-sim headless"):
        gym.make("ObjectNav-v0", renderer="habitat")


def test_a_python_without_habitat_is_named(monkeypatch, maple, tmp_path):
    (tmp_path / "habitat_sim.py").write_text(
        "raise ModuleNotFoundError('No module named habitat_sim')"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setenv("HABITAT_PYTHON", sys.executable)
    with pytest.raises(ModuleNotFoundError, match=r"conda create.*No module named habitat_sim"):
        gym.make("ObjectNav-v0", renderer="habitat", **maple).reset()


@pytest.mark.parametrize("task", ["objectnav", "pointnav"])
def test_habitat_lab_runs_exported_houses(habitat_python, tmp_path, task):
    if subprocess.run([habitat_python, "-c", "import habitat"], capture_output=True).returncode:
        pytest.skip("HABITAT_PYTHON has no habitat-lab")
    main(["scenes", "export", "--out", str(tmp_path), "--num-scenes", "2", "--per-scene", "5"])
    files = {"scenes": tmp_path / "scene_datasets", "episodes": tmp_path / "datasets" / task}
    env_id = "ObjectNav-v0" if task == "objectnav" else "PointNav-v0"
    ours = evaluate("oracle", env_id, **files).episodes
    script = Path(__file__).parents[1] / "support" / "play_in_habitat_lab.py"
    command = [habitat_python, script, tmp_path, task, tmp_path / "theirs.json"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr[-3000:]
    results = json.loads((tmp_path / "theirs.json").read_text())
    theirs = [results[f"{each['scene']} {each['episode'] % 5}"] for each in ours]
    starts = np.array([[each["start_distance"] for each in both] for both in (ours, theirs)])
    print(starts, [each["success"] for each in theirs])
    np.testing.assert_allclose(*starts, atol=0.05)
    assert sum(each["success"] for each in theirs) >= 9
    assert min(each["colours"] for each in theirs) > 20
