"""From an agent's or a segmenter's name to the thing that it names."""

import contextlib
import importlib
import pkgutil
import sys
from collections.abc import Iterator
from importlib.metadata import entry_points
from operator import attrgetter
from pathlib import Path
from types import ModuleType
from typing import Any

from socialnav_env.evaluation.baselines import BASELINES

AGENTS_GROUP = "socialnav.agents"
ACCEPTED = f"{', '.join(BASELINES)}, pretrained, a run folder, or module:name"


def refuse_namesake(name: object, *files: str) -> None:
    """A built-in name must not hide a folder of the user's that holds one of these files."""
    if isinstance(name, str) and any(Path(name, file).is_file() for file in files):
        raise ValueError(
            f"{name!r} names both a built-in and a folder here; give ./{name} for the folder, or "
            "rename it"
        )


@contextlib.contextmanager
def find_agent(name: Any, deterministic: bool) -> Iterator[Any]:
    """What a name stands for; anything else as it is. A file can import only while this lasts."""
    if not isinstance(name, str | Path):
        yield name
        return
    module, _, attribute = str(name).rpartition(":")
    if name in BASELINES or name == "pretrained":
        refuse_namesake(name, "config.json")
    if isinstance(name, str) and name in BASELINES:
        yield pkgutil.resolve_name(BASELINES[name])
    elif name == "pretrained" or Path(name).is_dir():
        yield _from_agents_package("run", f"evaluating {name}")(name, deterministic)
    elif not module:
        raise ValueError(f"agent {name!r} is not accepted; give {ACCEPTED}")
    else:
        with contextlib.ExitStack() as cleanup:
            try:
                if module.endswith(".py"):
                    found = cleanup.enter_context(_imported(Path(module).expanduser().resolve()))
                else:
                    found = importlib.import_module(module)
                agent = attrgetter(attribute)(found)
            except (ImportError, AttributeError, ValueError) as error:
                raise ValueError(f"agent {name!r} cannot be imported: {error}") from error
            yield agent


def find_segmenter(given: Any) -> Any:
    if not isinstance(given, str | Path):
        return given
    return _from_agents_package("segmenter", f"the segmenter {given}")(given)


def _from_agents_package(name: str, purpose: str) -> Any:
    for loader in entry_points(group=AGENTS_GROUP, name=name):
        return loader.load()
    raise ValueError(f"{purpose} needs the socialnav-agents package")


@contextlib.contextmanager
def _imported(path: Path) -> Iterator[ModuleType]:
    """Run a file afresh, with the modules beside it in place of any others of their names."""
    if not path.is_file():
        raise ValueError(f"{path} does not exist")
    folder = path.parent
    importlib.invalidate_caches()
    names = {each.name for each in pkgutil.iter_modules([str(folder)])}
    names |= {each.name for each in folder.iterdir() if _is_namespace(each)}
    names = {name for name in names if not _is_library(name)}
    own_name = path.stem if path.stem in names else f"_agent_{path.stem}"
    hidden = _take_modules({*names, own_name})
    sys.path.insert(0, str(folder))
    try:
        sys.modules[own_name] = module = ModuleType(own_name)
        module.__file__ = str(path)
        # Not by `import`, whose bytecode cache misses an edit within one second.
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
        yield module
    finally:
        with contextlib.suppress(ValueError):
            sys.path.remove(str(folder))
        _take_modules({*names, own_name})
        sys.modules.update(hidden)


def _is_namespace(path: Path) -> bool:
    """Whether it is a folder of modules with no `__init__.py`."""
    return path.name.isidentifier() and path.is_dir() and any(path.glob("*.py"))


def _is_library(name: str) -> bool:
    """Whether a module of this name is loaded that is no script's, and so must stay."""
    if name in sys.stdlib_module_names or name in ("__main__", "socialnav_env", "socialnav_agents"):
        return True
    parts = Path(getattr(sys.modules.get(name), "__file__", None) or "").parts
    return "site-packages" in parts or "dist-packages" in parts


def _take_modules(packages: set[str]) -> dict[str, ModuleType]:
    names = [name for name in [*sys.modules] if name.partition(".")[0] in packages]
    return {name: sys.modules.pop(name) for name in names}
