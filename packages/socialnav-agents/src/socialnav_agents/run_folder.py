"""A training run's files."""

import contextlib
import csv
import io
import json
import pickle
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import nn

from socialnav_env.cli import hold_lock, write_whole
from socialnav_env.evaluation import refuse_namesake

FORMAT_VERSION = 1
CONFIG_FILE, POLICY_FILE, CHECKPOINTS = "config.json", "policy.safetensors", "checkpoints"
RESUME_FILE, LOCK_FILE = "resume.pt", ".lock"
CSV_FILE, STEPS_COLUMN = "progress.csv", "time/total_timesteps"
SHIPPED = Path(__file__).parent / "weights"
SHIPPED_FOLDERS = {  # by a run's name
    "pretrained": "camera_agent",
    "pretrained-detections": "detections_agent",
    "pretrained-lidar": "lidar_agent",
    "pretrained-gru": "agent",
    "pretrained-pointnav": "point_agent",
}


def find_run(name: Path | str) -> Path:
    if not isinstance(name, str) or name not in SHIPPED_FOLDERS:
        return Path(name)
    refuse_namesake(name, CONFIG_FILE)
    return SHIPPED / SHIPPED_FOLDERS[name]


def find_start(name: str, method: str) -> Path:
    """The run for `--init`. To `gru`, "pretrained" is the shipped run of that method."""
    refuse_namesake(name if name in SHIPPED_FOLDERS else None, CONFIG_FILE)
    return find_run("pretrained-gru" if (name, method) == ("pretrained", "gru") else name)


def require_unused(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or {*folder.iterdir()} - {folder / LOCK_FILE}):
        raise FileExistsError(
            f"{folder} is in use, and a run is never overwritten; give another --out, or --resume"
        )


def hold(folder: Path) -> contextlib.AbstractContextManager[None]:
    """Lock the folder against other runs."""
    return hold_lock(folder / LOCK_FILE, f"another process is training in {folder}")


def read_json(folder: Path, name: str, kind: str) -> dict[str, Any]:
    if not (path := folder / name).is_file():
        raise FileNotFoundError(f"{folder} is not {kind}: it has no {name}")
    try:
        content = json.loads(path.read_bytes())
    except ValueError as error:
        raise ValueError(f"{path} is not valid JSON: {error}") from error
    return of_this_version(content, path)


def read_progress(folder: Path) -> list[dict[str, str]]:
    path = folder / CSV_FILE
    rows = csv.DictReader(path.read_text("utf-8-sig").splitlines() if path.exists() else [])
    return [row for row in rows if None not in row.values()]  # a crash can cut the last one short


def read_curve(folder: Path, column: str) -> list[tuple[float, float]]:
    rows = [row for row in read_progress(folder) if row.get(column)]
    return [(float(row[STEPS_COLUMN]), float(row[column])) for row in rows]


def write_checkpoint(folder: Path, checkpoint: dict[str, Any]) -> None:
    data = io.BytesIO()  # writing a file, `torch.save` would obscure an error such as a full disk
    torch.save({"format_version": FORMAT_VERSION, **checkpoint}, data)
    write_whole(folder / RESUME_FILE, data.getvalue())


def read_checkpoint(folder: Path) -> dict[str, Any]:
    path = folder / RESUME_FILE
    try:
        checkpoint = torch.load(path, "cpu", weights_only=True)
    except (
        RuntimeError,
        LookupError,
        ValueError,
        EOFError,
        pickle.UnpicklingError,
        OSError,
    ) as error:
        reason = str(error).partition("\n")[0][:200]
        raise ValueError(
            f"{path} is missing or damaged, so the run cannot resume: {reason}"
        ) from error
    return of_this_version(checkpoint, path)


def of_this_version(content: Any, path: Path) -> dict[str, Any]:
    version = content.get("format_version") if isinstance(content, dict) else None
    if version != FORMAT_VERSION:
        raise ValueError(
            f"{path} has format_version {version}; this release reads {FORMAT_VERSION}"
        )
    return content


def save_weights(policy: nn.Module, path: Path) -> None:
    # Copies, since SB3's own policies list a shared network under three names.
    weights = {name: value.contiguous().clone() for name, value in policy.state_dict().items()}
    write_whole(path, safetensors.torch.save(weights))


def load_weights(policy: nn.Module, path: Path, keep: Sequence[str] = ()) -> None:
    """The policy keeps its own weights whose names start with any of `keep`."""
    own = {name: x for name, x in policy.state_dict().items() if name.startswith(tuple(keep))}
    try:
        stored = safetensors.torch.load(path.read_bytes())
        stored = {name: x for name, x in stored.items() if not name.startswith(tuple(keep))}
        policy.load_state_dict(stored | own)
    except (RuntimeError, safetensors.SafetensorError) as error:
        raise ValueError(f"{path} does not hold the policy in {CONFIG_FILE}: {error}") from error
    require_finite(stored, path)


def find_checkpoints(folder: Path) -> dict[int, Path]:
    """The weights that were kept along the way, by their steps of training."""
    paths = sorted((folder / CHECKPOINTS).glob("[0-9]*.safetensors"))
    return {int(path.stem): path for path in paths}


def require_finite(weights: dict[str, torch.Tensor], path: Path) -> None:
    for name, values in weights.items():
        if not values.isfinite().all():
            raise ValueError(
                f"{path} cannot be used: {name} is NaN or infinite, so training diverged"
            )
