"""Users' rewards, sensors, metrics and endings, against what `info` says by other means."""

import copy
import io

import gymnasium as gym
import numpy as np
import pytest
import trimesh
from gymnasium.spaces import Box, Discrete
from gymnasium.utils.env_checker import check_env, data_equivalence

from socialnav_env import PERSON, Ending, Metric, Reward, Sensor, TermError

ENV_ID = "SocialObjectNav-v0"
BLIND = {"sensors": (), "split": "val", "num_scenes": 2, "num_threads": 1}


def nearest(state):
    return state.people_distances.min(axis=1)


TERMS = [
    Reward("crowding", lambda state: nearest(state) < 2, weight=-0.1),
    Sensor("nearest", lambda state: nearest(state)[:, None], Box(0, np.inf, (1,))),
    Metric("closest", nearest, reduce="min"),
    Ending("bumped", lambda state: state.collided),
]


def gaps(info):
    offsets = info["people"] - np.asarray(info["position"])[..., None, :]
    return np.linalg.norm(offsets[..., ::2], axis=-1)


def walks(steps, envs):
    return np.random.default_rng(0).choice(4, (steps, envs), p=[0.02, 0.68, 0.15, 0.15])


def test_a_single_env_has_all_four():
    plain, own = (gym.make(ENV_ID, terms=terms, max_steps=12, **BLIND) for terms in ((), TERMS))
    outcomes = set()
    for episode, actions in enumerate(walks(20, 12)):
        seen, info = own.reset(options={"episode": episode})
        plain.reset(options={"episode": episode})
        assert (seen["nearest"], info["reward_crowding"]) == (pytest.approx([gaps(info).min()]), 0)
        least = np.inf
        for action in actions:
            _, base, *_, expected = plain.step(action)
            seen, reward, terminated, truncated, info = own.step(action)
            least = min(least, gap := gaps(expected).min())
            assert seen["nearest"] == pytest.approx([gap], abs=1e-5)
            assert info["reward_crowding"] == pytest.approx(-0.1 * (gap < 2))
            assert reward == pytest.approx(base + info["reward_crowding"], abs=1e-6)
            if terminated or truncated:
                break
        is_ours = expected["collided"] and expected.get("outcome", "timeout") == "timeout"
        assert info["outcome"] == ("bumped" if is_ours else expected["outcome"])
        assert (info["bumped"], terminated) == (is_ours, info["outcome"] != "timeout")
        assert info["closest"] == pytest.approx(least, abs=1e-5)
        assert info["dts"] == pytest.approx(max(info["distance_to_goal"] - 0.1, 0), abs=1e-5)
        outcomes.add(info["outcome"])
    assert {"bumped", "timeout"} <= outcomes
    check_env(own.unwrapped, skip_render_check=True)


def test_each_reduction(hall):
    names = "min", "max", "mean", "sum", "last"
    terms = [Metric(name, lambda state: state.action, name) for name in names]
    env = gym.make("PointNav-v0", terms=terms, max_steps=4, **hall())
    for _ in range(2):
        env.reset()
        info = [env.step(action) for action in (2, 3, 1, 2)][-1][4]
        assert [info[name] for name in names] == [1, 3, 2, 8, 2]


@pytest.mark.parametrize("mode", ["NextStep", "SameStep", "Disabled"])
def test_a_batch_gives_what_single_envs_do(mode):
    options = {"terms": TERMS, "max_steps": 9, **BLIND}
    envs, singles = gym.make_vec(ENV_ID, 4, autoreset_mode=mode, **options), []
    for index in envs.reset(seed=0)[1]["episode_index"]:
        singles.append(gym.make(ENV_ID, **options))
        singles[-1].reset(options={"episode": index})
    was_done, endings = np.zeros(4, bool), 0
    for actions in walks(40, 4):
        seen, rewards, terminated, truncated, info = envs.step(actions)
        done, last = terminated | truncated, info.get("final_info", info)
        for env, single in enumerate(singles):
            if was_done[env]:
                first = single.reset(options={"episode": info["episode_index"][env]})[0]
                assert (seen["nearest"][env], rewards[env]) == (first["nearest"], 0)
                continue
            own, reward, *_, expected = single.step(actions[env])
            final = info["final_obs"][env] if done[env] and "final_obs" in info else None
            assert (final["nearest"] if final else seen["nearest"][env]) == own["nearest"]
            assert rewards[env] == reward
            for name in ("outcome", "closest", "bumped", "reward_crowding") if done[env] else ():
                assert last[name][env] == expected[name]
        endings += done.sum()
        was_done = done if mode == "NextStep" else was_done
        if mode == "Disabled" and done.any():
            info = envs.reset(options={"reset_mask": done})[1]
        for env in np.flatnonzero(done) if mode != "NextStep" else ():
            singles[env].reset(options={"episode": info["episode_index"][env]})
    assert endings > 12


