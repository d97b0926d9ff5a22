"""The free cells of a map in the format of ROS's map_server: a YAML file and an image."""

import math
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import yaml
from numpy.typing import NDArray
from PIL import Image as Pillow

from socialnav_env.scenes.formats.files import companion, naming_errors, require_content
from socialnav_env.scenes.formats.texturing import read_image

KIND = "ROS map"
MODES = ("trinary", "scale", "raw")
UNKNOWN_GREY = 205  # what the saver writes, though `free_thresh: 0.25` would read it as free
MAX_CELLS = 64_000_000
MAX_FLOOR_M2 = 100_000
_TRUTH = dict.fromkeys(("0", "false", "no", "off"), False) | dict.fromkeys(
    ("1", "true", "yes", "on"), True
)


class MapFile(NamedTuple):
    """What the YAML file says."""

    image: Path
    resolution: float  # metres a cell
    origin: tuple[float, ...]  # x, y and yaw of the image's lower left corner
    negate: bool
    occupied_thresh: float
    free_thresh: float
    mode: str


class _Loader(yaml.BaseLoader):
    """Keeps every value as text, since PyYAML would take `5e-2` for a word and `010` for 8."""

    def construct_mapping(self, node: Any, deep: bool = False) -> dict:
        found = super().construct_mapping(node, deep)
        keys = [key.value for key, _ in node.value]
        if len(found) < len(keys):
            raise ValueError(f"{max(keys, key=keys.count)!r} is given twice")
        return found


def read_map_file(path: Path) -> MapFile:
    with naming_errors(path, KIND):
        # ROS's parser takes a tab after a value, which PyYAML does not.
        documents = yaml.load_all(path.read_bytes().replace(b"\t", b" "), _Loader)
        try:
            fields = next(filter(None, documents), None)
        except yaml.MarkedYAMLError as error:
            mark = error.context_mark or error.problem_mark
            where = f"line {mark.line + 1}" if mark else "it"
            raise ValueError(f"{where} is not YAML: {error.problem}") from error
        if not isinstance(fields, dict):
            raise ValueError("it should have lines such as 'image: office.pgm'")
        if missing := [key for key in MapFile._fields if key not in fields and key != "mode"]:
            raise ValueError(f"it lacks {', '.join(map(repr, missing))}")

        def refuse(key: str, accepted: str) -> ValueError:
            return ValueError(f"{key!r} should be {accepted}, not {fields[key]!r}")

        def numbers(key: str, shape: tuple, low: float, high: float, accepted: str) -> Any:
            try:
                values = np.array(fields[key], float)
            except (ValueError, TypeError):
                raise refuse(key, accepted) from None
            if values.shape != shape or not ((low <= values) & (values <= high)).all():
                raise refuse(key, accepted)
            return values.tolist()

        if not isinstance(fields["image"], str) or not fields["image"]:
            raise refuse("image", "the name of a PGM or PNG file")
        if (mode := str(fields.get("mode", MODES[0])).lower()) not in MODES:
            raise refuse("mode", f"one of {', '.join(MODES)}")
        if (negate := _TRUTH.get(str(fields["negate"]).lower())) is None:
            raise refuse("negate", "0 or 1")
        resolution = numbers("resolution", (), 0.001, 1, "0.001 to 1 metres a pixel")
        origin = numbers("origin", (3,), -1e4, 1e4, "[x, y, yaw], within 10 km")
        if abs(origin[2]) > 2 * math.pi + 0.01:
            raise refuse("origin", "[x, y, yaw], with the yaw in radians")
        occupied = numbers("occupied_thresh", (), 0, 1, "0 to 1")
        free = numbers("free_thresh", (), 0, occupied, f"0 to 'occupied_thresh', {occupied:g}")
        image = companion(path, fields["image"])
        if not image.is_file():
            raise ValueError(f"its image {image} is missing")
        return MapFile(image, resolution, tuple(origin), negate, occupied, free, mode)


def read_free_cells(path: Path, described: MapFile) -> NDArray[np.bool_]:
    """(rows, columns), with row 0 at the origin. Occupied and unknown cells are both False."""
    with naming_errors(path, KIND):
        with Pillow.open(require_content(described.image)) as image:
            if image.width * image.height > MAX_CELLS:
                raise ValueError(
                    f"its image has {image.width:,} × {image.height:,} cells, and the most is "
                    f"{MAX_CELLS:,}"
                )
        grey, alpha = np.moveaxis(read_image(described.image, "LA")[::-1], 2, 0)
        is_free = _free_greys(described)[grey]
        if described.mode != "raw":
            is_free &= alpha == 255
        if (area := is_free.sum() * described.resolution**2) > MAX_FLOOR_M2:
            raise ValueError(
                f"it has {area:,.0f} m² of floor, and the most is {MAX_FLOOR_M2:,}; check that "
                "'resolution' is in metres a pixel"
            )
        if not area:
            raise ValueError("no cell is free; check 'negate', 'mode' and 'free_thresh'")
        return is_free


def _free_greys(described: MapFile) -> NDArray[np.bool_]:
    """Whether each of the 256 greys is floor."""
    greys, free, occupied = np.arange(256), described.free_thresh, described.occupied_thresh
    if described.mode == "raw":
        return (greys <= 100 * free) & (greys < 100)
    if described.negate:
        greys = 255 - greys
    occupancy = (255 - greys) / 255
    if described.mode == "trinary":
        return (occupancy <= free) & (occupancy < occupied) & (greys != UNKNOWN_GREY)
    # The server rounds what lies between the thresholds to a percentage, of which 0 is free.
    return (occupancy < occupied) & (occupancy - free <= 0.005 * (occupied - free))
