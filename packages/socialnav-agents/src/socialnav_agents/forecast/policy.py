"""The `forecast` method's policy."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from gymnasium import spaces
from numpy.typing import NDArray
from stable_baselines3.common.type_aliases import Schedule
from torch import Tensor, nn

from socialnav_agents.forecast.forecaster import KNOTS, forecast_loss, real_paths
from socialnav_agents.forecast.frames import pose_of
from socialnav_agents.forecast.manoeuvres import RISK_FEATURES, SUMMARIES
from socialnav_agents.forecast.perception import FEATURES, READINGS, Perception
from socialnav_agents.losses import Loss, LossInputs, Outputs
from socialnav_agents.policies.gru import DEFAULTS
from socialnav_agents.policies.observation_groups import CRITIC_INPUTS
from socialnav_agents.policies.stock import RecurrentPolicy
from socialnav_agents.recurrence import Recurrence
from socialnav_env import Settings

PEOPLE, PERCEPTS, TRACKS = "people_states", "percepts", "tracks"  # keys of a rollout's observations
PARTS = "risks", "novelty", "privileged_critic"
PERCEPT_WIDTH = 96
FORECAST_WEIGHT = 0.02  # small, since one limit on the gradient's norm covers PPO's losses too
AVERSION = 6.0  # what a discrete action's logit starts by losing for each unit of its added risk
BRAKING, SWERVING, CRUISE, LOG_DEVIATION = 2.0, 1.0, 0.7, -0.7  # likewise for a continuous one


class ForecastPolicy(RecurrentPolicy):
    """A GRU that also reads the forecast risk of each manoeuvre. docs/forecast.md has the design.

    The forecast is learned only under `DDPPO`, in an env with `people_sensor=True`. Otherwise it is
    constant velocity. `people_states` never changes an action.

    Args:
        observation_space: A SocialNav env's, with `depth` and `semantic`, or with `lidar`.
        action_space: The env's, which records its settings.
        lr_schedule: The learning rate, given the share of the run that remains.
        hidden_size: The width of the GRU.
        memory_s: How long someone who is not detected is still tracked, in seconds. By default 4,
            or 1.5 with a lidar, which loses only those who stop or are hidden.
        without: For an ablation, any of `PARTS` to leave out.
        **options: Those of `SequencePolicy`, such as `critic_keys`.
    """

    own_arguments = ("hidden_size", "memory_s", "without")
    can_be_captured = True
    raw_sensors = ("depth", "lidar", "detections", "gps", "compass", PEOPLE)

    def __init__(
        self,
        observation_space: spaces.Space,
        action_space: spaces.Space,
        lr_schedule: Schedule = lambda _: 0.0,
        hidden_size: int = 128,
        memory_s: float | None = None,
        without: Sequence[str] = (),
        **options: Any,
    ) -> None:
        super().__init__(observation_space, action_space, **DEFAULTS | options)
        if not (self.navigates and (record := getattr(action_space, "trained_with", None))):
            raise ValueError("ForecastPolicy needs a SocialNav env's own observations and actions")
        if not self.reflexes:
            raise ValueError("ForecastPolicy needs reflexes=True")
        if not set(without) <= set(PARTS):
            raise ValueError(f"without={without!r} is not accepted; give a list of any of {PARTS}")
        self.hidden_size, self.memory_s, self.without = hidden_size, memory_s, tuple(without)
        settings = Settings(**record["settings"])
        self.perception = Perception(settings, memory_s, without)
        self.kept_sensors = ["gps", "compass", PEOPLE]
        self._sees_truth = "privileged_critic" not in without and settings.people_sensor
        self.critic_size += RISK_FEATURES * self._sees_truth

        self.features_dim += PERCEPT_WIDTH + SUMMARIES
        self.percept_layer = nn.Linear(FEATURES, PERCEPT_WIDTH)
        self.gru = Recurrence(self.features_dim, hidden_size)
        self.decision = nn.Linear(self.features_dim + hidden_size, hidden_size)
        for layer in (self.percept_layer, self.decision):
            nn.init.orthogonal_(layer.weight, nn.init.calculate_gain("relu"))
            nn.init.zeros_(layer.bias)
        self.finish(2 * hidden_size, hidden_size + self.perception.state_size, lr_schedule)
        self._discourage_risk(settings)

    @torch.no_grad()
    def _discourage_risk(self, settings: Settings) -> None:
        """Start the actor out avoiding people, which PPO would take millions of steps to find."""
        actor, head = self.heads.actor, self.heads.action_head
        weights = actor.weight.unflatten(0, (self.heads.count, -1))
        first = self.features_extractor.features_dim + PERCEPT_WIDTH
        forward, left, right, straight_on = range(first, first + SUMMARIES)
        if settings.is_continuous:
            weights[:, 0, straight_on] = -BRAKING
            weights[:, 1, left], weights[:, 1, right] = -SWERVING, SWERVING
            actor.bias[:: head.size] = CRUISE
            head.get_parameter("log_std")[:2] = LOG_DEVIATION
        else:
            for name, summary in (("forward", forward), ("left", left), ("right", right)):
                weights[:, settings.actions.index(name), summary] = -AVERSION

    @property
    def untrained_by_stock(self) -> list[str]:
        """The parts of the policy that `RecurrentPPO` has no loss for."""
        return [*super().untrained_by_stock, "the forecast"]

    def check_rollout_length(self, steps: int) -> None:
        if steps < (least := self.perception.forecaster.stride * (KNOTS - 1) + 1):
            raise ValueError(f"n_steps={steps} is shorter than a forecast; give {least} or more")

    def preprocess(self, observations: Any) -> dict[str, Tensor]:
        digest: Any = super().preprocess(observations)
        return digest | self.perception.read(observations)

    @torch.no_grad()
    def perceive(self, observations: Any, state: Tensor, is_first: Tensor) -> tuple[Any, Tensor]:
        hidden, own, pose = state.tensor_split([self.hidden_size, self.memory_size], dim=1)
        percepts = self.perception(observations, own.T.contiguous() * ~is_first)
        seen = {name: x for name, x in observations.items() if name not in READINGS}
        seen |= {PERCEPTS: percepts.features.T, TRACKS: percepts.described.permute(2, 0, 1)}
        if self._sees_truth:
            for_critic = [seen.pop(CRITIC_INPUTS)] if CRITIC_INPUTS in seen else []
            if PEOPLE in seen and (for_critic or not self.critic_keys):
                risks = self.perception.real_risks(seen[PEOPLE], percepts.paths)
                seen[CRITIC_INPUTS] = torch.cat([*for_critic, risks.T], dim=1)
        return seen, torch.cat([hidden, percepts.state.T, pose], dim=1)

    def unroll(self, observations: Any, state: Tensor, is_first: Tensor) -> Outputs:
        if PERCEPTS not in observations:
            by_step = {name: x.unflatten(0, is_first.shape) for name, x in observations.items()}
            steps = []
            for step in range(is_first.shape[0]):
                now = {name: x[step] for name, x in by_step.items()}
                seen, state = self.perceive(now, state, is_first[step])
                steps.append(seen)
            observations = {name: torch.cat([each[name] for each in steps]) for name in steps[0]}
        return super().unroll(observations, state, is_first)

    def _encode(self, observations: Any) -> tuple[Tensor, Tensor]:
        (features, visuals), percepts = super()._encode(observations), observations[PERCEPTS]
        with self._autocast():
            embedded = self.percept_layer(percepts).relu_().float()
        return torch.cat([features, embedded, percepts[:, -SUMMARIES:]], dim=1), visuals

    def forward_memory(
        self, features: Tensor, memory: Tensor, is_first: Tensor
    ) -> tuple[Tensor, Tensor, None]:
        hidden, perceived = memory.tensor_split([self.hidden_size], dim=1)
        with self._autocast():
            outputs, hidden = self.gru(features, hidden, is_first)
            outputs = outputs.squeeze(1)
            decided = self.decision(torch.cat([features, outputs], dim=2)).relu_().float()
        return torch.cat([outputs, decided], dim=2), torch.cat([hidden, perceived], dim=1), None

    def extra_losses(self, inputs: LossInputs) -> list[Loss]:
        seen, is_first = inputs.batch.observations, inputs.batch.is_first
        if PEOPLE not in seen:
            return []
        (steps, envs), forecaster = is_first.shape, self.perception.forecaster
        knots = forecaster.stride * torch.arange(KNOTS, device=self.device)[:, None]
        last = max(steps - forecaster.stride * (KNOTS - 1), 1)
        # Steps are numbered by time, then by env. Neighbours are alike, so few start a forecast.
        starts = torch.arange(last * envs, device=self.device).view(last, envs)
        starts = starts[:: 2 * forecaster.stride].flatten()
        frames = starts + envs * knots
        is_inside = frames < steps * envs  # unless the rollout was cut short
        frames = frames.where(is_inside, starts)
        episodes = is_first.cumsum(dim=0).flatten()[frames].where(is_inside, -1)
        described = seen[TRACKS][starts].permute(1, 2, 0).contiguous()
        people = seen[PEOPLE][frames].permute(3, 2, 0, 1).contiguous()
        paths, is_known = real_paths(described[:2], people, pose_of(seen)[:, frames], episodes)
        loss, error = forecast_loss(forecaster(described), paths, is_known)
        return [
            Loss("auxiliary/forecast", loss, FORECAST_WEIGHT * inputs.aux_coef),
            Loss("auxiliary/forecast_error", error),
        ]

    def follow_episode(self) -> Callable[[dict[str, NDArray]], NDArray]:
        """A function that takes each observation of one episode, and returns its forecasts.

        An observation is a batch of one. The result is as `socialnav_env.evaluation.Agent` has it.
        """
        state = torch.zeros(self.perception.state_size, 1, device=self.device)

        @torch.no_grad()
        def forecast(observation: dict[str, NDArray]) -> NDArray:
            nonlocal state
            seen = {name: torch.as_tensor(x, device=self.device) for name, x in observation.items()}
            percepts = self.perception(seen | self.perception.read(seen), state)
            state, (places, deviations, weights) = percepts.state, percepts.forecasts
            columns = [*places, deviations, weights[:, :, None].expand_as(deviations)]
            return torch.stack(columns, dim=3)[weights[:, 0, 0] > 0, ..., 0].cpu().numpy()

        return forecast
