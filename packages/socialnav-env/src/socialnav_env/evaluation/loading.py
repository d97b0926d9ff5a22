"""From an agent's or a segmenter's name to the thing that it names."""

import contextlib
import pkgutil
from collections.abc import Iterator
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from socialnav_env.evaluation.baselines import BASELINES
from socialnav_env.evaluation.onnx_agent import OnnxAgent
from socialnav_env.runtime.importing import imported
from socialnav_env.sim.terms import Term, check_terms

AGENTS_GROUP = "socialnav.agents"
SHIPPED_RUNS = (
    "pretrained",
    *(f"pretrained-{x}" for x in ("detections", "lidar", "gru", "pointnav")),
)
ACCEPTED = f"{', '.join([*BASELINES, *SHIPPED_RUNS])}, an .onnx file, a run folder, or module:name"


def refuse_namesake(name: object, *files: str) -> None:
    """A built-in name must not hide a folder of the user's that holds one of these files."""
    if isinstance(name, str) and any(Path(name, file).is_file() for file in files):
        raise ValueError(
            f"{name!r} names both a built-in and a folder here; give ./{name} for the folder, or "
            "rename it"
        )


@contextlib.contextmanager
def find_agent(name: Any, deterministic: bool, goal: str | None = None) -> Iterator[Any]:
    """What a name stands for; anything else as it is. A file can import only while this lasts.

    "pretrained" stands for the shipped run that was trained for the kind of `goal`.
    """
    if not isinstance(name, str | Path):
        yield name
        return
    if name in BASELINES or name in SHIPPED_RUNS:
        refuse_namesake(name, "config.json")
    if name == "pretrained" and goal == "point":
        name = "pretrained-pointnav"
    if isinstance(name, str) and name in BASELINES:
        yield pkgutil.resolve_name(BASELINES[name])
    elif name in SHIPPED_RUNS or Path(name).is_dir():
        yield _from_agents_package("run", f"evaluating {name}")(name, deterministic)
    elif Path(name).suffix.lower() == ".onnx":
        yield OnnxAgent(name, deterministic)
    elif not str(name).rpartition(":")[0]:
        raise ValueError(f"agent {name!r} is not accepted; give {ACCEPTED}")
    else:
        with imported(str(name), "agent") as agent:
            yield agent


@contextlib.contextmanager
def find_terms(given: Any) -> Iterator[tuple[Term, ...] | None]:
    """Terms, with any names among them imported. "none" stands for no term, and None stays None."""
    with contextlib.ExitStack() as cleanup:
        terms: list[Term] = []
        for each in given if isinstance(given, list | tuple) else [given]:
            if each == "none":
                continue
            if isinstance(each, str):
                if ":" not in each:
                    raise ValueError(f"terms {each!r} are not accepted; give file.py:name, or none")
                each = cleanup.enter_context(imported(each, "terms"))
            terms += check_terms(each)
        yield None if given is None else check_terms(terms)


def find_segmenter(given: Any) -> Any:
    if not isinstance(given, str | Path):
        return given
    return _from_agents_package("segmenter", f"the segmenter {given}")(given)


def _from_agents_package(name: str, purpose: str) -> Any:
    for loader in entry_points(group=AGENTS_GROUP, name=name):
        return loader.load()
    raise ValueError(f"{purpose} needs the socialnav-agents package")
