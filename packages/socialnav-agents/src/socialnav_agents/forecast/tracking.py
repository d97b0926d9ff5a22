"""A Kalman filter with constant velocity for each person, in view or not."""

from typing import NamedTuple

import torch
from torch import Tensor

from socialnav_agents.forecast.frames import Move, length
from socialnav_agents.forecast.sensing import Detections

TRACKS = 5
ACCELERATION = 2.5  # the deviation that the filter allows for, m/s²
NEW_SPEED = 0.8  # the deviation of each component of a velocity that is not known, m/s
GATE_M, GATE_SPEED = 0.55, 0.9  # a detection may be this far from its track, and more each second
TREND_S = 0.6
NO_MATCH = 1e3


class Tracks(NamedTuple):
    """In the robot's frame. Each field is (TRACKS, envs), or (2, TRACKS, envs) if a vector."""

    places: Tensor
    velocities: Tensor
    trends: Tensor  # the velocity, averaged over about `TREND_S`
    place_variance: Tensor
    covariance: Tensor
    speed_variance: Tensor
    unseen: Tensor  # seconds since the latest detection
    hits: Tensor  # detections so far; 0 in a slot that is free

    @classmethod
    def unpack(cls, state: Tensor) -> "Tracks":
        """From (STATE_SIZE, envs)."""
        rows = state.unflatten(0, (-1, TRACKS))
        return cls(rows[:2], rows[2:4], rows[4:6], *rows[6:].unbind())

    def pack(self) -> Tensor:
        return torch.cat([*self[:3], torch.stack(self[3:])]).flatten(0, 1)


STATE_SIZE = TRACKS * (len(Tracks._fields) + 3)


def advance(tracks: Tracks, move: Move, seconds: float, memory_s: float) -> Tracks:
    """Predict one step on, and drop those who have not been seen for `memory_s`."""
    velocities, unseen = move.vectors(tracks.velocities), tracks.unseen + seconds
    noise = (ACCELERATION * seconds) ** 2
    covariance = tracks.covariance + seconds * tracks.speed_variance
    return Tracks(
        move.points(tracks.places) + seconds * velocities,
        velocities,
        move.vectors(tracks.trends),
        tracks.place_variance + seconds * (tracks.covariance + covariance) + noise * seconds**2 / 4,
        covariance + noise * seconds / 2,
        tracks.speed_variance + noise,
        unseen,
        tracks.hits * (unseen <= memory_s + seconds),
    )


def _assign(tracks: Tracks, seen: Detections) -> tuple[Tensor, Tensor]:
    """Which detection continues each track, and which begins one: (TRACKS, detections, envs)."""
    slots, rows = (torch.arange(len(x), device=x.device) for x in (tracks.hits, seen.found))
    slots, rows = slots[:, None], rows[:, None]
    gaps = length(tracks.places[:, :, None] - seen.places[:, None])
    gates = (GATE_M + GATE_SPEED * tracks.unseen).clamp(max=2)[:, None]
    is_allowed = (gaps < gates) * tracks.hits.clamp(max=1)[:, None] * seen.found
    # The small terms break ties.
    costs = gaps + 0.3 * tracks.unseen[:, None] + 1e-3 * (slots[..., None] + rows)
    costs = costs + NO_MATCH * (1 - is_allowed)
    is_mutual = (costs == costs.amin(dim=0)) & (costs == costs.amin(dim=1, keepdim=True))
    continues = is_allowed * is_mutual
    # New people take the free slots, and then those of the longest unseen and farthest.
    is_new = seen.found - continues.amax(dim=0)
    spare = tracks.unseen + 0.3 * length(tracks.places) - NO_MATCH * continues.amax(dim=1)
    spare = spare.where(tracks.hits > 0, NO_MATCH) - 1e-3 * slots
    rank = (spare[:, None] >= spare).float().sum(dim=0)
    return continues, is_new * (rank[:, None] == is_new.cumsum(dim=0))


def correct(tracks: Tracks, seen: Detections, seconds: float, deviation: float) -> Tracks:
    """Take in detections whose places have this deviation in metres, and velocities twice it."""
    continues, begins = _assign(tracks, seen)
    is_new, chosen = begins.amax(dim=1), continues + begins
    is_seen, is_old, variance = chosen.amax(dim=1), 1 - is_new, deviation**2
    measured = (chosen * seen.places[:, None]).sum(dim=2)
    places, velocities = tracks.places.lerp(measured, is_new), tracks.velocities * is_old
    # A new track starts at its detection, which then counts as any other does.
    of_place = tracks.place_variance * is_old + is_new
    both = tracks.covariance * is_old
    of_speed = tracks.speed_variance * is_old + NEW_SPEED**2 * is_new

    weight, error = is_seen / (of_place + variance), measured - places
    places, velocities = places + weight * of_place * error, velocities + weight * both * error
    of_speed = of_speed - weight * both * both
    of_place, both = (x * (1 - weight * of_place) for x in (of_place, both))
    if seen.velocities is not None:
        weight = is_seen / (of_speed + 4 * variance)
        error = (chosen * seen.velocities[:, None]).sum(dim=2) - velocities
        places, velocities = places + weight * both * error, velocities + weight * of_speed * error
        of_place = of_place - weight * both * both
        of_speed, both = (x * (1 - weight * of_speed) for x in (of_speed, both))

    hits = tracks.hits * is_old + is_seen
    share = is_seen * (1 / hits.clamp(min=1)).clamp(min=min(seconds / TREND_S, 1))
    trends = tracks.trends.lerp(velocities, share)
    unseen = tracks.unseen * (1 - is_seen)
    return Tracks(places, velocities, trends, of_place, both, of_speed, unseen, hits)
