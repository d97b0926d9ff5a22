"""Replays of evaluated episodes. An episode is fixed by its index, so its actions suffice."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import imageio.v2 as imageio

from socialnav_env.envs.single import NavigationEnv
from socialnav_env.evaluation.runner import Evaluation

FRAMES_PER_SECOND = 8
MAX_STEPS = 100  # of a longer episode, only the end is shown
PAUSE_FRAMES = 8  # on each outcome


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


def write_video(
    evaluation: Evaluation,
    replays: Sequence[dict[str, Any]],
    path: Path,
    on_replay: Callable[[], None],
) -> None:
    env = _replay_env(evaluation, [episode["episode"] for episode in replays])
    options: dict[str, Any] = {"fps": FRAMES_PER_SECOND, "macro_block_size": 2, "quality": 6}
    with imageio.get_writer(path, **options, output_params=["-preset", "veryfast"]) as writer:
        for episode in replays:
            env.reset(options={"episode": episode["episode"]})
            for step, action in enumerate(episode["actions"]):
                if step >= episode["steps"] - MAX_STEPS:
                    writer.append_data(env.render())
                env.step(int(action))
            for frame in [env.render()] * PAUSE_FRAMES:
                writer.append_data(frame)
            on_replay()


def _replay_env(evaluation: Evaluation, indices: Sequence[int]) -> NavigationEnv:
    """The evaluated env, with a camera even for a blind agent if the scenes have meshes."""
    arguments = dict(vars(evaluation.settings))
    if not evaluation.settings.sensors:
        try:
            env = NavigationEnv("rgb_array", **arguments | {"sensors": ("depth",)})
            for index in indices:
                env.reset(options={"episode": index})
            return env
        except FileNotFoundError:
            pass
    return NavigationEnv("rgb_array", **arguments)
