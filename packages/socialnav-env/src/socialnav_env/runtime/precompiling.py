"""Compiling kernels in other processes, which hand over the result through the cache on disk."""

import atexit
import functools
import importlib
import os
import pickle
import sys
import tempfile
import threading
from collections.abc import Sequence
from subprocess import DEVNULL, PIPE, Popen

from socialnav_env.runtime.launch import Kernel, available_cores, is_worker


def precompile(jobs: Sequence[tuple[Kernel, tuple]]) -> None:
    """Start on the slow kernels that are not cached, each for the types of these arguments."""
    missing = {kernel: each for kernel, each in jobs if kernel.is_slow and kernel.is_missing()}
    count = 0 if is_worker() else min(available_cores() - 1, len(missing))
    for first in range(count):
        kernels = [*missing][first::count]
        names = [(kernel.function.__module__, kernel.function.__name__) for kernel in kernels]
        types = [kernel.types_of(missing[kernel]) for kernel in kernels]
        compiler = _Compiler([*zip(names, types, strict=True)])
        for number, kernel in enumerate(kernels, 1):
            kernel.await_compilation = functools.partial(compiler.wait_for, number)


class _Compiler:
    """Its failure is silent, since this process then compiles a kernel and meets the same error."""

    def __init__(self, jobs: list[tuple]) -> None:
        command = [sys.executable, "-P", "-c", f"import {__name__} as module; module._compile()"]
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))}
        with tempfile.TemporaryFile() as file:
            pickle.dump(jobs, file)
            file.seek(0)
            self._process = Popen(
                command, 0, stdin=file, stdout=PIPE, stderr=DEVNULL, env=environment
            )
        self._owner, self._finished, self._lock = os.getpid(), 0, threading.Lock()
        atexit.register(self._end)  # so that a short script need not wait

    def wait_for(self, count: int) -> None:
        """Until so many jobs are done. A forked child does not wait."""
        assert self._process.stdout
        if self._owner == os.getpid():
            with self._lock:
                while self._finished < count and self._process.stdout.readline():
                    self._finished += 1

    def _end(self) -> None:
        with self._process:
            self._process.kill()


def _compile() -> None:
    for (module, name), types in pickle.load(sys.stdin.buffer):
        getattr(importlib.import_module(module), name).compile(types)
        print(flush=True)
