"""The parts that some settings ask for, in the order in which they run."""

import importlib
import pkgutil
from collections.abc import Collection, Sequence
from dataclasses import fields
from types import ModuleType
from typing import Any

from gymnasium import spaces

from socialnav_env.sim import (
    episode,
    goals,
    motion_metrics,
    scoring,
    sensors,
    social_metrics,
    term_parts,
)
from socialnav_env.sim.parts import Part, Setup
from socialnav_env.sim.people import crowd
from socialnav_env.sim.people.crowd_models import CrowdModel
from socialnav_env.sim.robots import continuous, discrete, steps
from socialnav_env.sim.terms import Term


def _modules_of(package: ModuleType) -> dict[str, Any]:
    names = [each.name for each in pkgutil.iter_modules(package.__path__)]
    return {name: importlib.import_module(f"{package.__name__}.{name}") for name in names}


GOALS = {name: each for name, each in _modules_of(goals).items() if hasattr(each, "declare")}
SENSOR_MODULES = [*_modules_of(sensors).values()]


class Task(Part):
    """All the parts as one.

    Args:
        relabels: Whether a segmenter replaces the semantic images.
        measures: Whether to add the social metrics.
        privileged: The privileged observations to keep; None for all.
    """

    def __init__(
        self,
        setup: Setup,
        crowd_model: CrowdModel | None,
        terms: Sequence[Term],
        relabels: bool,
        measures: bool,
        privileged: Collection[str] | None,
    ) -> None:
        super().__init__()
        goal = GOALS[setup.settings.goal].declare(setup)
        if taken := [term for term in terms if term.key in goal.rewards | goal.metrics]:
            raise ValueError(f"the {taken[0]} needs another name, since this goal has its key")
        parts = [
            episode.declare(setup),
            (continuous if setup.settings.is_continuous else discrete).declare(setup),
            crowd.declare(setup, crowd_model),
            steps.declare_endings(setup),
            term_parts.declare_endings(setup, terms),
            goal,
            scoring.declare(setup),
            Part(step=goal.after_scoring),
            social_metrics.declare(setup) if measures else None,
            motion_metrics.declare(setup) if measures else None,
            Part(sense=[lambda backend, envs: backend.relabel(envs)]) if relabels else None,
            *(module.declare(setup) for module in SENSOR_MODULES),
        ]
        for part in filter(None, parts):
            self._add(part)
        self._add(term_parts.declare_others(setup, terms))
        self.observations = {
            name: each
            for name, each in self.observations.items()
            if not each.is_privileged or privileged is None or name in privileged
        }
        self.info |= self.rewards
        self.observation_space = spaces.Dict({k: v.space for k, v in self.observations.items()})
        self.senses = {k: v.values for k, v in self.observations.items() if v.values is not None}
        robots = setup.state.robots
        self.results = {name: robots[name] for name in ("reward", "terminated", "truncated")}
        self.endings = {"outcome": robots["outcome"]} | self.metrics
        self.calls_python = any(map(callable, (*self.begin, *self.step, *self.sense)))

    def _add(self, part: Part) -> None:
        for each in fields(Part):
            ours, theirs = getattr(self, each.name), getattr(part, each.name)
            (ours.extend if isinstance(ours, list) else ours.update)(theirs)
