"""All that a `DDPPO` needs in order to carry on as if it had never stopped.

A checkpoint is tensors and plain values alone, so `torch.load` reads it without running code. It is
taken between rollouts, which is when a callback's `_on_rollout_start` runs.
"""

import contextlib
from collections import deque
from typing import Any

import torch

from socialnav_agents.ddppo.algorithm import DDPPO
from socialnav_agents.ddppo.background import BackgroundUpdates
from socialnav_agents.ddppo.device_feed import as_model_sees
from socialnav_env import OtherScenesError


def capture(model: DDPPO) -> dict[str, Any]:
    """Every worker must call this. The result shares memory with the model, so save it at once."""
    learner = model._background.learner() if model._background else model.policy
    envs: Any = model.env.unwrapped
    own = {
        "envs": torch.frombuffer(bytearray(envs.save_state()), dtype=torch.uint8),
        "is_first": torch.tensor(model._last_episode_starts),
        "state": model._state.cpu(),
        "carried": {name: x.cpu() for name, x in model._carried.items() if x is not None},
        "rng": model._rng.bit_generator.state,
        "torch_rng": torch.get_rng_state(),
    }
    return {
        "policy": model.policy.state_dict(),
        "learner": learner.state_dict(),  # with `overlap`, one update ahead
        "optimiser": learner.optimizer.state_dict(),
        "steps": model.num_timesteps,
        "seconds": model.seconds_trained,
        "updates": model._n_updates,
        "episodes": list(model.ep_info_buffer or ()),
        "workers": model.workers.gather(own),
    }


def restore_progress(model: Any, saved: dict[str, Any]) -> None:
    """Any algorithm's steps, seconds and recent episodes."""
    model.num_timesteps, model.seconds_trained = saved["steps"], saved["seconds"]
    model.ep_info_buffer = deque(saved["episodes"], model._stats_window_size)
    successes = (bool(episode["success"]) for episode in saved["episodes"])
    model.ep_success_buffer = deque(successes, model._stats_window_size)


def restore(model: DDPPO, saved: dict[str, Any]) -> bool:
    """Follow this with `learn(reset_num_timesteps=False)`. Returns whether episodes carry on.

    New ones begin with other scenes, and with another number of workers, who share them out anew.
    """
    workers, learner = model.workers, model.policy
    model.policy.load_state_dict(saved["policy"])
    if model.overlap:
        model._background = BackgroundUpdates(model.policy)
        learner = model._background.learner()
    learner.load_state_dict(saved["learner"])
    learner.optimizer.load_state_dict(saved["optimiser"])
    restore_progress(model, saved)
    model._n_updates = saved["updates"]
    own, observations = saved["workers"][workers.rank % len(saved["workers"])], None
    if len(saved["workers"]) == workers.count:
        with contextlib.suppress(OtherScenesError):
            observations = model.env.unwrapped.load_state(own["envs"].numpy().tobytes())  # type: ignore[attr-defined]
    if observations is None:
        model.reseed(workers.rank, saved["steps"])
        return False

    model._last_obs = as_model_sees(model, observations)
    model._last_episode_starts = own["is_first"].numpy()
    model._state = own["state"].to(model.device)
    model._carried = {name: x.to(model.device) for name, x in own["carried"].items()}
    model._rng.bit_generator.state = own["rng"]
    torch.set_rng_state(own["torch_rng"])
    return True
