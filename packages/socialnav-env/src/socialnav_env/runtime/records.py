"""The structured types that kernels read."""

from typing import Any

import numpy as np


def record_type(fields: Any) -> np.dtype:
    """Marked as aligned, since a GPU otherwise reads each field a byte at a time."""
    return np.dtype(fields, align=True)
