"""RedNet (Jiang et al., 2018), with the names and shapes of Ye et al.'s checkpoint for MP3D."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from socialnav_agents.perception.encoder import EncoderSize, Encoding, convolution
from socialnav_env import PERSON

LABELS = (*range(1, 41), PERSON)  # the `semantic` value of each class; the published one ends at 40
RGB_MEAN, RGB_SPREAD = (0.493, 0.468, 0.438), (0.544, 0.521, 0.499)
DEPTH_MEAN, DEPTH_SPREAD = 0.213, 0.285
SCORED_AT_ONCE = 2**12  # pixels of the last features, on a CPU


class Size(NamedTuple):
    encoder: EncoderSize
    widths: Sequence[int]  # of the decoder, from half of the image's sides to a thirty-second
    blocks: Sequence[int]  # likewise
    resolution: tuple[int, int]  # of the frames that suit it


SIZES = {
    "small": Size(
        EncoderSize(16, (24, 48, 64, 80), (1, 1, 1, 1), False, "timm/resnet18.a1_in1k"),
        widths=(24, 32, 48, 64, 64),
        blocks=(0, 1, 1, 1, 1),
        resolution=(48, 64),
    ),
    "paper": Size(
        EncoderSize(64, (256, 512, 1024, 2048), (3, 4, 6, 3), True, "timm/resnet50.a1_in1k"),
        widths=(64, 64, 128, 256, 512),
        blocks=(3, 3, 3, 4, 6),
        resolution=(480, 640),
    ),
}


def find_size(name: str) -> Size:
    if name not in SIZES:
        raise ValueError(f"size {name!r} is not accepted; give {' or '.join(SIZES)}")
    return SIZES[name]


def standardise(rgb: Tensor) -> Tensor:
    mean, spread = rgb.new_tensor([RGB_MEAN, RGB_SPREAD])
    # With the channels last, broadcasting over three values at a time would be slow.
    return functional.batch_norm(rgb, mean, spread**2, eps=1e-12)


class _DecoderBlock(nn.Module):
    """A residual block. Given `doubled`, it puts out that many channels at twice the sides."""

    def __init__(self, width: int, doubled: int | None = None) -> None:
        super().__init__()
        self.conv1, self.bn1 = convolution(width, width), nn.BatchNorm2d(width)
        self.conv2: nn.Module = (
            nn.ConvTranspose2d(width, doubled, 3, 2, 1, output_padding=1, bias=False)
            if doubled
            else convolution(width, width)
        )
        self.bn2, self.upsample = nn.BatchNorm2d(doubled or width), nn.Sequential()
        if doubled:
            self.upsample.append(nn.ConvTranspose2d(width, doubled, 2, 2, bias=False))
            self.upsample.append(nn.BatchNorm2d(doubled))

    def forward(self, image: Tensor) -> Tensor:
        residual = self.bn2(self.conv2(self.bn1(self.conv1(image)).relu_()))
        return residual.add_(self.upsample(image)).relu_()


class _Doubler(nn.ConvTranspose2d):
    """For a side and stride of 2. As a matrix product it runs several times as fast on a CPU."""

    def forward(self, image: Tensor) -> Tensor:  # type: ignore[override]
        corners = torch.einsum("bchw,cyxk->bhywxk", image, self.weight.permute(0, 2, 3, 1))
        return (corners.flatten(3, 4).flatten(1, 2) + self.bias).permute(0, 3, 1, 2)  # type: ignore[operator]

    def best_channels(self, image: Tensor) -> Tensor:
        """`forward(image).argmax(dim=1)`, with no more of the scores at once than a cache holds."""
        assert self.bias is not None
        height, width = image.shape[2:]
        # The bias is the weight of a channel of ones, which saves a pass over the scores.
        biases = self.bias.expand(2, 2, -1)[..., None]
        weights = torch.cat([self.weight.permute(2, 3, 1, 0), biases], dim=3).flatten(0, 2)
        found = []
        for part in image.flatten(2).split(max(1, SCORED_AT_ONCE // (height * width))):
            pixels = functional.pad(part.mT, (0, 1), value=1)
            scores = torch.bmm(weights.expand(len(part), -1, -1), pixels.mT)
            # Pooling vectorises over its channels, here the pixels. `argmax` does not.
            columns = scores.view(-1, self.out_channels, 1, height * width).permute(0, 3, 1, 2)
            found.append(functional.max_pool2d(columns, columns.shape[2:], return_indices=True)[1])
        corners = torch.cat(found).view(-1, 2, 2, height, width)
        return corners.permute(0, 3, 1, 4, 2).reshape(-1, 2 * height, 2 * width)


class RedNet(Encoding):
    """Scores each class at each pixel, for images of any size.

    Args:
        size: "small", which trains on two cores, or "paper".
        depth: Without it there is one encoder, for RGB alone.
        classes: The first of `LABELS`; 40 leaves out people, as the published checkpoint does.
    """

    def __init__(self, size: str = "small", depth: bool = True, classes: int = len(LABELS)) -> None:
        super().__init__()
        encoder, widths, blocks, self.resolution = find_size(size)
        self.size, self.reads_depth = size, depth
        self.add_encoder(3, encoder)
        if depth:
            self.add_encoder(1, encoder, "_d")
        for stage, inputs in enumerate((encoder.stem, *encoder.widths)):
            width = widths[stage]
            reducer = convolution(inputs, width, 1), nn.BatchNorm2d(width), nn.ReLU(inplace=True)
            self.add_module(f"agant{stage}", nn.Sequential(*reducer))
            decoder = [_DecoderBlock(width) for _ in range(blocks[stage] - bool(stage))]
            decoder += [_DecoderBlock(width, widths[stage - 1])] if stage else []
            name = f"deconv{5 - stage}" if stage else "final_conv"
            self.add_module(name, nn.Sequential(*decoder))
            if stage:
                head = nn.Conv2d(widths[stage - 1], classes, 1)
                self.add_module(f"out{stage + 1}_conv_custom", head)
        self.final_deconv_custom = _Doubler(widths[0], classes, 2, 2)

    @property
    def arguments(self) -> dict[str, Any]:
        """The constructor's arguments that are saved with its weights."""
        return {"size": self.size, "depth": self.reads_depth}

    def forward(
        self, rgb: Tensor, depth: Tensor | None = None, size: tuple[int, int] | None = None
    ) -> Tensor:
        """Score each class at each pixel.

        Args:
            rgb: (batch, 3, height, width), from 0 to 1.
            depth: (batch, 1, height, width), from 0 to 1; None if it reads no depth.
            size: The output's height and width; by default, the images'.

        Returns:
            Logits, (batch, classes, *size).
        """
        features, head = self.decode(rgb, depth)[-1], self.final_deconv_custom
        if size and rgb.shape[2:] == (2 * size[0], 2 * size[1]):
            # Halving the head's output averages its four corners, so average their weights instead.
            mean = head.weight.mean(dim=(2, 3), keepdim=True)
            return functional.conv2d(features, mean.transpose(0, 1), head.bias)
        logits = _cropped(head(features), rgb)
        return resized(logits, size) if size else logits

    def classify(self, rgb: Tensor, depth: Tensor | None, size: tuple[int, int]) -> Tensor:
        """Find the best class at each pixel, faster than from `forward`.

        Args:
            rgb: (batch, 3, height, width), from 0 to 1.
            depth: (batch, 1, height, width), from 0 to 1; None if it reads no depth.
            size: The output's height and width.

        Returns:
            Indices into `LABELS`, (batch, *size).
        """
        if rgb.device.type != "cpu" or rgb.shape[2:] != size:
            return self(rgb, depth, size).permute(0, 2, 3, 1).max(dim=3).indices
        classes = self.final_deconv_custom.best_channels(self.decode(rgb, depth)[-1])
        return classes[:, : size[0], : size[1]]

    def coarse(self, rgb: Tensor, depth: Tensor | None = None) -> Tensor:
        """Score each class with a head that needs much less of the decoder.

        Args:
            rgb: (batch, 3, height, width), from 0 to 1.
            depth: (batch, 1, height, width), from 0 to 1; None if it reads no depth.

        Returns:
            Logits, (batch, classes, height / 4, width / 4).
        """
        return self.get_submodule("out3_conv_custom")(self.decode(rgb, depth, finely=False)[0])

    def decode(self, rgb: Tensor, depth: Tensor | None, finely: bool = True) -> list[Tensor]:
        """Run the encoders and the decoder.

        Args:
            rgb: (batch, 3, height, width), from 0 to 1.
            depth: (batch, 1, height, width), from 0 to 1; None if it reads no depth.
            finely: Run the decoder's last stage too.

        Returns:
            Feature maps, (batch, channels, …), at a quarter of the sides and, if `finely`, at half.
        """
        layers: Any = self._modules
        skips = self._encode(rgb, depth)
        images = [layers["agant4"](skips[4])]
        for stage in (3, 2, 1, 0)[: 3 + finely]:
            skip = layers[f"agant{stage}"](skips[stage])
            images.append(_cropped(layers[f"deconv{4 - stage}"](images[-1]), skip) + skip)
        return [images[3], *map(layers["final_conv"], images[4:])]

    def _encode(self, rgb: Tensor, depth: Tensor | None) -> list[Tensor]:
        if self.reads_depth and depth is None:
            raise ValueError("this RedNet needs depth as well as RGB")
        image, skips = standardise(rgb), []
        depth = (
            depth.sub(DEPTH_MEAN) / DEPTH_SPREAD if self.reads_depth and depth is not None else None
        )
        for stage in range(5):
            image = self.encode_stage(stage, image)
            if depth is not None:
                depth = self.encode_stage(stage, depth, "_d")
                image = image + depth
            skips.append(image)
        return skips


def resized(planes: Tensor, size: tuple[int, int]) -> Tensor:
    is_same = planes.shape[2:] == size
    return planes if is_same else functional.interpolate(planes, size, mode="bilinear")


def _cropped(image: Tensor, like: Tensor) -> Tensor:
    """Doubling a side that was odd leaves one pixel too many."""
    height, width = like.shape[2:]
    return image if image.shape[2:] == (height, width) else image[..., :height, :width]


def with_people(weights: dict[str, Tensor]) -> dict[str, Tensor]:
    """Widen heads of 40 classes. The new one is the mean of the rest, so it wins no pixel yet."""
    widened = dict(weights)
    for name, values in weights.items():
        axis = int(name == "final_deconv_custom.weight")
        if "_custom." in name and values.ndim > axis and values.shape[axis] == len(LABELS) - 1:
            widened[name] = torch.cat([values, values.mean(axis, keepdim=True)], axis)
    return widened
