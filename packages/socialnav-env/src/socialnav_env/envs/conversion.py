"""Lets Gymnasium's `NumpyToTorch` and `ArrayConversion` pass an episode's last `info`.

They know no text and no arrays of objects, which `outcome` and `final_obs` are.
"""

import importlib.util
from typing import Any

import numpy as np
from numpy.typing import NDArray


def register_conversions() -> None:
    if importlib.util.find_spec("array_api_compat") is None:  # those wrappers need it
        return
    from gymnasium.wrappers.array_conversion import array_conversion

    convert_numbers = array_conversion.dispatch(np.ndarray)

    @array_conversion.register(str)
    def _(text: str, xp: Any, device: Any = None) -> str:
        return text

    @array_conversion.register(np.ndarray)
    def _(array: NDArray, xp: Any, device: Any = None) -> Any:
        if array.dtype != object:
            return convert_numbers(array, xp, device)
        converted = np.empty_like(array)
        for index, item in np.ndenumerate(array):
            converted[index] = array_conversion(item, xp, device)
        return converted
