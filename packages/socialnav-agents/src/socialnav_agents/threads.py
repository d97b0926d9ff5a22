"""PyTorch's threads, for operations that are too short to share between them."""

import contextlib
import math
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch

FEW_VALUES = 2**16  # in a batch of observations; a thread wakes more slowly than these are read
LEAST_ROWS = 8  # for a thread of their own


@contextlib.contextmanager
def _one_thread() -> Iterator[None]:
    """Threads that start meanwhile have one too."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def threads_for(observations: Any) -> contextlib.AbstractContextManager[None]:
    """Use one thread if the tensor, or the dictionary of them, is small and on the CPU."""
    parts = [*observations.values()] if isinstance(observations, dict) else [observations]
    is_small = parts[0].is_cpu and sum(part.numel() for part in parts) <= FEW_VALUES
    return _one_thread() if is_small and torch.get_num_threads() > 1 else contextlib.nullcontext()


def map_on_threads(
    function: Callable[[slice], None], length: int, most: int, device: torch.device
) -> None:
    """Call `function` for slices of a batch, of at most `most` rows.

    On the CPU each thread takes whole slices, if the batch has enough rows for that.
    """
    threads = torch.get_num_threads()
    if device.type != "cpu" or length < threads * min(most, LEAST_ROWS):
        threads = 1
    size = math.ceil(length / (threads * math.ceil(length / (threads * most)))) if length else 1
    slices = [slice(start, start + size) for start in range(0, length, size)]
    if threads == 1:
        for rows in slices:
            function(rows)
        return
    with _one_thread(), ThreadPoolExecutor(threads) as executor:
        list(executor.map(function, slices))
