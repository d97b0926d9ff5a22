"""Arrays on a GPU, and twins there of the host's."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.lib.stride_tricks import as_strided
from numpy.typing import DTypeLike, NDArray

from socialnav_env.runtime.arena import Arena
from socialnav_env.runtime.gpu import Gpu

DEFAULT_STREAM = 1  # as `__cuda_array_interface__` names it


class DeviceArray(NDArrayOperatorsMixin):
    """An array on a GPU. `torch.as_tensor` and `cupy.asarray` wrap it without a copy.

    NumPy's functions and operators work on a copy on the host, as does indexing by arrays.

    Attributes:
        shape, strides, dtype: As NumPy's.
    """

    def __init__(self, gpu: Gpu, owner: Any, address: int, layout: NDArray) -> None:
        """`layout` gives the shape, strides and type, and is never read."""
        self._gpu, self._owner, self._layout, self.address = gpu, owner, layout, address
        self.shape, self.strides, self.dtype = layout.shape, layout.strides, layout.dtype
        self.ndim, self.size, self.nbytes = layout.ndim, layout.size, layout.nbytes

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        return {
            "shape": self.shape,
            "strides": None if self.is_contiguous else self.strides,
            "typestr": self.dtype.str,
            "data": (self.address if self.size else 0, False),
            "stream": DEFAULT_STREAM,
            "version": 3,
        }

    @property
    def is_contiguous(self) -> bool:
        return self._layout.flags.c_contiguous

    def copy_to_host(self) -> NDArray:
        """A NumPy array with the same values. It waits for the GPU."""
        if not self.size:
            return np.empty(self.shape, self.dtype)
        low, high = byte_bounds(self._layout)
        span, offset = np.empty(high - low, np.uint8), self._layout.ctypes.data - low
        self._gpu.copy(span.ctypes.data, self.address - offset, len(span), waits=True)
        array = np.ndarray(self.shape, self.dtype, span, offset, self.strides)
        return array if self.is_contiguous else array.copy()

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray:
        if copy is False:
            raise ValueError("an array on a GPU cannot become NumPy's without a copy")
        return np.asarray(self.copy_to_host(), dtype)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        if any(isinstance(out, DeviceArray) for out in options.get("out", ())):
            raise TypeError("NumPy cannot write to the GPU; wrap the array with torch.as_tensor")
        return getattr(ufunc, method)(*map(_on_host, inputs), **options)

    def __getitem__(self, key: Any) -> Any:
        parts = key if isinstance(key, tuple) else (key,)
        if not all(type(part) in (int, slice) or isinstance(part, np.integer) for part in parts):
            return self.copy_to_host()[tuple(map(_on_host, parts))]
        view = self.view_like(self._layout[(*parts, ...)], self._layout)
        return view if view.ndim else view.copy_to_host()[()]

    def __len__(self) -> int:
        return len(self._layout)

    def __bool__(self) -> bool:
        return bool(self.copy_to_host())

    def __reduce__(self) -> Any:
        """Pickles and deep copies are NumPy's."""
        return np.asarray, (self.copy_to_host(),)

    def __repr__(self) -> str:
        return f"DeviceArray(shape={self.shape}, dtype={self.dtype}, device=cuda:{self._gpu.index})"

    def view_like(self, view: NDArray, base: NDArray) -> "DeviceArray":
        """What is to this array as `view` is to `base`."""
        return self.at(view.ctypes.data - base.ctypes.data, view)

    def at(self, offset: int, layout: NDArray) -> "DeviceArray":
        """The array that starts `offset` bytes into this one."""
        return DeviceArray(self._gpu, self._owner, self.address + offset, layout)

    def clone(self) -> "DeviceArray":
        """A contiguous array's copy on the GPU."""
        owner, address = self._gpu.allocate(self.nbytes)
        self._gpu.copy(address, self.address, self.nbytes)
        return DeviceArray(self._gpu, owner, address, self._layout)

    def fill_from(self, source: "NDArray | DeviceArray") -> None:
        """Both must be contiguous, and of one size."""
        address = source.address if isinstance(source, DeviceArray) else source.ctypes.data
        self._gpu.copy(self.address, address, self.nbytes)


