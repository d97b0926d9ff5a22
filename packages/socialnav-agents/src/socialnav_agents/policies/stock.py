"""The interface through which stock `sb3_contrib.RecurrentPPO` trains a policy."""

import warnings
from types import SimpleNamespace
from typing import Any

import torch
from sb3_contrib.common.recurrent.policies import RecurrentActorCriticPolicy
from sb3_contrib.common.recurrent.type_aliases import RNNStates
from stable_baselines3.common.distributions import Distribution
from torch import Tensor

from socialnav_agents.policies.base import SequencePolicy, map_tensors

LstmState = tuple[Tensor, ...]  # hidden and cell, each (layers, envs, width)


class RecurrentPolicy(SequencePolicy, RecurrentActorCriticPolicy):
    """Presents its whole state to `RecurrentPPO` as the hidden state of a one-layer LSTM."""

    @property
    def lstm_actor(self) -> Any:  # type: ignore[override]
        """The sizes that `RecurrentPPO` reads to allocate its states."""
        return SimpleNamespace(num_layers=1, hidden_size=self.state_size)

    @property
    def untrained_by_stock(self) -> list[str]:
        """The parts of the policy that `RecurrentPPO` has no loss for."""
        return ["the tethered head"] if self.tethered else []

    def forward(  # type: ignore[override]
        self, obs: Any, lstm_states: RNNStates, episode_starts: Tensor, deterministic: bool = False
    ) -> tuple[Tensor, Tensor, Tensor, RNNStates]:
        """Actions, values (envs, 1), log-probabilities (envs,) and states, for `RecurrentPPO`."""
        choice, values, state = self._play(obs, lstm_states.pi, episode_starts)
        actions = choice.get_actions(deterministic)
        return actions, values, choice.log_prob(actions), RNNStates(state, state)

    def get_distribution(  # type: ignore[override]
        self, obs: Any, lstm_states: LstmState, episode_starts: Tensor
    ) -> tuple[Distribution, LstmState]:
        """The distribution over each env's action, and the next state, for `RecurrentPPO`."""
        choice, _, state = self._play(obs, lstm_states, episode_starts)
        return choice, state

    def predict_values(  # type: ignore[override]
        self, obs: Any, lstm_states: LstmState, episode_starts: Tensor
    ) -> Tensor:
        """The values, (envs, 1), for `RecurrentPPO`."""
        return self._play(obs, lstm_states, episode_starts)[1]

    def evaluate_actions(  # type: ignore[override]
        self, obs: Any, actions: Tensor, lstm_states: RNNStates, episode_starts: Tensor
    ) -> tuple[Tensor, Tensor, Tensor | None]:
        """Values, (batch, 1), and the actions' log-probabilities and entropies, (batch,)."""
        if untrained := ", ".join(self.untrained_by_stock):
            warnings.warn(
                f"RecurrentPPO has no auxiliary losses, so it does not train {untrained}. "
                "socialnav_agents.DDPPO does.",
                stacklevel=2,
            )
        choice, values, _ = self._play(obs, lstm_states.pi, episode_starts)
        return values, choice.log_prob(actions), choice.entropy()

    def _play(
        self, observations: Any, state: LstmState, starts: Tensor
    ) -> tuple[Distribution, Tensor, LstmState]:
        """RecurrentPPO lists one sequence after another, and `unroll` one step after another."""
        sequences, head = state[0].shape[1], self.heads.acting

        def by_step(values: Tensor) -> Tensor:
            return values.unflatten(0, (sequences, -1)).transpose(0, 1)

        def by_sequence(values: Tensor) -> Tensor:
            return values.transpose(0, 1).flatten(0, 1)

        stored = map_tensors(lambda x: by_step(x).flatten(0, 1), self.preprocess(observations))
        outputs = self.unroll(stored, state[0][0], by_step(starts).to(torch.bool))
        choice = self.heads.action_head.for_sb3(by_sequence(outputs.action_parameters[:, :, head]))
        values = by_sequence(outputs.values[:, :, head, None])
        return choice, values, (outputs.state[None], state[1])
