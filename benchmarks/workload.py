"""The work that both simulators are timed on. Needs NumPy alone."""

from pathlib import Path

import numpy as np

MAPLE = Path(__file__).parents[1] / "testdata" / "maple"
# Stop, forward, left, right: episodes last 100 steps on average, unless a person ends them.
ACTION_SHARES = (0.01, 0.59, 0.2, 0.2)


def random_actions(rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
    return rng.choice(len(ACTION_SHARES), shape, p=ACTION_SHARES)
