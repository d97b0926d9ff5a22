"""An agent as a function: socialnav evaluate examples/function_agent.py:act --out results"""

import numpy as np

from socialnav_env import CATEGORIES, Action


def act(observation):
    """Drive towards the goal if it is in view, and otherwise roam."""
    depth, labels = observation["depth"][..., 0], observation["semantic"][..., 0]
    height, width = depth.shape
    is_goal = labels == CATEGORIES.index(observation.goal_name)
    if is_goal.any():
        if depth[is_goal].min() < 0.07:  # about 0.8 m
            return Action.STOP
        column = np.nonzero(is_goal)[1].mean() / width
        if abs(column - 0.5) > 0.25:
            return Action.LEFT if column < 0.5 else Action.RIGHT
    is_blocked = depth[height // 2 :, width // 3 : -width // 3].min() < 0.02
    return Action.LEFT if is_blocked else Action.FORWARD
