"""Detections, waypoints, and what an outside agent is told of the camera."""

import gymnasium as gym
import numpy as np
import pytest
from buildings import Gltf, episode, room, write_episodes
from encounters import scenario, two_rooms, walker

from socialnav_env import evaluate
from socialnav_env.scenes.navigation.navmesh import WALL

ENV_ID = "SocialLidarNav-v0"


def detect(*people, steps=0, yaw=0, **arguments):
    """The rows in use, from (0, 4)."""
    usual = {"sensors": ["detections"], "num_people": 10, "people_behaviour": "errands"}
    env = gym.make(ENV_ID, **usual | arguments)
    seen = env.reset(options={"scenario": scenario(*people, yaw=yaw)})[0]
    for _ in range(steps):
        seen = env.step((0, 0))[0]
    rows = seen["detections"]
    count = int(rows[:, 0].sum())
    assert not rows[count:].any()
    return rows[:count, 1:]


def test_detections_are_in_the_robots_frame_and_nearest_first():
    people = walker((-4, 5), (-4, 9)), walker((-2, 3.5)), walker((-3, 4), (-9, 4), speed=0.5)
    expected = [(2, -0.5, 0, 0), (3.1, 0, 0.5, 0), (4, 1.2, 0, 1)]
    np.testing.assert_allclose(detect(*people, steps=2, yaw=np.pi / 2), expected, atol=0.1)


def test_only_people_in_line_of_sight_are_detected(tmp_path):
    rooms = two_rooms(tmp_path)
    through_the_door, behind_the_wall = walker((0, -0.8)), walker((1.5, -0.6))
    found = detect(through_the_door, behind_the_wall, **rooms)
    np.testing.assert_allclose(found, [(4.8, 0, 0, 0)], atol=1e-4)
    found = detect(through_the_door, walker((0.05, 2)), **rooms)
    np.testing.assert_allclose(found, [(2, -0.05, 0, 0)], atol=1e-4)
    assert len(detect(behind_the_wall, **two_rooms(tmp_path / "low", height=0.8))) == 1


def test_detections_keep_to_their_range_their_angle_and_the_nearest_eight():
    bearings, gaps = np.radians(np.arange(10) * 36 + 1), np.linspace(5.2, 2.5, 10)
    places = np.column_stack([np.cos(bearings), np.sin(bearings)]) * gaps[:, None]
    people = [walker((-left, 4 - forward)) for forward, left in places]
    np.testing.assert_allclose(detect(*people)[:, :2], places[[9, 1]], atol=1e-4)
    np.testing.assert_allclose(detect(*people, detection_fov=360)[:, :2], places[:1:-1], atol=1e-4)
    assert len(detect(*people, detection_fov=360, detection_range=3)) == 2


def waypoints_of(seen, info):
    """(..., 6, 2), as x and z."""
    points = seen["waypoints"] @ (1, 1j) * -np.exp(1j * np.array(info["yaw"]))[..., None]
    return np.stack([points.imag, points.real], axis=-1) + info["position"][..., None, ::2]


def gaps_to_edge(polygons, points):
    walls = [
        polygon["corners"][edge : edge + 2, ::2]
        for polygon in polygons
        for edge in range(polygon["count"])
        if polygon["neighbours"][edge] == WALL
    ]
    start, end = np.transpose(walls, (1, 0, 2))
    offsets, along = points[..., None, :] - start, end - start
    shares = ((offsets * along).sum(axis=-1) / (along**2).sum(axis=-1)).clip(0, 1)
    return np.linalg.norm(offsets - shares[..., None] * along, axis=-1).min(axis=-1)


def test_waypoints_in_the_open_lead_straight_to_the_goal_and_stay_there(hall):
    env = gym.make(ENV_ID, **hall(goal=(-1.32, 0, -1.76)) | {"sensors": ["waypoints"]})
    expected = np.outer([0.5, 1, 1.5, 2, 2.2, 2.2], (0.8, 0.6))
    np.testing.assert_allclose(env.reset(seed=0)[0]["waypoints"], expected, atol=1e-3)


