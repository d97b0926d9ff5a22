"""Evaluations side by side, each against the first."""

import json
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Any

from socialnav_env.evaluation.metrics import HEADLINE, REPORTED, as_cells
from socialnav_env.evaluation.results import IDENTITY, Evaluation
from socialnav_env.evaluation.statistics import paired_differences, resampled_unit, summarise
from socialnav_env.evaluation.tables import TextTable
from socialnav_env.sim.settings import PLACE_SETTINGS

# What an agent brings with it, and what changes no episode. Every other setting is the task's.
FREE_SETTINGS = (
    *PLACE_SETTINGS,
    *("resolution", "sensors", "min_depth", "max_depth", "action_sensor"),
    *("proximity_sensors", "risk_radius", "compass_radius", "compass_sectors"),
    *("num_scenes", "open_scenes", "scene_steps", "shard", "num_shards"),
)


def compare(
    *evaluations: Evaluation | Path | str,
    metrics: Iterable[str] = HEADLINE,
    allow: Collection[str] = (),
) -> TextTable:
    """Of results or their folders. `allow` names settings of the task that may differ."""
    metrics = [*metrics]
    if len(evaluations) < 2:
        raise ValueError("give two evaluations or more")
    for name in sorted(set(metrics) - set(REPORTED)):
        raise ValueError(f"there is no metric {name!r}; give any of {', '.join(REPORTED)}")
    results = [
        each if isinstance(each, Evaluation) else Evaluation.read(each) for each in evaluations
    ]
    places = [
        f"no. {n}" if isinstance(x, Evaluation) else str(x) for n, x in enumerate(evaluations, 1)
    ]
    first, agents = results[0], [result.agent for result in results]
    for name in sorted(set(allow) - set(first.settings)):
        raise ValueError(f"there is no setting {name!r} to allow")
    for result, place in zip(results[1:], places[1:], strict=True):
        if found := _setting_differences(first, result, allow) or _episode_difference(
            first, result
        ):
            raise ValueError(f"{places[0]} and {place} cannot be compared: {found}")

    rows = []
    for result, place in zip(results, places, strict=True):
        label = result.agent if agents.count(result.agent) == 1 else f"{result.agent} ({place})"
        marks = [result.semantic, ", ".join(result.privileged) or "none"]
        marks += [str(result.settings.get(name)) for name in allow]
        rows.append([label, *marks, *as_cells(summarise(result.episodes, metrics))])
        if result is not first:
            changes = paired_differences(first.episodes, result.episodes, metrics)
            rows.append(["  against the first", *[""] * len(marks), *as_cells(changes, "+")])
    header = ["Agent", "Labels", "Privileged", *allow, *(REPORTED[name].label for name in metrics)]
    count, split = len(first.seeds), first.settings["split"]
    seeds = f" and {count} seeds; ± is the spread over seeds" * (count > 1)
    note = (
        f"{len(first.episodes) // count:,} episodes of {split}{seeds}. "
        f"Brackets are 95% intervals from resampling {resampled_unit(first.episodes)}s, paired for "
        "differences. * marks a difference whose interval leaves out 0."
    )
    return TextTable(header, rows, note)


def _setting_differences(first: Evaluation, second: Evaluation, allow: Collection[str]) -> str:
    ours, theirs = (json.loads(json.dumps(each.settings)) for each in (first, second))
    free = {*FREE_SETTINGS, *allow}
    differing = [name for name in ours if name not in free and ours[name] != theirs.get(name)]
    described = [f"{name} is {ours[name]!r} and {theirs.get(name)!r}" for name in differing]
    return f"{'; '.join(described)}. If that is the point, --allow it" if differing else ""


def _episode_difference(first: Evaluation, second: Evaluation) -> str:
    if first.seeds != second.seeds:
        return f"their seeds are {first.seeds} and {second.seeds}"
    if len(first.episodes) != len(second.episodes):
        return f"they have {len(first.episodes):,} and {len(second.episodes):,} episodes"
    for ours, theirs in zip(first.episodes, second.episodes, strict=True):
        for name in IDENTITY:
            pair: Sequence[Any] = ours[name], theirs[name]
            # Another machine may round a distance differently.
            if abs(pair[0] - pair[1]) > 1e-3 if name == "start_distance" else pair[0] != pair[1]:
                return f"in episode {ours['episode']}, {name} is {pair[0]!r} and {pair[1]!r}"
    return ""
