"""People in real scenes."""

import gymnasium as gym
import numpy as np
import pytest
import shapely

from socialnav_env import PERSON, Action
from socialnav_env.render.shade import PERSON_INSTANCE


def watch(num_envs, steps, **arguments):
    """Everyone's positions, (steps + 1, envs, people, 3), while the robot turns on the spot."""
    envs = gym.make_vec(
        "SocialObjectNav-v0",
        num_envs,
        sensors=(),
        collision_distance=0,
        max_steps=steps,
        **arguments,
    )
    _, first = envs.reset(seed=0)
    later = [envs.step(np.full(num_envs, Action.LEFT))[4]["people"] for _ in range(steps)]
    return np.array([first["people"], *later]), first, envs.batch.simulator


def speeds(paths):
    return np.linalg.norm(np.diff(paths[..., ::2], axis=0), axis=-1) / 0.25


def floor_of(simulator, env):
    corners = simulator.scene_of(env).scene.people_navmesh.polygons["corners"][..., ::2]
    floor = shapely.union_all(shapely.buffer(shapely.polygons(corners), 1e-3))
    shapely.prepare(floor)
    return floor


@pytest.mark.parametrize("scenes", ["generated", "maple"])
def test_a_million_steps_stay_on_the_navmesh_and_rarely_stall(scenes, maple):
    paths, _, simulator = watch(100, 10_000, **maple if scenes == "maple" else {"open_scenes": 100})
    for env in range(100):
        assert shapely.contains_xy(floor_of(simulator, env), *paths[:, env, :, ::2].T).all()
    speed = speeds(paths)
    is_stalled = speed < 0.1
    print("stalled", is_stalled.mean(), "mean speed", speed.mean())
    assert is_stalled.mean() < 0.01
    assert speed.max() < 1.02
    assert speed.mean() > 0.9
    assert not is_stalled.reshape(-1, 40, 300).all(axis=1).any()  # nobody for ten seconds
    assert abs(np.diff(paths[..., 1], axis=0)).max() < 0.6  # nobody falls between storeys
    if scenes == "maple":
        assert np.ptp(paths[..., 1], axis=0).min() > 2  # everyone takes the stairs


def test_the_largest_crowd_neither_jams_nor_crosses_walls():
    paths, _, simulator = watch(8, 1000, num_people=32)
    walked = speeds(paths).reshape(5, 200, -1).sum(axis=1) * 0.25
    assert walked.min() > 2  # metres, in any 50 seconds
    for env in range(8):
        strides = np.stack([paths[:-1, env, :, ::2], paths[1:, env, :, ::2]], axis=2)
        # A stride that slides along a wall is bent, so its chord can shave the navmesh's margin.
        floor = floor_of(simulator, env).buffer(0.1)
        shapely.prepare(floor)
        assert shapely.covers(floor, shapely.linestrings(strides)).all()


def test_people_avoid_each_other():
    def share_touching(**arguments):
        paths = watch(32, 400, **arguments)[0]
        return np.mean(np.linalg.norm(paths - np.roll(paths, 1, axis=2), axis=-1) < 0.45)

    assert share_touching() < 0.002
    assert share_touching(orca_neighbour_distance=0) > 0.01


@pytest.mark.parametrize(("arguments", "least"), [({}, 1.5), ({"people_start_distance": 3}, 3)])
def test_people_start_away_from_the_robot(arguments, least):
    paths, info, _ = watch(256, 1, num_people=8, **arguments)
    gaps = np.linalg.norm(paths[0] - info["position"][:, None], axis=-1)
    assert least <= gaps.min() < least + 0.1


def test_people_yield_only_on_request():
    def share_hit(**arguments):
        paths, info, _ = watch(64, 200, **arguments)
        gaps = np.linalg.norm(paths - info["position"][:, None], axis=-1)
        return np.mean(gaps.min(axis=(0, 2)) < 0.3)

    assert share_hit() > 0.3
    assert share_hit(people_yield=True) < 0.1


def test_people_have_a_navmesh_for_their_own_height(maple):
    for arguments in ({}, maple):
        scene = watch(1, 1, **arguments)[2].scene_of(0).scene
        assert scene.people_navmesh.height >= 1.5 > scene.navmesh.height


def test_people_show_in_every_camera_and_move_their_limbs(maple):
    cameras = {"sensors": ("rgb", "depth", "semantic", "instance"), "resolution": 64}
    crowded = gym.make_vec("SocialObjectNav-v0", 30, num_people=16, **cameras, **maple)
    seen = crowded.reset(options={"episode": np.arange(30)})[0]
    empty = gym.make_vec("ObjectNav-v0", 30, **cameras, **maple)
    unseen = empty.reset(options={"episode": np.arange(30)})[0]
    is_person = seen["semantic"][..., 0] == PERSON
    assert is_person.sum() > 200
    for name in cameras["sensors"]:
        differs = (seen[name] != unseen[name]).any(axis=3)
        assert not differs[~is_person].any()
        assert differs[is_person].mean() > 0.5
    assert set(np.unique(seen["instance"][is_person]) - PERSON_INSTANCE) <= set(range(16))

    crowded.batch.simulator.state.people["walked"] += 0.3
    assert (crowded.observations["semantic"] != seen["semantic"]).any()
