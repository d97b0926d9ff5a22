"""Running statistics of a network's input."""

from typing import Self

import torch
from torch import Tensor, nn

PIXELS_PER_SIDE = 8  # sampled from each image
LEAST_VARIANCE = 0.01


class Standardiser(nn.Module):
    """Brings each plane to zero mean and unit variance.

    What it sees in training counts only once training mode ends. So an update evaluates a rollout
    with the statistics that it was collected with, and workers can pool `pending` first.
    """

    pending: Tensor
    totals: Tensor

    def __init__(self, planes: int) -> None:
        super().__init__()
        # Rows are the count, the sum and the sum of squares. The prior is one uniform sample.
        prior = torch.tensor([[1], [1 / 2], [1 / 3]], dtype=torch.float64)
        self.register_buffer("totals", prior.repeat(1, planes))
        self.register_buffer("pending", torch.zeros_like(self.totals))

    def forward(self, images: Tensor) -> Tensor:
        """`images` is (batch, height, width, planes), from 0 to 1."""
        if self.training:
            rows, columns = (max(1, side // PIXELS_PER_SIDE) for side in images.shape[1:3])
            sample = images.detach()[:, rows // 2 :: rows, columns // 2 :: columns].flatten(0, 2)
            self.pending += torch.stack([sample**power for power in range(3)]).sum(dim=1)
        mean, square = self.totals[1:] / self.totals[0]
        scale = (square - mean**2).clamp(min=LEAST_VARIANCE).rsqrt()
        return torch.addcmul((-mean * scale).float(), images, scale.float())

    def train(self, mode: bool = True) -> Self:
        if not mode:
            self.totals += self.pending
            self.pending.zero_()
        return super().train(mode)
