"""PPO's objective."""

import torch
from torch import Tensor

from socialnav_agents.ddppo.rollout import Minibatch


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
