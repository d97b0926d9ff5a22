"""One training run, from a recipe to a run folder."""

import time
from collections.abc import Callable
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import configure

from socialnav_agents import run_folder
from socialnav_agents.ddppo.algorithm import DDPPO
from socialnav_agents.methods import Recipe
from socialnav_agents.policies.gru import GruPolicy
from socialnav_agents.vec_env import make_vec_env

CHECKPOINTS_PER_RUN = 10
UPDATES_PER_LOG = 10
RECENT_EPISODES = 1000  # that logged means cover
ENDLESS = 2**62


class Training(BaseCallback):
    """Keeps the run's clock, which counts steps or minutes, and saves as it goes."""

    model: DDPPO

    def __init__(
        self,
        recipe: Recipe,
        env_id: str,
        folder: Path,
        seed: int,
        steps: int | None,
        minutes: float | None,
        labels: dict[str, Any],
    ) -> None:
        super().__init__()
        run_folder.require_unused(folder)
        self._folder, self._steps, self._minutes = folder, steps, minutes
        self._start, self._checkpoints = time.monotonic(), 0
        # Freeing one large block makes glibc keep, not return, the memory of each minibatch.
        torch.empty(30 * 2**20, dtype=torch.uint8)

        envs = make_vec_env(env_id, recipe.n_envs, **recipe.env_arguments)
        envs.seed(seed)
        envs.reset()  # bad scenes fail, and kernels compile, before the folder and the clock exist
        settings = envs.get_attr("settings", 0)[0]
        # With overlap, collecting and updating already have a thread each.
        self._threads = 1 if recipe.algorithm["overlap"] else settings.num_threads
        self.model = DDPPO(
            GruPolicy,
            envs,
            lambda _: recipe.learning_rate * min(1, max(2 * (1 - self.progress), 0)),
            policy_kwargs=recipe.policy,
            stats_window_size=RECENT_EPISODES,
            seed=seed,
            **recipe.algorithm,
        )
        goals = getattr(envs.observation_space, "spaces", {}).get("objectgoal")
        self._goal_names = goals.names if goals else ()
        self._has_seen = np.zeros(len(self._goal_names), bool)
        self._config = {
            **labels,
            "env": env_id,
            "seed": seed,
            "budget": {"steps": steps, "minutes": minutes},
            **asdict(recipe),
            "env_arguments": asdict(settings),
            "goals": {"names": self._goal_names, "categories": goals.categories if goals else ()},
            "versions": {name: version(name) for name in ("socialnav-agents", "torch")},
        }

    @property
    def progress(self) -> float:
        if self._minutes:
            return (time.monotonic() - self._start) / (60 * self._minutes)
        return self.num_timesteps / (self._steps or ENDLESS)

    def run(self, on_progress: Callable[[float, str], None]) -> None:
        """Train to the end of the budget. The latest policy is saved even if that is cut short."""
        self._on_progress = on_progress
        run_folder.require_unused(self._folder)
        self._save()
        self.model.set_logger(configure(str(self._folder), ["csv", "tensorboard"]))
        usual_threads = torch.get_num_threads()
        torch.set_num_threads(self._threads or usual_threads)
        try:
            self.model.learn(self._steps or ENDLESS, self, UPDATES_PER_LOG)
            self.model.dump_logs()
            self._report()
        finally:
            torch.set_num_threads(usual_threads)
            self._save()
            self.model.logger.close()

    def _on_training_start(self) -> None:
        self._start = time.monotonic()

    def _on_step(self) -> bool:
        if self._goal_names:
            self._has_seen[self.locals["new_obs"]["objectgoal"]] = True
        return not self._minutes or self.progress < 1

    def _on_rollout_start(self) -> None:
        if self.model.num_timesteps and self.model._n_updates % UPDATES_PER_LOG == 0:
            self._report()
        if int(self.progress * CHECKPOINTS_PER_RUN) > self._checkpoints:
            self._checkpoints = int(self.progress * CHECKPOINTS_PER_RUN)
            self._save()

    def _report(self) -> None:
        note = f"{self.num_timesteps:,} steps"
        if episodes := self.model.ep_info_buffer:
            note += f", {np.mean([episode['success'] for episode in episodes]):.0%} success"
        self._on_progress(min(self.progress, 1), note)

    def _save(self) -> None:
        folder, steps = self._folder, self.model.num_timesteps
        seen = [
            name for name, is_seen in zip(self._goal_names, self._has_seen, strict=True) if is_seen
        ]
        run_folder.write_config(folder, self._config | {"goals_seen": seen, "steps_done": steps})
        if steps:
            checkpoint = folder / run_folder.CHECKPOINTS / f"{steps:012}.safetensors"
            for path in (checkpoint, folder / run_folder.POLICY_FILE):
                run_folder.save_weights(self.model.policy, path)
