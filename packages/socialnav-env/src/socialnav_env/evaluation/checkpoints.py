"""Which of a run's checkpoints is scored, and on which split."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from socialnav_env.evaluation.agent import Agent
from socialnav_env.evaluation.results import Evaluation
from socialnav_env.evaluation.runner import Progress
from socialnav_env.evaluation.sampling import choose_episodes, count_offered
from socialnav_env.evaluation.trial import Trial
from socialnav_env.sim.settings import EPISODE_FILE_SUFFIXES

SELECTION_EPISODES = 500  # of val, as in the thesis
_NONE = np.zeros(0, np.int64)


class CheckpointChoice:
    """`wanted` is None for the agent as it last was, a number of steps, or "best"."""

    def __init__(
        self, trial: Trial, wanted: str | int | None, arguments: dict[str, Any], sample: str
    ) -> None:
        self._trial, self._wanted, self._arguments, self._sample = trial, wanted, arguments, sample
        self._agents = agents = {} if wanted is None else trial.agent.checkpoints()
        is_known = wanted == "best" or (str(wanted).isdecimal() and int(str(wanted)) in agents)
        if wanted is not None and not (agents and is_known):
            steps = ", ".join(map(str, agents))
            accepted = f"give best, or one of {steps}" if agents else "it has none"
            raise ValueError(
                f"checkpoint {wanted!r} is not accepted for {trial.agent.name}; {accepted}"
            )
        episodes = arguments.get("episodes")
        path = Path(episodes).expanduser() if isinstance(episodes, str | Path) else None
        self._is_one_file = bool(path and path.is_file())
        self.default_split = "test" if wanted == "best" else "val"
        if path and self._is_one_file:
            self.default_split = path.name if path.name.endswith(EPISODE_FILE_SUFFIXES) else "val"
        has_test = not path or (path / "test").is_dir()
        if wanted == "best" and "split" not in arguments and not has_test:
            raise ValueError(
                f"the best checkpoint would be chosen on the episodes that it is scored on, since "
                f"{path} has no test split. Name a checkpoint by its steps, or give --split val "
                "for results that are marked so"
            )

    def make(self, result: Evaluation, on_progress: Progress) -> tuple[Agent, NDArray]:
        """The agent, and the episodes of the result's split that chose it. Ties go to the later."""
        trial = self._trial
        if self._wanted is None:
            return trial.agent, _NONE
        if self._wanted != "best":
            result.checkpoint = int(self._wanted)
            return self._agents[result.checkpoint], _NONE
        with trial.opened(self._arguments | {"split": "val"}) as opened:
            count = min(int(count_offered(opened.batch.simulator).sum()), SELECTION_EPISODES)
            used = choose_episodes(opened.batch.simulator, count, None, 1, self._sample)
            for steps, agent in self._agents.items():
                played = trial.play(agent, opened, used, trial.new_result(opened), on_progress)
                result.selection[steps] = float(np.mean([each["spl"] for each in played.episodes]))
        result.checkpoint = max(result.selection, key=lambda at: (result.selection[at], at))
        is_same_split = self._is_one_file or result.settings["split"] == "val"
        return self._agents[result.checkpoint], used if is_same_split else _NONE
