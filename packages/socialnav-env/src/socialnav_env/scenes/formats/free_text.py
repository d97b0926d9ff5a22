"""The category of a label written in plain words, as in HM3D, Gibson and ReplicaCAD.

The table is model-labelled. It is not Matterport's own mapping.
"""

import re

from socialnav_env.scenes.categories import CATEGORIES, PERSON

_OTHER_NAMES = {
    "appliances": "appliance, dishwasher, dryer, freezer, fridge, hood, microwave, oven, "
    "refrigerator, stove, toaster, washer, washing machine, coffee machine",
    "bathtub": "bath, bath tub, jacuzzi, tub",
    "bed": "bedframe, bed frame, crib, headboard, mattress",
    "blinds": "blind, shade, shutter",
    "board_panel": "board, blackboard, panel, whiteboard",
    "cabinet": "closet, cupboard, sideboard, vanity, wardrobe",
    "chair": "armchair, recliner",
    "chest_of_drawers": "bedside table, drawer, dresser, night stand, nightstand",
    "clothes": "cloth, clothing, coat, jacket, robe, shirt",
    "column": "pillar, post",
    "counter": "countertop, counter top, island, worktop",
    "curtain": "drape",
    "cushion": "pillow",
    "door": "door frame, doorframe, doorway",
    "floor": "carpet, doormat, floor mat, mat, rug",
    "furniture": "tv stand",
    "gym_equipment": "exercise bike, exercise equipment, exercise machine, treadmill",
    "lighting": "chandelier, lamp, lamp shade, light, light fixture, sconce",
    "picture": "painting, photo, picture frame, poster",
    "plant": "flower, flowerpot, flower pot, houseplant",
    "railing": "balustrade, banister, handrail",
    "seating": "bench, pew, seat",
    "shelving": "bookcase, bookshelf, rack, shelf, shelves",
    "shower": "shower cabin, shower floor, shower stall, shower wall, showerhead",
    "sink": "basin, washbasin",
    "sofa": "couch, loveseat, settee, sofa seat",
    "stairs": "stair, staircase, step",
    "stool": "barstool, footstool, ottoman, pouffe",
    "table": "desk",
    "toilet": "toilet seat, urinal",
    "tv_monitor": "monitor, television, tv",
    "unlabeled": "undefined, unknown",
    "window": "skylight, window frame, windowsill",
}
# `person` is reserved for simulated people, so no scan's label maps to it.
_CATEGORY_OF = {name.replace("_", " "): name for name in CATEGORIES[:PERSON]} | {
    other: name for name, others in _OTHER_NAMES.items() for other in others.split(", ")
}


def category_of(label: str) -> str:
    """Match the longest known suffix, so that "table lamp" is lighting. Defaults to `objects`."""
    phrase = re.split(r" (?:with|on|in|for|under) ", label.lower())[0]
    words = re.findall(r"[a-z]+", phrase) or ["unknown"]
    for start in range(len(words)):
        ending = " ".join(words[start:])
        for form in (ending, ending.removesuffix("s"), ending.removesuffix("es")):
            if form in _CATEGORY_OF:
                return _CATEGORY_OF[form]
    return "objects"
