"""Importing the package sets PyTorch's spin count, and leaves the environment as it was."""

import importlib
import os
import re
import sys

import pytest

from socialnav_agents import openmp

SCRIPT = """
import os, socialnav_env
os.environ.pop("GOMP_SPINCOUNT", None)
os.environ["OMP_DISPLAY_ENV"] = "verbose"
import socialnav_agents
print("left:", os.environ.get("GOMP_SPINCOUNT"))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="other systems' PyTorch has no GNU OpenMP")
def test_the_spin_count_reaches_openmp_and_not_the_environment(python):
    output = python("-c", SCRIPT).communicate(timeout=200)[0]
    assert re.search(r"GOMP_SPINCOUNT = '3000'", output), output
    assert "left: None" in output


def test_the_users_own_spin_count_stays(monkeypatch):
    monkeypatch.setenv("GOMP_SPINCOUNT", "7")
    importlib.reload(openmp)
    assert os.environ["GOMP_SPINCOUNT"] == "7"
