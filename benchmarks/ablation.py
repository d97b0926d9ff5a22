"""What each part of `forecast` is worth, and the thesis' proximity tasks, over several seeds.

Run it again to carry on.
"""

import contextlib
import io
import itertools
import multiprocessing
import shutil
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tyro

from socialnav_agents import plan, run_folder
from socialnav_agents.run_config import RunConfig
from socialnav_agents.training import Training, build_model
from socialnav_env import evaluate
from socialnav_env.evaluation import METRICS_FILE, Evaluation

SENSING: dict[str, dict[str, Any]] = {
    "camera": {},
    "detections": {"sensors": ("depth", "semantic", "detections"), "detection_fov": 360},
}
METRICS = "success", "human_collision", "spl"


class Row(NamedTuple):
    method: str = "forecast"
    policy: tuple[tuple[str, Any], ...] = ()
    learner: tuple[tuple[str, Any], ...] = ()


ROWS = {
    "forecast": Row(),
    "no-risks": Row(policy=(("without", ["risks"]),)),
    "constant-velocity": Row(learner=(("aux_coef", 0.0),)),
    "no-memory": Row(policy=(("memory_s", 0.0),)),
    "no-privileged-critic": Row(policy=(("without", ["privileged_critic"]),)),
    "no-novelty": Row(policy=(("without", ["novelty"]),)),
    "no_proximity": Row("no_proximity"),
    "proximity": Row("proximity"),
}


def finish(out: Path, steps: int, sensing: str, name: str, seed: int) -> list[float]:
    """Train one run on one core and score it on `test`, unless that is done."""
    row, run = ROWS[name], out / sensing / name / f"seed-{seed}"
    if not (run / "test" / METRICS_FILE).exists():
        learner = {"overlap": False, **dict(row.learner)}
        arguments = SENSING[sensing] | {"num_threads": 1}
        request = plan.Request(row.method, arguments, steps=steps, seed=seed, learner=learner)
        resumes = (run / run_folder.CONFIG_FILE).exists()
        config = (plan.resumed_config if resumes else plan.new_config)(request, run)
        config = replace(config, policy=config.policy | dict(row.policy))
        model, quiet = build_model(config), contextlib.redirect_stdout(io.StringIO())
        with contextlib.closing(model.env), quiet:
            Training(config, run, model, resumes).run(lambda *_: None, None)
        shutil.rmtree(run / "test", ignore_errors=True)  # what an interrupted one left
        evaluate(run, split="test", out=run / "test", replays=0, num_threads=1)
    if (trained := RunConfig.read(run).budget.steps) != steps:
        raise ValueError(f"{run} has {trained:,} steps; give another --out")
    metrics = Evaluation.read(run / "test").metrics
    return [metrics[metric]["mean"] for metric in METRICS]


def main(
    out: Path = Path("runs/ablation"),
    steps: int = 1_000_000,
    seeds: int = 3,
    sensing: tuple[str, ...] = tuple(SENSING),
    rows: tuple[str, ...] = tuple(ROWS),
    processes: int = 2,
) -> None:
    """Print each row's mean and standard deviation over the seeds."""
    cells = [*itertools.product(sensing, rows)]
    jobs = [(out, steps, *cell, seed) for cell in cells for seed in range(seeds)]
    with multiprocessing.get_context("spawn").Pool(processes) as pool:
        scores = np.reshape(pool.starmap(finish, jobs, 1), (len(cells), seeds, -1))
    print("sensing, row:", *METRICS)
    for cell, each in zip(cells, scores, strict=True):
        pairs = zip(each.mean(axis=0), each.std(axis=0, ddof=seeds > 1), strict=True)
        print(
            ", ".join(cell) + ":", *(f"{mean:.3f} ± {deviation:.3f}" for mean, deviation in pairs)
        )


if __name__ == "__main__":
    tyro.cli(main)
