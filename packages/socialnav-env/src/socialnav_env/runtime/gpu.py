"""One GPU's memory, launches and graphs, through CuPy. All work is on its default stream."""

import contextlib
import functools
import importlib.util
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from socialnav_env.runtime.cuda_compiler import flatten, to_cubin, type_of
from socialnav_env.runtime.launch import Kernel

WARP = 32
BLOCK = 128  # threads, where an env has many
BUSY_WARPS = 1024  # enough for every multiprocessor of a large GPU to have several
MAX_GRID_ROWS = 2**16 - 1

Call = Callable[[], None]  # queues work on the GPU, and does not wait for it


def open_gpu(device: str) -> "Gpu":
    """`device` is "cuda", for the current GPU, or names one as in "cuda:1"."""
    for module in ("numba_cuda", "cupy", "loky"):
        if importlib.util.find_spec(module) is None:
            raise ModuleNotFoundError(
                f"device={device!r} needs {module}: run pip install 'socialnav-env[cuda]', or use "
                "device='cpu'"
            )
    import cupy

    cuda = cupy.cuda
    try:
        count = cuda.runtime.getDeviceCount()
    except cuda.runtime.CUDARuntimeError as error:
        raise OSError(
            f"device={device!r} needs an NVIDIA GPU and its driver, and none was found; install "
            "the driver, or use device='cpu'"
        ) from error
    index = int(device.partition(":")[2] or cuda.runtime.getDevice())
    if index >= count:
        raise ValueError(f"device={device!r} is not accepted; the last GPU is cuda:{count - 1}")
    return Gpu(cupy, index)


class Gpu:
    def __init__(self, cupy: Any, index: int) -> None:
        self.xp, cuda = cupy, cupy.cuda
        self._cuda, self.index, self._device = cuda, index, cuda.Device(index)
        self._stream, self._pool = cuda.Stream.null, cuda.MemoryPool()
        self._functions: dict[tuple, Any] = {}

    @contextlib.contextmanager
    def current(self) -> Iterator[None]:
        """Within this, CuPy works on this GPU and its stream."""
        with self._device, self._stream:
            yield

    def wrap(self, array: Any) -> Any:
        """A `DeviceArray` as CuPy's, without a copy."""
        return self.xp.asarray(array)

    def allocate(self, size: int) -> tuple[Any, int]:
        """Memory that lasts as long as the first result does, and its address."""
        with self.current():
            try:
                memory = self._pool.malloc(size)
            except MemoryError as error:
                free = self._cuda.runtime.memGetInfo()[0]
                raise MemoryError(
                    f"the simulator needs {size / 2**30:.1f} GiB more on the GPU, which has "
                    f"{free / 2**30:.1f} GiB free; lower num_envs, resolution or open_scenes"
                ) from error
        return memory, memory.ptr

    def allocate_pinned(self, size: int) -> NDArray[np.uint8]:
        """Host memory that kernels reach at the same address."""
        with self.current():
            memory = self._cuda.PinnedMemory(size, self._cuda.runtime.hostAllocPortable)
        return np.frombuffer(self._cuda.PinnedMemoryPointer(memory, 0), np.uint8, size)

    def index_at(self, address: int) -> int:
        """The GPU whose memory an address is in."""
        return self._cuda.runtime.pointerGetAttributes(address).device

    def release_spare_memory(self) -> None:
        with self.current():
            self._pool.free_all_blocks()

    def copy(self, target: int, source: int, size: int, waits: bool = False) -> None:
        """Between addresses on the GPU or the host. Only a copy to the host needs to wait."""
        runtime = self._cuda.runtime
        if size:
            with self.current():
                runtime.memcpyAsync(target, source, size, runtime.memcpyDefault, self._stream.ptr)
                if waits:
                    self._stream.synchronize()

    def mark(self) -> Callable[[], None]:
        """Returns a function that waits for all the work that has been queued so far."""
        with self.current():
            event = self._cuda.Event(disable_timing=True)
            event.record(self._stream)
        return event.synchronize

    def bind(self, kernel: Kernel, envs: Any, *arguments: Any, threads: int = 0) -> Call:
        """A launch for each of `envs` that is not SKIP, with arrays that are on the GPU.

        The kernel's lane is the env's place in the list; or, with `threads` for each env, the
        number of one of those.
        """
        parameters = envs, threads, arguments
        function = self._load(kernel, tuple(map(type_of, parameters)))
        # Envs in one warp wait for each other's branches, so warps fill only once the GPU is busy.
        block = (min(threads, BLOCK), 1) if threads else (1, min(WARP, -(-len(envs) // BUSY_WARPS)))
        rows = -(-len(envs) // block[1])
        layers = -(-rows // MAX_GRID_ROWS)
        grid = -(-max(threads, 1) // block[0]), -(-rows // layers), layers
        values = tuple(map(np.int64, flatten(parameters)))
        return functools.partial(self._launch, function, grid, block, values, parameters)

    def _launch(self, function: Any, grid: tuple, block: tuple, values: tuple, owners: Any) -> None:
        with self.current():
            function(grid, block, values, 0, self._stream)

    def _load(self, kernel: Kernel, signature: tuple) -> Any:
        if (kernel, signature) not in self._functions:
            capability = divmod(int(self._device.compute_capability), 10)
            cubin, entry = to_cubin(kernel.function, signature, capability)
            with self.current():
                module = self._cuda.Module()
                module.load(cubin)
                self._functions[kernel, signature] = module.get_function(entry)
        return self._functions[kernel, signature]

    def capture(self, calls: Sequence[Call]) -> Call:
        """The calls as one CUDA graph, which costs the host a single launch."""
        default = self._stream
        with self._device:
            self._stream = self._cuda.Stream(non_blocking=True)  # the default cannot be captured
            self._stream.begin_capture()
            try:
                for call in calls:
                    call()
            finally:
                capturing, self._stream = self._stream, default
                graph = capturing.end_capture()
        return functools.partial(self._replay, graph, calls)

    def _replay(self, graph: Any, owners: Any) -> None:
        with self.current():
            graph.launch(self._stream)
