"""The features of a navigation observation."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import torch
from gymnasium import spaces
from stable_baselines3.common.preprocessing import is_image_space, is_image_space_channels_first
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch import Tensor, nn

from socialnav_agents.policies.columns import Surroundings, arrival_ramp, column_features
from socialnav_agents.policies.images import ImageEncoder
from socialnav_agents.policies.robot_sensors import reader_of
from socialnav_env import (
    PRIVILEGED_SENSORS,
    PROXIMITY_SENSORS,
    GoalSpace,
    Settings,
    fill_depth_holes,
)

PER_METRE = 0.2  # brings positions in a house to about ±1
GOAL_EMBEDDING = 32
INFINITY_READS_AS = 10.0  # in a key that the user has added; far, if it is a distance in metres
POINT_GOAL = "pointgoal_with_gps_compass"
CAMERAS = ("rgb", "depth", "semantic")
ENV_KEYS = {*CAMERAS, *PRIVILEGED_SENSORS, POINT_GOAL}
ENV_KEYS |= {"instance", "objectgoal", "sge", "gps", "compass", "last_action"}

Observations = dict[str, Tensor]


def is_navigation(space: spaces.Space) -> bool:
    return isinstance(space, spaces.Dict) and {"gps", "compass"} <= set(space.spaces)


def flatten_keys(parts: Sequence[Tensor]) -> Tensor:
    """Observations of any shapes as one (batch, values), with a finite number in place of ±inf."""
    joined = torch.cat([part.reshape(part.shape[0], -1) for part in parts], dim=1).float()
    return joined.nan_to_num(torch.nan, INFINITY_READS_AS, -INFINITY_READS_AS)


class DigestingExtractor(BaseFeaturesExtractor, ABC):
    """An extractor in two parts. `DDPPO` runs `digest` once a step, and stores only its result."""

    visual_dim: int
    senses_arrival: bool
    learns_added_keys = False  # even after loading weights that had none

    def __init__(self, observation_space: spaces.Dict, features_dim: int) -> None:
        super().__init__(observation_space, features_dim)
        sensors = getattr(observation_space, "spaces", {})
        if is_navigation(observation_space) and sensors["gps"].shape != (2,):
            raise ValueError(
                f"{type(self).__name__} reads one frame, so stacking frames, as VecFrameStack "
                "does, is not supported; use a recurrent policy, such as GruPolicy"
            )
        self._added_keys = [name for name in sensors if name not in ENV_KEYS]
        self._is_rgb_raw = "rgb" not in sensors or is_image_space(sensors["rgb"])
        self.register_load_state_dict_pre_hook(_fit_weights_without_added_keys)

    @property
    @abstractmethod
    def added_reader(self) -> nn.Linear:
        """The layer whose last inputs are the keys that the user has added."""

    def digest_added(self, observations: Observations) -> Observations:
        """Lidar and the like, and the user's keys, as "added", (batch, values); or nothing."""
        sensors = self._observation_space.spaces  # type: ignore[attr-defined]
        parts = [reader_of(name, sensors[name])(observations[name]) for name in self._added_keys]
        return {"added": flatten_keys(parts)} if parts else {}

    def with_added(self, inputs: Tensor, digest: Observations) -> Tensor:
        """`inputs`, (batch, width), followed by the digest's added keys."""
        return torch.cat([inputs, digest["added"]], dim=1) if self._added_keys else inputs

    def count_added(self) -> int:
        """The number of values in the keys that the user has added."""
        return sum(part.shape[1] for part in self.digest_added(self.blank_observation()).values())

    @abstractmethod
    def digest(self, observations: Observations) -> Observations:
        """The part that has no trained weights.

        Args:
            observations: A batch. Cameras are as the env gives them, and discrete keys one-hot.

        Returns:
            What `encode` takes, with the batch axis first.
        """

    @abstractmethod
    def encode(self, digest: Observations) -> tuple[Tensor, Tensor]:
        """The part that learns.

        Args:
            digest: From `digest`.

        Returns:
            The features, (batch, features_dim), and the cameras' embedding, (batch, visual_dim).
            Without cameras, the second is the features again.
        """

    def forward(self, observations: Observations) -> Tensor:
        """The features, (batch, features_dim), of a batch that SB3 has preprocessed."""
        if "rgb" in observations and self._is_rgb_raw:  # SB3 has divided it
            observations = observations | {"rgb": observations["rgb"] * 255}
        return self.encode(self.digest(observations))[0]

    def blank_observation(self) -> Observations:
        """A batch of one observation of zeros, in the form that `digest` takes."""
        sensors = self._observation_space.spaces  # type: ignore[attr-defined]
        return {name: torch.zeros(1, *_shape(each)) for name, each in sensors.items()}


