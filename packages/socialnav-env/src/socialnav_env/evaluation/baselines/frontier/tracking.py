"""Tracking people from frame to frame, and for a while after they leave the view."""

import math

from numpy.typing import NDArray

from socialnav_env.runtime.jit import FAR, HALF, ONE, ZERO, Record, f32, inlined, portable
from socialnav_env.runtime.records import record_type

TRACKS = 12
BODY_M = f32(0.13)  # from a person's visible surface to their centre
APART_M, WIDEST_M = f32(0.45), f32(0.8)  # the range gap between people, and one's width
SAME_PERSON_M = f32(0.6)
MEMORY_S = f32(2.5)

# `velocity` is in metres per step. A track with no `sightings` is unused.
TRACK = record_type([("place", "c8"), ("velocity", "c8"), ("sightings", "i4"), ("unseen", "i4")])


@inlined
def length(offset: complex) -> float:
    return math.sqrt(offset.real * offset.real + offset.imag * offset.imag)


@inlined
def _note(rules: Record, place: complex, tracks: NDArray) -> None:
    best, nearest, stalest = -1, SAME_PERSON_M + rules.people_speed * rules.step_duration, 0
    for number, track in enumerate(tracks):
        if track.sightings and length(track.place - place) < nearest:
            best, nearest = number, length(track.place - place)
        if tracks[stalest].sightings and (
            not track.sightings or track.unseen > tracks[stalest].unseen
        ):
            stalest = number
    track = tracks[stalest if best < 0 else best]
    if best < 0:
        track.velocity, track.sightings = complex(ZERO, ZERO), 0
    elif track.unseen == 0:  # another part of a person already matched in this frame
        return
    else:
        gain = ONE if track.sightings == 1 else f32(0.6)
        track.velocity += (place - track.place) * (gain / f32(track.unseen))
        fastest = f32(1.1) * rules.people_speed * rules.step_duration
        track.velocity *= min(ONE, fastest / max(length(track.velocity), f32(1e-6)))
    track.place, track.sightings, track.unseen = place, track.sightings + 1, 0


@portable
def follow(rules: Record, sightings: NDArray, eye: complex, tracks: NDArray) -> None:
    """Predict each track one step ahead, then correct it from the columns that show a person."""
    for track in tracks:
        track.place, track.unseen = track.place + track.velocity, track.unseen + 1
        if f32(track.unseen) * rules.step_duration > MEMORY_S:
            track.sightings = 0
    first = 0
    while first < len(sightings):
        if sightings[first].range >= FAR:
            first += 1
            continue
        last, total = first, sightings[first].range
        while (
            last + 1 < len(sightings)
            and abs(sightings[last + 1].range - sightings[last].range) < APART_M
            and length(sightings[last + 1].place - sightings[first].place) < WIDEST_M
        ):
            last, total = last + 1, total + sightings[last + 1].range
        left, right = sightings[first], sightings[last]
        ray = ((left.place - eye) / left.range + (right.place - eye) / right.range) * HALF
        _note(rules, eye + ray * (total / f32(last + 1 - first) + BODY_M), tracks)
        first = last + 1
