"""What `socialnav train` needs of an algorithm, for SB3's own."""

import math
import time
from typing import Any

from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import ConvertCallback

from socialnav_agents.ddppo.checkpoint import restore_progress
from socialnav_agents.ddppo.outputs import dump_logs
from socialnav_agents.ddppo.workers import Workers


class StockLearner(BaseAlgorithm):
    """It comes before the algorithm in a class's bases. A resumed run begins new episodes."""

    overlap, seconds_trained, _max_seconds = False, 0.0, math.inf

    def _setup_model(self) -> None:
        self.workers = Workers()
        if self.workers.count > 1:
            raise ValueError("this method trains in one process; start it without torchrun")
        super()._setup_model()  # type: ignore[safe-super]

    def learn(  # type: ignore[override]
        self,
        total_timesteps: int,
        callback: Any = None,
        log_interval: int = 1,
        max_seconds: float = math.inf,
        **options: Any,
    ) -> Any:
        """As SB3's, with `DDPPO`'s `max_seconds`."""
        start, self._max_seconds = time.monotonic() - self.seconds_trained, max_seconds
        self._steps_before = self.num_timesteps

        def has_time(*_: Any) -> bool:
            self.seconds_trained = time.monotonic() - start
            return self.seconds_trained < max_seconds

        callbacks = [ConvertCallback(has_time), *filter(None, [callback])]
        interval: Any = log_interval or None
        return super().learn(total_timesteps, callbacks, interval, **options)  # type: ignore[safe-super]

    def _update_current_progress_remaining(self, num_timesteps: int, total_timesteps: int) -> None:
        """As of the previous call, so that the last update's learning rate is not 0."""
        done = max(self._steps_before / total_timesteps, self.seconds_trained / self._max_seconds)
        self._current_progress_remaining, self._steps_before = max(1 - done, 0), num_timesteps

    def dump_logs(self, iteration: int = 0) -> None:
        dump_logs(self, self.seconds_trained)

    def capture(self) -> dict[str, Any]:
        """As `ddppo.checkpoint.capture`."""
        variables = self._get_torch_save_params()[1]
        return {
            "learner": self.policy.state_dict(),
            "parameters": self.get_parameters(),
            "variables": {name: getattr(self, name).detach() for name in variables},
            "steps": self.num_timesteps,
            "seconds": self.seconds_trained,
            "episodes": list(self.ep_info_buffer or ()),
        }

    def restore(self, saved: dict[str, Any]) -> bool:
        """As `ddppo.checkpoint.restore`."""
        self.set_parameters(saved["parameters"])
        for name, values in saved["variables"].items():
            getattr(self, name).data.copy_(values)
        restore_progress(self, saved)
        self.set_random_seed(((self.seed or 0) + self.num_timesteps) % 2**31)
        return False
