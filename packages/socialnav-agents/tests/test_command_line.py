"""`socialnav train`, and evaluating what it leaves."""

import csv
import gzip
import json
import shutil
import signal
import subprocess
import sys
import time

import pytest

from socialnav_agents.trained import TrainedAgent
from socialnav_env.cli import main
from socialnav_env.evaluation import evaluate


def socialnav(*arguments):
    main([str(argument) for argument in arguments])


def flags(arguments):
    return [part for name, value in arguments.items() for part in (f"--{name}", value)]


@pytest.fixture(scope="module")
def run(tmp_path_factory, maple):
    folder = tmp_path_factory.mktemp("runs") / "maple"
    socialnav("train", "gru", "--out", folder, "--steps", 12_000, "--max-steps", 20, *flags(maple))
    return folder


@pytest.fixture
def edit_episodes(maple, tmp_path):
    def edit(change):
        path = maple["episodes"] / "val" / "content" / "maple.json.gz"
        (tmp_path / "edited.json").write_text(change(gzip.decompress(path.read_bytes()).decode()))
        return maple | {"episodes": tmp_path / "edited.json"}

    return edit


def test_a_run_folder(run):
    config = json.loads((run / "config.json").read_text())
    assert (config["method"], config["scale"], config["steps_done"]) == ("gru", "laptop", 12_288)
    assert config["env_arguments"]["exploration_reward"] == 0
    assert (run / "policy.safetensors").read_bytes() == max(
        (run / "checkpoints").iterdir()
    ).read_bytes()
    assert next(run.glob("events.out.tfevents.*")).stat().st_size > 100
    last = list(csv.DictReader((run / "progress.csv").read_text().splitlines()))[-1]
    assert last["time/total_timesteps"] == "12288"
    assert {"rollout/success", "rollout/reward_progress", "train/value_loss"} <= set(last)


def test_a_run_is_evaluated_on_maple_with_its_own_sensors(run, maple, tmp_path):
    socialnav("evaluate", run, "--out", tmp_path, "--max-steps", 20, "--replays", 1, *flags(maple))
    about = json.loads((tmp_path / "metrics.json").read_text())["evaluation"]
    assert (about["episodes"], about["semantic"], about["privileged"]) == (60, "true", [])
    assert about["settings"]["resolution"] == [24, 32]
    assert about["settings"]["exploration_reward"] == 0.25
    assert (tmp_path / "video.mp4").is_file()


def test_sampling_is_keyed_by_episode(run, maple):
    def actions(deterministic=False, **options):
        result = evaluate(TrainedAgent(run, deterministic), max_steps=10, **maple, **options)
        return [episode["actions"] for episode in result.episodes]

    assert actions(num_envs=7) == actions(num_envs=64) != actions(seed=1)
    assert actions(True) == actions(True, seed=1)


def test_goals_are_matched_by_name(run, maple, edit_episodes):
    swapped = edit_episodes(
        lambda text: text.replace('"chair": 0', '"chair": 5').replace('"sofa": 5', '"sofa": 0')
    )
    results = [evaluate(TrainedAgent(run), max_steps=10, **files) for files in (maple, swapped)]
    assert results[0].episodes == results[1].episodes
    with pytest.raises(ValueError, match=r"never saw the goal 'couch'; it knows .*sofa"):
        evaluate(TrainedAgent(run), **edit_episodes(lambda text: text.replace("sofa", "couch")))
    with pytest.raises(ValueError, match="never saw the goal"):
        evaluate(TrainedAgent(run))  # generated houses ask for more than maple has


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--resolution", 64], r"resolution=\(64, 64\).*trained with \(24, 32\)"),
        (["--turn-angle", 10], "turn_angle=10.0.*trained with 30"),
        (["--env", "PointNav-v0"], "evaluate it on SocialObjectNav-v0 or ObjectNav-v0"),
    ],
)
def test_an_env_that_the_run_cannot_play_is_refused(run, tmp_path, arguments, message):
    with pytest.raises(SystemExit, match=message):
        socialnav("evaluate", run, "--out", tmp_path, *arguments)


@pytest.mark.parametrize("name", ["config.json", "policy.safetensors"])
@pytest.mark.parametrize("content", [None, b"", b"{}", b'{"format_version": 1}'])
def test_a_damaged_run_is_explained(run, tmp_path, name, content):
    damaged = shutil.copytree(run, tmp_path / "run")
    (damaged / name).unlink() if content is None else (damaged / name).write_bytes(content)
    with pytest.raises(SystemExit, match=name):
        socialnav("evaluate", damaged, "--out", tmp_path / "out")


def test_a_run_is_never_overwritten(run):
    before = (run / "policy.safetensors").read_bytes()
    with pytest.raises(SystemExit, match="never overwritten"):
        socialnav("train", "gru", "--out", run, "--steps", 1)
    assert (run / "policy.safetensors").read_bytes() == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["lstm2"], "'lstm2'.*give gru"),
        (["gru", "--scale", "huge"], "'huge'.*give laptop"),
        (["gru", "--steps", 1, "--minutes", 1], "not both"),
        (["gru", "--minutes", "nan"], "--minutes nan"),
        (["gru", "--seed", -1], "--seed -1"),
        (["gru", "--sensors", "lidar"], "sensors=.*lidar"),
        (["gru", "--scenes", "nowhere"], "nowhere"),
    ],
)
def test_bad_input_leaves_no_folder(tmp_path, arguments, message):
    with pytest.raises(SystemExit, match=message):
        socialnav("train", *arguments, "--out", tmp_path / "run")
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("sensors", [[], ["rgb"]])
def test_pointnav_trains_for_minutes_with_other_sensors(tmp_path, sensors):
    options = ["--env", "PointNav-v0", "--open-scenes", 1, "--resolution", 8, "--sensors", *sensors]
    socialnav("train", "gru", "--out", tmp_path, "--minutes", 0.02, *options)
    result = evaluate(TrainedAgent(tmp_path), num_episodes=3, max_steps=5)
    assert (result.env_id, result.settings.sensors) == ("PointNav-v0", tuple(sensors))


def test_a_terminated_run_keeps_its_policy(tmp_path, maple):
    command = [
        sys.executable,
        "-m",
        "socialnav_env",
        "train",
        "gru",
        "--out",
        tmp_path,
        *flags(maple),
    ]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        log = tmp_path / "progress.csv"
        while process.poll() is None and not (log.exists() and log.stat().st_size):
            time.sleep(0.2)
        process.send_signal(signal.SIGTERM)
        assert "Stopped early" in process.communicate()[1]
    assert len(evaluate(TrainedAgent(tmp_path), max_steps=2, **maple).episodes) == 60
