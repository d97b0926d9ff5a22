"""The extractor, the recurrence and the optimiser."""

import functools

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Discrete
from hypothesis import given
from hypothesis import strategies as st
from stable_baselines3 import PPO
from stable_baselines3.common.preprocessing import preprocess_obs

from socialnav_agents import BeliefPolicy, GruPolicy, NavigationExtractor, make_vec_env
from socialnav_agents.auxiliary import TASKS
from socialnav_agents.muon import MuonAdam, orthogonalise
from socialnav_agents.policies.columns import column_features
from socialnav_agents.policies.standardiser import Standardiser
from socialnav_agents.recurrence import Recurrence
from socialnav_env import CATEGORIES, PERSON, Action, ActionSpace


def small_env(env_id="SocialObjectNav-v0", n_envs=2, **arguments):
    return make_vec_env(env_id, n_envs, seed=0, **{"resolution": 16, "open_scenes": 1} | arguments)


@pytest.mark.parametrize("resolution", [8, 30, (36, 50), 64, 256])
def test_category_ids_reach_the_embeddings_intact(resolution):
    venv = small_env(n_envs=1, resolution=resolution)
    extractor = {"features_extractor_class": NavigationExtractor}
    policy = PPO("MultiInputPolicy", venv, n_steps=64, policy_kwargs=extractor).policy
    seen, ids = venv.reset(), [0, 3, 17, 41, PERSON]
    seen["semantic"][:] = 0
    seen["semantic"][0, 1, 1:6, 0] = ids
    policy.predict_values(policy.obs_to_tensor(seen)[0]).backward()
    for part in (policy.features_extractor.images, policy.features_extractor.surroundings):
        assert part.embedding.num_embeddings == 43
        assert part.embedding.weight.grad.any(dim=1).nonzero().flatten().tolist() == ids


@pytest.mark.parametrize("env_id", ["SocialObjectNav-v0", "PointNav-v0"])
@pytest.mark.parametrize(
    "sensors", [(), ["rgb"], ["depth"], ["semantic", "instance"], ["rgb", "depth", "semantic"]]
)
def test_the_extractor_reads_every_sensor_it_is_given(env_id, sensors):
    venv = small_env(env_id, sensors=sensors)
    policy, seen = GruPolicy(venv.observation_space, venv.action_space), venv.reset()

    def features(observations):
        return policy.features_extractor.encode(
            policy.preprocess(policy.obs_to_tensor(observations)[0])
        )[0]

    for name in set(seen) - {"instance"}:
        changed = seen | {name: np.where(seen[name] == 1, 0, 1).astype(seen[name].dtype)}
        assert not torch.equal(features(changed), features(seen)), name


@pytest.mark.parametrize(
    "kind", [GruPolicy, functools.partial(BeliefPolicy, auxiliary=list(TASKS))]
)
@pytest.mark.parametrize("options", [{}, {"use_proximity": True}])
def test_privileged_sensors_change_actions_only_on_request(kind, options):
    torch.manual_seed(0)
    venv = small_env(n_envs=32, proximity_sensors=True)
    policy = kind(venv.observation_space, venv.action_space, features_extractor_kwargs=options)
    policy.heads.actor.weight.data.normal_()
    seen = venv.reset()
    actions, state = policy.predict(seen, deterministic=True)
    for name in ("risk", "social_compass"):
        other_actions, other_state = policy.predict(seen | {name: seen[name] + 9}, None, None, True)
        assert np.array_equal(actions, other_actions) != bool(options)
        assert np.array_equal(state, other_state) != bool(options)


def test_the_default_belief_policy_is_the_thesis_agent():
    venv = small_env(n_envs=1, resolution=256)
    policy = BeliefPolicy(venv.observation_space, venv.action_space)
    layers = policy.features_extractor.images.layers
    convolutions = [each for each in layers.modules() if isinstance(each, torch.nn.Conv2d)]
    stem, *body, last = (each for each in convolutions if each.kernel_size != (1, 1))
    assert stem.weight.shape == (32, 3 + 1 + 4, 7, 7)
    assert [each.out_channels for each in body] == [32] * 4 + [64] * 4 + [128] * 4 + [256] * 4
    assert (
        layers(torch.zeros(1, 8, 256, 256)).shape == (1, last.out_channels, 4, 4) == (1, 128, 4, 4)
    )
    assert {each.num_groups for each in layers.modules() if hasattr(each, "num_groups")} == {16, 1}
    assert list(policy.tasks) == ["cpca4", "cpca32", "gid", "pbl"]
    assert (policy.visual_dim, policy.state_size) == (196, 4 * 2 * 196)
    assert policy.heads.actor.weight.shape == (4, 196)


def test_attention_by_hand():
    torch.manual_seed(0)
    policy = BeliefPolicy(Box(0, 1, (3,)), Discrete(2), hidden_size=9)
    features, is_first = torch.randn(2, 5, 3), torch.zeros(2, 5, dtype=torch.bool)
    fused, _, (beliefs, _) = policy.forward_memory(features, policy.initial_state(5), is_first)
    for step, env in np.ndindex(2, 5):
        each = beliefs[step, :, env]
        weights = (each @ policy.key(features[step, env]) / 3).softmax(dim=0)
        torch.testing.assert_close(fused[step, env], weights @ each)


