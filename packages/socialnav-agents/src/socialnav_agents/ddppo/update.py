"""PPO's update of a policy on one rollout."""

import copy
from collections import defaultdict
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

import torch
from stable_baselines3.common.utils import update_learning_rate
from torch import Tensor
from torch.nn.utils import clip_grad_norm_

from socialnav_agents.ddppo.rollout import Minibatch, Rollout
from socialnav_agents.ddppo.workers import Workers
from socialnav_agents.policies.base import SequencePolicy
from socialnav_agents.policies.standardiser import Standardiser

Logs = dict[str, float]


class UpdateSettings(NamedTuple):
    learning_rate: float
    seed: int  # of the minibatches and the auxiliary tasks' windows
    epochs_before: int
    n_minibatches: int
    n_epochs: int
    max_frames: int | None
    clip_range: float
    normalize_advantage: bool
    ent_coef: float
    vf_coef: float
    aux_coef: float
    max_grad_norm: float


def ppo_terms(
    batch: Minibatch, log_probs: Tensor, values: Tensor, clip_range: float
) -> dict[str, Tensor]:
    """The losses and their diagnostics, averaged over heads. `log_probs` covers every action."""
    chosen = log_probs.take_along_dim(batch.actions[..., None, None], dim=3).squeeze(3)
    log_ratio = chosen - batch.log_probs[..., :1]  # every head against the one that acted
    ratio = log_ratio.exp()
    clipped = ratio.clamp(1 - clip_range, 1 + clip_range)
    return {
        "policy_loss": -torch.min(ratio * batch.advantages, clipped * batch.advantages).mean(),
        "value_loss": (values - batch.returns).square().mean(),
        "entropy": -(log_probs.exp() * log_probs).sum(dim=3).mean(),
        "approx_kl": (ratio - 1 - log_ratio).detach()[..., 0].mean(),
        "clip_fraction": (clipped != ratio)[..., 0].float().mean(),
    }


def standardise(advantages: Tensor, workers: Workers) -> Tensor:
    """By each head's mean and spread over every worker's rollout."""
    wide = advantages.flatten(0, 1).double()
    count, total, squares = workers.total(torch.stack([wide**n for n in range(3)]).sum(dim=1))
    mean = total / count
    spread = (squares / count - mean**2).clamp(min=0).sqrt()
    return (advantages - mean.float()) / (spread.float() + 1e-5)


def _loss(
    policy: SequencePolicy,
    batch: Minibatch,
    settings: UpdateSettings,
    turn: int,
    generator: torch.Generator,
) -> tuple[Tensor, dict[str, Tensor]]:
    outputs = policy.unroll(batch.observations, batch.state, batch.is_first)
    live = slice(-batch.returns.shape[2], None)
    terms = ppo_terms(
        batch, outputs.log_probs[:, :, live], outputs.values[:, :, live], settings.clip_range
    )
    extra, logs = policy.extra_loss(outputs, batch, settings.aux_coef, turn, generator)
    loss = terms["policy_loss"] + settings.vf_coef * terms["value_loss"] + extra
    logs |= {f"train/{name}": term for name, term in terms.items()}
    return loss - settings.ent_coef * terms["entropy"], logs


def update(
    policy: SequencePolicy, rollout: Rollout, settings: UpdateSettings, workers: Workers
) -> Logs:
    """Train the policy, and return the mean of each term."""
    policy.set_training_mode(True)
    update_learning_rate(policy.optimizer, settings.learning_rate)
    if settings.normalize_advantage:
        rollout.advantages = standardise(rollout.advantages, workers)
    generator = torch.Generator(policy.device).manual_seed(settings.seed)
    (steps, n_envs), history = rollout.is_first.shape, defaultdict(list)
    envs_at_once = max(1, settings.max_frames // steps) if settings.max_frames else n_envs
    count = min(settings.n_minibatches, n_envs)
    for epoch in range(settings.epochs_before, settings.epochs_before + settings.n_epochs):
        order = torch.randperm(n_envs, generator=generator, device=policy.device)
        for turn, envs in enumerate(order.tensor_split(count), epoch * count):
            policy.optimizer.zero_grad()
            for part in envs.split(envs_at_once):
                loss, logs = _loss(policy, rollout.minibatch(part), settings, turn, generator)
                (loss * (len(part) / len(envs))).backward()
                for name, value in logs.items():
                    history[name].append(value.detach())
            workers.average_gradients(policy.parameters())
            clip_grad_norm_(policy.parameters(), settings.max_grad_norm, foreach=True)
            policy.optimizer.step()
    for module in policy.modules():
        if isinstance(module, Standardiser):
            workers.total(module.pending)
    policy.set_training_mode(False)
    means = torch.stack([torch.stack(values).mean() for values in history.values()])
    logged = dict(zip(history, (workers.total(means) / workers.count).tolist(), strict=True))
    return logged | {"train/learning_rate": settings.learning_rate}


class BackgroundUpdates:
    """Trains a copy of the policy on another thread, while the policy collects the next rollout.

    The policy changes only in `finish`, so callbacks never see it half updated, and a seed still
    fixes the run.
    """

    def __init__(self, policy: SequencePolicy) -> None:
        self._policy, self._copy = policy, copy.deepcopy(policy)
        self._thread = ThreadPoolExecutor(1, "socialnav-update")
        self._running: Future[Logs] | None = None

    def start(self, rollout: Rollout, settings: UpdateSettings, workers: Workers) -> None:
        self._running = self._thread.submit(update, self._copy, rollout, settings, workers)

    def learner(self) -> SequencePolicy:
        """The copy, once it is still."""
        if self._running:
            self._running.result()
        return self._copy

    def finish(self) -> Logs:
        """Wait for the running update, if any, and hand its result to the policy."""
        logs, self._running = self._running.result() if self._running else {}, None
        self._copy.heads.acting = self._policy.heads.acting
        self._policy.load_state_dict(self._copy.state_dict())
        self._policy.optimizer.load_state_dict(copy.deepcopy(self._copy.optimizer.state_dict()))
        return logs
