"""Tracks, obstacles and risks, against the simulator's truth, a textbook filter and arithmetic."""

import math

import gymnasium as gym
import numpy as np
import pytest
import torch
from scipy import stats

from socialnav_agents.forecast import forecaster, obstacles, tracking, visits
from socialnav_agents.forecast.forecaster import KNOTS, Forecaster, Forecasts
from socialnav_agents.forecast.frames import Move, pose_of
from socialnav_agents.forecast.manoeuvres import MANOEUVRES, MOMENTS, SUMMARIES, Manoeuvres
from socialnav_agents.forecast.perception import Perception
from socialnav_agents.forecast.sensing import MOST_DETECTIONS, Detections
from socialnav_agents.forecast.tracking import Tracks
from socialnav_env import Settings

STEP_S = 0.25
CAMERA = {"resolution": (24, 32), "sensors": ("depth", "semantic")}
STILL = Move.between(torch.zeros(3, 1), torch.zeros(3, 1))


def column(values):
    """For one env."""
    return torch.tensor(np.asarray(values), dtype=torch.float32)[..., None]


def detected(*places, velocities=None):
    def padded(rows):
        return column(np.vstack([*rows, np.zeros((MOST_DETECTIONS - len(rows), 2))]).T)

    found = column(np.arange(MOST_DETECTIONS) < len(places))
    return Detections(found, padded(places), None if velocities is None else padded(velocities))


def follow(tracks, seen, move=STILL, memory_s=2):
    return tracking.correct(tracking.advance(tracks, move, STEP_S, memory_s), seen, STEP_S, 0.1)


def no_tracks():
    return Tracks.unpack(torch.zeros(tracking.STATE_SIZE, 1))


def axes_of(yaw):
    return np.array([[math.cos(yaw), math.sin(yaw)], [-math.sin(yaw), math.cos(yaw)]])


@pytest.mark.parametrize("measures_velocity", [False, True])
def test_a_track_from_a_moving_robot_is_a_textbook_kalman_filters(measures_velocity):
    rng, tracks, pose, person = np.random.default_rng(0), no_tracks(), np.zeros(3), np.ones(2)
    motion, push = np.array([[1, STEP_S], [0, 1]]), np.array([[STEP_S**2 / 2], [STEP_S]])
    rows = np.eye(2)[: 1 + measures_velocity]
    noise = np.diag([0.1**2, 0.2**2][: len(rows)])
    mean, covariance = None, np.diag([1, tracking.NEW_SPEED**2])
    for step in range(30):
        before, pose = pose, pose + rng.normal(0, 0.3, 3)
        velocity = np.array([math.cos(step / 5), math.sin(step / 5)])
        person = person + STEP_S * velocity
        measured, axes = (
            np.array([person, velocity]) + rng.normal(0, 0.05, (2, 2)),
            axes_of(pose[2]),
        )
        if mean is None:
            mean = measured * [[1], [0]]
        else:
            mean = motion @ mean
            covariance = motion @ covariance @ motion.T + tracking.ACCELERATION**2 * push @ push.T
        seen = detected()
        if step % 7 < 5:
            gain = covariance @ rows.T @ np.linalg.inv(rows @ covariance @ rows.T + noise)
            mean = mean + gain @ rows @ (measured - mean)
            covariance = (np.eye(2) - gain @ rows) @ covariance
            velocities = [axes @ measured[1]] if measures_velocity else None
            seen = detected(axes @ (measured[0] - pose[:2]), velocities=velocities)
        tracks = follow(tracks, seen, Move.between(column(before), column(pose)))
        assert tracks.hits.count_nonzero() == 1
        np.testing.assert_allclose(tracks.places[:, 0, 0], axes @ (mean[0] - pose[:2]), atol=1e-3)
        np.testing.assert_allclose(tracks.velocities[:, 0, 0], axes @ mean[1], atol=1e-3)


