"""A function or an object that plays one episode at a time."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from socialnav_env.envs.base import check_actions
from socialnav_env.evaluation.agent import Agent, Turn, rows_of
from socialnav_env.evaluation.standalone.observations import Observations
from socialnav_env.evaluation.view import EnvView, simulator_of

HABITAT_ACTIONS = {"move_forward": "forward", "turn_left": "left", "turn_right": "right"}


class SingleAgent(Agent):
    """It may keep state anywhere, so it gets one env unless the user asks for more."""

    usual_envs = 1

    def __init__(self, players: Any) -> None:
        """`players` are `Players`, or stand for those of another Python."""
        self._players = players

    def prepare(self, env: EnvView) -> None:
        self._goal_names = env.goal_names
        self._actions = getattr(env.action_space, "names", ())  # a wrapper's own space has none
        self._space, self._simulator = env.action_space, simulator_of(env)
        if not self._players.prepare(env.settings) and env.num_envs > 1:
            raise ValueError(
                f"{self.name} keeps state that cannot be copied for each env; give num_envs=1, or "
                "a class"
            )

    def act(self, turn: Turn) -> NDArray:
        actions = []
        for row, self.acting_for in enumerate(turn.envs.tolist()):
            seen = rows_of(turn.observations, row)
            if isinstance(seen, Observations):
                seen.pitch = self._simulator.state.robots["pitch"].item(self.acting_for)
                seen.goal_name = self._simulator.settings.goal
                if "objectgoal" in seen:
                    seen.goal_name = self._goal_names[seen["objectgoal"]]
            chance = turn.chance.item(row) if turn.is_first[row] else None
            actions.append(self._number(self._players.act(self.acting_for, chance, seen)))
        self.acting_for = None
        return np.array(actions)

    def _number(self, action: Any) -> Any:
        """Habitat's agents return `{"action": …}`, with a number or a name."""
        action = action.get("action", action) if isinstance(action, Mapping) else action
        if not (names := self._actions):
            return action
        if isinstance(action, str) and HABITAT_ACTIONS.get(action.lower(), action.lower()) in names:
            return names.index(HABITAT_ACTIONS.get(action.lower(), action.lower()))
        if type(action) is int and 0 <= action < len(names):
            return action
        return check_actions(np.squeeze(action), (), self._space).item()
