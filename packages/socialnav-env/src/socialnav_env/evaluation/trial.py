"""An agent in an env that Gymnasium makes."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import gymnasium as gym
from gymnasium.vector import AutoresetMode, SyncVectorEnv, VectorEnv
from numpy.typing import NDArray

from socialnav_env.envs.base import EnvBatch, TaskInfo
from socialnav_env.envs.registry import find_spec
from socialnav_env.evaluation.agent import Agent
from socialnav_env.evaluation.results import Evaluation
from socialnav_env.evaluation.runner import Progress, Runner
from socialnav_env.evaluation.view import STATE, EnvView
from socialnav_env.sim.privileged import PRIVILEGED_SENSORS
from socialnav_env.sim.simulator import ForEvaluation
from socialnav_env.sim.terms import Sensor, Term, check_terms

Wrapper = Callable[[VectorEnv], VectorEnv]
# These change nothing in an episode, or are reported in another way.
_UNLISTED = ("PassiveEnvChecker", "OrderEnforcing", "TimeLimit", "PredictedLabels")


class Opened(NamedTuple):
    envs: VectorEnv  # with its wrappers
    batch: EnvBatch  # beneath them
    view: EnvView


@dataclass
class Trial:
    """What stays the same when choosing a checkpoint and when scoring it."""

    agent: Agent
    env_id: str
    num_envs: int | None
    seeds: range
    segmenter: Any
    terms: Sequence[Term] | None  # None if the user said nothing of them
    wrappers: Sequence[Wrapper]

    @contextlib.contextmanager
    def opened(self, requested: dict[str, Any]) -> Iterator[Opened]:
        """`requested` has the id's own arguments, as well as the user's."""
        agent, spec = self.agent, find_spec(self.env_id)
        arguments = agent.env_arguments(dict(requested))
        own, wanted = arguments.get("control"), requested.get("control", spec.kwargs.get("control"))
        if own and wanted and own != wanted and self.env_id != agent.env_id:
            raise ValueError(f"{agent.name} has control={own!r}, and {self.env_id} has {wanted!r}")
        needed = {PRIVILEGED_SENSORS[x] for x in agent.privileged if x in PRIVILEGED_SENSORS}
        for setting in needed | (arguments.keys() & PRIVILEGED_SENSORS.values()):
            arguments[setting] = setting in needed
        if self.terms:
            arguments["terms"] = (*check_terms(spec.kwargs.get("terms")), *self.terms)
        if self.segmenter:
            arguments["segmenter"] = self.segmenter
        arguments["evaluation"] = ForEvaluation(agent.privileged)
        with contextlib.closing(inner := self._make(spec, arguments)):
            envs = inner
            for wrapper in self.wrappers:
                if not isinstance(envs := wrapper(envs), VectorEnv):
                    raise ValueError(
                        f"the wrapper {wrapper!r} is not one of Gymnasium's vector envs"
                    )
            core, names = _unwrap(envs)
            self._check_terms(core.terms)
            yield Opened(envs, core.batch, EnvView(envs, core.batch, names, agent.privileged))
            envs.close()  # a wrapper may have files to finish

    def _make(self, spec: Any, arguments: dict[str, Any]) -> VectorEnv:
        """An id that has only a single env, or wraps one, plays one episode at a time."""
        options: dict[str, Any]
        if spec.vector_entry_point and not spec.additional_wrappers:
            count = self.agent.usual_envs if self.num_envs is None else self.num_envs
            options = arguments | {"autoreset_mode": AutoresetMode.NEXT_STEP}
        else:
            count, options = 1, arguments | {"vectorization_mode": "sync"}
        try:
            return gym.make_vec(spec, count, **options)
        except TypeError as error:
            if "unexpected keyword argument" not in str(error):
                raise
            raise ValueError(
                f"env {self.env_id!r} cannot be scored: its entry point must pass its keyword "
                f"arguments on to a SocialNav env. {error}"
            ) from None

    def _check_terms(self, terms: Sequence[Term]) -> None:
        agent = self.agent
        given = {(term.kind, term.name): term.describe() for term in terms}
        for term in agent.terms:
            found, name = (
                given.get((term["kind"], term["name"])),
                f"{term['kind']} {term['name']!r}",
            )
            is_read = term["kind"] == "sensor"
            if not found and (is_read or self.terms is None):
                otherwise = "" if is_read else "; or score it without, by --terms none or terms=()"
                raise ValueError(
                    f"{agent.name} was trained with your {name}. Give it again, as --terms "
                    f"file.py:name or terms=[…]{otherwise}"
                )
            if found and is_read and found["space"] != term["space"]:
                raise ValueError(
                    f"{agent.name} was trained with the {name} in the space {term['space']}, not "
                    f"{found['space']}"
                )
        own = [term.name for term in terms if isinstance(term, Sensor)]
        known = [*PRIVILEGED_SENSORS, *own]
        if unknown := [
            n for n in agent.privileged if n not in (*known, STATE, *type(agent).privileged)
        ]:
            raise ValueError(
                f"privileged={unknown[0]!r} is not accepted; give {' or '.join(known)}"
            )

    def new_result(self, opened: Opened) -> Evaluation:
        simulator, agent = opened.batch.simulator, self.agent
        segmenter = simulator.labeller.segmenter if simulator.labeller else None
        has_labels = bool({"semantic", "instance"} & set(simulator.settings.sensors))
        has_map = ["map"] if "waypoints" in simulator.settings.sensors else []
        return Evaluation(
            agent.name,
            self.env_id,
            simulator.settings.as_dict(),
            [*dict.fromkeys([*agent.privileged, *has_map])],
            "predicted" if segmenter else "true" if has_labels else "none",
            [*self.seeds],
            str(getattr(segmenter, "name", type(segmenter).__name__)) if segmenter else None,
            terms=[term.describe() for term in simulator.terms],
            wrappers=[*opened.view.wrappers],
        )

    def play(
        self,
        agent: Agent,
        opened: Opened,
        indices: NDArray,
        result: Evaluation,
        on_progress: Progress,
    ) -> Evaluation:
        agent.prepare(opened.view)
        Runner(opened.envs, opened.batch, agent, indices, result).run(on_progress)
        if not result.episodes:
            raise ValueError(
                f"none of the {len(indices)} episodes has a goal that can be reached; check that "
                "the episodes, the scenes and the robot's size belong together"
            )
        return result


def _unwrap(env: Any) -> tuple[TaskInfo, list[str]]:
    """The SocialNav env at the centre, and the names of its wrappers, the innermost first."""
    names: list[str] = []
    while not isinstance(env, TaskInfo):
        if isinstance(env, SyncVectorEnv) and env.num_envs == 1:
            env = env.envs[0]
        elif isinstance(env, gym.Wrapper | gym.vector.VectorWrapper):
            names.insert(0, type(env).__name__)
            env = env.env
        else:
            raise ValueError(f"{env} cannot be scored, since it is not a SocialNav env")
    if env.batch.simulator.evaluation is None:
        raise ValueError(
            "an id's entry point must pass its keyword arguments on to the SocialNav env"
        )
    return env, [name for name in names if name not in _UNLISTED]
