"""A crowd model of your own: people who push away from each other, and from the robot."""

import numpy as np
import tyro
from numpy.typing import NDArray

from socialnav_env import Crowd
from socialnav_env.evaluation import evaluate

PUSH, REACH_M = 2.0, 0.3


def social_forces(crowd: Crowd) -> NDArray:
    """Velocities along x and z, (envs, people, 2). Walls stop people whatever this says."""
    others = np.concatenate([crowd.positions, crowd.robot_positions[:, None]], axis=1)
    offsets = crowd.positions[:, :, None] - others[:, None]  # (envs, people, others, 3)
    gaps = np.linalg.norm(offsets, axis=3, keepdims=True) + 1e-6
    pushes = PUSH * np.exp((2 * crowd.radii[..., None, None] - gaps) / REACH_M) * offsets / gaps
    velocities = crowd.wishes + pushes.sum(axis=2)[..., ::2]
    speeds = np.linalg.norm(velocities, axis=2, keepdims=True)
    return velocities / np.maximum(speeds / crowd.settings.people_speed, 1)


def main(episodes: int = 200) -> None:
    for crowd in ("orca", social_forces):
        played = evaluate("oracle", num_episodes=episodes, crowd=crowd).episodes
        share = np.mean([episode["human_collision"] for episode in played])
        print(f"{getattr(crowd, '__name__', crowd)}: the oracle hits someone in {share:.0%}")


if __name__ == "__main__":
    tyro.cli(main)
