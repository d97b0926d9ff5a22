"""Smoothing and captions, against Pillow's own."""

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

from socialnav_env.render.finishing import captioned, smooth
from socialnav_env.render.palette import INK, PAPER


@pytest.mark.parametrize("size", [(2, 2), (6, 10), (64, 130)])
def test_smoothing_is_pillows_reduce(size):
    pixels = np.random.default_rng(0).integers(256, size=(*size, 3), dtype=np.uint8)
    assert np.array_equal(smooth(pixels), Image.fromarray(pixels).reduce(2))


def test_a_word_looks_as_if_written_before_smoothing():
    large, font = Image.new("RGB", (256, 64), (200, 30, 90)), ImageFont.load_default(30)
    ours = captioned(large.reduce(2), "Jiggly")
    ImageDraw.Draw(large).text((12, 6), "Jiggly", INK, font, stroke_width=3, stroke_fill=PAPER)
    assert abs(np.asarray(ours, int) - np.asarray(large.reduce(2), int)).max() <= 16
