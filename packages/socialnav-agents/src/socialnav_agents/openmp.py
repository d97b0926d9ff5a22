"""Imports PyTorch with OpenMP threads that sleep soon after they fall idle.

By default they spin for milliseconds, on the cores that the simulator needs next. The runtime reads
`GOMP_SPINCOUNT` once, as PyTorch loads it, so the variable is then removed again.
"""

import os

_was_unset = "GOMP_SPINCOUNT" not in os.environ
os.environ.setdefault("GOMP_SPINCOUNT", "3000")
try:
    import torch  # noqa: F401
finally:
    if _was_unset:
        del os.environ["GOMP_SPINCOUNT"]
