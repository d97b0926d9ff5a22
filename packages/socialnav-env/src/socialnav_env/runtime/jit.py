"""How this package's Python becomes machine code, and where that code is kept."""

import gc
import sys
from collections.abc import Callable
from typing import Any, cast

import numba
import numpy as np
from numba.core import event

from socialnav_env.runtime.disk_cache import cache_folder
from socialnav_env.runtime.kernel_cache import KernelCache
from socialnav_env.runtime.subroutines import Subroutine

Record = Any  # one element of a structured array; kernels reach its fields as attributes

# Numba widens mixed arithmetic to 64 bits, which is slow on GPUs, so kernels wrap every literal.
f32: Callable[[Any], float] = np.float32  # type: ignore[assignment]
# An unsigned index spares the check for counting from the end.
unsigned: Callable[[Any], int] = np.uint64  # type: ignore[assignment]
# Passing every index as 64 bits keeps each function to one compiled signature.
i64: Callable[[Any], int] = np.int64  # type: ignore[assignment]
# Vector loops narrow their integers again after each operation, to fit twice as many.
i32: Callable[[Any], int] = np.int32  # type: ignore[assignment]
ZERO, HALF, ONE = f32(0), f32(0.5), f32(1)
FAR = f32(1e30)  # stands for infinity, which fast maths may not meet

_OPTIONS = {
    "_nrt": False,  # no allocation, as on CUDA, so no reference counts for threads to fight over
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"nnan", "ninf", "nsz", "arcp", "contract"},
    "no_cfunc_wrapper": True,
}


def portable[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that only other compiled code calls, on the CPU or on CUDA."""
    return cast(Function, Subroutine(function, {}, _OPTIONS))


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """As `portable`, for the body of a hot loop."""
    return cast(Function, Subroutine(function, {}, _OPTIONS | {"forceinline": True}))


def compiled[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that Python calls, and keep the machine code on disk."""
    dispatcher = numba.njit(**_OPTIONS)(function)
    dispatcher._cache = KernelCache(function)
    return dispatcher


def _is_ours(compile_event: Any) -> bool:
    return (compile_event.data["dispatcher"].py_func.__module__ or "").startswith("socialnav_env")


class _CompileNotice(event.Listener):
    """Explains the pause the first time that a kernel is missing from the cache."""

    shown = False

    def on_start(self, compile_event: Any) -> None:
        if _is_ours(compile_event) and not self.shown:
            self.shown = True
            print(
                "socialnav: compiling the simulator for this machine. This takes up to a minute, "
                f"once; the result is kept in {cache_folder()}.",
                file=sys.stderr,
            )

    def on_end(self, compile_event: Any) -> None:
        pass


class _CollectorPause(event.Listener):
    """Compiling a kernel makes millions of objects, which the collector would search in vain."""

    _paused_for: Any = None

    def on_start(self, compile_event: Any) -> None:
        if _is_ours(compile_event) and gc.isenabled():
            self._paused_for = compile_event.data["dispatcher"]
            gc.disable()

    def on_end(self, compile_event: Any) -> None:
        if compile_event.data["dispatcher"] is self._paused_for:
            self._paused_for = None
            gc.enable()


event.register("numba:compile", _CompileNotice())
event.register("numba:compile", _CollectorPause())
