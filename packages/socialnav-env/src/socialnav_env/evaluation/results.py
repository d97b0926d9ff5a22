"""An evaluation's results, and their files."""

import functools
import json
import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from socialnav_env.evaluation.metrics import REPORTED
from socialnav_env.evaluation.statistics import break_down, resampled_unit, summarise
from socialnav_env.runtime.folders import write_whole

FORMAT_VERSION = 1
METRICS_FILE, EPISODES_FILE = "metrics.json", "episodes.jsonl"
VIDEO_FILE, REPORT_FILE = "video.mp4", "report.html"
IDENTITY = ("seed", "episode", "scene", "goal", "start_distance")  # of an episode


@dataclass
class Evaluation:
    agent: str
    env: str
    settings: dict[str, Any]  # the env's
    privileged: list[str]
    semantic: str  # "true", "predicted" or "none"
    seeds: list[int]
    segmenter: str | None = None
    checkpoint: int | None = None  # its steps of training, unless the agent is as it last was
    selection: dict[int, float] = field(default_factory=dict)  # each checkpoint's SPL on val
    skipped: list[int] = field(default_factory=list)  # episodes whose goal cannot be reached
    episodes: list[dict[str, Any]] = field(default_factory=list, repr=False)  # by seed, then index

    @functools.cached_property
    def metrics(self) -> dict[str, Any]:
        """What `metrics.json` holds."""
        about = {name: getattr(self, name) for name in self.__dataclass_fields__}
        about |= {"episodes": len(self.episodes) // len(self.seeds)}
        about |= {"intervals_resample": resampled_unit(self.episodes)}
        others = {"evaluation": {"format_version": FORMAT_VERSION, **about}}
        return summarise(self.episodes) | others | {"breakdown": break_down(self.episodes)}

    @property
    def inputs(self) -> str:
        """What every output says of the agent."""
        privileged = ", ".join(self.privileged) or "none"
        return f"Semantic labels: {self.semantic}. Privileged input: {privileged}."

    def write_episodes(self, folder: Path) -> None:
        marks = {"privileged": self.privileged, "semantic": self.semantic}
        lines = [json.dumps(episode | marks, allow_nan=False) + "\n" for episode in self.episodes]
        write_whole(folder / EPISODES_FILE, "".join(lines).encode())

    def write_metrics(self, folder: Path) -> None:
        text = json.dumps(self.metrics, indent=2, allow_nan=False)
        write_whole(folder / METRICS_FILE, f"{text}\n".encode())

    @classmethod
    def read(cls, folder: Path | str) -> "Evaluation":
        path = Path(folder) / METRICS_FILE
        if not path.is_file():
            raise FileNotFoundError(f"{folder} holds no finished evaluation: it has no {path.name}")
        try:
            about = json.loads(path.read_bytes())["evaluation"]
            if (version := about["format_version"]) != FORMAT_VERSION:
                raise ValueError(f"its format_version is {version!r}, not {FORMAT_VERSION}")
            result = cls(**{name: about[name] for name in cls.__dataclass_fields__})
            expected, path = about["episodes"] * len(result.seeds), path.with_name(EPISODES_FILE)
            lines = filter(str.strip, path.read_text("utf-8-sig").split("\n"))
            result.episodes = [*map(json.loads, lines)]
            for episode in result.episodes:
                _check(episode)
            if len(result.episodes) != expected:
                raise ValueError(f"it has {len(result.episodes):,} episodes, not {expected:,}")
        except (ValueError, KeyError, TypeError) as error:
            reason = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise ValueError(f"{path} cannot be read: {reason}") from error
        result.agent = str(result.agent)
        result.selection = {int(steps): spl for steps, spl in result.selection.items()}
        result.episodes.sort(key=lambda episode: (episode["seed"], episode["episode"]))
        return result


def _check(episode: dict[str, Any]) -> None:
    for name, value in ((name, episode[name]) for name in (*IDENTITY, *REPORTED)):
        is_number = isinstance(value, int | float) and math.isfinite(value)
        if name in REPORTED and not is_number and value is not None:
            raise ValueError(f"episode {episode['episode']} has {name}={value!r}, not a number")


def prepare_folder(folder: Path) -> None:
    for name in (METRICS_FILE, EPISODES_FILE, VIDEO_FILE, REPORT_FILE):
        if (folder / name).exists():
            raise FileExistsError(f"{folder / name} exists; give --out a folder with no evaluation")
    write_whole(folder / EPISODES_FILE, b"\n")  # a folder that takes nothing fails now, not later
    (folder / EPISODES_FILE).unlink()
