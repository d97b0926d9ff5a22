"""The CUDA path, as far as it can be tested without a GPU."""

import os
import re
import subprocess
import sys
from types import SimpleNamespace

import gymnasium as gym
import numba
import numpy as np
import pytest
from numba import cuda

from socialnav_env.evaluation import evaluate
from socialnav_env.render.canvas import new_frames
from socialnav_env.runtime.launch import Kernel
from socialnav_env.sim.cameras import count_goal_pixels, draw_frames
from socialnav_env.sim.restarts import TICKET, Restarts, deal_episodes, sort_envs
from socialnav_env.sim.stages import begin_episodes, take_steps

pytest.importorskip("numba_cuda", reason="needs the cuda extra")

KERNELS = {
    "begin": begin_episodes,
    "step": take_steps,
    "draw": draw_frames,
    "count": count_goal_pixels,
    "sort": sort_envs,
    "deal": deal_episodes,
}


@pytest.fixture(scope="module")
def arguments():
    """Each kernel's, for their types."""
    envs = gym.make_vec("SocialObjectNav-v0", 1, resolution=16, split="val")
    envs.reset(options={"episode": 0})
    simulator = envs.batch.simulator
    world, state, everyone = simulator.pool.world, simulator.state, simulator.all_envs
    sights = simulator.cameras.arguments(simulator.pool, state, everyone)
    counts, actions = np.zeros((1, 1), np.int32), np.zeros(1, np.int64)
    restarts = Restarts(everyone, everyone, np.zeros(1, TICKET), actions, actions)
    return {
        "begin": (world, state),
        "step": (world, state, actions, 0),
        "draw": (*sights, counts, new_frames(1, 16, 16, simulator.settings.sensors)),
        "count": (*sights[:2], counts, state.robots),
        "sort": (state, actions, restarts),
        "deal": (0, restarts, state, state),
    }


def test_no_kernel_is_left_out():
    ours = (name for name in sys.modules if name.startswith("socialnav_env"))
    modules = [sys.modules[name] for name in ours if "evaluation" not in name]  # that is on the CPU
    found = {
        each for module in modules for each in vars(module).values() if isinstance(each, Kernel)
    }
    assert found == set(KERNELS.values())


@pytest.mark.parametrize("name", KERNELS)
def test_kernels_compile_to_ptx(name, arguments, monkeypatch):
    device = SimpleNamespace(compute_capability=(9, 0))
    monkeypatch.setattr("numba.cuda.dispatcher.get_current_device", lambda: device)
    signature = tuple(map(numba.typeof, (np.zeros(1, np.int32), 1, arguments[name])))
    ptx, _ = cuda.compile_ptx(KERNELS[name].on_cuda.kernel.py_func, signature, cc=(9, 0))

    assert ".entry" in ptx
    assert "st.global" in ptx
    assert not re.search(r"\b(add|sub|mul|fma|div|sqrt)\S*\.f64", ptx)  # slow on most GPUs
    if name != "deal":  # which copies whole records
        assert len(re.findall(r"\bld\S*\.u8", ptx)) < 30  # no record is read byte by byte


def test_the_tests_for_a_card_pass_in_numbas_simulator(request):
    command = [sys.executable, "-m", "pytest", "-q", "-m", "card"]
    simulated = os.environ | {"NUMBA_ENABLE_CUDASIM": "1"}
    result = subprocess.run(
        command, env=simulated, cwd=request.config.rootpath, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout + result.stderr
    assert "needs a GPU" not in result.stdout


@pytest.mark.skipif(cuda.is_available(), reason="this machine has a GPU")
def test_asking_for_cuda_without_a_card_says_what_to_install():
    with pytest.raises(OSError, match="needs an NVIDIA GPU and its driver"):
        gym.make_vec("SocialObjectNav-v0", device="cuda")


def test_asking_for_cuda_without_the_extra_says_what_to_install(monkeypatch):
    for name in ("envs.cuda_vector", "runtime.cuda"):
        monkeypatch.delitem(sys.modules, f"socialnav_env.{name}", raising=False)
    monkeypatch.delattr("socialnav_env.runtime.cuda", raising=False)
    monkeypatch.setitem(sys.modules, "numba_cuda", None)
    with pytest.raises(ModuleNotFoundError, match=r"pip install 'socialnav-env\[cuda\]'"):
        gym.make_vec("SocialObjectNav-v0", device="cuda")


def test_cuda_is_refused_where_it_is_not_offered():
    with pytest.raises(ValueError, match="is for vector envs"):
        gym.make("SocialObjectNav-v0", device="cuda")
    with pytest.raises(ValueError, match="is for vector envs"):
        evaluate("random", device="cuda")
    with pytest.raises(ValueError, match="render_mode needs device='cpu'"):
        gym.make_vec("SocialObjectNav-v0", device="cuda", render_mode="rgb_array")
