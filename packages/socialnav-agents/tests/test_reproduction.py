"""`socialnav reproduce`, on a paper that is small enough to run."""

import numpy as np
import pytest
from scipy import stats

from socialnav_agents.methods import METHODS, SCALES
from socialnav_agents.reproduction import cli
from socialnav_agents.reproduction.findings import difference, verdict
from socialnav_agents.reproduction.papers import (
    PAPERS,
    Finding,
    Learner,
    Paper,
    Row,
    Score,
    Table,
)
from socialnav_env.cli import main
from socialnav_env.evaluation import Evaluation
from socialnav_env.evaluation.baselines import BASELINES

ENV = "SocialPointNav-v0"
OURS, THEIRS = Score("ours", ENV, "train", "true"), Score("theirs", ENV, "train", "true")
BLIND = Score("forward", ENV, "test")
RISES = Finding("Ours is better", "success", THEIRS, OURS, True)
SMALL = Paper(
    "A note",
    {"ours": Learner("gru", ENV)},
    {"laptop": 32},
    [Table("Table 1", ("success", "steps"), [Row("a|b", OURS, (0.123, None)), Row("c", BLIND)])],
    [RISES._replace(before=OURS)],
    uses_small_dataset=False,
    chooses_checkpoint=False,
)


def reproduce(out, *options):
    main([*map(str, ("reproduce", "--out", out, "--seeds", 1, "--num-episodes", 2, *options))])


def test_a_study_is_written_up_and_carries_on_where_it_stopped(tmp_path, monkeypatch):
    monkeypatch.setattr(cli, "PAPERS", {"thesis": SMALL})
    reproduce(tmp_path)
    study, ours = tmp_path / "thesis", tmp_path / "thesis" / "ours" / "seed-0"
    page, result = (study / "tables.md").read_text(), Evaluation.read(ours / OURS.folder)
    assert f"| {result.metrics['steps']['mean']:.1f} (" in page
    assert "| a\\|b | true |" in page
    assert "| 12.3%, – |" in page
    assert "| unsettled |" in page
    assert (study / "curves.png").read_bytes().startswith(b"\x89PNG")

    (study / "forward" / "seed-0" / BLIND.folder / "metrics.json").unlink()  # as if interrupted
    reproduce(tmp_path)
    assert (study / "tables.md").read_text() == page
    assert (ours / "commands.log").read_text().count("$ socialnav") == 2
    with pytest.raises(SystemExit, match="begun with steps=32, so it cannot carry on with 64"):
        reproduce(tmp_path, "--steps", 64)


def test_a_folder_of_other_things_is_left_alone(tmp_path):
    (tmp_path / "thesis").mkdir()
    (tmp_path / "thesis" / "tables.md").write_text("mine")
    with pytest.raises(SystemExit, match="holds something else"):
        reproduce(tmp_path)
    assert (tmp_path / "thesis" / "tables.md").read_text() == "mine"


@pytest.mark.parametrize("paper", PAPERS.values(), ids=PAPERS)
def test_the_papers_name_only_what_exists(paper):
    assert set(paper.steps) == set(SCALES)
    assert {learner.method for learner in paper.learners.values()} <= set(METHODS)
    assert {score.agent for score in paper.scores} <= {*paper.learners, *BASELINES}


def runs_with(rates):
    """Every house gives a run's mean, so all of the noise is between runs."""
    return [[{"episode": n, "scene": str(n), "success": rate} for n in range(20)] for rate in rates]


@pytest.mark.parametrize(
    ("ours", "expected"),
    [((0.7, 0.72, 0.75), "holds"), ((0.4, 0.8, 0.6), "unsettled"), ((0.2, 0.3, 0.2), "reversed")],
)
def test_a_findings_interval_is_students_where_runs_differ(ours, expected):
    theirs = 0.5, 0.53, 0.49
    found = difference(RISES, {OURS: runs_with(ours), THEIRS: runs_with(theirs)})
    assert found["ci95"] == pytest.approx(stats.ttest_ind(ours, theirs).confidence_interval())
    assert verdict(RISES, found["ci95"]) == expected


def test_and_the_houses_where_runs_agree():
    gains = np.random.default_rng(0).normal(0, 0.1, 200)
    ours = [{"episode": n, "scene": str(n), "success": gain} for n, gain in enumerate(gains)]
    theirs = [episode | {"success": 0} for episode in ours]
    found = difference(RISES, {OURS: [ours] * 2, THEIRS: [theirs] * 2})
    expected = stats.ttest_1samp(gains, 0).confidence_interval()
    assert found["ci95"] == pytest.approx(expected, abs=2e-3)
