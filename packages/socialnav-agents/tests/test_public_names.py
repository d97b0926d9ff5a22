"""All that users can import is documented, and the agent package imports nothing else."""

import ast
import importlib
import inspect
from pathlib import Path

import grimp
import pytest

import socialnav_agents
import socialnav_env
from socialnav_env import cli, evaluation

PUBLIC = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in (socialnav_agents, socialnav_env, evaluation, cli)
    for name in module.__all__
    if inspect.isclass(getattr(module, name)) or inspect.isfunction(getattr(module, name))
}


@pytest.mark.parametrize("name", PUBLIC)
def test_it_and_its_methods_have_docstrings(name):
    found = PUBLIC[name]
    assert found.__doc__
    assert not found.__doc__.startswith(f"{found.__name__}(")  # which Python makes up
    classes = [x for x in getattr(found, "__mro__", ()) if x.__module__.startswith("socialnav_")]
    for member in {key for each in classes for key in vars(each) if not key.startswith("_")}:
        versions = [vars(each)[member] for each in classes if member in vars(each)]
        if inspect.isroutine(versions[0]) or isinstance(versions[0], property):
            assert any(each.__doc__ for each in versions), member


def test_no_modules_or_folders_import_each_other():
    graph = grimp.build_graph("socialnav_agents", cache_dir=None)
    assert graph.nominate_cycle_breakers("socialnav_agents") == set()


def test_agents_import_only_what_the_env_package_exports():
    imports = [
        (node.module, alias.name)
        for path in Path(socialnav_agents.__file__).parent.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.ImportFrom) and node.module.startswith("socialnav_env")
        for alias in node.names
    ]
    assert len(imports) > 30
    for module, name in imports:
        assert name in (*importlib.import_module(module).__all__, "__version__"), module


def test_the_citation_has_this_version():
    citation = (Path(__file__).parents[3] / "CITATION.cff").read_text("utf-8")
    assert f"\nversion: {socialnav_env.__version__}\n" in citation
    assert importlib.metadata.version("socialnav-agents") == socialnav_agents.__version__
