"""A real GPU for the tests marked `card`, or Numba's simulator made to behave more like one."""

import ctypes
from types import SimpleNamespace

import numpy as np
from numba import config, cuda


def find_card(monkeypatch):
    if not cuda.is_available():
        return None
    card = SimpleNamespace(is_real=not config.ENABLE_CUDASIM, trips=0)
    kind = type(cuda.device_array(1)) if card.is_real else complete_the_simulator(monkeypatch)
    copy_to_host = kind.copy_to_host

    def counted(*arguments):
        card.trips += 1
        return copy_to_host(*arguments)

    monkeypatch.setattr(kind, "copy_to_host", counted)
    return card


def complete_the_simulator(monkeypatch):
    """It lacks `__cuda_array_interface__`, and does not look inside tuples of arguments."""
    from numba.cuda.simulator.cudadrv.devicearray import FakeCUDAArray
    from numba.cuda.simulator.kernel import FakeCUDAKernel

    def unwrapped(value):
        if isinstance(value, tuple):
            return getattr(value, "_make", tuple)([*map(unwrapped, value)])
        assert not isinstance(value, np.ndarray), "a launch would copy this to the card and back"
        return value._ary if isinstance(value, FakeCUDAArray) else value

    def launch(kernel, envs, lanes, arguments, usual=FakeCUDAKernel.__call__):
        unwrapped(envs)
        usual(kernel, envs, lanes, unwrapped(arguments))

    def device_array(shape, dtype):
        array = np.zeros(shape, dtype)
        ctypes.memset(array.ctypes.data, 0x5A, array.nbytes)  # a card's memory is not cleared
        return FakeCUDAArray(array)

    def from_interface(interface, owner):
        return FakeCUDAArray(np.asarray(SimpleNamespace(__array_interface__=interface, _=owner)))

    def as_cuda_array(array):
        return from_interface(array.__cuda_array_interface__, array)

    interface = property(lambda array: array._ary.__array_interface__)
    monkeypatch.setattr(FakeCUDAArray, "__cuda_array_interface__", interface, raising=False)
    monkeypatch.setattr(FakeCUDAKernel, "__call__", launch)
    monkeypatch.setattr(cuda, "device_array", device_array)
    monkeypatch.setattr(cuda, "from_cuda_array_interface", from_interface, raising=False)
    monkeypatch.setattr(cuda, "as_cuda_array", as_cuda_array, raising=False)
    return FakeCUDAArray
