"""Per-env kernels, and their launcher on CPU threads. `Gpu.bind` is the other launcher."""

import functools
import multiprocessing
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from types import FunctionType
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

from socialnav_env.runtime.jit import compiled, inlined

CHUNKS_PER_THREAD = 4  # evens out envs whose views cost more than others
SKIP = -1  # in a list of envs, which on a GPU cannot change its length without asking the host
_NO_ENVS = np.zeros(0, np.int32)
_body: Any = None  # each Kernel's copy of `_run_chunk` sees its own function under this name


def available_cores() -> int:
    """This process's share of the cores, which under SLURM or `torchrun` is not all of them."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return max(1, (cores or 1) // int(os.environ.get("LOCAL_WORLD_SIZE", 1)))


def is_worker() -> bool:
    """Whether `multiprocessing` started this process, so that others have the remaining cores."""
    return multiprocessing.parent_process() is not None


@functools.cache
def _thread_pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(available_cores(), thread_name_prefix="socialnav")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_thread_pool.cache_clear)  # threads do not survive a fork


def _run_chunk(envs: NDArray[np.int32], lane: int, arguments: tuple) -> None:
    for env in envs:
        _body(env, lane, *arguments)


class Kernel:
    """Decorates `function(env, lane, *arguments)` so that it can run for many envs at once.

    A lane is one of the workers running at the same moment; it indexes scratch memory.
    """

    def __init__(self, function: Callable[..., None]) -> None:
        self.function = function
        # A closure would be simpler, but Numba cannot find one again in its cache.
        names = {"_body": inlined(function), "__name__": function.__module__}
        run_chunk = FunctionType(_run_chunk.__code__, names)
        run_chunk.__qualname__ = f"{function.__qualname__}_chunk"
        self._run_chunk = compiled(run_chunk)
        self._entry: Any = None
        self.is_slow = False
        self.await_compilation: Callable[[], None] | None = None  # by another process

    @classmethod
    def slow(cls, function: Callable[..., None]) -> "Kernel":
        """Decorates one that takes long enough to compile to be worth another process."""
        kernel = cls(function)
        kernel.is_slow = True
        return kernel

    def on_cpu(self, envs: NDArray[np.int32], lanes: int, *arguments: Any) -> None:
        """Run on up to `lanes` threads, this one included."""
        run_in_chunks(lambda chunk, lane: self._run_chunk(chunk, lane, arguments), envs, lanes)

    def entry_for(self, arguments: tuple) -> Callable[[NDArray[np.int32], int, tuple], None]:
        """The machine code, as a function of `(envs, lane, arguments)`.

        It spares Numba's check of types at each call, so every call must have the first one's.
        """
        if self._entry is None:
            if self.await_compilation:
                self.await_compilation()
            self._entry = self.compile(self.types_of(arguments))
        return self._entry

    @staticmethod
    def types_of(arguments: tuple) -> tuple:
        return tuple(map(numba.typeof, (_NO_ENVS, 0, arguments)))

    def compile(self, types: tuple) -> Any:
        """Compile it, or load it from the cache."""
        return self._run_chunk.compile(types)  # type: ignore[attr-defined]

    def is_missing(self) -> bool:
        """Whether it has yet to be compiled, and nobody has started."""
        return not (self._entry or self.await_compilation) and self._run_chunk._cache.is_empty()  # type: ignore[attr-defined]


def start_aside[Result](function: Callable[[], Result]) -> Callable[[], Result]:
    """Start `function` on another thread. The function that is returned waits for its result."""
    future = _thread_pool().submit(function)
    return lambda: function() if future.cancel() else future.result()


def run_in_slices(function: Callable[[slice], None], length: int, size: int) -> None:
    """Call `function` on all cores, for each slice of `size` within `length`."""

    def work(starts: NDArray[np.int32], lane: int) -> None:
        for start in starts.tolist():
            function(slice(start, start + size))

    run_in_chunks(work, np.arange(0, length, size, dtype=np.int32), available_cores())


def run_in_chunks(
    function: Callable[[NDArray[np.int32], int], None],
    envs: NDArray[np.int32],
    lanes: int,
    chunks_per_thread: int = CHUNKS_PER_THREAD,
) -> None:
    """Call `function(some_envs, lane)` on up to `lanes` threads, this one included."""
    lanes = min(lanes, len(envs))
    if lanes <= 1:
        function(envs, 0)
        return
    size = -(-len(envs) // (lanes * chunks_per_thread))
    starts = iter(range(0, len(envs), size))

    def work(lane: int) -> None:
        for start in starts:
            function(envs[start : start + size], lane)

    others = [_thread_pool().submit(work, lane) for lane in range(1, lanes)]
    try:
        work(0)
    finally:
        for other in others:
            if not other.cancel():  # one that has yet to wake has nothing left to do
                other.result()
