"""Runs that are stopped, killed and resumed, alone and under `torchrun`."""

import csv
import errno
import gzip
import itertools
import os
import pty
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch

from socialnav_agents import run_folder
from socialnav_agents.ddppo import update
from socialnav_agents.run_config import RunConfig
from socialnav_agents.training import Training
from socialnav_env.cli import main

# Short episodes in houses that come and go, so that every part of the state matters.
SMALL = ["--num-envs", 4, "--max-steps", 25, "--open-scenes", 2, "--scene-steps", 300]
TRAIN = ["-m", "socialnav_env", "train"]


def train(method, folder, *arguments):
    main([str(each) for each in ("train", method, "--out", folder, *arguments)])


def steps_done(folder):
    return RunConfig.read(folder).steps_done if (folder / "config.json").exists() else 0


def logged_steps(folder):
    rows = csv.DictReader((folder / "progress.csv").read_text().splitlines())
    return [int(row["time/total_timesteps"]) for row in rows]


def wait_until(condition, *processes):
    deadline = time.monotonic() + 200
    while not condition():
        for process in processes:
            assert process.poll() is None, process.communicate()[0]
        assert time.monotonic() < deadline
        time.sleep(0.05)


def signal_at(monkeypatch, stops):
    """Signal this process in the middle of the rollouts that pass some counts of steps."""

    def on_step(training):
        if stops and training.model.num_timesteps >= min(stops):
            signal.raise_signal(stops.pop(min(stops)))
        return True

    monkeypatch.setattr(Training, "_on_step", on_step)


@pytest.mark.parametrize(
    ("method", "options"),
    [
        ("ye", []),  # overlapped updates, Muon, a tethered head and labels that span rollouts
        (
            "gru",
            ["--scale", "gpu", "--device", "cpu", "--resolution", 8, "--env", "SocialPointNav-v0"],
        ),
    ],
)
def test_a_resumed_run_ends_as_one_that_never_stopped(method, options, tmp_path, monkeypatch):
    whole, pieces, arguments = tmp_path / "whole", tmp_path / "pieces", [*SMALL, *options]
    train(method, whole, "--steps", 1500, *arguments)
    stops = {100: signal.SIGINT, 700: signal.SIGUSR1, 1300: signal.SIGTERM}
    signal_at(monkeypatch, dict(stops))
    # The first resume repeats the command, as a scheduler does; the others leave it to the folder.
    commands = [
        ["--steps", 1500, *arguments],
        ["--steps", 1500, *arguments, "--resume"],
        ["--resume"],
    ]
    for command, (steps, number) in zip(commands, stops.items(), strict=True):
        with pytest.raises(SystemExit) as stop:
            train(method, pieces, *command)
        assert stop.value.code == 128 + number
        assert steps <= steps_done(pieces) < steps + 128
    train(method, pieces, "--resume")

    assert (pieces / "policy.safetensors").read_bytes() == (
        whole / "policy.safetensors"
    ).read_bytes()
    ours, theirs = (run_folder.read_checkpoint(each)["optimiser"] for each in (pieces, whole))
    torch.testing.assert_close(ours["state"], theirs["state"], atol=0, rtol=0)
    assert logged_steps(pieces)[0] == 128
    assert logged_steps(pieces) == sorted(logged_steps(pieces))


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    train("gru", folder, "--steps", 128, *SMALL)
    return folder


@pytest.fixture
def run(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "run")


def test_a_finished_run_resumes_only_with_a_larger_budget(run):
    before = (run / "policy.safetensors").read_bytes()
    train("gru", run, "--resume")
    assert (run / "policy.safetensors").read_bytes() == before
    train("gru", run, "--resume", "--steps", 256)
    assert steps_done(run) == 256
    assert (run / "policy.safetensors").read_bytes() != before


@pytest.mark.parametrize(
    ("method", "arguments", "message"),
    [
        ("risk", [], "has method='gru', so it cannot resume with 'risk'"),
        ("gru", ["--seed", 3], "has seed=0"),
        ("gru", ["--num-people", 5], "has num_people=3"),
        ("gru", ["--num-envs", 5], "has n_envs=4"),
    ],
)
def test_resuming_with_other_settings_is_refused(run, method, arguments, message):
    with pytest.raises(SystemExit, match=message):
        train(method, run, "--resume", "--steps", 256, *arguments)
    assert steps_done(run) == 128