def test_two_who_pass_keep_their_tracks_in_any_order_and_are_then_forgotten():
    tracks = no_tracks()
    for step in range(12):
        places = (step / 4 - 1.5, 0.2), (1.5 - step / 4, -0.2)
        tracks = follow(tracks, detected(*places[:: 1 if step % 2 else -1]))
    assert tracks.hits[:, 0].tolist() == [12, 12, 0, 0, 0]
    np.testing.assert_allclose(tracks.velocities[0, :2, 0], [-1, 1], atol=0.01)
    for _ in range(8):
        tracks = follow(tracks, detected())
    np.testing.assert_allclose(tracks.places[0, :2, 0], [-3.25, 3.25], atol=0.02)
    assert tracks.hits.count_nonzero() == 2
    assert not follow(follow(tracks, detected()), detected()).hits.any()


def test_newcomers_replace_those_who_have_been_unseen_longest():
    tracks = no_tracks()
    for angle in range(7):
        tracks = follow(tracks, detected(axes_of(angle * 0.9)[0] * 4))
    assert sorted(tracks.unseen[:, 0].tolist()) == [0, 0.25, 0.5, 0.75, 1]


def test_each_sector_keeps_its_nearest_point():
    points = np.random.default_rng(0).uniform(-4, 4, (2, 150))
    found = obstacles.nearest_by_sector(column(points))[..., 0].numpy()
    sectors = (np.degrees(np.arctan2(points[1], points[0])) + 180) // (360 / obstacles.SECTORS)
    for sector, point in enumerate(found.T):
        if len(inside := points.T[sectors == sector]):
            np.testing.assert_allclose(point, min(inside, key=np.linalg.norm), atol=0.004)
        else:
            assert np.linalg.norm(point) == pytest.approx(obstacles.RANGE_M)


def test_a_place_is_new_until_the_robot_has_been_there():
    grid = visits.visit(torch.zeros(visits.STATE_SIZE, 1), column([-2.2, 3.4, 0]))
    points = column([[3.4, 3.4, 0], [2.2, -2.2, 0]])  # from a robot at the start that faces left
    assert visits.novelty(grid, column([0, 0, math.pi / 2]), points)[:, 0].tolist() == [
        pytest.approx(0.8),
        1,
        1,
    ]


def manoeuvres_of(**arguments):
    settings = Settings(**arguments)
    return Manoeuvres(settings, Forecaster(settings.step_duration).times)


def test_a_manoeuvre_takes_a_step_for_each_turn_and_stops_at_a_wall():
    moves, wall = manoeuvres_of(), column([np.full(81, 1.5), np.linspace(-4, 4, 81)])
    free = moves.free_distances(wall)
    paths = moves.paths(free, column([0, 0]))[..., 0]
    ends = dict(zip(MANOEUVRES, paths[:, :, -1].T.tolist(), strict=True))  # after eight steps
    assert ends[0, 0] == pytest.approx([1.5 - 0.21, 0])
    assert ends[0, 90] == pytest.approx([0, 1.25], abs=1e-6)
    assert ends[0.25, -90] == pytest.approx([0.25, -1], abs=1e-6)
    assert ends[0, 120] == pytest.approx([-0.5, 0.866], abs=1e-3)
    assert ends[0, math.inf] == [0, 0]
    assert paths[0, 0, :4].tolist() == [0.125, 0.25, 0.375, 0.5]


def test_a_wheeled_robot_needs_room_to_stop_and_keeps_its_speed_straight_on():
    moves = manoeuvres_of(control="velocity", step_duration=0.1)
    paths = moves.paths(torch.full((len(MANOEUVRES), 1), 4.0), column([0.1, 0]))[0, :, :, 0]
    np.testing.assert_allclose(paths[0], 0.2 * np.ravel(MOMENTS), atol=1e-6)
    assert paths[MANOEUVRES.index((0, math.inf)), -1] == pytest.approx(1**2 / (2 * 2))


