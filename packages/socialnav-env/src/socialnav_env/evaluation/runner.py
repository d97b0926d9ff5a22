"""Plays each episode of a split exactly once for each seed."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from socialnav_env.envs.base import EnvBatch
from socialnav_env.envs.readout import PRIVILEGED_SENSORS, ending_info, row_of
from socialnav_env.episodes.scenarios import scenario_of
from socialnav_env.evaluation.agent import Agent, Observations, Turn
from socialnav_env.evaluation.metrics import intruded
from socialnav_env.evaluation.results import Evaluation
from socialnav_env.evaluation.social import Watcher
from socialnav_env.sim.settings import Settings
from socialnav_env.sim.simulator import Envs

Progress = Callable[[int, int], None]  # takes the episodes finished, and their total
NAMED_EPISODES = 8  # in a message


class AgentError(ValueError):
    """The agent raised, or chose no action. `evaluation` has the episodes that had finished."""

    evaluation: Evaluation


class Interrupted(KeyboardInterrupt):
    """`evaluation` has the episodes that had finished."""

    evaluation: Evaluation


def crowd_seed_for(settings: Settings, seed: int) -> int:
    return (settings.crowd_seed + seed) % 2**63


class Runner:
    def __init__(self, batch: EnvBatch, agent: Agent, indices: NDArray, result: Evaluation) -> None:
        self._batch, self._agent, self._indices, self._result = batch, agent, indices, result
        self._simulator = simulator = batch.simulator
        self._watcher = Watcher(simulator)
        shape = len(simulator.all_envs), simulator.settings.max_steps
        self._chances, self._actions = np.zeros(shape), np.zeros(shape, np.uint8)
        self._returns = np.zeros(shape[0])
        self._is_busy = np.zeros(shape[0], bool)
        self._finished = 0

    def run(self, on_progress: Progress) -> None:
        """Fill the result, which also holds what had finished if this raises."""
        result = self._result
        try:
            for seed in result.seeds:
                self._play(seed, on_progress)
        except KeyboardInterrupt:
            interruption = Interrupted(f"interrupted {self._whereabouts()}")
            interruption.evaluation = result
            raise interruption from None
        finally:
            result.episodes.sort(key=lambda episode: (episode["seed"], episode["episode"]))
            result.skipped = sorted(set(result.skipped))

    def _play(self, seed: int, on_progress: Progress) -> None:
        batch, simulator, self._seed = self._batch, self._simulator, seed
        robots, actions = simulator.state.robots, np.zeros(batch.num_envs, np.int64)
        simulator.state.rules["crowd_seed"] = crowd_seed_for(simulator.settings, seed)
        # Scene by scene, so that each is loaded once.
        scenes = simulator.dataset.scenes_of(self._indices)
        self._waiting = self._indices[np.argsort(scenes, kind="stable")]
        while len(envs := self._fill_idle_envs()):
            steps, seen = robots["steps"][envs], Observations(batch.observe(envs))
            actions[envs] = self._ask(Turn(envs, steps == 0, self._chances[envs, steps], seen))
            self._actions[envs, steps] = actions[envs]
            batch.step(envs, actions)
            self._watcher.watch(envs)
            self._returns[envs] += robots["reward"][envs]
            if len(ended := envs[batch.ended[envs]]):
                self._record(ended)
                on_progress(self._finished, len(self._indices) * len(self._result.seeds))

    def _ask(self, turn: Turn) -> np.ndarray:
        try:
            return self._batch.check_actions(self._agent.act(turn), turn.envs.shape)
        except (Exception, SystemExit) as error:
            reason, sensor = f"{type(error).__name__}: {error}", next(iter(error.args), None)
            if isinstance(error, KeyError) and sensor in PRIVILEGED_SENSORS:
                reason = (
                    f"it reads {sensor!r}, which sees through walls and so must be declared. "
                    f"Give it the attribute privileged = ({sensor!r},), or pass --privileged "
                    f"{sensor}, or privileged=[{sensor!r}] in Python. Its results will be marked"
                )
            failure = AgentError(f"{self._agent.name} failed {self._whereabouts()}: {reason}")
            failure.evaluation = self._result
            raise failure from error

    def _whereabouts(self) -> str:
        envs, culprit = self._simulator.all_envs[self._is_busy], self._agent.acting_for
        robots = self._simulator.state.robots[envs if culprit is None else [culprit]]
        indices = sorted(robots["episode"]["index"].tolist())
        if not indices:
            return "between episodes"
        seed = f" of seed {self._seed}" * (self._result.seeds != [0])
        if len(indices) == 1:
            return f"in episode {indices[0]}{seed}, after {robots['steps'][0]} steps"
        more = f" and {len(indices) - NAMED_EPISODES} more" * (len(indices) > NAMED_EPISODES)
        return f"in episodes {', '.join(map(str, indices[:NAMED_EPISODES]))}{more}{seed}"

    def _fill_idle_envs(self) -> Envs:
        """Start waiting episodes wherever there is room, and return the envs that are busy."""
        while len(self._waiting) and not self._is_busy.all():
            idle = self._simulator.all_envs[~self._is_busy]
            indices, self._waiting = np.split(self._waiting, [len(idle)])
            episodes = self._simulator.look_up(indices)
            is_playable = episodes["is_playable"] > 0
            self._result.skipped += indices[~is_playable].tolist()
            self._finished += int((~is_playable).sum())
            envs = idle[: is_playable.sum()]
            if len(envs):
                self._batch.begin(envs, episodes[is_playable])
                self._watcher.watch(envs)
            self._is_busy[envs], self._returns[envs] = True, 0
            for env, index in zip(envs, indices[is_playable], strict=True):
                np.random.default_rng([self._seed, index]).random(out=self._chances[env])
        return self._simulator.all_envs[self._is_busy]

    def _record(self, envs: Envs) -> None:
        simulator, endings = self._simulator, ending_info(self._simulator)
        for env in envs.tolist():
            robot, names = simulator.state.robots[env], simulator.dataset.goal_names
            loaded, index = simulator.scene_of(env), int(robot["episode"]["index"])
            scene, lengths = loaded.scene.name, ("start_distance", "path_length")
            own_id = simulator.dataset.episode_id(loaded, index)
            episode = {
                "episode": index,
                **({"episode_id": own_id} if own_id else {}),
                "seed": self._seed,
                "scene": scene,
                **({"scenario": scenario_of(scene)} if simulator.settings.has_scenarios else {}),
                "goal": names[robot["episode"]["goal"]] if names else "point",
                **row_of(endings, env),
                **self._watcher.metrics(env),
                "steps": int(robot["steps"]),
                "reward": float(self._returns[env]),
                **{name: float(robot[name]) for name in (*lengths, "distance_to_goal")},
                "actions": "".join(map(str, self._actions[env, : robot["steps"]])),
            }
            episode["intrusion"] = intruded(episode, simulator.settings.personal_space or 0)
            self._result.episodes.append(episode)
            self._is_busy[env], self._finished = False, self._finished + 1
