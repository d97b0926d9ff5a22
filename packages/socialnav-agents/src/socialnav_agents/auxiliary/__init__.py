"""Losses that each shape one of `BeliefPolicy`'s beliefs."""

from socialnav_agents.auxiliary.catalogue import GENERAL_TASKS, TASKS, TaskChoices, make_tasks
from socialnav_agents.auxiliary.layers import ActionGru
from socialnav_agents.auxiliary.task import AuxiliaryTask, Sizes, Windows

__all__ = [
    "GENERAL_TASKS",
    "TASKS",
    "ActionGru",
    "AuxiliaryTask",
    "Sizes",
    "TaskChoices",
    "Windows",
    "make_tasks",
]
