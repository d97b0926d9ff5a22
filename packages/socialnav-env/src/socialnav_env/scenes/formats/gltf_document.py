"""A glTF file's JSON, and the bytes and arrays that it points to."""

import base64
import json
import struct
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
from numpy.typing import NDArray

from socialnav_env.scenes.formats import gltf_compression as compression
from socialnav_env.scenes.formats.files import companion, require_content
from socialnav_env.scenes.formats.texturing import decode_image
from socialnav_env.scenes.mesh import MAX_TRIANGLES

Entry = dict[str, Any]  # an object of the JSON
IMAGE_EXTENSIONS = ("EXT_texture_webp", "KHR_texture_basisu", "GOOGLE_texture_basis")
_READ = {
    *IMAGE_EXTENSIONS,
    *compression.MESHOPT,
    compression.DRACO,
    "EXT_mesh_gpu_instancing",
    "KHR_materials_emissive_strength",
    "KHR_materials_pbrSpecularGlossiness",
    "KHR_materials_unlit",
    "KHR_mesh_quantization",
    "KHR_node_visibility",
    "KHR_texture_transform",
}
# These are about light, movement or metadata, so they leave a still, unlit picture as it is.
_WITHOUT_EFFECT = {
    "EXT_lights_ies",
    "EXT_lights_image_based",
    "KHR_animation_pointer",
    "KHR_lights_punctual",
    "KHR_materials_anisotropy",
    "KHR_materials_clearcoat",
    "KHR_materials_diffuse_transmission",
    "KHR_materials_dispersion",
    "KHR_materials_ior",
    "KHR_materials_iridescence",
    "KHR_materials_sheen",
    "KHR_materials_specular",
    "KHR_materials_transmission",
    "KHR_materials_variants",
    "KHR_materials_volume",
    "KHR_xmp_json_ld",
}
_COMPONENTS = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
_WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4, "MAT4": 16}
_GLB_HEADER = struct.Struct("<4s4I")  # magic, version, length, and the JSON chunk's length and type


