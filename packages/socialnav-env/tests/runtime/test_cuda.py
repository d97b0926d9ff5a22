"""The CUDA kernels' machine code, which needs no GPU to compile."""

import functools
import importlib.util
import re
import sys

import gymnasium as gym
import numpy as np
import pytest
from stand_in_gpu import find_gpu

from socialnav_env import PredictedLabels, Sensor
from socialnav_env.runtime import cuda_compiler
from socialnav_env.runtime.launch import Kernel
from socialnav_env.sim.setting_fields import SENSORS

pytest.importorskip("numba_cuda", reason="needs the cuda extra")

H100 = 9, 0
# Registers decide how many warps are resident. The ray caster's only local memory is its stack.
LIMITS = {"cast_rays": (64, 256), "steer_by_orca": (168, 0), "place_crowds": (168, 0)}
LIMITS |= dict.fromkeys(
    ["see_people_by_rays", "notice_robots_by_rays", "measure_motion"], (96, 256)
)
LIMITS |= {"steer_by_forces": (168, 256), "sense_waypoints": (168, 256), "plan_naturally": (168, 0)}
LIMITS |= dict.fromkeys(["plan_errands", "draw_habits", "follow_people"], (168, 0))
OTHERS_LIMITS = 96, 0
CPU_ONLY = {"draw_frames", "solve_goals", "see_people", "notice_robots", "walk_crowds"}


@pytest.fixture(scope="module")
def launches():
    """Each kernel's parameters, by its name, from envs that use them all."""
    with pytest.MonkeyPatch.context() as patch:
        gpu = find_gpu(patch, stands_in=True)
        options = {"resolution": 8, "autoreset_mode": "SameStep", "num_threads": 1}
        envs = gym.make_vec("SocialPointNav-v0", 1, device="cuda", **options)
        envs = PredictedLabels(envs, lambda rgb, depth, size: np.zeros((len(rgb), *size), int))
        envs.reset(seed=0)
        envs.step(np.ones(1, int))
        options |= {"sensors": SENSORS, "people_sensor": True}
        gym.make_vec("SocialLidarNav-v0", 1, device="cuda", noise="realistic", **options).reset()
        gym.make_vec("SocialFollow-v0", 1, device="cuda", **options).reset()
        options |= {"require_in_view": True, "social_metrics": True}
        options |= {"people_behaviour": "natural", "crowd": "social_force"}
        gaps = Sensor("gaps", lambda state: state.people_distances, gym.spaces.Box(0, 99, (3,)))
        gym.make_vec("SocialObjectNav-v0", 1, device="cuda", terms=gaps, **options).reset(seed=0)
    return {kernel.function.__name__: (kernel, found) for kernel, found in gpu.bound.items()}


def test_no_kernel_is_left_out(launches):
    ours = (name for name in sys.modules if name.startswith("socialnav_env"))
    modules = [sys.modules[name] for name in ours if "evaluation" not in name]  # that is on the CPU
    found = {
        each.function.__name__
        for module in modules
        for each in vars(module).values()
        if isinstance(each, Kernel)
    }
    assert found - CPU_ONLY == set(launches)


def test_kernels_compile_within_their_limits(launches):
    from cuda.bindings import nvjitlink

    for name, (kernel, parameters) in launches.items():
        signature = tuple(map(cuda_compiler.type_of, parameters))
        ptx = cuda_compiler.to_ptx(kernel.function, signature, H100)
        declared = re.findall(r"\.param (\S+)", ptx.split(".entry ")[1].split(")")[0])
        assert declared == [".u64"] * len([*cuda_compiler.flatten(parameters)]), name
        assert "st.global" in ptx, name
        assert not re.search(r"\b(add|sub|mul|fma|div|sqrt)\S*\.f64", ptx), name
        assert len(re.findall(r"\bld\S*\.u8", ptx)) < 30, name  # no record is read byte by byte

        linker = nvjitlink.create(2, ["-arch=sm_90", "-verbose"])
        nvjitlink.add_data(linker, nvjitlink.InputType.PTX, ptx.encode(), len(ptx), name)
        nvjitlink.complete(linker)
        nvjitlink.get_info_log(linker, log := bytearray(nvjitlink.get_info_log_size(linker)))
        nvjitlink.destroy(linker)
        registers, local_bytes = LIMITS.get(name, OTHERS_LIMITS)
        assert int(re.search(rb"(\d+) registers", log)[1]) <= registers, name
        assert int(re.search(rb"(\d+) (bytes )?stack", log)[1]) <= local_bytes, name


def test_machine_code_is_compiled_once_for_a_kind_of_gpu(launches, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("SOCIALNAV_CACHE", str(tmp_path))
    kernel, parameters = launches["copy_labels"]
    signature = tuple(map(cuda_compiler.type_of, parameters))
    build = functools.partial(cuda_compiler.to_cubin, kernel.function, signature)
    first = build(H100)
    assert first[0].startswith(b"\x7fELF")
    assert build(H100) == first
    assert capsys.readouterr().err.count("compiling copy_labels") == 1
    assert build((8, 6))[0] != first[0]


@pytest.mark.skipif(bool(importlib.util.find_spec("cupy")), reason="the cuda extra is installed")
def test_asking_for_cuda_without_the_extra_says_what_to_install():
    with pytest.raises(ModuleNotFoundError, match=r"pip install 'socialnav-env\[cuda\]'"):
        gym.make_vec("SocialObjectNav-v0", device="cuda")


def test_cuda_is_refused_where_it_is_not_offered():
    with pytest.raises(ValueError, match="is for vector envs"):
        gym.make("SocialObjectNav-v0", device="cuda")
    with pytest.raises(ValueError, match="render_mode needs device='cpu'"):
        gym.make_vec("SocialObjectNav-v0", device="cuda", render_mode="rgb_array")
    with pytest.raises(ValueError, match="as in 'cuda:1'"):
        gym.make_vec("SocialObjectNav-v0", device="cuda:first")
