"""The kernels' CUDA launcher, as far as it can be tested without a GPU."""

import os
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
    open(f"/tmp/{name}.ptx", "w").write(ptx)
    assert ".entry" in ptx
    assert "st.global" in ptx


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
    for name, index in (("step", 1), ("draw", -1), ("oracle", -1)):
        np.testing.assert_equal(on_cuda[name][2][index], on_cpu[name][2][index])
    assert on_cuda["step"][2][1].robots["steps"].tolist() == [1, 1, 1]


if __name__ == "__main__":
    compare_launchers()
