"""Whether the task with natural people is fair, and not trivial: four agents on `val`."""

import itertools

import numpy as np
from numpy.typing import NDArray

from socialnav_env import evaluate
from socialnav_env.evaluation import Agent, Turn

METRICS = "success", "human_collision", "robot_caused_collision"


class StandsStill(Agent):
    def act(self, turn: Turn) -> NDArray[np.int64]:
        return np.full(len(turn.envs), 4)


if __name__ == "__main__":
    print("agent, crowd:", *METRICS, "people_delay")
    agents = StandsStill(), "oracle", "social-oracle", "pretrained-gru"
    for agent, crowd in itertools.product(agents, ("orca", "social_force")):
        options = {} if isinstance(agent, str) else {"wait_action": True, "sensors": ()}
        result = evaluate(agent, people_behaviour="natural", crowd=crowd, **options)
        shares = [f"{result.metrics[name]['mean']:.1%}" for name in METRICS]
        print(f"{result.agent}, {crowd}:", *shares, f"{result.metrics['people_delay']['mean']:.2f}")
