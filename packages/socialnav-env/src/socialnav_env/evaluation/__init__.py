"""Scoring an agent on a split's episodes."""

from socialnav_env.evaluation.agent import Agent, Turn
from socialnav_env.evaluation.runner import Evaluation, evaluate

__all__ = ["Agent", "Evaluation", "Turn", "evaluate"]
