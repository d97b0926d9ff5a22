"""Checks that every scene file gets."""

from pathlib import Path


def require_content(path: Path) -> Path:
    """Refuse the two things that a failed download leaves in place of a file."""
    with path.open("rb") as file:
        start = file.read(200)
    if not start:
        raise ValueError(f"{path} is empty")
    if start.startswith(b"version ") and b"oid sha256:" in start:
        raise ValueError(f"{path} is a Git LFS pointer, not the file itself; run `git lfs pull`")
    return path
