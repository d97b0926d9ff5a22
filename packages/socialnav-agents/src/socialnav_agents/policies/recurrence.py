"""A GRU over sequences in which episodes begin anywhere."""

import torch
from torch import Tensor, nn
from torch.nn import functional


class EpisodicGru(nn.GRUCell):
    def unroll(self, inputs: Tensor, state: Tensor, is_first: Tensor) -> Tensor:
        """The state after each step, (steps, envs, width). `is_first` clears it before a step."""
        # The inputs' share of the gates needs no state, so one product serves every step.
        from_inputs = functional.linear(inputs, self.weight_ih, self.bias_ih)
        keeps, states, width = (~is_first).unsqueeze(2).to(inputs.dtype), [], self.hidden_size
        sigmoid_inputs, tanh_inputs = from_inputs.split(2 * width, dim=2)
        for sigmoid_input, tanh_input, keep in zip(sigmoid_inputs, tanh_inputs, keeps, strict=True):
            state = state * keep
            from_state = functional.linear(state, self.weight_hh, self.bias_hh)
            sigmoid_state, tanh_state = from_state.split(2 * width, dim=1)
            reset, update = (sigmoid_input + sigmoid_state).sigmoid().chunk(2, dim=1)
            state = torch.lerp(torch.addcmul(tanh_input, reset, tanh_state).tanh(), state, update)
            states.append(state)
        return torch.stack(states)
