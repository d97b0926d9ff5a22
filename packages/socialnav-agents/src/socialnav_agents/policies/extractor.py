"""The features of a navigation observation."""

from collections.abc import Sequence

import torch
from gymnasium import spaces
from stable_baselines3.common.preprocessing import is_image_space_channels_first
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch import Tensor, nn

from socialnav_agents.policies.convolution import ImageEncoder
from socialnav_agents.policies.scan import Surroundings, nearness, scan
from socialnav_env import PERSON, PRIVILEGED_SENSORS, GoalSpace

PER_METRE = 0.2  # brings positions in a house to about ±1
POINT_GOAL = "pointgoal_with_gps_compass"

Observations = dict[str, Tensor]


def is_navigation(space: spaces.Space) -> bool:
    return isinstance(space, spaces.Dict) and {"gps", "compass"} <= set(space.spaces)


class NavigationExtractor(BaseFeaturesExtractor):
    """Joins the cameras, the goal and the pose, at any resolution and for any choice of sensors.

    Images pass through convolutions and, given both `depth` and `semantic`, a `scan`.
    `instance` is ignored. The last feature rises from 0 to 1 as the goal comes within reach, if
    the sensors can tell; `senses_arrival` says whether they can.

    Args:
        features_dim: The width of the result.
        channels: Of the convolutions. With `()` only the scan is used, which is much faster.
        use_proximity: Also read the privileged `risk` and `social_compass`.
    """

    goal_categories: Tensor

    def __init__(
        self,
        observation_space: spaces.Dict,
        features_dim: int = 128,
        channels: Sequence[int] = (32, 32, 64),
        use_proximity: bool = False,
    ) -> None:
        super().__init__(observation_space, features_dim)
        sensors = getattr(observation_space, "spaces", {})
        goal = sensors.get("objectgoal")
        if not is_navigation(observation_space) or not isinstance(goal, GoalSpace | None):
            raise ValueError(f"expected a SocialNav env's observation space: {observation_space}")
        if use_proximity and "risk" not in sensors:
            raise ValueError("use_proximity needs an env made with proximity_sensors=True")
        cameras = {"rgb", "depth", "semantic"} & set(sensors)
        if not channels and cameras not in (set(), {"depth", "semantic"}):
            raise ValueError(
                f"channels=() reads depth and semantic together, not {sorted(cameras)}"
            )
        self._privileged = PRIVILEGED_SENSORS if use_proximity else ()
        self._is_rgb_first = "rgb" in sensors and is_image_space_channels_first(sensors["rgb"])
        categories = torch.tensor(goal.categories if goal else (-1,), dtype=torch.float32)
        self.register_buffer("goal_categories", categories, persistent=False)

        blank = {name: torch.zeros(1, *_encoded_shape(space)) for name, space in sensors.items()}
        self.surroundings = (
            Surroundings(len(categories)) if {"depth", "semantic"} <= cameras else None
        )
        self.senses_arrival = POINT_GOAL in sensors or self.surroundings is not None
        self._convolves = bool(channels and cameras)
        digest, self.images = self.digest(blank), None
        if self._convolves:
            _, rows, columns, planes = digest["planes"].shape
            self.images = ImageEncoder(planes, max(rows, columns), channels, "ids" in digest)
        width, hidden = self._join(digest).shape[1], 2 * features_dim
        layers = nn.Linear(width, hidden), nn.ReLU(), nn.Linear(hidden, features_dim - 1), nn.ReLU()
        self.head = nn.Sequential(*layers)
        for module in self.modules():
            if isinstance(module, nn.Conv2d | nn.Linear) and module.bias is not None:
                nn.init.orthogonal_(module.weight, nn.init.calculate_gain("relu"))
                nn.init.zeros_(module.bias)

    def forward(self, observations: Observations) -> Tensor:
        return self.encode(self.digest(observations))

    def digest(self, observations: Observations) -> Observations:
        """The part of the work that has no weights, and so need not be repeated in training."""
        gps, compass = observations["gps"], observations["compass"]
        arrival = torch.zeros_like(compass)
        goal = observations.get("objectgoal", arrival + 1).flatten(1)  # SB3 has made it one-hot
        category, digest = goal @ self.goal_categories, {"goal": goal}
        facts = [gps * PER_METRE, compass.sin(), compass.cos(), goal]
        facts += [observations[name] for name in self._privileged]
        if "sge" in observations:
            facts.append(2 * observations["sge"].sqrt())
        if "semantic" in observations:
            ids = observations["semantic"][..., 0].long()
        if self._convolves:
            digest["planes"] = torch.stack(self._planes(observations, category), dim=3)
            digest |= {"ids": ids} if "semantic" in observations else {}
        if self.surroundings:
            depth = observations["depth"][..., 0]
            values, digest["sectors"], nearest = scan(depth, ids, category.long())
            facts.append(values)
            arrival = 7 * (nearest - 0.77)  # from 1.2 m to 0.9 m, at the default depth range
        if POINT_GOAL in observations:
            distance, angle = observations[POINT_GOAL].split(1, dim=1)
            facts += [distance * PER_METRE, (-distance).exp(), angle.sin(), angle.cos()]
            arrival = 5 * (0.35 - distance)
        return digest | {"facts": torch.cat([*facts, arrival.clamp(0, 1)], dim=1)}

    def encode(self, digest: Observations) -> Tensor:
        return torch.cat([self.head(self._join(digest)), digest["facts"][:, -1:]], dim=1)

    def _join(self, digest: Observations) -> Tensor:
        parts = [digest["facts"]]
        if self.images:
            parts.append(self.images(digest["planes"], digest.get("ids")))
        if self.surroundings:
            parts.append(self.surroundings(digest["sectors"], digest["goal"]))
        return torch.cat(parts, dim=1)

    def _planes(self, observations: Observations, goal_category: Tensor) -> list[Tensor]:
        """The images as (batch, height, width) planes."""
        planes: list[Tensor] = []
        if "rgb" in observations:
            planes += (observations["rgb"] - 0.5).unbind(1 if self._is_rgb_first else 3)
        if "depth" in observations:
            depth = observations["depth"][..., 0]
            planes += [depth - 0.5, nearness(depth) - 0.5]
        if "semantic" in observations:
            ids = observations["semantic"][..., 0]
            planes += [(ids == PERSON).float(), (ids == goal_category[:, None, None]).float()]
        return planes


def _encoded_shape(space: spaces.Space) -> tuple[int, ...]:
    return (int(space.n),) if isinstance(space, spaces.Discrete) else space.shape or ()
