"""The optimisers that a policy takes by name. Saved policies name `MuonAdam` in this module."""

import functools
from collections.abc import Callable

import torch

from socialnav_agents.muon import MuonAdam

OPTIMISERS: dict[str, Callable[..., torch.optim.Optimizer]] = {
    "adam": functools.partial(torch.optim.Adam, eps=1e-5, fused=True),
    "muon": MuonAdam,
}
