"""Linear actors and critics, and sampling from them."""

import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from socialnav_env import Action

# A new policy that stopped at random would never get far. One that never stopped would never find
# out what stopping pays. So stop starts out likely only where the goal seems to be within reach.
STOP_LOGIT, STOP_LOGIT_AWAY, STOP_LOGIT_ARRIVED = -4.0, -10.0, -2.0
VALUE_SCALE = 3.0  # returns here run to ten or so, which small weights would be slow to reach


class Heads(nn.Module):
    """One actor and critic, or two if tethered. Those before `acting` have retired."""

    def __init__(self, width: int, actions: int, count: int) -> None:
        super().__init__()
        self.count, self.acting = count, 0
        self.actor, self.critic = nn.Linear(width, count * actions), nn.Linear(width, count)
        for layer, gain in ((self.actor, 0.01), (self.critic, 0.1)):
            nn.init.orthogonal_(layer.weight, gain)
            nn.init.zeros_(layer.bias)

    def discourage_stop(self, arrival_input: int | None) -> None:
        stops = slice(Action.STOP, None, self.actor.out_features // self.count)
        self.actor.bias.data[stops] = STOP_LOGIT if arrival_input is None else STOP_LOGIT_AWAY
        if arrival_input is not None:
            self.actor.weight.data[stops, arrival_input] = STOP_LOGIT_ARRIVED - STOP_LOGIT_AWAY

    @torch.no_grad()
    def restart(self) -> None:
        """Let the first head act again, beginning as the one that was acting."""
        for weights in (self.actor.weight, self.actor.bias):
            by_head = weights.unflatten(0, (self.count, -1))
            by_head[0] = by_head[self.acting]
        self.acting = 0

    def forward(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """Log-probabilities (…, heads, actions) and values (…, heads)."""
        logits = self.actor(inputs).unflatten(-1, (self.count, -1))
        return logits.log_softmax(dim=-1), VALUE_SCALE * self.critic(inputs)

    def get_extra_state(self) -> Tensor:
        return torch.tensor(self.acting)

    def set_extra_state(self, state: Tensor) -> None:
        self.acting = int(state)


def choose(log_probs: Tensor, deterministic: bool, chance: Tensor | None = None) -> NDArray:
    """The likeliest actions, or sampled ones, on the host."""
    if log_probs.isnan().any():  # which would read as stop
        raise FloatingPointError("the policy's output is NaN; so are its input or its weights")
    return (log_probs.argmax(dim=1) if deterministic else sample(log_probs, chance)).cpu().numpy()


def sample(log_probs: Tensor, chance: Tensor | None = None) -> Tensor:
    """An action for each row, from a number in [0, 1) that is random unless given."""
    chance = torch.rand(len(log_probs), device=log_probs.device) if chance is None else chance
    return (log_probs.exp().cumsum(dim=1)[:, :-1] <= chance[:, None]).sum(dim=1)
