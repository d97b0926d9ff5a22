"""One env's steps a second through an exported policy, on one thread, beside PyTorch's."""

import contextlib
import io
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
import torch

import socialnav_agents
from socialnav_env.cli import main
from socialnav_env.evaluation import OnnxPolicy, TextTable

STEPS, TURNS = 200, 15


def record_steps(policy: OnnxPolicy) -> list[dict[str, np.ndarray]]:
    """Batches of one observation, from random actions."""
    envs = gym.make_vec(policy.record.env, 1, num_scenes=1, **policy.record.settings)
    envs.reset(seed=0)
    envs.action_space.seed(0)
    steps = (envs.step(envs.action_space.sample())[0] for _ in range(STEPS))
    return [{name: each[name].copy() for name in policy.shapes} for each in steps]


def rate(step: Callable[[Any, Any], Any], state: Any, steps: list) -> float:
    """In the median turn. `step` gives the next state, from an observation and a state."""
    seconds = []
    for _ in range(TURNS):
        start = time.perf_counter()
        for observation in steps:
            state = step(observation, state)
        seconds.append(time.perf_counter() - start)
    return len(steps) / statistics.median(seconds)


def measure(run: str, file: Path) -> list[str]:
    main(["export", run, "--out", str(file)])
    policy = OnnxPolicy(file.read_bytes(), run, threads=1)
    model = socialnav_agents.load(run, device="cpu")
    steps, is_first = record_steps(policy), np.zeros(1, bool)
    rates = [
        rate(lambda *x: policy.step(*x, is_first)["next_state"], policy.initial_state(1), steps),
        rate(lambda *x: model.predict(*x, deterministic=True)[1], None, steps),
    ]
    return [f"{file.stat().st_size / 1e6:.1f}", *(f"{each:,.0f}" for each in rates)]


if __name__ == "__main__":
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
        lidar = f"{folder}/lidar"  # speed does not depend on how well it is trained
        main(["train", "gru", "--env", "SocialLidarNav-v0", "--steps", "1", "--out", lidar])
        runs = {
            "gru on SocialLidarNav-v0": lidar,
            "pretrained-gru": "pretrained-gru",
            "pretrained": "pretrained",
        }
        rows = [[name, *measure(run, Path(folder, f"{name}.onnx"))] for name, run in runs.items()]
    print(TextTable(["Policy", "MB", "onnxruntime", "PyTorch"], rows).markdown())
