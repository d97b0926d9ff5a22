"""Scoring an agent on a split's episodes, and the statistics and tables of its results.

`REPORTED` has the label and the number format of each built-in metric. `METRICS_FILE` names the
file that marks a finished evaluation. `Episodes` is a sequence of lines of `episodes.jsonl`.
"""

from socialnav_env.evaluation.agent import Agent, Turn
from socialnav_env.evaluation.baselines import planner
from socialnav_env.evaluation.baselines.frontier.semantic import SemanticNavigator
from socialnav_env.evaluation.comparison import compare
from socialnav_env.evaluation.learned_agent import LearnedAgent
from socialnav_env.evaluation.loading import refuse_namesake
from socialnav_env.evaluation.metrics import REPORTED, as_cells, as_text
from socialnav_env.evaluation.onnx_policy import OnnxPolicy
from socialnav_env.evaluation.protocol import evaluate
from socialnav_env.evaluation.report.curves import dress_axes
from socialnav_env.evaluation.results import METRICS_FILE, Evaluation
from socialnav_env.evaluation.run_agent import RunAgent, RunRecord
from socialnav_env.evaluation.runner import AgentError, Interrupted
from socialnav_env.evaluation.statistics import Episodes, paired_differences, summarise
from socialnav_env.evaluation.tables import TextTable
from socialnav_env.evaluation.training_wrappers import find_wrappers
from socialnav_env.evaluation.view import EnvView

__all__ = [
    "METRICS_FILE",
    "REPORTED",
    "Agent",
    "AgentError",
    "EnvView",
    "Episodes",
    "Evaluation",
    "Interrupted",
    "LearnedAgent",
    "OnnxPolicy",
    "RunAgent",
    "RunRecord",
    "SemanticNavigator",
    "TextTable",
    "Turn",
    "as_cells",
    "as_text",
    "compare",
    "dress_axes",
    "evaluate",
    "find_wrappers",
    "paired_differences",
    "planner",
    "refuse_namesake",
    "summarise",
]
