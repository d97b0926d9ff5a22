"""Against recordings of habitat-sim and habitat-lab, and against Habitat's own datasets."""

import gzip
import json

import gymnasium as gym
import numpy as np
import pytest

from socialnav_env import METRICS
from socialnav_env.episodes.habitat_files import list_split, read_episode_file
from socialnav_env.evaluation import evaluate
from socialnav_env.scenes.formats.detour import read_navmesh
from socialnav_env.scenes.navigation.geodesic import geodesic_distances, solve_fields_to
from socialnav_env.scenes.navigation.surface import snap_all


def distances(navmesh_file, pairs):
    navmesh = read_navmesh(navmesh_file)
    starts, ends = (
        snap_all(navmesh, np.array([p[key] for p in pairs])) for key in ("start", "end")
    )
    fields = solve_fields_to(navmesh, list(ends[:, None]))
    return geodesic_distances(fields, np.arange(len(pairs)), starts)


def test_frames(maple, maple_folder):
    expected = np.load(maple_folder / "expected" / "frames.npz")
    sensors = ("rgb", "depth", "semantic", "instance")
    cameras = {"resolution": (96, 128), "sensors": sensors, "min_depth": 0, "max_depth": 100}
    envs = gym.make_vec("ObjectNav-v0", 24, **cameras, **maple)
    seen, _ = envs.reset(options={"episode": np.arange(24)})
    agreement = {
        "depth": np.mean(abs(100 * seen["depth"][..., 0] - expected["depth_m"]) < 0.01),
        "category": np.mean(seen["semantic"][..., 0] == expected["mpcat40"]),
        "instance": np.mean(seen["instance"][..., 0] == expected["instance"]),
    }
    rgb_error = abs(seen["rgb"].astype(int) - expected["rgb"]).mean()
    print(agreement, "RGB error", rgb_error)
    assert min(agreement.values()) >= 0.99
    assert rgb_error < 4


def test_depth_is_clipped_and_scaled_as_in_habitat(maple, maple_folder):
    metres = np.load(maple_folder / "expected" / "frames.npz")["depth_m"]
    envs = gym.make_vec("ObjectNav-v0", 24, resolution=(96, 128), sensors=["depth"], **maple)
    depth = envs.reset(options={"episode": np.arange(24)})[0]["depth"][..., 0]
    assert np.mean(abs(depth - (metres.clip(0.5, 5) - 0.5) / 4.5) < 0.002) >= 0.99
    assert np.mean(depth[metres == 0] == 0) >= 0.99


def test_traces(maple, maple_folder):
    traces = json.loads(gzip.decompress((maple_folder / "expected/traces.json.gz").read_bytes()))
    env, matches, spl_errors = gym.make("ObjectNav-v0", sensors=(), **maple), [], []
    for index, trace in enumerate(traces):
        seen, info = env.reset(options={"episode": index})
        assert seen["objectgoal"] == trace["objectgoal"]
        is_close = True
        for step in trace["steps"]:
            if step["action"] is not None:
                seen, _, _, _, info = env.step(step["action"])
            if step["collided"]:
                break
            assert np.cos(seen["compass"][0] - step["compass"]) > np.cos(1e-3)
            is_close &= (
                np.linalg.norm(info["position"] - step["position"]) < 0.02
                and np.linalg.norm(seen["gps"] - step["gps"]) < 0.02
                and abs(info["distance_to_goal"] - step["distance_to_goal"])
                < 0.05 + 0.02 * step["distance_to_goal"]
            )
        else:
            assert info["success"] == trace["success"]
            spl_errors += [abs(info[name] - trace[name]) for name in ("spl", "soft_spl")]
        matches.append(is_close)
    print(sum(matches), "traces match;", len(spl_errors) // 2, "have no collision", max(spl_errors))
    assert np.mean(matches) >= 0.95
    assert max(spl_errors) < 0.02


def test_geodesics(maple_folder):
    pairs = json.loads((maple_folder / "expected" / "geodesics.json").read_text())
    navmesh = maple_folder / "scenes/mp3d/maple/maple.objectnav.navmesh"
    expected = [pair["distance"] for pair in pairs]
    np.testing.assert_allclose(distances(navmesh, pairs), expected, rtol=0.005)


def test_geodesics_on_a_real_scan(samples):
    pairs = json.loads((samples / "van-gogh-geodesic-golden.json").read_text())["single_end"]
    found = distances(samples / "scenes/habitat-test-scenes/van-gogh-room.navmesh", pairs)
    np.testing.assert_allclose(found, [pair["expected"] for pair in pairs], rtol=0.01, atol=0.01)


def test_oracle_solves_pointnav_on_real_scans(samples):
    files = {"scenes": samples / "scenes", "episodes": samples / "pointnav"}
    result = evaluate("oracle", "PointNav-v0", robot_radius=0.1, robot_height=1.5, **files)
    assert sum(episode["success"] for episode in result.episodes) >= 98


def test_oracle_solves_maple(maple):
    result = evaluate("oracle", "ObjectNav-v0", **maple)
    assert [episode["success"] for episode in result.episodes] == [1] * 60


@pytest.mark.parametrize(("name", "goals"), [("objectnav_mp3d_v1", 21), ("objectnav_hm3d_v2", 6)])
def test_official_objectnav_files_are_read(samples, name, goals):
    files = [*map(read_episode_file, list_split(samples / name, "val_mini"))]
    assert sum(len(file.rows) for file in files) == 30
    assert len(files[0].goal_ids) == goals
    for file in files:
        needed = set(file.rows[["scene", "category"]].tolist())
        assert needed == set(file.view_points[["scene", "category"]].tolist())


def test_every_official_navmesh_is_read(samples):
    paths = sorted(samples.rglob("*.navmesh"))
    assert len(paths) >= 2
    for path in paths:
        assert read_navmesh(path).polygons["area"].sum() > 5


@pytest.mark.parametrize("name", ["objectnav_mp3d_v1", "objectnav_hm3d_v2"])
def test_official_episodes_in_the_wrong_scene_are_skipped_and_never_nan(
    samples, name, hall, tmp_path
):
    """Their scenes cannot be had, so each plays on an empty floor, under only some starts."""
    files = [*map(read_episode_file, list_split(samples / name, "val_mini"))]
    floor = hall()["scenes"].read_bytes()
    for scene_id in {scene_id for file in files for scene_id in file.scenes}:
        (tmp_path / scene_id).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / scene_id).with_suffix(".navmesh").write_bytes(floor)
    arguments = {"scenes": tmp_path, "episodes": samples / name, "split": "val_mini"}
    result = evaluate("oracle", max_steps=60, **arguments)
    assert len(result.episodes) + len(result.skipped) == 30
    assert result.skipped
    assert np.isfinite(
        [[episode[k] for k in (*METRICS, "reward")] for episode in result.episodes]
    ).all()
