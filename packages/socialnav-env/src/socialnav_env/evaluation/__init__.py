"""Scoring an agent on a split's episodes."""

from socialnav_env.evaluation.agent import Agent, Turn
from socialnav_env.evaluation.comparison import compare
from socialnav_env.evaluation.learned_agent import LearnedAgent
from socialnav_env.evaluation.loading import refuse_namesake
from socialnav_env.evaluation.protocol import evaluate
from socialnav_env.evaluation.results import Evaluation
from socialnav_env.evaluation.runner import AgentError, Interrupted
from socialnav_env.evaluation.training_wrappers import find_wrappers
from socialnav_env.evaluation.view import EnvView

__all__ = [
    "Agent",
    "AgentError",
    "EnvView",
    "Evaluation",
    "Interrupted",
    "LearnedAgent",
    "Turn",
    "compare",
    "evaluate",
    "find_wrappers",
    "refuse_namesake",
]
