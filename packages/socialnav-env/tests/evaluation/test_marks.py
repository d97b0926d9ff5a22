"""Results say what they are: their episodes, settings, intervals and sensors."""

import contextlib
import json
import os
import shutil
import subprocess
import sys
import tracemalloc

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from socialnav_env import PALETTE, compare, evaluate
from socialnav_env.cli import main
from socialnav_env.envs.viewer import Viewer
from socialnav_env.evaluation import Evaluation
from socialnav_env.evaluation.metrics import HEADLINE
from socialnav_env.evaluation.sampling import _share_out, choose_episodes
from socialnav_env.evaluation.statistics import paired_differences, summarise


def rows(values, name="success"):
    return [{"episode": n, "seed": 0, "scene": "", name: x} for n, x in enumerate(values)]


def chosen(count, per_scene=None, sample="spread", **arguments):
    simulator = gym.make("ObjectNav-v0", sensors=(), **arguments).unwrapped.batch.simulator
    return choose_episodes(simulator, count, per_scene, 1, sample).tolist()


def test_a_sample_is_spread_over_scenes(maple):
    assert chosen(100, split="val") == list(range(0, 1000, 10))
    assert np.bincount(np.array(chosen(250, split="val")) // 10).tolist() == [3] * 50 + [2] * 50
    assert chosen(6, **maple) == list(range(6))
    assert chosen(25, sample="first", split="val") == list(range(25))
    assert chosen(3, 2, "first", split="val") == [0, 1, 10]


@given(st.lists(st.integers(1, 50), min_size=1, max_size=12), st.floats(0, 1))
def test_each_scene_gets_one_and_then_its_share(sizes, part):
    sizes = np.array(sizes)
    count = max(1, int(part * sizes.sum()))
    shares = _share_out(count, sizes)
    assert (shares.sum(), np.count_nonzero(shares)) == (count, min(count, len(sizes)))
    assert (shares <= np.ceil(count * sizes / sizes.sum())).all()


@pytest.mark.parametrize("sample", ["spread", "first"])
def test_choosing_from_a_hundred_million_episodes_takes_little_memory(sample):
    chosen(1)
    tracemalloc.start()
    with contextlib.ExitStack() as cleanup:
        cleanup.callback(tracemalloc.stop)
        assert chosen(None, 2, sample)[:3] == [0, 1, 10_000]
        assert tracemalloc.get_traced_memory()[1] < 50 * 2**20


@pytest.mark.parametrize(("successes", "count"), [(0, 5), (5, 5), (0, 1), (0, 1000), (1, 100)])
def test_a_rare_event_gets_at_least_wilsons_interval(successes, count):
    wilson = stats.binomtest(successes, count).proportion_ci(method="wilson")
    episodes = rows([1.0] * successes + [0.0] * (count - successes))
    low, high = summarise(episodes, ["success"])["success"]["ci95"]
    assert (low, high) == pytest.approx(
        (0 if successes == 1 else wilson.low, wilson.high), abs=1e-6
    )
    again = [each | {"seed": seed} for seed in range(4) for each in episodes]
    assert summarise(again, ["success"])["success"]["ci95"] == pytest.approx([low, high])


@pytest.mark.parametrize(("count", "rate"), [(5, 0.2), (20, 0.05), (20, 0.5), (100, 0.02)])
def test_intervals_of_rates_cover_the_truth(count, rate):
    covered = 0
    for successes in range(count + 1):
        episodes = rows([1.0] * successes + [0.0] * (count - successes))
        low, high = summarise(episodes, ["success"])["success"]["ci95"]
        covered += stats.binom.pmf(successes, count, rate) * (low <= rate <= high)
    assert covered >= 0.94


def test_one_episode_has_no_interval_and_few_differences_no_star():
    assert summarise(rows([3.0], "steps"), ["steps"])["steps"] == {"mean": 3, "ci95": None}
    low, high = paired_differences(rows([0] * 5), rows([0] * 5), ["success"])["success"]["ci95"]
    assert (low, high) == pytest.approx((-0.396, 0.396), abs=1e-3)  # 1.96 × √(2/7) / √7
    before, after = rows([0] * 500 + [1] * 500), rows([0] * 496 + [1] * 504)
    assert paired_differences(before, after, ["success"])["success"]["ci95"][0] < 0  # p = 0.125


def test_a_single_file_is_called_by_its_name(maple, tmp_path, capsys):
    file = shutil.copy(maple["episodes"] / "val/content/maple.json.gz", tmp_path / "hard.json.gz")
    files = ["--scenes", str(maple["scenes"]), "--episodes", str(file), "--replays", "0"]
    main(["evaluate", "oracle", "--out", str(tmp_path / "out"), *files])
    result = Evaluation.read(tmp_path / "out")
    assert "60 episodes of hard.json.gz" in capsys.readouterr().out
    assert "of <b>hard.json.gz</b>" in (tmp_path / "out" / "report.html").read_text("utf-8")
    assert result.settings["split"] == result.episodes[0]["source"] == "hard.json.gz"
    table = compare(result, evaluate("oracle", **maple), metrics=["human_collision"])
    assert table.rows[2][3].startswith("+0.0%")  # the same people as in the folder's val
    assert table.note.startswith("60 episodes of hard.json.gz")


def test_every_output_lists_what_is_not_the_default(tmp_path, capsys):
    flags = ["--num-episodes", "2", "--replays", "0", "--success-distance", "2"]
    for name, more in (("wide", ["--hfov", "120"]), ("plain", [])):
        main(["evaluate", "oracle", "--out", str(tmp_path / name), *flags, *more])
    text = "sensors=[], hfov=120.0, success_distance=2.0."
    changed = {"sensors": [], "hfov": 120, "success_distance": 2}
    assert f"defaults of SocialObjectNav-v0: {text}" in capsys.readouterr().out
    assert text in (tmp_path / "wide" / "report.html").read_text("utf-8")
    about = json.loads((tmp_path / "wide" / "metrics.json").read_text())["evaluation"]
    assert about["changed_settings"] == changed
    assert Evaluation.read(tmp_path / "wide").episodes[0]["changed_settings"] == changed
    note = compare(tmp_path / "plain", tmp_path / "wide").note
    assert "for all: sensors=[], success_distance=2.0." in note
    assert note.endswith("wide: hfov=120.0.")
    assert "not for their methods" in note


def test_a_large_robot_collides_at_its_hull_and_every_collision_is_too_near():
    options = {"num_episodes": 60, "num_scenes": 6}
    usual, large = evaluate("oracle", **options), evaluate("oracle", robot_radius=0.45, **options)
    assert [usual.settings[name] for name in ("collision_distance", "personal_space")] == [0.3, 0.5]
    assert [large.settings[name] for name in ("collision_distance", "personal_space")] == [
        0.57,
        0.77,
    ]
    assert min(each["min_distance"] for each in large.episodes if each["success"]) >= 0.57
    given = evaluate("oracle", robot_radius=0.45, collision_distance=0.3, num_episodes=1).settings
    assert (given["collision_distance"], given["personal_space"]) == (0.3, 0.77)

    assert "intrusion" in HEADLINE
    assert "psc" not in HEADLINE
    assert all(each["intrusion"] == (each["min_distance"] < 0.5) for each in usual.episodes)
    assert usual.metrics["intrusion"]["mean"] > usual.metrics["human_collision"]["mean"] > 0


@pytest.mark.parametrize(
    ("sensors", "privileged"),
    [((), ()), (("depth",), ("risk",)), (("rgb", "semantic"), ("social_compass",))],
)
def test_a_replay_shows_only_what_the_agent_had(sensors, privileged, tmp_path, monkeypatch):
    shown, draw = set(), Viewer._draw_image
    monkeypatch.setattr(Viewer, "_draw_view", None)
    monkeypatch.setattr(
        Viewer, "_draw_image", lambda v, name, *x: shown.add(name) or draw(v, name, *x)
    )
    compass = Viewer._draw_compass
    monkeypatch.setattr(Viewer, "_draw_compass", lambda *x: shown.add("compass") or compass(*x))
    options = {"sensors": sensors, "privileged": privileged, "resolution": 8, "max_steps": 2}
    evaluate(lambda _: 2, out=tmp_path, num_episodes=1, **options)
    assert shown == {*sensors, *(["compass"] if "social_compass" in privileged else [])}


def test_the_replays_large_picture_is_the_agents_own():
    env = gym.make("ObjectNav-v0", sensors=["semantic"], resolution=4, render_mode="rgb_array")
    labels = env.reset(options={"episode": 0})[0]["semantic"][..., 0]
    picture = env.unwrapped.batch.viewer.draw_senses(0, ["semantic"])
    np.testing.assert_array_equal(picture[48::96, 48:384:96], PALETTE[labels])


def test_two_evaluations_cannot_share_a_folder(tmp_path):
    def act(_):
        with pytest.raises(FileExistsError, match="another evaluation is writing"):
            evaluate("random", out=tmp_path, num_episodes=2, replays=0)
        return 0

    evaluate(act, out=tmp_path, num_episodes=1, replays=0, sensors=())
    assert Evaluation.read(tmp_path).agent == "act"
    assert len([*tmp_path.iterdir()]) == 3


@pytest.mark.parametrize("encoding", ["latin-1", "ascii"])
def test_a_terminal_that_lacks_characters_gets_the_table(encoding, tmp_path):
    script = """
import sys
from socialnav_env.cli import main
for name in sys.argv[1:]:
    main(["evaluate", "forward", "--out", name, *"--num-episodes 1 --seeds 2 --replays 0".split()])
for style in ("terminal", "markdown", "latex"):
    main(["compare", *sys.argv[1:], "--format", style])
main(["evaluate", "--help"])
"""
    command = [sys.executable, "-c", script, tmp_path / "走", tmp_path / "b"]
    env = os.environ | {"PYTHONIOENCODING": encoding}
    done = subprocess.run(command, env=env, capture_output=True, encoding=encoding)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("against the first") == 3
    assert all(text in done.stdout for text in ("Soft SPL", "\\u8d70", "&#36208;", "--seeds"))
