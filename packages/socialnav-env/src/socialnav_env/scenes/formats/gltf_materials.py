"""A glTF material, unlit: its base colour, or its emission where that is brighter."""

import functools
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image as Pillow

from socialnav_env.scenes.formats.gltf_document import IMAGE_EXTENSIONS, Document, Entry, extension
from socialnav_env.scenes.formats.texturing import REPEAT, Textures, Wraps, wrap_image
from socialnav_env.scenes.mesh import NO_TEXTURE, Image

FAINTEST = 0.05  # nothing is blended, so a BLEND material is solid from this alpha up
LEAST_BAKED = 0.5  # a fainter emission does not replace the default base colour, which is white


class Mapping(NamedTuple):
    """How a texture is mapped onto a primitive."""

    attribute: str
    transform: tuple[float, ...]  # two rows of three, applied to (u, v, 1)
    wraps: Wraps


class Layer(NamedTuple):
    """A colour, times an image if it has one."""

    factor: tuple[float, ...]
    image: int | None = None
    mapping: Mapping | None = None


class Material:
    """One texture and one tint, which is all that the renderer gives a triangle."""

    def __init__(self, document: Document, index: int | None) -> None:
        self._document = document
        entry = {} if index is None else document.get("materials", index)
        self.is_two_sided = bool(entry.get("doubleSided"))
        pbr, name = entry.get("pbrMetallicRoughness", {}), "baseColor"
        if older := extension(entry, "KHR_materials_pbrSpecularGlossiness"):
            pbr, name = older, "diffuse"
        *colour, self.alpha = pbr.get(f"{name}Factor", (1, 1, 1, 1))
        self._base = base = self._layer(colour, pbr.get(f"{name}Texture"))
        cutoffs = {"OPAQUE": 0, "MASK": entry.get("alphaCutoff", 0.5), "BLEND": FAINTEST}
        self.cutoff = cutoffs[entry.get("alphaMode", "OPAQUE")]

        self._layers = [base]
        strength = extension(entry, "KHR_materials_emissive_strength").get("emissiveStrength", 1)
        colour = np.multiply(entry.get("emissiveFactor", (0, 0, 0)), strength)
        if colour.any() and "KHR_materials_unlit" not in entry.get("extensions", {}):
            glow = self._layer(colour / max(colour.max(), 1), entry.get("emissiveTexture"))
            is_unset = not {f"{name}Factor", f"{name}Texture"} & set(pbr)
            is_baked = (is_unset and colour.max() >= LEAST_BAKED) or not any(base.factor)
            self._layers = [glow] if is_baked else [base, glow]
        self.takes_vertex_colours = self._layers[0] is base

        # The mask and both layers share one set of UVs. A layer that needs another set is dropped.
        mapped = [base, *self._layers] if self.cutoff else self._layers
        self.mapping = next((layer.mapping for layer in mapped if layer.mapping), None)
        fitting = [layer for layer in self._layers if layer.mapping in (None, self.mapping)]
        self._layers = fitting or [base]
        self.tint = np.max([layer.factor for layer in self._layers], axis=0)
        self._is_composed = len(self._layers) > 1 and any(each.mapping for each in self._layers)

    def texture(self, textures: Textures) -> tuple[int, NDArray]:
        """Its id, and the tint that goes with it."""
        first = self._layers[0]
        if self._is_composed:
            return textures.add(tuple(self._layers), self._compose), np.ones(3)
        if first.mapping is None:
            return NO_TEXTURE, self.tint
        key = first.image, first.mapping.wraps
        return textures.add(key, lambda: self._pixels(first, "RGB")), self.tint

    @functools.cached_property
    def alphas(self) -> NDArray[np.uint8]:
        """The (height, width) alpha texture."""
        return self._pixels(self._base, "RGBA")[..., 3].copy()

    def _pixels(self, layer: Layer, mode: str) -> NDArray[np.uint8]:
        if layer.image is None or layer.mapping is None:
            return np.full((1, 1, len(mode)), 255, np.uint8)
        return wrap_image(self._document.image(layer.image, mode), layer.mapping.wraps)

    def _compose(self) -> Image:
        images = [self._pixels(layer, "RGB") for layer in self._layers]
        size = max(each.shape[1] for each in images), max(len(each) for each in images)
        tinted = [
            np.asarray(Pillow.fromarray(image).resize(size)) * np.array(layer.factor, np.float32)
            for image, layer in zip(images, self._layers, strict=True)
        ]
        return np.rint(np.maximum(*tinted)).astype(np.uint8)

    def _layer(self, colour: list | NDArray, reference: Entry | None) -> Layer:
        factor = tuple(np.array(colour, float).reshape(3).clip(0, 1).tolist())
        if reference is None:
            return Layer(factor)
        texture = self._document.get("textures", reference["index"])
        holders = texture, *(extension(texture, name) for name in IMAGE_EXTENSIONS)
        image = next((each["source"] for each in holders if "source" in each), None)
        if image is None:
            if names := texture.get("extensions"):
                raise ValueError(
                    f"a texture needs {', '.join(names)}, which SocialNav does not read"
                )
            return Layer(factor)
        sampler = self._document.get("samplers", texture["sampler"]) if "sampler" in texture else {}
        change = extension(reference, "KHR_texture_transform")
        (x, y), (width, height) = change.get("offset", (0, 0)), change.get("scale", (1, 1))
        cos, sin = math.cos(change.get("rotation", 0)), math.sin(change.get("rotation", 0))
        mapping = Mapping(
            f"TEXCOORD_{change.get('texCoord', reference.get('texCoord', 0))}",
            (width * cos, height * sin, x, -width * sin, height * cos, y),
            (sampler.get("wrapS", REPEAT), sampler.get("wrapT", REPEAT)),
        )
        return Layer(factor, image, mapping)
