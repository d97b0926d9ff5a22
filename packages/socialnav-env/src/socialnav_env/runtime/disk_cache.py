"""Arrays that are slow to derive, kept on disk by the content of their sources."""

import hashlib
import os
import tempfile
import time
import warnings
import zipfile
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import platformdirs
from numpy.typing import NDArray

Arrays = dict[str, NDArray]
LARGE_BYTES = 2**23
SETTLED_S = 5  # a file system's clock is coarse, so a newer file could change and keep its times


def cache_folder() -> Path:
    return Path(os.environ.get("SOCIALNAV_CACHE") or platformdirs.user_cache_dir("socialnav"))


def warn_unwritable(error: OSError) -> None:
    warnings.warn(
        f"cannot write the cache in {cache_folder()} ({error.strerror}), so starting stays slow; "
        "SOCIALNAV_CACHE names another folder",
        stacklevel=1,  # so that it is shown once
    )


def array_digest(array: NDArray) -> str:
    """A hash of an array's values, for a recipe."""
    return hashlib.sha256(np.ascontiguousarray(array).data).hexdigest()


def _file_digest(path: Path) -> bytes:
    """A hash of its content. That of a large file is kept until the file changes or moves."""

    def read() -> Arrays:
        with path.open("rb") as file:
            return {"digest": np.frombuffer(hashlib.file_digest(file, "sha256").digest(), np.uint8)}

    status = path.stat()
    times = status.st_mtime_ns, status.st_ctime_ns
    is_kept = status.st_size >= LARGE_BYTES and time.time() - max(times) / 1e9 > SETTLED_S
    recipe = f"digest {path.resolve()!a} {status.st_ino} {status.st_size} {times}"
    return (cached_arrays(recipe, (), read) if is_kept else read())["digest"].tobytes()


def cached_arrays(recipe: str, sources: Sequence[Path], build: Callable[[], Arrays]) -> Arrays:
    """`build()`, or what it gave before for files with the same content.

    `recipe` names the computation and its settings, and must change whenever its result would.
    """
    digest = hashlib.sha256(recipe.encode())
    for source in sources:
        digest.update(_file_digest(source))
    path = cache_folder() / "data" / f"{digest.hexdigest()[:32]}.npz"
    try:
        with np.load(path) as stored:
            return dict(stored)
    except (OSError, ValueError, EOFError, zipfile.BadZipFile):
        arrays = build()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            draft = Path(folder) / path.name
            np.savez(draft, allow_pickle=False, **arrays)
            draft.replace(path)
    except OSError as error:
        warn_unwritable(error)
    return arrays
