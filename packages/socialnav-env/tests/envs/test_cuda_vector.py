"""`device="cuda"` against the CPU: on a GPU if there is one, or in Numba's simulator."""

from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import pytest
from numba import cuda

from socialnav_env import OUTCOMES

pytestmark = pytest.mark.card

# A card rounds its sines and roots differently, and draws a picture in patches.
TOLERANCE, PIXELS_ALIKE = 1e-3, 0.99
PIXEL_TOLERANCES = {"rgb": 2, "depth": 1e-3, "semantic": 0, "instance": 0}


def pair(env_id="SocialObjectNav-v0", num_envs=3, **arguments):
    arguments = {"resolution": (12, 20), "split": "val", "open_scenes": 2} | arguments
    return [gym.make_vec(env_id, num_envs, device=on, **arguments) for on in ("cpu", "cuda")]


def on_host(value):
    if isinstance(value, dict):
        return {name: on_host(part) for name, part in value.items()}
    return [*map(on_host, value)] if isinstance(value, tuple) else value.copy_to_host()


def assert_alike(found, expected, rows=slice(None)):
    for name, values in expected.items():
        if name.startswith(("_", "final_")):
            continue
        ours, theirs = found[name][rows], values[rows]
        if name == "outcome":
            assert [OUTCOMES[code] for code in ours] == theirs.tolist()
            continue
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape), name
        if name in PIXEL_TOLERANCES:
            is_alike = np.abs(ours.astype(float) - theirs) <= PIXEL_TOLERANCES[name]
            assert is_alike.mean() >= PIXELS_ALIKE, name
        else:
            tolerance = 1 - PIXELS_ALIKE if name == "sge" else TOLERANCE
            np.testing.assert_allclose(ours, theirs, atol=tolerance, err_msg=name)


def step_both(cpu, gpu, actions):
    expected, found = cpu.step(actions), on_host(gpu.step(cuda.to_device(actions)))
    assert_alike(found[0], expected[0])
    assert_alike(
        dict(zip("rab", found[1:4], strict=True)), dict(zip("rab", expected[1:4], strict=True))
    )
    assert_alike(found[4], expected[4])
    ended = expected[2] | expected[3]
    for env in np.flatnonzero(ended) if "final_obs" in expected[4] else ():
        final = {name: values[env] for name, values in found[4]["final_obs"].items()}
        assert_alike(
            *({k: v[None] for k, v in x.items()} for x in (final, expected[4]["final_obs"][env]))
        )
        assert_alike(found[4]["final_info"], expected[4]["final_info"], ended)
    return ended


@pytest.mark.parametrize(
    ("env_id", "mode", "sensors"),
    [
        ("SocialObjectNav-v0", "SameStep", ("rgb", "depth", "semantic")),
        ("SocialObjectNav-v0", "NextStep", ("depth", "instance")),
        ("PointNav-v0", "SameStep", ()),
        ("SocialPointNav-v0", "Disabled", ()),
    ],
)
def test_the_same_episodes_play_out_alike(card, env_id, mode, sensors):
    count, rng = 64 if card.is_real else 3, np.random.default_rng(0)
    options = {"autoreset_mode": mode, "sensors": sensors, "proximity_sensors": True}
    cpu, gpu = pair(env_id, count, max_steps=6, **options)
    for found, expected in zip(on_host(gpu.reset(seed=0)), cpu.reset(seed=0), strict=True):
        assert_alike(found, expected)
    endings = 0
    for _ in range(70):  # two refills, with scenes coming and going
        ended = step_both(cpu, gpu, rng.choice(4, count, p=[0.2, 0.5, 0.15, 0.15]))
        endings += ended.sum()
        if mode == "Disabled" and ended.any():
            masked = {"options": {"reset_mask": ended}}
            assert_alike(on_host(gpu.reset(**masked)[0]), cpu.reset(**masked)[0])
    assert endings > 10 * count


def test_scenes_that_rotate_in_reach_the_card(card):
    options = {"split": "train", "sensors": ["depth"], "scene_steps": 8}
    cpu, gpu = pair("SocialPointNav-v0", 2, autoreset_mode="SameStep", **options)
    gpu.reset(seed=0)
    houses, forward = set(), np.ones(2, np.int64)
    for turn in range(100):
        info = gpu.step(np.zeros(2, np.int64))[4]
        if turn % 4 == 0:  # each has just begun, so the CPU can play the same
            episodes = info["episode_index"].copy_to_host()
            houses |= set((episodes // 10_000).tolist())
            assert_alike(on_host(gpu.observations), cpu.reset(options={"episode": episodes})[0])
            step_both(cpu, gpu, forward)
    assert len(houses) > 2


def test_steps_make_no_trip_to_the_host_between_refills(card):
    gpu, actions = pair(autoreset_mode="SameStep")[1], cuda.to_device(np.array([0, 1, 2]))
    gpu.reset(seed=0)
    card.trips = 0
    for _ in range(32):
        gpu.step(actions)
    assert card.trips == 0
    gpu.step(actions)
    assert card.trips > 0


def test_a_saved_state_moves_between_devices(card):
    cpu, gpu = pair(scene_steps=10**6)
    gpu.reset(seed=0)
    for _ in range(3):
        gpu.step(np.array([0, 1, 2]))
    assert_alike(cpu.load_state(gpu.save_state()), on_host(gpu.observations))
    for _ in range(4):
        step_both(cpu, gpu, np.array([1, 0, 1]))
    gpu.reset(seed=1)
    gpu.load_state(cpu.save_state())
    step_both(cpu, gpu, np.array([1, 0, 1]))


def test_wrong_actions_are_refused(card):
    gpu = pair(sensors=())[1]
    with pytest.raises(gym.error.ResetNeeded):
        gpu.step(np.ones(3, np.int64))
    gpu.reset(seed=0)
    with pytest.raises(ValueError, match="action 7 is not accepted"):
        gpu.step(np.array([1, 7, 1]))
    with pytest.raises(ValueError, match=r"3 actions of int64.*float32"):
        gpu.step(cuda.to_device(np.ones(3, np.float32)))
    for _ in range(32):
        gpu.step(cuda.to_device(np.array([1, -2, 1])))
    with pytest.raises(ValueError, match="action -2 is not accepted"):
        gpu.step(np.ones(3, np.int64))


def test_a_batch_too_large_for_the_card_says_what_to_lower(card, monkeypatch):
    small = SimpleNamespace(get_memory_info=lambda: SimpleNamespace(free=2**28))
    monkeypatch.setattr(cuda, "current_context", lambda: small)
    with pytest.raises(MemoryError, match=r"has 0\.2 GiB free; lower num_envs, resolution"):
        gym.make_vec("SocialObjectNav-v0", 1024, device="cuda")
