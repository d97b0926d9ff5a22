"""As in the Habitat challenge: socialnav evaluate examples/challenge_agent.py:Bumper --out DIR"""

import random

import numpy as np


class Bumper:
    """Drives until it is stuck, turns at random, and stops when the goal fills much of the view."""

    def reset(self):
        self.last_gps = None

    def act(self, observation):
        if observation["sge"][0] > 0.15:
            return {"action": "stop"}
        if self.last_gps is not None and np.allclose(observation["gps"], self.last_gps, atol=0.01):
            self.last_gps = None
            return {"action": random.choice(["turn_left", "turn_right"])}
        self.last_gps = observation["gps"]
        return {"action": "move_forward"}
