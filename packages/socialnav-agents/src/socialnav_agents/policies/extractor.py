"""The features of a navigation observation."""

from collections.abc import Sequence

import torch
from gymnasium import spaces
from stable_baselines3.common.preprocessing import is_image_space_channels_first
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch import Tensor, nn
from torch.nn import functional

from socialnav_env import CATEGORIES, PERSON, PRIVILEGED_SENSORS, GoalSpace

PATCH = 4  # pixels along the side of the first layer's window
MAX_CELLS = 4  # along the side of the last feature map
EMBEDDING = 4  # channels for each category
METRES = 0.2  # brings positions in a house to about ±1

Observations = dict[str, Tensor]


class NavigationExtractor(BaseFeaturesExtractor):
    """A small convolutional network over the cameras, joined with the goal and the pose.

    It takes any resolution and any choice of sensors; `instance` is ignored. Besides an embedding
    of each pixel's category, it gives the network masks of the goal and of people, which speeds
    up learning a great deal.

    Args:
        features_dim: The width of the result.
        channels: Of the convolutions, first to last; the last number repeats as needed.
        embedding_stride: Embed every pixel's category (1), or that of every second or fourth
            along each side, which is much faster on a CPU. The masks always cover every pixel.
        use_proximity: Also read the privileged `risk` and `social_compass`.
    """

    goal_categories: Tensor

    def __init__(
        self,
        observation_space: spaces.Dict,
        features_dim: int = 128,
        channels: Sequence[int] = (32, 32, 64),
        embedding_stride: int = 1,
        use_proximity: bool = False,
    ) -> None:
        super().__init__(observation_space, features_dim)
        sensors = getattr(observation_space, "spaces", {})
        if not {"gps", "compass"} <= set(sensors):
            raise ValueError(f"expected a SocialNav observation space, not {observation_space}")
        if use_proximity and "risk" not in sensors:
            raise ValueError("use_proximity needs an env made with proximity_sensors=True")
        if embedding_stride not in (1, 2, 4):
            raise ValueError(f"embedding_stride={embedding_stride!r} is not accepted; give 1, 2 or 4")
        self._privileged = PRIVILEGED_SENSORS if use_proximity else ()
        self._stride = embedding_stride
        self._is_rgb_first = "rgb" in sensors and is_image_space_channels_first(sensors["rgb"])
        goal = sensors.get("objectgoal")
        if goal is not None and not isinstance(goal, GoalSpace):
            raise ValueError(f"expected the env's own space for 'objectgoal', not {goal}")
        categories = torch.tensor(goal.categories if goal else (), dtype=torch.float32)
        self.register_buffer("goal_categories", categories, persistent=False)

        blank = {name: torch.zeros(1, *_encoded_shape(space)) for name, space in sensors.items()}
        width = self._facts(blank).shape[1]
        if planes := self._planes(blank):
            self._build_vision(planes, channels, "semantic" in sensors)
            width += self._see(blank, planes).shape[1]
        self.head = nn.Linear(width, features_dim)
        for module in self.modules():
            if isinstance(module, nn.Conv2d | nn.Linear):
                nn.init.orthogonal_(module.weight, nn.init.calculate_gain("relu"))
                if module.bias is not None:
                    nn.init.zeros_(module.bias)

    def _build_vision(self, planes: list[Tensor], channels: Sequence[int], embeds: bool) -> None:
        width = channels[0]
        self.stem = nn.Conv2d(len(planes) * PATCH, width, (PATCH, 1), (PATCH, 1))
        if embeds:
            self.embedding = nn.Embedding(len(CATEGORIES), EMBEDDING)
            nn.init.normal_(self.embedding.weight, std=0.1)
            window = PATCH // self._stride
            self.embedding_stem = nn.Conv2d(EMBEDDING, width, window, window, bias=False)
        self.trunk, cells = nn.Sequential(), -(-max(planes[0].shape[1:]) // PATCH)
        while cells > MAX_CELLS:
            following = channels[min(len(self.trunk) // 2 + 1, len(channels) - 1)]
            self.trunk.extend([nn.Conv2d(width, following, 3, 2, 1), nn.ReLU(inplace=True)])
            width, cells = following, -(-cells // 2)

    def forward(self, observations: Observations) -> Tensor:
        features = self._facts(observations)
        if planes := self._planes(observations):
            features = torch.cat([self._see(observations, planes), features], dim=1)
        return self.head(features).relu_()

    def _facts(self, observations: Observations) -> Tensor:
        """Everything that is not an image, (batch, values)."""
        gps, compass = observations["gps"] * METRES, observations["compass"]
        facts = [gps, compass.sin(), compass.cos()]
        if "objectgoal" in observations:
            facts.append(observations["objectgoal"].flatten(1))  # SB3 has made it one-hot
        if "sge" in observations:
            facts.append(2 * observations["sge"].sqrt())
        if "pointgoal_with_gps_compass" in observations:
            distance, angle = observations["pointgoal_with_gps_compass"].split(1, dim=1)
            facts += [distance * METRES, (-4 * distance).exp(), angle.sin(), angle.cos()]
        return torch.cat(facts + [observations[name] for name in self._privileged], dim=1)

    def _planes(self, observations: Observations) -> list[Tensor]:
        """The images as (batch, height, width) planes."""
        planes: list[Tensor] = []
        if "rgb" in observations:
            planes += (observations["rgb"] - 0.5).unbind(1 if self._is_rgb_first else 3)
        if "depth" in observations:
            depth = observations["depth"][..., 0]
            # Inverse depth resolves what is near, where small differences decide a collision.
            planes += [depth - 0.5, (9 * depth).add_(1).reciprocal_().sub_(0.3)]
        if "semantic" in observations:
            ids = observations["semantic"][..., 0].float()
            planes.append(torch.eq(ids, PERSON, out=torch.empty_like(ids)))
            if "objectgoal" in observations:
                goal = observations["objectgoal"].flatten(1) @ self.goal_categories
                planes.append(torch.eq(ids, goal[:, None, None], out=torch.empty_like(ids)))
        return [_pad_to_patches(plane) for plane in planes]

    def _see(self, observations: Observations, planes: list[Tensor]) -> Tensor:
        # A patch's columns become channels. It is the same 4 × 4 convolution, but channels-last
        # memory can then be filled four values at a time.
        image = torch.cat([plane.unflatten(2, (-1, PATCH)) for plane in planes], dim=3)
        cells = self.stem(image.permute(0, 3, 1, 2))
        if "semantic" in observations:
            ids, middle = _pad_to_patches(observations["semantic"][..., 0]), self._stride // 2
            embedded = self.embedding(ids[:, middle :: self._stride, middle :: self._stride].long())
            cells += self.embedding_stem(embedded.permute(0, 3, 1, 2))
        return self.trunk(cells.relu_()).permute(0, 2, 3, 1).flatten(1)


def _pad_to_patches(plane: Tensor) -> Tensor:
    extra_rows, extra_columns = (-side % PATCH for side in plane.shape[1:])
    padding = 0, extra_columns, 0, extra_rows
    return functional.pad(plane, padding) if any(padding) else plane


def _encoded_shape(space: spaces.Space) -> tuple[int, ...]:
    return (int(space.n),) if isinstance(space, spaces.Discrete) else space.shape or ()
