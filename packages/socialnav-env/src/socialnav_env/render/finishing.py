"""Anti-aliasing and captions, for figures and videos."""

import functools

import numpy as np
from numpy.typing import NDArray
from PIL import Image as Pillow
from PIL import ImageDraw, ImageFont

from socialnav_env.render.palette import INK, PAPER
from socialnav_env.runtime.jit import compiled, unsigned

SMOOTHING = 2  # pictures are drawn at this multiple of their size, then reduced
TEXT_CORNER = 6, 3  # pixels
_OUTLINE = 3  # pixels before smoothing


def smooth(pixels: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Pillow's `reduce` for an RGB array, without the two copies that converting it would take."""
    height, width = pixels.shape[0] // SMOOTHING, pixels.shape[1] // SMOOTHING
    reduced = np.empty((height, width, 3), np.uint8)
    rows = np.ascontiguousarray(pixels).reshape(len(pixels), -1)
    _average_squares(rows, np.zeros(rows.shape[1], np.uint8), reduced.reshape(height, -1))
    return reduced


@compiled
def _average_squares(rows: NDArray, means: NDArray, rows_out: NDArray) -> None:
    for row in range(len(rows_out)):
        upper, lower, kept = rows[2 * row], rows[2 * row + 1], rows_out[row]
        # Averaging at every pixel vectorises. Every second one is then kept.
        for left in range(len(upper) - 3):
            a, b = unsigned(left), unsigned(left + 3)
            means[a] = (upper[a] + upper[b] + lower[a] + lower[b] + 2) >> 2
        for pixel in range(len(kept) // 3):
            for channel in range(3):
                kept[unsigned(3 * pixel + channel)] = means[unsigned(6 * pixel + channel)]


def captioned(image: Pillow.Image, text: str) -> Pillow.Image:
    """Draw text, in place, in the top left corner of an image that has its final size."""
    x = 0.0
    for word in text.split(" "):
        stamp, advance = _stamp(word)
        image.paste(stamp, (round(x), 0), stamp)
        x += advance
    return image


@functools.cache
def _font() -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(15 * SMOOTHING)


@functools.lru_cache(1024)
def _stamp(word: str) -> tuple[Pillow.Image, float]:
    """A word on a transparent background, and its advance in pixels. Outlining text is slow."""
    (x, y), advance = (SMOOTHING * side for side in TEXT_CORNER), _font().getlength(word + " ")
    stamp = Pillow.new("RGBA", (2 * x + round(advance), y + 22 * SMOOTHING), (*PAPER, 0))
    ImageDraw.Draw(stamp).text((x, y), word, INK, _font(), stroke_width=_OUTLINE, stroke_fill=PAPER)
    return stamp.reduce(SMOOTHING), advance / SMOOTHING
