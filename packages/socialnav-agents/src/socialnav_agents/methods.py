"""What `socialnav train` learns, and at what size."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from socialnav_agents.auxiliary import GENERAL_TASKS, TASKS
from socialnav_agents.forecast.forecaster import KNOTS, knot_stride
from socialnav_agents.modular.recipes import MODULAR_METHODS
from socialnav_agents.policies.belief import THESIS_EXTRACTOR
from socialnav_env import PRIVILEGED_SENSORS, Settings
from socialnav_env.cli import as_flag_value

# The auxiliary tasks of the thesis' methods. All but `gru` are a `BeliefPolicy`.
THESIS_METHODS = {
    "gru": (),
    "no_proximity": GENERAL_TASKS,
    "risk": (*GENERAL_TASKS, "risk"),
    "compass": (*GENERAL_TASKS, "compass"),
    "proximity": (*GENERAL_TASKS, "risk", "compass"),
    "ye": (*GENERAL_TASKS, "adp", "coverage"),
}
# The policies of Campari et al.'s.
SCENE_METHODS = {
    "reactive": "ReactivePolicy",
    "lstm": "LstmPolicy",
    "smt": "SmtPolicy",
    "smtsc": "SmtscPolicy",
}
METHODS = ("forecast", *THESIS_METHODS, *SCENE_METHODS, *MODULAR_METHODS)


@dataclass(frozen=True)
class Recipe:
    """What a method learns with at some scale."""

    env_arguments: dict[str, Any]
    n_envs: int  # for each worker
    learning_rate: float
    anneals: bool  # over the second half of the run, to 0
    algorithm: dict[str, Any]  # arguments of DDPPO, or of a modular method's learner
    policy_class: str  # for a modular method, its name
    policy: dict[str, Any]  # its arguments


class Scale(NamedTuple):
    env_arguments: dict[str, Any]
    n_envs: dict[str, int]  # by device
    max_frames: dict[str, int]  # by device: what fits a CPU's cache, or a GPU's memory
    learning_rate: float
    anneals: bool
    algorithm: dict[str, Any]
    extractor: dict[str, Any]
    gru: dict[str, Any]
    beliefs: dict[str, Any]
    task_options: dict[str, dict[str, float]]
    steps: int | None = None  # of a run, unless the user says; otherwise it is timed


# With the default reward a short run learns to explore, and not to avoid collisions.
SHORT_RUN_REWARD = {"exploration_reward": 0.0, "success_reward": 12.0, "collision_penalty": 1.5}
SHORT_RUN_PPO = {"n_steps": 32, "gae_lambda": 0.75, "ent_coef": 0.02, "vf_coef": 0.3}
# A Gaussian's entropy has no ceiling, so a bonus as large as the discrete one would keep it wide.
CONTINUOUS_PPO = {"gae_lambda": 0.9, "ent_coef": 0.002}
FORECAST_ARGUMENTS = {"people_sensor": True, "action_sensor": True, "open_scenes": 8}
FORECAST_COLLISION_PENALTY = 12.0
SHORT_RUN_BELIEFS = {"n_layers": 1, "odometry": True, "reflexes": True, "optimizer_class": "muon"}
SHORT_RUN_EXTRACTOR = {"features_dim": 128, "visual_dim": 256, "blocks": 0, "hints": True}

SCALES = {
    "laptop": Scale(
        env_arguments={
            "resolution": (24, 32),
            "sensors": ("depth", "semantic"),
            **SHORT_RUN_REWARD,
        },
        n_envs={"cpu": 128, "cuda": 128},
        max_frames={},
        learning_rate=1.5e-3,
        anneals=True,
        algorithm=SHORT_RUN_PPO | {"overlap": True},
        extractor=SHORT_RUN_EXTRACTOR | {"channels": ()},
        gru={"hidden_size": 128},
        beliefs=SHORT_RUN_BELIEFS | {"hidden_size": 48, "task_turns": 2},
        task_options={name: {"share": 0.1} for name in TASKS} | {"cpca32": {"share": 0.03}},
    ),
    "gpu": Scale(
        env_arguments={"resolution": (64, 64), **SHORT_RUN_REWARD},
        n_envs={"cpu": 64, "cuda": 2048},
        max_frames={"cpu": 128},
        learning_rate=1e-3,
        anneals=True,
        algorithm=SHORT_RUN_PPO | {"n_minibatches": 16},
        extractor=SHORT_RUN_EXTRACTOR
        | {"features_dim": 256, "channels": (16, 32, 64), "blocks": 1},
        gru={"hidden_size": 256},
        beliefs=SHORT_RUN_BELIEFS | {"hidden_size": 128},
        task_options={},
    ),
    "paper": Scale(
        env_arguments={"resolution": (256, 256)},
        n_envs={"cpu": 4, "cuda": 32},
        max_frames={"cpu": 128, "cuda": 1024},
        learning_rate=2.5e-4,
        anneals=False,
        algorithm={
            "n_steps": 128,
            "n_minibatches": 1,
            "n_epochs": 4,
            "gamma": 0.99,
            "clip_range": 0.2,
            "aux_coef": 2.0,
            "normalize_advantage": False,
            "vf_coef": 0.25,
        },
        extractor=THESIS_EXTRACTOR,
        gru={"hidden_size": 196, "odometry": False, "reflexes": False, "optimizer_class": "adam"},
        beliefs={"hidden_size": 196, "n_layers": 2},
        task_options={},
        steps=125_000_000,
    ),
}
SCENE_SENSORS = {"sensors": ("rgb",), "action_sensor": True}
SHORT_RUN_SCENES = Recipe(
    env_arguments={"resolution": (48, 64), **SCENE_SENSORS, **SHORT_RUN_REWARD}
    | {"success_reward": 5.0, "max_steps": 120},  # most of a longer episode is spent stuck
    n_envs=32,
    learning_rate=3e-3,
    anneals=True,
    algorithm=SHORT_RUN_PPO | {"n_minibatches": 2, "n_epochs": 2, "gamma": 0.97},
    policy_class="",
    policy={"reflexes": True, "optimizer_class": "muon", "hidden_size": 64}
    | {"features_extractor_kwargs": {"features_dim": 128, "hints": True}},
)
SCENE_SCALES = {
    "laptop": SHORT_RUN_SCENES,
    "gpu": replace(
        SHORT_RUN_SCENES,
        env_arguments=SHORT_RUN_SCENES.env_arguments | {"resolution": (64, 64)},
        n_envs=512,
        algorithm=SHORT_RUN_SCENES.algorithm | {"n_minibatches": 8},
        policy=SHORT_RUN_SCENES.policy | {"hidden_size": 128},
    ),
    "paper": Recipe(
        env_arguments={"resolution": (256, 256), **SCENE_SENSORS},
        n_envs=8,
        learning_rate=1e-5,
        anneals=False,
        algorithm={"n_steps": 64, "n_minibatches": 8, "n_epochs": 4},  # 64 steps a minibatch
        policy_class="",
        policy={"hidden_size": 256, "features_extractor_kwargs": {}},
    ),
}


# With --varied: a share of the envs, and how they differ. The rest are as the user gave them.
VARIANTS: tuple[dict[str, Any], ...] = (
    {"share": 0.125, "people_behaviour": "errands", "num_people": 6, "noise": "realistic"},
    {"share": 0.125, "people_behaviour": "natural", "num_people": 8},
    {"share": 0.125, "people_behaviour": "natural", "num_people": 3, "noise": "realistic"},
)


def describe_defaults() -> dict[str, str]:
    """For `train --help`: each argument of the env that a recipe sets, with its values."""
    families = SCALES, SCENE_SCALES
    names = {name for scales in families for each in scales.values() for name in each.env_arguments}

    def by_scale(scales: Mapping[str, Scale | Recipe], name: str) -> str:
        default = getattr(Settings, name)
        values = {k: as_flag_value(v.env_arguments.get(name, default)) for k, v in scales.items()}
        if len(set(values.values())) == 1:
            return values["laptop"]
        return ", ".join(f"{value} at {scale} scale" for scale, value in values.items())

    found = {}
    for name in names:
        found[name], scenes = (by_scale(scales, name) for scales in families)
        if scenes != found[name]:
            found[name] += f"; for {'/'.join(SCENE_METHODS)}, {scenes}"
    found["collision_penalty"] += (
        f"; for forecast, 0 if it must stop, or {FORECAST_COLLISION_PENALTY:g}"
    )
    return found | {
        "people_sensor": "True for forecast, or if --critic-keys needs it",
        "open_scenes": f"{Settings.open_scenes}; for forecast, {FORECAST_ARGUMENTS['open_scenes']}",
        "action_sensor": f"True for forecast/{'/'.join(SCENE_METHODS)}",
        "device": "cpu at laptop scale; otherwise cuda if there is a GPU",
        "proximity_sensors": "True if the method, --use-proximity or --critic-keys needs them",
        "split": f"{Settings.split}; for waypoint_sac, walls",
    }


def find_recipe(
    method: str,
    scale: str,
    env_arguments: dict[str, Any],
    use_proximity: bool = False,
    added: Mapping[str, Any] | None = None,
    critic_keys: Sequence[str] = (),
) -> Recipe:
    """The recipe, with the user's arguments for the env, and `added` tasks' classes by name."""
    for name, value, known in (("method", method, METHODS), ("scale", scale, SCALES)):
        if value not in known:
            raise ValueError(f"{name} {value!r} is not accepted; give {', '.join(known)}")
    if added and not THESIS_METHODS.get(method):
        raise ValueError(f"{method} has no beliefs to give a task to; use no_proximity, or another")
    for name, kind in (added or {}).items():
        if name in THESIS_METHODS[method] or TASKS.get(name, kind) is not kind:
            raise ValueError(f"there is already an auxiliary task named {name!r}")
    env_arguments = _settings_for(critic_keys) | env_arguments
    if method in MODULAR_METHODS:
        if scale != "laptop" or use_proximity or critic_keys:
            raise ValueError(f"{method} takes no --scale, --use-proximity or --critic-keys")
        return _modular_recipe(method, env_arguments)
    if method == "forecast":
        recipe = _forecast_recipe(scale, env_arguments, use_proximity)
    elif method not in SCENE_METHODS:
        recipe = _thesis_recipe(method, scale, env_arguments, use_proximity, added or {})
    elif use_proximity:
        raise ValueError(f"{method} reads RGB alone, so --use-proximity is not accepted")
    else:
        recipe = _scene_recipe(method, SCENE_SCALES[scale], env_arguments)
    if critic_keys:
        recipe = replace(recipe, policy=recipe.policy | {"critic_keys": [*critic_keys]})
    return recipe


def _settings_for(sensors: Iterable[str]) -> dict[str, Any]:
    """Those that add the privileged ones among these sensors."""
    return {PRIVILEGED_SENSORS[name]: True for name in sensors if name in PRIVILEGED_SENSORS}


def _thesis_recipe(
    method: str,
    scale: str,
    env_arguments: dict[str, Any],
    use_proximity: bool,
    added: Mapping[str, Any],
) -> Recipe:
    size, tasks = SCALES[scale], {name: TASKS[name] for name in THESIS_METHODS[method]}
    tasks |= added
    sensors = {sensor for kind in tasks.values() for sensor in kind.sensors}
    arguments = size.env_arguments | {"proximity_sensors": use_proximity} | _settings_for(sensors)
    arguments |= env_arguments
    extractor, algorithm = size.extractor | {"use_proximity": use_proximity}, dict(size.algorithm)
    robot = Settings(
        **{name: arguments[name] for name in ("sensors", "control") if name in arguments}
    )
    if not robot.cameras and "resolution" not in env_arguments:
        del arguments["resolution"]  # which results would list as a change
    if not extractor["channels"] and robot.cameras not in (("depth", "semantic"), ()):
        # Column features would leave other cameras unread, and convolutions can use every core.
        extractor["channels"], algorithm["overlap"] = (32, 32, 64), False
    policy = size.gru
    if tasks:
        auxiliary = {task: size.task_options.get(task, {}) for task in tasks}
        policy = size.beliefs | {"auxiliary": auxiliary, "tethered": method == "ye"}
    device = "cuda" if str(arguments.get("device")).startswith("cuda") else "cpu"
    n_envs, algorithm["max_frames"] = size.n_envs[device], size.max_frames.get(device)
    if (method, scale) == ("gru", "laptop"):  # with no horizon to fit, wide batches step faster
        n_envs, algorithm["n_steps"] = 256, 16
    if robot.is_continuous and scale != "paper":
        algorithm |= CONTINUOUS_PPO
    return Recipe(
        arguments,
        n_envs,
        size.learning_rate,
        size.anneals,
        algorithm,
        "BeliefPolicy" if tasks else "GruPolicy",
        policy | {"features_extractor_kwargs": extractor},
    )


def _forecast_recipe(scale: str, env_arguments: dict[str, Any], use_proximity: bool) -> Recipe:
    """`gru`'s, with a longer view of the future, since avoiding takes patience."""
    if scale == "paper":
        raise ValueError("forecast has no paper scale; give laptop or gpu")
    names = "control", "require_stop", "step_duration"
    robot = Settings(**{name: env_arguments[name] for name in names if name in env_arguments})
    # Where stopping ends an episode, a penalty would teach it to stop just before a collision.
    penalty = 0.0 if robot.needs_stop else FORECAST_COLLISION_PENALTY
    arguments = FORECAST_ARGUMENTS | {"collision_penalty": penalty} | env_arguments
    recipe = _thesis_recipe("gru", scale, arguments, use_proximity, {})
    n_steps = 2 * (KNOTS - 1) * knot_stride(robot.step_duration)
    algorithm = recipe.algorithm | {"gamma": 0.997, "gae_lambda": 0.65, "n_steps": n_steps}
    if robot.is_continuous:
        algorithm |= {"gae_lambda": 0.8, "ent_coef": 0.001, "n_epochs": 2}
    if scale == "laptop":
        algorithm["n_minibatches"] = 8
        recipe = replace(recipe, n_envs=max(8192 // n_steps, 64))
    return replace(recipe, algorithm=algorithm, policy_class="ForecastPolicy")


def _modular_recipe(method: str, env_arguments: dict[str, Any]) -> Recipe:
    own = MODULAR_METHODS[method]
    arguments = own.env_arguments | env_arguments
    if (arguments.get("scenes") or arguments.get("episodes")) and "split" not in env_arguments:
        arguments.pop("split", None)
    parts = own.n_envs, own.learning_rate, True, dict(own.algorithm), method, dict(own.policy)
    return Recipe(arguments, *parts)


def _scene_recipe(method: str, recipe: Recipe, env_arguments: dict[str, Any]) -> Recipe:
    arguments, policy = recipe.env_arguments | env_arguments, dict(recipe.policy)
    if method == "reactive":
        del policy["hidden_size"]
    if method in ("smt", "smtsc"):
        policy["capacity"] = max(arguments.get("max_steps", 0), Settings.max_steps)
    return replace(
        recipe, env_arguments=arguments, policy_class=SCENE_METHODS[method], policy=policy
    )
