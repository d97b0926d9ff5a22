"""From the command line to a run's `config.json`: a new one, or the one that is to resume."""

import inspect
import itertools
import json
import math
import secrets
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch

from socialnav_agents import run_folder
from socialnav_agents.auxiliary import TASKS
from socialnav_agents.ddppo.algorithm import DDPPO
from socialnav_agents.learner_flags import DDPPO_FIELDS, RECIPE_FIELDS
from socialnav_agents.methods import SCALES, SCENE_METHODS, VARIANTS, find_recipe
from socialnav_agents.modular.recipes import MODULAR_METHODS
from socialnav_agents.perception.frozen import ROLES, find_network
from socialnav_agents.perception.weights import describe
from socialnav_agents.run_config import NO_GOALS, Budget, RunConfig
from socialnav_env import (
    PLACE_SETTINGS,
    PRIVILEGED_SENSORS,
    Settings,
    Term,
    settings_of,
    updated_arguments,
)
from socialnav_env.cli import find_spec

DEFAULT_MINUTES = 10.0


@dataclass(frozen=True)
class Request:
    """What the user asked for; None where they did not say."""

    method: str
    env_arguments: dict[str, Any]
    scale: str | None = None
    steps: int | None = None
    minutes: float | None = None
    seed: int | None = None
    env: str | None = None
    n_envs: int | None = None
    use_proximity: bool = False
    varied: bool = False
    critic_keys: tuple[str, ...] = ()
    segmenter: str | None = None
    room_classifier: str | None = None
    init: str | None = None
    learner: dict[str, Any] = field(default_factory=dict)  # as in `LearnerFlags`
    tasks: dict[str, Any] = field(default_factory=dict)  # added ones' classes, by name
    terms: tuple[Term, ...] = ()

    @property
    def frozen(self) -> dict[str, str]:
        """The networks that were named, by role."""
        return {role: _source(getattr(self, role)) for role in ROLES if getattr(self, role)}

    def __post_init__(self) -> None:
        if self.steps is not None and self.minutes is not None:
            raise ValueError("give --steps or --minutes, not both")
        for name, value in (
            ("steps", self.steps),
            ("minutes", self.minutes),
            ("num-envs", self.n_envs),
            ("n-steps", self.learner.get("n_steps")),
            ("learning-rate", self.learner.get("learning_rate")),
        ):
            if value is not None and not 0 < value < math.inf:
                raise ValueError(f"--{name} {value} is not accepted; give a number above 0")
        if not 0 <= (self.seed or 0) < 2**31:
            raise ValueError(f"--seed {self.seed} is not accepted; give 0 to {2**31 - 1}")


def _source(name: str) -> str:
    return name if name in run_folder.SHIPPED_FOLDERS else str(Path(name).absolute())


def with_frozen(policy: dict[str, Any], networks: dict[str, Any]) -> dict[str, Any]:
    """A policy's arguments, with these for its extractor's frozen networks."""
    options = policy.get("features_extractor_kwargs", {})
    return policy | {"features_extractor_kwargs": options | networks}


def _config_to_start_from(request: Request, scale: str) -> RunConfig | None:
    if not request.init:
        return None
    source = RunConfig.read(run_folder.find_start(request.init, request.method))
    wanted = {"method": request.method, "scale": scale, "use_proximity": request.use_proximity}
    for name, value in wanted.items():
        if (found := getattr(source, name)) != value:
            raise ValueError(
                f"--init needs a run with {name}={value!r}; {request.init} has {found!r}"
            )
    return source


def _ddppo_defaults() -> dict[str, Any]:
    """Stored with a run, so that a later release's cannot change it."""
    parameters = inspect.signature(DDPPO).parameters
    return {name: parameters[name].default for name in DDPPO_FIELDS}


