"""Importing users' code by its name. An agent's own Python runs this too, from 3.8."""

from __future__ import annotations

import contextlib
import importlib
import pkgutil
import sys
from collections.abc import Iterator
from operator import attrgetter
from pathlib import Path
from types import ModuleType
from typing import Any


@contextlib.contextmanager
def imported(name: str, kind: str) -> Iterator[Any]:
    """What `module:name` or `file.py:name` stands for. `kind` says what it is, in an error.

    A file can import the modules beside it only while this lasts.
    """
    module, _, attribute = name.rpartition(":")
    with contextlib.ExitStack() as cleanup:
        try:
            if module.endswith(".py"):
                found = cleanup.enter_context(_run_file(Path(module).expanduser().resolve()))
            else:
                found = importlib.import_module(module)
            found = attrgetter(attribute)(found)
        except (ImportError, AttributeError, ValueError) as error:
            raise ValueError(f"{kind} {name!r} cannot be imported: {error}") from error
        yield found


@contextlib.contextmanager
def _run_file(path: Path) -> Iterator[ModuleType]:
    """Run a file afresh, with the modules beside it in place of any others of their names."""
    if not path.is_file():
        raise ValueError(f"{path} does not exist")
    folder = path.parent
    importlib.invalidate_caches()
    names = {each.name for each in pkgutil.iter_modules([str(folder)])}
    names |= {each.name for each in folder.iterdir() if _is_namespace(each)}
    names = {name for name in names if not _is_library(name)}
    own_name = path.stem if path.stem in names else f"_user_{path.stem}"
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
    standard = getattr(sys, "stdlib_module_names", sys.builtin_module_names)  # from Python 3.10
    if name in standard or name in ("__main__", "socialnav_env", "socialnav_agents"):
        return True
    parts = Path(getattr(sys.modules.get(name), "__file__", None) or "").parts
    return "site-packages" in parts or "dist-packages" in parts


def _take_modules(packages: set[str]) -> dict[str, ModuleType]:
    names = [name for name in [*sys.modules] if name.partition(".")[0] in packages]
    return {name: sys.modules.pop(name) for name in names}
