"""A real GPU for the tests marked `gpu`, or a stand-in that runs the same kernels on the CPU."""

import contextlib
import ctypes
import functools
from types import FunctionType, SimpleNamespace

import numpy as np

from socialnav_env.runtime import gpu as backend
from socialnav_env.runtime.device_memory import DeviceArray
from socialnav_env.runtime.jit import compiled, inlined
from socialnav_env.runtime.launch import SKIP

_body = None


def _run_grid(envs, threads, arguments):
    for row in range(len(envs) - 1, -1, -1):  # a GPU promises no order
        for thread in range(max(threads, 1) if envs[row] != SKIP else 0):
            _body(envs[row], thread if threads else row, *arguments)


@functools.cache
def _grid_of(kernel):
    function = kernel.function
    names = {"_body": inlined(function), "SKIP": SKIP, "__name__": function.__module__}
    run_grid = FunctionType(_run_grid.__code__, names)
    run_grid.__qualname__ = f"{function.__qualname__}_grid"
    return compiled(run_grid)


def as_numpy(value):
    """The stand-in's arrays, without a copy."""
    if isinstance(value, tuple):
        return getattr(value, "_make", tuple)([*map(as_numpy, value)])
    if isinstance(value, int):
        return value
    assert isinstance(value, DeviceArray), "a kernel cannot read the host's memory"
    span = sum((n - 1) * step for n, step in zip(value.shape, value.strides, strict=True))
    memory = (ctypes.c_char * max(span + value.dtype.itemsize, 1)).from_address(value.address)
    memory.owner = value
    return np.ndarray(value.shape, value.dtype, memory, 0, value.strides if value.size else None)


class StandIn:
    """As `Gpu`. Work is queued until something waits for it, so a missing wait shows."""

    waits_for_nothing = False  # for PyTorch on the CPU, which knows nothing of the queue

    def __init__(self, index, bound):
        self.index, self._bound, self._queue, self._done = index, bound, [], 0
        self._ranges = []

    xp, current = np, contextlib.nullcontext

    def wrap(self, array):
        self.finish()
        return as_numpy(array)

    def allocate(self, size):
        memory = np.full(size + 256, 0x5A, np.uint8)  # a GPU's memory is not cleared
        self._ranges.append(range(memory.ctypes.data, memory.ctypes.data + len(memory)))
        return memory, memory.ctypes.data + -memory.ctypes.data % 256

    def allocate_pinned(self, size):
        return np.full(size, 0x5A, np.uint8)

    def index_at(self, address):
        return self.index if any(address in each for each in reversed(self._ranges)) else 0

    def release_spare_memory(self):
        pass

    def copy(self, target, source, size, waits=False):
        self.finish()
        ctypes.memmove(target, source, size)

    def mark(self):
        return functools.partial(self.finish, self._done + len(self._queue))

    def finish(self, until=None):
        while self._queue and (until is None or self._done < until):
            self._done += 1
            self._queue.pop(0)()

    def bind(self, kernel, envs, *arguments, threads=0):
        self._bound[kernel] = envs, threads, arguments
        run = functools.partial(_grid_of(kernel), *as_numpy((envs, threads, arguments)))
        return functools.partial(self._launch, run)

    def _launch(self, run):
        self._queue.append(run)

    def capture(self, calls):
        return functools.partial(self._replay, calls)

    def _replay(self, calls):
        for call in calls:
            if call.func == self._launch:
                self._queue.append(*call.args)
            else:
                call()
        if self.waits_for_nothing:
            self.finish()


def find_gpu(monkeypatch, stands_in=False):
    found = SimpleNamespace(is_real=False, downloads=0, launches=0, bound={}, opened=[])
    with contextlib.suppress(ModuleNotFoundError, OSError):
        found.is_real = not stands_in and bool(backend.open_gpu("cuda"))

    def open_stand_in(device):
        found.opened.append(StandIn(int(device.partition(":")[2] or 0), found.bound))
        return found.opened[-1]

    if not found.is_real:
        monkeypatch.setattr("socialnav_env.sim.simulator.open_gpu", open_stand_in)

    def count(kind, method, name, counts):
        usual = getattr(kind, method)

        def counted(*arguments, **options):
            setattr(found, name, getattr(found, name) + counts(options))
            return usual(*arguments, **options)

        monkeypatch.setattr(kind, method, counted)

    kind = backend.Gpu if found.is_real else StandIn
    count(kind, "copy", "downloads", lambda options: options.get("waits", False))
    for method in ("_launch", "_replay"):
        count(kind, method, "launches", lambda _: 1)
    return found


def to_gpu(envs, array):
    return envs.unwrapped.batch.simulator.mirror.copy_of(np.asarray(array))