class Document:
    """A glTF file. Opening it reads only the JSON, and refuses unknown versions and extensions."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.root, self._binary_start = _read_json(path)
        self._buffers: dict[int, memoryview] = {}
        self._views: dict[int, memoryview] = {}
        asset = self.root["asset"]
        if (version := str(asset.get("minVersion", asset["version"]))) != "2.0" and (
            "minVersion" in asset or not version.startswith("2")
        ):
            raise ValueError(f"it is glTF {version}, and only 2.0 is read")
        if unknown := set(self.root.get("extensionsRequired", ())) - _READ - _WITHOUT_EFFECT:
            raise ValueError(
                f"it requires {', '.join(sorted(unknown))}, which SocialNav does not read; export "
                "it without that"
            )

    def get(self, kind: str, index: Any) -> Entry:
        """An entry of a top-level array, such as "nodes" or "meshes"."""
        entries = self.root.get(kind, ())
        if not isinstance(index, int) or not 0 <= index < len(entries):
            raise ValueError(f"it refers to {kind}[{index!r}], but has {len(entries)} {kind}")
        return entries[index]

    def outside_files(self, kind: str) -> list[Path]:
        """The files that hold its "buffers" or its "images"."""
        entries = [each for each in self.root.get(kind, ()) if not compression.is_fallback(each)]
        uris = (each.get("uri", "data:") for each in entries)
        return [companion(self.path, unquote(uri)) for uri in uris if not uri.startswith("data:")]

    def image(self, index: int, mode: str) -> NDArray[np.uint8]:
        entry = self.get("images", index)
        data = self._fetch(entry["uri"]) if "uri" in entry else self.view(entry["bufferView"])
        return decode_image(bytes(data), f"image {index} of {self.path}", mode)

    def view(self, index: int) -> memoryview:
        """A buffer view's bytes, decompressed."""
        if index not in self._views:
            entry = self.get("bufferViews", index)
            packed = compression.meshopt_of(entry)
            if packed and (
                self._is_required(*compression.MESHOPT)
                or "uri" not in self.get("buffers", entry["buffer"])
            ):
                self._views[index] = compression.decode_meshopt(
                    self._slice(packed), packed, self.path
                )
            else:
                self._views[index] = self._slice(entry)
        return self._views[index]

    def array(self, index: int, decoded: NDArray | None = None) -> NDArray:
        """An accessor as (count, components), with normalised integers as floats.

        `decoded` takes the place of its buffer view, for Draco.
        """
        entry = self.get("accessors", index)
        kind, shape = (
            np.dtype(_COMPONENTS[entry["componentType"]]),
            (entry["count"], _WIDTHS[entry["type"]]),
        )
        if not 0 <= shape[0] <= 3 * MAX_TRIANGLES:
            raise ValueError(
                f"accessor {index} has {shape[0]:,} elements; the most is {3 * MAX_TRIANGLES:,}"
            )
        if decoded is not None:
            values = decoded.reshape(-1, shape[1])
        elif "bufferView" in entry:
            values = self._elements(entry, kind, shape)
        else:
            values = np.zeros(shape, kind)
        if sparse := entry.get("sparse"):
            count, rows = sparse["count"], sparse["indices"]
            rows = self._elements(rows, np.dtype(_COMPONENTS[rows["componentType"]]), (count, 1))
            values = values.copy()
            values[rows[:, 0]] = self._elements(sparse["values"], kind, (count, shape[1]))
        if entry.get("normalized") and values.dtype.kind in "iu":
            return np.maximum(values / np.float32(np.iinfo(kind).max), -1)
        return values

    def _is_required(self, *names: str) -> bool:
        return bool(set(names) & set(self.root.get("extensionsRequired", ())))

    def _elements(self, holder: Entry, kind: np.dtype, shape: tuple[int, int]) -> NDArray:
        index, offset, size = (
            holder["bufferView"],
            holder.get("byteOffset", 0),
            shape[1] * kind.itemsize,
        )
        data, stride = self.view(index), self.get("bufferViews", index).get("byteStride") or size
        if offset < 0 or stride < size or offset + stride * (shape[0] - 1) + size > len(data):
            raise ValueError(f"an accessor does not fit in buffer view {index}")
        return np.ndarray(shape, kind, data, offset, (stride, kind.itemsize))

    def _slice(self, entry: Entry) -> memoryview:
        index, start = entry["buffer"], entry.get("byteOffset", 0)
        if index not in self._buffers:
            if "uri" in (buffer := self.get("buffers", index)):
                self._buffers[index] = memoryview(self._fetch(buffer["uri"]))
            elif index == 0 and self._binary_start:
                self._buffers[index] = np.fromfile(
                    self.path, np.uint8, offset=self._binary_start
                ).data
            else:
                raise ValueError(f"buffer {index} has no data")
        data, stop = self._buffers[index], start + entry["byteLength"]
        if not 0 <= start <= stop <= len(data):
            raise ValueError(f"buffer {index} is cut short, at {len(data):,} of {stop:,} bytes")
        return data[start:stop]

    def _fetch(self, uri: str) -> bytes:
        if uri.startswith("data:"):
            return base64.b64decode(uri.partition(",")[2])
        return require_content(companion(self.path, unquote(uri))).read_bytes()


def extension(entry: Entry, name: str) -> Entry:
    """An entry's extension object, or an empty one."""
    return entry.get("extensions", {}).get(name, {})


def _read_json(path: Path) -> tuple[Entry, int]:
    """The JSON, and where a `.glb`'s own buffer starts."""
    with path.open("rb") as file:
        header = file.read(_GLB_HEADER.size)
        if header[:4] != b"glTF":
            return json.loads(header + file.read()), 0
        _, version, total, length, _ = _GLB_HEADER.unpack(header)
        if version != 2:
            raise ValueError(f"it is glTF {version}.0, and only 2.0 is read")
        if total > path.stat().st_size:
            raise ValueError(f"it is cut short, at {path.stat().st_size:,} of {total:,} bytes")
        return json.loads(file.read(length)), _GLB_HEADER.size + length + 8