@pytest.mark.parametrize("damage", ["missing", "empty", "cut", "text", "newer", "code"])
def test_a_damaged_checkpoint_is_explained_and_nothing_is_overwritten(run, damage):
    path = run / "resume.pt"
    contents = {"empty": b"", "cut": path.read_bytes()[:5000], "text": b"hello"}
    if damage in contents:
        path.write_bytes(contents[damage])
    elif damage == "missing":
        path.unlink()
    else:
        torch.save({"format_version": 99} if damage == "newer" else {"run": print}, path)
    before = {file: file.read_bytes() for file in run.glob("*.*")}
    with pytest.raises(SystemExit, match=r"resume\.pt"):
        train("gru", run, "--resume", "--steps", 256)
    assert {file: file.read_bytes() for file in run.glob("*.*")} == before


def test_there_must_be_a_run_to_resume_and_nobody_else_in_it(run, tmp_path):
    with pytest.raises(SystemExit, match="not a run folder"):
        train("gru", tmp_path / "typo", "--resume")
    with run_folder.hold(run), pytest.raises(SystemExit, match="another process is training"):
        train("gru", run, "--resume", "--steps", 256)


KILLED_WHILE_SAVING = """
import os, signal, sys
from socialnav_env.cli import main

def die_with_half_written(descriptor):
    if (size := os.fstat(descriptor).st_size) > 100_000:
        os.ftruncate(descriptor, size // 2)
        os.kill(os.getpid(), signal.SIGKILL)

os.fsync = die_with_half_written
main(sys.argv[1:])
"""


def test_a_kill_during_a_save_leaves_the_last_checkpoint_usable(run, finished, tmp_path, python):
    process = python(
        "-c", KILLED_WHILE_SAVING, "train", "gru", "--out", run, "--resume", "--steps", 256
    )
    assert process.wait() == -signal.SIGKILL
    assert (run / ".resume.pt.draft").exists()
    spared = shutil.copytree(finished, tmp_path / "spared")
    for folder in (run, spared):
        train("gru", folder, "--resume", "--steps", 256)
    assert (run / "policy.safetensors").read_bytes() == (spared / "policy.safetensors").read_bytes()


def test_checkpoints_are_also_taken_by_the_clock(tmp_path, monkeypatch):
    saved = []
    monkeypatch.setattr("socialnav_agents.training.SECONDS_BETWEEN_CHECKPOINTS", 0)
    monkeypatch.setattr(run_folder, "write_checkpoint", lambda _, each: saved.append(each["steps"]))
    signal_at(monkeypatch, {150: signal.SIGTERM})
    with pytest.raises(SystemExit):
        train("gru", tmp_path, "--steps", 10**9, *SMALL)
    assert saved == [0, 64, 128, 192]


def test_a_nan_loss_ends_the_command_and_overwrites_nothing(run, monkeypatch):
    before = (run / "policy.safetensors").read_bytes()
    monkeypatch.setattr(update, "standardise", lambda advantages, _: advantages * torch.nan)
    with pytest.raises(SystemExit, match="became NaN or infinite"):
        train("gru", run, "--resume", "--steps", 1000)
    assert (run / "policy.safetensors").read_bytes() == before
    assert all(x.isfinite().all() for x in run_folder.read_checkpoint(run)["learner"].values())


def test_a_dropped_connection_saves_the_run(run):
    ours, theirs = pty.openpty()
    command = [sys.executable, *TRAIN, "gru", "--out", run, "--resume", "--steps", str(10**9)]
    with subprocess.Popen(
        command,
        stdout=theirs,
        stderr=theirs,
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),
    ) as process:
        try:
            os.close(theirs)
            while b"total_timesteps" not in os.read(ours, 2**16):
                pass
            os.close(ours)  # so that every later write fails
            process.send_signal(signal.SIGHUP)
            assert process.wait(100) == 128 + signal.SIGHUP
        finally:
            process.kill()
    assert steps_done(run) == run_folder.read_checkpoint(run)["steps"] > 128


