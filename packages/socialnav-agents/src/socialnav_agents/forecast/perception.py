"""One step from the robot's sensors to tracks, forecasts and the risk of each manoeuvre."""

import math
from collections.abc import Collection
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from socialnav_agents.forecast import sensing, tracking, visits
from socialnav_agents.forecast.forecaster import Forecaster, Forecasts, describe, prior_deviations
from socialnav_agents.forecast.frames import Move, length, pose_of
from socialnav_agents.forecast.manoeuvres import MANOEUVRES, RISK_FEATURES, Manoeuvres
from socialnav_agents.forecast.obstacles import ObstacleMemory
from socialnav_agents.forecast.tracking import TRACKS, Tracks
from socialnav_env import Settings

READINGS = "lidar", "detections", "obstacle_points", "people_points"  # the keys that `read` gives
DEVIATIONS_M = {"detections": 0.05, "lidar": 0.22, "camera": 0.08}  # of a detected place
MEMORY_S, LIDAR_MEMORY_S = 4.0, 1.5
DIRECTIONS, STALE_S = 12, 2.0
NOVELTY_REACH_M = 2.5
TRACK_FEATURES = 6 * TRACKS
FEATURES = TRACK_FEATURES + DIRECTIONS + 2 * len(MANOEUVRES) + RISK_FEATURES


class Percepts(NamedTuple):
    """With the env axis last."""

    features: Tensor  # (FEATURES, envs), which start with the tracks and end with the risks
    described: Tensor  # what the forecaster read
    forecasts: Forecasts
    paths: Tensor  # of the manoeuvres
    state: Tensor


