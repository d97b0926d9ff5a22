"""The extractor, the recurrence and the optimiser."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from stable_baselines3 import PPO

from socialnav_agents import GruPolicy, NavigationExtractor, make_vec_env
from socialnav_agents.policies.gru import sample
from socialnav_agents.policies.optimiser import MuonAdam, orthogonalise
from socialnav_agents.policies.recurrence import EpisodicGru
from socialnav_agents.policies.scan import scan
from socialnav_env import CATEGORIES, PERSON, Action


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
        return policy.extract_features(
            policy.obs_to_tensor(observations)[0], policy.features_extractor
        )

    for name in set(seen) - {"instance"}:
        changed = seen | {name: np.where(seen[name] == 1, 0, 1).astype(seen[name].dtype)}
        assert not torch.equal(features(changed), features(seen)), name


@pytest.mark.parametrize("use_proximity", [False, True])
def test_privileged_sensors_are_read_only_on_request(use_proximity):
    venv = small_env(proximity_sensors=True)
    options = {"use_proximity": use_proximity}
    policy = GruPolicy(venv.observation_space, venv.action_space, features_extractor_kwargs=options)
    seen = venv.reset()
    for name in ("risk", "social_compass"):
        states = [policy.predict(each)[1] for each in (seen, seen | {name: seen[name] + 0.5})]
        assert np.array_equal(*states) != use_proximity


def test_the_extractor_refuses_what_it_cannot_read():
    space = small_env().observation_space
    with pytest.raises(ValueError, match="proximity_sensors=True"):
        NavigationExtractor(space, use_proximity=True)
    with pytest.raises(ValueError, match=r"channels=\(\).*rgb"):
        NavigationExtractor(space, channels=())
    with pytest.raises(ValueError, match="expected a SocialNav"):
        NavigationExtractor(space["gps"])


def test_the_scan_by_hand():
    depth, ids = torch.ones(1, 8, 32), torch.full((1, 8, 32), CATEGORIES.index("wall"))
    depth[0, 6:], ids[0, 6:] = 0, CATEGORIES.index("floor")
    depth[0, 4:6, 5], ids[0, 4:6, 5] = torch.tensor([0.5, 0.25]), 11
    depth[0, 0, 9], ids[0, 0, 9] = 0, PERSON
    features, _, nearest = scan(depth, ids, torch.tensor([11]))
    goals, people, _, obstacles = features[0, :128].view(4, 32)
    assert nearest.item() == pytest.approx(0.625)
    assert (goals.nonzero().item(), people.nonzero().item()) == (5, 9)
    assert (obstacles > -0.49).nonzero().item() == 5  # neither the floor nor anything overhead


@given(st.integers(0, 10**6))
def test_the_gru_matches_torchs_cell_step_by_step(seed):
    torch.manual_seed(seed)
    gru, inputs, state = EpisodicGru(5, 7), torch.randn(6, 3, 5), torch.randn(3, 7)
    is_first = torch.rand(6, 3) < 0.3
    found = gru.unroll(inputs, state, is_first)
    for step in range(6):
        state = torch.nn.GRUCell.forward(
            gru, inputs[step], state.masked_fill(is_first[step, :, None], 0)
        )
        torch.testing.assert_close(found[step], state)


def test_sampling_follows_the_probabilities():
    log_probs = torch.tensor([0.1, 0.0, 0.6, 0.3]).log().expand(1000, -1)
    assert sample(log_probs, (torch.arange(1000) + 0.5) / 1000).bincount().tolist() == [
        100,
        0,
        600,
        300,
    ]


def test_a_new_policy_stops_only_near_its_goal(hall):
    def chance_of_stop(gap):
        venv = make_vec_env("PointNav-v0", **hall(goal=(gap, 0, 0)))
        policy = GruPolicy(venv.observation_space, venv.action_space)
        seen = policy.obs_to_tensor(venv.reset())[0]
        return policy.step(policy.remember(seen), policy.initial_state(1), torch.tensor([True]))[0][
            0, Action.STOP
        ].exp()

    assert chance_of_stop(3) < 1e-4
    assert 0.02 < chance_of_stop(0.1) < 0.1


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
