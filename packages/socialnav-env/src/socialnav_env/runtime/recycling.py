"""Large arrays whose memory is used again, once nothing refers to them."""

import math
import weakref
from collections import deque

import numpy as np
from numpy.typing import NDArray

LEAST_BYTES = 2**24  # the C allocator reuses smaller blocks itself


class Recycler:
    """Spares the OS from clearing new pages for each batch. It holds `most` unused blocks."""

    def __init__(self, most: int) -> None:
        self._unused: deque[NDArray] = deque(maxlen=most)

    def __reduce__(self) -> tuple:
        return Recycler, (self._unused.maxlen,)

    def empty(self, shape: tuple[int, ...], dtype: type[np.generic]) -> NDArray:
        """As `np.empty`."""
        size = math.prod(shape) * np.dtype(dtype).itemsize
        if size < LEAST_BYTES:
            return np.empty(shape, dtype)
        for _ in range(len(self._unused)):
            if len(block := self._unused.popleft()) == size:
                break
            self._unused.append(block)
        else:
            block = np.empty(size, np.uint8)
        # Its base is no array, so every view refers to this one, and not to the block.
        array = np.frombuffer(block.data, dtype)
        weakref.finalize(array, self._unused.append, block)
        return array.reshape(shape)
