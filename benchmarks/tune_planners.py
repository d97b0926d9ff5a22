"""Tune the planners on `val`, by an evolution strategy that starts at their defaults."""

import numpy as np
import tyro

from socialnav_env import evaluate
from socialnav_env.evaluation import planner
from socialnav_env.evaluation.baselines import PLANNERS

TASKS = "SocialLidarNav-v0", "SocialObjectNav-v0"  # in the order of each parameter's defaults
FIXED = "samples", "responsibility"  # more is always better
SPEED_WEIGHT = 0.15  # of STL, beside success
DEVIATION = 0.4  # of each parameter's logarithm


def score(name: str, parameters: dict[str, float], task: str, episodes: int, seed: int) -> float:
    agent = planner(name, **parameters)
    options = {"num_episodes": episodes, "sample": "first", "seed": seed, "num_threads": 1}
    metrics = evaluate(agent, task, **options).metrics
    return metrics["success"]["mean"] + SPEED_WEIGHT * metrics["stl"]["mean"]


def main(
    planners: tuple[str, ...] = PLANNERS,
    generations: int = 6,
    pairs: int = 5,
    episodes: int = 200,
) -> None:
    """Each generation has new people, and mirrored pairs of candidates."""
    rng = np.random.default_rng(0)
    for name in planners:
        for column, task in enumerate(TASKS):
            defaults = planner(name).defaults.items()
            start = {key: pair[column] for key, pair in defaults if key not in FIXED}
            values = np.array([*start.values()], float)
            for seed in range(1, generations + 1):
                moves = DEVIATION * rng.normal(size=(pairs, len(values)))
                moves = np.vstack([moves, -moves])
                candidates = [dict(zip(start, values * np.exp(x), strict=True)) for x in moves]
                scores = [score(name, each, task, episodes, seed) for each in candidates]
                values *= np.exp(moves[np.argsort(scores)[-3:]].mean(axis=0))
            tuned = {key: float(f"{x:.2g}") for key, x in zip(start, values, strict=True)}
            before, after = (score(name, each, task, 1000, 0) for each in (start, tuned))
            print(f"{name} on {task}: from {before:.3f} to {after:.3f} with {tuned}", flush=True)


if __name__ == "__main__":
    tyro.cli(main)
