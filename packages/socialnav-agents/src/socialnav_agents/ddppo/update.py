"""PPO's update of a policy on one rollout."""

import copy
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

import torch
from stable_baselines3.common.utils import update_learning_rate
from torch import Tensor
from torch.nn.utils import clip_grad_norm_

from socialnav_agents.ddppo.rollout import Minibatch, Rollout
from socialnav_agents.policies.gru import GruPolicy

Logs = dict[str, float]


class UpdateSettings(NamedTuple):
    learning_rate: float
    n_minibatches: int
    n_epochs: int
    clip_range: float
    ent_coef: float
    vf_coef: float
    max_grad_norm: float
    seed: int  # of the minibatches' order


def ppo_terms(
    batch: Minibatch, log_probs: Tensor, values: Tensor, clip_range: float
) -> dict[str, Tensor]:
    """The losses and their diagnostics by name. `log_probs` covers every action."""
    log_ratio = log_probs.gather(2, batch.actions[..., None]).squeeze(2) - batch.log_probs
    ratio = log_ratio.exp()
    clipped = ratio.clamp(1 - clip_range, 1 + clip_range)
    return {
        "policy_loss": -torch.min(ratio * batch.advantages, clipped * batch.advantages).mean(),
        "value_loss": (values - batch.returns).square().mean(),
        "entropy": -(log_probs.exp() * log_probs).sum(dim=2).mean(),
        "approx_kl": (ratio - 1 - log_ratio).detach().mean(),
        "clip_fraction": (clipped != ratio).float().mean(),
    }


def update(policy: GruPolicy, rollout: Rollout, settings: UpdateSettings) -> Logs:
    """Train the policy, and return the mean of each term."""
    policy.set_training_mode(True)
    update_learning_rate(policy.optimizer, settings.learning_rate)
    generator, history = torch.Generator().manual_seed(settings.seed), []
    for _ in range(settings.n_epochs):
        for batch in rollout.minibatches(settings.n_minibatches, generator):
            log_probs, values, _ = policy(batch.observations, batch.state, batch.is_first)
            terms = ppo_terms(batch, log_probs, values, settings.clip_range)
            loss = terms["policy_loss"] + settings.vf_coef * terms["value_loss"]
            policy.optimizer.zero_grad()
            (loss - settings.ent_coef * terms["entropy"]).backward()
            clip_grad_norm_(policy.parameters(), settings.max_grad_norm, foreach=True)
            policy.optimizer.step()
            history.append(torch.stack(list(terms.values())).detach())
    means = torch.stack(history).mean(dim=0).tolist()
    return dict(zip(terms, means, strict=True)) | {"learning_rate": settings.learning_rate}


class BackgroundUpdates:
    """Trains a copy of the policy on another thread, while the policy collects the next rollout.

    The policy changes only in `finish`, so callbacks never see it half updated, and a seed still
    fixes the run.
    """

    def __init__(self, policy: GruPolicy) -> None:
        self._policy, self._copy = policy, copy.deepcopy(policy)
        self._thread = ThreadPoolExecutor(1, "socialnav-update")
        self._running: Future[Logs] | None = None

    def start(self, rollout: Rollout, settings: UpdateSettings) -> None:
        self._running = self._thread.submit(update, self._copy, rollout, settings)

    def finish(self) -> Logs:
        """Wait for the running update, if any, and hand its result to the policy."""
        if self._running is None:
            return {}
        logs, self._running = self._running.result(), None
        self._policy.load_state_dict(self._copy.state_dict())
        self._policy.optimizer.load_state_dict(copy.deepcopy(self._copy.optimizer.state_dict()))
        return logs
