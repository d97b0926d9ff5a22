"""SMTSC (Campari et al., 2020) and its baselines, which differ from it in their memory."""

from typing import Any, ClassVar

from gymnasium import spaces
from stable_baselines3.common.type_aliases import Schedule
from torch import Tensor

from socialnav_agents.policies.base import require_counts
from socialnav_agents.policies.extractor import is_navigation
from socialnav_agents.policies.scene_features import SceneExtractor
from socialnav_agents.policies.scene_memory import POSE, SceneMemory
from socialnav_agents.policies.stock import RecurrentPolicy
from socialnav_agents.recurrence import Recurrence


class _ScenePolicy(RecurrentPolicy):
    """On a SocialNav env, the default extractor is `SceneExtractor`."""

    extractor_defaults: ClassVar[dict[str, Any]] = {}

    def __init__(self, observation_space: spaces.Space, *others: Any, **options: Any) -> None:
        extractor = options.get("features_extractor_class") or SceneExtractor
        if is_navigation(observation_space) and extractor is SceneExtractor:
            arguments = self.extractor_defaults | (options.get("features_extractor_kwargs") or {})
            options |= {
                "features_extractor_class": extractor,
                "features_extractor_kwargs": arguments,
            }
        super().__init__(observation_space, *others, **options)


class ReactivePolicy(_ScenePolicy):
    """A policy with no memory, whose heads read the features alone.

    Args:
        observation_space: The env's.
        action_space: The env's: a `Discrete`, or a 1-D `Box`.
        lr_schedule: The learning rate, given the share of the run that remains.
        **options: Those of `SequencePolicy`, such as `critic_keys`.
    """

    def __init__(
        self,
        observation_space: spaces.Space,
        action_space: spaces.Space,
        lr_schedule: Schedule = lambda _: 0.0,
        **options: Any,
    ) -> None:
        super().__init__(observation_space, action_space, **options | {"reflexes": True})
        self.finish(0, 1, lr_schedule)  # stock SB3 cannot store a state of no size

    def forward_memory(
        self, features: Tensor, memory: Tensor, is_first: Tensor
    ) -> tuple[Tensor, Tensor, None]:
        return features[..., :0], memory, None


class LstmPolicy(_ScenePolicy):
    """One LSTM over the features.

    Args:
        observation_space: The env's.
        action_space: The env's: a `Discrete`, or a 1-D `Box`.
        lr_schedule: The learning rate, given the share of the run that remains.
        hidden_size: The width of the LSTM.
        **options: Those of `SequencePolicy`, such as `critic_keys`.
    """

    own_arguments = ("hidden_size",)

    def __init__(
        self,
        observation_space: spaces.Space,
        action_space: spaces.Space,
        lr_schedule: Schedule = lambda _: 0.0,
        hidden_size: int = 256,
        **options: Any,
    ) -> None:
        require_counts(hidden_size=hidden_size)
        super().__init__(observation_space, action_space, **options)
        self.hidden_size = hidden_size
        self.lstm = Recurrence(self.features_dim, hidden_size, cell="lstm")
        self.finish(hidden_size, self.lstm.state_size, lr_schedule)

    def forward_memory(
        self, features: Tensor, memory: Tensor, is_first: Tensor
    ) -> tuple[Tensor, Tensor, None]:
        outputs, memory = self.lstm(features, memory, is_first)
        return outputs.squeeze(1), memory, None


class SmtPolicy(_ScenePolicy):
    """Attends to every earlier step of the episode.

    `DDPPO` stores the memory once for each rollout. Stock `RecurrentPPO` stores it four times for
    each step, so give that a small `capacity`.

    Args:
        observation_space: The env's.
        action_space: The env's: a `Discrete`, or a 1-D `Box`.
        lr_schedule: The learning rate, given the share of the run that remains.
        hidden_size: The width of the memory's entries.
        n_heads: Of the encoder and of the decoder.
        capacity: The steps that it remembers; make it the env's `max_steps`.
        **options: Those of `SequencePolicy`, such as `critic_keys`.
    """

    own_arguments = ("hidden_size", "n_heads", "capacity")

    def __init__(
        self,
        observation_space: spaces.Space,
        action_space: spaces.Space,
        lr_schedule: Schedule = lambda _: 0.0,
        hidden_size: int = 256,
        n_heads: int = 8,
        capacity: int = 500,
        **options: Any,
    ) -> None:
        require_counts(hidden_size=hidden_size, n_heads=n_heads, capacity=capacity)
        super().__init__(observation_space, action_space, **options)
        self.hidden_size, self.n_heads, self.capacity = hidden_size, n_heads, capacity
        self.memory = SceneMemory(self.features_dim, hidden_size, n_heads, capacity)
        self.finish(self.memory.output_size, self.memory.state_size, lr_schedule)

    def forward_memory(
        self, features: Tensor, memory: Tensor, is_first: Tensor
    ) -> tuple[Tensor, Tensor, None]:
        columns = getattr(self.features_extractor, "pose_columns", None)
        poses = features[..., columns] if columns else features.new_zeros(*is_first.shape, POSE)
        recalled, memory = self.memory(features, poses.detach(), memory, is_first)
        return recalled, memory, None


class SmtscPolicy(SmtPolicy):
    """`SmtPolicy` whose goal is joined with the features of a room classifier.

    It takes the same arguments. The classifier is `room_classifier` in `features_extractor_kwargs`,
    by default the pretrained one.
    """

    extractor_defaults: ClassVar[dict[str, Any]] = {"room_classifier": "pretrained"}
