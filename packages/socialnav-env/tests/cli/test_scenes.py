"""`socialnav scenes` and `socialnav episodes`."""

import gzip
import json
import shutil

import gymnasium as gym
import numpy as np
import pytest
from buildings import Gltf, box, room, write_labelled, write_map, write_obj, z_up
from PIL import Image

from socialnav_env.cli import main
from socialnav_env.evaluation import evaluate
from socialnav_env.sim import pool

IDS = {"objectnav": "SocialObjectNav-v0", "pointnav": "SocialPointNav-v0"}


def socialnav(*arguments):
    main([str(argument) for argument in arguments])


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exported")
    socialnav("scenes", "export", "--out", folder, "--num-scenes", 2)
    return folder


@pytest.mark.parametrize("task", IDS)
def test_exported_houses_and_episodes_are_the_generated_ones(exported, task):
    files = {"scenes": exported / "scene_datasets", "episodes": exported / "datasets" / task}
    arguments = {"split": "val", "resolution": 32, "num_people": 0}
    (expected, there), (seen, here) = (
        gym.make_vec(IDS[task], 20, **arguments, **each).reset(options={"episode": range(20)})
        for each in ({}, files)
    )
    for name in ("position", "yaw"):
        np.testing.assert_allclose(here[name], there[name], atol=1e-3)
    np.testing.assert_allclose(here["distance_to_goal"], there["distance_to_goal"], atol=0.13)
    assert np.mean(seen["semantic"] == expected["semantic"]) > 0.995
    assert abs(seen["rgb"].astype(int) - expected["rgb"]).mean() < 1
    np.testing.assert_equal(seen.get("objectgoal"), expected.get("objectgoal"))


@pytest.mark.parametrize("task", IDS)
def test_generated_episodes_for_a_scan_can_all_be_solved(maple_folder, tmp_path, task):
    scenes = maple_folder / "hm3d"
    socialnav(
        "episodes",
        "generate",
        "--scenes",
        scenes,
        "--out",
        tmp_path,
        "--task",
        task,
        "--per-scene",
        30,
    )
    result = evaluate("oracle", IDS[task], scenes=scenes, episodes=tmp_path, num_people=0)
    assert [episode["success"] for episode in result.episodes] == [1] * 30
    document = json.loads(gzip.decompress((tmp_path / "val/content/maple.json.gz").read_bytes()))
    stored = [episode["info"]["geodesic_distance"] for episode in document["episodes"]]
    np.testing.assert_allclose(
        [each["start_distance"] for each in result.episodes], stored, atol=0.13
    )
    assert document["episodes"][0]["scene_id"] == "00000-maple/maple.glb"
    if task == "objectnav":
        assert len(document["goals_by_category"]["maple.glb_bed"]) == 2
    with pytest.raises(SystemExit, match="never overwritten"):
        socialnav("episodes", "generate", "--scenes", scenes, "--out", tmp_path)


def test_a_failed_command_leaves_nothing_half_written(maple, tmp_path):
    scenes = shutil.copytree(maple["scenes"], tmp_path / "scenes")
    (scenes / "zebra.glb").write_bytes(b"glTF")
    with pytest.raises(SystemExit, match=r"zebra\.glb"):
        socialnav(
            "episodes",
            "generate",
            "--scenes",
            scenes,
            "--out",
            tmp_path / "out",
            "--task",
            "pointnav",
        )
    assert not [*(tmp_path / "out").iterdir()]
    with pytest.raises(SystemExit, match="val has 1 to 100"):
        socialnav("scenes", "export", "--out", tmp_path / "out", "--num-scenes", 101)


