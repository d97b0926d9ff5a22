"""Copies views into records on a GPU to contiguous arrays that the caller may keep."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from socialnav_env.runtime.device_memory import DeviceArray, Mirror, layout_of
from socialnav_env.runtime.launch import Kernel
from socialnav_env.runtime.records import record_type

ALIGNMENT = 256  # bytes, as CUDA's own allocations have
# One byte of every env: where it is in the env's records, and where it goes.
COLUMN = record_type([("offset", "i8"), ("start", "i8"), ("stride", "i8")])


class Packer:
    """Takes groups of views, with the env axis first, into host arrays that have twins.

    Each group shares one allocation, so keeping one array keeps no more than its group.
    `calls` do the copying.
    """

    def __init__(
        self, mirror: Mirror, envs: DeviceArray, groups: Sequence[Mapping[str, NDArray]]
    ) -> None:
        bases: dict[int, Any] = {}
        columns: dict[int, list[tuple[int, int, int]]] = defaultdict(list)
        self._groups, size = [], 0
        for views in groups:
            start, layouts = size, {}
            for name, view in views.items():
                base = view if view.base is None else view.base
                bases[id(base)], offsets = base, _byte_offsets(view, base)
                columns[id(base)] += [
                    (offset, size + index, len(offsets)) for index, offset in enumerate(offsets)
                ]
                layouts[name] = size - start, layout_of(view.shape, view.dtype)
                size += -(-view.nbytes // ALIGNMENT) * ALIGNMENT
            self._groups.append((slice(start, size), layouts))
        self._packed, self.calls = mirror.empty((size,), np.uint8), []
        for key, base in bases.items():
            if columns[key]:
                rows = mirror.of(base).at(0, layout_of((len(base), base.strides[0]), np.uint8))
                table = mirror.copy_of(np.array(columns[key], COLUMN))
                arguments = rows, table, self._packed
                self.calls.append(mirror.gpu.bind(pack_bytes, envs, *arguments, threads=len(table)))

    def arrays(self, in_place: bool) -> list[dict[str, DeviceArray]]:
        """Each group as it was last packed. The next packing overwrites them if `in_place`."""
        found = []
        for span, layouts in self._groups:
            memory = self._packed[span] if in_place else self._packed[span].clone()
            found.append({name: memory.at(*layout) for name, layout in layouts.items()})
        return found


def _byte_offsets(view: NDArray, base: NDArray) -> list[int]:
    """Of each byte of the first env's values, within the array that holds them."""
    items = np.indices(view.shape[1:]).reshape(view.ndim - 1, view[:1].size)
    starts = view.ctypes.data - base.ctypes.data + np.array(view.strides[1:], int) @ items
    return (starts[:, None] + np.arange(view.itemsize)).ravel().tolist()


@Kernel
def pack_bytes(env: int, index: int, rows: NDArray, columns: NDArray, packed_out: NDArray) -> None:
    column = columns[index]
    packed_out[column.start + env * column.stride] = rows[env, column.offset]
