"""Every GPU figure beside its target, and a learning curve. `make gpu-check` runs this."""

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
from workload import MAPLE, random_actions

from socialnav_agents.training import build_model


def report(case: str, figure: float, target: int) -> None:
    print(f"{case}: {figure:,.0f} steps a second (target {target:,})", flush=True)


def time_simulator(device: str, num_envs: int, seconds: float, **scenes: Any) -> float:
    envs = gym.make_vec(ENV_ID, num_envs, resolution=64, device=device, **scenes)
    envs.reset(seed=0)
    rows = torch.as_tensor(random_actions(np.random.default_rng(0), (251, num_envs)), device=device)
    actions = itertools.cycle(rows)

    def steps() -> int:
        for _ in range(32):
            rewards = envs.step(next(actions))[1]
        torch.as_tensor(rewards, device=device).sum().item()  # waits for the card
        return 32 * num_envs

    return rate(steps, seconds)


def time_training(config: dict, seconds: float, compiled: bool) -> float:
    model = build_model(config)
    if compiled:
        torch.compiler.reset()  # or an earlier case's resolution makes this one's dynamic
        model.policy.features_extractor.images.compile()

    def rollout_and_update() -> int:
        model.learn(1, reset_num_timesteps=False)
        return model.n_steps * model.n_envs

    return rate(rollout_and_update, seconds)


def show_learning(device: str, minutes: float, num_envs: int | None, folder: Path) -> None:
    socialnav = [sys.executable, "-m", "socialnav_env"]
    options = ["--scale", "gpu", "--device", device, "--minutes", str(minutes), "--out", folder]
    options += ["--num-envs", str(num_envs)] if num_envs else []
    subprocess.run([*socialnav, "train", "gru", *options], check=True, stdout=subprocess.DEVNULL)
    rows = [*csv.DictReader((folder / "progress.csv").read_text().splitlines())]
    print("gru at gpu scale: seconds, steps, success in training")
    for row in rows[:: -max(1, len(rows) // 10)][::-1]:
        print(
            *(row.get(k) for k in ("time/time_elapsed", "time/total_timesteps", "rollout/success"))
        )
    print(f"On val after {minutes:g} minutes (target 80% within ten):", flush=True)
    subprocess.run(
        [*socialnav, "evaluate", folder, "--out", folder / "val", "--replays", "0"], check=True
    )


def main(
    device: str = "cuda", seconds: float = 5, minutes: float = 2, num_envs: int | None = None
) -> None:
    """Time the simulator and the trainer, then train briefly.

    Args:
        device: With cpu and a small --num-envs, this only shows that the script runs.
        seconds: The length of one timing.
        minutes: Of training. The target for success is set at 10.
        num_envs: In place of each case's own.
    """
    if device == "cuda" and not torch.cuda.is_available():
        sys.exit("PyTorch finds no GPU, so there is nothing to measure.")
    print(torch.cuda.get_device_name() if device == "cuda" else "CPU", "- targets are for an H100")
    start, width = time.monotonic(), num_envs or 4096
    report("Simulator, 64², generated houses", time_simulator(device, width, seconds), 600_000)
    with tempfile.TemporaryDirectory() as name:
        scan = {"scenes": write_split_maple(Path(name)), "episodes": MAPLE / "episodes"}
        speed = time_simulator(device, width, seconds, split="val", **scan)
        report(f"Simulator, 64², {SCAN_TRIANGLES:,} triangles", speed, 100_000)
        for method, scale, target in (("gru", "gpu", 100_000), ("proximity", "paper", 10_000)):
            for compiled in (False, True):
                config = config_of(method, scale, num_envs, device=device)
                case = f"Training, {method} at {scale} scale" + ", --compile" * compiled
                report(case, time_training(config, seconds, compiled), target)
        show_learning(device, minutes, num_envs, Path(name) / "run")
    print(f"Took {(time.monotonic() - start) / 60:.1f} minutes.")


if __name__ == "__main__":
    tyro.cli(main)
