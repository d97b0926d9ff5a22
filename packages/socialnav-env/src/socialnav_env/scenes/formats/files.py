"""Checks that every scene file gets."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from socialnav_env.scenes.mesh import MAX_TRIANGLES

FARTHEST = 1e6  # from the origin, in the file's unit


def require_content(path: Path) -> Path:
    """Refuse an empty file or a Git LFS pointer, as left by a failed download."""
    with path.open("rb") as file:
        start = file.read(200)
    if not start:
        raise ValueError(f"{path} is empty")
    if start.startswith(b"version ") and b"oid sha256:" in start:
        raise ValueError(f"{path} is a Git LFS pointer, not the file itself; run `git lfs pull`")
    return path


@contextlib.contextmanager
def naming_errors(path: Path, kind: str) -> Iterator[None]:
    """Turn any error from a parser or a codec into a ValueError that names the file."""
    require_content(path)
    try:
        with np.errstate(all="ignore"):  # readers check that their results are finite
            yield
    except ModuleNotFoundError:
        raise
    except Exception as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else str(error) or repr(error)
        raise ValueError(f"{path} is not a usable {kind}: {cause}") from error


def companion(path: Path, name: str) -> Path:
    """Find a file that `path` refers to, allowing for another machine's folders and letter case."""
    written = Path(name.strip("\"'").replace("\\", "/"))
    for found in (path.parent / written, path.parent / written.name):
        if found.is_file():
            return found
        for other in sorted(found.parent.glob("*")):
            if other.name.lower() == found.name.lower() and other.is_file():
                return other
    return path.parent / written


def require_few(triangles: int) -> None:
    """Refuse more than MAX_TRIANGLES triangles."""
    if triangles > MAX_TRIANGLES:
        raise ValueError(f"it holds {triangles:,} triangles, and the most is {MAX_TRIANGLES:,}")


def require_surface(triangles: int, points: int) -> None:
    """Refuse a point cloud or an empty mesh."""
    if points and not triangles:
        raise ValueError(
            f"it is a point cloud, with {points:,} points and no faces. Export the scan as a "
            "mesh, or reconstruct a surface in MeshLab or Open3D"
        )
    if not triangles:
        raise ValueError("it holds no triangles")
    require_few(triangles)


def require_finite(points: NDArray) -> None:
    if not -FARTHEST < points.min() <= points.max() < FARTHEST:
        raise ValueError("it has vertices that are not finite numbers within 1,000 km")
