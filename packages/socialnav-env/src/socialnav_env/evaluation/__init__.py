"""Scoring an agent on a split's episodes."""

from socialnav_env.evaluation.agent import Agent, Turn
from socialnav_env.evaluation.comparison import compare
from socialnav_env.evaluation.protocol import evaluate
from socialnav_env.evaluation.results import Evaluation
from socialnav_env.evaluation.runner import AgentError, Interrupted

__all__ = ["Agent", "AgentError", "Evaluation", "Interrupted", "Turn", "compare", "evaluate"]
