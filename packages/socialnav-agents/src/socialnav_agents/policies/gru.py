"""The `gru` method's policy."""

from typing import Any

from gymnasium import spaces
from stable_baselines3.common.type_aliases import Schedule
from torch import Tensor

from socialnav_agents.policies.stock import RecurrentPolicy
from socialnav_agents.recurrence import Recurrence

DEFAULTS: dict[str, Any] = {"odometry": True, "reflexes": True, "optimizer_class": "muon"}


class GruPolicy(RecurrentPolicy):
    """One GRU, set up to learn quickly: with `odometry`, `reflexes` and Muon by default.

    Args:
        observation_space: The env's.
        action_space: The env's: a `Discrete`, or a 1-D `Box`.
        lr_schedule: The learning rate, given the share of the run that remains.
        hidden_size: The width of the GRU.
        **options: Those of `SequencePolicy`, such as `critic_keys`.
    """

    own_arguments = ("hidden_size",)
    can_be_captured = True

    def __init__(
        self,
        observation_space: spaces.Space,
        action_space: spaces.Space,
        lr_schedule: Schedule = lambda _: 0.0,
        hidden_size: int = 128,
        **options: Any,
    ) -> None:
        super().__init__(observation_space, action_space, **DEFAULTS | options)
        self.hidden_size = hidden_size
        self.gru = Recurrence(self.features_dim, hidden_size)
        self.finish(hidden_size, self.gru.state_size, lr_schedule)

    def forward_memory(
        self, features: Tensor, memory: Tensor, is_first: Tensor
    ) -> tuple[Tensor, Tensor, None]:
        outputs, memory = self.gru(features, memory, is_first)
        return outputs.squeeze(1), memory, None
