"""`DDPPO`: collect a rollout, update on it, and repeat."""

import time
from typing import Any, ClassVar, Self

import numpy as np
import torch
from gymnasium import spaces
from numpy.typing import NDArray
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.type_aliases import GymEnv, MaybeCallback, PyTorchObs, Schedule
from stable_baselines3.common.vec_env import VecEnv
from torch import Tensor

from socialnav_agents.ddppo.rollout import Rollout, map_tensors
from socialnav_agents.ddppo.update import BackgroundUpdates, Logs, UpdateSettings, update
from socialnav_agents.policies.gru import GruPolicy, sample

_MONITOR_NAMES = {"r": "ep_rew_mean", "l": "ep_len_mean"}


class DDPPO(BaseAlgorithm):
    """Recurrent PPO whose minibatches hold whole sequences, so nothing is padded.

    Arguments are as in SB3's `PPO`, except that `n_minibatches` replaces `batch_size`: each
    minibatch takes all `n_steps` of its share of the envs. With `overlap`, each update runs while
    the next rollout is collected, by a policy that is then one update behind. That keeps a few
    cores busy with a network too small to share between them.
    """

    policy_aliases: ClassVar[dict[str, type[BasePolicy]]] = {"GruPolicy": GruPolicy}
    policy: GruPolicy
    env: VecEnv

    def __init__(
        self,
        policy: str | type[GruPolicy],
        env: GymEnv | str | None,
        learning_rate: float | Schedule = 1e-3,
        n_steps: int = 32,
        n_minibatches: int = 4,
        n_epochs: int = 1,
        gamma: float = 0.99,
        gae_lambda: float = 0.95,
        clip_range: float = 0.2,
        ent_coef: float = 0.01,
        vf_coef: float = 0.5,
        max_grad_norm: float = 0.5,
        overlap: bool = False,
        stats_window_size: int = 100,
        tensorboard_log: str | None = None,
        policy_kwargs: dict[str, Any] | None = None,
        verbose: int = 0,
        seed: int | None = None,
        device: torch.device | str = "auto",
        _init_setup_model: bool = True,
    ) -> None:
        counts = {"n_steps": n_steps, "n_minibatches": n_minibatches, "n_epochs": n_epochs}
        for name, count in counts.items():
            if not isinstance(count, int) or count < 1:
                raise ValueError(f"{name}={count!r} is not accepted; give a whole number from 1")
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
        self.ent_coef, self.vf_coef, self.max_grad_norm = ent_coef, vf_coef, max_grad_norm
        self.overlap = overlap
        if _init_setup_model:
            self._setup_model()

    def _setup_model(self) -> None:
        if not issubclass(self.policy_class, GruPolicy):
            raise TypeError(
                f"DDPPO needs GruPolicy or a subclass, not {self.policy_class.__name__}"
            )
        self._setup_lr_schedule()
        self.set_random_seed(self.seed)
        arguments: Any = self.observation_space, self.action_space, self.lr_schedule
        self.policy = self.policy_class(*arguments, **self.policy_kwargs).to(self.device)
        self._state = self.policy.initial_state(self.n_envs)

    def learn(
        self,
        total_timesteps: int,
        callback: MaybeCallback = None,
        log_interval: int = 1,
        tb_log_name: str = "DDPPO",
        reset_num_timesteps: bool = True,
        progress_bar: bool = False,
    ) -> Self:
        total_timesteps, callback = self._setup_learn(
            total_timesteps, callback, reset_num_timesteps, tb_log_name, progress_bar
        )
        if len(self._state) != self.n_envs:
            self._state = self.policy.initial_state(self.n_envs)
        background = BackgroundUpdates(self.policy) if self.overlap else None
        callback.on_training_start(locals(), globals())
        iteration = 0
        while self.num_timesteps < total_timesteps:
            self._update_current_progress_remaining(self.num_timesteps, total_timesteps)
            if (rollout := self.collect(callback)) is None:
                break
            if background:
                logs = background.finish()
                background.start(rollout, self._update_settings())
            else:
                logs = update(self.policy, rollout, self._update_settings())
            self._n_updates, iteration = self._n_updates + self.n_epochs, iteration + 1
            self._record(logs)
            if log_interval and iteration % log_interval == 0:
                self.dump_logs()
        if background:
            self._record(background.finish())
        callback.on_training_end()
        return self

    def collect(self, callback: BaseCallback) -> Rollout | None:
        """The next `n_steps` of every env, or None if a callback has asked to stop."""
        self.policy.set_training_mode(False)
        callback.on_rollout_start()
        observations, is_first = self._latest()
        rollout = Rollout(self.n_steps, observations, self._state)
        for step in range(self.n_steps):
            log_probs, values, self._state = self.policy.step(observations, self._state, is_first)
            chosen = sample(log_probs)
            rollout.store_observations(step, observations)
            rollout.is_first[step], rollout.values[step], rollout.actions[step] = (
                is_first,
                values,
                chosen,
            )
            rollout.log_probs[step] = log_probs.gather(1, chosen[:, None]).squeeze(1)

            actions = chosen.cpu().numpy()
            new_obs, rewards, dones, infos = self.env.step(actions)
            self._last_obs, self._last_episode_starts = new_obs, dones  # type: ignore[assignment]
            self.num_timesteps += self.n_envs
            ended = np.flatnonzero(dones).tolist()
            self._update_info_buffer([infos[env] for env in ended], dones[ended])
            callback.update_locals(locals())
            if not callback.on_step():
                return None
            rollout.rewards[step] = torch.as_tensor(rewards)
            if cut_short := [env for env in ended if infos[env].get("TimeLimit.truncated")]:
                rollout.rewards[step, cut_short] += self.gamma * self._final_values(
                    cut_short, infos
                )
            observations, is_first = self._latest()

        next_values = self.policy.step(observations, self._state, is_first)[1]
        rollout.estimate_advantages(next_values, is_first, self.gamma, self.gae_lambda)
        callback.on_rollout_end()
        return rollout

    def _update_settings(self) -> UpdateSettings:
        return UpdateSettings(
            learning_rate=self.lr_schedule(self._current_progress_remaining),
            n_minibatches=self.n_minibatches,
            n_epochs=self.n_epochs,
            clip_range=self.clip_range,
            ent_coef=self.ent_coef,
            vf_coef=self.vf_coef,
            max_grad_norm=self.max_grad_norm,
            seed=int(torch.randint(2**62, ())),
        )

    def _record(self, logs: Logs) -> None:
        for name, value in logs.items():
            self.logger.record(f"train/{name}", value)

    def dump_logs(self) -> None:
        seconds = max((time.time_ns() - self.start_time) / 1e9, 1e-9)
        self.logger.record("time/total_timesteps", self.num_timesteps)
        self.logger.record("time/time_elapsed", round(seconds, 1))
        self.logger.record(
            "time/fps", int((self.num_timesteps - self._num_timesteps_at_start) / seconds)
        )
        episodes: Any = self.ep_info_buffer or [{}]
        for name in episodes[0]:
            if name != "t" and np.isreal(episodes[0][name]):
                mean = float(np.mean([episode[name] for episode in episodes]))
                self.logger.record(f"rollout/{_MONITOR_NAMES.get(name, name)}", mean)
        self.logger.dump(self.num_timesteps)

    def _latest(self) -> tuple[PyTorchObs, Tensor]:
        is_first = torch.as_tensor(self._last_episode_starts, dtype=torch.bool, device=self.device)
        return self._to_tensors(self._last_obs), is_first

    def _final_values(self, envs: list[int], infos: list[dict[str, Any]]) -> Tensor:
        """What episodes that ran out of time were still worth."""
        finals: Any = [infos[env]["terminal_observation"] for env in envs]
        if isinstance(finals[0], dict):
            finals = {name: [final[name] for final in finals] for name in finals[0]}
        continuing = torch.zeros(len(envs), dtype=torch.bool, device=self.device)
        return self.policy.step(self._to_tensors(finals), self._state[envs], continuing)[1]

    def _to_tensors(self, observations: NDArray | dict[str, NDArray] | None) -> PyTorchObs:
        tensors = map_tensors(
            lambda x: torch.as_tensor(np.asarray(x), device=self.device), observations
        )
        return self.policy.remember(tensors)

    def _get_torch_save_params(self) -> tuple[list[str], list[str]]:
        return ["policy", "policy.optimizer"], ["_state"]
