"""A memory of the nearest obstacle in every direction, which moves with the robot."""

import math

import torch
from torch import Tensor

from socialnav_agents.forecast.frames import Move, bearing, length
from socialnav_agents.forecast.sensing import NOTHING_M
from socialnav_env import Settings

SECTORS = 60
RANGE_M = 6.0  # that a sector reads where nothing is known
STEPS_PER_M = 200
BELOW_VIEW_M = 1.5  # a low obstacle that is nearer than this can be under a camera's view


class ObstacleMemory:
    """Its state is the nearest point in each sector, (2, SECTORS, envs).

    Args:
        settings: The env's.
        half_view: Of the sensor, in radians.
        is_camera: Whether it may miss what is near and low.
    """

    state_size = 2 * SECTORS

    def __init__(self, settings: Settings, half_view: float, is_camera: bool) -> None:
        self._half_view, self._blind_m = half_view, BELOW_VIEW_M if is_camera else 0.0
        self._radius = settings.robot_radius
        may_stand = settings.is_continuous or settings.wait_action
        self._least_step = 0.0 if may_stand else 0.2 * settings.forward_step
        self._least_turn = math.sin(math.radians(min(settings.turn_angle, 90)) / 3)

    def update(self, points: Tensor, met: Tensor, move: Move, has_begun: Tensor) -> Tensor:
        """Move the points, and replace those in view by the ones that the sensor has `met`."""
        was_known = (length(points) < RANGE_M - 0.01) * has_begun
        points = move.points(points)
        is_kept = (bearing(points).abs() > self._half_view) | (length(points) <= self._blind_m)
        points = points + NOTHING_M * (1 - was_known * is_kept)
        # A discrete robot that has neither moved nor turned has walked into something.
        is_stuck = (length(move.offset) < self._least_step) & (move.sin.abs() < self._least_turn)
        ahead = self._radius + NOTHING_M * (1 - is_stuck * has_begun)
        touched = torch.stack([ahead, torch.zeros_like(ahead)])
        return nearest_by_sector(torch.cat([points, met, touched], dim=1))


def nearest_by_sector(points: Tensor) -> Tensor:
    """Of (2, count, envs), the nearest in each sector, (2, SECTORS, envs)."""
    place = ((bearing(points) + math.pi) * (SECTORS / math.tau)).clamp(0.0, SECTORS - 1e-3)
    sector = place.floor()
    # The range and the place share one number, so that a single minimum picks both.
    keys = (length(points) * STEPS_PER_M).round() + 0.5 * (place - sector)
    empty = keys.new_full((SECTORS, keys.shape[1]), RANGE_M * STEPS_PER_M + 0.25)
    keys = empty.scatter_reduce(0, sector.long(), keys, "amin")
    steps = keys.floor()
    starts = torch.arange(SECTORS, device=keys.device)[:, None] - SECTORS / 2
    angles, ranges = (starts + 2 * (keys - steps)) * (math.tau / SECTORS), steps / STEPS_PER_M
    return torch.stack([ranges * angles.cos(), ranges * angles.sin()])