@pytest.mark.gpu
@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_terms_and_social_metrics_on_a_gpu_are_the_cpus(gpu, mode):
    watched = Metric("watched", lambda state: state.people_visible.sum(axis=1), "sum")
    options = {"terms": [*TERMS, watched], "max_steps": 9, "social_metrics": True, **BLIND}
    cpu, cuda = (
        gym.make_vec(ENV_ID, 8, autoreset_mode=mode, device=device, num_people=6, **options)
        for device in ("cpu", "cuda")
    )
    cpu.reset(seed=0), cuda.reset(seed=0)
    total = 0
    for actions in walks(30, 8):
        expected, found = cpu.step(actions), cuda.step(actions)
        np.testing.assert_allclose(found[0]["nearest"], expected[0]["nearest"], atol=1e-3)
        np.testing.assert_allclose(found[1], expected[1], atol=1e-3)
        if (done := expected[2] | expected[3]).any():
            ours, theirs = (each[4].get("final_info", each[4]) for each in (found, expected))
            assert [cuda.outcomes[n] for n in ours["outcome"][done]] == [*theirs["outcome"][done]]
            for name in cpu.metric_keys:
                np.testing.assert_allclose(
                    ours[name][done], theirs[name][done], 0, 0.01, True, name
                )
            total += theirs["watched"].sum()
    assert total > 10


def test_the_state_is_read_only_and_agrees_with_info():
    kept = {}
    names = "position yaw velocity action steps collided distance_to_goal episode_index"
    names += " people_positions people_velocities people_distances people_present"

    def keep(state):
        kept.update({name: getattr(state, name) for name in names.split()})
        return state.steps

    envs = gym.make_vec(ENV_ID, 6, terms=[Metric("kept", keep)], sensors=(), split="scenarios")
    before = envs.reset(options={"episode": np.arange(6) * 5})[1]
    info = envs.step(np.ones(6, int))[4]
    for name in ("position", "yaw", "collided", "distance_to_goal", "episode_index"):
        np.testing.assert_array_equal(kept[name], info[name])
    for name, key in (("velocity", "position"), ("people_velocities", "people")):
        np.testing.assert_allclose(kept[name], (info[key] - before[key]) / 0.25, atol=1e-3)
    assert (kept["action"].tolist(), kept["steps"].tolist()) == ([1] * 6, [1] * 6)
    assert kept["people_present"].sum(axis=1).tolist() == [1, 1, 1, 2, 1, 8]
    expected = np.where(kept["people_present"], gaps(info), np.inf)
    np.testing.assert_allclose(kept["people_distances"], expected, atol=1e-5)
    assert not any(values.flags.writeable for values in kept.values())
    first = kept["position"]
    envs.step(np.ones(6, int))
    np.testing.assert_array_equal(first, info["position"])


def test_people_visible_agrees_with_the_camera():
    visible = Sensor("visible", lambda state: state.people_visible, Box(0, 1, (6,), bool))
    options = {"sensors": ["instance"], "resolution": 64, "num_people": 6, "split": "val"}
    envs = gym.make_vec(ENV_ID, 100, terms=visible, **options)
    seen = envs.reset(options={"episode": np.arange(100)})[0]
    pixels = (seen["instance"] == 2**20 + np.arange(6)).sum(axis=(1, 2))
    assert seen["visible"].sum() > 20
    assert seen["visible"][pixels > 80].mean() > 0.9
    assert seen["visible"][pixels == 0].mean() < 0.02


