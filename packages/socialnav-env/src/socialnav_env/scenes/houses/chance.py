"""Single random draws, which are many times faster than `Generator.choice`."""

from collections.abc import Sequence

import numpy as np


def pick[T](rng: np.random.Generator, options: Sequence[T]) -> T:
    return options[int(rng.random() * len(options))]


def shuffled[T](rng: np.random.Generator, options: Sequence[T]) -> list[T]:
    result = list(options)
    rng.shuffle(result)
    return result
