"""How well a network labels frames, in figures and in a picture."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image

from socialnav_agents.perception.frames import Frames, planes_of
from socialnav_agents.perception.rednet import LABELS
from socialnav_agents.perception.rooms import RoomClassifier
from socialnav_agents.perception.segmenter import RedNetSegmenter
from socialnav_env import CATEGORIES, PALETTE, PERSON

BATCH = 32
PICTURE_WIDTH = 192  # of each frame


def score_segmenter(segmenter: RedNetSegmenter, frames: Frames) -> dict[str, Any]:
    count, size = len(CATEGORIES), frames.rgb.shape[1:3]
    confusion = np.zeros(count * count, np.int64)
    for start in range(0, len(frames.rgb), BATCH):
        rgb, depth, truth, _ = (np.array(values[start : start + BATCH]) for values in frames)
        pairs = truth.astype(np.int64) * count + segmenter(rgb, depth, (size[0], size[1]))
        confusion += np.bincount(pairs.ravel(), minlength=count * count)
    return summarise_confusion(confusion.reshape(count, count))


def summarise_confusion(confusion: NDArray) -> dict[str, Any]:
    """Rows are the ground truth. Void and unlabelled pixels and absent categories are ignored."""
    confusion = confusion * np.isin(np.arange(len(confusion)), LABELS)[:, None]
    hits, truth = confusion.diagonal(), confusion.sum(axis=1)
    union = truth + confusion.sum(axis=0) - hits
    iou = {CATEGORIES[id_]: float(hits[id_] / union[id_]) for id_ in np.flatnonzero(truth)}
    if not iou:
        raise ValueError("no pixel of these frames has a label")
    return {
        "pixel_accuracy": float(hits.sum() / truth.sum()),
        "person_accuracy": float(hits[PERSON] / truth[PERSON]) if truth[PERSON] else None,
        "person_iou": iou.get("person"),
        "mean_iou": float(np.mean([*iou.values()])),
        "iou": iou,
    }


@torch.inference_mode()
def score_room_classifier(network: RoomClassifier, frames: Frames) -> dict[str, Any]:
    rows, device = np.flatnonzero(frames.room != ""), network.classifier.weight.device
    if not len(rows):
        raise ValueError("these scenes do not name their rooms")
    batches = np.split(rows, range(BATCH, len(rows), BATCH))
    guesses = torch.cat([network(planes_of(frames.rgb[each], device)) for each in batches])
    named = np.array(network.rooms)[guesses.argmax(dim=1).cpu().numpy()]
    commonest = np.unique(frames.room[rows], return_counts=True)[1].max()
    return {
        "room_accuracy": float((named == frames.room[rows]).mean()),
        "commonest_room_share": float(commonest / len(rows)),
    }


def draw_examples(segmenter: RedNetSegmenter, frames: Frames, count: int = 8) -> Image.Image:
    """A column for each frame: RGB, depth, the ground truth and the predicted labels."""
    rows = np.linspace(0, len(frames.rgb) - 1, count).astype(int) // 2 * 2 + np.arange(count) % 2
    rgb, depth, truth, _ = (values[rows.clip(max=len(frames.rgb) - 1)] for values in frames)
    height, width = rgb.shape[1:3]
    labels = (PALETTE[ids[..., 0]] for ids in (truth, segmenter(rgb, depth, (height, width))))
    grey = np.repeat(255 * depth, 3, axis=3).astype(np.uint8)
    sheet = Image.fromarray(np.vstack([np.hstack([*row]) for row in (rgb, grey, *labels)]))
    size = count * PICTURE_WIDTH, 4 * max(1, round(PICTURE_WIDTH * height / width))
    return sheet.resize(size, Image.Resampling.NEAREST)
