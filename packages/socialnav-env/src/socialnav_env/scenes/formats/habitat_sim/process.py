"""The client of a habitat-sim subprocess."""

import contextlib
import importlib.util
import json
import os
import subprocess
import sys
import tempfile
import weakref
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from socialnav_env.scenes.formats.detour import read_navmesh
from socialnav_env.scenes.formats.layout import label_files
from socialnav_env.scenes.navigation.navmesh import Navmesh

INSTALL = (
    "renderer='habitat' needs habitat-sim. Run `conda create -n habitat -c conda-forge "
    "-c aihabitat habitat-sim headless withbullet`, and set HABITAT_PYTHON to its python"
)
_AXES = {"z": {"up": (0, 0, 1), "front": (0, 1, 0)}, "y": {"up": (0, 1, 0), "front": (0, 0, -1)}}


class Source(NamedTuple):
    """What habitat-sim should load."""

    path: Path
    config: Path | None  # without one, a stage is described from the files beside `path`
    up: str = "z"


def stage_attributes(up: str, has_ply: bool) -> dict[str, Any]:
    """How habitat-sim should light and turn a mesh. It rotates a `.ply` of labels by itself."""
    unturned = {f"semantic_{name}": axis for name, axis in _AXES["y"].items()} if has_ply else {}
    return {"shader_type": "flat", **_AXES[up], **unturned}


def habitat_python() -> str:
    """The path of a Python that has habitat-sim: HABITAT_PYTHON, or else the running one."""
    if python := os.environ.get("HABITAT_PYTHON"):
        return python
    if importlib.util.find_spec("habitat_sim") is None:
        raise ModuleNotFoundError(INSTALL)
    return sys.executable


class HabitatProcess:
    """A subprocess in which habitat-sim holds one scene."""

    def __init__(
        self,
        source: Source,
        sensors: Sequence[str] = (),
        size: tuple[int, int] = (1, 1),
        hfov: float = 90,
    ) -> None:
        """`sensors` are among rgb, depth and instance. The scene loads in the background."""
        self._source, self._folder = source, tempfile.TemporaryDirectory(prefix="socialnav-")
        self._log = Path(self._folder.name) / "log"
        quiet = {"MAGNUM_LOG": "quiet", "HABITAT_SIM_LOG": "quiet"}
        with self._log.open("wb") as log:
            self._process = subprocess.Popen(
                [habitat_python(), Path(__file__).with_name("worker.py")],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                env=quiet | dict(os.environ),
                start_new_session=True,  # the parent handles Ctrl-C; the child exits on EOF
            )
        self._end = weakref.finalize(self, _end, self._process, self._folder, os.getpid())
        scene = source.path if source.config else self._describe_stage()
        gpu = int(os.environ.get("HABITAT_GPU", -1))
        options = {"sensors": sensors, "size": size, "hfov": hfov, "gpu": gpu}
        self._write({"scene": str(scene), "config": str(source.config or "default"), **options})

    def close(self) -> None:
        self._end()

    def send(self, name: str, **arguments: Any) -> None:
        self._write([name, arguments])

    def receive(self, length: int | None = None) -> Any:
        """Read a JSON reply or, if `length` is given, that many bytes."""
        pipe: Any = self._process.stdout
        data = pipe.readline() if length is None else pipe.read(length)
        if len(data) < (length or 1):
            raise self._failure()
        return json.loads(data) if length is None else data

    def bake(self, radius: float, height: float) -> Navmesh:
        path = Path(self._folder.name) / "baked.navmesh"
        self.send("bake", radius=radius, height=height, path=str(path))
        if not self.receive():
            raise ValueError(
                f"habitat-sim finds no floor in {self._source.path} for a walker of radius "
                f"{radius:g} m and {height:g} m tall"
            )
        return read_navmesh(path)

    def _write(self, message: Any) -> None:
        pipe: Any = self._process.stdin
        try:
            pipe.write(json.dumps(message).encode() + b"\n")
            pipe.flush()
        except BrokenPipeError:
            raise self._failure() from None

    def _failure(self) -> Exception:
        status, log = self._process.wait(), self._log.read_text(errors="replace").strip()
        if "ModuleNotFoundError" in log:
            return ModuleNotFoundError(f"{INSTALL} ({habitat_python()}: {log.splitlines()[-1]})")
        return OSError(
            f"habitat-sim stopped with status {status} on {self._source.path}: {log[-600:]}"
        )

    def _describe_stage(self) -> Path:
        path, _, up = self._source
        labels = label_files(path)
        has_ply = labels is not None and labels[2].suffix == ".ply"
        stage = stage_attributes(up, has_ply) | {"render_asset": str(path)}
        if labels:
            layout, names, places = labels
            stage |= {"semantic_descriptor_filename": str(names), "semantic_asset": str(places)}
            stage["has_semantic_textures"] = layout == "HM3D"
        config = Path(self._folder.name) / f"{path.stem}.stage_config.json"
        config.write_text(json.dumps(stage))
        return config


def _end(process: subprocess.Popen, folder: tempfile.TemporaryDirectory, owner: int) -> None:
    if os.getpid() == owner:  # a forked child must not stop its parent's subprocess
        with contextlib.suppress(BrokenPipeError), process:
            process.kill()
        folder.cleanup()


def read_lexicon(config: Path) -> list[tuple[int, str]]:
    """The classes of a composite dataset, whose `instance` values are class ids."""
    found: dict[int, str] = {}
    try:
        files = json.loads(config.read_bytes()).get("semantic_scene_descriptor_instances", {})
        for name in files.values():
            if isinstance(name, str) and name.endswith(".json"):
                classes = json.loads((config.parent / name).read_bytes()).get("classes", ())
                found |= {int(each["id"]): each["name"] for each in classes}
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise ValueError(f"{config} has a lexicon that cannot be read: {error!r}") from error
    return [*found.items()]