def test_someone_head_on_and_to_the_left_makes_a_right_turn_the_least_risky():
    moves, times = manoeuvres_of(), np.arange(KNOTS) * STEP_S
    places = column([1.3 - times, np.full(KNOTS, 0.15)])[:, None, None]
    forecasts = Forecasts(places, torch.full_like(places[0], 0.03), torch.ones(1, 1, 1))
    paths = moves.paths(torch.full((len(MANOEUVRES), 1), 4.0), column([0, 0]))
    risks = moves.risks(paths, forecasts)[:, 0] / 2
    chances = dict(zip(MANOEUVRES, risks[: 3 * len(MANOEUVRES)].view(-1, 3) ** 2, strict=True))
    # After three steps straight on they are 0.2 m behind and 0.15 m aside: 0.05 m within reach.
    expected = 1 / (1 + math.exp(-1.7 * 0.05 / 0.06))
    assert chances[0, 0].tolist() == pytest.approx([0, expected, 0], abs=0.01)
    assert chances[0, math.inf][2] > 0.9
    assert chances[0, -60].max() < 0.01
    forward, left, right, _ = risks[-SUMMARIES:]
    assert right == 0 < min(forward, left)
    nobody = moves.risks(paths, forecasts._replace(weights=torch.zeros(1, 1, 1)))
    assert nobody.abs().max() < 1e-3


def play(env_id, steps, **arguments):
    """Each step's observations, percepts, episode starts and info, for a robot that wanders."""
    envs = gym.make_vec(
        env_id, 24, autoreset_mode="SameStep", people_sensor=True, num_scenes=2, **arguments
    )
    perception, rng = Perception(envs.settings), np.random.default_rng(0)
    state, is_first = torch.zeros(perception.state_size, 24), torch.ones(24, dtype=torch.bool)
    seen, info = envs.reset(seed=0)
    for _ in range(steps):
        seen = {name: torch.as_tensor(values) for name, values in seen.items()}
        with torch.no_grad():
            percepts = perception(seen | perception.read(seen), state * ~is_first)
        yield seen, percepts, is_first, info
        actions = rng.choice([1, 1, 2], 24)
        if envs.settings.is_continuous:
            actions = seen["waypoints"][:, 0].numpy() * [1, 4]
        seen, _, terminated, truncated, info = envs.step(actions)
        state, is_first = percepts.state, torch.as_tensor(terminated | truncated)


@pytest.mark.parametrize(
    ("env_id", "arguments", "place_m", "speed"),
    [
        ("SocialObjectNav-v0", CAMERA, 0.09, 0.3),
        ("SocialObjectNav-v0", CAMERA | {"camera_tilt": -20, "max_depth": 8}, 0.12, 0.35),
        ("SocialObjectNav-v0", CAMERA | {"noise": "realistic"}, 0.1, 0.35),
        (
            "SocialObjectNav-v0",
            CAMERA | {"sensors": ("depth", "semantic", "detections")},
            0.03,
            0.05,
        ),
        ("SocialLidarNav-v0", {}, 0.16, 0.35),
        ("SocialLidarNav-v0", {"lidar_fov": 220, "lidar_beams": 661}, 0.16, 0.35),
    ],
)
def test_tracks_are_where_people_are(env_id, arguments, place_m, speed):
    errors = []
    for seen, percepts, _, _ in play(env_id, 60, **arguments):
        tracks = Tracks.unpack(percepts.state[4 : 4 + tracking.STATE_SIZE])
        for slot, env in ((tracks.hits > 3) & (tracks.unseen == 0)).nonzero():
            people = seen["people_states"][env, :3]
            gaps = (people[:, 1:3] - tracks.places[:, slot, env]).norm(dim=1)
            velocity = people[gaps.argmin(), 3:]
            errors.append([gaps.min(), (velocity - tracks.velocities[:, slot, env]).norm()])
    assert len(errors) > 50
    assert (np.median(errors, axis=0) < [place_m, speed]).all(), np.median(errors, axis=0)


