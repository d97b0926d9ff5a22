"""What each type of room is like: its size, what it opens onto and what it holds."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from socialnav_env.scenes.houses.chance import pick


class RoomType(NamedTuple):
    short_side_m: tuple[float, float]  # between the middles of the walls
    long_side_m: tuple[float, float]
    entered_from: tuple[str, ...]  # best first
    contents: tuple[tuple[str, float], ...]  # pieces and their odds, in the order of placing


_HUBS = ("hallway", "living room", "dining room")
OPEN_PLAN = (*_HUBS, "kitchen")

# fmt: off
ROOM_TYPES = {
    "living room": RoomType((4.0, 4.9), (4.8, 6.2), (), (
        ("sofa", 1), ("tv_stand", 0.85), ("coffee_table", 0.9), ("rug", 0.9),
        ("fireplace", 0.25),
        ("window", 1), ("window", 0.7), ("armchair", 0.7), ("bookcase", 0.6), ("floor_lamp", 0.8),
        ("plant", 0.6), ("sideboard", 0.3), ("side_table", 0.3), ("picture", 0.7),
        ("bookcase", 0.5), ("floor_vase", 0.5), ("wall_shelf", 0.8), ("mirror", 0.4),
        ("sconce", 0.6), ("clock", 0.4), ("radiator", 0.5),
    )),
    "hallway": RoomType((1.6, 2.1), (4.0, 7.5), ("living room", "hallway"), (
        ("front_door", 1), ("runner", 0.7), ("bench", 0.15), ("coat_rack", 0.2), ("mirror", 0.6),
        ("shoe_rack", 0.5), ("picture", 0.25), ("window", 0.4), ("radiator", 0.5),
        ("noticeboard", 0.3), ("floor_vase", 0.2), ("sconce", 0.8), ("sconce", 0.5),
    )),
    "dining room": RoomType((3.6, 4.1), (4.0, 4.8), ("living room", "hallway"), (
        ("dining_set", 1), ("window", 1), ("sideboard", 0.8), ("window", 0.5), ("plant", 0.4),
        ("picture", 0.6), ("bookcase", 0.3), ("mirror", 0.3), ("sconce", 0.6), ("clock", 0.3),
    )),
    "kitchen": RoomType((3.1, 3.9), (3.7, 4.8), ("dining room", "living room", "hallway"), (
        ("kitchen_run", 1), ("fridge", 1), ("island", 0.5), ("window", 1), ("breakfast_bar", 0.4),
        ("worktop", 0.8), ("kitchen_table", 0.5), ("worktop", 0.4), ("bin", 0.7),
        ("wall_shelf", 0.8), ("noticeboard", 0.5), ("clock", 0.6), ("plant", 0.1),
    )),
    "bedroom": RoomType((3.3, 4.0), (3.7, 4.8), _HUBS, (
        ("bed", 1), ("window", 1), ("wardrobe", 0.65), ("dresser", 0.7), ("clothes_rail", 0.15),
        ("rug", 0.6), ("window", 0.3), ("desk", 0.12), ("armchair", 0.15), ("bench", 0.1),
        ("picture", 0.3), ("mirror", 0.5), ("plant", 0.15), ("floor_lamp", 0.3),
        ("bookcase", 0.3), ("basket", 0.3), ("wall_shelf", 0.7), ("radiator", 0.5),
    )),
    "bathroom": RoomType((2.5, 3.0), (3.0, 3.6), ("hallway", "bedroom", "living room"), (
        ("bathtub", 0.5), ("basin", 1), ("shower", 0.55), ("toilet", 1), ("towel_rail", 0.9),
        ("small_window", 0.8), ("bath_mat", 0.8), ("bin", 0.4), ("washer", 0.15), ("sconce", 0.4),
        ("wall_shelf", 0.6), ("basket", 0.4), ("radiator", 0.4),
    )),
    "office": RoomType((2.8, 3.4), (3.1, 4.0), _HUBS, (
        ("desk", 1), ("window", 1), ("bookcase", 1), ("bookcase", 0.5), ("armchair", 0.4),
        ("rug", 0.6), ("plant", 0.4), ("floor_lamp", 0.5), ("picture", 0.4), ("wall_shelf", 0.6),
        ("noticeboard", 0.8), ("clock", 0.4), ("bin", 0.5),
    )),
    "gym": RoomType((3.1, 3.6), (3.5, 4.4), _HUBS, (
        ("treadmill", 0.8), ("weight_bench", 0.7), ("exercise_bike", 0.9), ("dumbbell_rack", 1),
        ("window", 1), ("mirror", 1), ("bench", 0.3), ("towel_rail", 0.3), ("wall_tv", 0.3),
        ("clock", 0.6),
    )),
    "closet": RoomType((2.0, 2.4), (2.3, 3.0), ("bedroom", "hallway"), (
        ("clothes_rail", 1), ("clothes_rail", 0.6), ("dresser", 0.5), ("mirror", 0.8),
        ("shoe_rack", 0.8), ("stool", 0.3), ("basket", 0.5),
    )),
    "laundry room": RoomType((2.1, 2.5), (2.4, 3.1), ("kitchen", "hallway"), (
        ("washer", 1), ("washer", 0.6), ("worktop", 0.4), ("clothes_rail", 0.4), ("basket", 0.9),
        ("small_window", 0.7), ("wall_shelf", 0.8), ("towel_rail", 0.3),
    )),
}

# Where a required category is put: a piece that has it, and the rooms for that piece, best first.
HOSTS = {
    "chair": ("armchair", ("living room",)),
    "table": ("side_table", ("living room",)),
    "picture": ("picture", ("living room",)),
    "cabinet": ("kitchen_run", ("kitchen",)),
    "cushion": ("sofa", ("living room",)),
    "sofa": ("sofa", ("living room",)),
    "bed": ("bed", ("bedroom",)),
    "chest_of_drawers": ("dresser", ("bedroom", "closet", "living room")),
    "plant": ("plant", ("office", "dining room", "living room", "bedroom")),
    "sink": ("basin", ("bathroom",)),
    "toilet": ("toilet", ("bathroom",)),
    "stool": ("stool", ("kitchen", "bedroom", "living room")),
    "towel": ("towel_rail", ("bathroom", "kitchen")),
    "tv_monitor": ("wall_tv", ("living room", "bedroom")),
    "shower": ("shower", ("bathroom",)),
    "bathtub": ("bathtub", ("bathroom",)),
    "counter": ("kitchen_run", ("kitchen",)),
    "fireplace": ("fireplace", ("living room", "dining room", "bedroom")),
    "gym_equipment": ("exercise_bike", ("gym", "office", "bedroom", "living room")),
    "seating": ("bench", ("gym", "dining room", "bedroom", "hallway", "living room")),
    "clothes": ("coat_rack", ("closet", "laundry room", "bedroom", "hallway")),
}
# fmt: on

_ESSENTIAL = ("living room", "kitchen", "bedroom", "bathroom")
_OPTIONAL = {  # and how readily each is added
    "dining room": (3.0,),
    "bedroom": (4.0, 1.0),
    "bathroom": (1.5,),
    "office": (2.0,),
    "gym": (0.6,),
    "closet": (0.9,),
    "laundry room": (0.9,),
}
_ROOM_COUNTS = (4, 5, 5, 6, 6, 6, 6, 7, 7, 7, 7, 7, 7, 8, 8, 8, 8, 8, 8, 9, 9, 10, 11, 12)


def choose_rooms(rng: np.random.Generator, required: Sequence[str]) -> list[str]:
    """The types of a house's rooms, each after those that it may be entered from."""
    count = pick(rng, _ROOM_COUNTS)
    hallways = ["hallway"] * ((count > 4) + (count > 8))
    boost = {"gym": 6 if "gym_equipment" in required else 1}
    race = sorted(
        (rng.exponential() / (weight * boost.get(kind, 1)), kind)
        for kind, weights in _OPTIONAL.items()
        for weight in weights
    )
    kinds = [*_ESSENTIAL, *hallways, *(kind for _, kind in race)][:count]
    return sorted(kinds, key=list(ROOM_TYPES).index)
