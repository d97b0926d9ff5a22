"""Plays each episode of a split exactly once for each seed."""

import contextlib
from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium.vector import VectorEnv
from numpy.typing import NDArray

from socialnav_env.envs.base import EnvBatch, check_actions
from socialnav_env.evaluation.agent import Agent, Turn, rows_of
from socialnav_env.evaluation.recorder import Recorder
from socialnav_env.evaluation.results import Evaluation
from socialnav_env.sim.playlist import PlaylistEndedError
from socialnav_env.sim.privileged import PRIVILEGED_SENSORS
from socialnav_env.sim.settings import Settings
from socialnav_env.sim.simulator import Envs
from socialnav_env.sim.state import IDLE
from socialnav_env.sim.terms import Sensor

Progress = Callable[[int, int], None]  # takes the episodes finished, and their total
NAMED_EPISODES = 8  # in a message


class AgentError(ValueError):
    """The agent raised, or chose no action. `evaluation` has the episodes that had finished."""

    evaluation: Evaluation


class Interrupted(KeyboardInterrupt):
    """`evaluation` has the episodes that had finished."""

    evaluation: Evaluation


def playlist_options(settings: Settings, indices: Any, seed: int) -> dict[str, Any]:
    """The options of a `reset` that plays these episodes with this seed."""
    return {"playlist": indices, "crowd_seed": (settings.crowd_seed + seed) % 2**63}


class Runner:
    """Resets `envs` once for each seed, and then only steps them, with next-step autoreset."""

    def __init__(
        self, envs: VectorEnv, batch: EnvBatch, agent: Agent, indices: NDArray, result: Evaluation
    ) -> None:
        self._envs, self._batch, self._agent, self._result = envs, batch, agent, result
        self._simulator = simulator = batch.simulator
        # Scene by scene, so that each is loaded once.
        self._indices = indices[np.argsort(simulator.dataset.scenes_of(indices), kind="stable")]
        self._chances = np.zeros((batch.num_envs, simulator.settings.max_steps))
        self._returns = np.zeros(batch.num_envs)
        robots = simulator.state.robots
        self._episodes, self._steps = robots["episode"]["index"], robots["steps"]
        self._playing = np.full(batch.num_envs, IDLE)  # the episode that the agent last saw
        own = [t.name for t in simulator.terms if isinstance(t, Sensor) and t.privileged]
        self._withheld = {*PRIVILEGED_SENSORS, *own} - set(agent.privileged)
        self._seed, self._skipped = result.seeds[0], 0

    def run(self, on_progress: Progress) -> None:
        """Fill the result, which also holds what had finished if this raises."""
        result = self._result
        try:
            for self._seed in result.seeds:
                self._play(on_progress)
        except KeyboardInterrupt:
            interruption = Interrupted(f"interrupted {self._whereabouts()}")
            interruption.evaluation = result
            raise interruption from None
        finally:
            result.episodes.sort(key=lambda episode: (episode["seed"], episode["episode"]))

    def _play(self, on_progress: Progress) -> None:
        simulator, result, before = self._simulator, self._result, len(self._result.episodes)
        self._batch.on_step = recorder = Recorder(simulator, self._seed)
        options = playlist_options(simulator.settings, self._indices, self._seed)
        space, self._playing[:] = self._envs.action_space, IDLE
        actions = np.zeros(space.shape or (), space.dtype)
        with contextlib.suppress(PlaylistEndedError):
            seen = self._envs.reset(seed=self._seed, options=options)[0]
            while len(running := self._running()) or self._has_more():
                if len(running):
                    actions[running] = self._ask(self._turn(running, seen))
                seen, rewards, terminated, truncated, _ = self._envs.step(actions.copy())
                self._returns += np.asarray(rewards)  # it restarts at an episode's first turn
                ended = np.asarray(terminated | truncated).nonzero()[0].tolist()
                if ended or recorder.finished:
                    self._record(recorder, ended)
                    done = len(result.episodes) + self._skipped + len(self._skips())
                    on_progress(done, len(self._indices) * len(result.seeds))
        result.skipped = sorted(self._skips())
        self._skipped += len(result.skipped)
        if len(result.episodes) - before + len(result.skipped) != len(self._indices):
            raise ValueError("a wrapper reset the env by itself, so some episodes were not played")

    def _skips(self) -> tuple[int, ...]:
        return self._simulator.playlist.skipped if self._simulator.playlist else ()

    def _has_more(self) -> bool:
        return bool(self._simulator.playlist and len(self._simulator.playlist.waiting))

    def _running(self) -> Envs:
        if self._simulator.playlist is None:
            raise ValueError("a wrapper must pass the options of reset() on, and give no others")
        return self._batch.backend.sort().running

    def _turn(self, envs: Envs, seen: Any) -> Turn:
        rows = slice(None) if len(envs) == len(self._playing) else envs
        indices = self._episodes[rows]
        is_first = indices != self._playing[rows]
        for row in is_first.nonzero()[0].tolist():
            env, index = envs[row], int(indices[row])
            np.random.default_rng([self._seed, index]).random(out=self._chances[env])
            self._playing[env], self._returns[env] = index, 0
        chance = self._chances[envs, self._steps[rows]]
        return Turn(envs, is_first, chance, rows_of(seen, rows, self._withheld))

    def _ask(self, turn: Turn) -> Any:
        try:
            actions = self._agent.act(turn)
            return check_actions(actions, turn.envs.shape, self._envs.single_action_space)
        except (Exception, SystemExit) as error:
            reason, sensor = f"{type(error).__name__}: {error}", next(iter(error.args), None)
            if isinstance(error, KeyError) and isinstance(sensor, str) and sensor in self._withheld:
                reason = (
                    f"it reads {sensor!r}, which is privileged and so must be declared. "
                    f"Give it the attribute privileged = ({sensor!r},), or pass --privileged "
                    f"{sensor}, or privileged=[{sensor!r}] in Python. Its results will be marked"
                )
            failure = AgentError(f"{self._agent.name} failed {self._whereabouts()}: {reason}")
            failure.evaluation = self._result
            raise failure from error

    def _record(self, recorder: Recorder, ended: list[int]) -> None:
        """`ended` are the envs that the wrappers say have ended."""
        if set(ended) - {env for env, _ in recorder.finished}:
            raise ValueError(
                "a wrapper ended an episode that the env had not, so it has no metrics. End it "
                "with an Ending term or max_steps"
            )
        for env, episode in recorder.finished:
            if episode["episode"] == self._playing[env]:
                episode["reward"] = self._returns.item(env)
            self._result.episodes.append(episode)
        recorder.finished.clear()

    def _whereabouts(self) -> str:
        culprit = self._agent.acting_for
        envs: Any = self._running() if self._simulator.playlist else []
        robots = self._simulator.state.robots[envs if culprit is None else [culprit]]
        indices = sorted(robots["episode"]["index"].tolist())
        if not indices:
            return "between episodes"
        seed = "" if self._result.seeds == [0] else f" of seed {self._seed}"
        if len(indices) == 1:
            return f"in episode {indices[0]}{seed}, after {robots['steps'][0]} steps"
        others = len(indices) - NAMED_EPISODES
        more = f" and {others} more" if others > 0 else ""
        return f"in episodes {', '.join(map(str, indices[:NAMED_EPISODES]))}{more}{seed}"
