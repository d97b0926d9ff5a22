"""An exported policy acts as its run does, with neither PyTorch nor SocialNav."""

import json
import runpy
import sys
from pathlib import Path
from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import onnx
import pytest
import safetensors.torch
import torch

from socialnav_agents import load, recurrence
from socialnav_agents.policies import columns, export_graph
from socialnav_agents.trained import TrainedAgent
from socialnav_env import evaluate
from socialnav_env.cli import main
from socialnav_env.evaluation import OnnxPolicy
from socialnav_env.evaluation.onnx_agent import OnnxAgent

ROOT = Path(__file__).parents[3]
NODE = ROOT / "examples" / "robot_node.py"
LIDAR = "SocialLidarNav-v0"
TRAINING = {
    "lidar": f"gru --env {LIDAR}",
    "beliefs": "ye --sensors rgb depth semantic --resolution 12 20 --action-sensor --use-proximity",
    "smt": "smt --resolution 16 16",
}
EPISODES = {"split": "train", "num_scenes": 1, "num_episodes": 6, "num_envs": 4, "max_steps": 60}
ROUNDING = 1e-4  # of float32, over an episode


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    """Gives a run and its file, by a name in `TRAINING` or a shipped run's."""
    folder = tmp_path_factory.mktemp("export")

    def find(name):
        run, file = str(folder / name) if name in TRAINING else name, folder / f"{name}.onnx"
        if not file.exists():
            if name in TRAINING:
                short = ["--steps", "1", "--num-envs", "4", "--num-scenes", "1"]
                main(["train", *TRAINING[name].split(), *short, "--out", run])
                strengthen_actor(Path(run, "policy.safetensors"))
            main(["export", run, "--out", str(file)])
        return run, file

    return find


def strengthen_actor(path):
    """A new actor's outputs are near 0, whatever it sees."""
    weights = safetensors.torch.load(path.read_bytes())
    weights["heads.actor.weight"].normal_(0, 0.1, generator=torch.Generator().manual_seed(0))
    safetensors.torch.save_file(weights, path)


@pytest.mark.parametrize("name", ["pretrained-gru", *TRAINING])
def test_it_gives_its_runs_actions_on_whole_episodes(exported, name):
    run, file = exported(name)
    model, policy = load(run, device="cpu"), OnnxPolicy(file.read_bytes(), name)
    envs = gym.make_vec(policy.record.env, 4, num_scenes=1, max_steps=25, **policy.record.settings)
    (seen, _), is_first, ended = envs.reset(seed=0), np.ones(4, bool), np.zeros(4, bool)
    memory, state = None, policy.initial_state(4)
    for _ in range(55):
        actions, memory = model.predict(seen, memory, is_first, deterministic=True)
        outputs = policy.step(seen, state, is_first)
        state = outputs["next_state"]
        np.testing.assert_allclose(outputs["action"], actions, atol=ROUNDING)
        np.testing.assert_allclose(state, memory[0], atol=ROUNDING)
        seen, _, terminated, truncated, _ = envs.step(actions)
        is_first, ended = ended, terminated | truncated


def test_a_forecast_agent_gives_its_actions_from_the_same_state(exported):
    """Apart, rounding could put a remembered point in the next sector."""
    model, policy = load("pretrained"), OnnxPolicy(exported("pretrained")[1].read_bytes(), "")
    assert "people_states" not in policy.shapes
    options = {"num_scenes": 1, "max_steps": 25, "autoreset_mode": "SameStep"}
    envs = gym.make_vec(policy.record.env, 4, **options, **policy.record.settings)
    (seen, _), is_first, state = envs.reset(seed=0), np.ones(4, bool), policy.initial_state(4)
    agree = []
    for _ in range(55):
        actions, (memory,) = model.predict(seen, (state,), is_first, deterministic=True)
        outputs = policy.step(seen, state, is_first)
        state = outputs["next_state"]
        agree += [
            *(outputs["action"] == actions) & np.isclose(state, memory, atol=0.01).all(axis=1)
        ]
        seen, _, terminated, truncated, _ = envs.step(actions)
        is_first = terminated | truncated
    assert np.mean(agree) > 0.95


