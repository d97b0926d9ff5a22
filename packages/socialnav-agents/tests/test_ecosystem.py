"""Every wrapper of Gymnasium and SB3 that applies, through an episode's end; and TorchRL."""

import warnings

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import wrappers
from stable_baselines3 import PPO
from stable_baselines3.common import vec_env
from stable_baselines3.common.monitor import Monitor

from socialnav_agents import DDPPO, NavigationExtractor, make_vec_env

ENV_ID, STEPS = "SocialObjectNav-v0", 4
SMALL = {"resolution": 8, "max_steps": STEPS, "num_scenes": 1, "people_speed": 0}
# They need continuous actions, Atari or JAX.
DO_NOT_APPLY = {"vector", "AtariPreprocessing", "ClipAction", "DiscretizeAction", "RescaleAction"}
DO_NOT_APPLY |= {"JaxToNumpy", "JaxToTorch"}
SHOWN = {"AddRenderObservation", "AddWhiteNoise", "ObstructView", "RenderCollection"}
SHOWN |= {"HumanRendering", "RecordVideo", "VecVideoRecorder"}


def same(value):
    return value


def arguments_of(name, folder):
    """The key that a wrapper of arrays is given, if it is one, and its arguments."""
    return {
        "ArrayConversion": (None, np, torch),
        "AddWhiteNoise": (None, 0.1),
        "ClipReward": (None, -1, 1),
        "DelayObservation": (None, 1),
        "DiscretizeObservation": ("compass", 5),
        "DtypeObservation": ("depth", np.float64),
        "FilterObservation": (None, ["gps", "depth"]),
        "FrameStackObservation": (None, 2),
        "GrayscaleObservation": ("rgb",),
        "MaxAndSkipObservation": ("rgb", 2),
        "NormalizeObservation": ("gps",),
        "ObstructView": (None, 0.1, 8),
        "RecordVideo": (None, str(folder)),
        "RepeatAction": (None, 2),
        "RescaleObservation": ("depth", np.float32(-1), np.float32(1)),
        "ReshapeObservation": ("depth", (64,)),
        "ResizeObservation": ("rgb", (4, 4)),
        "StickyAction": (None, 0.5),
        "TimeLimit": (None, STEPS),
        "TransformAction": (None, same, None),
        "TransformObservation": (None, same, None),
        "TransformReward": (None, same),
        "VecExtractDictObs": (None, "depth"),
        "VecFrameStack": ("depth", 2),
        "VecNormalize": (None, True, True, True, 10, 10, 0.99, 1e-8, ["gps", "sge", "rgb"]),
        "VecVideoRecorder": (None, str(folder), lambda step: step == 0, STEPS),
    }.get(name, (None,))


def wrap(module, name, env, folder):
    key, *arguments = arguments_of(name, folder)
    if key and module is wrappers:
        env = module.TransformObservation(env, lambda seen: seen[key], env.observation_space[key])
    elif key and module is wrappers.vector:
        space = env.single_observation_space[key]
        env = module.VectorizeTransformObservation(
            env, wrappers.TransformObservation, func=lambda seen: seen[key], observation_space=space
        )
    elif key:
        env = vec_env.VecExtractDictObs(env, key)
    if name.startswith("Vectorize"):
        inner = name.removeprefix("Vectorize")
        spaces = {"TransformAction": "action_space", "TransformObservation": "observation_space"}
        options = {"func": same} | ({spaces[inner]: None} if inner in spaces else {})
        return getattr(module, name)(env, getattr(wrappers, inner), **options)
    if name == "TimeAwareObservation":
        env = wrappers.TimeLimit(env, STEPS)
    return getattr(module, name)(env, *arguments)


def last_outcome(env, action):
    env.reset(seed=0)
    for _ in range(STEPS):
        *_, truncated, info = env.step(action)
        if np.all(np.asarray(truncated)):
            break
    info = info[0] if isinstance(info, list) else info
    outcome = info.get("final_info", info)["outcome"]
    return outcome if isinstance(outcome, str) else outcome[0]


def play_single(name, folder, **options):
    env = gym.make(ENV_ID, **SMALL, **options)
    with Monitor(env) if name == "Monitor" else wrap(wrappers, name, env, folder) as env:
        return last_outcome(
            env, torch.tensor(2) if name in ("NumpyToTorch", "ArrayConversion") else 2
        )


def play_vector(name, folder, mode, **options):
    envs = gym.make_vec(ENV_ID, 2, autoreset_mode=mode, **SMALL, **options)
    try:
        envs = wrap(wrappers.vector, name, envs, folder)
    except (AssertionError, ValueError) as error:
        if mode == "NextStep" or "autoreset" not in str(error).lower().replace("_", ""):
            raise
        return "other mode"
    actions = np.full(2, 2)
    outcome = last_outcome(
        envs, torch.tensor(actions) if name in ("NumpyToTorch", "ArrayConversion") else actions
    )
    envs.close()
    return outcome


