"""The global random streams, from which users' agents and users' training both draw."""

from __future__ import annotations

import contextlib
import random
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np


def seed_streams(chance: float) -> None:
    seed = int(chance * 2**32)
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002
    for generator in _torch_generators():
        generator.manual_seed(seed)


@contextlib.contextmanager
def streams_restored() -> Iterator[None]:
    """The caller's streams carry on afterwards as if nothing had drawn from them."""
    python, numpy = random.getstate(), np.random.get_state(legacy=False)  # noqa: NPY002
    states = {generator: generator.get_state() for generator in _torch_generators()}
    seed = next(iter(states)).initial_seed() if states else None
    try:
        yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)  # noqa: NPY002
        for generator in _torch_generators():
            if generator in states:
                generator.set_state(states[generator])
            elif seed is None:  # the agent imported PyTorch
                generator.seed()
            else:  # the agent started a GPU, which would have taken the caller's seed
                generator.manual_seed(seed)


def _torch_generators() -> list[Any]:
    """The CPU's and those of the GPUs in use, without importing PyTorch or starting a GPU."""
    if (torch := sys.modules.get("torch")) is None:
        return []
    generators = [torch.default_generator, *torch.cuda.default_generators]
    if hasattr(torch, "mps") and torch.backends.mps.is_available():  # from PyTorch 2
        generators.append(torch.mps._get_default_mps_generator())
    return generators
