"""Depth pixels with no reading. They are 0, as anything that is too near is."""

from types import ModuleType
from typing import Any

import numpy as np

CLEAR = 0.1  # a reading that is well clear of the least depth


def fill_depth_holes(depth: Any, library: ModuleType = np) -> Any:
    """Replace the zeros that are not something too near, which would span a column's middle.

    A run of one or two down a column was lost, and takes a reading from above or below. One in the
    upper half of a column whose middle is not near has met nothing, as where a scan has no ceiling,
    and becomes 1.

    Args:
        depth: A batch of images from 0 to 1, (batch, height, …).
        library: `numpy`, or `torch` for a tensor.

    Returns:
        New images of the same shape.
    """
    if (height := depth.shape[1]) < 3:
        return depth
    # A morphological closing, over three rows, of the image with its edges reflected.
    above, below = (depth[:, 2:3], depth[:, 1:2]), (depth[:, -2:-1], depth[:, -3:-2])
    closed = library.concatenate([*above, depth, *below], axis=1)
    for pick in (library.maximum, library.minimum):
        closed = pick(pick(closed[:, :-2], closed[:, 1:-1]), closed[:, 2:])
    depth = depth + (depth == 0) * closed
    upper, lower = depth[:, : height // 2], depth[:, height // 2 :]
    return library.concatenate([upper + ((upper == 0) & (lower[:, :1] > CLEAR)), lower], axis=1)