def test_with_no_mesh_the_floor_decides_who_is_visible(maple, tmp_path):
    navmesh = maple["scenes"] / "mp3d/maple/maple.objectnav.navmesh"
    (tmp_path / "maple.navmesh").write_bytes(navmesh.read_bytes())
    people = next(navmesh.parent.glob("*people*"), navmesh).read_bytes()
    tall = people.replace(np.float32(0.88).tobytes(), np.float32(1.8).tobytes())
    (tmp_path / "maple.people.navmesh").write_bytes(tall)
    visible = Sensor("visible", lambda state: state.people_visible, Box(0, 1, (8,), bool))
    options = {"sensors": (), "num_people": 8, "hfov": 170, "terms": visible}
    envs = gym.make_vec("SocialPointNav-v0", 64, scenes=tmp_path / "maple.navmesh", **options)
    seen, info = envs.reset(seed=0)
    offsets = (info["people"] - info["position"][:, None]).reshape(-1, 3)
    starts, is_seen = (
        np.repeat(np.add(info["position"], (0, 0.88, 0)), 8, axis=0),
        seen["visible"].ravel(),
    )
    walls = trimesh.load_mesh(navmesh.with_name("maple.glb"))
    walls.apply_transform(trimesh.transformations.rotation_matrix(-np.pi / 2, (1, 0, 0)))
    hits, rays, _ = walls.ray.intersects_location(starts, offsets, multiple_hits=False)
    reach = np.full(len(starts), np.inf)
    reach[rays] = np.linalg.norm(hits - starts[rays], axis=1)
    is_clear = reach > np.linalg.norm(offsets, axis=1) - 0.4
    assert is_seen.sum() > 10
    assert is_clear[is_seen].all()
    assert not is_clear.all()


def fails(state):
    raise KeyError("mine")


@pytest.mark.parametrize(
    ("term", "message"),
    [
        (Reward("x", fails), "the reward 'x' raised KeyError: 'mine'"),
        (Reward("x", lambda state: 1.0), r"reward 'x' returned shape \(\); it must return \(2,\)"),
        (Metric("x", lambda state: state.position), r"metric 'x' returned shape \(2, 3\)"),
        (Metric("x", lambda state: [1, np.nan]), "metric 'x' returned NaN for env 1, in episode 1"),
        (Reward("x", lambda state: [np.inf, 0]), "reward 'x' returned an infinite value for env 0"),
        (Metric("x", lambda state: ["a", "b"]), "metric 'x' returned <U1; it must return numbers"),
        (Ending("x", lambda state: state.yaw), "ending 'x' returned float32"),
        (Ending("x", lambda state: state.yaw.fill(0)), "ending 'x' raised ValueError.*read-only"),
        (Sensor("x", lambda state: state.yaw, Box(0, 1, (1,))), r"must return \(2, 1\)"),
        (Sensor("x", lambda state: state.steps, Discrete(1)), "a value outside 0 to 0"),
    ],
)
def test_a_faulty_term_is_named(term, message):
    envs = gym.make_vec(ENV_ID, 2, terms=[term], **BLIND)
    with pytest.raises(TermError, match=message) as caught:  # noqa: PT012
        envs.reset(options={"episode": [0, 1]})
        envs.step([2, 2])
    assert ("raised" in message) == (caught.value.__cause__ is not None)


def test_a_step_whose_term_raised_can_be_taken_again():
    fuse = [False]
    shaky = Metric("shaky", lambda state: 1 / (not fuse[0]) * state.steps, "sum")
    options = {"terms": [*TERMS, shaky], "autoreset_mode": "SameStep", "max_steps": 5, **BLIND}
    steady, envs = (gym.make_vec(ENV_ID, 3, **options) for _ in range(2))
    steady.reset(seed=0), envs.reset(seed=0)
    for actions in walks(20, 3):
        fuse[0] = True
        with pytest.raises(TermError, match="ZeroDivisionError"):
            envs.step(actions)
        fuse[0] = False
        assert data_equivalence(envs.step(actions), steady.step(actions), exact=True)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: [Metric("spl", nearest)], "'spl' is built in"),
        (lambda: [Reward("slack", nearest)], "'reward_slack' is built in"),
        (lambda: [Ending("timeout", nearest)], "'timeout' is built in"),
        (lambda: [Sensor("rgb", nearest, Box(0, 1))], "'rgb' is built in"),
        (lambda: [Metric("x", nearest), Ending("x", nearest)], "two terms have the key 'x'"),
        (lambda: [Metric("<b>", nearest)], "not accepted as a term's name"),
        (lambda: [Metric("x", nearest, "median")], "give min, max, mean, sum, last"),
        (lambda: [Reward("x", nearest, np.nan)], "give a finite number"),
        (lambda: [Reward("x", 1.0)], "needs a function"),
        (lambda: [Sensor("x", nearest, (1,))], "give a Box or a Discrete"),
        (lambda: [Sensor("x", nearest, Discrete(2, start=1))], "must start at 0"),
        (lambda: [nearest], "is not a term"),
    ],
)
def test_a_bad_declaration_is_refused(make, message):
    with pytest.raises((ValueError, TypeError), match=message):
        gym.make(ENV_ID, terms=make())


