"""Arenas, the disk cache and the CPU launcher."""

import hashlib
import multiprocessing
import os
import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import socialnav_env  # noqa: F401
from socialnav_env.runtime import disk_cache, precompiling
from socialnav_env.runtime.arena import Arena
from socialnav_env.runtime.disk_cache import cached_arrays
from socialnav_env.runtime.jit import compiled
from socialnav_env.runtime.launch import Kernel, available_cores, run_in_slices
from socialnav_env.runtime.packing import COLUMN, pack_bytes
from socialnav_env.runtime.recycling import Recycler


@given(st.lists(st.tuples(st.integers(0, 40), st.booleans()), max_size=60))
def test_arena_blocks_never_overlap(operations):
    arena, blocks = Arena(np.int64), {}
    for number, (length, removes) in enumerate(operations):
        if removes and blocks:
            start = sorted(blocks)[length % len(blocks)]
            arena.remove(start)
            del blocks[start]
        else:
            blocks[arena.add(np.full(length, number))] = np.full(length, number)
        for start, block in blocks.items():
            np.testing.assert_array_equal(arena.array[start : start + len(block)], block)


@pytest.fixture
def read(tmp_path, monkeypatch):
    """Reads a file through the cache, and counts how often it had to."""
    monkeypatch.setenv("SOCIALNAV_CACHE", str(tmp_path / "cache"))

    def through_cache(text):
        def build():
            through_cache.builds += 1
            return {"text": np.array(text)}

        (tmp_path / "source").write_text(text)
        return str(cached_arrays("test", [tmp_path / "source"], build)["text"])

    through_cache.builds = 0
    return through_cache


def test_the_cache_is_keyed_by_content_and_survives_damage(read, tmp_path):
    assert ([read(text) for text in "abab"], read.builds) == (list("abab"), 2)
    for path in (tmp_path / "cache").rglob("*.npz"):
        path.write_bytes(path.read_bytes()[:50])
    assert ([read("a"), read("a")], read.builds) == (["a", "a"], 3)


def test_an_unwritable_cache_only_warns(read, tmp_path):
    (tmp_path / "cache").write_text("in the way")
    with pytest.warns(UserWarning, match="cannot write the cache"):
        assert read("a") == "a"


def test_a_forked_child_gets_threads_of_its_own():
    envs = gym.make_vec("SocialObjectNav-v0", 16, resolution=64, num_threads=2, open_scenes=1)
    envs.reset(seed=0)
    context, turn = multiprocessing.get_context("fork"), np.full(16, 2)
    results = context.Queue()
    child = context.Process(target=lambda: results.put(envs.step(turn)[0]["rgb"]))
    child.start()
    np.testing.assert_array_equal(results.get(timeout=120), envs.step(turn)[0]["rgb"])
    child.join()


@pytest.mark.parametrize("trouble", ["no folder", "full disk"])
def test_kernels_run_and_say_so_when_their_cache_cannot_be_written(trouble, tmp_path):
    script = """
import resource, sys, numpy as np
from socialnav_env.scenes.navigation.navmesh import _label_islands
if sys.argv[1] == "full disk":
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
islands = np.full(3, -1, np.int32)
_label_islands(np.array([[2], [-1], [0]], np.int32), islands.copy(), islands)
print(islands)
"""
    (tmp_path / "file").touch()
    cache = tmp_path / ("file" if trouble == "no folder" else "") / "cache"
    command, env = [sys.executable, "-c", script], os.environ | {"SOCIALNAV_CACHE": str(cache)}
    first = subprocess.run([*command, trouble], env=env, capture_output=True, text=True)
    assert first.stdout == "[0 1 0]\n"
    assert f"cannot write the cache in {cache}" in first.stderr
    again = subprocess.run([*command, "mended"], env=env, capture_output=True, text=True)
    assert again.stdout == first.stdout


