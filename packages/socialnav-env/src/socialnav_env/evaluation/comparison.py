"""Evaluations or methods side by side, each against the first."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from socialnav_env.evaluation.comparability import find_difference
from socialnav_env.evaluation.method_statistics import method_differences, summarise_method
from socialnav_env.evaluation.metrics import Formats, as_cells, by_key, formats_for, headline_for
from socialnav_env.evaluation.results import Evaluation, listed
from socialnav_env.evaluation.statistics import paired_differences, resampled_unit, summarise
from socialnav_env.evaluation.tables import TextTable
from socialnav_env.sim.settings import as_stored

Given = Evaluation | Path | str
STAR = (
    "* marks a difference whose interval leaves out 0. It holds for these trained agents, not for "
    "their methods: it leaves out the variation between training runs, so two seeds of one method "
    "can earn it. Each star is tested on its own, at 5%. To compare methods, give name=run,run,run."
)


class Row(NamedTuple):
    """An agent, or a method with an evaluation of each of its runs."""

    name: str
    results: list[Evaluation]
    places: list[str]  # what messages call each of them


def compare(
    *evaluations: Given | Mapping[str, Sequence[Given]],
    metrics: Iterable[str] | None = None,
    allow: Collection[str] = (),
    out: Path | str | None = None,
    episode: int | None = None,
) -> TextTable:
    """Tabulate evaluations of the same episodes, with paired differences from the first.

    Args:
        evaluations: Two or more results of `evaluate`, or their folders. To compare methods, give
            a dictionary from each one's name to those of its training runs.
        metrics: The columns; by default the headline ones, and those of terms that all share.
        allow: Settings of the task that may differ, and "terms" if endings or rewards may.
        out: A folder for a page, and for figures as PDF.
        episode: The one whose paths are drawn; by default, one that the first two end differently.

    Returns:
        A table with `show()`, `markdown()` and `latex()`.
    """
    rows, has_methods = _read(evaluations), any(isinstance(x, Mapping) for x in evaluations)
    results = [result for row in rows for result in row.results]
    places, first = [place for row in rows for place in row.places], results[0]
    own, goal = [by_key(result.terms) for result in results], first.settings["goal"]
    shared = [key for key, term in own[0].items() if all(each.get(key) == term for each in own)]
    formats = {k: v for k, v in first.formats.items() if k in formats_for(goal) or k in shared}
    metrics = [*dict.fromkeys([*headline_for(goal), *shared] if metrics is None else metrics)]
    if unknown := [name for name in metrics if name not in formats]:
        raise ValueError(
            f"there is no metric {unknown[0]!r} in common; give any of {', '.join(formats)}"
        )
    kinds = () if "terms" in allow else ("ending", "reward") if "reward" in metrics else ("ending",)
    allow = [name for name in allow if name != "terms"]
    if unknown := sorted(set(allow) - set(as_stored(first.settings))):
        raise ValueError(f"there is no setting {unknown[0]!r} to allow")
    for result, place in zip(results[1:], places[1:], strict=True):
        if found := find_difference(first, result, allow, kinds):
            raise ValueError(f"{places[0]} and {place} cannot be compared: {found}")

    lines, note = (_of_methods if has_methods else _of_agents)(rows, metrics, formats)
    cells = []
    for row, (values, changes) in zip(rows, lines, strict=True):
        marks = [str(len(row.results))] if has_methods else []
        for column in zip(*(_marks(each, allow) for each in row.results), strict=True):
            marks.append(" or ".join(dict.fromkeys(column)))
        cells.append([row.name, *marks, *values])
        if changes:
            cells.append(["  against the first", *[""] * len(marks), *changes])
    header = [*(["Method", "Runs"] if has_methods else ["Agent"]), "Labels", "Privileged", *allow]
    header += [formats[name].label for name in metrics]
    table = TextTable(header, cells, " ".join([note, *_describe(results, places)]))
    if out is not None:
        from socialnav_env.evaluation.report.comparison_page import write_comparison

        write_comparison(table, {row.name: row.results for row in rows}, episode, Path(out))
    elif episode is not None:
        raise ValueError("--episode chooses what a figure shows, so it needs --out")
    return table


def _read(evaluations: Sequence[Given | Mapping[str, Sequence[Given]]]) -> list[Row]:
    groups: list[tuple[str | None, Sequence[Given]]] = []
    for given in evaluations:
        groups += given.items() if isinstance(given, Mapping) else [(None, [given])]
    if len(groups) < 2:
        raise ValueError("give two evaluations or more, or two methods")
    rows, count = [], 0
    for name, runs in groups:
        runs = [runs] if isinstance(runs, Given) else [*runs]
        if not runs or name == "":
            raise ValueError("a method needs a name and one evaluation or more, as in mine=a0,a1")
        results = [x if isinstance(x, Evaluation) else Evaluation.read(x) for x in runs]
        keys = [id(x) if isinstance(x, Evaluation) else Path(x).resolve() for x in runs]
        if len(set(keys)) < len(keys):
            raise ValueError(f"{name} has one evaluation twice; give one of each training run")
        numbered = enumerate(runs, count + 1)
        places = [f"no. {n}" if isinstance(x, Evaluation) else str(x) for n, x in numbered]
        rows.append(Row(results[0].agent if name is None else str(name), results, places))
        count += len(runs)
    names = [row.name for row in rows]
    return [
        row._replace(name=f"{row.name} ({row.places[0]})") if names.count(row.name) > 1 else row
        for row in rows
    ]


def _marks(result: Evaluation, allow: Collection[str]) -> list[str]:
    allowed = (str(as_stored(result.settings)[name]) for name in allow)
    return [result.semantic, ", ".join(result.privileged) or "none", *allowed]


Lines = list[tuple[list[str], list[str]]]  # each row's cells, and those of its differences


def _of_agents(rows: list[Row], metrics: list[str], formats: Formats) -> tuple[Lines, str]:
    first, lines = rows[0].results[0], []
    for number, (result,) in enumerate(row.results for row in rows):
        summary, changes = summarise(result.episodes, metrics, formats), {}
        if number:
            changes = paired_differences(first.episodes, result.episodes, metrics, formats)
        lines.append((as_cells(summary, "", formats), as_cells(changes, "+", formats)))
    count = len(first.seeds)
    seeds = f" and {count} seeds; ± is the spread over seeds" if count > 1 else ""
    note = (
        f"{len(first.episodes) // count:,} episodes of {first.source}{seeds}. "
        f"Brackets are 95% intervals from resampling {resampled_unit(first.episodes)}s, paired for "
        f"differences. {STAR}"
    )
    return lines, note


def _of_methods(rows: list[Row], metrics: list[str], formats: Formats) -> tuple[Lines, str]:
    first, *others = [[result.episodes for result in row.results] for row in rows]
    count, lines = len(others) * len(metrics), []
    for runs in (first, *others):
        changes = {} if runs is first else method_differences(first, runs, metrics, count, formats)
        summary = summarise_method(runs, metrics, formats)
        lines.append((as_cells(summary, "", formats), as_cells(changes, "+", formats)))
    result = rows[0].results[0]
    note = (
        f"{len(first[0]) // len(result.seeds):,} episodes of {result.source}. ± is the spread over "
        f"training runs. Brackets are 95% intervals over runs and {resampled_unit(first[0])}s. "
        "* marks a difference whose interval leaves out 0."
    )
    if count > 1:
        note += f" Those of the {count} differences are widened by Bonferroni's correction."
    if singles := [row.name for row in rows if len(row.results) == 1]:
        note += (
            f" These have one run, so their training's variation is left out: {', '.join(singles)}."
        )
    return lines, note


def _describe(results: Sequence[Evaluation], places: Sequence[str]) -> list[str]:
    """Sentences on the settings that all share, and then on each one's own."""
    changes = [result.changed_settings for result in results]
    shared = {k: v for k, v in changes[0].items() if all(each.get(k, ...) == v for each in changes)}
    notes = [f"Changed from the defaults of {results[0].base_env}, for all: {listed(shared)}."]
    owners: dict[str, list[str]] = {}  # of each text
    for result, place, changed in zip(results, places, changes, strict=True):
        own = {name: value for name, value in changed.items() if name not in shared}
        if result.env != results[0].env:
            own = {"env": result.env} | own
        sentences = [f"{listed(own)}."] if own else []
        if sentences + result.caveats:
            owners.setdefault(" ".join(sentences + result.caveats), []).append(place)
    return notes + [f"For {', '.join(own)}: {text}" for text, own in owners.items()]
