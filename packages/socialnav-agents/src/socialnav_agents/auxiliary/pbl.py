"""Predictions of bootstrapped latents (Guo et al., 2020)."""

from torch import Tensor, nn

from socialnav_agents.auxiliary.layers import ActionGru, mlp
from socialnav_agents.auxiliary.task import AuxiliaryTask, Sizes, Windows

WEIGHT = 0.15
# Keep the lengths of predictions and embeddings near 1. At the default weight, 0.02 and 0.002.
PREDICTION_LENGTH, VISUAL_LENGTH = 0.02 / WEIGHT, 0.002 / WEIGHT
TINY = 1e-8


class BootstrappedLatents(AuxiliaryTask):
    """Predict the coming embeddings from the belief, and the belief from the embedding."""

    name, horizon, weight = "pbl", 8, WEIGHT

    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.imagine = ActionGru(sizes.actions, sizes.belief)
        self.to_visual: nn.Module = mlp(sizes.belief, sizes.visual)
        self.to_belief: nn.Module = mlp(sizes.visual, sizes.belief)

    def loss(self, windows: Windows) -> Tensor:
        inside = windows.inside[:-1]
        predictions = self.to_visual(self.imagine(windows.belief, windows.actions))
        visuals = windows.visuals.detach()
        targets = windows.along(visuals / _length(visuals), slice(-1))
        ahead = windows.mean(
            (predictions / (lengths := _length(predictions)) - targets) ** 2, inside
        )

        first = windows.along(windows.visuals, 0)
        back = (self.to_belief(first / _length(first)) - windows.belief.detach()).square().mean()
        drift = PREDICTION_LENGTH * (windows.mean(lengths, inside) - 1) ** 2
        return ahead + back + drift + VISUAL_LENGTH * (_length(first).mean() - 1) ** 2


def _length(vectors: Tensor) -> Tensor:
    return (vectors.square().sum(dim=-1, keepdim=True) + TINY).sqrt()
