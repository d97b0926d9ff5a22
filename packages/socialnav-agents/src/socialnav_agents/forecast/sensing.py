"""People and obstacles in one step's observation, from a camera, a lidar or `detections`."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from socialnav_agents.forecast.frames import Move, bearing, length
from socialnav_env import PERSON, Settings

MOST_DETECTIONS = 4
NOTHING_M = 50.0  # the range of a ray that meets nothing of its kind
LOWEST_OBSTACLE_M = 0.12
BODY_M, STRIDE_M = 0.5, 0.7  # the farthest that a person's points are from their nearest one
CHEST_M, SHIN_M = 0.11, 0.05  # from the surface that a sensor meets to the centre
SILHOUETTE_M = 0.38  # a person's mean width in an image
LAG_S = 0.5  # between the scans that are compared; about a step, so that both legs have moved
MOVED_M, MOTION_RANGE_M, MOST_BEAMS = 0.08, 4.5, 180


class Detections(NamedTuple):
    """The nearest people, in the robot's frame."""

    found: Tensor  # (MOST_DETECTIONS, envs), 0 or 1
    places: Tensor  # (2, MOST_DETECTIONS, envs)
    velocities: Tensor | None = None  # if the sensor measures them


def read_detections(rows: Tensor) -> Detections:
    """From the env's `detections` or `people_states`, (envs, rows, 5)."""
    columns = rows[:, :MOST_DETECTIONS].permute(2, 1, 0).contiguous()
    return Detections(columns[0].clamp(max=1), columns[1:3], columns[3:])


def _cluster(points: Tensor, width: float) -> tuple[Tensor, Tensor, Tensor]:
    """Group points, (2, rays, envs), that are within `width` of the nearest one that is left.

    Returns each group's size; its mean; and 1 if it has the first ray, or −1 if the last.
    """
    ranges, counts, sums, sides = length(points), [], [], []
    order = 1e-5 * torch.arange(len(ranges), device=ranges.device)[:, None]
    ranges = ranges + order  # which breaks ties
    for _ in range(MOST_DETECTIONS):
        # The signs give masks of 0 and 1 as floats, with no conversion from booleans.
        is_nearest = (ranges.amin(dim=0) - ranges).sign_().add_(1)
        seed = (points * is_nearest).sum(dim=1, keepdim=True) / is_nearest.sum(dim=0)
        margin = (width - length(points - seed)).minimum(NOTHING_M / 2 - ranges)
        members = margin.relu_().sign_()
        counts.append(members.sum(dim=0))
        sums.append((points * members).sum(dim=1))
        sides.append(members[0] - members[-1])
        ranges = ranges.add(members, alpha=NOTHING_M)
    count = torch.stack(counts)
    return count, torch.stack(sums, dim=1) / count.clamp(min=1), torch.stack(sides)


def _behind(surfaces: Tensor, metres: float) -> Tensor:
    return surfaces * (1 + metres / length(surfaces).clamp(min=0.1))


