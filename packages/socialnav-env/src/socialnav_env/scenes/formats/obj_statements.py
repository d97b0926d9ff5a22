"""The numbers of an OBJ file. Lines are sorted by keyword, and NumPy parses each kind at once."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from socialnav_env.scenes.formats.files import require_few

_CURVED = ("surf", "call")  # statements whose surfaces would be lost


class Statements(NamedTuple):
    """An OBJ file's vertices, faces and material names, as arrays."""

    points: NDArray  # (vertices, 3)
    colours: NDArray | None  # (vertices, 3), from 0 to 1
    uvs: NDArray  # (n, 2), from the image's bottom left
    counts: NDArray  # (faces,), of corners
    point_indices: NDArray  # of every face's corners, end to end, from 0
    uv_indices: NDArray  # likewise, or -1
    material_indices: NDArray  # (faces,), into `material_names`
    material_names: list[str]
    libraries: list[str]


def read_statements(path: Path) -> Statements:
    text = path.read_text("utf-8-sig", errors="surrogateescape").replace("\\\n", " ")
    kept: dict[str, list[str]] = {"v": [], "vt": [], "f": [], "mtllib": []}
    points, uvs, faces, libraries = kept.values()
    names, material = {"": 0}, 0
    states = [(0, 0, 0, 0)]  # from a face on: its material, and the points and uvs before it
    last = ""
    for line in text.replace("\t", " ").split("\n"):
        keyword, _, rest = line.strip().partition(" ")
        if keyword == "f" and last != "f":
            states.append((len(faces), material, len(points), len(uvs)))
        if keyword in kept:
            kept[keyword].append(rest)
        elif keyword == "usemtl":
            material = names.setdefault(rest.strip(), len(names))
        elif keyword in _CURVED:
            raise ValueError(f"it has a {keyword!r} statement; export it as polygons")
        last = keyword
    require_few(len(faces))

    table = np.array(states)
    materials, *before = table[:, 1:].repeat(np.diff(table[:, 0], append=len(faces)), axis=0).T
    counts, indices = _corners(faces)
    # A negative index counts back from the last one so far.
    point_indices, uv_indices = (
        np.where(each < 0, each + earlier.repeat(counts), each - 1)
        for each, earlier in zip(indices.T, before, strict=True)
    )
    if ((uv_indices < 0) & (indices[:, 1] != 0)).any() or uv_indices.max(initial=-1) >= len(uvs):
        raise ValueError(f"a face uses a 'vt' that is not among its {len(uvs):,}")
    vertices = _rows("v", points, 3, 6)
    return Statements(
        vertices[:, :3].astype(np.float32),
        _colours(vertices[:, 3:]),
        np.nan_to_num(_rows("vt", uvs, 1, 2)),
        counts,
        point_indices,
        uv_indices,
        materials,
        list(names),
        [each.strip() for each in libraries],
    )


def _colours(extras: NDArray) -> NDArray | None:
    has_colour = ~np.isnan(extras[:, 2:])
    if not has_colour.any():
        return None
    full = 255 if np.where(has_colour, extras, 0).max() > 1.01 else 1
    return np.where(has_colour, extras / full, 1)


def _words(lines: list[str]) -> tuple[str, NDArray, NDArray]:
    """The lines as one text without comments, where each word starts, and each line's count."""
    text = re.sub("#.*", "", "\n".join([*lines, ""]))
    codes = np.frombuffer(text.encode("ascii", "replace"), np.uint8)
    is_space = codes <= ord(" ")
    starts = np.flatnonzero(~is_space & np.append(True, is_space[:-1]))
    counts = np.diff(np.searchsorted(starts, np.flatnonzero(codes == ord("\n"))), prepend=0)
    return text, starts, counts


def _numbers(keyword: str, text: str, count: int, kind: type) -> NDArray:
    if not count:
        return np.zeros(0, kind)
    try:
        values: NDArray = np.fromstring(text, kind, sep=" ")
        if len(values) == count:
            return values
    except ValueError:
        pass
    wrong = re.search(r"(?<!\S)(?![-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?(?!\S))\S+", text)
    culprit = f": {wrong[0][:40]!r}" if wrong else ""
    raise ValueError(f"a {keyword!r} line holds something other than its numbers{culprit}")


def _rows(keyword: str, lines: list[str], least: int, width: int) -> NDArray:
    """(lines, width) numbers, with NaN where a line has fewer."""
    text, starts, counts = _words(lines)
    values = _numbers(keyword, text, len(starts), np.float64)
    if (counts < least).any():
        raise ValueError(f"the line '{keyword} {lines[counts.argmin()][:80]}' has too few numbers")
    rows, firsts = np.full((len(lines), width), np.nan), np.cumsum(counts) - counts
    for column in range(width):
        rows[counts > column, column] = values[firsts[counts > column] + column]
    return rows


def _corners(faces: list[str]) -> tuple[NDArray, NDArray]:
    """Each face's number of corners, and each corner's `v` and `vt`, or 0 where it has none."""
    text, starts, counts = _words(faces)
    if (counts < 3).any():
        raise ValueError(f"the face 'f {faces[counts.argmin()][:80]}' has under three corners")
    slashes = np.flatnonzero(np.frombuffer(text.encode("ascii", "replace"), np.uint8) == ord("/"))
    widths = np.diff(np.searchsorted(slashes, starts), append=len(slashes)) + 1
    text = text.replace("//", "/0/").replace("/ ", "/0 ").replace("/\n", "/0\n").replace("/", " ")
    values, firsts = _numbers("f", text, int(widths.sum()), np.int64), np.cumsum(widths) - widths
    uvs = np.where(widths > 1, values[np.minimum(firsts + 1, len(values) - 1)], 0)
    return counts, np.stack([values[firsts], uvs], axis=1)