def test_the_cameras_embedding_ignores_the_pose():
    venv = small_env()
    policy, seen = BeliefPolicy(venv.observation_space, venv.action_space), venv.reset()

    def visuals(changes):
        stored = policy.preprocess(policy.obs_to_tensor(seen | changes)[0])
        return policy.unroll(stored, policy.initial_state(2), torch.ones(1, 2).bool()).visuals

    assert torch.equal(visuals({}), visuals({"gps": seen["gps"] + 1}))
    assert not torch.equal(visuals({}), visuals({"depth": 1 - seen["depth"]}))


def test_both_ways_into_the_extractor_agree():
    venv = small_env()
    policy = GruPolicy(venv.observation_space, venv.action_space)
    seen, extractor = policy.obs_to_tensor(venv.reset())[0], policy.features_extractor
    usual = extractor(preprocess_obs(seen, venv.observation_space))
    stored = policy.preprocess(seen)
    torch.testing.assert_close(extractor.encode(stored)[0], usual)
    assert sum(stored[name].element_size() for name in ("rgb", "depth", "semantic")) == 4


def test_bfloat16_stays_near_float32():
    venv = small_env()
    policy, seen = BeliefPolicy(venv.observation_space, venv.action_space), venv.reset()
    exact = policy.predict(seen)[1][0]
    policy.mixed_precision = True
    assert 0 < np.abs(policy.predict(seen)[1][0] - exact).max() < 0.05


def test_input_statistics_change_only_when_training_ends():
    torch.manual_seed(0)
    standardiser, images = Standardiser(2), torch.rand(500, 8, 8, 2) * torch.tensor([1, 0.5])
    assert torch.equal(standardiser(images), standardiser(images))
    spread, mean = torch.std_mean(standardiser.eval()(images), dim=(0, 1, 2))
    torch.testing.assert_close((mean, spread), (torch.zeros(2), torch.ones(2)), atol=1e-3, rtol=0)


@pytest.mark.parametrize("kind", [GruPolicy, BeliefPolicy])
def test_a_policy_saves_and_loads_by_itself(kind, tmp_path):
    venv = small_env()
    policy = kind(venv.observation_space, venv.action_space, hidden_size=8, tethered=True)
    policy.heads.acting, seen = 1, venv.reset()
    policy.save(tmp_path / "policy")
    loaded = kind.load(tmp_path / "policy")
    np.testing.assert_equal(*(each.predict(seen, deterministic=True) for each in (policy, loaded)))
    assert loaded.heads.acting == 1


def test_the_extractor_refuses_what_it_cannot_read():
    space = small_env().observation_space
    with pytest.raises(ValueError, match="proximity_sensors=True"):
        NavigationExtractor(space, use_proximity=True)
    with pytest.raises(ValueError, match=r"channels=\(\).*rgb"):
        NavigationExtractor(space, channels=())
    with pytest.raises(ValueError, match="expected a SocialNav"):
        NavigationExtractor(space["gps"])


def test_column_features_by_hand():
    depth, ids = torch.ones(1, 8, 32), torch.full((1, 8, 32), CATEGORIES.index("wall"))
    depth[0, 6:], ids[0, 6:] = 0, CATEGORIES.index("floor")
    depth[0, 4:6, 5], ids[0, 4:6, 5] = torch.tensor([0.5, 0.25]), 11
    depth[0, 0, 9], ids[0, 0, 9] = 0, PERSON
    features, _, nearest = column_features(depth, ids, torch.tensor([11]))
    goals, people, _, obstacles = features[0, :128].view(4, 32)
    assert nearest.item() == pytest.approx(0.625)
    assert (goals.nonzero().item(), people.nonzero().item()) == (5, 9)
    assert (obstacles > -0.49).nonzero().item() == 5  # neither the floor nor anything overhead


@given(
    st.integers(0, 10**6), st.integers(1, 3), st.integers(1, 2), st.sampled_from(["gru", "lstm"])
)
def test_recurrences_and_their_gradients_match_torchs(seed, count, layers, cell):
    torch.manual_seed(seed)
    ours = Recurrence(5, 7, count, layers, cell).double()
    inputs = torch.randn(6, 3, 5, dtype=torch.float64, requires_grad=True)
    state = torch.randn(3, ours.state_size, dtype=torch.float64, requires_grad=True)
    is_first, outputs, ends = torch.rand(6, 3) < 0.3, [], []
    for module in range(count):
        weights = {}
        for layer in range(layers):
            from_below = ours.from_below[layer - 1][module].T if layer else None
            weights |= {
                f"weight_ih_l{layer}": from_below
                if layer
                else ours.from_input.chunk(count)[module],
                f"weight_hh_l{layer}": ours.from_state[layer][module].T,
                f"bias_ih_l{layer}": ours.input_biases[layer][module, 0],
                f"bias_hh_l{layer}": ours.state_biases[layer][module, 0],
            }
        theirs = getattr(torch.nn, cell.upper())(5, 7, layers).double()
        held = state.view(3, layers, -1, count, 7)[:, :, :, module].permute(2, 1, 0, 3)
        for step in range(6):
            held = held * ~is_first[step, :, None]
            arguments = inputs[step, None], held[0] if cell == "gru" else tuple(held)
            output, held = torch.func.functional_call(theirs, weights, arguments)
            held = held[None] if cell == "gru" else torch.stack(held)
            outputs.append(output[0])
        ends.append(held.permute(2, 1, 0, 3))
    expected = (
        torch.stack(outputs).view(count, 6, 3, 7).transpose(0, 1),
        torch.stack(ends, 3).flatten(1),
    )
    found = ours(inputs, state, is_first)
    torch.testing.assert_close(found, expected)
    leaves, pulls = [inputs, state, *ours.parameters()], [*map(torch.randn_like, found)]
    torch.testing.assert_close(*(torch.autograd.grad(y, leaves, pulls) for y in (found, expected)))


