"""The structured types that kernels read."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def record_type(fields: Any) -> np.dtype:
    """Marked as aligned, since a GPU otherwise reads each field a byte at a time."""
    return np.dtype(fields, align=True)


def copy_by_name(source: NDArray, target: NDArray) -> None:
    """Copy the fields that both have, at any depth. NumPy's own assignment goes by position."""
    if not target.dtype.names:
        target[...] = source
    for name in set(target.dtype.names or ()) & set(source.dtype.names or ()):
        copy_by_name(source[name], target[name])