def test_a_damaged_kernel_cache_is_made_again(tmp_path, monkeypatch):
    monkeypatch.setenv("SOCIALNAV_CACHE", str(tmp_path))

    def hits():
        kernel = compiled(add_one)
        assert kernel(1) == 2
        return sum(kernel.stats.cache_hits.values())

    assert [hits(), hits()] == [0, 1]
    for suffix in ("nbi", "nbc"):
        for damage in (lambda data: b"", lambda data: data[:40], lambda data: bytes(len(data))):
            (path,) = tmp_path.rglob(f"*.{suffix}")
            path.write_bytes(damage(path.read_bytes()))
            assert [hits(), hits()] == [0, 1]


def add_one(number):
    return number + 1


def test_a_large_file_is_hashed_once_until_it_changes(tmp_path, monkeypatch):
    monkeypatch.setenv("SOCIALNAV_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(disk_cache, "LARGE_BYTES", 1)
    hashed, file_digest = [], hashlib.file_digest
    monkeypatch.setattr(hashlib, "file_digest", lambda *x: hashed.append(1) or file_digest(*x))
    (path := tmp_path / "scan").write_text("1")

    def read():
        return cached_arrays("n", [path], lambda: {"n": np.array(int(path.read_text()))})["n"]

    assert (read(), read(), len(hashed)) == (1, 1, 2)  # a file this new could change unseen
    monkeypatch.setattr(disk_cache, "SETTLED_S", -1)
    assert (read(), read(), len(hashed)) == (1, 1, 3)
    before = path.stat()
    while path.stat().st_ctime_ns == before.st_ctime_ns:
        path.write_text("2")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))  # as `cp -p` would
    assert read() == 2


@given(st.integers(0, 50), st.integers(1, 20))
def test_slices_cover_each_element_once(length, size):
    counts = np.zeros(length, int)
    run_in_slices(lambda part: np.add(counts[part], 1, out=counts[part]), length, size)
    assert (counts == 1).all()


@pytest.mark.parametrize("keep", [lambda x: x, lambda x: x[3:, ::2].view(np.uint8), memoryview])
def test_memory_is_recycled_only_once_nothing_refers_to_it(keep):
    memory, shape = Recycler(1), (4096, 4096)
    kept = keep(memory.empty(shape, np.uint8))
    second = memory.empty(shape, np.uint8)
    assert not np.shares_memory(second, kept)
    second[:] = 7
    del second
    larger = memory.empty((5000, 5000), np.uint8)
    assert larger.shape == (5000, 5000)
    assert (memory.empty(shape, np.uint8) == 7).all()


def test_large_images_are_the_users_to_keep():
    envs = gym.make_vec("PointNav-v0", 16, resolution=512, sensors=("depth",), num_scenes=1)
    kept = envs.reset(seed=0)[0]["depth"][3]
    expected = kept.copy()
    for _ in range(4):
        latest = envs.step(np.full(16, 2))[0]["depth"][3]
    np.testing.assert_array_equal(kept, expected)
    assert (latest != expected).any()


@pytest.mark.skipif(available_cores() < 2, reason="it needs a second core")
def test_another_process_compiles_a_slow_kernel(tmp_path, monkeypatch):
    monkeypatch.setenv("SOCIALNAV_CACHE", str(tmp_path))
    monkeypatch.setattr(precompiling, "is_worker", lambda: False)
    kernel, columns = Kernel.slow(pack_bytes.function), np.array([(1, 0, 1)], COLUMN)
    arguments = np.array([[3, 4], [5, 6]], np.uint8), columns, np.zeros(2, np.uint8)
    assert kernel.is_missing()
    precompiling.precompile([(kernel, arguments)])
    kernel.entry_for(arguments)(np.arange(2, dtype=np.int32), 0, arguments)
    assert arguments[2].tolist() == [4, 6]
    assert (len(kernel._run_chunk.stats.cache_hits), kernel._run_chunk.stats.cache_misses) == (
        1,
        {},
    )
