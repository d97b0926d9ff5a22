"""Plays each episode of a split exactly once."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import gymnasium as gym
import numpy as np

from socialnav_env.envs.base import EnvBatch
from socialnav_env.envs.readout import PRIVILEGED_SENSORS, ending_info, row_of
from socialnav_env.envs.registry import env_arguments
from socialnav_env.evaluation.agent import Agent, Turn
from socialnav_env.evaluation.baselines import BASELINES
from socialnav_env.sim.settings import Settings
from socialnav_env.sim.simulator import Envs

MAX_EPISODES = 1_000_000


@dataclass
class Evaluation:
    agent: str
    env_id: str
    settings: Settings
    privileged: tuple[str, ...]
    seed: int
    episodes: list[dict[str, Any]] = field(default_factory=list)  # in the split's order
    skipped: list[int] = field(default_factory=list)  # episodes whose goal cannot be reached


def evaluate(
    agent: Agent | str,
    env_id: str | None = None,
    num_episodes: int | None = None,
    num_envs: int = 64,
    seed: int = 0,
    on_progress: Callable[[int, int], None] = lambda finished, total: None,
    **arguments: Any,
) -> Evaluation:
    """Score an agent, or a baseline by name, on the first episodes of a split: all of `val`."""
    if isinstance(agent, str):
        if agent not in BASELINES:
            raise ValueError(f"agent {agent!r} is not a baseline; give {', '.join(BASELINES)}")
        agent = BASELINES[agent]()
    if seed < 0:
        raise ValueError(f"seed={seed} is not accepted; give a whole number from 0")
    env_id = env_id or agent.env_id
    arguments = env_arguments(env_id) | agent.env_arguments({"split": "val"} | arguments)
    batch = EnvBatch(num_envs, None, arguments)
    available = len(batch.simulator.dataset)
    total, most = available if num_episodes is None else num_episodes, min(available, MAX_EPISODES)
    if not 1 <= total <= most:
        raise ValueError(
            f"num_episodes={num_episodes} is not accepted for a split of {available:,} episodes; "
            f"give 1 to {most:,}"
        )
    withheld = set(PRIVILEGED_SENSORS) - set(agent.privileged)
    offered = {name: s for name, s in batch.observation_space.items() if name not in withheld}
    batch.observation_space = gym.spaces.Dict(offered)
    agent.prepare(batch)

    result = Evaluation(agent.name, env_id, batch.simulator.settings, agent.privileged, seed)
    with contextlib.closing(batch):
        _Runner(batch, agent, total, result).run(on_progress)
    if not result.episodes:
        raise ValueError(
            f"none of the {total} episodes has a goal that can be reached; check that the "
            "episodes, the scenes and the robot's size belong together"
        )
    result.episodes.sort(key=lambda episode: episode["episode"])
    result.skipped.sort()
    return result


class _Runner:
    def __init__(self, batch: EnvBatch, agent: Agent, total: int, result: Evaluation) -> None:
        self._batch, self._agent, self._total, self._result = batch, agent, total, result
        self._simulator = simulator = batch.simulator
        # Scene by scene, so that each is loaded once.
        self._waiting = np.argsort(simulator.dataset.scenes_of(np.arange(total)), kind="stable")
        shape = len(simulator.all_envs), simulator.settings.max_steps
        self._chances, self._actions = np.zeros(shape), np.zeros(shape, np.uint8)
        self._returns = np.zeros(shape[0])
        self._is_busy = np.zeros(shape[0], bool)

    def run(self, on_progress: Callable[[int, int], None]) -> None:
        batch, robots, result = self._batch, self._simulator.state.robots, self._result
        actions = np.zeros(len(robots), np.int64)
        while len(envs := self._fill_idle_envs()):
            steps = robots["steps"][envs]
            turn = Turn(envs, steps == 0, self._chances[envs, steps], batch.observe(envs))
            actions[envs] = batch.check_actions(self._agent.act(turn), envs.shape)
            self._actions[envs, steps] = actions[envs]
            batch.step(envs, actions)
            self._returns[envs] += robots["reward"][envs]
            if len(ended := envs[batch.ended[envs]]):
                self._record(ended)
                on_progress(len(result.episodes) + len(result.skipped), self._total)

    def _fill_idle_envs(self) -> Envs:
        """Start waiting episodes wherever there is room, and return the envs that are busy."""
        while len(self._waiting) and not self._is_busy.all():
            idle = self._simulator.all_envs[~self._is_busy]
            indices, self._waiting = np.split(self._waiting, [len(idle)])
            episodes = self._simulator.look_up(indices)
            is_playable = episodes["is_playable"] > 0
            self._result.skipped += indices[~is_playable].tolist()
            envs = idle[: is_playable.sum()]
            if len(envs):
                self._batch.begin(envs, episodes[is_playable])
            self._is_busy[envs], self._returns[envs] = True, 0
            for env, index in zip(envs, indices[is_playable], strict=True):
                np.random.default_rng([self._result.seed, index]).random(out=self._chances[env])
        return self._simulator.all_envs[self._is_busy]

    def _record(self, envs: Envs) -> None:
        simulator, endings = self._simulator, ending_info(self._simulator)
        for env in envs.tolist():
            robot, names = simulator.state.robots[env], simulator.dataset.goal_names
            episode = {
                "episode": int(robot["episode"]["index"]),
                "scene": simulator.site_of(env).scene.name,
                "goal": names[robot["episode"]["goal"]] if names else "point",
                **row_of(endings, env),
                "steps": int(robot["steps"]),
                "reward": float(self._returns[env]),
                **{
                    k: float(robot[k])
                    for k in ("start_distance", "path_length", "distance_to_goal")
                },
                "actions": "".join(map(str, self._actions[env, : robot["steps"]])),
            }
            self._result.episodes.append(episode)
        self._is_busy[envs] = False
