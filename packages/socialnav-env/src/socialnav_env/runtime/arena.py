"""One growing array that holds many scenes' arrays, so that a kernel takes them as one."""

import numpy as np
from numpy.typing import DTypeLike, NDArray


class Arena:
    def __init__(self, dtype: DTypeLike) -> None:
        self.array: NDArray = np.zeros(1, dtype)
        self._lengths: dict[int, int] = {}  # of the blocks in use, by start
        self._unseen: set[int] = set()  # the starts of those added since `take_additions`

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
        self._unseen.add(start)
        return start

    def remove(self, start: int) -> None:
        del self._lengths[start]
        self._unseen.discard(start)

    def take_additions(self) -> list[slice]:
        """The blocks added since the last call, so that a copy of the array can catch up."""
        starts, self._unseen = self._unseen, set()
        return [slice(start, start + self._lengths[start]) for start in starts]

    @property
    def used_bytes(self) -> int:
        return sum(self._lengths.values()) * self.array.itemsize
