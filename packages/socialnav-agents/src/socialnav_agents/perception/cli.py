"""`socialnav segment collect`, `train` and `evaluate`."""

import json
import math
import tempfile
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from stable_baselines3.common.utils import get_device

from socialnav_agents.perception import scoring, weights
from socialnav_agents.perception.frames import DEFAULTS, collect_frames, read_frames
from socialnav_agents.perception.rednet import SIZES, RedNet
from socialnav_agents.perception.rooms import RoomClassifier
from socialnav_agents.perception.segmenter import RedNetSegmenter, find_rednet_file
from socialnav_agents.run_folder import FORMAT_VERSION
from socialnav_env.cli import (
    env_flags,
    given_arguments,
    interrupted_by_signals,
    new_folder,
    progress_bar,
)

DEFAULT_PEOPLE = 6  # twice the task's, so that frames which show one come sooner
_DEFAULTS = DEFAULTS | {"num_people": DEFAULT_PEOPLE, "sensors": "rgb depth semantic, always"}
CollectFlags: Any = env_flags(_DEFAULTS | {"resolution": SIZES["small"].resolution})
EvaluateFlags: Any = env_flags(_DEFAULTS | {"resolution": "the network's", "split": "val"})


def collect(*, out: Path, environment: CollectFlags, frames: int = 40_000, seed: int = 0) -> None:
    """Gather labelled frames from training scenes. Half show a person, unless --num-people is 0.

    Args:
        out: A new folder. A frame takes 6 bytes a pixel; the default --resolution is 48 64.
        frames: How many.
        seed: Of the order of scenes and of the walk.
    """
    arguments = {"resolution": SIZES["small"].resolution} | given_arguments(environment)
    if arguments.get("split", "train") != "train":
        raise ValueError("frames come from the split train alone, so that the others stay unseen")
    with new_folder(out) as draft:
        _collect(draft, frames, seed, arguments)
    print(f"Wrote {frames:,} frames. Next: socialnav segment train --frames {out} --out DIR")


def train(
    *,
    frames: Path,
    out: Path,
    network: Literal["rgbd", "rgb", "rooms"] | None = None,
    size: Literal["small", "paper"] | None = None,
    init: str | None = None,
    freeze_encoders: bool = False,
    epochs: float = 3,
    batch_size: int = 32,
    learning_rate: float | None = None,
    rgb_noise: float = 0.0,
    seed: int = 0,
) -> None:
    """Train a segmenter or a room classifier, or fine-tune one.

    Args:
        frames: A folder from socialnav segment collect.
        out: A new folder for the network.
        network: RedNet (rgbd, the default), RedNet without depth, or a room classifier.
        size: small (the default) suits two cores.
        init: Start from imagenet, pretrained, a folder of ours or the published checkpoint.
        freeze_encoders: Train only the decoder, as the thesis does to add people.
        epochs: Passes over the frames.
        batch_size: Frames in a step.
        learning_rate: Usually 0.01, or 0.001 at paper size.
        rgb_noise: Add noise to each frame, with a deviation of up to this share of the range.
        seed: Of the weights, the order and the augmentation.
    """
    from socialnav_agents.perception.fitting import fit  # Kornia is slow to import

    for name, value in (("epochs", epochs), ("learning-rate", learning_rate)):
        if value is not None and not 0 < value < math.inf:
            raise ValueError(f"--{name} {value} is not accepted; give a number above 0")
    if not 2 <= batch_size <= 4096 or not 0 <= seed < 2**31:
        raise ValueError(f"give a --batch-size from 2 to 4,096, and a --seed from 0 to {2**31 - 1}")
    if not 0 <= rgb_noise <= 1:
        raise ValueError(f"--rgb-noise {rgb_noise} is not accepted; give 0 to 1")
    if freeze_encoders and not init:
        raise ValueError("--freeze-encoders needs --init, since new encoders know nothing")
    data = read_frames(frames)
    torch.manual_seed(seed)
    with new_folder(out) as draft:
        model = _starting_network(network, size, init, data.room).to(get_device())
        rate = learning_rate or (1e-3 if model.size == "paper" else 1e-2)
        with interrupted_by_signals(), progress_bar("Training") as show:
            try:
                fit(model, data, epochs, batch_size, rate, freeze_encoders, seed, show, rgb_noise)
            except KeyboardInterrupt:
                print(f"Stopped early; --init {out} starts from what was learned.")
        weights.save_network(model.cpu(), draft / weights.NETWORK_FILE)
    print(f"Saved. Next: socialnav segment evaluate {out} --out DIR")


def evaluate(
    network: str, /, *, out: Path, environment: EvaluateFlags, frames: int = 4000, seed: int = 0
) -> None:
    """Score a segmenter or a room classifier on new frames, of val unless --split says otherwise.

    Args:
        network: A folder from socialnav segment train, the published checkpoint, or pretrained.
        out: A new folder for metrics.json and examples.png.
        frames: How many. Half show a person.
        seed: Of the order of scenes and of the walk.
    """
    model = weights.load_network(find_rednet_file(network))
    arguments = {"split": "val", "resolution": model.resolution} | given_arguments(environment)
    with new_folder(out) as draft, tempfile.TemporaryDirectory() as scratch:
        _collect(Path(scratch), frames, seed, arguments)
        data = read_frames(Path(scratch))
        if isinstance(model, RedNet):
            segmenter = RedNetSegmenter(model)
            scores = scoring.score_segmenter(segmenter, data)
            scoring.draw_examples(segmenter, data).save(draft / "examples.png")
        else:
            scores = scoring.score_room_classifier(model.to(get_device()), data)
        about = {
            "format_version": FORMAT_VERSION,
            "network": network,
            "frames": frames,
            "seed": seed,
        }
        text = json.dumps(scores | {"evaluation": about | arguments}, indent=2)
        (draft / "metrics.json").write_text(text + "\n")
    for name, value in scores.items():
        if isinstance(value, float):
            print(f"{name:22}{value:.3f}")
    print(f"From {frames:,} frames of {arguments['split']}. The files are in {out}")


def _starting_network(
    kind: str | None, size: str | None, init: str | None, rooms: np.ndarray
) -> weights.Network:
    if init not in (None, "imagenet"):
        if kind or size:
            raise ValueError(f"--init {init} fixes --network and --size")
        return weights.load_network(find_rednet_file(init))
    network: weights.Network
    if kind == "rooms":
        if len(names := sorted(set(np.unique(rooms).tolist()) - {""})) < 2:
            raise ValueError("a room classifier needs frames from two named kinds of room or more")
        network = RoomClassifier(names, size or "small")
    else:
        network = RedNet(size or "small", depth=kind != "rgb")
    if init:
        weights.start_from_imagenet(network)
    return network


def _collect(folder: Path, count: int, seed: int, arguments: dict[str, Any]) -> None:
    people = (
        {}
        if arguments.get("split") in ("scenarios", "crowds") or "people_density" in arguments
        else {"num_people": DEFAULT_PEOPLE}
    )
    with progress_bar("Collecting", count) as show:
        collect_frames(folder, count, seed, show, **people | arguments)
