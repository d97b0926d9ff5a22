"""The `gru` method's policy."""

from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from numpy.typing import NDArray
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.torch_layers import (
    BaseFeaturesExtractor,
    CombinedExtractor,
    FlattenExtractor,
)
from stable_baselines3.common.type_aliases import PyTorchObs, Schedule
from torch import Tensor, nn

from socialnav_agents.policies.extractor import NavigationExtractor
from socialnav_agents.policies.recurrence import EpisodicGru
from socialnav_env import Action

# A new policy that stopped on one step in four would never get far enough to learn anything.
INITIAL_STOP_LOGIT = -4.0


class GruPolicy(BasePolicy):
    """A features extractor, one GRU, and a linear actor and critic.

    The extractor is `NavigationExtractor` for SocialNav's observations, and SB3's usual one for
    any others.
    """

    def __init__(
        self,
        observation_space: spaces.Space,
        action_space: spaces.Discrete,
        lr_schedule: Schedule = lambda _: 0.0,
        hidden_size: int = 128,
        features_extractor_class: type[BaseFeaturesExtractor] | None = None,
        features_extractor_kwargs: dict[str, Any] | None = None,
    ) -> None:
        is_dict = isinstance(observation_space, spaces.Dict)
        is_navigation = {"gps", "compass"} <= set(getattr(observation_space, "spaces", ()))
        usual: type = CombinedExtractor if is_dict else FlattenExtractor
        extractor = features_extractor_class or (NavigationExtractor if is_navigation else usual)
        super().__init__(observation_space, action_space, extractor, features_extractor_kwargs)
        self.hidden_size = hidden_size
        self.features_extractor = self.make_features_extractor()
        width = self.features_extractor.features_dim
        self.gru = EpisodicGru(width, hidden_size)
        # The heads also see the features directly, so reflexes need not pass through the memory.
        self.actor = nn.Linear(width + hidden_size, int(action_space.n))
        self.critic = nn.Linear(width + hidden_size, 1)
        self.init_weights(self.actor, gain=0.01)
        self.init_weights(self.critic, gain=1)
        if is_navigation:
            self.actor.bias.data[Action.STOP] = INITIAL_STOP_LOGIT
        self.optimizer = torch.optim.Adam(self.parameters(), lr_schedule(1), eps=1e-5, fused=True)

    def initial_state(self, envs: int) -> Tensor:
        return torch.zeros(envs, self.hidden_size, device=self.device)

    def forward(
        self, observations: PyTorchObs, state: Tensor, is_first: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Log-probabilities (steps, envs, actions), values (steps, envs) and the last state.

        `is_first` is (steps, envs), and observations have those two axes flattened into one.
        """
        features = self.extract_features(observations, self.features_extractor)
        features = features.unflatten(0, is_first.shape)
        states = self.gru.unroll(features, state, is_first)
        both = torch.cat([features, states], dim=2)
        return self.actor(both).log_softmax(dim=2), self.critic(both).squeeze(2), states[-1]

    @torch.no_grad()
    def step(
        self, observations: PyTorchObs, state: Tensor, is_first: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """`forward` for a single step, without the steps axis."""
        log_probs, values, state = self(observations, state, is_first[None])
        return log_probs[0], values[0], state

    def predict(
        self,
        observation: NDArray | dict[str, NDArray],
        state: tuple[NDArray, ...] | None = None,
        episode_start: NDArray | None = None,
        deterministic: bool = False,
    ) -> tuple[NDArray, tuple[NDArray, ...]]:
        """Actions and the next state, as for sb3-contrib's recurrent policies."""
        self.set_training_mode(False)
        tensors, is_batch = self.obs_to_tensor(observation)
        envs = len(next(iter(tensors.values())) if isinstance(tensors, dict) else tensors)
        memory = self.initial_state(envs) if state is None else torch.as_tensor(state[0])
        is_first = np.broadcast_to(False if episode_start is None else episode_start, envs)
        is_first_tensor = torch.tensor(is_first, dtype=torch.bool, device=self.device)
        log_probs, _, memory = self.step(tensors, memory.to(self.device), is_first_tensor)
        actions = (log_probs.argmax(dim=1) if deterministic else sample(log_probs)).cpu().numpy()
        return actions if is_batch else actions.squeeze(0), (memory.cpu().numpy(),)

    def _predict(self, observation: PyTorchObs, deterministic: bool = False) -> Tensor:
        raise TypeError("a recurrent policy needs its state; call predict()")

    def _get_constructor_parameters(self) -> dict[str, Any]:
        return {
            "observation_space": self.observation_space,
            "action_space": self.action_space,
            "hidden_size": self.hidden_size,
            "features_extractor_class": self.features_extractor_class,
            "features_extractor_kwargs": self.features_extractor_kwargs,
        }


def sample(log_probs: Tensor, chance: Tensor | None = None) -> Tensor:
    """An action for each row, from a number in [0, 1) that is random unless given."""
    chance = torch.rand(len(log_probs), device=log_probs.device) if chance is None else chance
    return (log_probs.exp().cumsum(dim=1)[:, :-1] <= chance[:, None]).sum(dim=1)
