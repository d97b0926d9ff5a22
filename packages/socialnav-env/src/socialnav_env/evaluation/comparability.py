"""Whether evaluations are of the same task and episodes."""

from collections.abc import Collection, Sequence
from typing import Any

from socialnav_env.evaluation.results import IDENTITY, Evaluation
from socialnav_env.sim.settings import MARGINS, as_stored, people_split, settings_of

# What an agent brings with it, and what changes no episode. Every other setting is the task's.
FREE_SETTINGS = (*settings_of("sensors", "schedule", "place"), "renderer")


def find_difference(
    first: Evaluation, second: Evaluation, allow: Collection[str], kinds: Collection[str]
) -> str:
    """What forbids comparing them, if anything. Their terms of these `kinds` must be the same."""
    found = _setting_differences(first, second, allow) or _term_difference(first, second, kinds)
    return found or _episode_difference(first, second) or _people_difference(first, second)


def _setting_differences(first: Evaluation, second: Evaluation, allow: Collection[str]) -> str:
    ours, theirs = (as_stored(each.settings) for each in (first, second))
    free = {*FREE_SETTINGS, *allow}
    if not all("episode_people" in each.settings for each in (first, second)):
        free.add("episode_people")
    if people_split(ours["split"]) == people_split(theirs["split"]):
        free.add("split")
    for name, margin in MARGINS.items():  # which differ along with the radius, unless given
        if all(abs(each[name] - each["robot_radius"] - margin) < 1e-5 for each in (ours, theirs)):
            free.add(name)
    differing = [name for name in ours if name not in free and ours[name] != theirs.get(name)]
    described = [f"{name} is {ours[name]!r} and {theirs.get(name)!r}" for name in differing]
    return f"{'; '.join(described)}. If that is the point, --allow it" if differing else ""


def _term_difference(first: Evaluation, second: Evaluation, kinds: Collection[str]) -> str:
    for term in (*first.terms, *second.terms):
        if term["kind"] in kinds and not (term in first.terms and term in second.terms):
            name = f"{term['kind']} {term['name']!r}"
            return f"they differ in the {name}. If that is the point, --allow terms"
    return ""


def _people_difference(first: Evaluation, second: Evaluation) -> str:
    """An evaluation with no `episode_people` in its settings ignored the people of a file."""
    for ours, theirs in ((first, second), (second, first)):
        is_unscripted = "episode_people" not in ours.settings and ours.settings["episodes"]
        if is_unscripted and any("num_people" in episode for episode in theirs.episodes):
            return "the file's own people are played in only one; see episode_people"
    return ""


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