def _on_host(value: Any) -> Any:
    return value.copy_to_host() if isinstance(value, DeviceArray) else value


def layout_of(shape: tuple[int, ...], dtype: DTypeLike, strides: tuple | None = None) -> NDArray:
    """An array with no memory behind it, which must not be read."""
    size = np.dtype(dtype).itemsize
    strides = strides or tuple(size * math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
    return as_strided(np.zeros(1, dtype), shape, strides)


def borrow(gpu: Gpu, array: Any) -> DeviceArray | None:
    """Another library's array on a GPU, without a copy; None if it is on the host."""
    if (found := getattr(array, "__cuda_array_interface__", None)) is None:
        return None
    address = found["data"][0]
    if address and (index := gpu.index_at(address)) != gpu.index:
        raise ValueError(f"an array on cuda:{index} was given to an env on cuda:{gpu.index}")
    layout = layout_of(found["shape"], found["typestr"], found.get("strides"))
    return DeviceArray(gpu, array, address, layout)


class Mirror:
    """Makes arrays on a GPU, and remembers twins there of arrays on the host."""

    def __init__(self, gpu: Gpu) -> None:
        self.gpu = gpu
        self._twins: dict[int, tuple[NDArray, DeviceArray]] = {}  # by the id of the host's
        self._followed: dict[Arena, NDArray] = {}

    def empty(self, shape: tuple[int, ...], dtype: DTypeLike) -> DeviceArray:
        layout = layout_of(shape, dtype)
        return DeviceArray(self.gpu, *self.gpu.allocate(layout.nbytes), layout)

    def copy_of(self, array: NDArray) -> DeviceArray:
        copy = self.empty(array.shape, array.dtype)
        copy.fill_from(np.ascontiguousarray(array))
        return copy

    def pinned(self, length: int, dtype: DTypeLike) -> tuple[NDArray, DeviceArray]:
        """Zeros that the host and kernels share, as each sees them."""
        memory = self.gpu.allocate_pinned(length * np.dtype(dtype).itemsize)
        memory[:] = 0
        array = memory.view(dtype)
        return array, DeviceArray(self.gpu, memory, memory.ctypes.data, array)

    def of(self, value: Any) -> Any:
        """The twin of an array, or of each in a tuple or dictionary. New ones are copied over.

        A view into an array that has a twin gives the same view into that twin.
        """
        if isinstance(value, dict):
            return {name: self.of(part) for name, part in value.items()}
        if isinstance(value, tuple):
            return getattr(value, "_make", tuple)([*map(self.of, value)])
        if id(value) not in self._twins:
            if id(value.base) in self._twins:
                return self.of(value.base).view_like(value, value.base)
            self._twins[id(value)] = value, self.copy_of(value)
        return self._twins[id(value)][1]

    def upload(self, *arrays: NDArray) -> None:
        for array in arrays:
            self.of(array).fill_from(array)

    def download(self, *arrays: NDArray) -> None:
        for array in arrays:
            self.gpu.copy(array.ctypes.data, self.of(array).address, array.nbytes, waits=True)

    def follow(self, arenas: Iterable[Arena]) -> bool:
        """Copy the arenas' new blocks. Returns whether any twin has been replaced."""
        has_moved = False
        for arena in arenas:
            blocks, before = arena.take_additions(), self._followed.get(arena)
            if before is arena.array:
                self.upload(*(arena.array[block] for block in blocks))
                continue
            self.forget(before)
            self._followed[arena], has_moved = arena.array, True
            self.of(arena.array)
        return has_moved

    def forget(self, *arrays: NDArray | None) -> None:
        for array in arrays:
            self._twins.pop(id(array), None)
