"""Labelled frames: gathering them from an env, and their folder."""

import contextlib
import json
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
import torch
from numpy.typing import NDArray

from socialnav_agents.run_folder import FORMAT_VERSION, read_json
from socialnav_env import PERSON, Action, Settings, fill_depth_holes

ABOUT_FILE = "frames.json"
NUM_ENVS, EPISODE_STEPS = 32, 24  # short walks, so that frames come from many places
STRIDE = 3  # steps between frames, since neighbours are alike
FRAMES_PER_SCENE = 40  # roughly
PATIENCE = 20_000  # frames without one of the kind that is lacking
NEAR = 0.08  # the depth reading at which a walker turns away: about 0.9 m
_FIXED = ("sensors", "min_depth", "max_depth", "device")
DEFAULTS: dict[str, Any] = {
    "max_steps": EPISODE_STEPS,
    "scene_steps": 2 * STRIDE * FRAMES_PER_SCENE,
}


class Frames(NamedTuple):
    rgb: NDArray[np.uint8]  # (frames, height, width, 3)
    depth: NDArray[np.float16]  # (frames, height, width, 1)
    semantic: NDArray[np.uint8]  # likewise
    room: NDArray[np.str_]  # (frames,): where the robot stood; empty if the scene does not say


def planes_of(images: NDArray, device: torch.device | str = "cpu") -> torch.Tensor:
    """A camera's images as (batch, planes, height, width), from 0 to 1."""
    planes = torch.as_tensor(images, device=device).permute(0, 3, 1, 2)
    return planes / 255 if planes.dtype == torch.uint8 else planes.float()


def depth_planes_of(images: NDArray, device: torch.device | str = "cpu") -> torch.Tensor:
    """As `planes_of`, with lost pixels filled."""
    return fill_depth_holes(planes_of(images, device)[:, 0], torch)[:, None]


def _layout(count: int, size: tuple[int, int]) -> dict[str, tuple[tuple[int, ...], Any]]:
    images = {"rgb": (3, np.uint8), "depth": (1, np.float16), "semantic": (1, np.uint8)}
    layout: Any = {name: ((count, *size, planes), kind) for name, (planes, kind) in images.items()}
    return layout | {"room": ((count,), "U24")}


def collect_frames(
    folder: Path,
    count: int,
    seed: int = 0,
    on_progress: Callable[[int], None] = lambda _: None,
    **arguments: Any,
) -> None:
    """Fill an empty folder by walking at random. With people, half of the frames show one."""
    if count < 1 or seed < 0:
        raise ValueError(f"frames={count}, seed={seed}: give 1 or more frames, and a seed from 0")
    if fixed := sorted(set(arguments) & set(_FIXED)):
        raise ValueError(f"{fixed[0]} is not accepted: frames always have the default cameras")
    settings = Settings.from_arguments(arguments)
    layout = _layout(count, settings.resolution)
    needed = sum(np.prod(shape, dtype=float) * np.dtype(t).itemsize for shape, t in layout.values())
    if needed > (free := shutil.disk_usage(folder).free):
        raise OSError(
            f"{count:,} frames need {needed / 1e9:,.1f} GB; {free / 1e9:,.1f} GB are free"
        )
    # Any scene has PointNav episodes, and they need no view points.
    env_id = "SocialObjectNav-v0" if settings.episodes else "SocialPointNav-v0"
    envs: Any = gym.make_vec(env_id, NUM_ENVS, **DEFAULTS | arguments)
    arrays = {
        name: np.lib.format.open_memmap(folder / f"{name}.npy", "w+", dtype, shape)
        for name, (shape, dtype) in layout.items()
    }
    with contextlib.closing(envs):
        _fill(envs, arrays, np.random.default_rng(seed), on_progress)
    about = {"format_version": FORMAT_VERSION, "seed": seed, "settings": settings.as_dict()}
    (folder / ABOUT_FILE).write_text(json.dumps(about, indent=2) + "\n")


def _fill(
    envs: Any, arrays: dict[str, Any], rng: np.random.Generator, on_progress: Callable[[int], None]
) -> None:
    """Frames with and without people take turns, so that both kinds come from the same scenes."""
    count, kinds = len(arrays["rgb"]), 1 + bool(envs.settings.num_people)
    next_rows, fruitless = list(range(kinds)), 0
    seen, info = envs.reset(seed=int(rng.integers(2**31)))
    has_ended = np.zeros(NUM_ENVS, bool)
    while min(next_rows) < count:
        seen["room"] = np.array(envs.rooms())
        has_person = (seen["semantic"] == PERSON).any(axis=(1, 2, 3))
        before = min(next_rows)
        # No agent acts on the frame after a collision, which a person would fill.
        for env in rng.permutation(np.flatnonzero(~has_ended)):
            kind = int(has_person[env])
            if next_rows[kind] < min(count, min(next_rows) + NUM_ENVS):
                for name, array in arrays.items():
                    array[next_rows[kind]] = seen[name][env]
                next_rows[kind] += kinds
        fruitless = 0 if min(next_rows) > before else fruitless + NUM_ENVS
        if fruitless > PATIENCE:
            lacking = "shows a person" if np.argmin(next_rows) else "is free of people"
            raise ValueError(f"none of {PATIENCE:,} frames {lacking}; change --num-people")
        on_progress(min(*next_rows, count))
        for _ in range(STRIDE):
            seen, _, has_ended, _, info = envs.step(_wander(seen["depth"], info["collided"], rng))


def _wander(depth: NDArray, collided: NDArray, rng: np.random.Generator) -> NDArray:
    ahead = depth[:, depth.shape[1] // 2, depth.shape[2] // 2, 0]
    turns = (ahead < NEAR) | collided | (rng.random(len(depth)) < 0.3)
    return np.where(turns, Action.LEFT + np.arange(len(depth)) % 2, Action.FORWARD)


def read_frames(folder: Path) -> Frames:
    """The arrays stay on disk."""
    read_json(folder, ABOUT_FILE, "a folder of frames")
    arrays = {}
    for name in Frames._fields:
        try:
            arrays[name] = np.load(folder / f"{name}.npy", "r")
        except (ValueError, EOFError) as error:
            raise ValueError(f"{folder / name}.npy is damaged: {error}") from error
    size: Any = arrays["rgb"].shape[1:3]
    for name, (shape, _) in _layout(len(arrays["rgb"]), size).items():
        if arrays[name].shape != shape:
            raise ValueError(f"{folder / name}.npy has shape {arrays[name].shape}, not {shape}")
    return Frames(**arrays)
