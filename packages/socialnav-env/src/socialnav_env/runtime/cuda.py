"""The CUDA launcher, and arrays on the card. It needs the `cuda` extra."""

import importlib.util
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from socialnav_env.runtime.arena import Arena
from socialnav_env.runtime.launch import SKIP

if importlib.util.find_spec("numba_cuda") is None:
    raise ModuleNotFoundError(
        "device='cuda' needs numba-cuda: run pip install 'socialnav-env[cuda]', or use device='cpu'"
    )
from numba import cuda

WARP = 32
BLOCKS = 1024  # enough for every multiprocessor of a large card to have several

DeviceArray = Any  # Numba's; other libraries read it through `__cuda_array_interface__`


def require_card() -> None:
    if not cuda.is_available():
        raise OSError(
            "device='cuda' needs an NVIDIA GPU and its driver, and none was found; install the "
            "driver, or use device='cpu'"
        )
    cuda.config.CUDA_LOW_OCCUPANCY_WARNINGS = False  # a small batch is the user's choice


class Grid:
    def __init__(self, body: Callable[..., None]) -> None:
        def run_grid(envs: Any, lanes: int, arguments: tuple) -> None:
            lane = cuda.grid(1)
            if lane < lanes:
                for index in range(lane, len(envs), lanes):
                    if envs[index] != SKIP:
                        body(envs[index], lane, *arguments)

        self.kernel = cuda.jit(run_grid)

    def __call__(self, envs: DeviceArray, lanes: int, *arguments: Any) -> None:
        # Envs in one warp wait for each other's branches, so warps fill only once the card is busy.
        lanes = min(lanes, len(envs))
        block = min(WARP, -(-lanes // BLOCKS))
        self.kernel[-(-lanes // block), block](envs, lanes, arguments)


class Mirror:
    """Twins on the card of arrays on the host, and of any view into those."""

    def __init__(self) -> None:
        self._twins: dict[int, tuple[NDArray, DeviceArray]] = {}  # by the id of the host's

    def of(self, value: Any) -> Any:
        """The twin of an array, or of each in a tuple or dictionary. New ones are copied over."""
        if isinstance(value, dict):
            return {name: self.of(part) for name, part in value.items()}
        if isinstance(value, tuple):
            return getattr(value, "_make", tuple)([*map(self.of, value)])
        if id(value) in self._twins:
            return self._twins[id(value)][1]
        if id(value.base) in self._twins:
            return self._view(value, *self._twins[id(value.base)])
        self.reserve(value)
        self.upload(value)
        return self.of(value)

    def reserve(self, *arrays: NDArray) -> None:
        """Make twins without copying, for scratch and outputs."""
        needed = sum(array.nbytes for array in arrays)
        free = cuda.current_context().get_memory_info().free
        if needed > free:
            raise MemoryError(
                f"the simulator needs {needed / 2**30:.1f} GiB more on the GPU, which has "
                f"{free / 2**30:.1f} GiB free; lower num_envs, resolution or open_scenes"
            )
        for array in arrays:
            self._twins[id(array)] = array, cuda.device_array(array.shape, array.dtype)

    def upload(self, *arrays: NDArray) -> None:
        for array in arrays:
            self.of(array).copy_to_device(array)

    def download(self, *arrays: NDArray) -> None:
        for array in arrays:
            if array.size:
                self.of(array).copy_to_host(array)

    def catch_up(self, arena: Arena) -> None:
        """Copy an arena's new blocks, or all of an array that has replaced the last."""
        blocks, is_known = arena.take_additions(), id(arena.array) in self._twins
        twin = self.of(arena.array)
        for block in blocks if is_known else ():
            twin[block].copy_to_device(arena.array[block])

    def forget(self, *arrays: NDArray) -> None:
        for array in arrays:
            self._twins.pop(id(array), None)

    @staticmethod
    def _view(view: NDArray, host: NDArray, twin: DeviceArray) -> DeviceArray:
        if not view.size:
            return cuda.device_array(view.shape, view.dtype)
        address = twin.__cuda_array_interface__["data"][0] + view.ctypes.data - host.ctypes.data
        layout = {"shape": view.shape, "strides": view.strides, "typestr": np.dtype(view.dtype).str}
        return cuda.from_cuda_array_interface(
            layout | {"data": (address, False), "version": 3}, twin
        )


def borrow(array: Any) -> DeviceArray | None:
    """Another library's array on the card, without a copy; None if it is on the host."""
    return cuda.as_cuda_array(array) if hasattr(array, "__cuda_array_interface__") else None
