"""A run's `config.json`."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

import gymnasium as gym

from socialnav_agents import run_folder
from socialnav_agents.auxiliary import TASKS
from socialnav_agents.auxiliary.catalogue import with_task_classes
from socialnav_agents.ddppo.algorithm import DDPPO
from socialnav_agents.learner_flags import DDPPO_FIELDS
from socialnav_agents.methods import Recipe
from socialnav_agents.modular.recipes import MODULAR_METHODS
from socialnav_agents.policies.extractor import ENV_KEYS
from socialnav_agents.typed_json import from_json
from socialnav_env import PROXIMITY_SENSORS, GoalSpace, Settings, settings_of
from socialnav_env.cli import write_whole
from socialnav_env.evaluation import RunRecord


@dataclass(frozen=True)
class Budget:
    """The length of a run, from its start. One of the two is set."""

    steps: int | None = None
    minutes: float | None = None


@dataclass(frozen=True)
class Goals:
    """What each value of `objectgoal` means; empty for point goals."""

    names: tuple[str, ...]
    categories: tuple[int, ...]

    @property
    def space(self) -> GoalSpace | None:
        return GoalSpace(self.names, self.categories) if self.names else None


NO_GOALS = Goals((), ())


@dataclass(frozen=True, kw_only=True)
class RunConfig(Recipe):
    """A recipe, and the run that follows it. Each field is a key of `config.json`.

    A new field needs a default, which is what the runs that were stored without it get.
    """

    method: str
    scale: str
    env: str
    budget: Budget
    goals: Goals
    id: str = ""  # for Weights & Biases
    seed: int = 0
    use_proximity: bool = False
    variants: tuple[dict[str, Any], ...] = ()  # as in `VARIANTS`
    terms: tuple[dict[str, Any], ...] = ()  # the user's own, as `Term.describe` gives them
    frozen: dict[str, str] = field(default_factory=dict)  # each frozen network's source, by role
    init: str | None = None  # the run whose weights it started from
    inherited_frozen: tuple[str, ...] = ()  # the roles whose networks came with those weights
    trained_on: tuple[dict[str, Any] | None, ...] | None = None  # see `training_sets`
    versions: dict[str, str] = field(default_factory=dict)
    steps_done: int = 0
    goals_seen: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if modular := MODULAR_METHODS.get(self.method):
            if unknown := sorted(set(self.algorithm) - set(modular.algorithm)):
                raise ValueError(f"{self.method} takes no --{unknown[0].replace('_', '-')}")
            if self.sensor_terms:
                raise ValueError(f"{self.method} reads no sensor of your own")
            return
        if self.policy_class not in DDPPO.policy_aliases:
            known = ", ".join(DDPPO.policy_aliases)
            raise ValueError(f"policy_class={self.policy_class!r} is not one of {known}")
        if unknown := sorted(set(self.algorithm) - set(DDPPO_FIELDS)):
            raise ValueError(f"algorithm.{unknown[0]} is not a setting of DDPPO")

    @classmethod
    def read(cls, folder: Path) -> Self:
        """The config of the run in a folder."""
        stored = run_folder.read_json(folder, run_folder.CONFIG_FILE, "a run folder")
        try:
            return from_json(cls, stored)
        except ValueError as error:
            raise ValueError(f"{folder / run_folder.CONFIG_FILE} is damaged: {error}") from error

    def write(self, folder: Path) -> None:
        """Replace the folder's `config.json` whole."""
        text = json.dumps({"format_version": run_folder.FORMAT_VERSION, **asdict(self)}, indent=2)
        write_whole(folder / run_folder.CONFIG_FILE, f"{text}\n".encode())

    @property
    def privileged(self) -> tuple[str, ...]:
        """The privileged sensors that its actions depend on."""
        own = [name for name, term in self.own_sensors.items() if term["privileged"]]
        return *(PROXIMITY_SENSORS if self.use_proximity else ()), *own

    @property
    def sensor_terms(self) -> dict[str, dict[str, Any]]:
        """All of the user's sensors, by name."""
        return {term["name"]: term for term in self.terms if term["kind"] == "sensor"}

    @property
    def own_sensors(self) -> dict[str, dict[str, Any]]:
        """The user's sensors that its actions depend on, by name."""
        return {k: term for k, term in self.sensor_terms.items() if k not in self.critic_keys}

    @property
    def added_keys(self) -> list[str]:
        """The keys that its extractor reads as plain numbers, in their order there."""
        built_in = set(self.env_arguments.get("sensors", ())) - ENV_KEYS - set(self.critic_keys)
        return sorted({*built_in, *self.own_sensors})

    @property
    def critic_keys(self) -> tuple[str, ...]:
        """The observations that only its critic reads."""
        return tuple(self.policy.get("critic_keys", ()))

    @property
    def own_task_layers(self) -> list[str]:
        """The prefixes of the weights of users' auxiliary tasks, which acting does not need."""
        return [f"tasks.{name}." for name in self.policy.get("auxiliary", ()) if name not in TASKS]

    def record(self) -> RunRecord:
        """What evaluation must know of the run."""
        settings = Settings.defaults() | self.env_arguments
        return RunRecord(
            self.env,
            {name: settings[name] for name in ("goal", *settings_of("sensors", "robot"))},
            [*self.goals.names],
            [*self.goals_seen],
            [*self.privileged],
            [t for t in self.terms if t["name"] not in self.critic_keys or t["kind"] != "sensor"],
            [*self.training_sets()],
        )

    def policy_arguments(self, tasks: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """`policy`, with the classes of the user's own auxiliary tasks in place of their names."""
        return with_task_classes(self.policy, tasks or {})

    def training_sets(self) -> tuple[dict[str, Any] | None, ...]:
        """What it has trained on. The first release kept only paths; None is one that is gone."""
        if self.trained_on is not None:
            return self.trained_on
        names = "scenes", "episodes", "split", "num_scenes"
        arguments = {name: self.env_arguments.get(name) for name in names}
        try:
            env: Any = gym.make(self.env, sensors=(), **arguments)
        except (OSError, ValueError):
            return (None,)
        return tuple(env.action_space.trained_with["contents"])
