"""A reward for what is hard to predict: socialnav train gru --terms examples/curiosity.py:terms

This is the curiosity of the thesis' section 3.4.1. A forward model learns the speed that each
action gives in each place, and its error is the reward. So it pays to go somewhere new.
"""

import numpy as np

from socialnav_env import Reward

CELL_M, HEADINGS, SLOTS = 1.0, 4, 2**20
LEARNING_RATE = 0.5


class Curiosity:
    """The model is a table, hashed by the episode, the place, the heading and a discrete action."""

    def __init__(self):
        self.speeds = np.zeros(SLOTS)

    def __call__(self, state):
        before = state.position - state.velocity * state.settings.step_duration
        heading = np.round(state.yaw * HEADINGS / (2 * np.pi)) % HEADINGS
        keys = np.column_stack([before // CELL_M, heading, state.action, state.episode_index])
        slots = keys.astype(np.int64) @ (31337 ** np.arange(keys.shape[1]) % SLOTS) % SLOTS
        errors = np.linalg.norm(state.velocity, axis=1) - self.speeds[slots]
        self.speeds[slots] += LEARNING_RATE * errors
        return errors**2


terms = [Reward("curiosity", Curiosity(), weight=0.05)]
