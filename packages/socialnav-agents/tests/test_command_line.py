"""`socialnav train`, and evaluating what it leaves."""

import csv
import gzip
import json
import shutil
import sys

import numpy as np
import pytest
import safetensors.torch
import torch
from buildings import box, room, write_obj
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from socialnav_agents.methods import METHODS, find_recipe
from socialnav_agents.trained import TrainedAgent
from socialnav_env import REWARD_TERMS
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


def test_the_best_checkpoint_is_chosen_by_spl_on_val(run, maple, tmp_path):
    run = shutil.copytree(run, tmp_path / "run")
    paths = sorted((run / "checkpoints").iterdir())
    steps, weights = [int(path.stem) for path in paths], safetensors.torch.load_file(paths[1])
    weights["heads.actor.bias"][0] = 20  # stopping at once pays, with so wide a goal
    safetensors.torch.save_file(weights, paths[1])
    arguments = {"max_steps": 10, "success_distance": 3, "seeds": 2, **maple}
    each = [evaluate(run, checkpoint=step, **arguments).metrics["spl"]["mean"] for step in steps]
    best = evaluate(run, checkpoint="best", out=tmp_path, replays=0, **arguments)
    assert best.checkpoint == steps[1] != steps[-1]
    assert best.selection == pytest.approx(dict(zip(steps, each, strict=True)))
    assert best.metrics["spl"]["mean"] == max(each)
    assert 'id="curves"' in (tmp_path / "report.html").read_text("utf-8")
    with pytest.raises(ValueError, match=f"give best, or one of {steps[0]}, "):
        evaluate(run, checkpoint=5)


def test_sampling_is_keyed_by_episode(run, maple):
    def actions(deterministic=False, **options):
        result = evaluate(
            TrainedAgent(run, deterministic), max_steps=10, num_people=0, **maple, **options
        )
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
    result = evaluate(TrainedAgent(run), num_scenes=1, max_steps=2)  # with more goals than maple
    assert result.caveats[0].startswith("Training never drew these goals: ")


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
        (["lstm2"], "'lstm2'.*give forecast, gru"),
        (["gru", "--scale", "huge"], "'huge'.*give laptop"),
        (["gru", "--steps", 1, "--minutes", 1], "not both"),
        (["gru", "--minutes", "nan"], "--minutes nan"),
        (["gru", "--seed", -1], "--seed -1"),
        (["gru", "--sensors", "sonar"], "sensors=.*sonar"),
        (["risk", "--no-proximity-sensors"], "risk needs the sensor 'risk'"),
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
    assert (result.env, result.settings["sensors"]) == ("PointNav-v0", tuple(sensors))


@pytest.mark.parametrize(
    ("method", "tasks"),
    [
        ("no_proximity", []),
        ("risk", ["risk"]),
        ("compass", ["compass"]),
        ("proximity", ["risk", "compass"]),
        ("ye", ["adp", "coverage"]),
    ],
)
def test_each_method_logs_its_terms_by_name_and_needs_no_privilege(
    method, tasks, maple, tmp_path, capsys
):
    socialnav("train", method, "--out", tmp_path, "--steps", 256, "--max-steps", 5, *flags(maple))
    tasks = ["cpca4", "cpca32", "gid", "pbl", *tasks]
    names = {f"{kind}/{task}" for kind in ("auxiliary", "attention") for task in tasks}
    columns = next(csv.reader((tmp_path / "progress.csv").read_text().splitlines()))
    assert {name for name in columns if name.startswith(("auxiliary", "attention"))} == names
    names |= {f"rollout/reward_{term}" for term in REWARD_TERMS}
    names |= {
        f"train/{name}" for name in ("policy_loss", "value_loss", "entropy", "attention_entropy")
    }
    assert names <= set(columns)
    assert names <= set(EventAccumulator(str(tmp_path)).Reload().Tags()["scalars"])
    console = capsys.readouterr().out
    assert all(f" {name.split('/')[1]} " in console for name in names)

    result = evaluate(TrainedAgent(tmp_path), num_episodes=2, max_steps=3, **maple)
    assert (result.privileged, result.settings["proximity_sensors"]) == ([], False)


def test_a_run_that_is_fed_privileged_sensors_says_so(maple, tmp_path):
    options = ["--steps", 1024, "--use-proximity", "--compass-sectors", 4, *flags(maple)]
    socialnav("train", "compass", "--out", tmp_path, *options)
    result = evaluate(TrainedAgent(tmp_path), num_episodes=1, max_steps=3, **maple)
    assert (result.privileged, result.settings["compass_sectors"]) == (
        ["risk", "social_compass"],
        4,
    )


