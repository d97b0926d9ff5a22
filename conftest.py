"""Fixtures for both packages' tests."""

import gzip
import json
import math
import os
import struct
from pathlib import Path

import pytest
from hypothesis import settings

import socialnav_env  # noqa: F401  (registers the ids)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40)
settings.load_profile("seeded")

MAPLE = Path(__file__).parent / "testdata" / "maple"
# Files with a few long tests go first, so that no worker is left with one at the end.
SLOW_FILES = "test_cuda", "test_resume", "test_export", "test_follow", "test_workers"


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: item.path.stem not in SLOW_FILES)


@pytest.fixture(scope="session")
def maple_folder():
    return MAPLE


@pytest.fixture(scope="session")
def maple():
    """The env arguments that play Habitat's 60 episodes on maple."""
    return {"scenes": MAPLE / "scenes", "episodes": MAPLE / "episodes", "split": "val"}


@pytest.fixture(scope="session")
def samples():
    """Other people's Habitat files, which may not be shipped with this project."""
    if not os.environ.get("SOCIALNAV_SAMPLES"):
        pytest.skip("set SOCIALNAV_SAMPLES to a folder of Habitat's public sample files")
    return Path(os.environ["SOCIALNAV_SAMPLES"])


@pytest.fixture(scope="session")
def habitat_python():
    if not os.environ.get("HABITAT_PYTHON"):
        pytest.skip("set HABITAT_PYTHON to a Python that has habitat-sim")
    return os.environ["HABITAT_PYTHON"]


@pytest.fixture
def gpu(monkeypatch):
    """A GPU if there is one, or else a stand-in. It counts `downloads` and `launches`."""
    from stand_in_gpu import find_gpu

    return find_gpu(monkeypatch)


@pytest.fixture
def hall(tmp_path):
    """Makes the env arguments of one PointNav episode on an empty floor, 20 m square."""

    def make(start=(0, 0, 0), yaw=0.0, goal=(0, 0, -5)):
        corners = [(-10, 0, -10), (-10, 0, 10), (10, 0, 10), (10, 0, -10)]
        tile = [
            b"VAND" + struct.pack("<14i", 7, 0, 0, 0, 0, 1, 4, 0, 1, 0, 2, 0, 0, 1),
            struct.pack("<10f", 0.88, 0.18, 0, -10, 0, -10, 10, 0, 10, 0),
            *(struct.pack("<3f", *corner) for corner in corners),
            struct.pack("<I13H2B", 0, 0, 1, 2, 3, *[0] * 8, 1, 4, 0),
            struct.pack("<2I2B2x", 0, 0, 0, 2),
            bytes([0, 1, 2, 0, 0, 2, 3, 0]),
        ]
        header = b"TESM" + struct.pack("<2i28x2i", 1, 1, 1, sum(map(len, tile)))
        (tmp_path / "hall.navmesh").write_bytes(header + b"".join(tile))
        episode = {
            "scene_id": "hall.glb",
            "start_position": start,
            "start_rotation": [0, math.sin(yaw / 2), 0, math.cos(yaw / 2)],
            "goals": [{"position": goal}],
        }
        episodes = tmp_path / "hall.json.gz"
        episodes.write_bytes(gzip.compress(json.dumps({"episodes": [episode]}).encode()))
        return {"scenes": tmp_path / "hall.navmesh", "episodes": episodes, "sensors": ()}

    return make
