"""The CUDA launcher. It needs the `cuda` extra, so it is imported only when used."""

from collections.abc import Callable
from typing import Any

from numba import cuda


def grid_kernel(body: Callable[..., None]) -> Any:
    def run_grid(envs: Any, lanes: int, arguments: tuple) -> None:
        lane = cuda.grid(1)
        if lane < lanes:
            for index in range(lane, len(envs), lanes):
                body(envs[index], lane, *arguments)

    return cuda.jit(run_grid)
