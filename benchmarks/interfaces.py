"""Every feature through every interface that users call, at sizes other than the headline's."""

import socialnav_agents  # noqa: F401  # isort: skip  (before PyTorch, as in a command)

import contextlib
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal
from unittest import mock

import gymnasium as gym
import numpy as np
import torch
import tyro
from env_cases import ENV_CASES, EXAMPLES, USUAL, sample_cases
from learner import config_of
from lidar_peer import random_commands
from speed import rate
from workload import random_actions

from socialnav_agents import RedNetSegmenter, make_vec_env
from socialnav_agents.methods import METHODS
from socialnav_agents.training import build_model
from socialnav_env import PredictedLabels
from socialnav_env.evaluation.tables import TextTable

AGENT = EXAMPLES / "function_agent.py"
COMMANDS = (
    "--help",
    "evaluate oracle --out oracle",
    "evaluate oracle --out seeds --replays 0 --seeds 4",
    "evaluate oracle --out scenarios --split scenarios",
    "evaluate social-oracle --out social",
    "evaluate frontier --out frontier",
    "evaluate pretrained --out forecast",
    "evaluate pretrained-lidar --out lidar",
    "evaluate mppi --env SocialLidarNav-v0 --out mppi",
    "export pretrained-lidar --out lidar.onnx",
    "evaluate lidar.onnx --out exported",
    "evaluate pretrained-gru --out true",
    "evaluate pretrained-gru --out predicted --segmenter pretrained",
    "evaluate FUNCTION --out function --resolution 64",
    "evaluate FUNCTION --out functions --resolution 64 --num-envs 64",
    "compare oracle social frontier",
    "compare a=oracle,social b=frontier --out page",
    "train gru --out run --steps 4096",
    "scenes export --out data",
    "scenes check data/scene_datasets --episodes data/datasets/objectnav --deep",
    "scenes show test-0007 --out house.png",
    "episodes generate --scenes data/scene_datasets --out episodes",
    "episodes subset --out small",
    "segment collect --out frames --frames 4000",
    "segment train --frames frames --out network --epochs 1",
    "segment evaluate pretrained --out scores",
)


@contextlib.contextmanager
def _empty_cache() -> Iterator[None]:
    """Kernels stay where they were found on import."""
    with (
        tempfile.TemporaryDirectory() as folder,
        mock.patch.dict(os.environ, SOCIALNAV_CACHE=folder),
    ):
        yield


def time_env(interface: str, case: dict[str, Any], seconds: float) -> float:
    arguments = USUAL | case
    with contextlib.nullcontext() if arguments.pop("is_cached", True) else _empty_cache():
        return _time_steps(interface, arguments, seconds)


def _time_steps(interface: str, arguments: dict[str, Any], seconds: float) -> float:
    rng = np.random.default_rng(0)
    env_id, count = arguments.pop("id"), arguments.pop("num_envs")
    skipped = arguments.pop("skipped_steps", 0)
    segmenter = RedNetSegmenter() if arguments.pop("predicts", False) else None
    if interface == "single":
        env, count = gym.make(env_id, **arguments), 1
    elif interface == "vector":
        env = gym.make_vec(env_id, count, **arguments)
        env = PredictedLabels(env, segmenter) if segmenter else env
    else:
        env = make_vec_env(env_id, count, 0, segmenter, **arguments)
    env.reset() if interface == "sb3" else env.reset(seed=0)
    shape = max(1000 // count, 1) * 64, count
    is_continuous = bool(getattr(env, "single_action_space", env.action_space).shape)
    actions = (random_commands if is_continuous else random_actions)(rng, shape)

    def step() -> int:
        if interface != "single":
            env.step(actions[rng.integers(len(actions))])
        elif any(env.step(actions[rng.integers(len(actions)), 0])[2:4]):
            env.reset()
        if "render_mode" in arguments:
            env.get_images() if interface == "sb3" else env.render()
        return count

    for _ in range(skipped // count):
        step()
    with contextlib.closing(env):
        return rate(step, seconds)


def time_envs(seconds: float, only: str) -> Iterator[list[str]]:
    samples = os.environ.get("SOCIALNAV_SAMPLES")
    for label, case in (ENV_CASES | (sample_cases(Path(samples)) if samples else {})).items():
        if only in label:
            has_single = set(case) != {"num_envs"} and not {"predicts", "skipped_steps"} & {*case}
            cells = [f"{time_env('single', case, seconds):,.0f}" if has_single else ""]
            yield [
                label,
                *cells,
                *(f"{time_env(x, case, seconds):,.0f}" for x in ("vector", "sb3")),
            ]


def time_policies(seconds: float, only: str) -> Iterator[list[str]]:
    threads = torch.get_num_threads()
    for method in (name for name in METHODS if only in name):
        acting = [
            _time_acting(build_model(config_of(method, "laptop", n)), seconds) for n in (1, 64)
        ]
        model = build_model(config_of(method, "laptop"))
        torch.set_num_threads(1 if model.overlap else threads)
        model.learn(getattr(model, "learning_starts", 0) + 1)
        first, model.seconds_trained = model.num_timesteps, 0.0
        model.learn(2**62, max_seconds=2 * seconds, reset_num_timesteps=False)
        learning = (model.num_timesteps - first) / model.seconds_trained
        torch.set_num_threads(threads)
        yield [method, *(f"{speed:,.0f}" for speed in (*acting, learning))]


def _time_acting(model: Any, seconds: float) -> float:
    seen, state, starts = model.env.reset(), None, None

    def act() -> int:
        nonlocal seen, state, starts
        actions, state = model.predict(seen, state, starts)
        seen, _, starts, _ = model.env.step(actions)
        return model.n_envs

    return rate(act, seconds)


def time_commands(seconds: float, only: str) -> Iterator[list[str]]:
    def run(command: str) -> float:
        words = [f"{AGENT}:act" if word == "FUNCTION" else word for word in command.split()]
        start, program = time.perf_counter(), [sys.executable, "-m", "socialnav_env"]
        subprocess.run([*program, *words], check=True, capture_output=True, cwd=folder)
        return time.perf_counter() - start

    with tempfile.TemporaryDirectory() as folder:
        for agent in ("oracle", "social-oracle", "frontier"):  # so that their kernels are compiled
            run(f"evaluate {agent} --out first-{agent} --num-episodes 1 --replays 1")
        yield from ([command, f"{run(command):.1f}"] for command in COMMANDS if only in command)


PARTS = {
    "envs": (time_envs, ["Steps a second", "gym.make", "gym.make_vec", "SB3 make_vec_env"]),
    "policies": (time_policies, ["Steps a second", "predict, 1 env", "predict, 64", "learn"]),
    "commands": (time_commands, ["socialnav", "Seconds"]),
}


def main(
    parts: tuple[Literal["envs", "policies", "commands"], ...] = tuple(PARTS),
    only: str = "",
    seconds: float = 2,
) -> None:
    """Print a table for each part. Policies are new, at laptop scale, and their env is included.

    Args:
        parts: Which to time.
        only: Keep the rows whose label holds this.
        seconds: The length of one timing.
    """
    for rows, header in map(PARTS.get, parts):
        print(TextTable(header, [*rows(seconds, only)]).markdown(), flush=True)


if __name__ == "__main__":
    tyro.cli(main)
