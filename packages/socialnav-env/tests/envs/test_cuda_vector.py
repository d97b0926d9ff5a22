"""`device="cuda"` against the CPU: on a GPU if there is one, or else on a stand-in."""

import gymnasium as gym
import numpy as np
import pytest
from buildings import HALVES, PANEL, PANEL_UVS, Gltf, episode, room, write_episodes
from gymnasium.wrappers.vector import RecordEpisodeStatistics
from stand_in_gpu import to_gpu

from socialnav_env import OUTCOMES, PERSON, PredictedLabels, evaluate
from socialnav_env.sim.setting_fields import SENSORS

pytestmark = pytest.mark.gpu

# A GPU rounds its sines and roots differently, and casts rays where the CPU rasterises.
TOLERANCE, PIXELS_ALIKE = 1e-3, 0.99
PIXEL_TOLERANCES = {"rgb": 2, "depth": 1e-3, "semantic": 0, "instance": 0}


def pair(env_id="SocialObjectNav-v0", num_envs=3, **arguments):
    # With one thread, no worker process starts.
    usual = {"resolution": (12, 20), "split": "val", "open_scenes": 2, "num_threads": 1}
    arguments = usual | arguments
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
            differs = (np.abs(ours.astype(float) - theirs) > PIXEL_TOLERANCES[name]).any(axis=-1)
            column = differs.shape[-2]  # an upright edge can fall either side of a whole one
            assert differs.sum() <= (1 - PIXELS_ALIKE) * differs.size + column, name
        else:
            tolerance = 0.06 if name == "sge" else TOLERANCE
            np.testing.assert_allclose(ours, theirs, atol=tolerance, err_msg=name)


def step_both(cpu, gpu, actions):
    expected, found = cpu.step(actions), on_host(gpu.step(to_gpu(gpu, actions)))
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
        info = expected[4]["final_info"]  # which also has observations once TorchRL is imported
        names = [name for name in info if name in expected[4] or name not in expected[0]]
        assert_alike(found[4]["final_info"], {name: info[name] for name in names}, ended)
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
def test_the_same_episodes_play_out_alike(gpu, env_id, mode, sensors):
    count, rng = 64 if gpu.is_real else 10, np.random.default_rng(0)
    options = {"autoreset_mode": mode, "sensors": sensors, "proximity_sensors": True}
    cpu, cuda = pair(env_id, count, max_steps=6, **options)
    for found, expected in zip(on_host(cuda.reset(seed=0)), cpu.reset(seed=0), strict=True):
        assert_alike(found, expected)
    endings = 0
    for _ in range(70):  # with scenes coming and going
        ended = step_both(cpu, cuda, rng.choice(4, count, p=[0.2, 0.5, 0.15, 0.15]))
        endings += ended.sum()
        if mode == "Disabled" and ended.any():
            masked = {"options": {"reset_mask": ended}}
            assert_alike(on_host(cuda.reset(**masked)[0]), cpu.reset(**masked)[0])
    assert endings > 10 * count


@pytest.mark.parametrize(
    "arguments",
    [
        {"people_behaviour": "natural", "num_people": 6},
        {"people_behaviour": "natural", "crowd": "social_force", "split": "scenarios"},
        {"people_density": 0.7, "step_duration": 0.5},
        {"split": "crowds"},
    ],
)
def test_people_walk_alike(gpu, arguments):
    """Each step starts from the CPU's state, since a crowd magnifies any rounding."""
    cpu, cuda = pair(num_envs=6, sensors=(), social_metrics=True, scene_steps=10**6, **arguments)
    cpu.reset(seed=0)
    rng, alike = np.random.default_rng(0), []
    for _ in range(25):
        cuda.load_state(cpu.save_state())
        actions = rng.integers(1, 4, 6)
        expected, found = cpu.step(actions)[4], on_host(cuda.step(to_gpu(cuda, actions))[4])
        alike.append(abs(found["people"] - expected["people"]).max(axis=2) < TOLERANCE)
    assert np.mean(alike) > 0.99


