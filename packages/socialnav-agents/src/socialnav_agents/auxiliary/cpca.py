"""Action-conditional contrastive predictive coding (Guo et al., 2018)."""

from torch import Tensor, nn
from torch.nn.functional import softplus

from socialnav_agents.auxiliary.layers import HIDDEN, ActionGru
from socialnav_agents.auxiliary.task import AuxiliaryTask, Sizes, Windows


class ShortCpca(AuxiliaryTask):
    """Tell the frame that some actions lead to from a random one."""

    name, horizon = "cpca4", 4

    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.imagine = ActionGru(sizes.actions, sizes.belief)
        # The scorer's first layer in two halves, so that neither is computed twice.
        self.query = nn.Linear(sizes.belief, HIDDEN)
        self.candidate = nn.Linear(sizes.visual, HIDDEN, bias=False)
        self.score = nn.Sequential(nn.ReLU(inplace=True), nn.Linear(HIDDEN, 1))

    def loss(self, windows: Windows) -> Tensor:
        queries = self.query(self.imagine(windows.belief, windows.actions))
        candidates, later = self.candidate(windows.visuals), slice(1, None)
        positive = self.score(queries + windows.along(candidates, later))
        negative = self.score(queries + windows.shuffled(candidates, later))
        return windows.mean(softplus(-positive) + softplus(negative), windows.inside[later])


class LongCpca(ShortCpca):
    name, horizon = "cpca32", 32
