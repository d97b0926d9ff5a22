"""SemExp (Chaplot et al., 2020): PPO learns long-term goals on a semantic map."""

from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from numpy.typing import NDArray
from stable_baselines3 import PPO
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.utils import obs_as_tensor
from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper
from torch import Tensor, nn

from socialnav_agents.modular.learner import StockLearner
from socialnav_env.evaluation import EnvView, SemanticNavigator, Turn

GOAL_STEPS = 6  # for which a long-term goal holds
AREA_REWARD, PATH_COST = 0.05, 0.5  # for each square metre explored, and each metre driven
WIDTH, SEMANTIC_WIDTH = 16, 4  # channels
DILATIONS = 1, 2, 4
FIRST_WEIGHTS = (
    0,
    0.6,
    -0.6,
)  # of the first layers, so that it starts by liking near, open frontiers
BARRED = -1e4  # the logit of a block with no frontier


def goal_space(navigator: SemanticNavigator, goals: spaces.Space) -> tuple[Any, Any]:
    """The spaces of the observation and of the action, for choosing a goal."""
    space: Any = navigator.map_space
    return spaces.Dict({**space, "objectgoal": goals}), spaces.Discrete(space["geometry"].shape[1])


class LongTermGoals(VecEnvWrapper):
    """A step sets each env's long-term goal, and drives for GOAL_STEPS or until its episode ends.

    An episode that begins within such a step has no goal until the next.
    """

    venv: Any

    def __init__(self, venv: Any) -> None:
        settings, sensors = venv.get_attr("settings", 0)[0], venv.observation_space
        self._navigator = SemanticNavigator(settings, sensors, venv.num_envs)
        observations, actions = goal_space(self._navigator, sensors["objectgoal"])
        actions.trained_with = venv.action_space.trained_with
        super().__init__(venv, observations, actions)
        self._envs = np.arange(self.num_envs, dtype=np.int32)

    def reset(self) -> dict[str, NDArray]:
        self._seen = self.venv.reset()
        self._navigator.observe(self._envs, np.ones(self.num_envs, bool), self._seen)
        return self._observe()

    def _observe(self) -> dict[str, NDArray]:
        maps, self._areas = self._navigator.local_maps(self._envs)
        return maps | {"objectgoal": self._seen["objectgoal"]}

    def step_async(self, actions: NDArray) -> None:
        self._navigator.set_goals(self._envs, actions)

    def step_wait(self) -> Any:
        totals, has_ended = np.zeros(self.num_envs), np.zeros(self.num_envs, bool)
        summaries: list[dict[str, Any]] = [{} for _ in self._envs]
        for _ in range(GOAL_STEPS):
            before = self._seen["gps"]
            self._seen, rewards, dones, infos = self.venv.step(self._navigator.act(self._envs))
            self._navigator.observe(self._envs, dones, self._seen)
            moves = np.linalg.norm(self._seen["gps"] - before, axis=1) * ~dones
            totals += (rewards - PATH_COST * moves) * ~has_ended
            for env in np.flatnonzero(dones & ~has_ended):
                summaries[env] = {name: infos[env][name] for name in ("episode", "is_success")}
            has_ended |= dones
        areas, observations = self._areas, self._observe()
        totals += AREA_REWARD * (self._areas - areas) * ~has_ended
        return observations, totals, has_ended, summaries


