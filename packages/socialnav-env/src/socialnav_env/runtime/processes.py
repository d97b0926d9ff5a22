"""Worker processes, for Python's work that would otherwise leave cores idle."""

import multiprocessing
from collections.abc import Callable
from typing import Any


def is_worker() -> bool:
    """Whether `multiprocessing` started this process, so that others have the remaining cores."""
    return multiprocessing.parent_process() is not None


def start_processes(count: int, initializer: Callable | None = None, *arguments: Any) -> Any:
    """An executor. Unlike `multiprocessing`, loky neither forks CUDA nor reruns a user's script."""
    from loky import ProcessPoolExecutor

    return ProcessPoolExecutor(
        count,
        initializer=initializer,
        initargs=arguments,
        env={"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
    )
