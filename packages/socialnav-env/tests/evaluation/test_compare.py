"""Several seeds, and `socialnav compare`."""

import json
import re
import shutil
import subprocess

import numpy as np
import pytest
from markdown_it import MarkdownIt
from scipy import stats

from socialnav_env import compare, evaluate
from socialnav_env.cli import main
from socialnav_env.evaluation import Evaluation
from socialnav_env.evaluation.statistics import paired_differences
from socialnav_env.evaluation.tables import TextTable

NAMES = ["<script>alert(1)</script>", "a_b&c", r"[red]*x*|\input{y}$%#~^`"]


@pytest.fixture(scope="module")
def folders(maple, tmp_path_factory):
    root = tmp_path_factory.mktemp("evaluations")
    for name in ("oracle", "social-oracle"):
        evaluate(name, out=root / name, seeds=2, replays=0, **maple)
    return root / "oracle", root / "social-oracle"


def test_each_seed_draws_its_own_people(folders, maple):
    both = Evaluation.read(folders[0])
    singles = [evaluate("oracle", crowd_seed=seed, **maple).episodes for seed in (0, 1)]
    assert [each["actions"] for each in both.episodes] == [e["actions"] for s in singles for e in s]
    rates = [np.mean([each["spl"] for each in episodes]) for episodes in singles]
    spl = json.loads((folders[0] / "metrics.json").read_text())["spl"]
    assert spl["by_seed"] == pytest.approx(rates)
    assert (spl["mean"], spl["std"]) == pytest.approx((np.mean(rates), np.std(rates, ddof=1)))
    assert spl["std"] > 0


def test_breakdowns_divide_the_episodes(folders):
    result = Evaluation.read(folders[0])
    breakdown = json.loads((folders[0] / "metrics.json").read_text())["breakdown"]
    assert [*breakdown] == ["goal", "distance", "outcome"]
    assert all(sum(g["episodes"] for g in groups.values()) == 120 for groups in breakdown.values())
    middling = [each["spl"] for each in result.episodes if 3 <= each["start_distance"] < 6]
    assert breakdown["distance"]["3 to 6 m"]["spl"]["mean"] == pytest.approx(np.mean(middling))


def test_paired_intervals_agree_with_a_paired_t_test():
    rng = np.random.default_rng(0)
    first = rng.normal(size=300)
    second = first + rng.normal(0.1, 0.2, 300)
    rows = (
        [{"episode": index, "seed": 0, "scene": "", "spl": x} for index, x in enumerate(values)]
        for values in (first, second)
    )
    expected = stats.ttest_rel(second, first).confidence_interval()
    assert paired_differences(*rows, ["spl"])["spl"]["ci95"] == pytest.approx(expected, abs=0.003)


def test_the_command_prints_means_and_differences(folders, capsys):
    main(["compare", *map(str, folders), "--format", "markdown", "--metrics", "success"])
    _, _, blind, social, change = capsys.readouterr().out.splitlines()[:5]
    means = [Evaluation.read(folder).metrics["success"]["mean"] for folder in folders]
    assert f"| oracle | none | map | {means[0]:.1%} ± " in blind
    assert f"| social-oracle | none | map, people | {means[1]:.1%} ± " in social
    assert f"{means[1] - means[0]:+.1%}\\*" in change


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"num_people": 2}, "num_people is 3 and 2"),
        ({"max_steps": 90, "people_yield": True}, "max_steps is 500 and 90; people_yield is False"),
        ({"num_episodes": 30}, "they have 120 and 60 episodes"),
        ({"seed": 1}, r"their seeds are \[0, 1\] and \[1, 2\]"),
        ({"episodes": None, "num_episodes": 60}, "in episode 0, (goal|start_distance) is"),
    ],
)
def test_other_episodes_or_another_task_are_refused(change, message, folders, maple):
    with pytest.raises(ValueError, match="cannot be compared: " + message):
        compare(folders[0], evaluate("oracle", **maple | {"seeds": 2} | change))


def test_cameras_may_differ_and_so_may_what_is_allowed(folders, maple):
    other = evaluate("oracle", seeds=2, num_people=1, sensors=["semantic"], resolution=8, **maple)
    table = compare(folders[0], other, allow=["num_people"])
    assert [row[1:4] for row in table.rows[:2]] == [["none", "map", "3"], ["true", "map", "1"]]


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("episodes.jsonl", lambda text: text[: len(text) // 2], "episodes.jsonl cannot be read"),
        ("episodes.jsonl", lambda text: text.partition("\n")[2], "has 119 episodes, not 120"),
        ("episodes.jsonl", lambda text: text.replace('s": 1.0', 's": Infinity'), "success=inf"),
        ("metrics.json", lambda text: "{}", "metrics.json cannot be read: it lacks 'evaluation'"),
        ("metrics.json", lambda text: text.replace('version": 1', 'version": 7'), "version is 7"),
    ],
)
def test_damaged_results_are_named(name, damage, message, folders, tmp_path):
    copy = shutil.copytree(folders[1], tmp_path / "copy")
    (copy / name).write_text(damage((copy / name).read_text()))
    with pytest.raises(SystemExit, match=message):
        main(["compare", str(folders[0]), str(copy)])


def test_results_that_windows_has_saved_read_the_same(folders, tmp_path):
    copy = shutil.copytree(folders[1], tmp_path / "copy")
    for path in copy.glob("*.json*"):
        path.write_text(path.read_text() + "\n", "utf-8-sig", newline="\r\n")
    assert Evaluation.read(copy) == Evaluation.read(folders[1])


def test_names_stay_text_in_markdown_and_in_the_terminal(capsys):
    table = TextTable(["Agent"], [[name] for name in NAMES])
    tokens = MarkdownIt("js-default", {"html": True}).parse(table.markdown())
    cells = [token.children for token in tokens if token.type == "inline"][1:]
    assert [[(part.type, part.content) for part in cell] for cell in cells] == [
        [("text", name)] for name in NAMES
    ]
    table.show()
    shown = capsys.readouterr().out
    assert all(name in shown for name in NAMES)


def test_names_stay_text_in_latex():
    rows = TextTable(["Agent"], [[name] for name in NAMES]).latex().splitlines()[4:7]
    assert rows[0] == r"\textless{}script\textgreater{}alert(1)\textless{}/script\textgreater{} \\"
    assert rows[1] == r"a\_b\&c \\"
    assert not re.search(r"\\input|(?<!\\)[$%#~^|]", rows[2])


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex and pdftotext")
def test_latex_compiles_and_prints_the_names(folders, tmp_path):
    table = compare(*folders, metrics=["psc_success"])
    table.rows.extend([name, "", "", ""] for name in NAMES[:2])
    start = r"\documentclass{article}\begin{document}\tt "
    (tmp_path / "t.tex").write_text(start + table.latex() + r"\end{document}")
    subprocess.run(["pdflatex", "-halt-on-error", "t"], cwd=tmp_path, check=True, timeout=60)
    text = subprocess.check_output(["pdftotext", "t.pdf", "-"], cwd=tmp_path, text=True)
    assert NAMES[0] in text
    assert re.search("a.b&c", text)  # this font draws the underscore as a rule
