"""What the robot could do next, and how near each choice would bring it to walls and people."""

import math

import numpy as np
import torch
from torch import Tensor, nn

from socialnav_agents.forecast.forecaster import KNOTS, Forecasts
from socialnav_agents.forecast.frames import length
from socialnav_env import Settings

LATE_TURNS, TURNS = ((0.25, 30), (0.25, 60), (0.25, 90), (0.75, 60)), (30, 60, 90, 120, 150)
# Metres straight on, and then a turn in degrees. It then drives until something is in its way.
MANOEUVRES = (
    (0, 0),
    *((lead, side * angle) for lead, angle in LATE_TURNS for side in (1, -1)),
    *((0, angle) for angle in TURNS),
    (0, math.inf),  # it stays where it is
    *((0, -angle) for angle in TURNS),
)
# Those that start with a move forward, a turn left and a turn right.
BY_FIRST_ACTION = slice(0, 9), slice(9, 15), slice(14, 20)
# The knots at which paths are compared, in three periods. Near ones are halved, since two walkers
# can pass each other within a step.
MOMENTS = (0.5, 1, 1.5), (2, 3, 4), (5, 6, 8)
URGENCY = 1.0, 0.8, 0.6  # of each period
FARTHEST_M = 4.0
SUMMARIES = len(BY_FIRST_ACTION) + 1
RISK_FEATURES = len(MANOEUVRES) * (len(MOMENTS) + 1) + SUMMARIES


class Manoeuvres(nn.Module):
    """Paths for the env's robot, at its full speed.

    Args:
        settings: The env's.
        times: Of a forecast's knots, in seconds, (KNOTS, 1).
    """

    axes: Tensor
    headings: Tensor
    origins: Tensor
    lead_covered: Tensor
    rest_covered: Tensor
    coasting: Tensor
    blend: Tensor
    urgency: Tensor

    def __init__(self, settings: Settings, times: Tensor) -> None:
        super().__init__()
        self._radius, self._reach = settings.robot_radius, settings.collision_distance or 0.0
        moments, speed = np.ravel(MOMENTS), settings.longest_step / settings.step_duration
        seconds = moments * times[1].item()
        lead, degrees = np.array(MANOEUVRES).T[..., None]
        turn_rate = {
            "discrete": settings.turn_angle / settings.step_duration,
            "velocity": math.degrees(settings.max_turn_rate),
            "holonomic": 1e9,
        }[settings.control]
        angles = np.radians(np.nan_to_num(degrees[:, 0], posinf=0))
        cos, sin = np.cos(angles), np.sin(angles)
        # A wheeled robot loses some way in speeding up, and gains as much from its present speed.
        ramp = speed / settings.max_acceleration if settings.is_continuous else 1e-9

        def lost(moving: np.ndarray) -> np.ndarray:
            return moving.clip(0, ramp) - moving.clip(0, ramp) ** 2 / (2 * ramp)

        driving = (seconds - lead / speed - np.abs(degrees) / turn_rate).clip(0)
        tables = {
            "axes": np.array([[cos, sin], [-sin, cos]]).transpose(0, 2, 1),
            "headings": np.array([cos, sin])[..., None],
            "origins": np.array([cos, -sin])[..., None, None] * lead[..., None],
            "lead_covered": np.minimum(speed * (seconds - lost(seconds)), lead)[..., None],
            "rest_covered": speed * (driving - lost(driving))[..., None],
            "coasting": lost(seconds)[:, None] / settings.step_duration,
            "blend": (1 - np.abs(moments[:, None] - np.arange(KNOTS))).clip(0),
            "urgency": np.array(URGENCY)[:, None],
        }
        for name, values in tables.items():
            self.register_buffer(name, torch.tensor(values, dtype=torch.float32), persistent=False)

    def free_distances(self, obstacles: Tensor) -> Tensor:
        """From (2, count, envs) to the metres that are free after each turn, (manoeuvres, envs)."""
        turned = self.axes.flatten(0, 1) @ obstacles.flatten(1)
        turned = turned.view(2, len(MANOEUVRES), *obstacles.shape[1:]).sub_(self.origins)
        along, across = turned[0], turned[1]
        # A wall that the robot is already beside must not block a move along it.
        radius = (length(obstacles).amin(dim=0) - 0.03).clamp(
            self._radius - 0.06, self._radius + 0.03
        )
        # An obstacle that is beside or behind the robot counts as far away.
        missed = (across.abs() - radius).maximum(-along).relu_()
        nearest = along.add(missed, alpha=1e3).amin(dim=1)
        return (nearest - radius).clamp(0.0, FARTHEST_M)

    def paths(self, free: Tensor, last_move: Tensor) -> Tensor:
        """The robot's places, (2, manoeuvres, moments, envs), given its move in the last step."""
        lead, rest = self.lead_covered.minimum(free[0]), self.rest_covered.minimum(free[:, None])
        turned = self.headings[..., None] * rest + (self.coasting * last_move[:, None])[:, None]
        return torch.stack([turned[0] + lead, turned[1]])

    def risks(self, paths: Tensor, forecasts: Forecasts) -> Tensor:
        """(RISK_FEATURES, envs), from 0 to about 2.

        They are each manoeuvre's chance of a collision in each period; how small its clearance is;
        the risk that a move forward, a turn left and a turn right each add to the least of the
        three; and the risk of going straight on. Small chances matter, so no scale is linear.
        """
        weights = forecasts.weights.flatten(0, 1)[:, None]
        absence = 1e3 * (weights == 0)
        places = self.blend @ forecasts.places.flatten(1, 2)
        deviations = self.blend @ forecasts.deviations.flatten(0, 1)
        x, y = (places[0] + absence)[:, None] - paths[0], places[1, :, None] - paths[1]
        gaps = x.square_().addcmul_(y, y).sqrt_()  # (people, manoeuvres, moments, envs)
        slope = (1.7 / (deviations + 0.03))[:, None]
        # A wide forecast is unlikely to be right at any one place.
        peak = (weights * self._reach**2 / (self._reach**2 + 0.5 * deviations**2))[:, None]
        chances = (
            torch.addcmul(slope * self._reach, slope, gaps, value=-1)
            .clamp_(min=-12)
            .sigmoid_()
            .mul_(peak)
        )
        periods = chances.sum(dim=0).unflatten(1, (len(MOMENTS), -1)).amax(dim=2)
        nearness = (self._reach - gaps.amin(dim=0).amin(dim=1)).clamp(-8, 0).exp()
        overall = (periods * self.urgency).amax(dim=1)
        least = torch.stack([overall[each].amin(dim=0) for each in BY_FIRST_ACTION])
        summaries = torch.cat([least - least.amin(dim=0), overall[:1] / 10])
        return 2 * torch.cat(
            [periods.flatten(0, 1).sqrt(), nearness, (250 * summaries).log1p() / 6]
        )
