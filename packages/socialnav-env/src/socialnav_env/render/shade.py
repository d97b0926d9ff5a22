"""Turns the nearest triangle at each pixel into the sensors' images."""

from numpy.typing import NDArray

from socialnav_env.render.camera import Camera
from socialnav_env.render.canvas import (
    TILE_PIXELS,
    TILE_SIDE,
    Canvas,
    Frames,
    nearness_of,
    tiles_along,
)
from socialnav_env.render.colour import paint_tile
from socialnav_env.render.models import PLACE_BITS, Models
from socialnav_env.render.raster import locate
from socialnav_env.runtime.intrinsics import prefetch
from socialnav_env.runtime.jit import ONE, ZERO, Record, f32, i32, inlined, portable, unsigned
from socialnav_env.scenes.categories import PERSON

PERSON_INSTANCE = 1 << 20  # the first person's `instance` value; the others count up from it


@inlined
def depth_reading(depth: float, depth_range: tuple[float, float]) -> float:
    """Metres as the sensor gives them, from 0 to 1."""
    low, high = depth_range
    return min(max((depth - low) * (ONE / (high - low)), ZERO), ONE)


@inlined
def _copy_tile(sensor: Record, place: tuple[int, int], image_out: NDArray) -> None:
    (row, column), words = place, sensor.words.shape[1]
    if image_out.shape[1]:
        # As much of the next row of tiles, whose stores would otherwise wait for memory.
        ahead = TILE_SIDE * ((row + 1) * image_out.shape[1] + column * words)
        for line in range(words):
            prefetch(image_out, ahead + TILE_SIDE * line)  # eight words fill a cache line
        for y in range(TILE_SIDE):
            pixels = image_out[unsigned(row * TILE_SIDE + y)]
            for word in range(words):
                pixels[unsigned(column * words + word)] = sensor.words[y, word]


@inlined
def _find_instances(models: Models, tile: Record, canvas: Canvas) -> None:
    for pixel in range(TILE_PIXELS):
        instance = 0
        if tile.ids[pixel]:
            view_index, packet, branch = locate(tile.ids[pixel], canvas)
            person = PERSON_INSTANCE + i32(view_index) - 1
            instance = person if view_index else models.packets[packet].instances[branch]
        canvas.buffer[0].instance.values[pixel] = instance


@portable
def shade(
    models: Models,
    camera: Camera,
    depth_range: tuple[float, float],
    canvas: Canvas,
    frame_out: Frames,
) -> None:
    """Write the sensors that `frame_out` has room for."""
    buffer, across = canvas.buffer[0], tiles_along(camera.width)
    for entry in range(len(canvas.shader_ids)):
        canvas.shader_ids[entry] = -1

    for row in range(tiles_along(camera.height)):
        for column in range(across):
            tile = canvas.tiles[unsigned(row * across + column)]
            for pixel in range(TILE_PIXELS):
                nearness = nearness_of(tile.ranks[pixel])
                buffer.depths[pixel] = depth = ONE / nearness if nearness > ZERO else ZERO
                buffer.depth.values[pixel] = depth_reading(depth, depth_range)
                buffer.semantic.values[pixel] = min(i32(tile.ids[pixel] >> PLACE_BITS), i32(PERSON))
            if frame_out.rgb.shape[1]:
                paint_tile(models, tile, f32(column * TILE_SIDE), f32(row * TILE_SIDE), canvas)
            if frame_out.instance.shape[1]:
                _find_instances(models, tile, canvas)
            place = row, column
            _copy_tile(buffer.rgb, place, frame_out.rgb)
            _copy_tile(buffer.depth, place, frame_out.depth)
            _copy_tile(buffer.semantic, place, frame_out.semantic)
            _copy_tile(buffer.instance, place, frame_out.instance)