def test_paper_scale_is_table_5_1_and_trains(tmp_path):
    options = ["--scale", "paper", "--device", "cpu", "--env", "ObjectNav-v0", "--resolution", 16]
    socialnav("train", "no_proximity", "--out", tmp_path, "--steps", 1, *options)
    config = json.loads((tmp_path / "config.json").read_text())
    table = {"clip_range": 0.2, "aux_coef": 2, "n_epochs": 4, "gamma": 0.99, "n_minibatches": 1}
    assert config["algorithm"].items() >= (table | {"n_steps": 128}).items()
    assert (config["learning_rate"], config["anneals"], config["steps_done"]) == (
        2.5e-4,
        False,
        128,
    )
    assert config["env_arguments"]["exploration_reward"] == 0.25
    assert find_recipe("proximity", "paper", {}).env_arguments["resolution"] == (256, 256)


def test_weights_and_biases_gets_the_figures(maple, tmp_path, monkeypatch):
    wandb = pytest.importorskip("wandb")
    for name, value in {"MODE": "offline", "ERROR_REPORTING": "false", "SILENT": "true"}.items():
        monkeypatch.setenv(f"WANDB_{name}", value)
    socialnav("train", "risk", "--out", tmp_path, "--steps", 64, "--wandb", "test", *flags(maple))
    wandb.teardown()
    record = next(tmp_path.glob("wandb/offline-run-*/*.wandb")).read_bytes()
    assert all(name in record for name in (b"auxiliary/risk", b"attention/gid", b"train/entropy"))


def test_a_missing_extra_is_named_before_the_run_starts(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "wandb", None)
    with pytest.raises(SystemExit, match=r"pip install 'socialnav-agents\[wandb\]'"):
        socialnav("train", "gru", "--out", tmp_path / "run", "--wandb", "test")
    assert not (tmp_path / "run").exists()


@pytest.mark.skipif(torch.cuda.is_available(), reason="this machine has a GPU")
def test_asking_for_cuda_without_it_says_what_to_install(tmp_path):
    with pytest.raises(SystemExit, match=r"CUDA build of PyTorch.*--device cpu"):
        socialnav("train", "gru", "--out", tmp_path, "--device", "cuda")


def test_running_out_of_gpu_memory_says_what_to_lower(tmp_path, maple, monkeypatch):
    def run_out(*_):
        raise torch.OutOfMemoryError

    monkeypatch.setattr("socialnav_agents.ddppo.update._losses", run_out)
    with pytest.raises(SystemExit, match=r"too little memory.*lower --num-envs"):
        socialnav("train", "gru", "--out", tmp_path, "--steps", 16, *flags(maple))


def test_the_pretrained_agent_works_as_it_comes_and_with_lost_pixels(tmp_path):
    flags = "--num-episodes", 100, "--sample", "first", "--replays", 0, "--depth-dropout", 0.02
    socialnav("evaluate", "pretrained-gru", "--out", tmp_path, *flags)
    metrics = json.loads((tmp_path / "metrics.json").read_text())
    assert metrics["success"]["mean"] > 0.5
    assert (metrics["evaluation"]["agent"], metrics["evaluation"]["privileged"]) == (
        "pretrained-gru",
        [],
    )


def test_the_pretrained_agent_goes_to_points_without_labels(tmp_path):
    wall = box((-0.1, 0, -3), (0.1, 2.5, 1.5))
    scene = write_obj(tmp_path / "flat.obj", np.concatenate([room(8, 6), wall]))
    result = evaluate("pretrained", "PointNav-v0", scenes=scene, num_episodes=20, max_steps=100)
    assert (result.agent, result.semantic) == ("pretrained-pointnav", "none")
    assert result.metrics["success"]["mean"] > 0.5
    with pytest.raises(FileNotFoundError, match="give --env SocialPointNav-v0"):
        evaluate("pretrained", scenes=scene)


def test_a_run_can_start_from_anothers_weights(tmp_path):
    socialnav("train", "gru", "--out", tmp_path / "a", "--init", "pretrained", "--steps", 16)
    assert len(json.loads((tmp_path / "a" / "config.json").read_text())["goals_seen"]) == 21
    assert evaluate(tmp_path / "a", num_episodes=30, max_steps=100).metrics["success"]["mean"] > 0.3
    assert json.loads((tmp_path / "a" / "config.json").read_text())["init"] == "pretrained"
    socialnav("train", "gru", "--out", tmp_path / "a", "--init", "pretrained", "--resume")
    with pytest.raises(SystemExit, match=r"needs a run with method='risk'; .* has 'gru'"):
        socialnav("train", "risk", "--out", tmp_path / "b", "--init", tmp_path / "a")
    assert not (tmp_path / "b").exists()


@pytest.mark.parametrize("method", METHODS)
def test_each_method_trains_with_nobody_there(method, maple, tmp_path):
    scenes = [] if method == "waypoint_sac" else flags(maple)  # whose episodes have no points
    socialnav("train", method, "--out", tmp_path, "--steps", 32, "--num-people", 0, *scenes)
    weights = safetensors.torch.load_file(tmp_path / "policy.safetensors")
    assert all(values.isfinite().all() for values in weights.values())
