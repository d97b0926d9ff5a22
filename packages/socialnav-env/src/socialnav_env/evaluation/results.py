"""An evaluation's results, and their files."""

import contextlib
import functools
import json
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from socialnav_env.envs.registry import ENVIRONMENTS
from socialnav_env.evaluation.metrics import REPORTED, intruded
from socialnav_env.evaluation.statistics import break_down, resampled_unit, summarise
from socialnav_env.runtime.folders import hold_lock, write_whole
from socialnav_env.sim.settings import EPISODE_FILE_SUFFIXES, PLACE_SETTINGS, Settings, as_stored

FORMAT_VERSION = 1
METRICS_FILE, EPISODES_FILE = "metrics.json", "episodes.jsonl"
VIDEO_FILE, REPORT_FILE = "video.mp4", "report.html"
LOCK_FILE = ".evaluation.lock"
IDENTITY = ("seed", "episode", "scene", "goal", "start_distance")  # of an episode
# The ways in which episodes can flatter an agent.
OVERLAPS = {
    "training_episodes": "are among those that the agent trained on",
    "training_scenes": "are in scenes that the agent trained in",
    "selection_episodes": "also chose the checkpoint",
}


def listed(settings: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={value!r}" for name, value in settings.items()) or "none"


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
    overlap: dict[str, int] = field(default_factory=dict)  # episodes, by the keys of OVERLAPS
    agent_caveats: list[str] = field(default_factory=list)
    episodes: list[dict[str, Any]] = field(default_factory=list, repr=False)  # by seed, then index

    @functools.cached_property
    def metrics(self) -> dict[str, Any]:
        """What `metrics.json` holds."""
        about = {name: getattr(self, name) for name in self.__dataclass_fields__}
        about |= {"episodes": len(self.episodes) // len(self.seeds)}
        about |= {"intervals_resample": resampled_unit(self.episodes), "source": self.source}
        about |= {"changed_settings": self.changed_settings, "caveats": self.caveats}
        others = {"evaluation": {"format_version": FORMAT_VERSION, **about}}
        return summarise(self.episodes) | others | {"breakdown": break_down(self.episodes)}

    @property
    def inputs(self) -> str:
        """What every output says of the agent."""
        privileged = ", ".join(self.privileged) or "none"
        return f"Semantic labels: {self.semantic}. Privileged input: {privileged}."

    @property
    def source(self) -> str:
        """What the episodes are called: their split, or their file if they come from one."""
        name = Path(self.settings.get("episodes") or "").name
        return name if name.lower().endswith(EPISODE_FILE_SUFFIXES) else self.settings["split"]

    @property
    def changed_settings(self) -> dict[str, Any]:
        """The settings that differ from the id's defaults, apart from the split and the threads."""
        usual = Settings(**ENVIRONMENTS.get(self.env, {}))
        if self.source == "scenarios" and self.settings["num_people"]:
            usual = Settings(goal=usual.goal, split="scenarios")
        defaults, used = as_stored(usual.as_dict()), as_stored(self.settings)
        names = [name for name in defaults if name not in ("split", "num_threads")]
        return {name: used[name] for name in names if used[name] != defaults[name]}

    @property
    def caveats(self) -> list[str]:
        """Sentences on what makes these results other than they seem."""
        total, counts = len(self.episodes) // len(self.seeds), dict(self.overlap)
        if counts.get("training_scenes") == counts.get("training_episodes"):
            counts.pop("training_scenes", None)
        shared = [f"{n:,} of the {total:,} episodes {OVERLAPS[way]}." for way, n in counts.items()]
        return shared + self.agent_caveats

    def write_episodes(self, folder: Path) -> None:
        # Without paths, so that the same episodes give the same file on any machine.
        changed = {k: v for k, v in self.changed_settings.items() if k not in PLACE_SETTINGS}
        marks = {"privileged": self.privileged, "semantic": self.semantic, "source": self.source}
        marks |= {"changed_settings": changed, "overlap": self.overlap}  # type: ignore[dict-item]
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
            about = {"overlap": None, "agent_caveats": []} | about  # which the first release lacks
            result = cls(**{name: about[name] for name in cls.__dataclass_fields__})
            expected, path = about["episodes"] * len(result.seeds), path.with_name(EPISODES_FILE)
            lines = filter(str.strip, path.read_text("utf-8-sig").split("\n"))
            result.episodes = [*map(json.loads, lines)]
            for episode in result.episodes:
                episode.setdefault(
                    "intrusion", intruded(episode, result.settings["personal_space"])
                )
                _check(episode)
            if len(result.episodes) != expected:
                raise ValueError(f"it has {len(result.episodes):,} episodes, not {expected:,}")
        except (ValueError, KeyError, TypeError) as error:
            reason = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise ValueError(f"{path} cannot be read: {reason}") from error
        if about["overlap"] is None:
            result.overlap = _overlap_of_first_release(result)
        result.agent = str(result.agent)
        result.selection = {int(steps): spl for steps, spl in result.selection.items()}
        result.episodes.sort(key=lambda episode: (episode["seed"], episode["episode"]))
        return result


def _overlap_of_first_release(result: Evaluation) -> dict[str, int]:
    """It chose the best checkpoint on the first 500 episodes of val, or of a single file."""
    is_val = result.settings["split"] == "val" or result.source != result.settings["split"]
    count = len({each["episode"] for each in result.episodes if each["episode"] < 500})
    return {"selection_episodes": count} if result.selection and is_val and count else {}


def _check(episode: dict[str, Any]) -> None:
    for name, value in ((name, episode[name]) for name in (*IDENTITY, *REPORTED)):
        is_number = isinstance(value, int | float) and math.isfinite(value)
        if name in REPORTED and not is_number and value is not None:
            raise ValueError(f"episode {episode['episode']} has {name}={value!r}, not a number")


@contextlib.contextmanager
def claim_folder(folder: Path) -> Iterator[None]:
    """Refuse a folder that has an evaluation, is getting one, or cannot be written."""
    folder.mkdir(parents=True, exist_ok=True)
    refusal = f"another evaluation is writing to {folder}; give another --out"
    with hold_lock(folder / LOCK_FILE, refusal):
        try:
            for name in (METRICS_FILE, EPISODES_FILE, VIDEO_FILE, REPORT_FILE):
                if (folder / name).exists():
                    raise FileExistsError(
                        f"{folder / name} exists; give --out a folder with no evaluation"
                    )
            write_whole(folder / EPISODES_FILE, b"\n")  # a full disk fails now, not later
            (folder / EPISODES_FILE).unlink()
            yield
        finally:
            with contextlib.suppress(OSError):  # Windows cannot delete an open file
                (folder / LOCK_FILE).unlink()
