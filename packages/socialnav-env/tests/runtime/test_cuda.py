"""The kernels' CUDA launcher, as far as it can be tested without a GPU."""

import os
import re
import subprocess
import sys
from types import SimpleNamespace

import gymnasium as gym
import numba
import numpy as np
import pytest

from socialnav_env.evaluation.oracle import MEMORY, choose_oracle_actions
from socialnav_env.render.canvas import new_frames
from socialnav_env.sim.cameras import draw_frames
from socialnav_env.sim.stages import begin_episodes, take_steps

pytest.importorskip("numba_cuda", reason="needs the cuda extra")


def launches():
    """Each kernel with its envs and arguments, for a tiny batch."""
    envs = gym.make_vec("SocialObjectNav-v0", 3, resolution=16, split="val")
    envs.reset(options={"episode": [0, 1, 2]})
    simulator = envs.batch.simulator
    world, state, everyone = simulator.pool.world, simulator.state, simulator.all_envs
    cameras = simulator.cameras.arguments(simulator.pool, state, everyone)
    frames = new_frames(3, 16, 16, simulator.settings.sensors)
    return {
        "begin": (begin_episodes, everyone, (world, state)),
        "step": (take_steps, everyone, (world, state, np.array([1, 2, 1]))),
        "draw": (draw_frames, everyone, (*cameras, frames)),
        "oracle": (choose_oracle_actions, everyone, (world, state, np.zeros(3, MEMORY))),
    }


@pytest.mark.parametrize("name", ["begin", "step", "draw", "oracle"])
def test_kernels_compile_to_ptx(name, monkeypatch):
    from numba import cuda

    device = SimpleNamespace(compute_capability=(9, 0))
    monkeypatch.setattr("numba.cuda.dispatcher.get_current_device", lambda: device)
    kernel, envs, arguments = launches()[name]
    signature = tuple(map(numba.typeof, (envs, 1, arguments)))
    ptx, _ = cuda.compile_ptx(kernel.cuda_kernel.py_func, signature, cc=(9, 0))

    assert ".entry" in ptx
    assert "st.global" in ptx
    assert not re.search(r"\b(add|sub|mul|fma|div|sqrt)\S*\.f64", ptx)  # slow on most GPUs


def test_the_cuda_grid_computes_what_the_threads_do():
    simulated = os.environ | {"NUMBA_ENABLE_CUDASIM": "1"}
    result = subprocess.run(
        [sys.executable, __file__], env=simulated, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr


def compare_launchers():
    on_cpu, on_cuda = launches(), launches()
    for name, (kernel, envs, arguments) in on_cpu.items():
        kernel.on_cpu(envs, 1, *arguments)
        kernel.on_cuda(envs, 1, *on_cuda[name][2])
    ours, theirs = (each["step"][2][1] for each in (on_cuda, on_cpu))
    assert ours.robots["steps"].tolist() == [1, 1, 1]
    for name in ("position", "reward", "distance_to_goal", "risk"):
        np.testing.assert_allclose(ours.robots[name], theirs.robots[name], atol=1e-5)
    np.testing.assert_allclose(ours.people["position"], theirs.people["position"], atol=1e-5)
    np.testing.assert_equal(*(each["oracle"][2][-1]["action"] for each in (on_cuda, on_cpu)))
    pictures = [each["draw"][2][-1].rgb.view(np.uint8) for each in (on_cuda, on_cpu)]
    assert np.mean(pictures[0] == pictures[1]) > 0.99


if __name__ == "__main__":
    compare_launchers()