def test_following_is_alike(gpu):
    short = {"max_steps": 20, "follow_steps": 1, "follow_max_distance": 50, "sensors": ()}
    cpu, cuda = (gym.make_vec("SocialFollow-v0", 4, device=x, **short) for x in ("cpu", "cuda"))
    cpu.reset(seed=0), cuda.reset(seed=0)
    actions, found = np.tile(np.float32([0.3, 1]), (4, 1)), 0
    for _ in range(20):
        expected, given = cpu.step(actions), on_host(cuda.step(to_gpu(cuda, actions)))
        assert given[1] == pytest.approx(expected[1], abs=TOLERANCE)
        found += expected[4].get("finding_success", np.zeros(1)).sum()
    assert found


@pytest.mark.parametrize(
    "arguments",
    [
        {"noise": "realistic"},
        {"control": "holonomic", "require_stop": True, "robot": "fetch"},
        {"control": "discrete", "noise": "realistic"},
    ],
)
def test_robots_their_sensors_and_noise_are_alike(gpu, maple, arguments):
    """Each step starts from the CPU's state. Rounding can move a beam across an edge."""
    usual = {"scenes": maple["scenes"], "sensors": SENSORS, "autoreset_mode": "SameStep"}
    cpu, cuda = pair("SocialLidarNav-v0", 6, max_steps=7, **usual | arguments)
    cpu.reset(seed=0)
    cpu.action_space.seed(0)
    alike = {}
    for _ in range(20):
        cuda.load_state(cpu.save_state())
        actions = cpu.action_space.sample()
        expected, found = cpu.step(actions), on_host(cuda.step(to_gpu(cuda, actions)))
        ended = expected[2] | expected[3]
        assert (found[2] | found[3]).tolist() == ended.tolist()
        for name, values in expected[0].items():
            errors = abs(found[0][name].astype(float) - values)[~ended]
            alike.setdefault(name, []).extend(errors.flat <= PIXEL_TOLERANCES.get(name, TOLERANCE))
    assert {name for name, flags in alike.items() if not np.mean(flags) > PIXELS_ALIKE} == set()


def test_commands_on_the_gpu_are_clipped_or_refused(gpu):
    cpu, cuda = pair("SocialLidarNav-v0", max_acceleration=100)
    for envs in (cpu, cuda):
        envs.reset(seed=0)
    step_both(cpu, cuda, np.float32([(5, 0), (-5, 0), (0, 9)]))
    with pytest.raises(ValueError, match="3 actions of 2 values of float32"):
        cuda.step(to_gpu(cuda, np.zeros((3, 2))))
    with pytest.raises(ValueError, match="NaN or infinite"):
        [cuda.step(to_gpu(cuda, np.full((3, 2), x, np.float32))) for x in (np.nan, 0, 0, 0)]
    assert np.isfinite(on_host(cuda.step(np.zeros((3, 2)))[4])["position"]).all()


def test_a_given_scenario_plays_out_alike(gpu):
    people = [{"start": (0, 0), "path": [(0, 8)]}, {"start": (2, 0)}]
    options = {"scenario": {"robot": {"start": (0, 4)}, "goal": (0, -4), "people": people}}
    cpu, cuda = pair("SocialPointNav-v0", people_behaviour="natural", max_steps=12)
    assert_alike(
        on_host(cuda.reset(seed=0, options=options))[0], cpu.reset(seed=0, options=options)[0]
    )
    assert sum(step_both(cpu, cuda, np.arange(1, 4)).sum() for _ in range(14)) == 3


