"""How soon large scans and datasets are ready, and the memory that many scans take."""

import gzip
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import tyro
from big_scenes import SCAN_TRIANGLES, write_split_maple
from rich.console import Console
from rich.table import Table
from workload import MAPLE

from socialnav_env.runtime.disk_cache import cache_folder

# Runs in a process of its own. Imports and kernels are loaded first, on a small scene.
PROBE = """
import json, re, sys, time
import gymnasium as gym, numpy as np, socialnav_env
small, arguments, visits = json.loads(sys.argv[1])
gym.make("SocialObjectNav-v0", **small).reset()
start = time.perf_counter()
envs = gym.make_vec("SocialObjectNav-v0", **arguments)
envs.reset(seed=0)
ready, steps, start = time.perf_counter() - start, 0, time.perf_counter()
while time.perf_counter() - start < 2:
    steps += len(envs.step(np.random.choice(4, envs.num_envs, p=[0.01, 0.59, 0.2, 0.2]))[1])
speed = steps / (time.perf_counter() - start)
for episode in visits:
    envs.reset(options={"episode": episode})
peak = re.search("VmHWM:(.*)kB", open("/proc/self/status").read())[1]
print(json.dumps([ready, speed, int(peak) / 2**20]))
"""


def probe(
    cache: Path, scenes: Path, episodes: Path, visits: range = range(0), envs: int = 64
) -> list:
    """Seconds to the first observation, steps a second, and peak memory in GiB."""
    small = {"scenes": str(MAPLE / "hm3d"), "episodes": str(MAPLE / "episodes"), "split": "val"}
    arguments = small | {"scenes": str(scenes), "episodes": str(episodes), "resolution": 64}
    request = json.dumps([small, arguments | {"num_envs": envs}, [*visits]])
    environment = os.environ | {"SOCIALNAV_CACHE": str(cache)}
    return json.loads(
        subprocess.check_output([sys.executable, "-c", PROBE, request], env=environment)
    )


def write_dataset(folder: Path, house: Path, scenes: int, per_scene: int) -> None:
    """Links to one house under many names, each with a file of episodes that all differ."""
    document = json.loads(
        gzip.decompress((MAPLE / "episodes/val/content/maple.json.gz").read_bytes())
    )
    shutil.copytree(
        MAPLE / "episodes", folder / "episodes", ignore=shutil.ignore_patterns("maple*")
    )
    rng, models = np.random.default_rng(0), document["episodes"]
    for number, jitter in enumerate(rng.uniform(-0.01, 0.01, (per_scene, 7))):
        model = models[number % 60]
        pose = (
            (np.array(model["start_position"] + model["start_rotation"]) + jitter).round(5).tolist()
        )
        models.append(
            model
            | {"episode_id": str(number), "start_position": pose[:3], "start_rotation": pose[3:]}
        )
    text = json.dumps(document | {"episodes": models[60:]})
    for name in (f"scan{number:03}" for number in range(scenes)):
        (scene := folder / "scenes" / "mp3d" / name).mkdir(parents=True)
        for path in house.iterdir():
            (scene / path.name.replace("maple", name)).symlink_to(path)
        content = folder / "episodes" / "val" / "content" / f"{name}.json.gz"
        content.write_bytes(gzip.compress(text.replace("maple", name).encode(), 1))


def main(largest: int = 5_000_000) -> None:
    table = Table("Case", "Ready, s", "From the cache, s", "Steps a second", "Peak GiB")

    def add(case: str, *arguments: object, **options: object) -> None:
        first, again = (probe(cache, *arguments, **options) for _ in range(2))
        table.add_row(
            case, f"{first[0]:.1f}", f"{again[0]:.2f}", f"{again[1]:,.0f}", f"{first[2]:.1f}"
        )

    with tempfile.TemporaryDirectory() as name:
        folder, cache = Path(name), Path(name) / "cache"
        cache.mkdir()
        (cache / "kernels").symlink_to(cache_folder() / "kernels")
        for triangles in (SCAN_TRIANGLES, largest):
            scenes = write_split_maple(folder / str(triangles), triangles)
            for navmesh in scenes.rglob("*.navmesh"):
                navmesh.unlink()
            add(f"{triangles:,} triangles, no navmesh", scenes, MAPLE / "episodes")

        write_dataset(many := folder / "many", folder / f"{SCAN_TRIANGLES}/mp3d/maple", 100, 1)
        _, _, peak = probe(cache, many / "scenes", many / "episodes", range(100), envs=1)
        table.add_row(f"One env through 100 scans of {SCAN_TRIANGLES:,}", "", "", "", f"{peak:.1f}")
        write_dataset(long := folder / "long", MAPLE / "scenes/mp3d/maple", 100, 20_000)
        for envs in (1, 64):
            shutil.rmtree(cache / "data")
            add(
                f"2 million episodes, num_envs={envs}",
                long / "scenes",
                long / "episodes",
                envs=envs,
            )
    Console().print(table)


if __name__ == "__main__":
    tyro.cli(main)
