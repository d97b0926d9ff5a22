"""An evaluation's results, and their files."""

import contextlib
import functools
import json
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from socialnav_env.envs.registry import ENVIRONMENTS
from socialnav_env.episodes.scenario_splits import SCENARIO_SPLITS
from socialnav_env.evaluation.metrics import Formats, formats_for, formats_of, intruded
from socialnav_env.evaluation.statistics import break_down, resampled_unit, summarise
from socialnav_env.runtime.folders import hold_lock, write_whole
from socialnav_env.sim.settings import EPISODE_FILE_SUFFIXES, PLACE_SETTINGS, Settings, as_stored
from socialnav_env.sim.state import outcomes_of

FORMAT_VERSION = 1
METRICS_FILE, EPISODES_FILE = "metrics.json", "episodes.jsonl"
VIDEO_FILE, REPORT_FILE = "video.mp4", "report.html"
FILES = METRICS_FILE, EPISODES_FILE, VIDEO_FILE, REPORT_FILE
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
    """The results of `evaluate`.

    Attributes:
        agent, env: Their names.
        settings: The env's arguments.
        privileged: What the agent read that a robot could not.
        semantic: Whether its labels were "true", "predicted" by `segmenter`, or "none".
        seeds: Each episode was played once with each.
        checkpoint: Its steps of training, unless the agent is as it last was.
        selection: Each checkpoint's SPL on `val`, if the best was chosen.
        skipped: The episodes whose goal cannot be reached.
        overlap: How many episodes were not new to the agent, in each way.
        terms: `Term.describe` of each of the user's own.
        wrappers: The names of the env's, the innermost first.
        learning_curves: By metric, [steps, value] pairs from the agent's training.
        episodes: The lines of `episodes.jsonl`, by seed and then by index.
    """

    agent: str
    env: str
    settings: dict[str, Any]
    privileged: list[str]
    semantic: str
    seeds: list[int]
    segmenter: str | None = None
    checkpoint: int | None = None
    selection: dict[int, float] = field(default_factory=dict)
    skipped: list[int] = field(default_factory=list)
    overlap: dict[str, int] = field(default_factory=dict)
    agent_caveats: list[str] = field(default_factory=list)
    terms: list[dict[str, Any]] = field(default_factory=list)
    wrappers: list[str] = field(default_factory=list)
    learning_curves: dict[str, list] = field(default_factory=dict, repr=False)
    episodes: list[dict[str, Any]] = field(default_factory=list, repr=False)

    @property
    def formats(self) -> Formats:
        """How each metric is shown, by its key."""
        return formats_for(self.settings["goal"]) | formats_of(self.terms)

    @property
    def outcomes(self) -> list[str]:
        """The ways in which an episode could end."""
        return [
            *outcomes_of(self.settings.get("end_on_scene_collision", False))[1:],
            *(t["name"] for t in self.terms if t["kind"] == "ending"),
        ]

    @property
    def base_env(self) -> str:
        """The built-in id whose defaults `changed_settings` differ from."""
        if self.env in ENVIRONMENTS:
            return self.env
        return next(k for k, each in ENVIRONMENTS.items() if each["goal"] == self.settings["goal"])

    @functools.cached_property
    def metrics(self) -> dict[str, Any]:
        """What `metrics.json` holds."""
        about = {name: getattr(self, name) for name in self.__dataclass_fields__}
        about |= {"episodes": len(self.episodes) // len(self.seeds)}
        about |= {"intervals_resample": resampled_unit(self.episodes), "source": self.source}
        about |= {"changed_settings": self.changed_settings, "caveats": self.caveats}
        others = {"evaluation": {"format_version": FORMAT_VERSION, **about}}
        summary = summarise(self.episodes, formats=self.formats)
        return summary | others | {"breakdown": break_down(self.episodes, self.formats)}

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
        base = Settings(**ENVIRONMENTS[self.base_env])
        if self.source in SCENARIO_SPLITS and self.settings["num_people"]:
            people = {"num_people": ENVIRONMENTS[self.base_env]["num_people"] or 3}
            base = Settings(**ENVIRONMENTS[self.base_env] | {"split": self.source} | people)
        defaults, used = as_stored(base.as_dict()), as_stored(self.settings)
        names = [name for name in defaults if name not in ("split", "num_threads")]
        return {name: used[name] for name in names if used[name] != defaults[name]}

    @property
    def caveats(self) -> list[str]:
        """Sentences on what makes these results other than they seem."""
        total, counts = len(self.episodes) // len(self.seeds), dict(self.overlap)
        if counts.get("training_scenes") == counts.get("training_episodes"):
            counts.pop("training_scenes", None)
        shared = [f"{n:,} of the {total:,} episodes {OVERLAPS[way]}." for way, n in counts.items()]
        notes = shared + self.agent_caveats
        if "detections" in self.settings["sensors"]:
            rates = "detection_noise", "detection_miss_rate", "detection_false_rate"
            kind = "noisy" if any(self.settings[name] for name in rates) else "exact"
            notes.append(f"Its detections of people were {kind}.")
        if self.terms:
            notes.append(f"The task has these added terms: {', '.join(map(_named, self.terms))}.")
        if self.wrappers:
            notes.append(f"The env has these wrappers: {', '.join(self.wrappers)}.")
        return notes

    def write_episodes(self, folder: Path) -> None:
        """Write `episodes.jsonl`."""
        # Without paths, so that the same episodes give the same file on any machine.
        changed = {k: v for k, v in self.changed_settings.items() if k not in PLACE_SETTINGS}
        marks = {"privileged": self.privileged, "semantic": self.semantic, "source": self.source}
        marks |= {"changed_settings": changed, "overlap": self.overlap}  # type: ignore[dict-item]
        lines = [json.dumps(episode | marks, allow_nan=False) + "\n" for episode in self.episodes]
        write_whole(folder / EPISODES_FILE, "".join(lines).encode())

    def write_metrics(self, folder: Path) -> None:
        """Write `metrics.json`."""
        text = json.dumps(self.metrics, indent=2, allow_nan=False)
        write_whole(folder / METRICS_FILE, f"{text}\n".encode())

    @classmethod
    def read(cls, folder: Path | str) -> "Evaluation":
        """From a folder that `evaluate` wrote. Newer fields take their defaults."""
        path = Path(folder) / METRICS_FILE
        if not path.is_file():
            raise FileNotFoundError(f"{folder} holds no finished evaluation: it has no {path.name}")
        try:
            about = (stored := json.loads(path.read_bytes()))["evaluation"]
            if (version := about["format_version"]) != FORMAT_VERSION:
                raise ValueError(f"its format_version is {version!r}, not {FORMAT_VERSION}")
            result = cls(
                **{each.name: about[each.name] for each in fields(cls) if each.name in about}
            )
            expected, path = about["episodes"] * len(result.seeds), path.with_name(EPISODES_FILE)
            lines = filter(str.strip, path.read_text("utf-8-sig").split("\n"))
            result.episodes = [*map(json.loads, lines)]
            newer = [name for name in result.formats if name not in stored]
            for episode in result.episodes:
                episode.setdefault(
                    "intrusion", intruded(episode, result.settings["personal_space"])
                )
                episode |= {name: None for name in newer if name not in episode}
                _check(episode, result.formats)
            if len(result.episodes) != expected:
                raise ValueError(f"it has {len(result.episodes):,} episodes, not {expected:,}")
        except (ValueError, KeyError, TypeError) as error:
            reason = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise ValueError(f"{path} cannot be read: {reason}") from error
        if "overlap" not in about:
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


def _named(term: dict[str, Any]) -> str:
    details = listed({name: term[name] for name in ("weight", "reduce") if name in term})
    return f"{term['kind']} {term['name']}" + ("" if details == "none" else f" ({details})")


def _check(episode: dict[str, Any], formats: Formats) -> None:
    for name, value in ((name, episode[name]) for name in (*IDENTITY, *formats)):
        is_number = isinstance(value, int | float) and math.isfinite(value)
        if name in formats and not is_number and value is not None:
            raise ValueError(f"episode {episode['episode']} has {name}={value!r}, not a number")


@contextlib.contextmanager
def claim_folder(
    folder: Path, names: Sequence[str] = FILES, kind: str = "evaluation"
) -> Iterator[None]:
    """Refuse a folder that has any of these files, is getting them, or cannot be written."""
    folder.mkdir(parents=True, exist_ok=True)
    refusal = f"another {kind} is writing to {folder}; give another --out"
    with hold_lock(folder / LOCK_FILE, refusal):
        try:
            for name in names:
                if (folder / name).exists():
                    raise FileExistsError(
                        f"{folder / name} exists; give --out a folder with no {kind}"
                    )
            write_whole(folder / names[0], b"\n")  # a full disk fails now, not later
            (folder / names[0]).unlink()
            yield
        finally:
            with contextlib.suppress(OSError):  # Windows cannot delete an open file
                (folder / LOCK_FILE).unlink()
