"""Replays of evaluated episodes. An episode is fixed by its index, so its actions suffice."""

import contextlib
import io
from collections.abc import Collection, Iterator, Sequence
from dataclasses import fields
from typing import Any, NamedTuple

import imageio.v2 as imageio
import numpy as np
from PIL import Image as Pillow

from socialnav_env.envs.base import EnvBatch
from socialnav_env.evaluation.agent import Follower
from socialnav_env.evaluation.runner import playlist_options
from socialnav_env.scenes.mesh import Image
from socialnav_env.sim.simulator import ForEvaluation, Simulator
from socialnav_env.sim.terms import Ending

FRAMES_PER_SECOND = 8
MAX_STEPS = 100  # of a longer episode, only the end is shown
PAUSE_FRAMES = 8  # on each outcome


class Chapter(NamedTuple):
    episode: dict[str, Any]
    start: float  # seconds into the video
    picture: bytes  # of the map at the end, as JPEG


def choose_replays(episodes: Sequence[dict[str, Any]], count: int) -> list[dict[str, Any]]:
    """An episode of middling length for each outcome, successes first, and then more alike."""
    outcomes = sorted(
        {episode["outcome"] for episode in episodes}, key=lambda o: (o != "success", o)
    )
    ranked = []
    for place, outcome in enumerate(outcomes):
        alike = [episode for episode in episodes if episode["outcome"] == outcome]
        median = sorted(episode["steps"] for episode in alike)[len(alike) // 2]
        alike.sort(key=lambda episode: abs(episode["steps"] - median))
        ranked += [((rank, place), episode) for rank, episode in enumerate(alike[:count])]
    return [episode for _, episode in sorted(ranked, key=lambda pair: pair[0])[:count]]


def make_video(
    scored: Simulator,
    sensors: Collection[str],
    replays: Sequence[dict[str, Any]],
    followers: Sequence[Follower | None],
) -> tuple[bytes, list[Chapter]]:
    """`sensors` are those that the agent had, and the only ones shown.

    `followers` has the agent's `follow_episode()` for each of `replays`.
    """
    options: dict[str, Any] = {"fps": FRAMES_PER_SECOND, "macro_block_size": 2, "quality": 6}
    options |= {"output_params": ["-preset", "veryfast"], "format": "mp4"}
    video = io.BytesIO()
    arguments = {each.name: getattr(scored.settings, each.name) for each in fields(scored.settings)}
    arguments |= {"device": "cpu", "evaluation": ForEvaluation(())}
    arguments["terms"] = [term for term in scored.terms if isinstance(term, Ending)]
    arguments["segmenter"] = scored.labeller and scored.labeller.segmenter
    env, chapters, count = EnvBatch(1, None, "rgb_array", arguments), [], 0
    with contextlib.closing(env), imageio.get_writer(video, **options) as writer:
        for episode, follower in zip(replays, followers, strict=True):
            start = count / FRAMES_PER_SECOND
            for frame in _film(env, sensors, episode, follower):
                writer.append_data(frame)
                count += 1
            Pillow.fromarray(frame[:, -len(frame) :]).save(picture := io.BytesIO(), "JPEG")
            chapters.append(Chapter(episode, start, picture.getvalue()))
    return video.getvalue(), chapters


def _film(
    env: EnvBatch, sensors: Collection[str], episode: dict[str, Any], follower: Follower | None
) -> Iterator[Image]:
    options = playlist_options(env.simulator.settings, [episode["episode"]], episode["seed"])
    outputs = env.reset(env.simulator.all_envs, np.random.default_rng(0), True, options)
    for step, action in enumerate(episode["actions"]):
        if follower:
            env.viewer.forecasts[0] = follower(outputs.observations)
        if step >= episode["steps"] - MAX_STEPS:
            yield env.viewer.draw_senses(0, sensors)
        outputs = env.step(action if isinstance(action, list) else int(action))[0]
        if outputs.endings:  # which a random crowd model can bring sooner
            break
    if follower:
        env.viewer.forecasts[0] = follower(outputs.observations)
    yield from [env.viewer.draw_senses(0, sensors)] * PAUSE_FRAMES
