"""`DDPPO`: collect a rollout, update on it, and repeat."""

import copy
import functools
import io
import math
import os
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import psutil
import torch
from gymnasium import spaces
from gymnasium.vector.utils import create_empty_array
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.type_aliases import GymEnv, MaybeCallback, Schedule
from stable_baselines3.common.utils import FloatSchedule
from stable_baselines3.common.vec_env import VecEnv

from socialnav_agents.ddppo.background import BackgroundUpdates
from socialnav_agents.ddppo.callbacks import RolloutView, needs_numpy, step_readers
from socialnav_agents.ddppo.device_feed import DeviceFeed, as_model_sees, is_on_device
from socialnav_agents.ddppo.feed import Feed
from socialnav_agents.ddppo.graphs import Graphs
from socialnav_agents.ddppo.outputs import dump_logs, find_taken, write_once
from socialnav_agents.ddppo.pooling import Pool, interleave
from socialnav_agents.ddppo.ppo import UpdateSettings
from socialnav_agents.ddppo.rollout import Rollout
from socialnav_agents.ddppo.tether import choose_acting_head
from socialnav_agents.ddppo.update import Logs, update
from socialnav_agents.ddppo.workers import Workers
from socialnav_agents.forecast.policy import ForecastPolicy
from socialnav_agents.policies.base import SequencePolicy, map_tensors, require_counts
from socialnav_agents.policies.belief import BeliefPolicy
from socialnav_agents.policies.gru import GruPolicy
from socialnav_agents.policies.smt import LstmPolicy, ReactivePolicy, SmtPolicy, SmtscPolicy
from socialnav_agents.vec_env import gpu_of
from socialnav_env import ActionSpace, CommandSpace
from socialnav_env.cli import write_whole
from socialnav_env.evaluation import find_wrappers

# Arguments of `PPO` that have no meaning here, each with the one value that is accepted.
_UNSUPPORTED = {"use_sde": False, "sde_sample_freq": -1, "batch_size": None}
_UNSUPPORTED |= {"rollout_buffer_class": None, "rollout_buffer_kwargs": None}


