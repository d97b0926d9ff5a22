"""A learned correction to constant velocity, with its uncertainty, and the loss that trains it."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

from socialnav_agents.forecast.frames import Move, length, rotate
from socialnav_agents.forecast.tracking import Tracks

KNOTS = 9  # of a forecast, evenly spaced from now
KNOT_S = 0.25  # between them, to the nearest step
WIDTH = 64
MODES = 2  # paths for each person, such as straight on and round a corner
STRIPS, STRIP_M = 6, 0.4  # across a person's way, from one behind them, in which walls are sought
BASICS = 7  # the place, the heading, the speed, the time unseen, and whether the slot is in use
CUES = 11 + 2 * STRIPS


class Forecasts(NamedTuple):
    """In the robot's frame."""

    places: Tensor  # (2, people, modes, KNOTS, envs)
    deviations: Tensor  # (people, modes, KNOTS, envs), metres
    weights: Tensor  # (people, modes, envs), whose sum is 1 for a person, and 0 for a free slot


def _walls_beside(obstacles: Tensor) -> Tensor:
    """How near a wall is on either side in each strip, from (2, count, …) in a person's frame."""
    along, across = obstacles[0], obstacles[1]
    strips = (along / STRIP_M + 2).floor_().clamp_(0, STRIPS + 1)  # the two ends take all others
    far = along.new_full((2 * STRIPS + 4, *along.shape[1:]), 3.0)
    sides = (across > 0).float().add_(strips, alpha=2).long()
    return 2 * (far.scatter_reduce(0, sides, across.abs(), "amin")[2:-2] / -0.6).exp()


def describe(tracks: Tracks, obstacles: Tensor) -> Tensor:
    """What the forecaster reads, (BASICS + CUES, TRACKS, envs). Cues are in a person's frame."""
    speed, gap = length(tracks.velocities), length(tracks.places).clamp(min=0.1)
    cos, sin = (tracks.velocities[0] + 1e-4) / (speed + 1e-4), tracks.velocities[1] / (speed + 1e-4)
    walls = _walls_beside(rotate(obstacles[:, :, None] - tracks.places[:, None], cos, sin))
    basics = [cos, sin, speed, tracks.unseen, tracks.hits.clamp(max=1)]
    cues = [cos, sin, 2 * speed - 1, tracks.unseen.sqrt(), 2 / (1 + tracks.hits), 2 / (1 + gap)]
    cues.append(tracks.places[0] / gap)
    trend = 3 * rotate(tracks.trends - tracks.velocities, cos, sin)
    robot = rotate(tracks.places / gap, cos, sin)
    return torch.cat([tracks.places, torch.stack(basics + cues), trend, robot, walls])


def knot_stride(step_duration: float) -> int:
    """The env's steps between two knots."""
    return max(round(KNOT_S / step_duration), 1)


def prior_deviations(seconds: Tensor) -> Tensor:
    """Of constant velocity, this long after a detection, in metres."""
    return 0.05 + 0.22 * seconds


class Forecaster(nn.Module):
    """It starts as constant velocity.

    Args:
        step_duration: The env's, in seconds.

    Attributes:
        stride: The env's steps between knots.
        times: Of the knots, in seconds, (KNOTS, 1).
    """

    times: Tensor

    def __init__(self, step_duration: float) -> None:
        super().__init__()
        self.stride = knot_stride(step_duration)
        last = nn.Linear(WIDTH, MODES * (3 * KNOTS + 1))
        nn.init.zeros_(last.weight)
        nn.init.normal_(last.bias, std=0.05)  # so that the modes can part
        self.layers = nn.Sequential(
            nn.Linear(CUES, WIDTH), nn.ReLU(), nn.Linear(WIDTH, WIDTH), nn.ReLU(), last
        )
        times = self.stride * step_duration * torch.arange(KNOTS)[:, None]
        self.register_buffer("times", times, persistent=False)

    def forward(self, described: Tensor) -> Forecasts:
        """From the result of `describe`."""
        cos, sin, speed, unseen, present = described[2:BASICS, :, None, None].unbind()
        outputs = self.layers(described[BASICS:].permute(1, 2, 0)).unflatten(2, (-1, MODES))
        outputs = outputs.permute(0, 3, 2, 1).contiguous()  # (TRACKS, MODES, values, envs)
        ahead, left, spread, odds = outputs.split(KNOTS, dim=2)
        prior = prior_deviations(self.times + unseen)
        ways = torch.stack([speed * self.times + 2 * prior * ahead, 2 * prior * left])
        places = described[:2, :, None, None] + rotate(ways, cos, -sin)
        weights = (present * odds.softmax(dim=1))[:, :, 0]
        return Forecasts(places, prior * spread.clamp(-2, 3).exp(), weights)


def real_paths(
    places: Tensor, people: Tensor, poses: Tensor, episodes: Tensor
) -> tuple[Tensor, Tensor]:
    """Where the person who is nearest to each track went.

    Args:
        places: Of the tracks, at the first knot, (2, TRACKS, samples).
        people: The env's `people_states` at each knot, (5, rows, KNOTS, samples).
        poses: The robot's at each knot, (3, KNOTS, samples).
        episodes: A number for the episode at each knot, (KNOTS, samples).

    Returns:
        Paths in the robot's frame at the first knot, (2, TRACKS, KNOTS, samples); and whether each
        place is known.
    """
    numbers, theirs = people[0], people[1:3]
    gaps = length(places[:, :, None] - theirs[:, None, :, 0]).where(numbers[:, 0] > 0, math.inf)
    number = numbers[:, 0].gather(0, gaps.argmin(dim=1))
    is_them = ((numbers == number[:, None, None]) & (numbers > 0)).float()
    paths = Move.between(poses, poses[:, :1]).points((is_them * theirs[:, None]).sum(dim=2))
    return paths, is_them.sum(dim=1) * (episodes == episodes[0])


def forecast_loss(forecasts: Forecasts, paths: Tensor, is_known: Tensor) -> tuple[Tensor, Tensor]:
    """The negative log-likelihood of the paths, and the mean error in metres.

    The distribution is Student's t with 4 degrees of freedom, since a few people turn sharply.
    """
    places, deviations, weights = forecasts
    squares = (places - paths[:, :, None]).square().sum(dim=0)
    terms = 2 * deviations.log() + 3 * (squares / (4 * deviations**2)).log1p()
    # A path's knots are far from independent, so each counts as a third.
    by_mode = (weights + 1e-6).log() - (terms * is_known[:, None]).sum(dim=2) / 3
    present = weights.detach().sum(dim=1)
    count = (present * is_known.sum(dim=1)).sum().clamp(min=1)
    errors = weights[:, :, None] * squares.sqrt() * is_known[:, None]
    return -3 * (present * by_mode.logsumexp(dim=1)).sum() / count, errors.detach().sum() / count