class Compared(OnnxAgent):
    """Shows each turn to the run too. Apart, rounding could move a beam past an edge."""

    def __init__(self, run, file, deterministic):
        super().__init__(file, deterministic)
        self.run = TrainedAgent(run, deterministic)

    def prepare(self, env):
        super().prepare(env)
        self.run.prepare(env)

    def act(self, turn):
        actions = super().act(turn)
        np.testing.assert_allclose(actions, self.run.act(turn), atol=ROUNDING)
        return actions


@pytest.mark.parametrize("deterministic", [False, True])
@pytest.mark.parametrize("name", ["pretrained-gru", "lidar"])
def test_it_samples_as_its_run_does(exported, name, deterministic):
    assert len(evaluate(Compared(*exported(name), deterministic), **EPISODES).episodes) == 6


def test_it_has_its_runs_results(exported):
    of_run, of_file = (evaluate(each, **EPISODES) for each in exported("pretrained-gru"))
    assert of_file.overlap["training_scenes"] == 6
    for field in ("episodes", "env", "settings", "privileged", "overlap", "agent_caveats"):
        assert getattr(of_file, field) == getattr(of_run, field)


def test_evaluating_needs_no_pytorch(exported, python, tmp_path):
    script = (
        "import sys; from socialnav_env.cli import main; main()\n"
        "assert not {'torch', 'onnx', 'socialnav_agents'} & set(sys.modules)"
    )
    flags = "--num-episodes", 2, "--num-envs", 2, "--max-steps", 5, "--replays", 0
    process = python("-c", script, "evaluate", exported("lidar")[1], "--out", tmp_path, *flags)
    output = process.stdout.read()
    assert process.wait() == 0, output
    assert (tmp_path / "metrics.json").exists()


def test_the_file_describes_the_robot_and_not_the_machine(exported):
    run, file = exported("lidar")
    (entry,) = onnx.load(file).metadata_props
    metadata = json.loads(entry.value)
    assert (metadata["env"], metadata["axes"]) == (LIDAR, ["forward", "turn"])
    assert metadata["settings"]["step_duration"] == 0.1
    assert metadata["lidar_angles"][270] == pytest.approx(np.pi / 2)
    onnx.checker.check_model(file, full_check=True)
    assert not any(str(path).encode() in file.read_bytes() for path in (run, ROOT))


def laser_scan(ranges, **changes):
    fields = {"angle_min": 0.0, "angle_increment": np.radians(1), "range_min": 0.01}
    return SimpleNamespace(**fields | {"ranges": ranges, "range_max": 30.0} | changes)


def test_the_example_drives_as_the_run_does(exported):
    run, file = exported("lidar")
    example, model = runpy.run_path(NODE), load(run, device="cpu")
    driver, env = example["Driver"](file), gym.make(LIDAR, num_scenes=1, max_steps=60)
    origin, heading = np.array([3.0, -7.0]), 2.0  # of the start, in the odometry's frame

    def placed(points, position, yaw):
        rotated = (np.asarray(points) @ [1, 1j]) * np.exp(1j * yaw)
        return position + np.stack([rotated.real, rotated.imag], axis=-1)

    for seed in range(3):
        (seen, _), memory, ended = env.reset(seed=seed), None, False
        distance, bearing = seen["pointgoal_with_gps_compass"]
        driver.reset([*origin, heading], placed([distance, 0], origin, heading + bearing))
        while not ended:
            position = placed(seen["gps"] * [1, -1], origin, heading)
            yaw = np.angle(np.exp(1j * (heading + seen["compass"][0])))
            ranges = np.roll(np.where(seen["lidar"] < 10, seen["lidar"], np.inf), 180)
            forward, turn = seen["velocity"]
            twist = SimpleNamespace(
                linear=SimpleNamespace(x=forward), angular=SimpleNamespace(z=turn)
            )
            waypoints = placed(seen["waypoints"], position, yaw)
            command = driver.step(laser_scan(ranges), [*position, yaw], twist, waypoints)
            action = np.divide(command, [1 if command[0] > 0 else 0.3, 2])
            expected, memory = model.predict(seen, memory, deterministic=True)
            np.testing.assert_allclose(action, expected, atol=ROUNDING)
            seen, _, terminated, truncated, _ = env.step(action.astype(np.float32))
            ended = terminated or truncated
    source = NODE.read_text("utf-8")
    assert len(source.splitlines()) < 60
    assert "import torch" not in source
    assert "socialnav_" not in source


