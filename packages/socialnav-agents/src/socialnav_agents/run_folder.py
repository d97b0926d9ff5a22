"""A training run's files."""

import json
from pathlib import Path
from typing import Any

import safetensors.torch
from torch import nn

FORMAT_VERSION = 1
CONFIG_FILE, POLICY_FILE, CHECKPOINTS = "config.json", "policy.safetensors", "checkpoints"


def require_unused(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise FileExistsError(
            f"{folder} is in use, and a run is never overwritten; give another --out"
        )


def write_config(folder: Path, config: dict[str, Any]) -> None:
    text = json.dumps({"format_version": FORMAT_VERSION, **config}, indent=2) + "\n"
    _write_whole(folder / CONFIG_FILE, text.encode())


def read_config(folder: Path) -> dict[str, Any]:
    path = folder / CONFIG_FILE
    if not path.is_file():
        raise FileNotFoundError(f"{folder} is not a run folder: it has no {CONFIG_FILE}")
    try:
        config = json.loads(path.read_bytes())
    except ValueError as error:
        raise ValueError(f"{path} is not valid JSON: {error}") from error
    version = config.get("format_version") if isinstance(config, dict) else None
    if version != FORMAT_VERSION:
        raise ValueError(
            f"{path} has format_version {version}; this release reads {FORMAT_VERSION}"
        )
    return config


def save_weights(policy: nn.Module, path: Path) -> None:
    weights = {name: value.contiguous() for name, value in policy.state_dict().items()}
    _write_whole(path, safetensors.torch.save(weights))


def load_weights(policy: nn.Module, path: Path) -> None:
    try:
        policy.load_state_dict(safetensors.torch.load(path.read_bytes()))
    except (RuntimeError, safetensors.SafetensorError) as error:
        raise ValueError(f"{path} does not hold the policy in {CONFIG_FILE}: {error}") from error


def _write_whole(path: Path, data: bytes) -> None:
    """An interrupted write leaves the earlier file as it was."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(".draft")
    draft.write_bytes(data)
    draft.replace(path)
