"""Kernels as CUDA machine code, kept on disk. No other file depends on numba-cuda."""

import sys
from collections.abc import Callable, Iterator
from importlib.metadata import version
from types import SimpleNamespace
from typing import Any
from unittest import mock

import numba
import numpy as np

from socialnav_env.runtime.disk_cache import Arrays, cached_arrays
from socialnav_env.runtime.jit import i32, i64, inlined
from socialnav_env.runtime.kernel_cache import source_digest
from socialnav_env.runtime.launch import SKIP

Capability = tuple[int, int]


def flatten(argument: Any) -> Iterator[int]:
    """The 64-bit parameters that Numba's kernels take for an array, an integer or a tuple."""
    if isinstance(argument, tuple):
        for part in argument:
            yield from flatten(part)
    elif isinstance(argument, int):
        yield argument
    else:
        yield from (0, 0, argument.size, argument.dtype.itemsize, argument.address)
        yield from (*argument.shape, *argument.strides)


def type_of(argument: Any) -> Any:
    """The Numba type of what `flatten` takes. Arrays must be contiguous."""
    if isinstance(argument, tuple):
        return numba.types.BaseTuple.from_types([*map(type_of, argument)], type(argument))
    if isinstance(argument, int):
        return numba.int64
    return numba.typeof(np.empty((0,) * argument.ndim, argument.dtype))


def to_ptx(function: Callable[..., None], signature: tuple, capability: Capability) -> str:
    """The entry takes a list of envs, the threads for each or 0, and the function's arguments."""
    from numba import cuda

    body = inlined(function)

    def run_grid(envs: Any, threads: int, arguments: tuple) -> None:
        block = cuda.blockIdx.z * cuda.gridDim.y + cuda.blockIdx.y
        row = np.uint32(block * cuda.blockDim.y + cuda.threadIdx.y)
        thread = i32(cuda.blockIdx.x * cuda.blockDim.x + cuda.threadIdx.x)
        if row < len(envs) and thread < max(threads, 1) and envs[row] != SKIP:
            body(envs[row], i64(thread) if threads else i64(row), *arguments)

    # numba-cuda would ask the current GPU, which may be another one, what to compile callees for.
    device = SimpleNamespace(compute_capability=capability)
    with mock.patch("numba.cuda.dispatcher.get_current_device", return_value=device):
        return cuda.compile_ptx(run_grid, signature, fastmath=False, cc=capability)[0]


def to_cubin(
    function: Callable[..., None], signature: tuple, capability: Capability
) -> tuple[bytes, str]:
    """The machine code, and the name of its entry."""

    def build() -> Arrays:
        from cuda.core import Program, ProgramOptions

        print(f"socialnav: compiling {function.__name__} for this GPU, once.", file=sys.stderr)
        ptx = to_ptx(function, signature, capability)
        options = ProgramOptions(arch="sm_{}{}".format(*capability))
        cubin = Program(ptx, "ptx", options).compile("cubin").code
        entry = ptx.split(".entry ")[1].split("(")[0]
        return {"cubin": np.frombuffer(cubin, np.uint8), "entry": np.array(entry)}

    sources = map(source_digest, (__name__, function.__module__))
    recipe = function.__qualname__, *sources, signature, capability, version("numba-cuda")
    found = cached_arrays(repr(recipe), (), build)
    return found["cubin"].tobytes(), found["entry"].item()