def test_the_example_reads_any_laser_scan(exported):
    beams = runpy.run_path(NODE)["Driver"](exported("lidar")[1]).beams
    special = beams(laser_scan([np.nan, np.inf, -np.inf, 0.0, 20.0, 40.0, 3.0]))
    assert special[180:188].tolist() == [10, 10, 0.01, 10, 10, 10, 3, 10]
    for sign in (1, -1):  # half a circle, in quarters of a degree, either way round
        angles = sign * np.radians(np.arange(-360, 361) / 4)
        scan = laser_scan(5 + angles, angle_min=angles[0], angle_increment=angles[1] - angles[0])
        ours = np.radians(np.arange(-180, 180))
        np.testing.assert_allclose(beams(scan), np.where(abs(ours) < 1.58, 5 + ours, 10))


def test_the_plain_paths_agree_with_the_fast_ones(monkeypatch):
    torch.manual_seed(0)
    gru = recurrence.Recurrence(5, 7, count=3, layers=2)
    rows = [torch.rand(2, 3, width) for width in range(1, 130)]
    inputs = torch.randn(6, 4, 5), torch.randn(4, gru.state_size), torch.rand(6, 4) < 0.3
    fast = [*gru(*inputs), *map(columns._pool_columns, rows)]
    monkeypatch.setattr(torch.compiler, "is_exporting", lambda: True)
    torch.testing.assert_close([*gru(*inputs), *map(columns._pool_columns, rows)], fast)


def test_other_files_are_refused(exported, tmp_path):
    data, path = exported("lidar")[1].read_bytes(), tmp_path / "other.onnx"

    def with_metadata(**entries):
        onnx.helper.set_model_props(model := onnx.load_from_string(data), entries)
        return model.SerializeToString()

    for content, message in [
        (b"", "is damaged"),
        (data[: len(data) // 2], "is damaged"),
        (with_metadata(), "did not write"),
        (with_metadata(socialnav='{"format_version": 2}'), "format_version 2"),
        (with_metadata(socialnav='{"format_version": 1}'), "damaged metadata"),
    ]:
        path.write_bytes(content)
        with pytest.raises(ValueError, match=f"other.onnx .*{message}"):
            evaluate(path)
    with pytest.raises(FileNotFoundError, match=r"absent\.onnx"):
        evaluate(tmp_path / "absent.onnx")
    with pytest.raises(ValueError, match="trained with 360"):
        evaluate(exported("lidar")[1], lidar_beams=90)


def test_a_missing_extra_is_named(exported, tmp_path, monkeypatch):
    _, file = exported("lidar")
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(SystemExit, match=r"socialnav-env\[onnx\]"):
        main(["evaluate", str(file), "--out", str(tmp_path)])
    with pytest.raises(SystemExit, match=r"socialnav-agents\[onnx\]"):
        main(["export", "pretrained-gru", "--out", str(tmp_path / "new.onnx")])


def test_a_refused_export_writes_nothing(exported, tmp_path, monkeypatch):
    (run, file), new = exported("lidar"), tmp_path / "new" / "policy.onnx"
    forward = export_graph.ExportGraph.forward

    def unconvertible(graph, observations, state, is_first):
        outputs = forward(graph, observations, state, is_first)
        return outputs | {"mean": torch.special.ndtri(outputs["mean"].sigmoid())}

    monkeypatch.setattr(export_graph.ExportGraph, "forward", unconvertible)
    for words, message in [
        ([run, "--out", file], "never overwritten"),
        ([run, "--out", tmp_path / "policy.pt"], r"ends in \.onnx"),
        ([tmp_path, "--out", new], "not a run folder"),
        ([run, "--out", new, "--checkpoint", 7], "checkpoint=7"),
        ([run, "--out", new], "cannot convert .*ndtri"),
    ]:
        with pytest.raises(SystemExit, match=message):
            main(["export", *map(str, words)])
    monkeypatch.setattr(export_graph.ExportGraph, "forward", forward)
    monkeypatch.setattr(recurrence, "_plain_gru", lambda gates, *_: gates.chunk(3, dim=3)[0])
    with pytest.raises(SystemExit, match="gives another action"):
        main(["export", run, "--out", str(new)])
    assert not [*tmp_path.iterdir()]
