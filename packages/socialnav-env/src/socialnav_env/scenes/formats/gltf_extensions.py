"""The glTF extensions that trimesh does not read: Basis textures, and compressed geometry."""

import base64
import io
import json
import struct
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from PIL import Image as Pillow

UNREADABLE = ("KHR_draco_mesh_compression", "EXT_meshopt_compression", "KHR_meshopt_compression")


def read_document(path: Path) -> tuple[dict[str, Any], int]:
    """The file's JSON, and where a `.glb`'s own buffer starts."""
    with path.open("rb") as file:
        header = file.read(20)
        if header[:4] != b"glTF":
            return json.loads(header + file.read()), 0
        total, length = struct.unpack_from("<2I", header, 8)
        if total > path.stat().st_size:
            raise ValueError(f"it is cut short, at {path.stat().st_size:,} of {total:,} bytes")
        return json.loads(file.read(length)), 20 + length + 8


def outside_files(path: Path, document: dict[str, Any], kind: str) -> dict[str, Path]:
    """The files that hold "buffers" or "images", by their address in the document."""
    uris = (each.get("uri", "data:") for each in document.get(kind, ()))
    return {uri: path.parent / unquote(uri) for uri in uris if not uri.startswith("data:")}


def open_plain(path: Path, textured: bool) -> dict[str, Any]:
    """Arguments of `trimesh.load_scene`, with any Basis texture turned into a plain one."""
    document, buffer_start = read_document(path)
    for name in set(UNREADABLE) & set(document.get("extensionsRequired", ())):
        raise ValueError(f"its geometry is compressed with {name}; save it without that")
    # Read here, since trimesh would pass over a missing image in silence.
    beside = outside_files(path, document, "buffers")
    beside |= outside_files(path, document, "images") if textured else {}
    files = {uri: file.read_bytes() for uri, file in beside.items()}
    if buffer_start:
        with path.open("rb") as file:
            file.seek(buffer_start)
            first = document.get("buffers", [{}])[0]
            files.setdefault(first.setdefault("uri", "own buffer"), file.read())

    def content(entry: dict[str, Any]) -> bytes:
        if "uri" in entry:
            return files.get(entry["uri"]) or base64.b64decode(entry["uri"].partition(",")[2])
        view = document["bufferViews"][entry["bufferView"]]
        start = view.get("byteOffset", 0)
        return content(document["buffers"][view["buffer"]])[start : start + view["byteLength"]]

    textures = document.get("textures", ()) if textured else ()
    sources = sorted(set(map(_source_of, textures)))
    for source in sources:
        data = content(document["images"][source])
        if data[:2] == b"sB" or data[1:4] == b"KTX":
            data = _transcode(data, path)
        Pillow.open(io.BytesIO(data))  # so that a damaged image is an error
        files[f"image {source}"] = data
    document["images"] = [{"uri": f"image {source}"} for source in sources]
    document["textures"] = [{"source": sources.index(_source_of(each))} for each in textures]
    if not textured:
        for primitive in (
            each for mesh in document.get("meshes", ()) for each in mesh["primitives"]
        ):
            primitive.pop("material", None)
    text = io.BytesIO(json.dumps(document).encode())
    return {"file_obj": text, "file_type": "gltf", "resolver": files}


def _source_of(texture: dict[str, Any]) -> int:
    """Its plain image if it has one, or else that of an extension."""
    for holder in (texture, *texture.get("extensions", {}).values()):
        if "source" in holder:
            return holder["source"]
    raise ValueError("a texture has no image")


def _transcode(data: bytes, path: Path) -> bytes:
    try:
        import opengl_basisu
    except ModuleNotFoundError:
        raise ModuleNotFoundError(
            f"{path} has Basis textures. For 'rgb', run pip install 'socialnav-env[basis]'; the "
            "other sensors do without it"
        ) from None
    texture, file = opengl_basisu.open(data), io.BytesIO()
    pixels = texture.transcode(opengl_basisu.Target.RGBA8).data[..., :3]
    Pillow.fromarray(pixels[::-1] if texture.y_flipped else pixels).save(file, "PPM")
    return file.getvalue()
