"""`DDPPO`: collect a rollout, update on it, and repeat."""

import math
import time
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
from stable_baselines3.common.vec_env import VecEnv

from socialnav_agents.ddppo.device_feed import DeviceFeed, is_on_device
from socialnav_agents.ddppo.feed import Feed
from socialnav_agents.ddppo.rollout import Rollout
from socialnav_agents.ddppo.update import BackgroundUpdates, Logs, UpdateSettings, update
from socialnav_agents.ddppo.workers import Workers
from socialnav_agents.policies.base import SequencePolicy, map_tensors, require_counts
from socialnav_agents.policies.belief import BeliefPolicy
from socialnav_agents.policies.gru import GruPolicy
from socialnav_agents.policies.heads import sample
from socialnav_agents.policies.smt import LstmPolicy, ReactivePolicy, SmtPolicy, SmtscPolicy

_MONITOR_NAMES = {"r": "ep_rew_mean", "l": "ep_len_mean"}


class DDPPO(BaseAlgorithm):
    """Recurrent PPO on whole sequences, in one process or in all of a `torch.distributed` group.

    Arguments are as in SB3's `PPO`, and steps are counted over all workers. Besides:

    Args:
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
        for kind in (GruPolicy, BeliefPolicy, ReactivePolicy, LstmPolicy, SmtPolicy, SmtscPolicy)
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
        clip_range: float = 0.2,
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
    ) -> None:
        require_counts(n_steps=n_steps, n_minibatches=n_minibatches, n_epochs=n_epochs)
        require_counts(max_frames=1 if max_frames is None else max_frames)
        for name, share in (("tether_switch", tether_switch), ("preemption", preemption)):
            if not 0 < share <= 1:
                raise ValueError(f"{name}={share!r} is not accepted; give a share above 0, up to 1")
        super().__init__(
            policy,
            env,
            learning_rate,
            policy_kwargs,
            stats_window_size,
            tensorboard_log,
            verbose,
            device,
            support_multi_env=True,
            seed=seed,
            supported_action_spaces=(spaces.Discrete,),
        )
        self.n_steps, self.n_minibatches, self.n_epochs = n_steps, n_minibatches, n_epochs
        self.gamma, self.gae_lambda, self.clip_range = gamma, gae_lambda, clip_range
        self.ent_coef, self.vf_coef, self.aux_coef = ent_coef, vf_coef, aux_coef
        self.normalize_advantage, self.max_grad_norm = normalize_advantage, max_grad_norm
        self.max_frames, self.tether_switch = max_frames, tether_switch
        self.overlap, self.preemption = overlap, preemption
        self.seconds_trained, self._clock_start = 0.0, time.monotonic()
        if _init_setup_model:
            self._setup_model()

    def _setup_model(self) -> None:
        if not issubclass(self.policy_class, SequencePolicy):
            raise TypeError(
                f"DDPPO needs {', '.join(self.policy_aliases)} or another SequencePolicy, not "
                f"{self.policy_class.__name__}"
            )
        self._setup_lr_schedule()
        self.set_random_seed(self.seed)
        arguments: Any = self.observation_space, self.action_space, self.lr_schedule
        self.policy = self.policy_class(*arguments, **self.policy_kwargs).to(self.device)
        self.policy.check_rollout_length(self.n_steps)
        self._workers: Workers | None = None
        self._background: BackgroundUpdates | None = None
        self._state = self.policy.initial_state(self.n_envs)
        self._carried: dict[str, Any] = {}  # what the policy's labels need of earlier rollouts

    def _setup_learn(self, *arguments: Any, **options: Any) -> tuple[int, BaseCallback]:
        if self.device.type == "cpu" and self._last_obs is None:  # a GPU says when it is full
            self._check_memory()
        return super()._setup_learn(*arguments, **options)

    def _check_memory(self) -> None:
        """The system would grant a rollout of any size, and kill the process as it filled."""
        blank = create_empty_array(self.observation_space)
        step = self.policy.remember(map_tensors(torch.as_tensor, blank))
        step_bytes = sum(x.nbytes for x in (step.values() if isinstance(step, dict) else [step]))
        needed = step_bytes * self.n_steps * self.n_envs * (1 + self.overlap)
        if needed > (total := psutil.virtual_memory().total):
            raise MemoryError(
                f"rollouts of {self.n_envs:,} envs and {self.n_steps:,} steps need "
                f"{needed / 2**30:,.0f} GiB, and this machine has {total / 2**30:,.0f}; use fewer "
                "envs or a lower resolution"
            )

    def set_random_seed(self, seed: int | None = None) -> None:
        super().set_random_seed(seed)
        self._rng = np.random.default_rng(seed)  # of actions, and of each update's seed

    @property
    def workers(self) -> Workers:
        """Met on first use, so that one worker alone can load or evaluate a model."""
        if self._workers is None:
            self._workers = workers = Workers()
            workers.copy_first(self.policy)
            if workers.count > 1:
                self.reseed(workers.rank)
        return self._workers

    def reseed(self, *key: int) -> None:
        """Move to other streams of episodes and of actions."""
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
        """As in SB3. The run and its schedules also end at `max_seconds` of training in all."""
        workers = self.workers
        total_timesteps, callback = self._setup_learn(
            total_timesteps, callback, reset_num_timesteps, tb_log_name, progress_bar
        )
        self.seconds_trained *= not reset_num_timesteps
        self._clock_start = time.monotonic() - self.seconds_trained
        if len(self._state) != self.n_envs:
            self._state, self._carried = self.policy.initial_state(self.n_envs), {}
        if self.overlap and self._background is None:
            self._background = BackgroundUpdates(self.policy)
        callback.on_training_start(locals(), globals())
        try:
            while (
                done := max(
                    self.num_timesteps / total_timesteps, self.seconds_trained / max_seconds
                )
            ) < 1:
                self._current_progress_remaining = 1 - done
                if self.policy.tethered and done >= self.tether_switch:
                    self.policy.heads.acting = 1
                if (rollout := self.collect(callback)) is None:
                    break
                settings = self._update_settings()
                if self._background:
                    self._record(self._background.finish())
                    self._background.start(rollout, settings, workers)
                else:
                    self._record(update(self.policy, rollout, settings, workers))
                self._n_updates += self.n_epochs
                if log_interval and self._n_updates // self.n_epochs % log_interval == 0:
                    self.dump_logs()
        finally:
            background, self._background = self._background, None
            if background:
                self._record(background.finish())
        callback.on_training_end()
        return self

    def collect(self, callback: BaseCallback) -> Rollout | None:
        """The next `n_steps` of every env, or None if any worker's callback has asked to stop."""
        policy, workers = self.policy, self.workers
        policy.set_training_mode(False)
        callback.on_rollout_start()
        feed = DeviceFeed(self) if is_on_device(self) else Feed(self)
        steps_before = self.num_timesteps
        observations, live = policy.remember(feed.observations), policy.heads.acting
        rollout = Rollout(self.n_steps, observations, self._state, policy.heads.count - live)
        chances = self._rng.random((self.n_steps, self.n_envs), np.float32)
        for step, chance in enumerate(torch.as_tensor(chances, device=self.device)):
            log_probs, values, self._state = policy.step(observations, self._state, feed.is_first)
            chosen = sample(log_probs[:, 0], chance)
            rollout.store_observations(step, observations)
            rollout.is_first[step], rollout.actions[step] = feed.is_first, chosen
            rollout.log_probs[step] = log_probs.take_along_dim(chosen[:, None, None], 2).squeeze(2)
            rollout.values[step] = values
            rollout.rewards[step] = feed.step(step, chosen, self._state)[
                :, live : policy.heads.count
            ]
            observations = policy.remember(feed.observations)
            self.num_timesteps += self.n_envs * workers.count
            callback.update_locals(locals() | feed.locals)
            goes_on = callback.on_step()
            if not goes_on or workers.is_straggling((step + 1) / self.n_steps, self.preemption):
                break
        workers.finish_rollout()
        rollout.shorten(step + 1)
        timeouts, endings = feed.drain()
        if not self._compare_notes(steps_before, rollout.actions.numel(), endings, goes_on):
            return None

        for late in timeouts:
            continuing = torch.zeros_like(late.envs, dtype=torch.bool)
            worth = policy.step(policy.remember(late.observations), late.states, continuing)[1]
            rollout.rewards[late.steps, late.envs] += self.gamma * worth
        next_values = policy.step(observations, self._state, feed.is_first)[1]
        rollout.estimate_advantages(next_values, feed.is_first, self.gamma, self.gae_lambda)
        rollout.labels = policy.label(rollout.observations, rollout.is_first, self._carried)
        callback.on_rollout_end()
        return rollout

    def _compare_notes(self, steps_before: int, steps: int, endings: list, goes_on: bool) -> bool:
        """Agree on the count of steps and on the clock, and on whether to go on."""
        notes = steps, time.monotonic() - self._clock_start, endings, goes_on
        counts, seconds, all_endings, wishes = zip(*self.workers.gather(notes), strict=True)
        self.num_timesteps, self.seconds_trained = steps_before + sum(counts), max(seconds)
        for infos in all_endings:
            self._update_info_buffer(infos, np.ones(len(infos), bool))
        if self.workers.count > 1:
            missed = 1 - sum(counts) / (self.n_steps * self.n_envs * self.workers.count)
            self.logger.record_mean("train/preempted", missed)
        return all(wishes)

    def _update_settings(self) -> UpdateSettings:
        rate, seed = self.lr_schedule(self._current_progress_remaining), self._rng.integers(2**62)
        others = (getattr(self, name) for name in UpdateSettings._fields[3:])
        return UpdateSettings(rate, int(seed), self._n_updates, *others)

    def _record(self, logs: Logs) -> None:
        for name, value in logs.items():
            self.logger.record_mean(name, value)

    def dump_logs(self) -> None:
        seconds = max((time.time_ns() - self.start_time) / 1e9, 1e-9)
        self.logger.record("time/total_timesteps", self.num_timesteps)
        self.logger.record("time/time_elapsed", round(self.seconds_trained, 1))
        self.logger.record(
            "time/fps", int((self.num_timesteps - self._num_timesteps_at_start) / seconds)
        )
        episodes: Any = self.ep_info_buffer or [{}]
        for name in episodes[0]:
            if name != "t" and np.isreal(episodes[0][name]):
                mean = float(np.mean([episode[name] for episode in episodes]))
                self.logger.record(f"rollout/{_MONITOR_NAMES.get(name, name)}", mean)
        self.logger.dump(self.num_timesteps)

    def _excluded_save_params(self) -> list[str]:
        return [*super()._excluded_save_params(), "_workers", "_background", "_carried"]

    def _get_torch_save_params(self) -> tuple[list[str], list[str]]:
        return ["policy", "policy.optimizer"], ["_state"]
