"""`make api` builds without warnings, and documents every public name."""

import importlib
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """The reference's folder, and what building it wrote to stderr."""
    folder = tmp_path_factory.mktemp("reference") / "api"
    # Use the running Python's pdoc, and install nothing.
    options = ["--assume-old=.venv/dev-installed", f"BIN={Path(sys.executable).parent}"]
    result = subprocess.run(
        ["make", "api", f"API={folder}", *options], cwd=ROOT, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    return folder, result.stderr


def test_it_builds_without_warnings(built):
    folder, warnings = built
    assert warnings == ""
    assert (folder / "index.html").exists()


@pytest.mark.parametrize(
    "module", ["socialnav_env", "socialnav_env.evaluation", "socialnav_agents"]
)
def test_every_public_name_has_an_entry(built, module):
    folder, _ = built
    page = (folder / f"{module.replace('.', '/')}.html").read_text("utf-8")
    entries = re.findall(r'<section id="(\w+)"', page)
    assert set(importlib.import_module(module).__all__) <= set(entries)
