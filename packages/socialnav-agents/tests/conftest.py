"""Processes that end with the tests that started them."""

import os
import subprocess
import sys

import pytest


@pytest.fixture(scope="module")
def python():
    processes = []

    def start(*arguments):
        command = [sys.executable, *map(str, arguments)]
        one_thread = os.environ | {"OMP_NUM_THREADS": "1"}
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        processes.append(subprocess.Popen(command, env=one_thread, **pipes))
        return processes[-1]

    yield start
    for process in processes:
        process.terminate()
        process.communicate()


@pytest.fixture(scope="module")
def torchrun(python):
    return lambda *arguments: python(
        "-m", "torch.distributed.run", "--local-addr", "127.0.0.1", *arguments
    )
