"""All that users can import is documented, and the package's imports have no circle."""

import inspect

import grimp
import pytest

import socialnav_agents


@pytest.mark.parametrize("name", socialnav_agents.__all__)
def test_it_and_its_methods_have_docstrings(name):
    found = getattr(socialnav_agents, name)
    assert found.__doc__
    classes = [x for x in getattr(found, "__mro__", ()) if x.__module__.startswith("socialnav_")]
    for member in {key for each in classes for key in vars(each) if not key.startswith("_")}:
        versions = [vars(each)[member] for each in classes if member in vars(each)]
        if inspect.isroutine(versions[0]) or isinstance(versions[0], property):
            assert any(each.__doc__ for each in versions), member


def test_no_modules_or_folders_import_each_other():
    graph = grimp.build_graph("socialnav_agents", cache_dir=None)
    assert graph.nominate_cycle_breakers("socialnav_agents") == set()
