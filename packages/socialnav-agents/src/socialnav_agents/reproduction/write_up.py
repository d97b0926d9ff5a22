"""A finished study's tables and curves."""

import io
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from socialnav_agents import run_folder
from socialnav_agents.reproduction.findings import Runs, difference, pooled, verdict
from socialnav_agents.reproduction.papers import Score, Table
from socialnav_agents.reproduction.study import Study
from socialnav_env.cli import write_whole
from socialnav_env.evaluation import REPORTED, TextTable, as_cells, as_text, dress_axes, summarise

TABLES_FILE, CURVES_FILE = "tables.md", "curves.png"
Results = dict[Score, Runs]


def write_up(study: Study) -> Path:
    paper = study.paper
    results: Results = {
        score: [study.result(score, seed).episodes for seed in study.seeds_of(score.agent)]
        for score in paper.scores
    }
    sections = {table.title: _table(table, results) for table in paper.tables}
    sections["Findings"] = _findings(study, results)
    parts = [
        f"# {paper.title}\n",
        f"Runs of {study.steps:,} steps at `{study.scale}` scale; seeds: {study.seeds}. "
        "**The scenes are generated houses and the paper's are MP3D scans, so compare differences, "
        "not levels.** Brackets are 95% intervals over scenes, or over episodes where there are "
        "under ten scenes. ± is the spread over seeds. A finding's interval also covers that "
        "spread. The paper's figures follow the order of the columns.\n",
        f"![Learning curves]({CURVES_FILE})\n",
        *(f"## {title}\n\n{table.markdown()}" for title, table in sections.items()),
    ]
    write_whole(study.folder / CURVES_FILE, _curves(study))
    write_whole(study.folder / TABLES_FILE, "\n".join(parts).encode())
    return study.folder / TABLES_FILE


def _table(table: Table, results: Results) -> TextTable:
    has_labels, rows = any(row.score.labels != "none" for row in table.rows), []
    for label, score, published in table.rows:
        cells = as_cells(summarise(pooled(results[score]), table.metrics))
        theirs = [
            "–" if figure is None else format(figure, REPORTED[name].style)
            for name, figure in zip(table.metrics, published, strict=False)
        ]
        source = [score.labels] if has_labels else []
        rows.append([label, *source, *cells, ", ".join(theirs)])
    names = [REPORTED[name].label for name in table.metrics]
    return TextTable(["", *(["Labels"] if has_labels else []), *names, "The paper's"], rows)


def _findings(study: Study, results: Results) -> TextTable:
    learners = {s: runs for s, runs in results.items() if s.agent in study.paper.learners}
    rows = []
    for finding in study.paper.findings:
        found, after = difference(finding, learners), finding.after
        mean, interval, _ = as_text(finding.metric, found, "+")
        measure = REPORTED[finding.metric].label
        if after.labels != "none":
            measure += f", {after.labels} labels"
        pair = f"{after.agent} less {finding.before.agent}"
        change = f"{mean} ({interval})" if study.seeds > 1 else mean
        rows.append([finding.claim, pair, measure, change, verdict(finding, found["ci95"])])
    return TextTable(["The paper's finding", "Agents", "Measure", "Difference", "Here"], rows)


def _curves(study: Study) -> bytes:
    """A thin line for each run, and a thick one for each method's mean."""
    titles = {"success": "Success in training", "spl": "SPL in training"}
    if study.paper.chooses_checkpoint:
        titles |= {"human_collision": "Collisions in training", "val": "Checkpoints' SPL on val"}
    figure = Figure(figsize=(3.1 * len(titles) + 1.8, 3), layout="constrained")
    for axes, name in zip(figure.subplots(1, len(titles)), titles, strict=True):
        for colour, agent in enumerate(study.paper.learners):
            curves = [np.array(_curve(study, agent, s, name)).T for s in range(study.seeds)]
            for curve in curves:
                axes.plot(*curve, color=f"C{colour}", linewidth=0.5, alpha=0.5)
            mean = np.mean([np.interp(curves[0][0], *curve) for curve in curves], axis=0)
            axes.plot(curves[0][0], mean, color=f"C{colour}", label=agent)
        dress_axes(axes, titles[name])
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right center", frameon=False)
    figure.savefig(file := io.BytesIO(), format="png")
    return file.getvalue()


def _curve(study: Study, agent: str, seed: int, name: str) -> list[tuple[float, float]]:
    if name == "val":
        return [*study.selection(agent, seed).selection.items()]
    return run_folder.read_curve(study.run_of(agent, seed), f"rollout/{name}") or [(0, 0)]
