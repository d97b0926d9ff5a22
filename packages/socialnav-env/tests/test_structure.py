"""Rules for the source as a whole."""

import importlib
import os
import subprocess
import sys
from types import CodeType, ModuleType

import grimp
import pytest

from socialnav_env.runtime import kernel_cache
from socialnav_env.runtime.launch import Kernel


@pytest.fixture(scope="module")
def graph():
    return grimp.build_graph("socialnav_env", "socialnav_agents", cache_dir=None)


def test_no_module_imports_itself_through_others(graph):
    """Imports within functions, and those for type checking, count too."""
    assert [
        (module, other)
        for module in graph.modules
        for other in graph.find_modules_directly_imported_by(module)
        if graph.chain_exists(other, module)
    ] == []


def names_in(code):
    nested = (each for each in code.co_consts if isinstance(each, CodeType))
    return {*code.co_names, *(name for each in nested for name in names_in(each))}


def modules_used_by(function, seen):
    """By following its names to other functions and to modules, as Numba does."""
    if function not in seen:
        seen.add(function)
        yield function.__module__
        names = names_in(function.__code__)
        values = [*map(function.__globals__.get, names)]
        for module in [each for each in values if isinstance(each, ModuleType)]:
            yield module.__name__
            values += map(vars(module).get, names)
        for value in values:
            if hasattr(value, "py_func"):
                yield from modules_used_by(value.py_func, seen)


def test_a_kernels_cache_covers_every_file_that_it_uses(graph):
    kernels = 0
    for name in graph.find_descendants("socialnav_env"):
        if name.endswith(("__main__", "worker")):  # scripts
            continue
        for value in vars(importlib.import_module(name)).values():
            function = value.function if isinstance(value, Kernel) else getattr(value, "py_func", 0)
            if function and function.__module__ == name:
                used = {
                    m for m in modules_used_by(function, set()) if m.startswith("socialnav_env")
                }
                assert used <= set(kernel_cache.modules_behind(name)), function
                kernels += 1
    assert kernels > 100


def test_editing_an_imported_file_changes_the_digest(tmp_path, monkeypatch):
    (folder := tmp_path / "socialnav_env" / "layer").mkdir(parents=True)
    imports = "from socialnav_env.layer import (\n    A,\n    b,\n)\n"
    files = {
        "kernel": imports,
        "__init__": "A = 1",
        "b": "from socialnav_env.layer.c import C",
        "c": "",
    }
    for name, text in files.items():
        (folder / f"{name}.py").write_text(text)
    monkeypatch.setattr(kernel_cache, "_PACKAGE", folder.parent)
    monkeypatch.setattr(kernel_cache, "_read_module", kernel_cache._read_module.__wrapped__)
    digests = set()
    for name, text in files.items():
        (folder / f"{name}.py").write_text(text + "\n")
        digests.add(kernel_cache.source_digest.__wrapped__("socialnav_env.layer.kernel"))
    assert len(digests) == len(files)


def test_importing_leaves_the_environment_as_it_was():
    script = "import os; old = {**os.environ}; import socialnav_env; assert old == os.environ"
    env = {name: value for name, value in os.environ.items() if name != "GOMP_SPINCOUNT"}
    assert subprocess.run([sys.executable, "-c", script], env=env).returncode == 0
