"""Files and folders that are never left half written, nor written by two processes at once."""

import contextlib
import os
import secrets
import tempfile
from collections.abc import Iterator
from pathlib import Path

import filelock


@contextlib.contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """A draft that takes the folder's name only once it is whole."""
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise FileExistsError(f"{path} is in use, and is never overwritten; give another --out")
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".draft-") as folder:
        (draft := Path(folder) / "new").mkdir()
        yield draft
        draft.replace(path)


@contextlib.contextmanager
def hold_lock(path: Path, refusal: str) -> Iterator[None]:
    """Lock a file, or raise the refusal. The lock ends with the process, however that ends."""
    try:
        lock = filelock.FileLock(path, blocking=False).acquire()
    except filelock.Timeout:
        raise FileExistsError(refusal) from None
    with lock:
        yield


def write_whole(path: Path, data: bytes, is_shared: bool = False) -> None:
    """An interrupted write, or a crash of the machine, leaves the earlier file as it was.

    With `is_shared`, other processes may write the same file at once, and the last one wins.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    tag = f".{secrets.token_hex(4)}" if is_shared else ""
    draft = path.with_name(f".{path.name}{tag}.draft")
    try:
        with draft.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:  # that of a full disk names no file
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        draft.unlink(missing_ok=True)
