"""What is left to habitat-sim, and what it is handed, with a stand-in for its process."""

import shutil
import sys
from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import pytest
from buildings import Gltf, room, write_map, write_obj, z_up

from socialnav_env.cli import main
from socialnav_env.evaluation import evaluate
from socialnav_env.scenes import loading
from socialnav_env.scenes.formats.gltf import read_gltf
from socialnav_env.scenes.navigation.baking import bake_navmesh
from socialnav_env.sim import habitat_cameras


@pytest.fixture
def opened(monkeypatch):
    """The sources that habitat-sim is started on. It bakes a 4 m room, and draws blank frames."""
    sources = []

    def start(source, *_):
        sources.append(source)
        return SimpleNamespace(
            bake=lambda *size: bake_navmesh(room(4, 4), *size),
            send=lambda *_, **__: None,
            receive=bytes,
            close=lambda: None,
        )

    monkeypatch.setenv("HABITAT_PYTHON", sys.executable)
    for module in (loading, habitat_cameras):
        monkeypatch.setattr(module, "HabitatProcess", start)
    return sources


def test_both_renderers_generate_the_same_episodes(opened, maple, tmp_path, capsys):
    bare = shutil.copytree(
        maple["scenes"], tmp_path / "bare", ignore=shutil.ignore_patterns("*.navmesh")
    )
    ours, theirs = (
        evaluate(
            "oracle", scenes=bare, renderer=each, num_episodes=10, out=tmp_path / each, replays=0
        )
        for each in ("builtin", "habitat")
    )
    assert ours.episodes == theirs.episodes
    assert not opened
    main(["compare", str(tmp_path / "builtin"), str(tmp_path / "habitat")])
    assert "renderer" in capsys.readouterr().out


def test_habitat_bakes_a_mesh_that_only_it_can_read(opened, tmp_path):
    gltf = Gltf(room())
    gltf.root["extensionsRequired"] = ["EXT_novel"]
    scene = gltf.save(tmp_path / "a.gltf")
    env = gym.make("PointNav-v0", scenes=scene, renderer="habitat", scene_up="y", sensors=())
    assert abs(env.reset(seed=0)[1]["position"]).max() < 2
    assert [source.path for source in opened] == [scene]


@pytest.mark.parametrize("kind", ["map", "obj", "scaled"])
def test_other_scenes_are_handed_over_upright_and_in_metres(opened, tmp_path, kind):
    arguments = {"renderer": "habitat", "sensors": ["depth"], "resolution": 8}
    if kind == "map":
        scene = write_map(tmp_path / "a.yaml", np.full((120, 120), 254, np.uint8))
    elif kind == "obj":
        scene = write_obj(tmp_path / "a.obj", z_up(room()))
    else:
        scene, arguments["scene_scale"] = Gltf(100 * room()).save(tmp_path / "a.gltf"), 0.01
    env = gym.make("PointNav-v0", scenes=scene, **arguments)
    env.reset(seed=0)
    (source,) = opened
    size = np.ptp(read_gltf(source.path, source.up).corners.reshape(-1, 3), axis=0)
    np.testing.assert_allclose(size, (6, 2.5, 6), atol=0.45)
