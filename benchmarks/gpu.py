"""Every GPU figure beside its target, and a learning curve. `make gpu-check` runs this."""

import contextlib
import csv
import itertools
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
import torch
import tyro
from big_scenes import SCAN_TRIANGLES, write_split_maple
from learner import config_of
from speed import ENV_ID, rate
from terms import FOUR
from workload import MAPLE, random_actions

from socialnav_agents.perception.segmenter import RedNetSegmenter
from socialnav_agents.run_config import RunConfig
from socialnav_agents.training import build_model, compile_images
from socialnav_env import PredictedLabels

WARM_UP_STEPS = 200  # by which episodes are ending at their steady rate
# Each changes the first: 4,096 envs at 64², with three cameras and three people.
SIMULATORS: dict[str, dict[str, Any]] = {
    "generated houses": {"target": 600_000},
    f"{SCAN_TRIANGLES:,} triangles": {"target": 100_000, "is_scan": True},
    "same-step autoreset": {"autoreset_mode": "SameStep"},
    "PointNav": {"id": "SocialPointNav-v0"},
    "32 people": {"num_people": 32},
    "four terms": {"terms": FOUR},
    "256 envs": {"num_envs": 256},
    "256², 1,024 envs": {"resolution": 256, "num_envs": 1024},
    "predicted labels, 48 × 64": {"resolution": (48, 64), "predicts": True},
    "no cameras": {"sensors": ()},
    "no cameras, 65,536 envs": {"sensors": (), "num_envs": 65_536},
}
TRAINERS = ("gru", "gpu", 100_000), ("proximity", "paper", 10_000)


def report(case: str, figure: float, target: int | None) -> None:
    aim = f" (target {target:,})" if target else ""
    print(f"{case}: {figure:,.0f} steps a second{aim}", flush=True)


def time_simulator(seconds: float, predicts: bool = False, **arguments: Any) -> float:
    """Through `step`, so with the copies that users keep, resets and scenes that rotate in."""
    envs, device = gym.make_vec(**arguments), arguments["device"]
    envs = PredictedLabels(envs, RedNetSegmenter()) if predicts else envs
    rows = random_actions(np.random.default_rng(0), (251, envs.num_envs))
    actions = itertools.cycle(torch.as_tensor(rows, device=device))

    def steps(count: int = 32) -> int:
        for _ in range(count):
            rewards = envs.step(next(actions))[1]
        np.asarray(rewards)  # waits for the GPU
        return count * envs.num_envs

    with contextlib.closing(envs):
        envs.reset(seed=0)
        steps(1 if predicts else WARM_UP_STEPS)
        return rate(steps, seconds)


def time_simulators(device: str, seconds: float, num_envs: int | None, folder: Path) -> None:
    for name, changes in SIMULATORS.items():
        arguments = {"id": ENV_ID, "num_envs": 4096, "resolution": 64, "device": device} | changes
        target, arguments["num_envs"] = (
            arguments.pop("target", 0),
            num_envs or arguments["num_envs"],
        )
        if arguments.pop("is_scan", False):
            arguments |= {"scenes": write_split_maple(folder), "episodes": MAPLE / "episodes"}
            arguments["split"] = "val"
        report(f"Simulator, {name}", time_simulator(seconds, **arguments), target)


def time_training(config: RunConfig, seconds: float, compiled: bool) -> float:
    model = build_model(config)
    if compiled:
        compile_images(model)

    def rollout_and_update() -> int:
        model.learn(1, reset_num_timesteps=False)
        return model.n_steps * model.n_envs

    with contextlib.closing(model.env):
        rollout_and_update()  # graphs are captured in the second, which `rate` does not time
        return rate(rollout_and_update, seconds)


def show_learning(device: str, minutes: float, num_envs: int | None, folder: Path) -> None:
    socialnav = [sys.executable, "-m", "socialnav_env"]
    options = ["--scale", "gpu", "--device", device, "--minutes", str(minutes), "--out", folder]
    options += ["--num-envs", str(num_envs)] if num_envs else []
    start = time.monotonic()
    subprocess.run([*socialnav, "train", "gru", *options], check=True, stdout=subprocess.DEVNULL)
    rows = [*csv.DictReader((folder / "progress.csv").read_text().splitlines())]
    print("gru at gpu scale: seconds, steps, success in training")
    for row in rows[:: -max(1, len(rows) // 10)][::-1]:
        print(
            *(row.get(k) for k in ("time/time_elapsed", "time/total_timesteps", "rollout/success"))
        )
    print(f"The command took {time.monotonic() - start:.0f} s. Its target is `make demo`'s score:")
    options = ["--split", "test", "--device", device, "--out", folder / "test", "--replays", "0"]
    sys.stdout.flush()
    subprocess.run([*socialnav, "evaluate", folder, *options], check=True)


def main(
    device: str = "cuda", seconds: float = 3, minutes: float = 1, num_envs: int | None = None
) -> None:
    """Time the simulator and the trainer, then train briefly.

    Args:
        device: With cpu and a small --num-envs, this only shows that the script runs.
        seconds: The length of one timing.
        minutes: Of training.
        num_envs: In place of each case's own.
    """
    if device != "cpu" and not torch.cuda.is_available():
        sys.exit("PyTorch finds no GPU, so there is nothing to measure.")
    print("CPU" if device == "cpu" else torch.cuda.get_device_name(device), "- targets: an H100's")
    start = time.monotonic()
    with tempfile.TemporaryDirectory() as name:
        time_simulators(device, seconds, num_envs, Path(name))
        for (method, scale, target), compiled in itertools.product(TRAINERS, (True, False)):
            config = config_of(method, scale, num_envs, device=device)
            case = f"Training, {method} at {scale} scale, {'' if compiled else 'not '}compiled"
            report(case, time_training(config, seconds, compiled), target)
            torch.cuda.empty_cache()
        show_learning(device, minutes, num_envs, Path(name) / "run")
    print(f"Took {(time.monotonic() - start) / 60:.1f} minutes.")


if __name__ == "__main__":
    tyro.cli(main)
