"""An agent in an env."""

import contextlib
from collections.abc import Iterator
from typing import Any

import gymnasium as gym
from numpy.typing import NDArray

from socialnav_env.envs.base import EnvBatch
from socialnav_env.envs.readout import PRIVILEGED_SENSORS
from socialnav_env.envs.registry import env_arguments
from socialnav_env.evaluation.agent import Agent
from socialnav_env.evaluation.results import Evaluation
from socialnav_env.evaluation.runner import Progress, Runner


class Trial:
    """What stays the same when choosing a checkpoint and when scoring it."""

    def __init__(
        self, agent: Agent, env: str | None, num_envs: int | None, seeds: range, segmenter: Any
    ) -> None:
        self.agent, self.segmenter, self._seeds = agent, segmenter, seeds
        self._env, self._num_envs = env or agent.env_id, num_envs

    @contextlib.contextmanager
    def opened(self, requested: dict[str, Any]) -> Iterator[EnvBatch]:
        agent = self.agent
        arguments = env_arguments(self._env) | agent.env_arguments(requested)
        withheld = set(PRIVILEGED_SENSORS) - set(agent.privileged)
        arguments |= {"proximity_sensors": len(withheld) < len(PRIVILEGED_SENSORS)}
        num_envs = agent.usual_envs if self._num_envs is None else self._num_envs
        has_sight = bool(arguments["num_people"])
        batch = EnvBatch(num_envs, None, arguments, allows_gpu=True, has_sight=has_sight)
        with contextlib.closing(batch):
            if self.segmenter:
                batch.simulator.predict_labels(self.segmenter)
            offered = {
                k: space for k, space in batch.observation_space.items() if k not in withheld
            }
            batch.observation_space = gym.spaces.Dict(offered)
            yield batch

    def new_result(self, batch: EnvBatch) -> Evaluation:
        settings, agent, segmenter = batch.simulator.settings, self.agent, self.segmenter
        has_labels = bool({"semantic", "instance"} & set(settings.sensors))
        semantic = "predicted" if segmenter else "true" if has_labels else "none"
        name = segmenter and str(getattr(segmenter, "name", type(segmenter).__name__))
        about = settings.as_dict(), [*agent.privileged], semantic, [*self._seeds], name
        return Evaluation(agent.name, self._env, *about)

    def play(
        self,
        agent: Agent,
        batch: EnvBatch,
        indices: NDArray,
        result: Evaluation,
        on_progress: Progress,
    ) -> Evaluation:
        agent.prepare(batch)
        Runner(batch, agent, indices, result).run(on_progress)
        if not result.episodes:
            raise ValueError(
                f"none of the {len(indices)} episodes has a goal that can be reached; check that "
                "the episodes, the scenes and the robot's size belong together"
            )
        return result
