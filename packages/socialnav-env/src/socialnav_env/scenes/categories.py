"""The label tables: Matterport's mpcat40 plus a person, and Habitat's 21 goal categories."""

# The position in the tuple is the value of a `semantic` pixel.
CATEGORIES = (
    "void", "wall", "floor", "chair", "door", "table", "picture", "cabinet", "cushion", "window",
    "sofa", "bed", "curtain", "chest_of_drawers", "plant", "sink", "stairs", "ceiling", "toilet",
    "stool", "towel", "mirror", "tv_monitor", "shower", "column", "bathtub", "counter",
    "fireplace", "lighting", "beam", "railing", "shelving", "blinds", "gym_equipment", "seating",
    "board_panel", "furniture", "appliances", "clothes", "objects", "misc", "unlabeled", "person",
)  # fmt: skip
CATEGORY_IDS = {name: index for index, name in enumerate(CATEGORIES)}
PERSON = CATEGORY_IDS["person"]

# The position in the tuple is the value of `objectgoal`, in the order of Habitat's MP3D episodes.
GOAL_CATEGORIES = (
    "chair", "table", "picture", "cabinet", "cushion", "sofa", "bed", "chest_of_drawers", "plant",
    "sink", "toilet", "stool", "towel", "tv_monitor", "shower", "bathtub", "counter", "fireplace",
    "gym_equipment", "seating", "clothes",
)  # fmt: skip
