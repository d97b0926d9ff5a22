"""PPO's update of a policy on one rollout."""

import functools
import math
from collections import defaultdict

import torch
from stable_baselines3.common.utils import update_learning_rate
from torch import Tensor
from torch.nn.utils import clip_grad_norm_

from socialnav_agents.ddppo.graphs import Graphs
from socialnav_agents.ddppo.ppo import UpdateSettings, ppo_losses
from socialnav_agents.ddppo.rollout import Rollout
from socialnav_agents.ddppo.tether import tether_losses
from socialnav_agents.ddppo.workers import Workers
from socialnav_agents.losses import Loss, LossInputs, Minibatch
from socialnav_agents.policies.base import SequencePolicy
from socialnav_agents.policies.standardiser import Standardiser

Logs = dict[str, float]


def _moments(values: Tensor, workers: Workers) -> tuple[Tensor, Tensor]:
    """The mean and the variance of each column of (steps, envs, columns), over all workers."""
    wide = values.flatten(0, 1).double()
    count, total, squares = workers.total(torch.stack([wide**n for n in range(3)]).sum(dim=1))
    mean = total / count
    return mean, (squares / count - mean**2).clamp(min=0)


def standardise(advantages: Tensor, workers: Workers) -> Tensor:
    """By each head's mean and spread over every worker's rollout."""
    mean, variance = _moments(advantages, workers)
    return (advantages - mean.float()) / (variance.sqrt().float() + 1e-5)


def _losses(policy: SequencePolicy, inputs: LossInputs, settings: UpdateSettings) -> list[Loss]:
    return [
        *ppo_losses(policy.heads.action_head, inputs.outputs, inputs.batch, settings),
        *tether_losses(policy.heads, inputs, settings),
        *policy.extra_losses(inputs),
    ]


def update(
    policy: SequencePolicy,
    rollout: Rollout,
    settings: UpdateSettings,
    workers: Workers,
    graphs: Graphs | None = None,
) -> Logs:
    """Train the policy, and return the mean of each term. `graphs` lasts between updates."""
    policy.set_training_mode(True)
    graphs = Graphs(policy.device) if graphs is None else graphs
    in_loss = settings._replace(learning_rate=0, seed=0, epochs_before=0)
    graphs.begin_round(policy, in_loss, rollout.is_first.shape)
    update_learning_rate(policy.optimizer, settings.learning_rate)
    if settings.normalize_advantage:
        rollout.advantages = standardise(rollout.advantages, workers)
    statistics = [each.pending for each in policy.modules() if isinstance(each, Standardiser)]
    try:
        history = _train(policy, rollout, settings, workers, graphs)
        for pending in statistics:
            workers.total(pending)
        for name, buffer in policy.named_buffers():
            if name.endswith(("running_mean", "running_var")):  # of a user's BatchNorm
                workers.total(buffer).div_(workers.count)
    except BaseException:
        for pending in statistics:
            pending.zero_()
        raise
    finally:
        policy.set_training_mode(False)
    means = torch.stack([torch.stack(values).mean() for values in history.values()])
    logs = dict(zip(history, (workers.total(means) / workers.count).tolist(), strict=True))
    weights = torch.nn.utils.get_total_norm([*policy.parameters()], torch.inf)
    if not math.isfinite(logs["train/loss"] + weights.item()):
        raise _diverged(settings)
    errors = torch.stack([rollout.returns - rollout.values, rollout.returns], dim=3)[:, :, 0]
    unexplained, variance = _moments(errors, workers)[1].tolist()
    figures = {
        "policy_gradient_loss": logs["train/policy_loss"],  # these two are SB3's names
        "entropy_loss": -logs["train/entropy"],
        "explained_variance": 1 - unexplained / variance if variance else None,
        "n_updates": settings.epochs_before + settings.n_epochs,
        "learning_rate": settings.learning_rate,
        "clip_range": settings.clip_range,
        "clip_range_vf": settings.clip_range_vf,
    }
    return logs | {f"train/{name}": x for name, x in figures.items() if x is not None}


