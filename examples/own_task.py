"""Give the thesis' agent an auxiliary task of your own."""

import tyro
from torch import Tensor, nn

from socialnav_agents import DDPPO, ActionGru, AuxiliaryTask, Sizes, Windows, make_vec_env


class GoalAhead(AuxiliaryTask):
    """Predict how much of the frame the goal will fill after each of the next actions."""

    name, horizon, weight, sensors = "goal_ahead", 6, 0.1, ("sge",)

    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.imagine = ActionGru(sizes.actions, sizes.belief)
        self.read = nn.Linear(sizes.belief, 1)

    def loss(self, windows: Windows) -> Tensor:
        guesses = self.read(self.imagine(windows.belief, windows.actions))
        errors = guesses - windows.sensor("sge")[1:]  # frame 0 is before any action
        return windows.mean(errors.square(), windows.inside[1:])


def main(steps: int = 10_000) -> None:
    venv = make_vec_env("SocialObjectNav-v0", n_envs=8, resolution=32)
    tasks = {"auxiliary": ["cpca4", "gid", GoalAhead]}
    DDPPO("BeliefPolicy", venv, 2.5e-4, policy_kwargs=tasks, verbose=1).learn(steps)


if __name__ == "__main__":
    tyro.cli(main)
