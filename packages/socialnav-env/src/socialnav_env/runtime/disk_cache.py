"""Arrays derived from users' files, kept on disk by content."""

import hashlib
import os
import tempfile
import warnings
import zipfile
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import platformdirs
from numpy.typing import NDArray

Arrays = dict[str, NDArray]


def cache_folder() -> Path:
    return Path(os.environ.get("SOCIALNAV_CACHE") or platformdirs.user_cache_dir("socialnav"))


def warn_unwritable(error: OSError) -> None:
    warnings.warn(
        f"cannot write the cache in {cache_folder()} ({error.strerror}), so starting stays slow; "
        "SOCIALNAV_CACHE names another folder",
        stacklevel=1,  # so that it is shown once
    )


def cached_arrays(recipe: str, sources: Sequence[Path], build: Callable[[], Arrays]) -> Arrays:
    """`build()`, or what it gave before for files with the same content.

    `recipe` names the computation and its settings, and must change whenever its result would.
    """
    digest = hashlib.sha256(recipe.encode())
    for source in sources:
        with source.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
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
