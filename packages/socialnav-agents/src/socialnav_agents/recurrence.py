"""Recurrent networks over sequences in which episodes begin anywhere.

Several independent networks run side by side, so a step costs the same few calls for six as for
one. Shapes use T for steps, M for those networks, N for envs and H for their width.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

CELLS = {"gru": (3, 1), "lstm": (4, 2)}  # gates, and vectors in the state


class Recurrence(nn.Module):
    """`count` stacked GRUs or LSTMs that read the same input."""

    def __init__(
        self, inputs: int, width: int, count: int = 1, layers: int = 1, cell: str = "gru"
    ) -> None:
        super().__init__()
        if cell not in CELLS:
            raise ValueError(f"cell={cell!r} is not accepted; give {' or '.join(map(repr, CELLS))}")
        gates, vectors = CELLS[cell]
        self._unroll = _unroll_gru if cell == "gru" else _unroll_lstm
        self._state_shape = layers, vectors, count, width
        self.state_size = layers * vectors * count * width

        def weights(*shape: int) -> nn.Parameter:
            return nn.Parameter(torch.empty(shape).uniform_(-(width**-0.5), width**-0.5))

        def for_layers(number: int, rows: int) -> nn.ParameterList:
            return nn.ParameterList(weights(count, rows, gates * width) for _ in range(number))

        self.from_input = weights(count * gates * width, inputs)
        self.from_below, self.from_state = for_layers(layers - 1, width), for_layers(layers, width)
        self.input_biases, self.state_biases = for_layers(layers, 1), for_layers(layers, 1)

    def forward(self, inputs: Tensor, state: Tensor, is_first: Tensor) -> tuple[Tensor, Tensor]:
        """The top layer after each step, (T, M, N, H), and the last state, (N, state_size).

        `inputs` is (T, N, features). `is_first`, (T, N), clears the state before a step.
        """
        keeps = (~is_first)[:, None, :, None].to(inputs.dtype)
        states = state.unflatten(1, self._state_shape).permute(1, 2, 3, 0, 4)
        # The inputs' share of the gates needs no state, so one product serves every step.
        gates = functional.linear(inputs, self.from_input, self.input_biases[0].flatten())
        gates = gates.to(state.dtype)  # which autocast may have shortened
        gates, last = gates.unflatten(2, (states.shape[2], -1)).transpose(1, 2), []
        for layer, start in enumerate(states):
            weight, bias = self.from_state[layer], self.state_biases[layer]
            with torch.autocast(gates.device.type, enabled=False):
                outputs, end = self._unroll(gates, start, keeps, weight, bias)
            last.append(end)
            if layer < len(self.from_below):
                gates = torch.einsum("tmnh,mhg->tmng", outputs, self.from_below[layer])
                gates = gates + self.input_biases[layer + 1]
        return outputs, torch.stack(last).permute(3, 0, 1, 2, 4).flatten(1)


def _unroll_lstm(
    gates: Tensor, state: Tensor, keeps: Tensor, weight: Tensor, bias: Tensor
) -> tuple[Tensor, Tensor]:
    (hidden, cell), outputs = state, []
    for from_input, keep in zip(gates + bias, keeps, strict=True):
        admit, retain, new, emit = torch.baddbmm(from_input, hidden * keep, weight).chunk(4, dim=2)
        cell = torch.addcmul(retain.sigmoid() * cell * keep, admit.sigmoid(), new.tanh())
        hidden = emit.sigmoid() * cell.tanh()
        outputs.append(hidden)
    return torch.stack(outputs), torch.stack([hidden, cell])


def _unroll_gru(
    gates: Tensor, state: Tensor, keeps: Tensor, weight: Tensor, bias: Tensor
) -> tuple[Tensor, Tensor]:
    unroll = _plain_gru if torch.compiler.is_exporting() else FusedGru.apply
    outputs = unroll(gates, state[0], keeps, weight, bias)
    return outputs, outputs[-1:]


def _plain_gru(gates: Tensor, state: Tensor, keeps: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """`FusedGru` without its writes in place, which cannot be exported."""
    outputs, sizes = [], [2 * state.shape[2], state.shape[2]]
    for from_input, keep in zip(gates, keeps, strict=True):
        old = state * keep
        both, seen = from_input.split(sizes, dim=2)
        from_state, recalled = torch.baddbmm(bias, old, weight).split(sizes, dim=2)
        reset, update = (both + from_state).sigmoid().chunk(2, dim=2)
        new = (seen + reset * recalled).tanh()
        state = new + update * (old - new)
        outputs.append(state)
    return torch.stack(outputs)


class FusedGru(torch.autograd.Function):
    """A whole sequence as one node of the graph.

    Autograd would spend some twenty calls on each step back. Here every local derivative is taken
    for all steps at once, which leaves five.
    """

    @staticmethod
    def forward(
        context: Any, gates: Tensor, state: Tensor, keeps: Tensor, weight: Tensor, bias: Tensor
    ) -> Tensor:
        """`gates` is the inputs' share, (T, M, N, 3H): reset, update, new. Returns (T, M, N, H)."""
        steps, width = len(gates), state.shape[2]
        olds, news, outputs = (state.new_empty(steps, *state.shape) for _ in range(3))
        mixed = state.new_empty(gates.shape)  # the reset and update gates, and the state's `new`
        mixed[..., 2 * width :] = bias[..., 2 * width :]
        torch.add(gates[..., : 2 * width], bias[..., : 2 * width], out=mixed[..., : 2 * width])
        columns = keeps, olds, mixed, mixed[..., : 2 * width], *mixed.chunk(3, dim=3)
        rows = zip(*columns, gates[..., 2 * width :], news, outputs, strict=True)
        for keep, old, all_three, both, reset, update, recalled, seen, new, output in rows:
            all_three.baddbmm_(torch.mul(state, keep, out=old), weight)
            both.sigmoid_()
            torch.addcmul(seen, reset, recalled, out=new).tanh_()
            state = torch.lerp(new, old, update, out=output)
        context.save_for_backward(keeps, weight, olds, mixed, news)
        return outputs

    @staticmethod
    def backward(context: Any, output_grads: Tensor) -> tuple[Tensor | None, ...]:
        keeps, weight, olds, mixed, news = context.saved_tensors
        resets, updates, recalled = mixed.chunk(3, dim=3)
        # How an output changes with each gate, before its squashing.
        slopes = torch.empty_like(mixed)
        by_reset, by_update, by_recalled = slopes.chunk(3, dim=3)
        admitted = 1 - updates
        by_new = torch.addcmul(admitted, admitted * news, news, value=-1)
        torch.mul(by_new, resets, out=by_recalled)
        torch.mul(by_recalled, torch.addcmul(recalled, recalled, resets, value=-1), out=by_reset)
        torch.mul((olds - news).mul_(updates), admitted, out=by_update)

        grads = output_grads.clone(memory_format=torch.contiguous_format)
        carried, transposed = torch.zeros_like(olds[0]), weight.mT.contiguous()
        rows = zip(grads, slopes, slopes.unflatten(3, (3, -1)), updates, keeps, strict=True)
        for grad, slope, slope_by_gate, update, keep in reversed(list(rows)):
            slope_by_gate.mul_(grad.add_(carried).unsqueeze(2))
            carried = (grad * update).baddbmm_(slope, transposed).mul_(keep)
        weight_grad = torch.einsum("tmnh,tmng->mhg", olds, slopes)
        bias_grad = slopes.sum(dim=0).sum(dim=1, keepdim=True)
        torch.mul(by_new, grads, out=by_recalled)  # the inputs' `new` passes no reset gate
        return slopes, carried, None, weight_grad, bias_grad