def test_moved_scenes_carry_on_and_others_start_new_episodes(maple, tmp_path, capsys):
    files = ["--scenes", maple["scenes"], "--episodes", maple["episodes"], "--split", "val"]
    train("gru", tmp_path / "a", "--steps", 128, *SMALL, *files)
    a, b, c = tmp_path / "a", *(shutil.copytree(tmp_path / "a", tmp_path / name) for name in "bc")
    moved = shutil.copytree(maple["scenes"], tmp_path / "moved")
    train("gru", a, "--resume", "--steps", 256)
    train("gru", b, "--resume", "--steps", 256, "--scenes", moved)
    assert (a / "policy.safetensors").read_bytes() == (b / "policy.safetensors").read_bytes()
    assert "new episodes begin" not in capsys.readouterr().err

    text = gzip.decompress((maple["episodes"] / "val/content/maple.json.gz").read_bytes()).decode()
    (tmp_path / "other.json").write_text(text.replace("sofa", "couch"))
    with pytest.raises(SystemExit, match="need the same table of goals"):
        train("gru", c, "--resume", "--steps", 256, "--episodes", tmp_path / "other.json")


def test_a_run_resumes_in_other_scenes(run, maple, capsys):
    train("gru", run, "--resume", "--steps", 512, "--scenes", maple["scenes"])
    assert "new episodes begin" in capsys.readouterr().err
    assert all(abs(each["r"]) < 20 for each in run_folder.read_checkpoint(run)["episodes"])
    assert len(RunConfig.read(run).trained_on) == 2


def workers_of(launcher):
    children = Path(f"/proc/{launcher.pid}/task/{launcher.pid}/children").read_text()
    return [*map(int, children.split())]


def test_two_nodes_train_together_survive_a_killed_worker_and_resume(tmp_path, torchrun):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        meeting = ["--master-addr", "127.0.0.1", "--master-port", probe.getsockname()[1]]
    command = [*TRAIN, "gru", "--out", tmp_path, "--steps", 40_000, *SMALL[:4], "--open-scenes", 1]
    nodes = [torchrun("--nnodes", 2, "--node-rank", rank, *meeting, *command) for rank in range(2)]
    wait_until(lambda: steps_done(tmp_path), *nodes)
    os.kill(*workers_of(nodes[1]), signal.SIGKILL)
    output = nodes[0].communicate(timeout=100)[0]
    assert re.search("socialnav train: another worker has died.*--resume carries on", output)
    assert all(node.wait(100) for node in nodes)
    saved = run_folder.read_checkpoint(tmp_path)
    assert len(saved["workers"]) == 2

    # Three workers carry on, and all stop when one is told to.
    launcher = torchrun("--standalone", "--nproc-per-node", 3, *command, "--resume")
    events = len([*tmp_path.glob("events.*")])
    wait_until(lambda: len([*tmp_path.glob("events.*")]) > events, launcher)
    wait_until(lambda: max(logged_steps(tmp_path), default=0) > saved["steps"], launcher)
    os.kill(workers_of(launcher)[-1], signal.SIGUSR1)
    assert "Stopped early" in launcher.communicate(timeout=100)[0]
    later = run_folder.read_checkpoint(tmp_path)
    assert len(later["workers"]) == 3
    assert later["steps"] > saved["steps"]

    train("gru", tmp_path, "--resume", "--steps", later["steps"] + 64)
    assert steps_done(tmp_path) == later["steps"] + 64


@pytest.mark.parametrize("full_at", range(2, 11))
def test_a_disk_that_fills_at_any_write_loses_nothing(full_at, finished, tmp_path, monkeypatch):
    writes, usual = itertools.count(1), os.fsync

    def fsync(file):
        if next(writes) >= full_at:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        usual(file)

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        with pytest.raises(SystemExit, match=r"No space left on device: .*--resume carries on"):
            train("gru", tmp_path, "--steps", 128, *SMALL)
    train("gru", tmp_path, "--resume")
    assert steps_done(tmp_path) == 128
    for path in finished.rglob("*.safetensors"):
        assert (tmp_path / path.relative_to(finished)).read_bytes() == path.read_bytes()
