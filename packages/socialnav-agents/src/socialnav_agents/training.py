"""One training run, from its `config.json` to a full run folder."""

import contextlib
import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.vec_env import VecEnv

from socialnav_agents import run_folder, run_logs
from socialnav_agents.ddppo import checkpoint
from socialnav_agents.ddppo.algorithm import DDPPO
from socialnav_agents.mixed_vec_env import MixedVecEnv
from socialnav_agents.modular.learner import StockLearner
from socialnav_agents.modular.recipes import MODULAR_METHODS
from socialnav_agents.plan import with_frozen
from socialnav_agents.policies.heads import PRIVILEGED_CRITIC
from socialnav_agents.precision import has_fast_bfloat16
from socialnav_agents.run_config import NO_GOALS, Goals, RunConfig
from socialnav_agents.vec_env import make_vec_env
from socialnav_env import Settings, Term, updated_arguments

POLICIES_PER_RUN = 10  # weights that are kept along the way
SECONDS_BETWEEN_CHECKPOINTS = 300
SECONDS_BETWEEN_LOGS = 3
RECENT_EPISODES = 1000  # that logged means cover
ENDLESS = 2**62


def _make_envs(config: RunConfig, arguments: dict[str, Any], terms: Sequence[Term]) -> VecEnv:
    if not config.variants:
        return make_vec_env(config.env, config.n_envs, terms=terms, **arguments)
    changes: list[dict[str, Any]] = [{}, *map(dict, config.variants)]
    counts = [math.ceil(each.pop("share") * config.n_envs) for each in changes[1:]]
    if sum(counts) >= config.n_envs:
        raise ValueError(f"--varied needs {len(changes)} envs or more; give a larger --num-envs")
    parts, scenes = [], arguments.get("open_scenes", Settings.open_scenes)
    for own, count in zip(changes, [config.n_envs - sum(counts), *counts], strict=True):
        if own:  # drawing is faster when many envs share a scene
            own["open_scenes"] = math.ceil(2 * scenes * count / config.n_envs)
        parts.append(
            make_vec_env(config.env, count, terms=terms, **updated_arguments(arguments, own))
        )
    return MixedVecEnv(parts)


def build_model(
    config: RunConfig,
    rank: int = 0,
    workers: int = 1,
    tasks: Mapping[str, Any] | None = None,
    terms: Sequence[Term] = (),
) -> DDPPO:
    """`tasks` are the classes of the user's own auxiliary tasks, by name."""
    arguments: dict[str, Any] = config.env_arguments | {"shard": rank, "num_shards": workers}
    envs = _make_envs(config, arguments, terms)
    rate, anneals, device = config.learning_rate, config.anneals, envs.get_attr("device", 0)[0]

    def schedule(remaining: float) -> float:
        return rate * min(1, 2 * remaining) if anneals else rate

    shared = {"stats_window_size": RECENT_EPISODES, "seed": config.seed, "device": device}
    shared |= config.algorithm
    if modular := MODULAR_METHODS.get(config.method):
        return modular.learner(envs, schedule, policy_kwargs=dict(config.policy), **shared)
    # A checkpoint holds the frozen networks' weights, as does a run that is started from.
    stored = config.frozen if config.steps_done else config.inherited_frozen
    sources = {role: source for role, source in config.frozen.items() if role not in stored}
    options = with_frozen(config.policy_arguments(tasks), sources)
    if config.method == "forecast":  # for training alone, so that scores do not depend on the CPU
        options["mixed_precision"] = has_fast_bfloat16(torch.device(device).type)
    return DDPPO(config.policy_class, envs, schedule, policy_kwargs=options, **shared)


def compile_images(model: DDPPO) -> None:
    """Pass the policy's convolutions, if it has any, through `torch.compile`."""
    if images := getattr(model.policy.features_extractor, "images", None):
        images.compile(dynamic=False if model.device.type == "cuda" else None)


