"""A BatchNorm ResNet with torchvision's names for its weights, so that ImageNet's can be loaded."""

import copy
import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

STAGES = ("layer1", "layer2", "layer3", "layer4")


class EncoderSize(NamedTuple):
    stem: int  # channels
    widths: Sequence[int]  # that each stage puts out
    blocks: Sequence[int]  # in each stage
    bottlenecks: bool
    imagenet: str  # the Hugging Face model that it can start from


class Block(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int, is_bottleneck: bool) -> None:
        super().__init__()
        narrow = outputs // 4
        bottleneck = (inputs, narrow, 1, 1), (narrow, narrow, 3, stride), (narrow, outputs, 1, 1)
        shapes = bottleneck if is_bottleneck else ((inputs, outputs, 3, stride), (outputs,) * 2)
        for number, shape in enumerate(shapes, 1):
            self.add_module(f"conv{number}", convolution(*shape))
            self.add_module(f"bn{number}", nn.BatchNorm2d(shape[1]))
        self._depth, self.downsample = len(shapes), nn.Sequential()
        if stride > 1 or inputs != outputs:
            self.downsample.append(convolution(inputs, outputs, 1, stride))
            self.downsample.append(nn.BatchNorm2d(outputs))

    def forward(self, image: Tensor) -> Tensor:
        layers: Any = self._modules
        residual = layers["bn1"](layers["conv1"](image))
        for number in range(2, self._depth + 1):
            residual = layers[f"bn{number}"](layers[f"conv{number}"](residual.relu_()))
        return residual.add_(self.downsample(image)).relu_()


def convolution(inputs: int, outputs: int, side: int = 3, stride: int = 1) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, side, stride, side // 2, bias=False)


class Encoding(nn.Module):
    """A network with ResNets among its own layers. A suffix on their names tells them apart."""

    def __init__(self) -> None:
        super().__init__()
        self.encoders: list[str] = []  # the names of those layers

    def add_encoder(self, planes: int, size: EncoderSize, suffix: str = "") -> None:
        """Add a ResNet's layers.

        Args:
            planes: Of its input.
            size: Its widths and blocks.
            suffix: Ends its layers' names.
        """
        layers = {"conv1": convolution(planes, size.stem, 7, 2), "bn1": nn.BatchNorm2d(size.stem)}
        inputs = size.stem
        for name, outputs, count in zip(STAGES, size.widths, size.blocks, strict=True):
            first = Block(inputs, outputs, 1 if name == STAGES[0] else 2, size.bottlenecks)
            others = (Block(outputs, outputs, 1, size.bottlenecks) for _ in range(count - 1))
            layers[name], inputs = nn.Sequential(first, *others), outputs
        for name, layer in layers.items():
            self.add_module(name + suffix, layer)
            self.encoders.append(name + suffix)

    def encode_stage(self, stage: int, image: Tensor, suffix: str = "") -> Tensor:
        """Run one of an encoder's five stages, each of which halves the sides.

        Args:
            stage: From 0, the stem, to 4.
            image: (batch, channels, height, width).
            suffix: The encoder's.
        """
        layers: Any = self._modules
        if stage == 0:
            return layers["bn1" + suffix](layers["conv1" + suffix](image)).relu_()
        pooled = nn.functional.max_pool2d(image, 3, 2, 1) if stage == 1 else image
        return layers[STAGES[stage - 1] + suffix](pooled)


def fold_batch_norms[Network: nn.Module](network: Network) -> Network:
    """A frozen copy that runs faster, since each BatchNorm has joined the convolution before it."""
    network = copy.deepcopy(network).eval().requires_grad_(False)
    for parent in [*network.modules()]:
        for (first, layer), (second, norm) in itertools.pairwise([*parent.named_children()]):
            if isinstance(norm, nn.BatchNorm2d):
                is_transposed = isinstance(layer, nn.ConvTranspose2d)
                parent.add_module(first, fuse_conv_bn_eval(layer, norm, is_transposed))  # type: ignore[type-var]
                parent.add_module(second, nn.Identity())
    return network.requires_grad_(False).to(memory_format=torch.channels_last)