def play_sb3(name, folder, **options):
    venv = wrap(vec_env, name, make_vec_env(ENV_ID, 2, **SMALL, **options), folder)
    venv.reset()
    infos = [venv.step(np.full(2, 2))[3][0] for _ in range(STEPS)]
    assert [info["TimeLimit.truncated"] for info in infos] == [False] * (STEPS - 1) + [True]
    assert infos[-1]["episode"]["l"] == STEPS
    venv.close()
    return infos[-1]["outcome"]


def test_every_wrapper_passes_an_episodes_end(tmp_path, monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    sb3 = [name for name in vec_env.__all__ if name not in ("VecEnvWrapper", "VecEnv")]
    sb3 = [name for name in sb3 if name.startswith("Vec")]
    cases = [(play_single, name) for name in [*wrappers.__all__, "Monitor"]]
    for mode in ("NextStep", "SameStep", "Disabled"):
        cases += [(play_vector, name, mode) for name in wrappers.vector.__all__]
    cases += [(play_sb3, name) for name in sb3]
    outcomes = {}
    for number, (play, name, *mode) in enumerate(cases):
        if name in DO_NOT_APPLY:
            continue
        options = {"render_mode": "rgb_array"} if name in SHOWN else {}
        try:
            with warnings.catch_warnings(action="ignore"):
                outcome = play(name, tmp_path / str(number), *mode, **options)
        except Exception as error:
            outcome = repr(error)
        outcomes[play.__name__, name, *mode] = outcome
    # Gymnasium itself refuses some wrappers in some autoreset modes, for any env.
    unfit = {case for case, outcome in outcomes.items() if outcome == "other mode"}
    assert all("Observation" in name or "Reward" in name for _, name, _ in unfit)
    assert {case: x for case, x in outcomes.items() if x != "timeout" and case not in unfit} == {}
    assert len(outcomes) - len(unfit) > 90


def test_final_observations_become_tensors():
    envs = gym.make_vec(ENV_ID, 2, autoreset_mode="SameStep", **SMALL)
    envs = wrappers.vector.NumpyToTorch(envs)
    first = envs.reset(seed=0)[0]
    finals = envs.step(torch.tensor([0, 2]))[4]["final_obs"]
    assert torch.equal(finals[0]["depth"], first["depth"][0])
    assert finals[1] is None


@pytest.mark.parametrize("env_id", ["ObjectNav-v0", "PointNav-v0"])
@pytest.mark.parametrize("kind", [PPO, DDPPO])
def test_stacking_frames_is_refused_in_words(env_id, kind):
    def train():
        venv = vec_env.VecFrameStack(make_vec_env(env_id, 2, **SMALL), 2)
        options = {"features_extractor_class": NavigationExtractor}
        kind("MultiInputPolicy" if kind is PPO else "GruPolicy", venv, policy_kwargs=options)

    with pytest.raises((TypeError, ValueError), match=r"stacking frames.* not supported"):
        train()


def test_the_vec_env_gives_each_envs_own_spaces():
    venv, env = make_vec_env(ENV_ID, 2, seed=np.int64(1), **SMALL), gym.make(ENV_ID, **SMALL)
    assert venv.get_attr("action_space") == [gym.spaces.Discrete(4)] * 2
    assert venv.get_attr("observation_space", 1) == [env.observation_space]


@pytest.mark.parametrize("mode", ["Disabled", "SameStep"])
def test_torchrl_sees_each_episodes_last_observation(mode):
    from torchrl.envs import GymWrapper

    envs = gym.make_vec(ENV_ID, 2, autoreset_mode=mode, proximity_sensors=True, **SMALL)
    env = GymWrapper(envs, categorical_action_encoding=True)
    steps = env.rollout(
        2 * STEPS, lambda td: td.set("action", torch.full((2,), 2)), break_when_any_done=False
    )
    turned = (np.arange(2 * STEPS) % STEPS + 1) * np.pi / 6
    assert steps["next", "compass"][0, :, 0].numpy() == pytest.approx(turned, abs=1e-5)
    assert steps["next", "truncated"][0, :, 0].tolist() == [False, False, False, True] * 2
    risks = steps["next", "risk"][..., 0].numpy()

    envs = gym.make_vec(ENV_ID, 2, autoreset_mode="SameStep", proximity_sensors=True, **SMALL)
    envs.reset(seed=0)
    info = [envs.step(np.full(2, 2))[4] for _ in range(STEPS)][-1]
    assert info["final_info"]["risk"].dtype == risks.dtype  # importing TorchRL leaves it alone