class MapNetwork(BaseFeaturesExtractor):
    """Gives a logit for each block of the local map, and then the value."""

    def __init__(self, observation_space: Any) -> None:
        layers, blocks = observation_space["geometry"].shape
        goals, bits = (
            observation_space["objectgoal"].n,
            8 * observation_space["categories"].shape[1],
        )
        super().__init__(observation_space, blocks + 1)
        self._side = round(blocks**0.5)
        # What each category means to any search, and to the search for each goal.
        self.common = nn.Parameter(0.3 * torch.randn(bits, SEMANTIC_WIDTH))
        self.by_goal = nn.Parameter(torch.zeros(goals, bits, SEMANTIC_WIDTH))
        self.stem = nn.Linear(layers + SEMANTIC_WIDTH, WIDTH)
        self.convolutions = nn.ModuleList(
            nn.Conv2d(WIDTH, WIDTH, 3, padding=each, dilation=each) for each in DILATIONS
        )
        self.actor = nn.Linear(WIDTH + layers, 1)
        self.critic = nn.Sequential(nn.Linear(2 * WIDTH + 1, 64), nn.ReLU(), nn.Linear(64, 1))
        with torch.no_grad():
            self.actor.weight.zero_()[0, WIDTH : WIDTH + len(FIRST_WEIGHTS)] = torch.tensor(
                FIRST_WEIGHTS
            )
        table = torch.arange(256)[:, None] >> torch.arange(8) & 1
        self.register_buffer("bits", table.float(), persistent=False)

    def forward(self, observations: dict[str, Tensor]) -> Tensor:
        geometry, goals = observations["geometry"].mT, observations["objectgoal"].flatten(1)
        present = nn.functional.embedding(observations["categories"].long(), self.bits).flatten(2)  # type: ignore[arg-type]
        meanings = self.common + torch.tensordot(goals, self.by_goal, 1)
        features = self.stem(torch.cat([geometry, present @ meanings], dim=2))
        image = features.unflatten(1, (self._side, self._side)).permute(0, 3, 1, 2)
        for convolution in self.convolutions:
            image = image + convolution(image.relu())
        features, is_frontier = image.permute(0, 2, 3, 1).flatten(1, 2).relu(), geometry[..., :1]
        logits = self.actor(torch.cat([features, 10 * geometry], dim=2))
        count = is_frontier.sum(dim=1)
        pooled = features.mean(dim=1), (features * is_frontier).sum(dim=1) / count.clamp(min=1)
        value = self.critic(torch.cat([*pooled, count.clamp(max=1)], dim=1))
        # With no frontier to choose, the first block stands for no goal.
        is_open = is_frontier[..., 0] > 0
        is_open[:, 0] |= count[:, 0] == 0
        return torch.cat([logits[..., 0].masked_fill(~is_open, BARRED), value], dim=1)


class _Columns(nn.Module):
    def __init__(self, columns: slice) -> None:
        super().__init__()
        self._columns = columns

    def forward(self, features: Tensor) -> Tensor:
        return features[:, self._columns]


class SemExpPolicy(ActorCriticPolicy):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        own: dict[str, Any] = {
            "features_extractor_class": MapNetwork,
            "net_arch": [],
            "ortho_init": False,
        }
        super().__init__(*arguments, **own | options)

    def _build(self, lr_schedule: Any) -> None:
        self._build_mlp_extractor()
        self.action_net, self.value_net = _Columns(slice(-1)), _Columns(slice(-1, None))  # type: ignore[assignment]
        self.optimizer = self.optimizer_class(self.parameters(), lr_schedule(1))


class SemExp(StockLearner, PPO):  # type: ignore[misc]
    """Its steps are choices of a goal."""

    def __init__(
        self, venv: VecEnv, learning_rate: Any, n_minibatches: int, **options: Any
    ) -> None:
        size = max(options["n_steps"] * venv.num_envs // n_minibatches, 2)
        super().__init__(
            SemExpPolicy, LongTermGoals(venv), learning_rate, batch_size=size, **options
        )


class SemExpPlayer:
    """`goals` is the space of `objectgoal` in training."""

    def __init__(self, env: EnvView, goals: Any, deterministic: bool) -> None:
        sensors = spaces.Dict({**env.observation_space, "objectgoal": goals})
        self._navigator = SemanticNavigator(env.settings, sensors, env.num_envs)
        self._steps, self._deterministic = np.zeros(env.num_envs, int), deterministic
        self.policy = SemExpPolicy(*goal_space(self._navigator, goals), lambda _: 0)

    def choose(self, turn: Turn) -> NDArray:
        self._navigator.observe(turn.envs, turn.is_first, turn.observations)
        self._steps[turn.envs] = np.where(turn.is_first, 0, self._steps[turn.envs] + 1)
        if (is_due := self._steps[turn.envs] % GOAL_STEPS == 0).any():
            maps = self._navigator.local_maps(turn.envs[is_due])[0]
            maps["objectgoal"] = turn.observations["objectgoal"][is_due]
            with torch.no_grad():
                choice: Any = self.policy.get_distribution(obs_as_tensor(maps, self.policy.device))
            shares = choice.distribution.probs.cpu().numpy()
            totals = shares.cumsum(axis=1, dtype=float)
            is_past = totals > turn.chance[is_due, None] * totals[:, -1:]
            blocks = (shares if self._deterministic else is_past).argmax(axis=1)
            self._navigator.set_goals(turn.envs[is_due], blocks)
        return self._navigator.act(turn.envs)
