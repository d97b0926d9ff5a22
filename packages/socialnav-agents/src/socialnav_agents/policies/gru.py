"""The `gru` method's policy."""

from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from numpy.typing import NDArray
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.preprocessing import preprocess_obs
from stable_baselines3.common.torch_layers import (
    BaseFeaturesExtractor,
    CombinedExtractor,
    FlattenExtractor,
)
from stable_baselines3.common.type_aliases import PyTorchObs, Schedule
from torch import Tensor, nn

from socialnav_agents.policies.extractor import NavigationExtractor, is_navigation
from socialnav_agents.policies.optimiser import MuonAdam
from socialnav_agents.policies.recurrence import EpisodicGru
from socialnav_env import Action

# A new policy that stopped at random would never get far. One that never stopped would never find
# out what stopping pays. So stop starts out likely only where the goal seems to be within reach.
STOP_LOGIT, STOP_LOGIT_AWAY, STOP_LOGIT_ARRIVED = -4.0, -10.0, -2.0
VALUE_SCALE = 3.0  # returns here run to ten or so, which small weights would be slow to reach
POSE, MOTION = 3, 4  # numbers in each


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
        self.navigates = is_navigation(observation_space)
        is_dict = isinstance(observation_space, spaces.Dict)
        usual: type = CombinedExtractor if is_dict else FlattenExtractor
        extractor = features_extractor_class or (NavigationExtractor if self.navigates else usual)
        super().__init__(observation_space, action_space, extractor, features_extractor_kwargs)
        self.hidden_size = hidden_size
        self.features_extractor = self.make_features_extractor()
        reader = self.features_extractor
        # Images are smaller as they came, so only an extractor without convolutions digests.
        self._digests = isinstance(reader, NavigationExtractor) and not reader.images
        features = reader.features_dim
        width = features + MOTION * self.navigates
        self.gru = EpisodicGru(width, hidden_size)
        # The heads also see the features directly, so reflexes need not pass through the memory.
        self.actor = nn.Linear(width + hidden_size, int(action_space.n))
        self.critic = nn.Linear(width + hidden_size, 1)
        self.init_weights(self.actor, gain=0.01)
        self.init_weights(self.critic, gain=0.1)
        if getattr(reader, "senses_arrival", False):
            self.actor.bias.data[Action.STOP] = STOP_LOGIT_AWAY
            self.actor.weight.data[Action.STOP, features - 1] = STOP_LOGIT_ARRIVED - STOP_LOGIT_AWAY
        elif self.navigates:
            self.actor.bias.data[Action.STOP] = STOP_LOGIT
        self.optimizer = MuonAdam(self.parameters(), lr_schedule(1))

    def initial_state(self, envs: int) -> Tensor:
        """The GRU's state and then, in a navigation task, the previous pose."""
        return torch.zeros(envs, self.hidden_size + POSE * self.navigates, device=self.device)

    def remember(self, observations: Any) -> PyTorchObs:
        """Observations in the form that `forward` takes, and so that a rollout stores."""
        extractor: Any = self.features_extractor
        if self._digests:
            digest = extractor.digest(preprocess_obs(observations, self.observation_space))
            return digest | {name: observations[name] for name in ("gps", "compass")}
        return observations

    def forward(
        self, observations: PyTorchObs, state: Tensor, is_first: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Log-probabilities (steps, envs, actions), values (steps, envs) and the last state.

        `is_first` is (steps, envs), and observations, from `remember`, have those two axes in one.
        """
        extractor: Any = self.features_extractor
        if self._digests:
            features = extractor.encode(observations)
        else:
            features = self.extract_features(observations, extractor)
        features = features.unflatten(0, is_first.shape)
        memory, pose = state[:, : self.hidden_size], state[:, self.hidden_size :]
        if self.navigates and isinstance(observations, dict):
            poses = torch.cat([observations["gps"], observations["compass"]], dim=1)
            poses = torch.cat([pose[None], poses.unflatten(0, is_first.shape)])
            features, pose = torch.cat([features, _motion(poses, is_first)], dim=2), poses[-1]
        memories = self.gru.unroll(features, memory, is_first)
        both = torch.cat([features, memories], dim=2)
        values = VALUE_SCALE * self.critic(both).squeeze(2)
        return self.actor(both).log_softmax(dim=2), values, torch.cat([memories[-1], pose], dim=1)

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
        log_probs, _, memory = self.step(
            self.remember(tensors), memory.to(self.device), is_first_tensor
        )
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


def _motion(poses: Tensor, is_first: Tensor) -> Tensor:
    """How far the robot moved, turned left and turned right, and whether it was stuck.

    A GRU could subtract poses itself, but would take millions of steps to learn to.
    """
    change = poses.diff(dim=0)
    moved, turned = change[..., :2].norm(dim=2), change[..., 2].sin()
    is_stuck = moved + turned.abs() < 0.01
    motion = torch.stack(
        [8 * moved, 4 * turned.relu(), 4 * (-turned).relu(), 2.0 * is_stuck], dim=2
    )
    return motion * ~is_first[..., None]


def sample(log_probs: Tensor, chance: Tensor | None = None) -> Tensor:
    """An action for each row, from a number in [0, 1) that is random unless given."""
    chance = torch.rand(len(log_probs), device=log_probs.device) if chance is None else chance
    return (log_probs.exp().cumsum(dim=1)[:, :-1] <= chance[:, None]).sum(dim=1)
