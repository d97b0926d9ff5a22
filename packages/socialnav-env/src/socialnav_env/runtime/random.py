"""Counter-based random numbers: a draw depends on its key alone, never on who drew before."""

import zlib
from typing import Any

import numpy as np

from socialnav_env.runtime.jit import f32, inlined

Key = Any  # a uint64


def name_key(name: str) -> Key:
    return np.uint64(zlib.crc32(name.encode()))


@inlined
def fold(key: Key, counter: int) -> Key:
    """A new key from a key and a number, by SplitMix64's mixing function."""
    x = np.uint64(key) + (np.uint64(counter) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return x ^ (x >> np.uint64(31))


@inlined
def uniform(key: Key, counter: int) -> float:
    """A number in [0, 1)."""
    return f32(fold(key, counter) >> np.uint64(40)) * f32(2.0**-24)


@inlined
def below(key: Key, counter: int, limit: int) -> int:
    """A whole number in [0, limit)."""
    return int(np.int64(fold(key, counter) % np.uint64(limit)))