class Perception(nn.Module):
    """People come from `detections`, or else the lidar, or else the camera.

    Args:
        settings: The env's.
        memory_s, without: As for `ForecastPolicy`.
    """

    directions: Tensor

    def __init__(
        self, settings: Settings, memory_s: float | None = None, without: Collection[str] = ()
    ) -> None:
        super().__init__()
        sensors = set(settings.sensors)
        if not ({"depth", "semantic"} <= sensors or "lidar" in sensors):
            raise ValueError(
                "forecast needs the sensors depth and semantic, or lidar, with or without "
                f"detections; these are {', '.join(settings.sensors) or 'none'}"
            )
        if memory_s is not None and not 0 <= memory_s <= 60:
            raise ValueError(f"memory_s={memory_s!r} is not accepted; give 0 to 60 seconds")
        self.lidar = sensing.LidarMotion(settings) if "lidar" in sensors else None
        self.camera = None if self.lidar else sensing.CameraRays(settings)
        self.source = (
            "detections" if "detections" in sensors else "lidar" if self.lidar else "camera"
        )
        usual = LIDAR_MEMORY_S if self.source == "lidar" else MEMORY_S
        self._seconds, self._without = settings.step_duration, without
        self._memory_s = usual if memory_s is None else memory_s
        self._half_view = math.radians(settings.lidar_fov if self.lidar else settings.hfov) / 2
        self._obstacles = ObstacleMemory(settings, self._half_view, bool(self.camera))
        self.forecaster = Forecaster(settings.step_duration)
        self.manoeuvres = Manoeuvres(settings, self.forecaster.times)
        self._sizes = [3, 1, tracking.STATE_SIZE, self._obstacles.state_size, DIRECTIONS]
        self._sizes += [visits.STATE_SIZE, self.lidar.state_size if self.lidar else 0]
        self.state_size = sum(self._sizes)
        angles = torch.arange(DIRECTIONS)[:, None] * (math.tau / DIRECTIONS)
        self.register_buffer("directions", angles, persistent=False)

    def read(self, observations: dict[str, Tensor]) -> dict[str, Tensor]:
        """The part of the work that has no state. `forward` takes it, with `gps` and `compass`."""
        found = {name: observations[name].float() for name in READINGS if name in observations}
        if self.camera:
            images = (observations[name][..., 0] for name in ("depth", "semantic"))
            found["obstacle_points"], found["people_points"] = self.camera(*images)
        return found

    def forward(self, seen: dict[str, Tensor], state: Tensor) -> Percepts:
        """`state` is (state_size, envs), and zero at an episode's start."""
        old_pose, has_begun, tracked, obstacles, looked, grid, scans = state.split(self._sizes)
        pose = pose_of(seen)
        move = Move.between(old_pose, pose)
        met, detections, scans = self._sense(seen, pose, scans)
        tracks = tracking.advance(Tracks.unpack(tracked), move, self._seconds, self._memory_s)
        tracks = tracking.correct(tracks, detections, self._seconds, DEVIATIONS_M[self.source])
        obstacles = self._obstacles.update(obstacles.unflatten(0, (2, -1)), met, move, has_begun)
        looked, by_direction = self._look(looked, pose[2])
        grid = visits.visit(grid, pose)

        forecasts = self.forecaster(described := describe(tracks, obstacles))
        free = self.manoeuvres.free_distances(obstacles)
        paths = self.manoeuvres.paths(free, move.vectors(move.offset) * has_begun)
        ends = self.manoeuvres.headings * free.clamp(max=NOVELTY_REACH_M)
        features = {
            "tracks": _track_features(tracks),
            "looked": 2 * by_direction - 1,
            "novelty": 2 * visits.novelty(grid, pose, ends) - 1,
            "free": 2 * (-free).exp() - 0.5,
            "risks": self.manoeuvres.risks(paths, forecasts),
        }
        kept = [0 * x if name in self._without else x for name, x in features.items()]
        parts = [pose, torch.ones_like(has_begun), tracks.pack(), obstacles.flatten(0, 1)]
        state = torch.cat([*parts, looked, grid, scans])
        return Percepts(torch.cat(kept), described, forecasts, paths, state)

    def _sense(
        self, seen: dict[str, Tensor], pose: Tensor, scans: Tensor
    ) -> tuple[Tensor, sensing.Detections, Tensor]:
        """Points on obstacles, the people, and the lidar's next state."""
        if self.lidar:
            met, people, scans = self.lidar(seen["lidar"], pose, scans)
        else:
            met, people = (seen[name].permute(1, 2, 0).contiguous() for name in READINGS[2:])
        if self.source == "detections":
            return met, sensing.read_detections(seen["detections"]), scans
        sensor: Any = self.lidar or self.camera
        return met, sensor.detect(people), scans

    def _look(self, looked: Tensor, yaw: Tensor) -> tuple[Tensor, Tensor]:
        """How lately each direction was in view: counted from the start's yaw, and from its own."""
        is_in_view = (self.directions - yaw).cos() >= math.cos(self._half_view)
        looked = (looked * math.exp(-self._seconds / STALE_S)).maximum(is_in_view.float())
        turns = ((self.directions + yaw) * (DIRECTIONS / math.tau)).round().long()
        return looked, looked.gather(0, (turns + DIRECTIONS) % DIRECTIONS)

    def real_risks(self, people: Tensor, paths: Tensor) -> Tensor:
        """The risks if `people_states` were known, and everyone kept their velocity."""
        found, places, velocities = sensing.read_detections(people)
        times = self.forecaster.times
        ahead = places[:, :, None, None] + times * velocities[:, :, None, None]  # type: ignore[index]
        deviations = prior_deviations(0.6 * times).expand_as(ahead[0])
        return self.manoeuvres.risks(paths, Forecasts(ahead, deviations, found[:, None]))


def _track_features(tracks: Tracks) -> Tensor:
    """Each track's place and velocity, the nearest first, and larger for those who are nearer."""
    nearness = tracks.hits.clamp(max=1) / (1 + length(tracks.places))
    rows = torch.stack([torch.full_like(nearness, 2), tracks.unseen])
    rows = torch.cat([rows, tracks.places, 2 * tracks.velocities])
    slots = torch.arange(TRACKS, device=nearness.device)[:, None]
    keys = nearness - 1e-5 * slots
    is_at = (keys[:, None] > keys).float().sum(dim=0) == slots[..., None]
    return (is_at * nearness * rows[:, None]).sum(dim=2).flatten(0, 1)
