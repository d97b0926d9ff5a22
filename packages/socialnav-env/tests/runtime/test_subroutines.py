"""Functions that only compiled code calls."""

import gc
import pickle
import subprocess
import sys

import numba
import pytest

from socialnav_env.runtime.jit import inlined, portable


def test_constants_share_one_compilation():
    @portable
    def times(value, factor):
        return value * factor

    @inlined
    def mix(value):
        return times(value, 2) + times(value, 30)

    assert numba.njit(lambda value: mix(value))(5) == 160
    assert len(times.signatures) == 1


def test_a_caller_can_be_sent_to_another_process():
    doubled = portable(lambda value: 2 * value)
    caller = pickle.dumps(numba.njit(lambda value: doubled(value) + 1))
    program = "import pickle, sys; print(pickle.load(sys.stdin.buffer)(20))"
    assert subprocess.check_output([sys.executable, "-c", program], input=caller).strip() == b"41"


def test_the_collector_resumes_after_a_compilation_fails():
    def broken():
        return object()

    broken.__module__ = "socialnav_env.broken"
    with pytest.raises(numba.TypingError):
        numba.njit(broken)()
    assert gc.isenabled()
