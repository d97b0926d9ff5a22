"""`make gpu-check`: the tests that need a GPU, then `gpu.py`, which takes this script's flags.

GPU nodes often have no network. So this installs nothing: it runs the checkout's source on the
packages that this Python already has.
"""

import os
import re
import subprocess
import sys
import tempfile
import tomllib
from importlib import metadata
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PACKAGES = sorted(path.parent for path in ROOT.glob("packages/*/pyproject.toml"))
TESTS = [
    "packages/socialnav-env/tests/envs/test_cuda_vector.py",
    "packages/socialnav-env/tests/envs/test_terms.py",
    "packages/socialnav-agents/tests/test_on_a_gpu.py",
    "packages/socialnav-agents/tests/test_terms_in_training.py",
]
TOOLS = ["cupy-cuda13x", "hypothesis", "numba-cuda", "pytest"]
UNUSED = {"blessed", "huggingface-hub", "imageio-ffmpeg", "kornia"}  # by the check


def find_missing(projects: list[dict]) -> list[str]:
    needed = {re.split(r"[^\w-]", each)[0] for p in projects for each in p["dependencies"]}
    needed -= UNUSED | {project["name"] for project in projects}
    return [
        name for name in sorted({*needed, *TOOLS}) if not any(metadata.distributions(name=name))
    ]


def write_metadata(project: dict, folder: Path) -> None:
    """What an install would add to the source: the version, and the entry points of commands."""
    name, version = project["name"], project["version"]
    info = folder / f"{name.replace('-', '_')}-{version}.dist-info"
    info.mkdir()
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
    lines = []
    for group, entries in project.get("entry-points", {}).items():
        lines += [f"[{group}]", *(f"{key} = {target}" for key, target in entries.items())]
    (info / "entry_points.txt").write_text("\n".join(lines))


def main() -> int:
    projects = [tomllib.loads((p / "pyproject.toml").read_text())["project"] for p in PACKAGES]
    if missing := find_missing(projects):
        sys.exit(
            f"{sys.executable} lacks {' '.join(missing)}. Install them, from wheels if there is no "
            "network, or name another Python as in `make gpu-check PYTHON=path`."
        )
    if tuple(map(int, metadata.version("numpy").split(".")[:2])) >= (2, 5):
        sys.exit(f"numba-cuda crashes under this NumPy; give {sys.executable} NumPy 2.4.")
    with tempfile.TemporaryDirectory() as folder:
        for project in projects:
            write_metadata(project, Path(folder))
        paths = [folder, *(str(each / "src") for each in PACKAGES), os.environ.get("PYTHONPATH")]
        env = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, paths))}
        for arguments in (
            ["-m", "pytest", "-m", "gpu", *TESTS],
            ["benchmarks/gpu.py", *sys.argv[1:]],
        ):
            if status := subprocess.run([sys.executable, *arguments], cwd=ROOT, env=env).returncode:
                return status
    return 0


if __name__ == "__main__":
    sys.exit(main())
