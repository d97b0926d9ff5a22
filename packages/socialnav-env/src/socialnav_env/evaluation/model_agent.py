"""A model with SB3's `predict` as an agent."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from socialnav_env.envs.registry import ENVIRONMENTS
from socialnav_env.episodes.identity import Contents
from socialnav_env.evaluation.agent import Follower, Turn
from socialnav_env.evaluation.learned_agent import LearnedAgent
from socialnav_env.evaluation.results import Evaluation, listed
from socialnav_env.evaluation.standalone.observations import Observations
from socialnav_env.evaluation.standalone.streams import seed_streams
from socialnav_env.evaluation.training_wrappers import TrainingWrappers, find_wrappers, normalise
from socialnav_env.evaluation.view import EnvView
from socialnav_env.render.canvas import CAMERA_SENSORS
from socialnav_env.sim.privileged import PRIVILEGED_SENSORS
from socialnav_env.sim.setting_fields import SENSORS
from socialnav_env.sim.settings import as_stored

WHOLE = "the observation"  # stands for a key, where a wrapper has made it one array
# What a model depends on that its spaces' shapes do not show.
HIDDEN_SETTINGS = (
    *("hfov", "min_depth", "max_depth"),
    *("robot_radius", "robot_height", "forward_step", "turn_angle", "step_duration"),
)


class ModelAgent(LearnedAgent):
    """Plays in batches, with its recurrent state and any `VecNormalize`."""

    def __init__(self, model: Any, deterministic: bool) -> None:
        self._model, self._deterministic = model, deterministic
        sensors = getattr(getattr(model, "observation_space", None), "spaces", {})
        for_critic = getattr(getattr(model, "policy", model), "critic_keys", ())
        self._sensors = {name: space for name, space in sensors.items() if name not in for_critic}
        self._records, self._doubts = _records_of(model)
        self._wrappers = _wrappers_of(model)
        self._assumed: list[str] = []
        settings = _settings_in_spaces(model, self._sensors)
        if self._records:
            if self._records[-1]["settings"].get("goal") == "person":  # it has a point's sensor
                settings.pop("goal", None)
            settings = self._records[-1]["settings"] | settings
            self.terms = [
                term
                for term in self._records[-1].get("terms", ())
                if term["kind"] != "sensor" or term["name"] in self._sensors or not self._sensors
            ]
        goals = self._sensors.get("objectgoal")
        super().__init__(settings, getattr(goals, "names", ()))
        task = settings.get("goal", "object"), settings.get("num_people", 1) > 0
        ids = {(x["goal"], x["num_people"] > 0): id_ for id_, x in reversed(ENVIRONMENTS.items())}
        is_lidar = (
            task[0] == "point"
            and settings.get("control") == "velocity"
            and "lidar" in settings["sensors"]
        )
        self.env_id = "SocialLidarNav-v0" if is_lidar else ids[task]
        if hasattr(model, "reset"):  # so it keeps state of its own, for one episode
            self.usual_envs = 1

    def env_arguments(self, requested: dict[str, Any]) -> dict[str, Any]:
        if unsettled := [name for name in self._doubts if name not in requested]:
            raise ValueError(
                f"{self.name} may have been trained with {unsettled[0]}="
                f"{' or '.join(map(repr, self._doubts[unsettled[0]]))}, since its env differs from "
                f"the one that it was made with; give {', '.join(unsettled)}"
            )
        if not hasattr(self._model, "action_space"):  # it brings no actions of its own
            names = [
                name
                for name in ("look_actions", "wait_action", "control", "require_stop")
                if name in requested
            ]
            self.adopt({name: requested[name] for name in names})
        elif not self._records:
            self._assumed = [name for name in HIDDEN_SETTINGS if name not in requested]
            if len(self._assumed) == len(HIDDEN_SETTINGS):
                raise ValueError(
                    f"{self.name} does not record which {', '.join(HIDDEN_SETTINGS)} it was "
                    "trained with. Give those that were not the defaults; if all were, say so "
                    "with hfov=79"
                )
        return super().env_arguments(requested)

    def prepare(self, env: EnvView) -> None:
        if (others := self._wrappers["others"]) and not env.wrappers:
            raise ValueError(
                f"{self.name} was trained under {' and '.join(others)}, which changes its "
                "observations or actions. Give `wrappers` or an id that does the same, or a "
                "function that does, or model.policy to score it without"
            )
        super().prepare(env)
        if hasattr(self._model, "reset") and env.num_envs > 1:
            raise ValueError(f"{self.name} has reset(), so it plays one episode; give num_envs=1")
        offered = getattr(env.observation_space, "spaces", None) or {WHOLE: env.observation_space}
        self._require_spaces(offered, env)
        self._state, self._is_first = None, np.ones(env.num_envs, bool)
        self._seen = {
            name: np.zeros((env.num_envs, *(space.shape or ())), space.dtype)
            for name, space in offered.items()
            if name in (self._sensors or offered)
        }

    def follow_episode(self) -> Follower | None:
        policy = getattr(self._model, "policy", self._model)
        return getattr(policy, "follow_episode", lambda: None)()

    def _require_spaces(self, offered: dict[str, Any], env: EnvView) -> None:
        model, wanted = self._model, self._sensors
        if not wanted and hasattr(model, "policy") and hasattr(model, "observation_space"):
            if WHOLE not in offered:
                raise ValueError(
                    f"{type(model).__name__} reads {model.observation_space}, and the env gives a "
                    "dictionary; give `wrappers`, or a function, to make the one from the other"
                )
            wanted, goals = {WHOLE: model.observation_space}, [*env.goal_names]
            if self._records and self._records[-1].get("goals", goals) != goals:
                raise ValueError(f"{self.name} was trained with another table of goals")
        for name, space in wanted.items():
            if name in PRIVILEGED_SENSORS and name not in offered:
                continue  # reading it fails, with the advice to declare it
            if name not in offered:
                raise ValueError(f"{self.name} reads {name!r}, which this env does not give")
            if sorted(space.shape) != sorted(offered[name].shape or ()):
                raise ValueError(
                    f"{self.name} reads {name!r} of shape {space.shape}, and this env gives "
                    f"{offered[name].shape}; stacked or resized observations need `wrappers`"
                )

    def choose(self, turn: Turn) -> NDArray[np.int64]:
        # Only the model knows which axis of a recurrent state is the env's, so idle envs come too.
        whole = self._state is not None or self._is_first.all()
        rows = slice(None) if whole else turn.envs
        for name, values in self._seen.items():
            values[turn.envs] = turn.observations if name == WHOLE else turn.observations[name]
        self._is_first[turn.envs] = turn.is_first
        if turn.is_first.any():
            seed_streams(turn.chance[turn.is_first][0])
            getattr(self._model, "reset", lambda: None)()
        seen: Any = {name: values[rows] for name, values in self._seen.items()}
        seen = seen.get(WHOLE, seen)
        for normaliser in self._wrappers["normalisers"]:
            seen = normalise(seen, normaliser)
        if isinstance(seen, dict):
            seen = Observations(seen, turn.observations.withheld)
        actions, self._state = self._model.predict(
            seen, self._state, self._is_first[rows], deterministic=self._deterministic
        )
        return np.asarray(actions)[turn.envs] if whole else actions

    def training_sets(self) -> list[Contents]:
        return [each for record in self._records for each in record["contents"]]

    def caveats(self, result: Evaluation) -> list[str]:
        assumed = {name: result.settings[name] for name in self._assumed}
        notes = [f"The agent is taken to have been trained with {listed(assumed)}."]
        return super().caveats(result) + (notes if assumed else [])


def _settings_in_spaces(model: Any, sensors: dict[str, Any]) -> dict[str, Any]:
    """Those that the keys and shapes of its spaces show."""
    if not sensors:
        return {}
    cameras = tuple(name for name in CAMERA_SENSORS if name in sensors)
    found: dict[str, Any] = {"action_sensor": "last_action" in sensors}
    if "objectgoal" in sensors or "pointgoal_with_gps_compass" in sensors:
        found["goal"] = "object" if "objectgoal" in sensors else "point"
    if not hasattr(getattr(model, "action_space", None), "trained_with"):
        extra = int(getattr(getattr(model, "action_space", None), "n", 4)) - 4
        found |= {"look_actions": extra > 1, "wait_action": extra % 2 == 1}
        for name in cameras:  # SB3 moves the channels of some images to the front
            shape = sensors[name].shape
            found["resolution"] = shape[:2] if shape[2] == CAMERA_SENSORS[name][0] else shape[1:]
    named = tuple(name for name in SENSORS if name in sensors)
    return found | {"sensors": (*named, "semantic") if "sge" in sensors else named}


def _records_of(model: Any) -> tuple[list[dict[str, Any]], dict[str, tuple]]:
    """What it was trained with, the latest last; and each setting that is in doubt.

    Stock SB3 keeps a model's first spaces when it is given another env. It does save the last
    observations, and those from `make_vec_env` say which env they came from.
    """
    first = getattr(getattr(model, "action_space", None), "trained_with", None)
    records = [first] if first else []
    last = getattr(model, "_last_obs", None)
    attached = getattr(
        getattr(getattr(model, "env", None), "action_space", None), "trained_with", None
    )
    if hasattr(type(model), "training_wrappers"):  # `DDPPO` keeps its record up to date
        return records, {}
    if hasattr(last, "trained_with"):
        return [*records, last.trained_with], {}  # type: ignore[union-attr]
    if attached and last is not None:  # it has trained there
        return [*records, attached], {}
    if not (first and attached):
        return records, {}
    ours, theirs = (as_stored(each["settings"]) for each in (first, attached))
    differing = [name for name in HIDDEN_SETTINGS if ours[name] != theirs[name]]
    return records, {name: (ours[name], theirs[name]) for name in differing}


def _wrappers_of(model: Any) -> TrainingWrappers:
    if recorded := getattr(model, "training_wrappers", None):
        return recorded
    venv = model.get_env() if hasattr(model, "get_env") else None
    found = TrainingWrappers(normalisers=[], others=[]) if venv is None else find_wrappers(venv)
    if not (found["normalisers"] or found["others"]) and _saw_changed_observations(model):
        kind = type(model).__name__
        raise ValueError(
            f"this {kind} was trained under VecNormalize or another wrapper of observations, which "
            f"is not in its file; load it as {kind}.load(path, env=VecNormalize.load("
            "statistics_path, venv)), or give model.policy to score it without"
        )
    return found


def _saw_changed_observations(model: Any) -> bool:
    """As far as a stock model's own attributes show."""
    last: Any = getattr(model, "_last_obs", None)
    if hasattr(last, "original"):
        return not all(_is_same(last[name], last.original.get(name)) for name in last)
    # On-policy algorithms keep raw observations only under VecNormalize; others always do.
    kept_raw = getattr(model, "_last_original_obs", None) is not None
    is_on_policy = not hasattr(model, "buffer_size")
    return kept_raw and is_on_policy and model.get_vec_normalize_env() is None


def _is_same(seen: NDArray, original: NDArray | None) -> bool:
    if original is not None and original.ndim == 4 and seen.shape != original.shape:
        original = original.transpose(0, 3, 1, 2)  # as SB3 does to images
    return original is not None and np.array_equal(seen, original)
