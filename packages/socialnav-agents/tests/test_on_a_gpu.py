"""The learner with `device="cuda"`: on a GPU if there is one, or else on a stand-in."""

import numpy as np
import pytest
import torch
from stable_baselines3.common.callbacks import ConvertCallback
from stable_baselines3.common.evaluation import evaluate_policy
from stand_in_gpu import StandIn, as_numpy
from stand_in_graphs import capture_on_the_cpu

from socialnav_agents import DDPPO, BeliefPolicy, ForecastPolicy, GruPolicy, make_vec_env
from socialnav_agents.ddppo import checkpoint
from socialnav_agents.ddppo.device_feed import DeviceFeed
from socialnav_agents.perception.segmenter import RedNetSegmenter

pytestmark = pytest.mark.gpu


def as_tensor(array):
    return torch.as_tensor(as_numpy(array))


@pytest.fixture
def navigator(gpu, monkeypatch):
    """Makes the same model on either device. The stand-in's tensors are the CPU's."""
    if not gpu.is_real:
        monkeypatch.setattr(StandIn, "waits_for_nothing", True)
        monkeypatch.setattr(DeviceFeed, "_tensor", lambda _, array: as_tensor(array))
        monkeypatch.setattr(
            "socialnav_agents.ddppo.algorithm.is_on_device",
            lambda model: model.env.get_attr("device")[0] != "cpu",
        )

    def make(device, **arguments):
        arguments |= {"resolution": 12, "split": "val", "open_scenes": 1, "num_threads": 1}
        venv = make_vec_env("SocialObjectNav-v0", 3, device=device, **arguments)
        options = {"policy_kwargs": {"mixed_precision": False, "tethered": True}, "seed": 0}
        model = DDPPO(
            GruPolicy, venv, n_steps=10, device=device if gpu.is_real else "cpu", **options
        )
        model.policy.heads.actor.bias.data[0] = -1  # stop
        model.policy.heads.critic.bias.data[:] = 1  # so that a missed timeout shows
        return model

    return make


def collect(model):
    return model.collect(model._setup_learn(1, reset_num_timesteps=False)[1])


@pytest.mark.parametrize("max_steps", [3, 12])
def test_a_rollout_is_the_same_as_on_the_cpu(navigator, max_steps):
    models = [navigator(on, max_steps=max_steps, success_distance=5) for on in ("cpu", "cuda")]
    for _ in range(3):
        expected, found = map(collect, models)
        for name in ("actions", "is_first", "rewards", "values", "returns"):
            ours, theirs = getattr(found, name).cpu(), getattr(expected, name)
            torch.testing.assert_close(ours, theirs, atol=0.1, rtol=0)  # a pixel may differ
    lengths = [episode["l"] for episode in models[1].ep_info_buffer]
    assert min(lengths) < max(lengths) == max_steps
    for theirs, ours in zip(*(model.ep_info_buffer for model in models), strict=True):
        assert ours | {"t": 0} == pytest.approx(theirs | {"t": 0}, abs=1e-3)


def test_a_rollout_makes_no_trip_to_the_host_at_each_step(navigator, gpu):
    model = navigator("cuda")
    collect(model)

    def watch(step):
        def watched(*arguments):  # from the first step until the last one is over
            if gpu.is_real:
                torch.cuda.set_sync_debug_mode("error")
            rewards = step(*arguments)
            if gpu.is_real and arguments[1] == model.n_steps - 1:
                torch.cuda.set_sync_debug_mode("default")
            return rewards

        return watched

    gpu.downloads = 0
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(DeviceFeed, "step", watch(DeviceFeed.step))
        try:
            collect(model)
        finally:
            if gpu.is_real:
                torch.cuda.set_sync_debug_mode("default")
    assert gpu.downloads == 0


def test_observations_reach_pytorch_without_a_copy(navigator):
    model = navigator("cuda")
    collect(model)
    for name, tensor in DeviceFeed(model).observations.items():
        array = model.env.unwrapped.envs.observations[name]
        assert tensor.data_ptr() == array.__cuda_array_interface__["data"][0]


def test_a_callback_gets_infos_and_changes_rewards_as_on_the_cpu(navigator):
    def pay(step, _):
        step["rewards"] += [10 * info["distance_to_goal"] for info in step["infos"]]
        return True

    models = [navigator(on, max_steps=4) for on in ("cpu", "cuda")]
    for model in models:
        model.lr_schedule = lambda _: 0
        model.learn(30)  # on the GPU, with no trip to the host
    callbacks = [m._setup_learn(1, ConvertCallback(pay), False)[1] for m in models]
    expected, found = (m.collect(callback) for m, callback in zip(models, callbacks, strict=True))
    assert expected.rewards[..., 0].min() > 1
    torch.testing.assert_close(found.returns.cpu(), expected.returns, atol=0.05, rtol=0)


