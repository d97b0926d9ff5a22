"""The proximity-aware tasks (Cancelli et al., 2023; the thesis' section 5.2.3)."""

from gymnasium.spaces import flatdim
from torch import Tensor, nn

from socialnav_agents.auxiliary.layers import ActionGru
from socialnav_agents.auxiliary.task import AuxiliaryTask, Sizes, Windows


class RiskEstimation(AuxiliaryTask):
    """Say how near the nearest person is, now and over the next steps."""

    name, horizon, sensors = "risk", 4, ("risk",)

    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.imagine = ActionGru(sizes.actions, sizes.belief)
        self.read = nn.Linear(sizes.belief, flatdim(sizes.sensors[self.sensors[0]]))

    def loss(self, windows: Windows) -> Tensor:
        estimates = self.read(self.imagine(windows.belief, windows.actions)).sigmoid()
        errors = estimates - windows.sensor(self.sensors[0])[:-1]
        return windows.mean(errors.square(), windows.inside[:-1])


class ProximityCompass(RiskEstimation):
    """The same for each direction, and farther out."""

    name, sensors = "compass", ("social_compass",)
