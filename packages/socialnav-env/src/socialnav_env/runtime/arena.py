"""One growing array that holds many scenes' arrays, so that a kernel takes them as one."""

import numpy as np
from numpy.typing import DTypeLike, NDArray


class Arena:
    def __init__(self, dtype: DTypeLike) -> None:
        self.array: NDArray = np.zeros(1, dtype)
        self._lengths: dict[int, int] = {}  # of the blocks in use, by start

    def add(self, block: NDArray) -> int:
        """Copy `block` into the first gap that fits it, and return where it starts."""
        length = max(len(block), 1)  # an empty block needs a start of its own too
        start = 0
        for taken in sorted(self._lengths):
            if taken - start >= length:
                break
            start = taken + self._lengths[taken]
        if start + length > len(self.array):
            grown = np.zeros(2 * (start + length), self.array.dtype)
            grown[:start] = self.array[:start]
            self.array = grown
        # As bytes, since NumPy copies structured arrays field by field.
        self.array[start : start + len(block)].view(np.uint8)[:] = block.view(np.uint8)
        self._lengths[start] = length
        return start

    def remove(self, start: int) -> None:
        del self._lengths[start]

    @property
    def used_bytes(self) -> int:
        return sum(self._lengths.values()) * self.array.itemsize
