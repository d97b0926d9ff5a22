"""Navmeshes baked from triangles, against Habitat's and against shapes with known answers."""

import gzip
import json
import shutil
import subprocess
import sys
import zlib

import gymnasium as gym
import numpy as np
import pytest
import shapely
import trimesh
from hypothesis import given, settings
from hypothesis import strategies as st

from socialnav_env.evaluation import evaluate
from socialnav_env.scenes.formats.detour import read_navmesh, write_navmesh
from socialnav_env.scenes.formats.scan import Scan
from socialnav_env.scenes.navigation.baking import bake_navmesh
from socialnav_env.scenes.navigation.geodesic import geodesic_distances, solve_fields_to
from socialnav_env.scenes.navigation.surface import snap_all

GROUND = (0, -0.1, 0), (8, 0, 6)


def boxes(*ends, yaw=0.0):
    corners = np.concatenate([trimesh.creation.box(bounds=each).triangles for each in ends])
    return turned(corners, yaw).astype(np.float32)


def turned(points, yaw):
    return np.asarray(points) @ trimesh.transformations.rotation_matrix(yaw, (0, 1, 0))[:3, :3]


def walk(navmesh, starts, ends):
    starts, ends = (snap_all(navmesh, np.reshape(each, (-1, 3))) for each in (starts, ends))
    return geodesic_distances(
        solve_fields_to(navmesh, list(ends[:, None])), np.arange(len(ends)), starts
    )


@pytest.fixture
def bare(maple, tmp_path):
    """Maple as it would be downloaded, with no navmesh at all."""
    shutil.copytree(
        maple["scenes"], tmp_path / "scenes", ignore=shutil.ignore_patterns("*.navmesh")
    )
    return maple | {"scenes": tmp_path / "scenes"}


def test_maple_with_nothing_prepared(bare, maple_folder):
    result = evaluate("oracle", "ObjectNav-v0", **bare)
    traces = json.loads(gzip.decompress((maple_folder / "expected/traces.json.gz").read_bytes()))
    expected = np.array([trace["steps"][0]["distance_to_goal"] for trace in traces])
    assert (len(result.episodes), result.skipped) == (60, [])
    errors = abs(np.array([episode["start_distance"] for episode in result.episodes]) - expected)
    solved = sum(episode["success"] for episode in result.episodes)
    print("solved", solved, "near", np.mean(errors < 0.15 + 0.05 * expected), "worst", errors.max())
    assert solved >= 58
    assert np.mean(errors < 0.15 + 0.05 * expected) >= 0.9


def test_our_bake_of_maple_is_habitats(bare, maple_folder):
    ours = Scan(bare["scenes"] / "mp3d/maple/maple.glb").bake(0.18, 0.88)
    theirs = read_navmesh(maple_folder / "scenes/mp3d/maple/maple.objectnav.navmesh")
    assert ours.polygons["area"].sum() == pytest.approx(theirs.polygons["area"].sum(), rel=0.02)
    pairs = json.loads((maple_folder / "expected" / "geodesics.json").read_text())
    starts, ends, expected = (np.array([p[k] for p in pairs]) for k in ("start", "end", "distance"))
    errors = abs(walk(ours, starts, ends) - expected)
    print("median", np.median(errors / expected), "worst", errors.max())
    assert np.mean(errors < 0.15 + 0.02 * expected) > 0.95


def test_people_get_a_navmesh_of_their_own_height(bare):
    result = evaluate("oracle", "SocialObjectNav-v0", **bare)
    assert 0 < sum(episode["human_collision"] for episode in result.episodes) < 60


@pytest.mark.parametrize(("height", "is_open"), [(0.88, True), (1.5, False)])
def test_a_walker_passes_only_under_what_clears_it(height, is_open):
    navmesh = bake_navmesh(boxes(GROUND, ((3, 1.3, 0), (4, 1.35, 6))), 0.18, height)
    assert walk(navmesh, (1, 0, 3), (7, 0, 3)) == (
        pytest.approx(6, abs=0.01) if is_open else np.inf
    )


@pytest.mark.parametrize(("radius", "is_open"), [(0.18, True), (0.4, False)])
def test_a_walker_passes_only_through_gaps_that_fit(radius, is_open):
    walls = ((4, 0, 0), (4.1, 2, 2.65)), ((4, 0, 3.35), (4.1, 2, 6))
    navmesh = bake_navmesh(boxes(GROUND, *walls), radius, 0.88)
    assert np.isfinite(walk(navmesh, (1, 0, 3), (7, 0, 3))) == is_open


@pytest.mark.parametrize("yaw", [0, 0.3, np.pi / 4])
@pytest.mark.parametrize(("rise", "is_open"), [(0.175, True), (0.56, False)])
def test_stairs_lead_to_a_storey_above_the_start(yaw, rise, is_open):
    count = round(2.8 / rise)
    run = 4.8 / count
    stairs = [((1 + run * i, 0, 0), (1 + run * (i + 1), rise * (i + 1), 1.2)) for i in range(count)]
    upstairs = ((5.8, 2.7, 0), (8, 2.8, 6)), ((0, 2.7, 2), (5.8, 2.8, 6))
    navmesh = bake_navmesh(boxes(GROUND, *stairs, *upstairs, yaw=yaw), 0.18, 0.88)
    length = walk(navmesh, turned((0.5, 0, 4), yaw), turned((0.5, 2.8, 4), yaw))
    assert 15 < length < 17.5 if is_open else length == np.inf


