"""PPO's settings and losses."""

from typing import NamedTuple

import torch

from socialnav_agents.losses import Loss, Minibatch, Outputs
from socialnav_agents.policies.action_heads import ActionHead


class UpdateSettings(NamedTuple):
    learning_rate: float
    seed: int  # of the minibatches and the auxiliary tasks' windows
    epochs_before: int
    clip_range: float
    clip_range_vf: float | None
    target_kl: float | None
    n_minibatches: int
    n_epochs: int
    max_frames: int | None
    normalize_advantage: bool
    ent_coef: float
    vf_coef: float
    aux_coef: float
    max_grad_norm: float


def ppo_losses(
    action_head: ActionHead,
    outputs: Outputs,
    batch: Minibatch,
    settings: UpdateSettings,
    column: int = 0,
    prefix: str = "train",
) -> list[Loss]:
    """The clipped objective, the value loss, the entropy bonus and two diagnostics.

    They are those of the head in this `column` of the batch. All columns share the weights equally.
    """
    columns = batch.returns.shape[2]
    head = column - columns  # the batch has no columns for the first heads, once they retire
    parameters, values = outputs.action_parameters[:, :, head], outputs.values[:, :, head]
    log_ratio = action_head.log_prob(parameters, batch.actions) - batch.log_probs[..., 0]
    ratio, advantages = log_ratio.exp(), batch.advantages[..., column]
    clipped = ratio.clamp(1 - settings.clip_range, 1 + settings.clip_range)
    if (limit := settings.clip_range_vf) is not None:
        old_values = batch.values[..., column]
        values = old_values + (values - old_values).clamp(-limit, limit)
    policy_loss = -torch.min(ratio * advantages, clipped * advantages).mean()
    value_loss = (values - batch.returns[..., column]).square().mean()
    entropy = action_head.entropy(parameters).mean()
    return [
        Loss(f"{prefix}/policy_loss", policy_loss, 1 / columns),
        Loss(f"{prefix}/value_loss", value_loss, settings.vf_coef / columns),
        Loss(f"{prefix}/entropy", entropy, -settings.ent_coef / columns),
        Loss(f"{prefix}/approx_kl", (ratio - 1 - log_ratio).detach().mean()),
        Loss(f"{prefix}/clip_fraction", (clipped != ratio).float().mean()),
    ]