def test_a_new_policy_stops_only_near_its_goal(hall):
    def chance_of_stop(gap):
        venv = make_vec_env("PointNav-v0", **hall(goal=(gap, 0, 0)))
        policy = GruPolicy(venv.observation_space, venv.action_space)
        seen = policy.obs_to_tensor(venv.reset())[0]
        return policy.step(policy.preprocess(seen), policy.initial_state(1), torch.tensor([True]))[
            0
        ][0, 0, Action.STOP].exp()

    assert chance_of_stop(3) < 1e-4
    assert 0.02 < chance_of_stop(0.1) < 0.1


def test_stop_is_found_by_its_name():
    venv = small_env(sensors=())

    def biases(actions):
        return GruPolicy(venv.observation_space, actions).heads.actor.bias.tolist()

    assert biases(ActionSpace(("left", "stop"), venv.action_space.trained_with)) == [0, -4]
    assert biases(ActionSpace(("left", "right"), venv.action_space.trained_with)) == [0, 0]


def sense_of_arrival(extractor, readings):
    """With the goal filling the view, at each of these values of `depth`."""
    seen = extractor.blank_observation()
    seen["objectgoal"][0, 0], seen["semantic"][:] = 1, extractor.goal_categories[0]
    return [extractor(seen | {"depth": seen["depth"] + x})[0, -1].item() for x in readings]


@pytest.mark.parametrize(("near", "far"), [(0.5, 5), (0.1, 10), (0, 2)])
def test_arrival_is_sensed_at_the_same_distance_in_any_depth_range(near, far):
    venv = small_env(sensors=("depth", "semantic"), min_depth=near, max_depth=far)
    readings = [(metres - near) / (far - near) for metres in (0.9, 1.05, 1.21)]
    for extractor in (
        GruPolicy(venv.observation_space, venv.action_space).features_extractor,
        NavigationExtractor(venv.observation_space, depth_range=(near, far)),
    ):
        assert sense_of_arrival(extractor, readings) == [1, pytest.approx(0.5, abs=0.05), 0]


@pytest.mark.parametrize("depth_range", [(2, 9), (0.1, 0.2)])
def test_a_camera_that_cannot_see_that_distance_still_senses_arrival(depth_range):
    space = small_env(sensors=("depth", "semantic")).observation_space
    extractor = NavigationExtractor(space, depth_range=depth_range)
    assert sense_of_arrival(extractor, [0, 1]) == pytest.approx([1, 0], abs=1e-5)


def test_stored_weights_keep_the_sense_of_arrival_that_they_learned_with():
    space = small_env(sensors=("depth", "semantic")).observation_space
    default, other, loaded = (
        NavigationExtractor(space, depth_range=x) for x in (None, (0, 2), (0, 9))
    )
    first_release = {k: x for k, x in other.state_dict().items() if k != "arrival_ramp"}
    for weights, like in ((other.state_dict(), other), (first_release, default)):
        loaded.load_state_dict(weights)
        assert sense_of_arrival(loaded, [0.12, 0.5]) == sense_of_arrival(like, [0.12, 0.5])


@pytest.mark.parametrize("shape", [(64, 200), (200, 64)])
def test_orthogonalise_approximates_the_polar_factor(shape):
    torch.manual_seed(0)
    matrix = torch.randn(shape)
    left, _, right = torch.linalg.svd(matrix, full_matrices=False)
    found = orthogonalise(matrix)
    assert torch.cosine_similarity(found.flatten(), (left @ right).flatten(), dim=0) > 0.97
    assert 0.6 < torch.linalg.svdvals(found).min() < torch.linalg.svdvals(found).max() < 1.3


def test_the_optimiser_fits_a_linear_map():
    torch.manual_seed(0)
    model, truth = torch.nn.Linear(64, 64), torch.nn.Linear(64, 64).requires_grad_(False)
    optimiser, inputs = MuonAdam(model.parameters(), 5e-3), torch.randn(256, 64)
    for _ in range(200):
        optimiser.zero_grad()
        (model(inputs) - truth(inputs)).square().mean().backward()
        optimiser.step()
    torch.testing.assert_close(model.state_dict(), truth.state_dict(), atol=0.02, rtol=0)
