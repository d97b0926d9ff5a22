"""One self-contained page."""

import base64
import functools
from pathlib import Path
from typing import Any

import jinja2

from socialnav_env.evaluation.agent import Agent
from socialnav_env.evaluation.metrics import as_text, headline_for
from socialnav_env.evaluation.report.curves import draw_curves
from socialnav_env.evaluation.report.video import choose_replays, make_video
from socialnav_env.evaluation.results import REPORT_FILE, VIDEO_FILE, Evaluation, listed
from socialnav_env.runtime.folders import write_whole
from socialnav_env.sim.simulator import Simulator

MOST_LISTED = 2000  # collisions


def write_report(
    result: Evaluation,
    agent: Agent,
    scored: Simulator,
    replays: int,
    folder: Path,
) -> None:
    chosen = choose_replays(result.episodes, replays)
    sensors = [*scored.settings.sensors, *result.privileged]
    # Replays have no wrappers, so what the agent saw through them cannot be repeated.
    followers = [None if result.wrappers else agent.follow_episode() for _ in chosen]
    video, chapters = make_video(scored, sensors, chosen, followers) if chosen else (b"", [])
    if video:
        write_whole(folder / VIDEO_FILE, video)
    counts = [each.get("num_people", scored.settings.num_people) for each in result.episodes]
    page = fill_template(
        "report.html.jinja",
        metrics=result.metrics,
        about=result.metrics["evaluation"],
        base_env=result.base_env,
        reported=result.formats,
        headline=headline_for(scored.settings.goal),
        as_text=functools.partial(as_text, formats=result.formats),
        listed=listed,
        outcomes=result.outcomes,
        collisions=[each for each in result.episodes if each["outcome"] == "human_collision"],
        people=" to ".join(map(str, sorted({min(counts), max(counts)}))),
        most_listed=MOST_LISTED,
        chapters=chapters,
        video=video,
        has_forecasts=any(followers),
        curves=draw_curves(result.learning_curves, result.selection),
    )
    write_whole(folder / REPORT_FILE, page)


def fill_template(name: str, /, **content: Any) -> bytes:
    pages = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True)
    pages.filters["base64"] = lambda data: base64.b64encode(data).decode()
    return pages.get_template(name).render(content).encode(errors="replace")
