"""What `DDPPO` asks of a policy, and what its policies have in common."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from numbers import Integral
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
from torch import Tensor

from socialnav_agents.losses import Loss, LossInputs, Outputs
from socialnav_agents.policies.action_heads import make_action_head
from socialnav_agents.policies.extractor import (
    CAMERAS,
    DigestingExtractor,
    NavigationExtractor,
    is_navigation,
)
from socialnav_agents.policies.heads import Heads
from socialnav_agents.policies.observation_groups import CRITIC_INPUTS, ObservationGroups
from socialnav_agents.policies.odometry import MOTION, POSE, motion
from socialnav_agents.policies.optimiser import OPTIMISERS
from socialnav_agents.threads import threads_for


class SequencePolicy(BasePolicy):
    """A features extractor, a memory that subclasses supply, and linear actors and critics.

    Args:
        observation_space: The env's.
        action_space: The env's: a `Discrete`, or a 1-D `Box`.
        features_extractor_class: By default `NavigationExtractor` for SocialNav's observations,
            and SB3's default for any others.
        features_extractor_kwargs: Its arguments.
        odometry: In a navigation task, add the change in pose to the features.
        reflexes: Let the actor and critic see the features as well as the memory.
        tethered: Add Ye et al.'s second actor and critic, which learn from success alone.
        optimizer_class: A class, "adam" or "muon".
        optimizer_kwargs: Its arguments.
        mixed_precision: Run the extractor in bfloat16; by default, on CUDA.
        use_sde: Must be False.
        critic_keys: Observations that only the critic reads. They never change an action, so
            `predict` and evaluation do not need them.
    """

    own_arguments: tuple[str, ...] = ()  # a subclass's, which `save` keeps
    can_be_captured = False  # as a CUDA graph, so with no wait for the GPU and no changing shape
    raw_sensors: tuple[str, ...] = ()  # those that it measures by, so none may be normalised
    task_turns = 1  # minibatches after which `extra_losses` repeats its choice of tasks

    def __init__(
        self,
        observation_space: spaces.Space,
        action_space: spaces.Space,
        features_extractor_class: type[BaseFeaturesExtractor] | None = None,
        features_extractor_kwargs: dict[str, Any] | None = None,
        odometry: bool = False,
        reflexes: bool = False,
        tethered: bool = False,
        optimizer_class: Callable[..., torch.optim.Optimizer] | str = "adam",
        optimizer_kwargs: dict[str, Any] | None = None,
        mixed_precision: bool | None = None,
        use_sde: bool = False,
        critic_keys: Sequence[str] = (),
    ) -> None:
        self.navigates = is_navigation(observation_space)
        if use_sde:
            raise ValueError(f"{type(self).__name__} does not support use_sde")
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
        self.tethered, self.mixed_precision = tethered, mixed_precision
        self.critic_keys = (critic_keys,) if isinstance(critic_keys, str) else tuple(critic_keys)
        self._groups = ObservationGroups(observation_space, self.critic_keys)
        self.critic_size = self._groups.critic_size
        self.features_extractor = extractor = self.make_features_extractor()
        self._digests = type(extractor).forward is DigestingExtractor.forward
        self.features_dim = extractor.features_dim + MOTION * self.odometry
        self.visual_dim: Any = extractor.visual_dim if self._digests else extractor.features_dim
        self.kept_sensors = ["gps", "compass"] if self.odometry else []  # beside the digest

    def make_features_extractor(self) -> BaseFeaturesExtractor:
        """The extractor of the actor's observations, with the depth range that the env records."""
        options = self.features_extractor_kwargs
        extractor = self.features_extractor_class(self._groups.actor_space, **options)
        record = getattr(self.action_space, "trained_with", None)
        if record and isinstance(extractor, NavigationExtractor) and not options.get("depth_range"):
            settings = record["settings"]
            extractor.set_depth_range(settings["min_depth"], settings["max_depth"])
        return extractor

    def finish(self, summary_size: int, memory_size: int, lr_schedule: Schedule) -> None:
        """Add the heads and the optimiser. A subclass calls this once its own layers exist.

        Args:
            summary_size: The width of the first result of `forward_memory`.
            memory_size: The width of the second.
            lr_schedule: The learning rate, given the share of the run that remains.
        """
        self.memory_size, self.state_size = memory_size, memory_size + POSE * self.odometry
        width = self.features_dim * self.reflexes + summary_size
        action_head = make_action_head(self.action_space)
        self.heads = Heads(width, action_head, 1 + self.tethered, self.critic_size)
        extractor: Any = self.features_extractor
        names = getattr(self.action_space, "names", getattr(self.action_space, "axes", ()))
        if self.navigates and "stop" in names:
            has_cue = self.reflexes and getattr(extractor, "senses_arrival", False)
            cue = extractor.features_dim - 1 if has_cue else None
            self.heads.discourage_stop(names.index("stop"), cue)
        options = {"lr": lr_schedule(1), **self.optimizer_kwargs}
        self.optimizer = self.optimizer_class(self.parameters(), **options)

    @abstractmethod
    def forward_memory(
        self, features: Tensor, memory: Tensor, is_first: Tensor
    ) -> tuple[Tensor, Tensor, Any]:
        """Run the memory over a sequence.

        Args:
            features: (steps, envs, features_dim).
            memory: Before the first step, (envs, memory_size).
            is_first: Whether an episode begins at each step, (steps, envs).

        Returns:
            What the heads read, (steps, envs, summary_size); the memory after the last step; and
            anything else that `extra_losses` needs.
        """

    def check_rollout_length(self, steps: int) -> None:
        """Raise `ValueError` if a rollout of this many steps is too short to learn from."""

    def label(self, observations: Any, is_first: Tensor, carried: dict) -> dict[str, Tensor]:
        """Compute targets to store with a rollout.

        Args:
            observations: The rollout's, from `preprocess`, (steps, envs, …).
            is_first: Whether an episode begins at each step, (steps, envs).
            carried: A dictionary that lasts from one rollout to the next.

        Returns:
            Targets by name, (steps, envs, …).
        """
        return {}

    def extra_losses(self, inputs: LossInputs) -> list[Loss]:
        """Losses that `DDPPO` adds to PPO's. A subclass may extend the list.

        Args:
            inputs: A minibatch, and this policy's outputs on it.
        """
        return []

    def initial_state(self, envs: int) -> Tensor:
        """Zeros, (envs, state_size): the memory and then, with `odometry`, the previous pose."""
        return torch.zeros(envs, self.state_size, device=self.device)

    def preprocess(self, observations: Any) -> PyTorchObs:
        """Do the work that has no trained weights. A rollout stores the result.

        Args:
            observations: Tensors as the env gives them, with the batch axis first.

        Returns:
            What `unroll` and `step` take.
        """
        for_critic = self._groups.for_critic(observations) if self.critic_keys else {}
        if not self._digests:
            return observations | for_critic if for_critic else observations
        extractor: Any = self.features_extractor
        seen = self._groups.for_actor(observations)
        others = {name: value for name, value in seen.items() if name not in CAMERAS}
        encoded: Any = preprocess_obs(others, self.observation_space)
        # An env that only evaluates may lack the sensors that are kept as targets.
        kept = {name: observations[name] for name in self.kept_sensors if name in observations}
        return kept | extractor.digest(seen | encoded) | for_critic

    def perceive(self, observations: Any, state: Tensor, is_first: Tensor) -> tuple[Any, Tensor]:
        """Do one step of the work that has a state and no gradient, such as tracking.

        `DDPPO` stores the result, so that an update need not repeat it. A subclass that defines
        this must make `unroll` call it for observations that have not been through it.

        Args:
            observations: From `preprocess`, (envs, …).
            state: Before the step, (envs, state_size).
            is_first: Whether an episode begins, (envs,).

        Returns:
            The observations and the state that `step` then takes.
        """
        return observations, state

    def unroll(self, observations: Any, state: Tensor, is_first: Tensor) -> Outputs:
        """Run the network over a sequence.

        Args:
            observations: From `preprocess`, (steps × envs, …), one step after another.
            state: Before the first step, (envs, state_size).
            is_first: Whether an episode begins at each step, (steps, envs).
        """
        features, visuals = (x.unflatten(0, is_first.shape) for x in self._encode(observations))
        memory, pose = state.tensor_split([self.memory_size], dim=1)
        if self.odometry:
            poses = torch.cat([observations["gps"], observations["compass"]], dim=1)
            poses = torch.cat([pose[None], poses.unflatten(0, is_first.shape)])
            features, pose = torch.cat([features, motion(poses, is_first)], dim=2), poses[-1]
        summary, memory, details = self.forward_memory(features, memory, is_first)
        seen = torch.cat([features, summary], dim=2) if self.reflexes else summary
        critic_inputs = None
        if self.critic_size and CRITIC_INPUTS in observations:
            critic_inputs = observations[CRITIC_INPUTS].unflatten(0, is_first.shape)
        parameters, values = self.heads(seen, critic_inputs)
        state = torch.cat([memory, pose], dim=1) if self.odometry else memory
        return Outputs(parameters, values, state, visuals, details)

    def _autocast(self) -> torch.autocast:
        kind = self.device.type
        is_short = kind == "cuda" if self.mixed_precision is None else self.mixed_precision
        return torch.autocast(kind, torch.bfloat16, enabled=is_short)

    def _encode(self, observations: Any) -> tuple[Tensor, Tensor]:
        extractor: Any = self.features_extractor
        with self._autocast():
            if self._digests:
                features, visuals = extractor.encode(observations)
            else:
                seen = self._groups.for_actor(observations)
                features = visuals = extractor(preprocess_obs(seen, self.observation_space))
        return features.float(), visuals.float()

    @torch.no_grad()
    def step(
        self, observations: PyTorchObs, state: Tensor, is_first: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Run the network for one step, without gradients.

        Args:
            observations: From `preprocess`, (envs, …).
            state: Before the step, (envs, state_size).
            is_first: Whether an episode begins, (envs,).

        Returns:
            The action head's parameters, (envs, heads, size); the values, (envs, heads); and the
            next state. The first of these heads is the acting one.
        """
        outputs, live = self.unroll(observations, state, is_first[None]), self.heads.acting
        return outputs.action_parameters[0, :, live:], outputs.values[0, :, live:], outputs.state

    @torch.no_grad()
    def choose_actions(
        self,
        observations: PyTorchObs,
        state: Tensor,
        is_first: Tensor,
        deterministic: bool,
        uniform: Tensor | None = None,
    ) -> tuple[NDArray, Tensor]:
        """Choose one step's actions.

        Args:
            observations: Tensors as the env gives them, (envs, …).
            state: Before the step, (envs, state_size).
            is_first: Whether an episode begins, (envs,).
            deterministic: Take the likeliest actions.
            uniform: Numbers in [0, 1) to sample by, in the actions' shape; by default, random ones.

        Returns:
            The actions as the env takes them, (envs, …), and the next state.
        """
        with threads_for(observations):
            parameters, _, state = self.step(self.preprocess(observations), state, is_first)
        head, parameters = self.heads.action_head, parameters[:, 0]
        if parameters.isnan().any():  # which would otherwise pick action 0
            raise FloatingPointError("the policy's output is NaN; so are its input or its weights")
        if deterministic:
            actions = head.mode(parameters)
        else:
            shape = len(state), *(self.action_space.shape or ())
            uniform = torch.rand(shape, device=self.device) if uniform is None else uniform
            actions = head.sample(parameters, uniform)
        return head.clip(actions).cpu().numpy(), state

    def predict(
        self,
        observation: NDArray | dict[str, NDArray],
        state: tuple[NDArray, ...] | None = None,
        episode_start: NDArray | None = None,
        deterministic: bool = False,
    ) -> tuple[NDArray, tuple[NDArray, ...]]:
        """Choose actions, as sb3-contrib's recurrent policies do.

        Args:
            observation: One, or a batch. `critic_keys` may be left out.
            state: What the last call returned; None at the start.
            episode_start: Whether an episode begins in each env, (envs,).
            deterministic: Take the likeliest actions.

        Returns:
            The action, or a batch of them, and the next state: one array, (envs, state_size).
        """
        if self.training:
            self.set_training_mode(False)
        tensors, is_batch = self.obs_to_tensor(observation)
        envs = len(next(iter(tensors.values())) if isinstance(tensors, dict) else tensors)
        memory = self.initial_state(envs) if state is None else torch.as_tensor(state[0])
        is_first = np.broadcast_to(state is None if episode_start is None else episode_start, envs)
        is_first_tensor = torch.tensor(is_first, dtype=torch.bool, device=self.device)
        actions, memory = self.choose_actions(
            tensors, memory.to(self.device), is_first_tensor, deterministic
        )
        return actions if is_batch else actions.squeeze(0), (memory.cpu().numpy(),)

    def obs_to_tensor(self, observation: Any) -> tuple[Any, bool]:
        """An observation as a batch of tensors, and whether it was a batch already."""
        sensors, device = getattr(self.observation_space, "spaces", None), self.device
        if isinstance(sensors, dict) and isinstance(observation, dict):
            found = {k: np.shape(x)[1:] if np.ndim(x) else None for k, x in observation.items()}
            # SB3's checks are slow, and a batch in the space's own form needs none.
            if all(k in sensors and shape == sensors[k].shape for k, shape in found.items()):
                return {
                    k: torch.as_tensor(np.array(x), device=device) for k, x in observation.items()
                }, True
        return super().obs_to_tensor(observation)

    @property
    def device(self) -> torch.device:
        """The device of the weights, found without SB3's search through the modules."""
        heads: Any = self._modules.get("heads")
        return heads.actor.weight.device if heads else super().device

    def _get_constructor_parameters(self) -> dict[str, Any]:
        names = (
            "observation_space action_space features_extractor_class features_extractor_kwargs "
            "odometry reflexes tethered optimizer_class optimizer_kwargs mixed_precision "
            "critic_keys"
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
