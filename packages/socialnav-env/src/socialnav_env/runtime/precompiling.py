"""Compiling kernels in other processes, which hand over the result through the cache on disk."""

import importlib
import warnings
from collections.abc import Sequence

from socialnav_env.runtime.jit import COMPILE_NOTICE
from socialnav_env.runtime.launch import Kernel, available_cores
from socialnav_env.runtime.processes import is_worker, start_processes

MOST_PROCESSES = 3


def precompile(jobs: Sequence[tuple[Kernel, tuple]]) -> None:
    """Start on the slow kernels that are not cached, each for the types of these arguments."""
    processes = min(available_cores() - 1, MOST_PROCESSES)
    if not processes or is_worker():
        return
    missing = {kernel: each for kernel, each in jobs if kernel.is_slow and kernel.is_missing()}
    if missing:
        executor = start_processes(min(processes, len(missing)))
        for kernel, arguments in missing.items():
            name = kernel.function.__module__, kernel.function.__name__
            kernel.await_compilation(executor.submit(_compile, *name, kernel.types_of(arguments)))
        executor.shutdown(wait=False)


def _compile(module: str, name: str, types: tuple) -> None:
    COMPILE_NOTICE.shown = True
    with warnings.catch_warnings(action="ignore"):  # the main process gives any
        getattr(importlib.import_module(module), name).compile(types)