def test_every_built_in_key_is_refused_as_a_name():
    options = {"proximity_sensors": True, "action_sensor": True, "social_metrics": True}
    for env_id in (ENV_ID, "SocialPointNav-v0"):
        env = gym.make(env_id, resolution=8, split="val", **options)
        env.reset(options={"episode": 0})
        seen, *_, info = env.step(0)
        taken = [Sensor(name, nearest, Box(0, 1)) for name in seen]
        for term in taken + [Metric(name, nearest) for name in info]:
            with pytest.raises(ValueError, match="is built in"):
                gym.make(ENV_ID, terms=term)


@pytest.mark.parametrize(
    "space",
    [
        Box(-np.inf, 2.5, (2, 3)),
        Box(0, 255, (4,), np.uint8),
        Box(0, 1, (2,), bool),
        Discrete(3),
    ],
)
def test_a_sensors_space_is_rebuilt_from_its_description(space):
    assert Sensor.space_from(Sensor("x", nearest, space).describe()) == space


def test_terms_carry_on_from_a_saved_state_and_in_a_copy():
    options = {"terms": TERMS, "social_metrics": True, "max_steps": 7, **BLIND}
    envs, loaded = (gym.make_vec(ENV_ID, 3, **options) for _ in range(2))
    envs.reset(seed=0)
    for _ in range(3):
        envs.step([2, 3, 2])
    loaded.load_state(envs.save_state())
    copied = copy.deepcopy(envs)
    for actions in walks(10, 3):
        expected = envs.step(actions)
        np.testing.assert_equal([loaded.step(actions), copied.step(actions)], [expected] * 2)


def test_a_metric_that_a_saved_state_lacks_has_no_value_until_the_next_episode():
    options = {"max_steps": 3, "autoreset_mode": "SameStep", **BLIND}
    plain = gym.make_vec(ENV_ID, 1, **options)
    envs = gym.make_vec(ENV_ID, 1, terms=TERMS, social_metrics=True, **options)
    plain.reset(seed=0), plain.step([2])
    envs.load_state(plain.save_state())
    first, second = (i["final_info"] for *_, i in map(envs.step, [[2]] * 5) if "final_info" in i)
    for name in ("closest", "min_distance", "stalled_time"):
        assert np.isnan(first[name][0])
        assert np.isfinite(second[name][0])


def test_a_saved_state_is_read_by_name():
    envs, loaded = (gym.make_vec(ENV_ID, 3, **BLIND) for _ in range(2))
    envs.reset(seed=0), envs.step([1, 2, 3])
    arrays = dict(np.load(io.BytesIO(envs.save_state())))
    for name in ("robots", "people", "queue"):  # in another order, and with a field too many
        old = arrays[name]
        kinds = [("surplus", "f8"), *((each, old.dtype[each]) for each in old.dtype.names[::-1])]
        arrays[name] = np.zeros(old.shape, kinds)
        for each in old.dtype.names:
            arrays[name][each] = old[each]
    np.savez(file := io.BytesIO(), **arrays)
    loaded.load_state(file.getvalue())
    for actions in walks(30, 3):
        np.testing.assert_equal(loaded.step(actions), envs.step(actions))


def test_absent_people_count_for_nothing_whatever_the_storey_gap():
    options = {"split": "scenarios", "sensors": ["semantic"], "resolution": 16, "max_steps": 20}
    near, far = (gym.make(ENV_ID, storey_gap=gap, **options) for gap in (1, 1e6))
    np.testing.assert_equal(*(env.reset(options={"episode": 0}) for env in (near, far)))
    for _ in range(6):
        np.testing.assert_equal(found := near.step(1), far.step(1))
    assert (found[0]["semantic"] == PERSON).any()


def test_a_playlist_plays_each_episode_once_and_then_idles():
    envs = gym.make_vec(ENV_ID, 2, sensors=["depth"], resolution=8, split="val")
    info = envs.reset(options={"playlist": [7, 3, 5], "crowd_seed": 4})[1]
    single = gym.make(ENV_ID, crowd_seed=4, **BLIND | {"num_scenes": None})
    np.testing.assert_equal(info["people"][0], single.reset(options={"episode": 7})[1]["people"])
    steps = [envs.step([0, 0]) for _ in range(5)]
    indices = [step[4]["episode_index"].tolist() for step in steps]
    assert indices == [[7, 3], [5, -1], [5, -1], [-1, -1], [-1, -1]]
    assert [int(step[2].sum()) for step in steps] == [2, 0, 1, 0, 0]
    assert [seen.any() for seen in steps[1][0]["depth"]] == [True, False]
    with pytest.raises(ValueError, match="cannot be saved"):
        envs.save_state()
    assert (envs.reset(seed=0)[1]["episode_index"] >= 0).all()
