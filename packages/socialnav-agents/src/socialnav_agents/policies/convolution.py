"""A small convolutional network over the cameras, at any resolution."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from socialnav_env import CATEGORIES

PATCH = 4  # pixels along the side of the first layer's window
MAX_CELLS = 4  # along the side of the last feature map
EMBEDDING = 4  # channels for each category


class ImageEncoder(nn.Module):
    def __init__(self, planes: int, side: int, channels: Sequence[int], has_ids: bool) -> None:
        """`side` is the image's longer one. The last of `channels` repeats as needed."""
        super().__init__()
        if has_ids:
            self.embedding = nn.Embedding(len(CATEGORIES), EMBEDDING)
            nn.init.normal_(self.embedding.weight, std=0.3)
        width, cells = channels[0], -(-side // PATCH)
        stem = nn.Conv2d(planes + has_ids * EMBEDDING, width, PATCH, PATCH)
        self.layers = nn.Sequential(stem, nn.ReLU(inplace=True))
        while cells > MAX_CELLS:
            following = channels[min(len(self.layers) // 2, len(channels) - 1)]
            self.layers.extend([nn.Conv2d(width, following, 3, 2, 1), nn.ReLU(inplace=True)])
            width, cells = following, -(-cells // 2)

    def forward(self, image: Tensor, ids: Tensor | None) -> Tensor:
        """`image` is (batch, height, width, planes), and `ids` lacks the last axis."""
        if ids is not None:
            # The same as calling the embedding, whose backward pass is many times slower on a CPU.
            embedded = self.embedding.weight.index_select(0, ids.flatten())
            image = torch.cat([image, embedded.view(*ids.shape, -1)], dim=3)
        padding = 0, 0, 0, -image.shape[2] % PATCH, 0, -image.shape[1] % PATCH
        image = functional.pad(image, padding) if any(padding) else image
        return self.layers(image.permute(0, 3, 1, 2)).flatten(1)  # channels last in memory
