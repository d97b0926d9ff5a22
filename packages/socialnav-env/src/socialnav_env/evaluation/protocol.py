"""`evaluate`: from whatever the user gives to results and their files."""

import contextlib
import math
from collections.abc import Iterator, Mapping, Sequence
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from socialnav_env.envs.registry import ENVIRONMENTS, find_spec
from socialnav_env.episodes.identity import find_shared
from socialnav_env.evaluation.adapters import as_agent
from socialnav_env.evaluation.agent import Agent
from socialnav_env.evaluation.checkpoints import CheckpointChoice
from socialnav_env.evaluation.loading import find_agent, find_segmenter, find_terms
from socialnav_env.evaluation.remote import remote_agent
from socialnav_env.evaluation.results import EPISODES_FILE, Evaluation, claim_folder
from socialnav_env.evaluation.runner import AgentError, Interrupted, Progress
from socialnav_env.evaluation.sampling import SAMPLES, choose_episodes
from socialnav_env.evaluation.standalone.streams import streams_restored
from socialnav_env.evaluation.trial import Trial, Wrapper
from socialnav_env.sim.labelling import Segmenter
from socialnav_env.sim.settings import settings_of
from socialnav_env.sim.simulator import Simulator
from socialnav_env.sim.terms import Term

CURVE_POINTS = 200


def evaluate(
    agent: Any,
    env: str | None = None,
    *,
    out: Path | str | None = None,
    num_episodes: int | None = None,
    episodes_per_scene: int | None = None,
    sample: str = "spread",
    num_envs: int | None = None,
    python: Path | str | None = None,
    seed: int = 0,
    seeds: int = 1,
    deterministic: bool = False,
    privileged: Sequence[str] = (),
    segmenter: Segmenter | Path | str | None = None,
    checkpoint: str | int | None = None,
    terms: Sequence[Term | str] | Term | str | None = None,
    wrappers: Sequence[Wrapper] = (),
    replays: int = 5,
    on_progress: Progress = lambda finished, total: None,
    **arguments: Any,
) -> Evaluation:
    """Score an agent on each episode of a split, by default `val`. Others are the env's arguments.

    Args:
        agent: A function of the observation; an object with `reset()` and `act(observation)`; a
            model with SB3's `predict`; an `Agent`; or any name that `socialnav evaluate` takes.
        env: Any registered id of a SocialNav env; by default the agent's, or SocialObjectNav-v0.
        out: A folder for the results' files and the report.
        num_episodes: Play only this many.
        episodes_per_scene: Leave out all but this many of each scene's, its first.
        sample: How `num_episodes` are chosen: "spread" over the scenes, or the split's "first".
        num_envs: Episodes played at once: by default 64 or more; 1 for a function or an object.
        python: Run an agent that is named as "file.py:name" or "module:name" in this interpreter.
        seed: The first seed. Each selects a draw of the people, and of sampled actions.
        seeds: How many to play every episode with.
        deterministic: Take a policy's likeliest action instead of sampling.
        privileged: Those that the agent reads of `PRIVILEGED_SENSORS` and your own sensors.
        segmenter: Predicts `semantic` and `sge`.
        checkpoint: A run's steps of training, or "best" for the one with most SPL on `val`.
            The default split is then `test`.
        terms: Your own rewards, sensors, metrics and endings, or their names as "file.py:name".
        wrappers: Functions from one Gymnasium vector env to another, the innermost first.
        replays: Episodes shown in the report.
        on_progress: Called with the episodes finished, and their total.

    Returns:
        The results. Their `metrics` are what `metrics.json` holds.
    """
    per_scene = "episodes_per_scene", 1 if episodes_per_scene is None else episodes_per_scene, 1
    counts = ("seed", seed, 0), ("seeds", seeds, 1), ("replays", replays, 0), per_scene
    for name, value, least in counts:
        if not isinstance(value, Integral) or not least <= value < 2**63:
            raise ValueError(f"{name}={value!r} is not accepted; give a whole number from {least}")
    if sample not in SAMPLES:
        raise ValueError(f"sample={sample!r} is not accepted; give {' or '.join(SAMPLES)}")
    folder, seed_range = None if out is None else Path(out), range(seed, seed + seeds)
    with contextlib.ExitStack() as cleanup:
        cleanup.enter_context(streams_restored())
        if folder:
            cleanup.enter_context(claim_folder(folder))
        own_terms = cleanup.enter_context(find_terms(terms))
        goal = (_registered(env) | arguments).get("goal") if agent == "pretrained" else None
        found = cleanup.enter_context(
            find_agent(agent, deterministic, goal)
            if python is None
            else remote_agent(agent, python)
        )
        player = as_agent(found, agent, deterministic, privileged)
        env, labeller = env or player.env_id, find_segmenter(segmenter)
        trial = Trial(player, env, num_envs, seed_range, labeller, own_terms, [*wrappers])
        choice = CheckpointChoice(trial, checkpoint, _registered(env) | arguments, sample)
        requested = {"split": choice.default_split} | _registered(env) | arguments
        with trial.opened(requested) as opened:
            simulator = opened.batch.simulator
            indices = choose_episodes(simulator, num_episodes, episodes_per_scene, seeds, sample)
            result = trial.new_result(opened)
            chosen, chosen_on = choice.make(result, on_progress)
            with _keeping(result, folder):
                trial.play(chosen, opened, indices, result, on_progress)
            result.overlap = _count_overlap(player, simulator, result, chosen_on)
            result.agent_caveats = player.caveats(result)
            result.learning_curves = _thinned(player.learning_curves())
        if folder:
            _write(result, chosen, simulator, replays, folder)
    return result


def _registered(env: str | None) -> dict[str, Any]:
    """An id's own arguments. One that was registered for training is scored on another split."""
    arguments = find_spec(env).kwargs if env else {}
    if env in ENVIRONMENTS:  # an agent's own sensors and robot come before a built-in id's
        arguments = {k: v for k, v in arguments.items() if k not in settings_of("sensors", "robot")}
    return {name: value for name, value in arguments.items() if (name, value) != ("split", "train")}


def _thinned(curves: Mapping[str, Sequence]) -> dict[str, list]:
    """Up to CURVE_POINTS of each one's finite points, with its last."""
    finite = {k: [[*map(float, x)] for x in v if np.isfinite(x).all()] for k, v in curves.items()}
    return {k: v[:: -math.ceil(len(v) / CURVE_POINTS)][::-1] for k, v in finite.items() if v}


def _write(
    result: Evaluation,
    chosen: Agent,
    simulator: Simulator,
    replays: int,
    folder: Path,
) -> None:
    from socialnav_env.evaluation.report.page import write_report

    try:
        result.write_episodes(folder)
        result.write_metrics(folder)
        write_report(result, chosen, simulator, replays, folder)
    except OSError as error:
        error.evaluation = result  # type: ignore[attr-defined]
        error.add_note(f"Every episode was played, and the files in {folder} are whole")
        raise


def _count_overlap(
    agent: Agent, simulator: Simulator, result: Evaluation, chosen_on: NDArray
) -> dict[str, int]:
    """How many of the episodes played were not new to the agent, in each way that applies."""
    played = np.unique([episode["episode"] for episode in result.episodes])
    counts = {"selection_episodes": int(np.isin(played, chosen_on).sum())}
    if training_sets := agent.training_sets():
        scenes = simulator.dataset.scenes_of(played)
        shared = np.array(find_shared(simulator.contents, training_sets))[:, scenes]
        counts["training_scenes"], counts["training_episodes"] = shared.sum(axis=1).tolist()
    return {name: count for name, count in counts.items() if count}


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
