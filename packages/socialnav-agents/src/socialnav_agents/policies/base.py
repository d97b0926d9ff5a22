"""What `DDPPO` asks of a policy, and what its policies have in common."""

from abc import abstractmethod
from collections.abc import Callable
from numbers import Integral
from typing import Any, NamedTuple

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
from torch import Tensor

from socialnav_agents.policies.extractor import (
    CAMERAS,
    DigestingExtractor,
    NavigationExtractor,
    is_navigation,
)
from socialnav_agents.policies.heads import Heads, choose
from socialnav_agents.policies.odometry import MOTION, POSE, motion
from socialnav_agents.policies.optimiser import OPTIMISERS


class Outputs(NamedTuple):
    """All but `state` start with (steps, envs)."""

    log_probs: Tensor  # (…, heads, actions)
    values: Tensor  # (…, heads)
    state: Tensor  # (envs, size), after the last step
    visuals: Tensor  # the cameras' embedding
    details: Any  # what else `forward_memory` found


class SequencePolicy(BasePolicy):
    """A features extractor, a memory that subclasses supply, and linear actors and critics.

    Args:
        features_extractor_class: By default `NavigationExtractor` for SocialNav's observations,
            and SB3's default for any others.
        odometry: In a navigation task, add the change in pose to the features.
        reflexes: Let the actor and critic see the features as well as the memory.
        tethered: Add Ye et al.'s second actor and critic, which learn from success alone.
        optimizer_class: A class, "adam" or "muon".
        mixed_precision: Run the extractor in bfloat16; by default, on CUDA.
    """

    own_arguments: tuple[str, ...] = ()  # a subclass's, which `save` keeps
    can_be_captured = False  # as a CUDA graph, so with no wait for the GPU and no changing shape
    task_turns = 1  # minibatches after which `extra_loss` repeats its choice of tasks

    def __init__(
        self,
        observation_space: spaces.Space,
        action_space: spaces.Discrete,
        features_extractor_class: type[BaseFeaturesExtractor] | None = None,
        features_extractor_kwargs: dict[str, Any] | None = None,
        odometry: bool = False,
        reflexes: bool = False,
        tethered: bool = False,
        optimizer_class: Callable[..., torch.optim.Optimizer] | str = "adam",
        optimizer_kwargs: dict[str, Any] | None = None,
        mixed_precision: bool | None = None,
        use_sde: bool = False,
    ) -> None:
        self.navigates = is_navigation(observation_space)
        if use_sde or not isinstance(action_space, spaces.Discrete):
            raise ValueError(f"{type(self).__name__} needs discrete actions, and no use_sde")
        if tethered and not self.navigates:
            raise ValueError("tethered=True needs a SocialNav env, which reports `reward_success`")
        optimiser: Any = OPTIMISERS.get(optimizer_class, optimizer_class)  # type: ignore[arg-type]
        if not callable(optimiser):
            accepted = ", ".join(map(repr, OPTIMISERS))
            raise ValueError(f"optimizer_class={optimiser!r} is not a class, nor one of {accepted}")
        is_dict = isinstance(observation_space, spaces.Dict)
        default: type = CombinedExtractor if is_dict else FlattenExtractor
        BasePolicy.__init__(  # not that of sb3-contrib's policy, which builds its own network
            self,
            observation_space,
            action_space,
            features_extractor_class or (NavigationExtractor if self.navigates else default),
            features_extractor_kwargs,
            optimizer_class=optimiser,
            optimizer_kwargs=optimizer_kwargs,
        )
        self.odometry, self.reflexes = odometry and self.navigates, reflexes
        self.tethered, self.mixed_precision, self.n_actions = (
            tethered,
            mixed_precision,
            int(action_space.n),
        )
        self.features_extractor = extractor = self.make_features_extractor()
        self._digests = type(extractor).forward is DigestingExtractor.forward
        self.features_dim = extractor.features_dim + MOTION * self.odometry
        self.visual_dim: Any = extractor.visual_dim if self._digests else extractor.features_dim
        self.kept_sensors = ["gps", "compass"] if self.odometry else []  # beside the digest

    def finish(self, summary_size: int, memory_size: int, lr_schedule: Schedule) -> None:
        """Add the heads and the optimiser. A subclass calls this once its own layers exist."""
        self.memory_size, self.state_size = memory_size, memory_size + POSE * self.odometry
        width = self.features_dim * self.reflexes + summary_size
        self.heads = Heads(width, self.n_actions, 1 + self.tethered)
        extractor: Any = self.features_extractor
        if self.navigates:
            has_cue = self.reflexes and getattr(extractor, "senses_arrival", False)
            self.heads.discourage_stop(extractor.features_dim - 1 if has_cue else None)
        options = {"lr": lr_schedule(1), **self.optimizer_kwargs}
        self.optimizer = self.optimizer_class(self.parameters(), **options)

    @abstractmethod
    def forward_memory(
        self, features: Tensor, memory: Tensor, is_first: Tensor
    ) -> tuple[Tensor, Tensor, Any]:
        """What the heads see, (steps, envs, width); the last memory; and any details."""

    def check_rollout_length(self, steps: int) -> None:
        """Refuse rollouts that are too short to learn from."""

    def label(self, observations: Any, is_first: Tensor, carried: dict) -> dict[str, Tensor]:
        """Targets to store with a rollout. `carried` lasts from one rollout to the next."""
        return {}

    def extra_loss(
        self, outputs: Outputs, batch: Any, aux_coef: float, turn: int, generator: torch.Generator
    ) -> tuple[Tensor | float, dict[str, Tensor]]:
        """What to add to PPO's loss on the run's `turn`-th minibatch, and figures to log."""
        return 0.0, {}

    def initial_state(self, envs: int) -> Tensor:
        """The memory and then, with `odometry`, the previous pose."""
        return torch.zeros(envs, self.state_size, device=self.device)

    def preprocess(self, observations: Any) -> PyTorchObs:
        """Observations in the form that `unroll` takes, and so that a rollout stores."""
        if not self._digests:
            return observations
        extractor: Any = self.features_extractor
        others = {name: value for name, value in observations.items() if name not in CAMERAS}
        encoded: Any = preprocess_obs(others, self.observation_space)
        # An env that only evaluates may lack the sensors that are kept as targets.
        kept = {name: observations[name] for name in self.kept_sensors if name in observations}
        return kept | extractor.digest(observations | encoded)

    def unroll(self, observations: Any, state: Tensor, is_first: Tensor) -> Outputs:
        """`is_first` is (steps, envs). Observations, from `preprocess`, have those axes in one."""
        features, visuals = (x.unflatten(0, is_first.shape) for x in self._encode(observations))
        memory, pose = state.tensor_split([self.memory_size], dim=1)
        if self.odometry:
            poses = torch.cat([observations["gps"], observations["compass"]], dim=1)
            poses = torch.cat([pose[None], poses.unflatten(0, is_first.shape)])
            features, pose = torch.cat([features, motion(poses, is_first)], dim=2), poses[-1]
        summary, memory, details = self.forward_memory(features, memory, is_first)
        seen = torch.cat([features, summary], dim=2) if self.reflexes else summary
        log_probs, values = self.heads(seen)
        state = torch.cat([memory, pose], dim=1) if self.odometry else memory
        return Outputs(log_probs, values, state, visuals, details)

    def _encode(self, observations: Any) -> tuple[Tensor, Tensor]:
        extractor: Any = self.features_extractor
        kind = self.device.type
        is_short = kind == "cuda" if self.mixed_precision is None else self.mixed_precision
        with torch.autocast(kind, torch.bfloat16, enabled=is_short):
            if self._digests:
                features, visuals = extractor.encode(observations)
            else:
                features = visuals = extractor(preprocess_obs(observations, self.observation_space))
        return features.float(), visuals.float()

    @torch.no_grad()
    def step(
        self, observations: PyTorchObs, state: Tensor, is_first: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """One step's log-probabilities, values and state. Of the heads, the first is acting."""
        outputs, live = self.unroll(observations, state, is_first[None]), self.heads.acting
        return outputs.log_probs[0, :, live:], outputs.values[0, :, live:], outputs.state

    def predict(
        self,
        observation: NDArray | dict[str, NDArray],
        state: tuple[NDArray, ...] | None = None,
        episode_start: NDArray | None = None,
        deterministic: bool = False,
    ) -> tuple[NDArray, tuple[NDArray, ...]]:
        """Actions and the next state, as for sb3-contrib's recurrent policies."""
        if self.training:
            self.set_training_mode(False)
        tensors, is_batch = self.obs_to_tensor(observation)
        envs = len(next(iter(tensors.values())) if isinstance(tensors, dict) else tensors)
        memory = self.initial_state(envs) if state is None else torch.as_tensor(state[0])
        is_first = np.broadcast_to(state is None if episode_start is None else episode_start, envs)
        is_first_tensor = torch.tensor(is_first, dtype=torch.bool, device=self.device)
        log_probs, _, memory = self.step(
            self.preprocess(tensors), memory.to(self.device), is_first_tensor
        )
        actions = choose(log_probs[:, 0], deterministic)
        return actions if is_batch else actions.squeeze(0), (memory.cpu().numpy(),)

    def obs_to_tensor(self, observation: Any) -> tuple[Any, bool]:
        """SB3's, whose checks are skipped for a batch in the space's form."""
        sensors, device = getattr(self.observation_space, "spaces", None), self.device
        if isinstance(sensors, dict) and isinstance(observation, dict):
            found = {k: np.shape(x)[1:] if np.ndim(x) else None for k, x in observation.items()}
            if found == {name: space.shape for name, space in sensors.items()}:
                return {
                    k: torch.as_tensor(np.array(x), device=device) for k, x in observation.items()
                }, True
        return super().obs_to_tensor(observation)

    @property
    def device(self) -> torch.device:
        """SB3's searches the modules for a weight, at every call."""
        heads: Any = self._modules.get("heads")
        return heads.actor.weight.device if heads else super().device

    def _get_constructor_parameters(self) -> dict[str, Any]:
        names = (
            "observation_space action_space features_extractor_class features_extractor_kwargs "
            "odometry reflexes tethered optimizer_class optimizer_kwargs mixed_precision"
        )
        return {name: getattr(self, name) for name in (*names.split(), *self.own_arguments)}


def map_tensors(function: Callable[..., Tensor], observations: Any) -> Any:
    """Apply a function to an observation, or to each part of a dictionary observation."""
    if isinstance(observations, dict):
        return {name: function(value) for name, value in observations.items()}
    return function(observations)


def require_counts(**counts: int) -> None:
    for name, count in counts.items():
        if not isinstance(count, Integral) or count < 1:
            raise ValueError(f"{name}={count!r} is not accepted; give a whole number from 1")