def _fit_weights_without_added_keys(
    extractor: DigestingExtractor, weights: dict[str, Tensor], prefix: str, *_: Any
) -> None:
    """Weights may have none for added keys. Those are then ignored, or start at zero."""
    if not (count := extractor.count_added()):
        return
    layer = extractor.added_reader
    name = next(name for name, module in extractor.named_modules() if module is layer)
    stored = weights.get(f"{prefix}{name}.weight", layer.weight)
    if stored.shape[1] != layer.in_features - count:
        return
    if extractor.learns_added_keys:
        weights[f"{prefix}{name}.weight"] = nn.functional.pad(stored, (0, count))
    else:
        extractor._added_keys, layer.in_features = [], stored.shape[1]
        layer.weight.data = layer.weight.data[:, :-count].clone()


def _supply_the_first_releases_ramp(
    _: nn.Module, weights: dict[str, Tensor], prefix: str, *__: Any
) -> None:
    """Weights that lack an `arrival_ramp` were trained with this one, at any depth range."""
    weights.setdefault(f"{prefix}arrival_ramp", torch.tensor([0.77, 7.0]))


class NavigationExtractor(DigestingExtractor):
    """Joins the cameras, the goal and the pose, at any resolution and for any choice of sensors.

    It reads `lidar`, `detections`, `velocity` and `waypoints` too, and flattens keys that the user
    has added, with ±inf as ±10. `instance` is ignored. If `senses_arrival`, the last feature rises
    from 0 to 1 as the goal comes within reach.

    Args:
        observation_space: A SocialNav env's.
        features_dim: The width of a last layer that mixes the parts. With None they are only
            concatenated, as in the thesis.
        visual_dim: The width of the cameras' embedding.
        channels: Of the convolutions. With `()` only column features are used, which is faster.
        blocks: Residual blocks for each of `channels`. With 0 the convolutions are plain.
        hints: Add inputs that the thesis lacks and that a short run needs: column features, masks
            of people and of the goal, and the sense of arrival.
        use_proximity: Also read the privileged `risk` and `social_compass`.
        depth_range: The env's `min_depth` and `max_depth`, in metres. This package's policies take
            them from the env. Stock SB3's cannot, so give them here unless they are the defaults.
    """

    goal_categories: Tensor
    arrival_ramp: Tensor

    def __init__(
        self,
        observation_space: spaces.Dict,
        features_dim: int | None = 128,
        visual_dim: int = 256,
        channels: Sequence[int] = (32, 32, 64),
        blocks: int = 0,
        hints: bool = True,
        use_proximity: bool = False,
        depth_range: tuple[float, float] | None = None,
    ) -> None:
        super().__init__(observation_space, features_dim or 1)
        sensors = getattr(observation_space, "spaces", {})
        goal = sensors.get("objectgoal")
        if not is_navigation(observation_space) or not isinstance(goal, GoalSpace | None):
            raise ValueError(f"expected a SocialNav env's observation space: {observation_space}")
        if use_proximity and not set(PROXIMITY_SENSORS) <= set(sensors):
            raise ValueError(
                "use_proximity needs an env made with proximity_sensors=True, and critic_keys "
                "without risk and social_compass"
            )
        cameras = [name for name in CAMERAS if name in sensors]
        has_columns = hints and {"depth", "semantic"} <= set(cameras)
        if cameras and not channels and ("rgb" in cameras or not has_columns):
            raise ValueError(f"channels=() needs hints, and depth and semantic alone: {cameras}")
        self._privileged = PROXIMITY_SENSORS if use_proximity else ()
        self._is_rgb_first = "rgb" in sensors and is_image_space_channels_first(sensors["rgb"])
        self._convolved = cameras if channels else []
        self.senses_arrival = has_columns or (hints and POINT_GOAL in sensors)
        categories = torch.tensor(goal.categories if goal else (-1,), dtype=torch.float32)
        self.register_buffer("goal_categories", categories, persistent=False)

        self._mixes, added = bool(features_dim), self.count_added()
        goal_inputs = len(categories) + (0 if self._mixes else added)
        self.goal_embedding = nn.Linear(goal_inputs, GOAL_EMBEDDING, bias=False)
        self.surroundings = Surroundings(len(categories)) if has_columns else None
        if has_columns:
            self.register_buffer("arrival_ramp", torch.zeros(2))
            self.register_load_state_dict_pre_hook(_supply_the_first_releases_ramp)
            self.set_depth_range(*depth_range or (Settings.min_depth, Settings.max_depth))
        blank = self.digest(self.blank_observation())
        self.images = self.visual = self.mixer = None
        if self._convolved:
            _, height, width, _ = blank[cameras[0]].shape
            self.images = ImageEncoder(cameras, (height, width), channels, blocks, hints).eval()
        if cameras:
            self.visual = nn.Linear(self._see(blank).shape[1], visual_dim)
        if features_dim:
            joined = self.encode(blank)[0].shape[1]
            self.mixer = nn.Linear(joined + added, features_dim - self.senses_arrival)
        self._features_dim, self.visual_dim = (part.shape[1] for part in self.encode(blank))
        for module in self.modules():
            if isinstance(module, nn.Conv2d | nn.Linear) and module.bias is not None:
                nn.init.orthogonal_(module.weight, nn.init.calculate_gain("relu"))
                nn.init.zeros_(module.bias)

    @property
    def added_reader(self) -> nn.Linear:
        return self.mixer or self.goal_embedding

    def set_depth_range(self, min_depth: float, max_depth: float) -> None:
        """Fit the sense of arrival to a depth camera. The result is saved with the weights.

        Args:
            min_depth: The depth that reads as 0, in metres.
            max_depth: The depth that reads as 1, in metres.
        """
        if self.surroundings:
            self.arrival_ramp.copy_(arrival_ramp(min_depth, max_depth))

    def digest(self, observations: Observations) -> Observations:
        labels = observations.get("semantic")
        if labels is not None and labels.is_floating_point() and (labels.frac() != 0).any():
            raise ValueError(
                "`semantic` holds category ids, and these are not whole numbers; leave it out of "
                "any normalisation, as with VecNormalize's norm_obs_keys"
            )
        if "depth" in observations:
            observations = observations | {"depth": fill_depth_holes(observations["depth"], torch)}
        gps, compass = observations["gps"], observations["compass"]
        goal = observations.get("objectgoal", torch.ones_like(compass)).flatten(1)
        digest = {"goal": goal} | {name: observations[name] for name in self._convolved}
        if "depth" in digest:
            digest["depth"] = digest["depth"].half()  # to 2 mm
        if "rgb" in digest and not self._is_rgb_raw:
            digest["rgb"] = digest["rgb"] * 255
        if "rgb" in digest and self._is_rgb_first:
            digest["rgb"] = digest["rgb"].permute(0, 2, 3, 1)
        facts = [gps * PER_METRE, compass.sin(), compass.cos()]
        facts += [observations[name] for name in self._privileged]
        if "last_action" in observations:
            facts.append(observations["last_action"].flatten(1))
        if "sge" in observations:
            share = observations["sge"]  # which is below 0 once it is normalised
            facts.append(2 * share.abs().sqrt() * share.sign())
        if self.surroundings:
            depth, ids = observations["depth"][..., 0], observations["semantic"][..., 0].long()
            digest["columns"], digest["sectors"], nearest = column_features(
                depth, ids, self._category(goal)
            )
            start, slope = self.arrival_ramp
            arrival = slope * (nearest - start)
        if POINT_GOAL in observations:
            distance, angle = observations[POINT_GOAL].split(1, dim=1)
            facts += [distance * PER_METRE, (-distance.abs()).exp(), angle.sin(), angle.cos()]
            arrival = 5 * (0.35 - distance)
        if self.senses_arrival:
            facts.append(arrival.clamp(0, 1))
        return digest | {"facts": torch.cat(facts, dim=1)} | self.digest_added(observations)

    def encode(self, digest: Observations) -> tuple[Tensor, Tensor]:
        visuals = [self.visual(self._see(digest)).relu_()] if self.visual else []
        goal = digest["goal"] if self._mixes else self.with_added(digest["goal"], digest)
        features = torch.cat([*visuals, self.goal_embedding(goal), digest["facts"]], 1)
        if self.mixer:
            features = self.mixer(self.with_added(features, digest)).relu_()
            if self.senses_arrival:
                features = torch.cat([features, digest["facts"][:, -1:]], dim=1)
        return features, visuals[0] if visuals else features

    def _see(self, digest: Observations) -> Tensor:
        parts = [self.images(digest, self._category(digest["goal"]))] if self.images else []
        if self.surroundings:
            parts += [digest["columns"], self.surroundings(digest["sectors"], digest["goal"])]
        return torch.cat(parts, dim=1)

    def _category(self, goal: Tensor) -> Tensor:
        return (goal @ self.goal_categories).long()


def _shape(space: spaces.Space) -> tuple[int, ...]:
    """As SB3 hands it to an extractor."""
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        return (spaces.flatdim(space),)
    return space.shape or ()