def new_config(request: Request, folder: Path) -> RunConfig:
    """The config of a new run: the method's recipe, with the request's changes."""
    run_folder.require_unused(folder)
    scale = request.scale or "laptop"
    given = request.env_arguments  # other renderers and crowds run on the CPU
    is_plain = "renderer" not in given and given.get("crowd", "orca") in ("orca", "social_force")
    device = "cuda" if scale != "laptop" and is_plain and torch.cuda.is_available() else "cpu"
    source = _config_to_start_from(request, scale)
    names = set(settings_of("sensors", "robot")) - {*PRIVILEGED_SENSORS.values()}
    inherited = {k: v for k, v in source.env_arguments.items() if k in names} if source else {}
    modular = MODULAR_METHODS.get(request.method)
    env = request.env or (modular.env if modular else "SocialObjectNav-v0")
    if source and not request.env and source.env_arguments.get("goal", "object") != "object":
        env = source.env
    registered = {k: v for k, v in find_spec(env).kwargs.items() if k in Settings.defaults()}
    arguments = {"device": device} | registered | updated_arguments(inherited, given)
    recipe = find_recipe(
        request.method, scale, arguments, request.use_proximity, request.tasks, request.critic_keys
    )
    algorithm = ({} if modular else _ddppo_defaults()) | recipe.algorithm | request.learner
    own = {name: algorithm.pop(name) for name in RECIPE_FIELDS if name in algorithm}
    recipe = replace(recipe, algorithm=algorithm, **own)
    roles = [*ROLES][: (request.method in SCENE_METHODS) + (request.method == "smtsc")]
    if unused := sorted(set(request.frozen) - set(roles)):
        raise ValueError(f"{request.method} takes no --{unused[0].replace('_', '-')}")
    # Unless others are named, the frozen networks come with the weights that were trained on them.
    inherited_roles = tuple(role for role in roles if source and role not in request.frozen)
    frozen = dict.fromkeys(roles, "pretrained") | (source.frozen if source else {}) | request.frozen
    shapes = {
        role: source.policy["features_extractor_kwargs"][role]
        if source and role in inherited_roles
        else describe(find_network(role, frozen[role]))
        for role in roles
    }
    recipe = replace(recipe, policy=with_frozen(recipe.policy, shapes))
    steps = None if request.minutes else request.steps or SCALES[scale].steps
    # A run of a few steps should not wait for a whole rollout of the default width.
    enough = math.ceil(steps / recipe.algorithm.get("n_steps", 1)) if steps else recipe.n_envs
    return RunConfig(
        **vars(replace(recipe, n_envs=request.n_envs or min(recipe.n_envs, enough))),
        method=request.method,
        scale=scale,
        env=env,
        budget=Budget(steps, None if steps else request.minutes or DEFAULT_MINUTES),
        goals=NO_GOALS,  # until the env is made
        id=secrets.token_hex(8),
        seed=request.seed or 0,
        use_proximity=request.use_proximity,
        variants=VARIANTS if request.varied else (),
        terms=tuple(term.describe() for term in request.terms),
        frozen=frozen,
        init=request.init and _source(request.init),
        inherited_frozen=inherited_roles,
        trained_on=source.training_sets() if source else (),
        versions={name: version(name) for name in ("socialnav-agents", "torch")},
    )


def _require_same_tasks(request: Request, config: RunConfig, folder: Path) -> None:
    """A run names the user's own tasks, and never imports them by itself."""
    stored = config.policy.get("auxiliary", {})
    if missing := [name for name in stored if name not in {*TASKS, *request.tasks}]:
        raise ValueError(
            f"the run in {folder} has your auxiliary task {missing[0]!r}; give it again, as "
            "--auxiliary file.py:Class"
        )
    if new := [name for name in request.tasks if name not in stored]:
        raise ValueError(
            f"the run in {folder} has no auxiliary task {new[0]!r}, and cannot gain one"
        )


def _require_same_terms(request: Request, config: RunConfig, folder: Path) -> None:
    """Likewise for its terms. Their order numbers the endings, so that must not change either."""
    if (given := tuple(term.describe() for term in request.terms)) != config.terms:
        wrong = next((a or b for a, b in itertools.zip_longest(config.terms, given) if a != b), {})
        problem = "was trained with" if wrong in config.terms else "cannot gain"
        raise ValueError(
            f"the run in {folder} {problem} your {wrong['kind']} {wrong['name']!r}; give its terms "
            f"again as they were, with --terms file.py:name. Its config.json lists them"
        )


def _require_same_settings(
    request: Request, config: RunConfig, arguments: dict[str, Any], folder: Path
) -> None:
    """`arguments` are the env's, with the request's changes."""
    asked = {name: getattr(request, name) for name in ("method", "scale", "seed", "env", "n_envs")}
    asked |= {"use_proximity": request.use_proximity or None} | request.frozen | request.learner
    asked |= {"init": request.init and _source(request.init)}
    asked |= {"critic_keys": request.critic_keys or None, "varied": request.varied or None}
    asked |= {name: arguments[name] for name in request.env_arguments if name not in PLACE_SETTINGS}
    known = _ddppo_defaults() | config.algorithm | Settings.defaults() | config.env_arguments
    known |= config.frozen | vars(config) | {"critic_keys": [*config.critic_keys]}
    known["varied"] = bool(config.variants)
    for name, value in json.loads(json.dumps(asked)).items():
        if value is not None and value != known.get(name):
            raise ValueError(
                f"the run in {folder} has {name}={known.get(name)!r}, so it cannot resume with "
                f"{value!r}"
            )


def resumed_config(request: Request, folder: Path) -> RunConfig:
    """The run's own settings. The request may repeat them, and change the budget."""
    config = RunConfig.read(folder)
    given = Settings.defaults() | config.env_arguments | request.env_arguments
    arguments = Settings.from_arguments(given).as_dict()
    _require_same_settings(request, config, arguments, folder)
    _require_same_tasks(request, config, folder)
    _require_same_terms(request, config, folder)
    if request.steps or request.minutes:
        config = replace(config, budget=Budget(request.steps, request.minutes))
    return replace(config, trained_on=config.training_sets(), env_arguments=arguments)