def _gradients(
    policy: SequencePolicy,
    settings: UpdateSettings,
    turn: int,
    share: float,
    generator: torch.Generator,
    batch: Minibatch,
) -> tuple[list[Tensor | None], dict[str, Tensor]]:
    """Each weight's gradient for a `share` of a minibatch, and each loss by name."""
    outputs = policy.unroll(batch.observations, batch.state, batch.is_first)
    inputs = LossInputs(outputs, batch, settings.aux_coef, turn, generator)
    losses = _losses(policy, inputs, settings)
    terms = [loss.weight * loss.value for loss in losses if loss.weight is not None]
    total = functools.reduce(torch.add, terms)
    (total * share).backward()
    gradients = [weight.grad for weight in policy.parameters()]
    policy.zero_grad()
    logs = {loss.name: loss.value.detach() for loss in [*losses, Loss("train/loss", total)]}
    if len(logs) <= len(losses):
        raise ValueError(f"two losses have the same name: {[loss.name for loss in losses]}")
    return gradients, logs


def _add(totals: list[Tensor | None], parts: list[Tensor | None]) -> list[Tensor | None]:
    pairs = zip(totals, parts, strict=True)
    return [b if a is None else a if b is None else a.add_(b) for a, b in pairs]


def _train(
    policy: SequencePolicy,
    rollout: Rollout,
    settings: UpdateSettings,
    workers: Workers,
    graphs: Graphs,
) -> dict[str, list[Tensor]]:
    """Returns each term's values. It stops before a step whose divergence is over the target."""
    generator, weights = graphs.generator.manual_seed(settings.seed), [*policy.parameters()]
    steps, n_envs = rollout.is_first.shape
    history: dict[str, list[Tensor]] = defaultdict(list)
    envs_at_once = max(1, settings.max_frames // steps) if settings.max_frames else n_envs
    norms: list[Tensor] = []
    count = settings.n_minibatches
    for epoch in range(settings.epochs_before, settings.epochs_before + settings.n_epochs):
        order = torch.randperm(n_envs, generator=generator, device=policy.device)
        for turn, envs in enumerate(order.tensor_split(count), epoch * count):
            policy.zero_grad()
            totals: list[Tensor | None] = [None] * len(weights)
            divergence = torch.zeros((), device=policy.device)
            for part in envs.split(envs_at_once):
                case = turn % policy.task_turns, len(part) / len(envs)
                find = functools.partial(_gradients, policy, settings, turn, case[1], generator)
                gradients, logs = graphs.run(case, find, rollout.minibatch(part))
                totals = _add(totals, gradients)
                divergence += logs["train/approx_kl"] * case[1]
                for name, value in logs.items():
                    history[name].append(value)
            target = settings.target_kl
            if target is not None and workers.total(divergence) / workers.count > 1.5 * target:
                return _checked(history, norms, settings)
            for weight, total in zip(weights, totals, strict=True):
                weight.grad = total
            workers.average_gradients(weights)
            norms.append(clip_grad_norm_(weights, settings.max_grad_norm, foreach=True))
            if policy.device.type == "cuda":  # checking now would leave the GPU idle
                for gradient in (weight.grad for weight in weights if weight.grad is not None):
                    gradient.nan_to_num_(0, 0, 0)
            elif not norms[-1].isfinite():
                raise _diverged(settings)
            policy.optimizer.step()
    return _checked(history, norms, settings)


def _checked(history: dict, norms: list[Tensor], settings: UpdateSettings) -> dict:
    if norms and not torch.stack(norms).isfinite().all():
        raise _diverged(settings)
    return history


def _diverged(settings: UpdateSettings) -> FloatingPointError:
    return FloatingPointError(
        f"the loss, its gradient or the weights became NaN or infinite in update "
        f"{settings.epochs_before // settings.n_epochs + 1}; check the rewards and observations, "
        "or lower the learning rate"
    )
