"""Training a segmenter or a room classifier on frames."""

import itertools
import math
from collections.abc import Callable

import numpy as np
import torch
from kornia import augmentation
from stable_baselines3.common.utils import update_learning_rate
from torch import Tensor, nn
from torch.nn import functional

from socialnav_agents.muon import MuonAdam
from socialnav_agents.perception.frames import Frames, depth_planes_of, planes_of
from socialnav_agents.perception.rednet import LABELS, RedNet
from socialnav_agents.perception.rooms import RoomClassifier
from socialnav_agents.perception.weights import Network
from socialnav_agents.precision import has_fast_bfloat16
from socialnav_env import CATEGORIES

IGNORED = -1  # the class of void and unlabelled pixels, and of a rotated image's corners
CLASS_OF = torch.full((len(CATEGORIES),), IGNORED).index_put_(
    (torch.tensor(LABELS),), torch.arange(len(LABELS))
)
COARSE_WEIGHT = 0.5  # of the loss of the head that policies read
WARM_UP = 0.03  # of the run
RARITY = 0.3  # a class's weight is (its share of the pixels) ** -RARITY
SAMPLED_FRAMES = 2000  # to count those shares


def new_augmenter() -> nn.Module:
    """Nearest-neighbour transforms, since the planes include the labels."""
    return nn.Sequential(
        augmentation.RandomHorizontalFlip(p=0.5),
        augmentation.RandomVerticalFlip(p=0.03),
        augmentation.RandomRotation(10.0, resample="nearest", p=0.15),
    )


def fit(
    network: Network,
    frames: Frames,
    epochs: float,
    batch_size: int = 32,
    learning_rate: float = 1e-2,
    freeze_encoders: bool = False,
    seed: int = 0,
    on_step: Callable[[float, str], None] = lambda done, note: None,
    rgb_noise: float = 0.0,
) -> None:
    """Train in place. Frozen encoders keep their BatchNorm statistics too.

    Each frame's colours get noise whose deviation is drawn from 0 to `rgb_noise`.
    """
    rows, rng = np.arange(len(frames.rgb)), np.random.default_rng(seed)
    device, augment = next(network.parameters()).device, new_augmenter()
    if isinstance(network, RoomClassifier):
        rows = rows[np.isin(frames.room, network.rooms)]
        if not len(rows):
            raise ValueError(f"no frame is from any of the rooms {', '.join(network.rooms)}")
    weights = _class_weights(frames).to(device)
    network.resolution = frames.rgb.shape[1:3]
    network.to(memory_format=torch.channels_last).train().requires_grad_()
    for name in network.encoders if freeze_encoders else ():
        network.get_submodule(name).eval().requires_grad_(False)
    optimiser = MuonAdam(network.parameters(), learning_rate, convolutions=True)
    order = itertools.chain.from_iterable(map(rng.permutation, itertools.repeat(rows)))
    torch.manual_seed(seed)
    steps = math.ceil(epochs * len(rows) / batch_size)
    for step in range(1, steps + 1):
        share = min(step / steps / WARM_UP, 1, 1.5 * (1 - (step - 1) / steps))
        update_learning_rate(optimiser, learning_rate * share)
        chosen = np.sort(np.fromiter(order, int, batch_size))
        batch = Frames._make(values[chosen] for values in frames)
        with torch.autocast(device.type, torch.bfloat16, enabled=has_fast_bfloat16(device.type)):
            loss = _loss(network, batch, augment, weights, rgb_noise)
        if not loss.isfinite():
            raise FloatingPointError(
                f"the loss became {loss.item()} in step {step}; lower the learning rate"
            )
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        on_step(step / steps, f"loss {loss.item():.3f}")
    network.eval().requires_grad_()


def _loss(
    network: Network, batch: Frames, augment: nn.Module, weights: Tensor, rgb_noise: float
) -> Tensor:
    device = weights.device
    labels = torch.as_tensor(batch.semantic, device=device).permute(0, 3, 1, 2)
    images = planes_of(batch.rgb, device), depth_planes_of(batch.depth, device)
    planes = torch.cat([*images, labels], 1)
    with torch.autocast(device.type, enabled=False):
        rgb, depth, labels = augment(planes).split([3, 1, 1], dim=1)
    if rgb_noise:
        deviations = rgb_noise * torch.rand_like(rgb[:, :1, :1, :1])
        rgb = rgb.addcmul(deviations, torch.randn_like(rgb)).clamp_(0, 1)
    rgb, depth = (x.contiguous(memory_format=torch.channels_last) for x in (rgb, depth))
    if not isinstance(network, RedNet):
        rooms = torch.tensor([*map(network.rooms.index, batch.room)], device=device)
        return functional.cross_entropy(network(rgb), rooms, label_smoothing=0.1)
    classes = CLASS_OF.to(device)[labels[:, 0].round().long()]
    coarse, fine = network.decode(rgb, depth)
    # Score one random pixel of each cell, which costs a fraction of scoring them all.
    head, corners = network.final_deconv_custom, torch.randint(4, (len(rgb),), device=device)
    matrices = head.weight.flatten(2).permute(2, 0, 1)[corners]
    fine = torch.baddbmm(head.bias, fine.permute(0, 2, 3, 1).flatten(1, 2), matrices)  # type: ignore[arg-type]
    coarse = network.get_submodule("out3_conv_custom")(coarse).permute(0, 2, 3, 1).flatten(1, 2)
    terms = [
        functional.cross_entropy(
            logits.flatten(0, 1), wanted.flatten(), weights, ignore_index=IGNORED, reduction="none"
        ).mean()
        for logits, wanted in (
            (fine, _pixel_of_each_cell(classes, 2, corners)),
            (coarse, _pixel_of_each_cell(classes, 4, torch.randint_like(corners, 16))),
        )
    ]
    return terms[0] + COARSE_WEIGHT * terms[1]


def _pixel_of_each_cell(classes: Tensor, side: int, places: Tensor) -> Tensor:
    """`places` says which for each image, counting along a cell's rows."""
    height, width = classes.shape[1:]
    whole = functional.pad(classes, (0, -width % side, 0, -height % side), value=IGNORED)
    cells = whole.unflatten(2, (-1, side)).unflatten(1, (-1, side))
    return cells[
        torch.arange(len(classes), device=classes.device), :, places // side, :, places % side
    ]


def _class_weights(frames: Frames) -> Tensor:
    """Weigh rare classes more, or walls and floors would dominate the loss."""
    sample = frames.semantic[:: -(-len(frames.semantic) // SAMPLED_FRAMES), ::4, ::4]
    shares = np.bincount(sample.ravel(), minlength=len(CATEGORIES))[[*LABELS]] / sample.size
    weights = (shares + 1e-3) ** -RARITY
    return torch.tensor(weights / max(float(weights @ shares), 1), dtype=torch.float32)