def precompile(model: DDPPO) -> None:
    """Compile on a model that is then discarded, so that a run like it starts at full speed."""
    compile_images(model)
    model.set_logger(Logger(None, []))
    with contextlib.closing(model.env):
        model.learn(1)


def _checkpoints_of(model: Any) -> Any:
    """What has its `capture` and `restore`."""
    return StockLearner if isinstance(model, StockLearner) else checkpoint


class _PausedError(Exception):
    pass


class Training(BaseCallback):
    """Runs on every worker. The first one logs and saves.

    Setting `stop_signal` on any worker makes all of them save and stop before their next rollout.
    """

    model: DDPPO
    reads_steps = False

    def __init__(self, config: RunConfig, folder: Path, model: DDPPO, resumes: bool) -> None:
        super().__init__()
        self.model, self.stop_signal, self._folder, self._resumes = model, 0, folder, resumes
        self._steps = config.budget.steps or ENDLESS
        self._seconds = 60 * (config.budget.minutes or math.inf)
        self._is_first_worker = model.workers.rank == 0
        self._settings = model.env.get_attr("settings", 0)[0]
        goals = getattr(model.observation_space, "spaces", {}).get("objectgoal")
        self._goal_names = goals.names if goals else ()
        self._has_seen = torch.zeros(len(self._goal_names), dtype=torch.bool)
        earlier = config.trained_on or ()
        contents = model.action_space.trained_with["contents"]  # type: ignore[attr-defined]
        self._config = replace(
            config,
            env_arguments=self._settings.as_dict() | {"shard": 0, "num_shards": 1},
            goals=Goals(goals.names, goals.categories) if goals else NO_GOALS,
            trained_on=(*earlier, *(each for each in contents if each not in earlier)),
        )
        self.has_new_episodes = False
        if config.steps_done or (folder / run_folder.RESUME_FILE).exists():
            self._require_same_goals(config, f"the run in {folder}")
            saved = run_folder.read_checkpoint(folder)
            run_folder.require_finite(saved["learner"], folder / run_folder.RESUME_FILE)
            self.has_new_episodes = not _checkpoints_of(model).restore(model, saved)
            self._has_seen = saved["goals_seen"]
        elif config.init:
            self._start_from(run_folder.find_start(config.init, config.method))
        # Bad scenes and sizes fail, and kernels compile, before the folder and the clock exist.
        model.set_logger(Logger(None, []))
        model._setup_learn(0, reset_num_timesteps=False)

    def _require_same_goals(self, config: RunConfig, owner: str) -> None:
        if (theirs := config.goals.names) != self._goal_names:
            raise ValueError(
                f"{owner} numbers its goals {', '.join(theirs) or 'as points'}, and these episodes "
                f"have {', '.join(self._goal_names) or 'points'}; they need the same table of goals"
            )

    def _start_from(self, source: Path) -> None:
        theirs, inherited = RunConfig.read(source), self._config.inherited_frozen
        self._require_same_goals(theirs, f"--init {source}")
        named = [role for role in self._config.frozen if role not in inherited]
        keep = [f"features_extractor.{role}." for role in named]
        if self._config.critic_keys != theirs.critic_keys:
            keep.append(PRIVILEGED_CRITIC)
        ours, others = self._config.env_arguments, theirs.env_arguments
        if any(ours[name] != others.get(name) for name in ("min_depth", "max_depth")):
            keep.append("features_extractor.arrival_ramp")
        if theirs.added_keys not in ([], self._config.added_keys):
            raise ValueError(
                f"--init {source} reads the sensors {', '.join(theirs.added_keys)}; give the same "
                "ones, and no other of your own"
            )
        if extractor := self.model.policy.features_extractor:
            extractor.learns_added_keys = True  # type: ignore[assignment]
        run_folder.load_weights(self.model.policy, source / run_folder.POLICY_FILE, keep)
        seen = [name in theirs.goals_seen for name in self._goal_names]
        self._has_seen = torch.tensor(seen, dtype=torch.bool)

    @property
    def progress(self) -> float:
        model = self.model
        return max(model.num_timesteps / self._steps, model.seconds_trained / self._seconds)

    def run(self, on_progress: Callable[[float, str], None], wandb_project: str | None) -> bool:
        """Train, and return whether the budget was reached."""
        model, folder, self._on_progress = self.model, self._folder, on_progress
        # The config's steps differ from the checkpoint's if the last save was interrupted.
        was_cut_short = self._config.steps_done != model.num_timesteps
        if self.progress >= 1 and not was_cut_short:
            return True
        with contextlib.ExitStack() as cleanup:
            if self._is_first_worker:
                cleanup.enter_context(run_folder.hold(folder))
                if not self._resumes:
                    run_folder.require_unused(folder)
                if not was_cut_short:
                    self._write_config()
                model.set_logger(
                    run_logs.make_logger(
                        folder, model.num_timesteps, asdict(self._config), wandb_project
                    )
                )
                cleanup.callback(model.logger.close)
            cleanup.callback(torch.set_num_threads, default := torch.get_num_threads())
            # With overlap, collecting and updating already have a thread each.
            torch.set_num_threads(1 if model.overlap else self._settings.num_threads or default)
            self._kept = int(self.progress * POLICIES_PER_RUN) - was_cut_short
            self._saved_at = self._logged_at = time.monotonic()
            try:
                remaining = self._steps - model.num_timesteps
                model.learn(
                    remaining, self, 0, reset_num_timesteps=False, max_seconds=self._seconds
                )
            except _PausedError:
                return False
            self._log()
            self._save(keeps_policy=True)
        return True

    def _on_step(self) -> bool:
        return True

    def _on_rollout_end(self) -> None:
        if self._goal_names and isinstance(self.model, StockLearner):
            self._has_seen[self.locals["rollout_buffer"].observations["objectgoal"].ravel()] = True
        elif self._goal_names:
            self._has_seen |= self.locals["rollout"].observations["goal"].any(dim=(0, 1)).cpu()

    def _on_rollout_start(self) -> None:
        now, kept = time.monotonic(), int(self.progress * POLICIES_PER_RUN)
        request = self.stop_signal, now - self._saved_at > SECONDS_BETWEEN_CHECKPOINTS
        stops, is_due = map(max, zip(*self.model.workers.gather(request), strict=True))
        if now - self._logged_at > SECONDS_BETWEEN_LOGS or stops:
            self._log()
        if stops or is_due or kept > self._kept:
            self._save(keeps_policy=kept > self._kept)
            self._kept = kept
        if stops:
            self.stop_signal = stops
            raise _PausedError

    def _log(self) -> None:
        self._logged_at, note = time.monotonic(), f"{self.model.num_timesteps:,} steps"
        self.model.dump_logs()
        if episodes := self.model.ep_info_buffer:
            note += f", {np.mean([episode['success'] for episode in episodes]):.0%} success"
        self._on_progress(min(self.progress, 1), note)

    def _save(self, keeps_policy: bool) -> None:
        model, folder = self.model, self._folder
        self._has_seen = torch.stack(model.workers.gather(self._has_seen)).any(dim=0)
        saved = _checkpoints_of(model).capture(model) | {"goals_seen": self._has_seen}
        if self._is_first_worker:
            # The checkpoint goes first and the config last, so a kill between them can resume.
            run_folder.write_checkpoint(folder, saved)
            run_folder.save_weights(model.policy, folder / run_folder.POLICY_FILE)
            if keeps_policy:
                name = f"{model.num_timesteps:012}.safetensors"
                run_folder.save_weights(model.policy, folder / run_folder.CHECKPOINTS / name)
            self._write_config()
        self._saved_at = time.monotonic()

    def _write_config(self) -> None:
        seen = [
            name for name, is_seen in zip(self._goal_names, self._has_seen, strict=True) if is_seen
        ]
        steps = self.model.num_timesteps
        replace(self._config, goals_seen=tuple(seen), steps_done=steps).write(self._folder)