class CameraRays(nn.Module):
    """The nearest obstacle and the nearest person in each column of `depth` and `semantic`."""

    forward_by_row: Tensor
    left_by_column: Tensor
    deepest: Tensor
    shallowest: Tensor

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        (height, width), focal = settings.resolution, settings.intrinsics[0, 0]
        if settings.look_actions:
            raise ValueError("forecast needs a fixed camera, so look_actions is not accepted")
        self._focal = float(focal)
        tilt, eye = math.radians(settings.camera_tilt), settings.eye_height
        up = ((height - 1) / 2 - np.arange(height)) / focal
        rise = math.sin(tilt) + up * math.cos(tilt) + 1e-9  # for each metre of depth
        self._near, self._span = settings.min_depth, settings.max_depth - settings.min_depth
        # The depths between which each row's ray is at a height that the robot would meet.
        heights = np.array([[LOWEST_OBSTACLE_M], [settings.robot_height + 0.1]])
        limits = (np.sort((heights - eye) / rise, axis=0) - self._near) / self._span
        useful = np.flatnonzero((limits[1] > 0) & (limits[0] < 1))
        self._low = slice(useful.min(initial=height - 1), useful.max(initial=height - 1) + 1)
        # Legs swing, so people are placed by what is above the horizon.
        self._high = slice(max(int((rise > 0).sum()), 2))
        tables = {
            "forward_by_row": (math.cos(tilt) - up * math.sin(tilt))[:, None],
            "left_by_column": ((width - 1) / 2 - np.arange(width)) / focal,
            "shallowest": limits[0, self._low, None].clip(0),  # 0 is no reading
            "deepest": limits[1, self._low, None].clip(max=1),
        }
        for name, values in tables.items():
            self.register_buffer(name, torch.tensor(values, dtype=torch.float32), persistent=False)

    def forward(self, depth: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        """From (envs, height, width) images to obstacles and people, each (envs, 2, width)."""
        low, high = depth[:, self._low], depth[:, self._high]
        is_other = (low >= self.deepest) | (low <= self.shallowest)
        obstacles = self._nearest(low, is_other | (labels[:, self._low] == PERSON), self._low)
        is_other = (labels[:, self._high] != PERSON) | (high >= 1) | (high <= 0)
        return obstacles, self._nearest(high, is_other, self._high)

    def detect(self, people: Tensor) -> Detections:
        """From points on people, (2, width, envs)."""
        count, surfaces, sides = _cluster(people, BODY_M)
        # Part of someone at the image's edge is out of view.
        hidden = (SILHOUETTE_M - count * surfaces[0] / self._focal).relu()
        surfaces = torch.stack([surfaces[0], surfaces[1] + sides * hidden / 2])
        return Detections(count.clamp(max=1), _behind(surfaces, CHEST_M))

    def _nearest(self, depth: Tensor, is_ignored: Tensor, rows: slice) -> Tensor:
        metres = (NOTHING_M * is_ignored.float() + self._near).add_(depth, alpha=self._span)
        ahead = (metres * self.forward_by_row[rows]).amin(dim=1)
        return torch.stack([ahead, metres.amin(dim=1) * self.left_by_column], dim=1)


class LidarMotion(nn.Module):
    """Splits a scan into what stands and what has moved into space that was free a moment ago.

    Its state is the latest scans, each after its pose, the oldest first.
    """

    directions: Tensor

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self._group, self._range = -(-settings.lidar_beams // MOST_BEAMS), settings.lidar_range
        self._beams = settings.lidar_beams // self._group
        angles = settings.lidar_angles[: self._beams * self._group].reshape(self._beams, -1).mean(1)
        self._first = float(angles[0])
        self._spacing = self._group * math.radians(settings.lidar_fov) / settings.lidar_beams
        self.state_size = (3 + self._beams) * max(round(LAG_S / settings.step_duration), 1)
        directions = torch.tensor(np.stack([np.cos(angles), np.sin(angles)])[..., None]).float()
        self.register_buffer("directions", directions, persistent=False)

    def forward(self, scan: Tensor, pose: Tensor, state: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """From (envs, beams) to obstacles and people, each (2, rays, envs), and the next state."""
        beams = scan.T[: self._beams * self._group].contiguous()
        ranges = beams.unflatten(0, (self._beams, -1)).amin(dim=1)
        old_pose, old_ranges, later = state.tensor_split([3, 3 + self._beams])
        then = Move.between(pose, old_pose).points(self.directions * ranges)
        beam = ((bearing(then) - self._first) / self._spacing).round()
        free = old_ranges.gather(0, beam.clamp(0, self._beams - 1).long())
        was_in_view = (beam >= 0) & (beam < self._beams)
        has_moved = was_in_view & (length(then) + MOVED_M < free)
        has_moved = (has_moved & (ranges < min(MOTION_RANGE_M, self._range))).float()
        is_empty = (ranges >= self._range).float()
        obstacles = self.directions * (ranges + NOTHING_M * (has_moved + is_empty))
        people = self.directions * (ranges + NOTHING_M * (1 - has_moved))
        # A surface between two beams may be as near as the nearer of them.
        padded = functional.pad(ranges, (0, 0, 1, 1), value=NOTHING_M)
        surely_free = padded[:-2].minimum(padded[2:]).minimum(ranges)
        return obstacles, people, torch.cat([later, pose, surely_free])

    def detect(self, people: Tensor) -> Detections:
        """From points on people, (2, rays, envs)."""
        count, surfaces, _ = _cluster(people, STRIDE_M)
        return Detections(count.clamp(max=1), _behind(surfaces, SHIN_M))
