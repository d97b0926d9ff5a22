"""`evaluate`: from whatever the user gives to results and their files."""

import contextlib
from collections.abc import Iterator, Sequence
from numbers import Integral
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from socialnav_env.envs.base import EnvBatch
from socialnav_env.envs.readout import PRIVILEGED_SENSORS
from socialnav_env.envs.registry import env_arguments
from socialnav_env.evaluation.adapters import as_agent, find_segmenter
from socialnav_env.evaluation.agent import Agent
from socialnav_env.evaluation.results import EPISODES_FILE, Evaluation, prepare_folder
from socialnav_env.evaluation.runner import AgentError, Interrupted, Progress, Runner
from socialnav_env.sim.labelling import Segmenter

MAX_EPISODES = 1_000_000  # over all seeds
SELECTION_EPISODES = 500  # of val, as in the thesis


def evaluate(
    agent: Any,
    env: str | None = None,
    *,
    out: Path | str | None = None,
    num_episodes: int | None = None,
    episodes_per_scene: int | None = None,
    num_envs: int | None = None,
    seed: int = 0,
    seeds: int = 1,
    deterministic: bool = False,
    privileged: Sequence[str] = (),
    segmenter: Segmenter | Path | str | None = None,
    checkpoint: str | int | None = None,
    replays: int = 5,
    on_progress: Progress = lambda finished, total: None,
    **arguments: Any,
) -> Evaluation:
    """Score an agent on each episode of a split, by default `val`. Others are the env's arguments.

    Args:
        agent: A function of the observation; an object with `reset()` and `act(observation)`; a
            model with SB3's `predict`; an `Agent`; or any name that `socialnav evaluate` takes.
        env: The environment's id; by default the agent's, or SocialObjectNav-v0.
        out: A folder for the results' files and the report.
        num_episodes: Play only the split's first episodes.
        episodes_per_scene: Leave out all but this many of each scene's, its first.
        num_envs: Episodes played at once: usually 64 or more; 1 for a function or an object.
        seed: The first seed. Each selects a draw of the people, and of sampled actions.
        seeds: How many to play every episode with.
        deterministic: Take a policy's likeliest action instead of sampling.
        privileged: Which of `risk` and `social_compass` the agent reads.
        segmenter: Predicts `semantic` and `sge`.
        checkpoint: A run's steps of training, or "best" for the one with most SPL on `val`.
        replays: Episodes shown in the report.
    """
    per_scene = "episodes_per_scene", 1 if episodes_per_scene is None else episodes_per_scene, 1
    counts = ("seed", seed, 0), ("seeds", seeds, 1), ("replays", replays, 0), per_scene
    for name, value, least in counts:
        if not isinstance(value, Integral) or not least <= value < 2**63:
            raise ValueError(f"{name}={value!r} is not accepted; give a whole number from {least}")
    folder = None if out is None else Path(out)
    if folder:
        prepare_folder(folder)
    player = as_agent(agent, deterministic, privileged)
    trial = _Trial(player, env, num_envs, range(seed, seed + seeds), find_segmenter(segmenter))
    with trial.opened(arguments) as batch:
        indices = _choose_episodes(batch, num_episodes, episodes_per_scene, seeds)
        steps, selection = _choose_checkpoint(trial, checkpoint, arguments, on_progress)
        result = trial.new_result(batch)
        result.checkpoint, result.selection = steps, selection
        with _keeping(result, folder):
            chosen = player if steps is None else player.checkpoints()[steps]
            trial.play(chosen, batch, indices, result, on_progress)
    if folder:
        from socialnav_env.evaluation.report.page import write_report

        settings, curves = batch.simulator.settings, player.learning_curves()
        try:
            result.write_episodes(folder)
            result.write_metrics(folder)
            write_report(result, settings, trial.segmenter, curves, replays, folder)
        except OSError as error:
            error.evaluation = result  # type: ignore[attr-defined]
            error.add_note(f"Every episode was played, and the files in {folder} are whole")
            raise
    return result


class _Trial:
    """What stays the same when choosing a checkpoint and when scoring it."""

    def __init__(
        self, agent: Agent, env: str | None, num_envs: int | None, seeds: range, segmenter: Any
    ) -> None:
        self.agent, self.segmenter, self._seeds = agent, segmenter, seeds
        self._env, self._num_envs = env or agent.env_id, num_envs

    @contextlib.contextmanager
    def opened(self, requested: dict[str, Any]) -> Iterator[EnvBatch]:
        agent = self.agent
        arguments = env_arguments(self._env) | agent.env_arguments({"split": "val"} | requested)
        withheld = set(PRIVILEGED_SENSORS) - set(agent.privileged)
        arguments |= {"proximity_sensors": len(withheld) < len(PRIVILEGED_SENSORS)}
        num_envs = agent.usual_envs if self._num_envs is None else self._num_envs
        has_sight = bool(arguments["num_people"])
        with contextlib.closing(EnvBatch(num_envs, None, arguments, has_sight=has_sight)) as batch:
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


def _choose_episodes(
    batch: EnvBatch, count: int | None, per_scene: int | None, seeds: int
) -> NDArray:
    """Their indices in the split."""
    dataset, limit = batch.simulator.dataset, MAX_EPISODES // seeds
    scenes = range(batch.simulator.schedule.scene_count)
    offered: Any = range(len(dataset))
    if per_scene or len(scenes) < dataset.scene_count:
        offered = np.sort(np.concatenate([dataset.indices_in(s)[:per_scene] for s in scenes]))
    total, most = len(offered) if count is None else count, min(len(offered), limit)
    if not isinstance(total, Integral) or not 1 <= total <= most:
        raise ValueError(
            f"num_episodes={count} is not accepted for a split of {len(offered):,} "
            f"episodes and {seeds:,} seeds; give 1 to {most:,}"
        )
    return np.asarray(offered[:total])


def _choose_checkpoint(
    trial: _Trial, wanted: str | int | None, arguments: dict[str, Any], on_progress: Progress
) -> tuple[int | None, dict[int, float]]:
    """Its steps and, for "best", every checkpoint's SPL. The later of two equals wins."""
    if wanted is None:
        return None, {}
    agents = trial.agent.checkpoints()
    if agents and str(wanted).isdecimal() and int(wanted) in agents:
        return int(wanted), {}
    if not agents or wanted != "best":
        accepted = (
            f"give best, or one of {', '.join(map(str, agents))}" if agents else "it has none"
        )
        raise ValueError(
            f"checkpoint {wanted!r} is not accepted for {trial.agent.name}; {accepted}"
        )
    scores = {}
    with trial.opened(arguments | {"split": "val"}) as batch:
        first = np.arange(min(len(batch.simulator.dataset), SELECTION_EPISODES))
        for steps, agent in agents.items():
            played = trial.play(agent, batch, first, trial.new_result(batch), on_progress).episodes
            scores[steps] = float(np.mean([episode["spl"] for episode in played]))
    return max(scores, key=lambda steps: (scores[steps], steps)), scores


@contextlib.contextmanager
def _keeping(result: Evaluation, folder: Path | None) -> Iterator[None]:
    """Write the episodes that had finished. They get no metrics, since short ones finish first."""
    try:
        yield
    except BaseException as error:
        if folder and result.episodes:
            result.write_episodes(folder)
            kept = f"The {len(result.episodes):,} finished episodes are in {folder / EPISODES_FILE}"
            if isinstance(error, AgentError | Interrupted):
                error.args = (f"{error}. {kept}",)
            else:
                error.add_note(kept)
        raise
