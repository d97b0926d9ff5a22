"""PyTorch's threads, for work that is too small to share."""

import contextlib
from collections.abc import Iterator
from typing import Any

import torch

FEW_VALUES = 2**16  # in a batch of observations; a thread wakes more slowly than these are read


@contextlib.contextmanager
def threads_for(observations: Any) -> Iterator[None]:
    """Use one thread if the tensor, or the dictionary of them, is small and on the CPU."""
    parts = [*observations.values()] if isinstance(observations, dict) else [observations]
    before = torch.get_num_threads()
    if before == 1 or not parts[0].is_cpu or sum(x.numel() for x in parts) > FEW_VALUES:
        yield
        return
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)
