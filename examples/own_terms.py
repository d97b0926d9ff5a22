"""Train with a reward and a sensor of your own, and compare by a metric of your own."""

import sys

import numpy as np
from gymnasium.spaces import Box

from socialnav_env import Metric, Reward, Sensor
from socialnav_env.cli import main


def nearest(state):
    """Metres to the nearest person, up to 5, for each env."""
    return np.minimum(state.people_distances.min(axis=1), 5)


closest = Metric("closest", nearest, reduce="min")
terms = [
    Reward("crowding", lambda state: nearest(state) < 1, weight=-0.1),
    Sensor("nearest", lambda state: nearest(state)[:, None], Box(0, 5, (1,))),
    closest,
]

if __name__ == "__main__":
    budget = sys.argv[1:] or ["--minutes", "5"]
    for run, name in (("plain", "closest"), ("polite", "terms")):
        flag = ["--terms", f"{__file__}:{name}"]
        main(["train", "gru", "--out", f"runs/{run}", *budget, *flag])
        main(["evaluate", f"runs/{run}", "--out", f"results/{run}", *flag])
    main(["compare", "results/plain", "results/polite"])