def test_the_free_distance_ahead_foretells_a_bump():
    free, gps, outcomes = None, None, []
    for seen, percepts, is_first, info in play("SocialObjectNav-v0", 80, **CAMERA):
        if free is not None:
            has_moved = (seen["gps"] != gps).any(dim=1).numpy()
            is_forward = (has_moved | info["collided"]) & ~is_first.numpy()
            outcomes += zip(free[is_forward], info["collided"][is_forward], strict=True)
        free, gps = percepts.paths[0, 0, -1].numpy(), seen["gps"]
    free, collided = np.transpose(outcomes)
    assert collided[free < 0.15].mean() > 0.8
    assert collided[free > 0.5].mean() < 0.1


def test_targets_are_the_paths_that_people_took():
    steps = [*play("SocialObjectNav-v0", KNOTS, **CAMERA, num_people=6, max_steps=7)]
    people = torch.stack([seen["people_states"].permute(2, 1, 0) for seen, *_ in steps], dim=2)
    poses = torch.stack([pose_of(seen) for seen, *_ in steps], dim=1)
    episodes = torch.stack([is_first for _, _, is_first, _ in steps]).cumsum(dim=0)
    paths, is_known = forecaster.real_paths(people[1:3, :5, 0] + 0.02, people, poses, episodes)
    assert (is_known == (episodes == 1)).all()
    assert not is_known.all()
    start = steps[0][3]
    for slot, knot, env in is_known.nonzero():
        offset = steps[knot][3]["people"][env, int(people[0, slot, 0, env]) - 1]
        x, _, z = offset - start["position"][env]
        expected = axes_of(start["yaw"][env]) @ [-z, -x]
        np.testing.assert_allclose(paths[:, slot, knot, env], expected, atol=1e-3)


def test_the_loss_is_a_mixture_of_scipys_student_distributions():
    rng = np.random.default_rng(0)
    places, path = rng.normal(size=(2, 2, KNOTS)), rng.normal(size=(2, KNOTS))
    deviations, weights, known = rng.uniform(0.2, 1, (2, KNOTS)), np.array([0.3, 0.7]), 6
    forecasts = Forecasts(column(places)[:, None], column([deviations]), column([weights]))
    is_known = column([np.arange(KNOTS) < known])
    loss = forecaster.forecast_loss(forecasts, column(path)[:, None], is_known)[0]
    densities = [
        [
            stats.multivariate_t(mean, sd**2, 4).pdf(real)
            for mean, sd, real in zip(*each, strict=True)
        ]
        for each in zip(places.transpose(1, 2, 0), deviations, [path.T] * 2, strict=True)
    ]
    by_mode = (math.tau * np.array(densities)[:, :known]).prod(axis=1) ** (1 / 3)
    assert loss.item() == pytest.approx(-3 * math.log(weights @ by_mode) / known, abs=1e-4)


def test_it_starts_as_constant_velocity_and_learns_that_people_turn_round_walls():
    torch.manual_seed(0)
    network, tracks, sides = Forecaster(STEP_S), no_tracks(), torch.tensor([1.0, -1.0])
    for step in range(4):
        tracks = follow(tracks, detected((1, step / 4), velocities=[(0, 1)]))
    corners = torch.stack([1 + 0.3 * sides, torch.ones(2)])[:, None]  # one for each of two envs
    tracks = Tracks.unpack(tracks.pack().expand(-1, 2))
    described, times = forecaster.describe(tracks, corners), network.times.expand(-1, 2)
    straight = torch.stack([torch.ones_like(times), 0.75 + times])[:, None]
    assert (network(described).places[:, 0] - straight).abs().max() < 0.2
    paths = straight + torch.stack([0.2 * sides * times**2, 0 * times])[:, None]
    optimiser = torch.optim.Adam(network.parameters(), 0.003)
    for _ in range(150):
        optimiser.zero_grad()
        forecaster.forecast_loss(network(described), paths, torch.ones(1, KNOTS, 2))[0].backward()
        optimiser.step()
    places, _, weights = network(described)
    assert (weights[0] * places[0, 0, :, -1]).sum(dim=0).tolist() == pytest.approx(
        [1.8, 0.2], abs=0.1
    )
