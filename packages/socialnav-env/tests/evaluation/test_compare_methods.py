"""`socialnav compare mine=… theirs=…`, and its page."""

import json
import shutil

import numpy as np
import pytest
from scipy import stats

from socialnav_env import compare, evaluate
from socialnav_env.cli import main
from socialnav_env.evaluation import Evaluation, planner
from socialnav_env.evaluation.method_statistics import _estimate, method_differences
from socialnav_env.evaluation.report import figures

HOSTILE = r"_<script>alert(1)</script> $\x$"


def as_runs(values):
    """From (runs, houses), with one episode in each house."""
    return [[{"scene": n, "episode": n, "reward": x} for n, x in enumerate(run)] for run in values]


@pytest.mark.parametrize(
    ("counts", "spread", "least"),
    [((3, 3), 0.2, 0.02), ((3, 3), 0, 0.02), ((6, 6), 0.2, 0.03), ((2, 10), 0.3, 0.005)],
)
def test_two_samples_of_one_method_are_starred_up_to_one_time_in_twenty(counts, spread, least):
    rng, stars = np.random.default_rng(0), []
    for _ in range(3000):
        houses = rng.normal(0.8, 0.5, 50)
        odds = (np.exp(houses + rng.normal(0, spread, (count, 1))) for count in counts)
        first, second = (rng.binomial(10, each / (1 + each)) / 10 for each in odds)
        stars.append(np.prod(_estimate([-first, second], 0.05)["ci95"]) > 0)
    assert least < np.mean(stars) < 0.055


@pytest.mark.parametrize("comparisons", [1, 5])
def test_where_only_runs_differ_it_is_welchs_test(comparisons):
    rng = np.random.default_rng(0)
    houses, (first, second) = rng.normal(size=20), rng.normal(size=(2, 4)) * [[1], [2]]
    runs = (as_runs(houses + each[:, None]) for each in (first, second))
    expected = stats.ttest_ind(second, first, equal_var=False)
    found = method_differences(*runs, ["reward"], comparisons)["reward"]["ci95"]
    assert found == pytest.approx(expected.confidence_interval(1 - 0.05 / comparisons))


def test_where_only_houses_differ_it_is_the_paired_test():
    first, second = np.random.default_rng(0).normal(size=(2, 20))
    found = method_differences(as_runs([first] * 3), as_runs([second]), ["reward"], 1)["reward"]
    assert found["ci95"] == pytest.approx(stats.ttest_rel(second, first).confidence_interval())


def test_no_events_in_either_do_not_prove_them_equal():
    runs = [[{"scene": n, "episode": n, "success": 0} for n in range(50)]] * 2
    low, high = method_differences(runs, runs, ["success"], 1)["success"]["ci95"]
    assert -low == high == pytest.approx(1.96 * 2**0.5 / 52, abs=1e-4)


def test_a_metric_that_some_episodes_lack_is_the_mean_of_the_rest():
    first, second = as_runs([[1, None, 3], [None] * 3]), as_runs([[None, 5, None]])
    assert method_differences(first, second, ["reward"], 1)["reward"]["mean"] == 3


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("methods")
    for name, margin in (("a0", 0), ("a1", 0.05), ("b=0", 0.3), ("b1", 0.4)):
        agent = planner("orca", margin=margin)
        agent.learning_curves = lambda margin=margin: {"success": [(10, margin), (20, 1)]}
        options = {"num_episodes": 12, "sample": "first", "replays": 0, "noise": "realistic"}
        evaluate(agent, "SocialLidarNav-v0", out=root / name, **options)
    return root


def test_the_command_writes_a_page_and_figures(folder, monkeypatch, tmp_path, capsys):
    monkeypatch.chdir(folder)
    words = ["compare", f"{HOSTILE}=a0,a1", "theirs=b=0,b1", "b=0", "--out", str(tmp_path)]
    main([*words, "--format", "markdown"])
    assert "Those of the 10 differences are widened" in capsys.readouterr().out
    page = (tmp_path / "comparison.html").read_text()
    assert "<script>" not in page
    assert "left out: orca" in page
    for name in ("learning_curves", "success_collisions", "paths"):
        assert f'href="{name}.pdf"' in page
        assert b"/Type3" not in (tmp_path / f"{name}.pdf").read_bytes()
    with pytest.raises(SystemExit, match="with no comparison"):
        main(words)


def test_figures_show_the_evaluations_own_numbers(folder):
    runs = [Evaluation.read(folder / name) for name in ("a0", "a1")]
    axes = figures.learning_curves({"a": runs}).axes[0]
    assert axes.lines[0].get_xydata()[[0, -1]].tolist() == [[10, 0.025], [20, 1]]
    path = figures._replay(runs[0], episode := runs[0].episodes[3])[1][0]
    length = np.linalg.norm(np.diff(path, axis=0), axis=1).sum()
    assert length == pytest.approx(episode["path_length"], abs=0.01)


def test_paths_are_left_out_if_the_scenes_are_gone(folder, tmp_path):
    for name in ("a0", "a1"):
        path = shutil.copytree(folder / name, tmp_path / name) / "metrics.json"
        stored = json.loads(path.read_text())
        stored["evaluation"]["settings"]["scenes"] = "/moved/away"
        del stored["evaluation"]["learning_curves"]
        path.write_text(json.dumps(stored))
    compare(tmp_path / "a0", tmp_path / "a1", out=tmp_path / "out")
    assert [path.name for path in (tmp_path / "out").glob("*.pdf")] == ["success_collisions.pdf"]
    assert "could not be drawn" in (tmp_path / "out" / "comparison.html").read_text()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["a=a0,./a0", "b=b1"], "one evaluation twice"),
        (["a=a0,a1"], "two methods"),
        (["a=", "b=b1"], "needs a name and one evaluation"),
        (["a=a0,a2", "b=b1"], "a2 holds no finished evaluation"),
        (["a0", "a1", "--out", "page", "--episode", "99"], "was not played"),
    ],
)
def test_bad_input_is_refused(folder, monkeypatch, words, message):
    monkeypatch.chdir(folder)
    with pytest.raises(SystemExit, match=message):
        main(["compare", *words])