def test_check_reports_what_is_there(maple, maple_folder, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    socialnav("scenes", "check", maple["scenes"], "--episodes", maple["episodes"], "--deep")
    said = capsys.readouterr().out
    for part in (
        "9,468 triangles, Z up",
        "maple.objectnav.navmesh",
        "MP3D, 93 objects",
        "60 ObjectNav",
        "0 have a goal",
    ):
        assert part in said
    socialnav("scenes", "check", maple_folder / "hm3d")
    said = capsys.readouterr().out
    assert "will be baked" in said
    assert "HM3D, 93 objects" in said


def test_check_names_every_problem_and_fails(maple, tmp_path, capsys):
    (tmp_path / "[red]empty.glb").touch()
    (tmp_path / "cut.glb").write_bytes(
        (maple["scenes"] / "mp3d/maple/maple.glb").read_bytes()[:9999]
    )
    (tmp_path / "cut.navmesh").write_text("hello")
    (tmp_path / "cut.semantic.txt").write_text("HM3D Semantic Annotations")
    with pytest.raises(SystemExit, match="1"):
        socialnav("scenes", "check", tmp_path, "--episodes", maple["episodes"])
    said = capsys.readouterr().out
    assert said.count("[red]empty") == 2
    for part in (
        "is empty",
        "cut short",
        "cut.navmesh is not",
        "cut.semantic.glb is missing",
        "need mp3d/maple",
    ):
        assert part in said


def test_show_draws_each_storey(maple, tmp_path):
    house = maple["scenes"] / "mp3d" / "maple"
    for scene, size in (
        (house / "maple.glb", (2, 2)),
        (house / "maple.objectnav.navmesh", (1, 2)),
        ("val-3", (2, 1)),
    ):
        socialnav("scenes", "show", scene, "--out", tmp_path / "scene.png")
        picture = np.asarray(Image.open(tmp_path / "scene.png"))
        assert picture.shape[1::-1] == (720 * size[0], 720 * size[1])
        assert picture.std() > 10
        with pytest.raises(SystemExit, match="never overwritten"):
            socialnav("scenes", "show", scene, "--out", tmp_path / "scene.png")
        (tmp_path / "scene.png").unlink()


def test_show_draws_the_hole_in_a_floor_that_has_no_navmesh(tmp_path, capsys):
    shell = room(3, 3)
    rim = [box((-1.5, -0.1, z), (1.5, 0, z + 0.4)) for z in (-1.5, 1.1)]
    scene = Gltf(shell[shell[..., 1].any(axis=1)], *rim).save(tmp_path / "a.gltf")
    socialnav("scenes", "show", scene, "--out", tmp_path / "a.png")
    assert "no square metre of floor" in capsys.readouterr().err
    picture = np.asarray(Image.open(tmp_path / "a.png"))
    paper, hole, floor = picture[[0, 360, 360 + round(1.3 * 720 / 5.8)], 360].tolist()
    assert hole == paper != floor


@pytest.mark.filterwarnings("ignore:drawing without textures")
def test_show_draws_each_format_and_no_roof(tmp_path):
    slab = box((-3, 2.5, -3), (3, 2.7, 3))
    (tmp_path / "bare.mtl").write_text("newmtl m\nmap_Kd missing.png")
    bare = write_obj(tmp_path / "bare.obj", room() * 100)
    bare.write_text(f"mtllib bare.mtl\n{bare.read_text()}vt 0 0\nusemtl m\nf 1/1 2/1 3/1")
    for number, (scene, *flags) in enumerate(
        [
            [Gltf(room(), slab).save(tmp_path / "roofed.gltf")],
            [write_map(tmp_path / "map.yaml", np.full((60, 80), 254, np.uint8))],
            [bare, "--scene-scale", 0.01],
        ]
    ):
        socialnav("scenes", "show", scene, "--out", tmp_path / f"{number}.png", *flags)
        picture = np.asarray(Image.open(tmp_path / f"{number}.png"))
        assert picture.shape == (720, 1440, 3)
        assert picture[:, 720:].std() > 5


def test_check_finds_each_fault_of_a_users_folder(maple_folder, tmp_path, capsys):
    novel = Gltf(room())
    novel.root["extensionsRequired"] = ["EXT_novel"]
    novel.save(tmp_path / "novel.gltf")
    (tmp_path / "cloud.obj").write_text("v 0 0 0")
    (tmp_path / "gone").symlink_to("nowhere")
    write_map(tmp_path / "map.yaml", np.zeros((9, 9), np.uint8), mode="binary")
    write_obj(tmp_path / "large.obj", room() * 1000)
    write_labelled(tmp_path / "moved.gltf", {"wall": room()}, label_frame=lambda t: z_up(t) + 9)
    table = (
        shutil.copytree(maple_folder / "hm3d/00000-maple", tmp_path / "m") / "maple.semantic.txt"
    )
    table.write_text("".join(table.read_text().splitlines(keepends=True)[:-1]))
    quick = "EXT_novel", "point cloud", "link to nowhere", "'mode' should be"
    slow = "millimetres", "moved_semantic.ply does not lie", "maple.semantic.txt is cut short"
    for flags, expected in (((), quick), (["--deep"], quick + slow)):
        with pytest.raises(SystemExit, match="1"):
            socialnav("scenes", "check", tmp_path, *flags)
        said = capsys.readouterr().out
        assert [part for part in expected if part not in said] == []
        assert said.count("Problem:") == len(expected)


def test_many_scans_stay_within_the_pools_bound(maple, tmp_path, monkeypatch):
    for number in range(12):
        for path in (maple["scenes"] / "mp3d" / "maple").iterdir():
            (tmp_path / path.name.replace("maple", f"scan{number}")).symlink_to(path)
    env = gym.make("PointNav-v0", scenes=tmp_path, split="val", resolution=8)
    env.reset(options={"episode": 0})
    resident = env.unwrapped.batch.simulator.pool
    monkeypatch.setattr(pool, "KEPT_BYTES", bound := 3.5 * resident.used_bytes)
    for number in range(12):
        env.reset(options={"episode": 100 * number})
        assert resident.used_bytes <= bound
        assert env.unwrapped.batch.simulator.scene_of(0).scene.mesh is None
    assert len(resident) == 3
