"""Single random draws, which `Generator.choice` makes many times slower."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np

T = TypeVar("T")


def pick[T](rng: np.random.Generator, options: Sequence[T]) -> T:
    return options[int(rng.random() * len(options))]


def shuffled[T](rng: np.random.Generator, options: Sequence[T]) -> list[T]:
    result = list(options)
    rng.shuffle(result)
    return result
