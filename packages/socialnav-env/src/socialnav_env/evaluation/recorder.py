"""Each finished episode as a line of `episodes.jsonl`. It reads the env beneath any wrappers."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from socialnav_env.sim.simulator import Simulator
from socialnav_env.sim.state import HUMAN_COLLISION
from socialnav_env.sim.terms import Reward

COUNTS = ("waits", "coverage_steps", "scene_collisions")  # the metrics that are whole numbers


class Recorder:
    """Call it after every step. `finished` gains each episode's env and record."""

    def __init__(self, simulator: Simulator, seed: int) -> None:
        self._simulator, self._seed, self._envs = simulator, seed, simulator.all_envs
        # Column 0 takes the action of an env that has just been reset.
        shape, axes = (len(self._envs), simulator.settings.max_steps + 1), simulator.settings.axes
        self._actions = (
            np.zeros((*shape, len(axes)), np.float32) if axes else np.zeros(shape, np.uint8)
        )
        views = (simulator.state.robots[name] for name in ("steps", "last_action", "outcome"))
        self._steps, self._last_actions, self._outcomes = views
        if axes:
            self._last_actions = simulator.state.robots["command"][:, : len(axes)]
        keys = [term.key for term in simulator.terms if isinstance(term, Reward)]
        self._totals = {key: np.zeros(len(self._envs)) for key in keys}
        self.finished: list[tuple[int, dict[str, Any]]] = []

    def __call__(self) -> None:
        self._actions[self._envs, self._steps] = self._last_actions
        for key, totals in self._totals.items():
            totals += self._simulator.task.rewards[key]
        for env in self._outcomes.nonzero()[0].tolist():
            self.finished.append((env, self._describe(env)))
            for totals in self._totals.values():
                totals[env] = 0

    def _describe(self, env: int) -> dict[str, Any]:
        simulator = self._simulator
        robot, names = simulator.state.robots[env], simulator.dataset.goal_names
        loaded, index = simulator.scene_of(env), int(robot["episode"]["index"])
        scene, own_id = loaded.scene.name, simulator.dataset.episode_id(loaded, index)
        scenario = simulator.dataset.scenario_name(loaded, index)
        present = simulator.state.people["is_present"][env]
        is_varied = robot["episode"]["is_scripted"] or simulator.settings.people_density
        metrics = {name: values.item(env) for name, values in simulator.task.metrics.items()}
        lengths = "start_distance", "path_length", "distance_to_goal"
        return {
            "episode": index,
            **({"episode_id": own_id} if own_id else {}),
            "seed": self._seed,
            "scene": scene,
            **({"scenario": scenario} if scenario else {}),
            **({"num_people": int(np.count_nonzero(present))} if is_varied else {}),
            "goal": names[robot["episode"]["goal"]] if names else simulator.settings.goal,
            "outcome": simulator.task.outcomes[robot["outcome"]],
            **({"person_hit": int(robot["hit"])} if robot["outcome"] == HUMAN_COLLISION else {}),
            **{name: value if math.isfinite(value) else None for name, value in metrics.items()},
            **{name: int(metrics[name]) for name in COUNTS},
            "steps": int(robot["steps"]),
            "reward": 0.0,  # the runner adds up what the wrappers return
            **{key: totals.item(env) for key, totals in self._totals.items()},
            **{name: float(robot[name]) for name in lengths},
            "actions": _as_json(self._actions[env, 1 : robot["steps"] + 1]),
        }


def _as_json(actions: NDArray) -> str | list[list[float]]:
    """A digit for each discrete action; or the shortest decimals that are the same float32."""
    return (
        "".join(map(str, actions))
        if actions.ndim == 1
        else actions.astype(str).astype(float).tolist()
    )
