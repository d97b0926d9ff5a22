"""The catalogue of furniture. Each model comes in a fixed number of variants, built on first use."""

from functools import lru_cache

from socialnav_env.scenes.houses.furniture import (
    bathroom,
    beds,
    building,
    decor,
    gym,
    kitchen,
    plants,
    seats,
    storage,
    tables,
)
from socialnav_env.scenes.houses.furniture.piece import (
    VARIANTS,
    Entry,
    Mount,
    Piece,
    Style,
    build_piece,
)

CATALOGUE = {
    "armchair": Entry(seats.armchair),
    "basin": Entry(bathroom.basin),
    "basket": Entry(storage.basket),
    "bath_mat": Entry(bathroom.bath_mat, Mount.FLOOR),
    "bathtub": Entry(bathroom.bathtub),
    "bed": Entry(beds.bed, centred=True, aisles=True),
    "bench": Entry(seats.bench, centred=True),
    "bin": Entry(kitchen.waste_bin),
    "bookcase": Entry(storage.bookcase),
    "breakfast_bar": Entry(kitchen.breakfast_bar),
    "ceiling_light": Entry(decor.ceiling_light, Mount.CEILING),
    "clock": Entry(decor.clock, Mount.HUNG),
    "clothes_rail": Entry(storage.clothes_rail),
    "coat_rack": Entry(storage.coat_rack, Mount.HUNG),
    "coffee_table": Entry(tables.coffee_table, Mount.FREE, faces="sofa"),
    "desk": Entry(tables.desk),
    "dining_set": Entry(tables.dining_set, Mount.FREE, fallback="kitchen_table"),
    "dresser": Entry(storage.dresser),
    "dumbbell_rack": Entry(gym.dumbbell_rack),
    "exercise_bike": Entry(gym.exercise_bike),
    "fireplace": Entry(decor.fireplace, centred=True),
    "floor_lamp": Entry(decor.floor_lamp),
    "fridge": Entry(kitchen.fridge),
    "front_door": Entry(building.front_door, Mount.OUTER_WALL),
    "kitchen_run": Entry(kitchen.kitchen_run, fallback="worktop"),
    "kitchen_table": Entry(tables.kitchen_table, centred=True),
    "mirror": Entry(decor.mirror, Mount.HUNG),
    "picture": Entry(decor.picture, Mount.HUNG),
    "plant": Entry(plants.plant),
    "radiator": Entry(building.radiator, Mount.HUNG),
    "rug": Entry(decor.rug, Mount.FLOOR, faces="sofa"),
    "runner": Entry(decor.runner, Mount.FLOOR),
    "sconce": Entry(decor.sconce, Mount.HUNG),
    "shower": Entry(bathroom.shower),
    "side_table": Entry(tables.side_table),
    "sideboard": Entry(storage.sideboard, centred=True),
    "small_window": Entry(building.small_window, Mount.OUTER_WALL),
    "sofa": Entry(seats.sofa, centred=True),
    "stool": Entry(seats.stool),
    "toilet": Entry(bathroom.toilet),
    "towel_rail": Entry(bathroom.towel_rail, Mount.HUNG),
    "treadmill": Entry(gym.treadmill),
    "tv_stand": Entry(storage.tv_stand, faces="sofa", fallback="wall_tv"),
    "wall_shelf": Entry(storage.wall_shelf, Mount.HUNG),
    "wall_tv": Entry(decor.wall_tv, Mount.HUNG, faces="sofa"),
    "wardrobe": Entry(storage.wardrobe),
    "washer": Entry(kitchen.washer),
    "weight_bench": Entry(gym.weight_bench),
    "window": Entry(building.window, Mount.OUTER_WALL),
    "worktop": Entry(kitchen.worktop),
}


@lru_cache(maxsize=len(CATALOGUE) * VARIANTS)
def make_piece(name: str, variant: int) -> Piece:
    return build_piece(CATALOGUE[name], Style(name, variant))