@pytest.mark.parametrize("scenes", ["houses", "maple"])
def test_rays_draw_what_the_cpu_rasterises(gpu, maple, scenes):
    options = {"resolution": (60, 76), "sensors": [*PIXEL_TOLERANCES], "look_actions": True}
    options |= {"num_people": 12, "collision_distance": 0, **(maple if scenes == "maple" else {})}
    cpu, cuda = pair(num_envs=16, **options)
    cpu.reset(seed=0)
    rng, unlike, people = np.random.default_rng(0), [], 0
    for _ in range(6):
        expected = cpu.step(rng.integers(1, 6, 16))[0]
        found = on_host(cuda.load_state(cpu.save_state()))
        differences = {k: np.abs(found[k].astype(float) - expected[k]) for k in PIXEL_TOLERANCES}
        unlike.append([(differences[k] > most).mean() for k, most in PIXEL_TOLERANCES.items()])
        people += (found["semantic"] == PERSON).sum()
    assert people > 2000
    assert np.mean(unlike, axis=0).max() < 0.002


@pytest.mark.parametrize(("is_two_sided", "metres"), [(False, 5), (True, 2)])
def test_rays_draw_a_back_face_only_if_it_is_two_sided(gpu, tmp_path, is_two_sided, metres):
    gltf = Gltf(room())
    colour = {"baseColorTexture": {"index": gltf.add_texture(HALVES)}}
    material = gltf.add("materials", pbrMetallicRoughness=colour, doubleSided=is_two_sided)
    values = {"TEXCOORD_0": PANEL_UVS[:, ::-1], "COLOR_0": np.linspace(0.5, 1, 18).reshape(6, 3)}
    attributes = {name: gltf.add_array(each) for name, each in values.items()}
    gltf.add_shape(PANEL[:, ::-1], attributes, material=material)
    scene = gltf.save(tmp_path / "panel.gltf")
    files = {"scenes": scene, "episodes": write_episodes(tmp_path / "e.json", [episode(scene)])}
    camera = {"sensors": ("rgb", "depth"), "resolution": 48, "min_depth": 0, "max_depth": 10}
    cpu, cuda = pair("PointNav-v0", 1, **files, **camera)
    found = on_host(cuda.reset(seed=0)[0])
    assert_alike(found, cpu.reset(seed=0)[0])
    assert 10 * found["depth"][0, 24, 20, 0] == pytest.approx(metres, abs=0.01)
    for turn in (2, 3, 3):
        step_both(cpu, cuda, np.array([turn]))