@pytest.mark.parametrize("door", [0.6, 1.2])
def test_waypoints_keep_clear_of_a_doors_sides_or_to_its_middle(tmp_path, door):
    env = gym.make(ENV_ID, num_people=0, **two_rooms(tmp_path, door)).unwrapped
    paths = []
    for x in np.linspace(1, 1.5, 11):
        given = scenario(start=(x, 1), goal=(4, -2))
        paths.append(waypoints_of(*env.reset(options={"scenario": given})))
    paths, polygons = np.array(paths), env.batch.simulator.scene_of(0).scene.navmesh.polygons
    half_width = gaps_to_edge(polygons, np.array([(0.02, 0), (-0.02, 0)])).mean() + 0.02
    assert (half_width < 0.15) == (door == 0.6)
    assert gaps_to_edge(polygons, paths).min() > min(half_width, 0.15) - 0.01
    assert (paths[:, -1, 1] < -0.3).all()
    assert np.linalg.norm(np.diff(paths, axis=1), axis=2).max() < 0.6


def test_waypoints_keep_clear_in_a_generated_house():
    envs = gym.make_vec(ENV_ID, 200, num_people=0, open_scenes=1, num_threads=1)
    seen, info = envs.reset(seed=0)
    paths = waypoints_of(seen, info)[info["distance_to_goal"] > 3.5]
    gaps = gaps_to_edge(envs.batch.simulator.scene_of(0).scene.navmesh.polygons, paths)
    assert gaps.size > 300
    assert np.mean(gaps > 0.14) > 0.9


@pytest.mark.parametrize(
    ("arguments", "actions"),
    [
        ({"look_actions": True}, [2, 1, 5, 1, 3, 3, 4, 4, 1]),
        ({"control": "velocity", "camera_height": 1.3, "camera_tilt": -20}, [(0.5, 0.3)] * 9),
    ],
)
def test_an_agent_can_map_a_room_from_depth_intrinsics_and_pose(tmp_path, arguments, actions):
    scene, clouds = Gltf(room()).save(tmp_path / "room.gltf"), []

    def act(seen):
        rows, columns = np.indices((18, 24)).reshape(2, -1)
        rays = np.linalg.solve(seen.intrinsics, [columns, rows, np.ones(len(rows))])
        points = seen.camera_pose[:3, :3] @ (rays * 10 * seen["depth"].ravel())
        clouds.append(points.T + seen.camera_pose[:3, 3])
        assert seen.goal_name == "point"
        return actions[len(clouds) - 1]

    episodes = write_episodes(tmp_path / "one.json", [episode(scene, (1, 0, 2))])
    where = {"scenes": scene, "episodes": episodes, "scene_up": "y", "max_steps": len(actions)}
    camera = {"sensors": ["depth"], "resolution": (18, 24), "min_depth": 0, "max_depth": 10}
    evaluate(act, "PointNav-v0", **where | camera | arguments)
    start = gym.make("PointNav-v0", **where | camera).reset()[1]["position"]
    low, high = (-1, -2, -start[1]), (5, 4, 2.5 - start[1])  # forward, left and up from the start
    inside = np.minimum(np.subtract(clouds, low), np.subtract(high, clouds)).min(axis=2)
    assert inside.shape == (len(actions), 18 * 24)
    assert abs(inside).max() < 0.005


def test_an_agent_is_told_its_goals_name(maple):
    names = []
    result = evaluate(
        lambda seen: names.append(seen.goal_name) or 0, "ObjectNav-v0", sensors=(), **maple
    )
    assert sorted(names) == sorted(each["goal"] for each in result.episodes)
    assert len(set(names)) > 2


def test_people_states_are_the_nearest_eight_through_walls():
    envs = gym.make_vec("SocialObjectNav-v0", 3, sensors=(), num_people=10, people_sensor=True)
    before = envs.reset(seed=0)[1]
    seen, *_, info = envs.step([1, 2, 3])
    for env, rows in enumerate(seen["people_states"]):
        yaw, places = info["yaw"][env], info["people"][env]
        axes = np.array([[-np.sin(yaw), 0, -np.cos(yaw)], [-np.cos(yaw), 0, np.sin(yaw)]]).T
        offsets = (places - info["position"][env]) @ axes
        velocities = (places - before["people"][env]) @ axes / 0.25
        order = np.linalg.norm(offsets, axis=1).argsort()[:8]
        expected = np.column_stack([order + 1, offsets[order], velocities[order]])
        np.testing.assert_allclose(rows, expected, atol=1e-4)


def test_people_states_must_be_declared():
    def act(observation):
        return 2 + int(observation["people_states"][0, 2] < 0)

    few = {"sensors": (), "num_episodes": 1, "max_steps": 3}
    with pytest.raises(ValueError, match="'people_states', which is privileged"):
        evaluate(act, people_sensor=True, **few)
    assert evaluate(act, privileged=["people_states"], **few).privileged == ["people_states"]