@pytest.mark.parametrize(("degrees", "is_open"), [(30, True), (50, False)])
def test_only_gentle_slopes_are_climbed(degrees, is_open):
    top = 2 * np.tan(np.radians(degrees))
    a, b, c, d = (2, 0, 0), (2, 0, 6), (4, top, 6), (4, top, 0)
    landing = boxes(((0, -0.1, 0), (2, 0, 6)), ((4, top - 0.1, 0), (6, top, 6)))
    navmesh = bake_navmesh(
        np.concatenate([landing, np.float32([(a, b, c), (a, c, d)])]), 0.18, 0.88
    )
    assert np.isfinite(walk(navmesh, (1, 0, 3), (5, top, 3))) == is_open


@settings(max_examples=25)
@given(st.integers(0, 10**6))
def test_cluttered_bumpy_floors_give_sound_polygons_that_keep_clear(seed):
    rng = np.random.default_rng(seed)
    x, z = np.meshgrid(np.arange(0, 8.1, 0.25), np.arange(0, 8.1, 0.25), indexing="ij")
    # The floor lies across the border of two levels, as a scan's can.
    grid = np.stack([x, rng.uniform(0.17, 0.23, x.shape), z], axis=2)
    a, b, c, d = grid[:-1, :-1], grid[:-1, 1:], grid[1:, 1:], grid[1:, :-1]
    ground = np.stack([a, b, c, a, c, d], axis=2).reshape(-1, 3, 3)
    yaws, clutter, footprints = rng.uniform(0, 3, 14), [], []
    for yaw, (width, depth), (u, v) in zip(
        yaws, rng.uniform(0.03, 0.8, (14, 2)), rng.uniform(0, 8, (14, 2)), strict=True
    ):
        clutter.append(boxes(((0, 0, 0), (width, 1, depth)), yaw=yaw) + np.float32([u, 0, v]))
        footprints.append(shapely.MultiPoint(clutter[-1].reshape(-1, 3)[:, ::2]).convex_hull)
    polygons = bake_navmesh(
        np.concatenate([ground, *clutter], dtype=np.float32), 0.18, 0.88
    ).polygons

    shapes = shapely.polygons(polygons["corners"][..., ::2])
    np.testing.assert_allclose(
        shapely.area(shapely.convex_hull(shapes)), polygons["area"], atol=1e-4
    )
    whole = shapely.union_all(shapely.buffer(shapes, 1e-5))
    assert whole.area == pytest.approx(polygons["area"].sum(), abs=0.05)  # none overlap
    obstacles = shapely.union_all(footprints)
    assert whole.distance(obstacles) > 0.09
    roomy = shapely.get_parts(shapely.box(0.4, 0.4, 7.6, 7.6).difference(obstacles.buffer(0.38)))
    largest = max(roomy, key=lambda part: part.area)
    assert whole.contains(largest)
    assert len(set(polygons["island"][shapely.intersects(shapes, largest), 0])) == 1


def test_generated_episodes_keep_off_a_roof_that_is_larger_than_the_floor(tmp_path):
    corners = boxes(GROUND, ((-1, 2.5, -1), (9, 2.7, 7)))
    trimesh.Trimesh(**trimesh.triangles.to_kwargs(corners)).export(tmp_path / "shed.glb")
    envs = gym.make_vec("SocialPointNav-v0", 20, scenes=tmp_path, sensors=())
    info = envs.reset(seed=0)[1]
    assert max(info["position"][:, 1].max(), info["people"][..., 1].max()) < 0.3


def test_scenes_that_cannot_be_baked_say_why():
    with pytest.raises(ValueError, match=r"no square metre of floor.*in metres"):
        bake_navmesh(boxes(GROUND) / 100, 0.18, 0.88)
    with pytest.raises(ValueError, match=r"8,000 × 6,000 m.*too large to bake"):
        bake_navmesh(boxes(GROUND) * 1000, 0.18, 0.88)


def test_a_written_navmesh_reads_back(tmp_path):
    navmesh = bake_navmesh(boxes(GROUND, ((3, 0, 2), (4, 2, 4)), yaw=0.2), 0.18, 0.88)
    write_navmesh(tmp_path / "a.navmesh", navmesh)
    read = read_navmesh(tmp_path / "a.navmesh")
    assert read.fits(0.18, 0.88)
    for name in ("corners", "neighbours", "patches"):
        np.testing.assert_array_equal(read.polygons[name], navmesh.polygons[name])
    assert read.patches.tobytes() == navmesh.patches.tobytes()


BAKE = """
import sys, zlib
from pathlib import Path
from socialnav_env.scenes.formats.scan import Scan

print(flush=True)
sys.stdin.readline()
print(zlib.crc32(Scan(Path(sys.argv[1])).bake(0.18, 0.88).polygons.tobytes()))
"""


def test_two_processes_baking_at_once_leave_a_sound_cache(tmp_path, monkeypatch):
    # A floor of a random size, so that no earlier run has cached it.
    floor = trimesh.creation.box(
        bounds=((0, -0.1, 0), (20 + np.random.default_rng().random(), 0, 20))
    )
    floor.export(path := tmp_path / "floor.glb")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    bakers = [subprocess.Popen([sys.executable, "-c", BAKE, path], **pipes) for _ in range(2)]
    for baker in bakers:
        baker.stdout.readline()
    for baker in bakers:
        print(file=baker.stdin, flush=True)
    (checksum,) = {int(baker.communicate()[0]) for baker in bakers}
    monkeypatch.delattr("socialnav_env.scenes.formats.scan.bake_mesh")
    assert zlib.crc32(Scan(path).bake(0.18, 0.88).polygons.tobytes()) == checksum