def test_it_trains_resumes_and_serves_sb3s_tools(navigator):
    model, twin = navigator("cuda", max_steps=4).learn(30), navigator("cuda", max_steps=4)
    checkpoint.restore(twin, checkpoint.capture(model))
    torch.testing.assert_close(*(collect(each).returns for each in (model, twin)))
    assert np.isfinite(evaluate_policy(model, model.env, 3)[0])


def test_a_callback_that_takes_tensors_may_keep_them(navigator):
    kept = []
    callback = ConvertCallback(lambda step, _: kept.append(step["new_obs"]["depth"]) or True)
    callback.takes_tensors = True
    model = navigator("cuda")
    rollout = model.collect(model._setup_learn(1, callback, False)[1])
    torch.testing.assert_close(torch.stack(kept[:-1]).half(), rollout.observations["depth"][1:])


def test_seeding_leaves_cudnn_as_the_user_set_it(navigator, monkeypatch):
    model = navigator("cuda")
    monkeypatch.setattr(model, "device", torch.device("cuda"))
    monkeypatch.setattr(torch.backends.cudnn, "benchmark", True)
    model.set_random_seed(1)
    assert (torch.backends.cudnn.deterministic, torch.backends.cudnn.benchmark) == (False, True)


@pytest.fixture
def real_gpu(gpu):
    if not gpu.is_real:
        pytest.skip("needs a GPU")


@pytest.fixture
def small_learner(gpu, navigator, monkeypatch):
    if not gpu.is_real:
        capture_on_the_cpu(monkeypatch)

    def make(policy, **options):
        arguments = {"resolution": 16, "max_steps": 20, "proximity_sensors": True, "num_threads": 1}
        arguments["people_sensor"] = policy is ForecastPolicy
        venv = make_vec_env("SocialObjectNav-v0", 9, device="cuda", open_scenes=2, **arguments)
        options |= {"mixed_precision": False, "features_extractor_kwargs": {"channels": (8, 8)}}
        sizes = {"n_steps": 12, "n_minibatches": 2, "max_frames": 36}
        device = "auto" if gpu.is_real else "cpu"
        return DDPPO(policy, venv, 1e-4, policy_kwargs=options, seed=0, device=device, **sizes)

    return make


@pytest.mark.parametrize(
    ("policy", "options"),
    [
        (GruPolicy, {"tethered": True}),
        (ForecastPolicy, {}),
        (BeliefPolicy, {"auxiliary": ["cpca4", "gid", "pbl", "risk", "adp"], "task_turns": 2}),
    ],
)
def test_graphs_learn_what_plain_calls_do(small_learner, policy, options):
    def change(step, _):
        step["self"].ent_coef = 0.5 if step["self"].num_timesteps > 400 else 0.01
        return True

    change = ConvertCallback(change)
    change.takes_tensors = True
    plain, graphed = small_learner(policy, **options), small_learner(policy, **options)
    plain.policy.can_be_captured = False
    start = torch.nn.utils.parameters_to_vector(plain.policy.parameters()).detach()
    moves = []
    for model in (plain, graphed):
        model.tether_switch = 0.4
        model.set_random_seed(0)
        model.learn(900, change)
        moves.append(torch.nn.utils.parameters_to_vector(model.policy.parameters()) - start)
    assert (len(plain._acting), len(plain._updating)) == (0, 0)
    assert min(len(graphed._acting), len(graphed._updating)) >= 2
    assert (moves[1] - moves[0]).norm() < 0.02 * moves[0].norm()


def test_a_hook_is_called_at_every_step(small_learner):
    model, calls = small_learner(GruPolicy).learn(300), []
    model.policy.heads.register_forward_hook(lambda *_: calls.append(1))
    for _ in range(3):
        collect(model)
    assert len(calls) >= 3 * model.n_steps


def test_a_gradient_that_is_not_finite_stops_the_run_and_spares_the_weights(small_learner):
    model = small_learner(GruPolicy).learn(300)
    model.vf_coef = 1e38
    with pytest.raises(FloatingPointError):
        model.learn(300)
    assert all(weight.isfinite().all() for weight in model.policy.parameters())


def test_rednet_labels_a_gpus_frames_as_it_does_the_cpus(real_gpu):
    found = []
    for on in ("cpu", "cuda"):
        options = {"resolution": (48, 64), "open_scenes": 2, "num_threads": 1, "device": on}
        venv = make_vec_env("SocialObjectNav-v0", 8, 0, RedNetSegmenter(device=on), **options)
        found.append(venv.reset()["semantic"])
    assert (found[0] == found[1]).mean() > 0.98