class DDPPO(BaseAlgorithm):
    """Recurrent PPO on whole sequences, in one process or in all of a `torch.distributed` group.

    Steps are counted over all workers. Arguments that are not listed are as in SB3's `PPO`.

    Args:
        policy: One of this package's policies, or its name.
        env: Any env or `VecEnv` whose actions are a `Discrete` or a 1-D `Box`.
        n_steps: Steps of each env in a rollout.
        n_minibatches: Replaces `batch_size`. Each takes all `n_steps` of its share of the envs.
        max_frames: Accumulate a minibatch's gradient in passes of this size, to save memory.
        aux_coef: The weight of the auxiliary losses' sum.
        tether_switch: The share of the run after which a tethered policy's second head takes over.
        overlap: Update while the next rollout is collected, by a policy that is then one update
            behind. That keeps a few cores busy with a network too small to share between them.
        preemption: Once this share of the workers has a rollout, the others cut theirs short.
    """

    policy_aliases: ClassVar[dict[str, type[BasePolicy]]] = {
        kind.__name__: kind
        for kind in (
            ForecastPolicy,
            GruPolicy,
            BeliefPolicy,
            ReactivePolicy,
            LstmPolicy,
            SmtPolicy,
            SmtscPolicy,
        )
    }
    policy: SequencePolicy
    env: VecEnv

    def __init__(
        self,
        policy: str | type[SequencePolicy],
        env: GymEnv | str | None,
        learning_rate: float | Schedule = 1e-3,
        n_steps: int = 32,
        n_minibatches: int = 4,
        n_epochs: int = 1,
        gamma: float = 0.99,
        gae_lambda: float = 0.95,
        clip_range: float | Schedule = 0.2,
        normalize_advantage: bool = True,
        ent_coef: float = 0.01,
        vf_coef: float = 0.5,
        aux_coef: float = 1.0,
        max_grad_norm: float = 0.5,
        max_frames: int | None = None,
        tether_switch: float = 0.8,
        overlap: bool = False,
        preemption: float = 0.6,
        stats_window_size: int = 100,
        tensorboard_log: str | None = None,
        policy_kwargs: dict[str, Any] | None = None,
        verbose: int = 0,
        seed: int | None = None,
        device: torch.device | str = "auto",
        _init_setup_model: bool = True,
        *,
        clip_range_vf: float | Schedule | None = None,
        target_kl: float | None = None,
        **others: Any,
    ) -> None:
        for name, value in others.items():
            if name not in _UNSUPPORTED or value != _UNSUPPORTED[name]:
                raise _not_supported(name)
        _require_within(1, gamma=gamma, gae_lambda=gae_lambda)
        _require_within(math.inf, vf_coef=vf_coef, aux_coef=aux_coef, max_grad_norm=max_grad_norm)
        _require_within(
            math.inf, clip_range=clip_range, clip_range_vf=clip_range_vf, target_kl=target_kl
        )
        require_counts(n_steps=n_steps, n_minibatches=n_minibatches, n_epochs=n_epochs)
        require_counts(max_frames=1 if max_frames is None else max_frames)
        for name, share in (("tether_switch", tether_switch), ("preemption", preemption)):
            if not 0 < share <= 1:
                raise ValueError(f"{name}={share!r} is not accepted; give a share above 0, up to 1")
        super().__init__(
            policy,
            env,
            learning_rate if callable(learning_rate) else float(learning_rate),
            policy_kwargs,
            int(stats_window_size),
            tensorboard_log,
            verbose,
            gpu_of(env) or device if device == "auto" else device,
            support_multi_env=True,
            seed=None if seed is None else int(seed),
            supported_action_spaces=(spaces.Discrete, spaces.Box),
        )
        self.n_steps, self.n_minibatches, self.n_epochs = map(
            int, (n_steps, n_minibatches, n_epochs)
        )
        self.gamma, self.gae_lambda, self.target_kl = gamma, gae_lambda, target_kl
        self.clip_range: Any = clip_range
        self.clip_range_vf: Any = clip_range_vf
        self.ent_coef, self.vf_coef, self.aux_coef = ent_coef, vf_coef, aux_coef
        self.normalize_advantage, self.max_grad_norm = normalize_advantage, max_grad_norm
        self.max_frames, self.tether_switch = max_frames and int(max_frames), tether_switch
        self.overlap, self.preemption = overlap, preemption
        self.seconds_trained, self._clock_start = 0.0, time.monotonic()
        self._trained_env: VecEnv | None = None
        self._saved_wrappers: Any = None
        if _init_setup_model:
            self._record_env()
            self._setup_model()

    def _setup_model(self) -> None:
        if not issubclass(self.policy_class, SequencePolicy):
            raise TypeError(
                f"DDPPO needs {', '.join(self.policy_aliases)} or another SequencePolicy, not "
                f"{self.policy_class.__name__}"
            )
        self._setup_lr_schedule()
        self.clip_range, self.clip_range_vf = map(
            _as_schedule, (self.clip_range, self.clip_range_vf)
        )
        self.rollout_buffer = RolloutView(self)
        self.set_random_seed(self.seed)
        arguments: Any = self.observation_space, self.action_space, self.lr_schedule
        self.policy = self.policy_class(*arguments, **self.policy_kwargs).to(self.device)
        self.policy.check_rollout_length(self.n_steps)
        self._workers: Workers | None = None
        self._background: BackgroundUpdates | None = None
        self._acting, self._updating = Graphs(self.device), Graphs(self.device)
        self._state = self.policy.initial_state(self.n_envs)
        self._carried: dict[str, Any] = {}  # what the policy's labels need of earlier rollouts

    def _setup_learn(self, *arguments: Any, **options: Any) -> tuple[int, BaseCallback]:
        if self.device.type == "cpu" and self._last_obs is None:  # CUDA raises its own error
            self._check_memory()
        self._record_env()
        self._require_raw_sensors()
        log_folder = self.tensorboard_log
        if find_taken(self.workers, [log_folder])[0]:
            self.tensorboard_log = None
        try:
            total_timesteps, callback = super()._setup_learn(*arguments, **options)
        finally:
            self.tensorboard_log = log_folder
        write_once(self.workers, self.logger, callback, self.env)
        return total_timesteps, callback

    @property
    def training_wrappers(self) -> Any:
        """The wrappers of the last env trained on, for evaluation; None if not recorded."""
        if self._trained_env is None:
            return self._saved_wrappers
        return find_wrappers(self._trained_env)

    def _record_env(self) -> None:
        """Record the env's settings and training scenes in the action space, which is saved."""
        if self.env is None:
            return
        self._trained_env = self.env
        old, new = self.action_space, self.env.action_space
        if isinstance(new, ActionSpace | CommandSpace):
            earlier = getattr(old, "trained_with", {}).get("contents", [])
            contents = [*earlier, *(c for c in new.trained_with["contents"] if c not in earlier)]
            new = copy.copy(new)
            new.trained_with = new.trained_with | {"contents": contents}
        self.action_space = new
        if hasattr(self, "policy"):
            self.policy.action_space = new

    def _require_raw_sensors(self) -> None:
        for normaliser in self.training_wrappers["normalisers"] if self.policy.raw_sensors else ():
            if names := [name for name in self.policy.raw_sensors if name in normaliser.obs_rms]:
                raise ValueError(
                    f"{type(self.policy).__name__} measures by {', '.join(names)}; leave them out "
                    "of VecNormalize's norm_obs_keys"
                )

    def _check_memory(self) -> None:
        """Refuse a rollout larger than memory; the OS would allocate it, then kill the run."""
        blank = create_empty_array(self.observation_space)
        step = self.policy.preprocess(map_tensors(torch.as_tensor, blank))
        step_bytes = sum(x.nbytes for x in (step.values() if isinstance(step, dict) else [step]))
        needed = step_bytes * self.n_steps * self.n_envs * (1 + self.overlap)
        if needed > (total := psutil.virtual_memory().total):
            raise MemoryError(
                f"rollouts of {self.n_envs:,} envs and {self.n_steps:,} steps need "
                f"{needed / 2**30:,.0f} GiB, and this machine has {total / 2**30:,.0f}; use fewer "
                "envs or a lower resolution"
            )

    def set_random_seed(self, seed: int | None = None) -> None:
        """Seed the generators and the env, as in SB3, but leave cuDNN's settings alone.

        Args:
            seed: None for unseeded ones.
        """
        cudnn = torch.backends.cudnn
        chosen = cudnn.deterministic, cudnn.benchmark
        super().set_random_seed(seed)
        # SB3 asks for cuDNN's slow repeatable kernels, and other kernels would still not repeat.
        cudnn.deterministic, cudnn.benchmark = chosen
        self._rng = np.random.default_rng(seed)  # of actions, and of each update's seed

    @property
    def workers(self) -> Workers:
        """The worker group. It is created lazily, so one worker alone can load a model."""
        if self._workers is None:
            self._workers = workers = Workers()
            workers.copy_first(self.policy)
            if workers.count > 1:
                self.reseed(workers.rank)
        return self._workers

    def reseed(self, *key: int) -> None:
        """Reseed the episodes and the actions. The next rollout starts with a reset.

        Args:
            *key: Integers that are mixed with the model's seed, such as a worker's rank.
        """
        self._rng = np.random.default_rng(None if self.seed is None else [self.seed, *key])
        self.env.seed(int(self._rng.integers(2**31)))
        self._last_obs = None

    def learn(
        self,
        total_timesteps: int,
        callback: MaybeCallback = None,
        log_interval: int = 1,
        tb_log_name: str = "DDPPO",
        reset_num_timesteps: bool = True,
        progress_bar: bool = False,
        max_seconds: float = math.inf,
    ) -> Self:
        """Train, in whole rollouts. Every worker must call this.

        Args:
            total_timesteps: Env steps to take, summed over envs and workers.
            callback: SB3's, or a list of them.
            log_interval: Updates between writes of the log; 0 for none.
            tb_log_name: Of the run's folder in `tensorboard_log`.
            reset_num_timesteps: Count steps and seconds from 0 again, and reset the envs.
            progress_bar: Show one, on the first worker.
            max_seconds: The run and its schedules also end after this much training in all.

        Returns:
            The model.
        """
        workers = self.workers
        pool = Pool(workers, self.env)
        total_timesteps, callback = self._setup_learn(
            int(total_timesteps),
            callback,
            reset_num_timesteps,
            tb_log_name,
            progress_bar and workers.rank == 0,
        )
        if reset_num_timesteps:
            self.seconds_trained = 0.0
        self._clock_start, iteration = time.monotonic() - self.seconds_trained, 0
        if len(self._state) != self.n_envs:
            self._state, self._carried = self.policy.initial_state(self.n_envs), {}
        if self.overlap and self._background is None:
            self._background = BackgroundUpdates(self.policy)
        pool.note_weights(self.policy)
        try:
            callback.on_training_start(locals(), globals())
            while self.num_timesteps < total_timesteps and self.seconds_trained < max_seconds:
                done = max(self.num_timesteps / total_timesteps, self.seconds_trained / max_seconds)
                self._current_progress_remaining = 1 - done
                choose_acting_head(self.policy.heads, done >= self.tether_switch)
                rollout = self.collect(callback)
                settings = self._update_settings(draws_seed=rollout is not None)
                pool.share(self.policy, self.logger, self._shared_settings(settings))
                if rollout is None:
                    break
                if self._background:
                    logs = self._background.finish(self.policy)
                    self._background.start(rollout, settings, workers)
                else:
                    logs = update(self.policy, rollout, settings, workers, self._updating)
                pool.note_weights(self.policy)
                self._record(logs)
                self._n_updates, iteration = self._n_updates + settings.n_epochs, iteration + 1
                if log_interval and iteration % log_interval == 0:
                    self.logger.record("time/iterations", iteration, exclude="tensorboard")
                    self.dump_logs()
                    for name, value in logs.items():  # as under PPO, for callbacks to read
                        self.logger.record(name, value)
        finally:
            background, self._background = self._background, None
            if background:
                self._record(background.finish(self.policy))
            if is_on_device(self) and not needs_numpy(callback):
                self._last_obs = as_model_sees(self, self.env.unwrapped.latest_observations())  # type: ignore[attr-defined]
        callback.on_training_end()
        return self

    def collect(self, callback: BaseCallback) -> Rollout | None:
        """Take the next `n_steps` of every env.

        Args:
            callback: One that `learn` has set up.

        Returns:
            The rollout, with (steps, envs) first; None if any worker's callback has asked to stop.
        """
        self.policy.set_training_mode(False)
        callback.on_rollout_start()
        policy, workers, buffer = self.policy, self.workers, self.rollout_buffer
        stays_on_device = is_on_device(self) and not needs_numpy(callback)
        feed = DeviceFeed(self, bool(step_readers(callback))) if stays_on_device else Feed(self)
        self._acting.begin_round(policy)
        preprocess = functools.partial(self._acting.run, "preprocess", policy.preprocess)
        act = functools.partial(self._acting.run, "step", policy.step)
        steps_before, length = self.num_timesteps, self.n_steps
        perceive = policy.perceive
        if type(policy).perceive is not SequencePolicy.perceive:  # a graph would copy its inputs
            perceive = functools.partial(self._acting.run, "perceive", perceive)
        observations, live = preprocess(feed.observations), policy.heads.acting
        seen, state = perceive(observations, self._state, feed.is_first)
        head, action_shape = policy.heads.action_head, self.action_space.shape or ()
        action = torch.empty(action_shape, dtype=head.dtype)
        rollout = Rollout(length, seen, self._state, action, policy.heads.count - live)
        buffer.begin(rollout)
        constants = {"self": self, "env": self.env, "callback": callback, "rollout": rollout}
        callback.update_locals(constants | {"rollout_buffer": buffer, "n_rollout_steps": length})
        uniforms = self._rng.random((length, self.n_envs, *action_shape), np.float32)
        for step, uniform in enumerate(torch.as_tensor(uniforms, device=self.device)):
            if step:
                seen, state = perceive(observations, self._state, feed.is_first)
            parameters, values, self._state = act(seen, state, feed.is_first)
            with torch.no_grad():
                chosen = head.sample(parameters[:, 0], uniform)
                log_probs = head.log_prob(parameters, chosen[:, None])  # under every head
            rollout.store_observations(step, seen)
            rollout.is_first[step] = feed.is_first
            feed.step(step, chosen, self._state)
            self.num_timesteps += self.n_envs * workers.count
            outputs = {"n_steps": step, "values": values[:, :1], "log_probs": log_probs[:, 0]}
            callback.update_locals(outputs | feed.locals)
            goes_on = callback.on_step()
            buffer.commit()
            rollout.actions[step], rewards = feed.settle()
            rollout.rewards[step] = rewards[:, live : policy.heads.count]
            rollout.log_probs[step], rollout.values[step], buffer.pos = log_probs, values, step + 1
            observations = preprocess(feed.observations)
            if not goes_on or workers.is_straggling((step + 1) / length, self.preemption):
                break
        workers.finish_rollout()
        rollout.shorten(step + 1)
        timeouts, endings = feed.drain()
        if not self._sync_workers(steps_before, rollout.is_first.numel(), endings, goes_on):
            return None

        for late in timeouts:
            continuing = torch.zeros_like(late.envs, dtype=torch.bool)
            is_full = len(late.envs) == self.n_envs
            see, value = (preprocess, act) if is_full else (policy.preprocess, policy.step)
            final_values = value(see(late.observations), late.states, continuing)[1]
            final_values = final_values.where(late.steps[:, None] >= 0, 0)
            rollout.rewards[late.steps, late.envs] += self.gamma * final_values
        next_values = act(observations, self._state, feed.is_first)[1]
        rollout.estimate_advantages(next_values, feed.is_first, self.gamma, self.gae_lambda)
        rollout.labels = policy.label(rollout.observations, rollout.is_first, self._carried)
        callback.update_locals({"n_steps": step + 1, "values": next_values[:, :1]})
        callback.on_rollout_end()
        buffer.commit()
        return rollout

    def _sync_workers(self, steps_before: int, steps: int, endings: list, goes_on: bool) -> bool:
        """Agree on the count of steps and on the clock, and on whether to go on."""
        own = steps, time.monotonic() - self._clock_start, endings, goes_on
        counts, seconds, all_endings, votes = zip(*self.workers.gather(own), strict=True)
        self.num_timesteps, self.seconds_trained = steps_before + sum(counts), max(seconds)
        infos = interleave(all_endings)  # since only the last of them are kept
        self._update_info_buffer(infos, np.ones(len(infos), bool))
        if self.workers.count > 1:
            missed = 1 - sum(counts) / (self.n_steps * self.n_envs * self.workers.count)
            self.logger.record_mean("train/preempted", missed)
        return all(votes)

    def _update_settings(self, draws_seed: bool = True) -> UpdateSettings:
        """Read the attributes before each update, since callbacks may change them."""
        if "batch_size" in vars(self):
            raise _not_supported("batch_size")
        remaining = self._current_progress_remaining
        schedules = map(_as_schedule, (self.clip_range, self.clip_range_vf))
        clip_range, clip_range_vf = (each and each(remaining) for each in schedules)
        found = {name: getattr(self, name, None) for name in UpdateSettings._fields} | {
            "learning_rate": self.lr_schedule(remaining),
            "seed": int(self._rng.integers(2**62)) if draws_seed else 0,
            "epochs_before": self._n_updates,
            "clip_range": clip_range,
            "clip_range_vf": clip_range_vf,
            "n_minibatches": min(self.n_minibatches, self.n_envs),
        }
        return UpdateSettings(**found)  # type: ignore[arg-type]

    def _shared_settings(self, settings: UpdateSettings) -> dict[str, Any]:
        """What must be the same on every worker, or their weights would drift apart."""
        groups = self.policy.optimizer.param_groups
        return settings._asdict() | {
            "seed": None,
            "max_frames": None,
            "gamma": self.gamma,
            "gae_lambda": self.gae_lambda,
            "optimiser": [{k: v for k, v in each.items() if k != "params"} for each in groups],
            "frozen weights": [n for n, p in self.policy.named_parameters() if not p.requires_grad],
        }

    def _record(self, logs: Logs) -> None:
        for name, value in logs.items():
            self.logger.record_mean(name, value)

    def dump_logs(self) -> None:
        """Write the log, with recent episodes' means. Those leave out NaN and infinite values."""
        dump_logs(self, self.seconds_trained)

    def save(
        self,
        path: str | Path | io.BufferedIOBase,
        exclude: Iterable[str] | None = None,
        include: Iterable[str] | None = None,
    ) -> None:
        """Save as in SB3. The file is replaced whole, even if several workers write it at once.

        Args:
            path: A file or a buffer. ".zip" is added to a path with no suffix.
            exclude: More attributes to leave out.
            include: Attributes to keep that would be left out.
        """
        self._saved_wrappers = self.training_wrappers
        if not isinstance(path, str | os.PathLike):
            super().save(path, exclude, include)
            return
        super().save(data := io.BytesIO(), exclude, include)
        file = Path(path) if Path(path).suffix else Path(f"{path}.zip")
        file = Path(f"{file}_2") if file.is_dir() else file
        write_whole(file.resolve(), data.getvalue(), is_shared=True)

    def _excluded_save_params(self) -> list[str]:
        own = "_workers", "_background", "_carried", "_trained_env", "_acting", "_updating"
        return [*super()._excluded_save_params(), *own]

    def _get_torch_save_params(self) -> tuple[list[str], list[str]]:
        return ["policy", "policy.optimizer"], ["_state"]


def _as_schedule(value: float | Schedule | None) -> Schedule | None:
    if value is None:
        return None
    return FloatSchedule(value if callable(value) else float(value))


def _require_within(most: float, **values: Any) -> None:
    for name, value in values.items():
        if not (value is None or callable(value) or 0 <= value <= most):
            accepted = "0 or more" if most == math.inf else f"0 to {most}"
            raise ValueError(f"{name}={value!r} is not accepted; give {accepted}")


def _not_supported(name: str) -> TypeError:
    hint = "; give n_minibatches, since each holds whole sequences" if name == "batch_size" else ""
    return TypeError(f"DDPPO does not support {name}{hint}")
