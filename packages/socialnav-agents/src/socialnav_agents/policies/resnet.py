"""The GroupNorm ResNet of DD-PPO and of Ye et al.; with four stages of two blocks, ResNet-18."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

POOLED_SIDE = 128  # larger images are first averaged down to about this
OUTPUT_VALUES = 2048


class GroupNorm(nn.GroupNorm):
    """Keeps its input's type. On CUDA, PyTorch's widens to float32 and leaves channels-last."""

    def forward(self, image: Tensor) -> Tensor:
        if not torch.compiler.is_compiling():
            with torch.autocast(image.device.type, enabled=False):
                weight, bias = self.weight.to(image.dtype), self.bias.to(image.dtype)
                return functional.group_norm(image, self.num_groups, weight, bias, self.eps)
        # By channel and then by group, which compiles to one channels-last pass and one to apply.
        wide, groups = image.float(), (self.num_groups, -1)
        mean, square = (
            each.mean(dim=(2, 3)).unflatten(1, groups).mean(dim=2, keepdim=True)
            for each in (wide, wide * wide)
        )
        spread = ((square - mean * mean).clamp(min=0) + self.eps).rsqrt()
        scale = self.weight.view(groups) * spread
        shift = self.bias.view(groups) - mean * scale
        scale, shift = (each.flatten(1)[..., None, None] for each in (scale, shift))
        return (wide * scale + shift).to(image.dtype)


def _convolve(inputs: int, outputs: int, side: int, stride: int, groups: int) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, side, stride, side // 2, bias=False)
    return nn.Sequential(convolution, GroupNorm(groups, outputs))


class _Block(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int, groups: int) -> None:
        super().__init__()
        self.first = _convolve(inputs, outputs, 3, stride, groups)
        self.second = _convolve(outputs, outputs, 3, 1, groups)
        is_same = stride == 1 and inputs == outputs
        self.shortcut = nn.Identity() if is_same else _convolve(inputs, outputs, 1, stride, groups)

    def forward(self, image: Tensor) -> Tensor:
        return (self.second(self.first(image).relu_()) + self.shortcut(image)).relu_()


def resnet(
    planes: int, size: tuple[int, int], channels: Sequence[int], blocks: int
) -> nn.Sequential:
    """A stage of `blocks` for each of `channels`, then a layer that leaves about 2,048 values."""
    height, width = (max(1, int(side / POOLED_SIDE + 0.5)) for side in size)
    groups, inputs = max(1, channels[0] // 2), channels[0]
    layers = nn.Sequential(
        nn.AvgPool2d((height, width)) if height * width > 1 else nn.Identity(),
        _convolve(planes, inputs, 7, 2, groups),
        nn.ReLU(inplace=True),
        nn.MaxPool2d(3, 2, 1),
    )
    for stage, outputs in enumerate(channels):
        for block in range(blocks):
            layers.append(_Block(inputs, outputs, 2 if stage and not block else 1, groups))
            inputs = outputs
    stride = 2 ** (len(channels) + 1)
    cells = -(-(size[0] // height) // stride) * -(-(size[1] // width) // stride)
    compressed = min(inputs, max(1, round(OUTPUT_VALUES / cells)))
    return layers.extend(nn.Sequential(_convolve(inputs, compressed, 3, 1, 1), nn.ReLU()))