@pytest.mark.parametrize("threads", [1, 2])
def test_scenes_that_rotate_in_reach_the_gpu(gpu, threads):
    options = {"split": "train", "sensors": ["rgb"], "scene_steps": 8, "num_threads": threads}
    cpu, cuda = pair("SocialPointNav-v0", 2, autoreset_mode="SameStep", **options)
    cuda.reset(seed=0)
    houses, forward = set(), np.ones(2, np.int64)
    for turn in range(100):
        info = cuda.step(np.zeros(2, np.int64))[4]
        if turn % 4 == 0:  # each has just begun, so the CPU can play the same
            episodes = info["episode_index"].copy_to_host()
            houses |= set((episodes // 10_000).tolist())
            assert_alike(on_host(cuda.observations), cpu.reset(options={"episode": episodes})[0])
            step_both(cpu, cuda, forward)
    assert len(houses) > 6
    assert len(cuda.batch.simulator.pool) <= 6
    cuda.close()


def test_a_new_scene_is_played_after_about_two_episodes_an_env(gpu):
    options = {"split": "train", "sensors": (), "scene_steps": 256, "open_scenes": 1}
    cuda = pair(num_envs=256, autoreset_mode="SameStep", **options)[1]
    first = np.asarray(cuda.reset(seed=0)[1]["episode_index"]) // 10_000
    for _ in range(4):
        houses = np.asarray(cuda.step(np.zeros(256, np.int64))[4]["episode_index"]) // 10_000
    assert not set(first) & set(houses)


def test_a_step_is_one_launch_and_no_download(gpu):
    cuda = pair(autoreset_mode="SameStep", split="train")[1]
    actions = to_gpu(cuda, [0, 1, 2])
    cuda.reset(seed=0)
    cuda.step_in_place(actions)
    gpu.downloads = gpu.launches = 0
    for _ in range(100):
        cuda.step_in_place(actions)
    assert (gpu.downloads, gpu.launches) == (0, 100)


def test_what_a_step_returns_is_the_users_to_keep(gpu):
    cuda = pair(autoreset_mode="SameStep", max_steps=2)[1]
    kept = [cuda.reset(seed=0)]
    copies = [on_host(kept[0])]
    for action in (1, 2, 0, 3, 1):
        kept.append(cuda.step(np.full(3, action)))
        copies.append(on_host(kept[-1]))
    np.testing.assert_equal([*map(on_host, kept)], copies)
    assert (copies[1][0]["depth"] != copies[2][0]["depth"]).any()


def test_in_place_only_truncations_get_final_images(gpu):
    cpu, cuda = pair(autoreset_mode="SameStep", max_steps=1)
    cpu.reset(seed=0), cuda.reset(seed=0)
    expected = cpu.step(np.array([2, 2, 2]))[4]["final_obs"][0]["depth"]
    cuda.step_in_place(np.array([2, 2, 2]))
    _, _, terminated, _, info = cuda.step_in_place(np.array([0, 2, 2]))
    assert terminated[0]
    assert_alike({"depth": np.asarray(info["final_obs"]["depth"][0])}, {"depth": expected})


@pytest.mark.parametrize("mode", ["SameStep", "NextStep"])
def test_gymnasium_records_the_same_statistics(gpu, mode):
    both = [*map(RecordEpisodeStatistics, pair(autoreset_mode=mode, sensors=(), max_steps=5))]
    for envs in both:
        envs.reset(seed=0)
        for actions in np.random.default_rng(0).integers(4, size=(30, 3)):
            envs.step(actions)
    assert len(both[0].length_queue) > 10
    assert both[1].length_queue == both[0].length_queue
    np.testing.assert_allclose(both[1].return_queue, both[0].return_queue, atol=TOLERANCE)


def test_arrays_index_as_numpys_do(gpu):
    values = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
    array = to_gpu(pair(sensors=())[1], values)
    for key in (1, (1, 2, 3), np.s_[:, ::-2, 1:], np.s_[..., 0], [1, 0], values > 7):
        np.testing.assert_array_equal(array[key], values[key], strict=True)
    np.testing.assert_array_equal(2 * array + array, 3 * values)
    with pytest.raises(TypeError, match="NumPy cannot write to the GPU"):
        array += 1


def test_a_saved_state_moves_between_devices(gpu):
    cpu, cuda = pair("SocialPointNav-v0")
    cuda.reset(seed=0)
    for _ in range(3):
        cuda.step(np.array([0, 1, 2]))
    assert_alike(cpu.load_state(cuda.save_state()), on_host(cuda.observations))
    for _ in range(4):
        step_both(cpu, cuda, np.array([1, 0, 1]))
    cuda.reset(seed=1)
    cuda.load_state(cpu.save_state())
    for _ in range(4):
        step_both(cpu, cuda, np.array([1, 0, 1]))


def by_depth(rgb, depth, size):
    return (depth[..., 0] * PERSON).round().astype(np.int64)


def test_predicted_labels_are_the_cpus(gpu):
    cpu, cuda = (PredictedLabels(e, by_depth) for e in pair(autoreset_mode="SameStep", max_steps=3))
    expected = cpu.reset(seed=0)[0]
    assert_alike(on_host(cuda.reset(seed=0)[0]), expected)
    np.testing.assert_array_equal(expected["semantic"][..., 0], by_depth(0, expected["depth"], 0))
    for actions in np.random.default_rng(0).integers(4, size=(8, 3)):
        step_both(cpu, cuda, actions)


def test_a_segmenter_that_fails_is_named_and_needs_a_reset(gpu):
    inner, shift = pair()[1], [0]

    def segment(rgb, depth, size):
        return to_gpu(inner, np.full((len(rgb), *size), shift[0], np.uint8))

    segment.takes_gpu_arrays = True
    cuda = PredictedLabels(inner, segment)
    cuda.reset(seed=0)
    shift[0] = 200
    with pytest.raises(ValueError, match="a segmenter must return whole numbers"):
        cuda.step(np.ones(3, np.int64))
    with pytest.raises(gym.error.ResetNeeded):
        cuda.step(np.ones(3, np.int64))
    shift[0] = 7
    assert (cuda.reset()[0]["semantic"] == 7).all()


def test_an_evaluation_draws_on_the_gpu_and_scores_as_on_the_cpu(gpu):
    def agent(observation):
        return 1 if observation["depth"][6, 8:12].min() > 0.1 else 2

    options = {"num_episodes": 6, "sample": "first", "resolution": (12, 20), "max_steps": 20}
    expected = evaluate(agent, num_envs=3, **options).episodes
    assert gpu.launches == 0
    assert evaluate(agent, num_envs=3, device="cuda", num_threads=1, **options).episodes == expected
    assert gpu.launches > 20


def test_an_evaluation_whose_last_episode_is_skipped_draws_nothing_for_it(gpu, tmp_path):
    scene = Gltf(room()).save(tmp_path / "room.gltf")
    lost = episode(scene) | {"goals": [{"position": [90, 0, 90]}]}
    files = {
        "scenes": scene,
        "episodes": write_episodes(tmp_path / "e.json", [episode(scene), lost]),
    }
    options = {"sensors": ["depth"], "resolution": 8, "device": "cuda", "num_threads": 1}
    result = evaluate(lambda _: 0, "PointNav-v0", **files, **options)
    assert (len(result.episodes), result.skipped) == (1, [1])


def test_a_gpu_is_chosen_by_its_number(gpu):
    first = gym.make_vec("PointNav-v0", sensors=(), device="cuda:0")
    assert first.device == "cuda:0"
    if gpu.is_real:
        with pytest.raises(ValueError, match="the last GPU is cuda:"):
            gym.make_vec("PointNav-v0", device="cuda:99")
    else:
        actions = to_gpu(first, [1])
        second = gym.make_vec("PointNav-v0", sensors=(), device="cuda:1", num_threads=1)
        assert (second.device, [each.index for each in gpu.opened]) == ("cuda:1", [0, 1])
        second.reset(seed=0)
        with pytest.raises(ValueError, match="an array on cuda:0 was given to an env on cuda:1"):
            second.step(actions)


def test_wrong_actions_are_refused(gpu):
    cuda = pair(sensors=())[1]
    with pytest.raises(gym.error.ResetNeeded):
        cuda.step(np.ones(3, np.int64))
    cuda.reset(seed=0)
    with pytest.raises(ValueError, match="action 7 is not accepted"):
        cuda.step(np.array([1, 7, 1]))
    with pytest.raises(ValueError, match="action 9 is not accepted"):
        cuda.step(to_gpu(cuda, [1, 0, 9, 0, 1])[::2])
    with pytest.raises(ValueError, match=r"3 actions of int64.*float32"):
        cuda.step(to_gpu(cuda, np.ones(3, np.float32)))
    with pytest.raises(ValueError, match="action -2 is not accepted"):
        [cuda.step(to_gpu(cuda, [1, action, 1])) for action in (-2, 1, 1, 1)]


def test_a_batch_too_large_for_the_gpu_says_what_to_lower(gpu):
    if not gpu.is_real:
        pytest.skip("needs a GPU")
    with pytest.raises(MemoryError, match="GiB free; lower num_envs, resolution"):
        pair(sensors=())[1].batch.simulator.mirror.empty((2**41,), np.uint8)
