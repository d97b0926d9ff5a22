"""glTF's compressed geometry, through the codecs of the `compressed` extra."""

import importlib
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

DRACO = "KHR_draco_mesh_compression"
MESHOPT = ("EXT_meshopt_compression", "KHR_meshopt_compression")
_MOST_BYTES = 2**30  # of one decompressed buffer view


def meshopt_of(entry: dict[str, Any]) -> dict[str, Any]:
    """The meshopt extension of a buffer or a buffer view, under either of its names."""
    found = entry.get("extensions", {})
    return next((found[name] for name in MESHOPT if name in found), {})


def is_fallback(buffer: dict[str, Any]) -> bool:
    """Whether a buffer is only for readers without meshopt, and so need not exist."""
    return bool(meshopt_of(buffer).get("fallback"))


def decode_draco(
    data: memoryview, ids: dict[str, int], path: Path
) -> tuple[NDArray, dict[str, NDArray]]:
    """A primitive's indices, and its attributes by the names in `ids`."""
    mesh = _codec("DracoPy", DRACO, path).decode(bytes(data))
    by_id = {each["unique_id"]: each["data"] for each in mesh.attributes}
    return np.ravel(mesh.faces), {name: np.asarray(by_id[id_]) for name, id_ in ids.items()}


def decode_meshopt(data: memoryview, layout: dict[str, Any], path: Path) -> memoryview:
    """Decompress a buffer view. `layout` is the view's meshopt extension object."""
    count, stride = layout["count"], layout["byteStride"]
    if not 0 < count * stride <= _MOST_BYTES:
        raise ValueError(f"a compressed buffer view has {count:,} elements of {stride:,} bytes")
    decode = _codec("meshopt", MESHOPT[0], path).decode_gltf_buffer
    values = decode(bytes(data), count, stride, layout["mode"], layout.get("filter"))
    return values.view(np.uint8).ravel().data


def _codec(module: str, extension: str, path: Path) -> Any:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError:
        raise ModuleNotFoundError(
            f"{path} is compressed with {extension}; run pip install 'socialnav-env[compressed]'"
        ) from None
