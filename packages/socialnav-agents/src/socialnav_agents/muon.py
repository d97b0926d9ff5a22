"""Muon (Jordan et al., 2024) for large weight matrices, and Adam for everything else.

`torch.optim.Muon` works in bfloat16, which most CPUs only emulate, and takes matrices alone.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

from socialnav_agents.precision import has_fast_bfloat16

MIN_SIDE = 64  # of a matrix that Muon updates
MOMENTUM = 0.9
STEP_SIZE = 0.4  # the root mean square of an update, in learning rates


class MuonAdam(torch.optim.Adam):
    def __init__(
        self,
        parameters: Iterable[nn.Parameter],
        lr: float,
        eps: float = 1e-5,
        convolutions: bool = False,
    ) -> None:
        """With `convolutions`, each of those counts as a matrix too."""
        groups: dict[bool, list[nn.Parameter]] = {False: [], True: []}
        for weight in parameters:
            is_large = weight.ndim in (2, 3) and min(weight.shape[-2:]) >= MIN_SIDE
            groups[is_large or (convolutions and weight.ndim == 4)].append(weight)
        super().__init__([{"params": group} for group in groups.values()], lr, eps=eps, fused=True)

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        """Update the matrices and clear their gradients, so that Adam skips them."""
        matrices = self.param_groups[1]
        for weight in matrices["params"]:
            if weight.grad is None:
                continue
            momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
            self.state[weight].setdefault("step", torch.zeros(()))  # Adam looks for it on loading
            direction = weight.grad.lerp(momentum.lerp_(weight.grad, 1 - MOMENTUM), MOMENTUM)
            direction = direction.flatten(1) if weight.ndim == 4 else direction
            size = matrices["lr"] * STEP_SIZE * max(direction.shape[-2:]) ** 0.5
            weight.sub_(orthogonalise(direction).reshape(weight.shape), alpha=size)
            weight.grad = None
        super().step()


def orthogonalise(matrices: Tensor) -> Tensor:
    """A matrix, or each of a stack, with its singular values brought near 1 by Newton–Schulz."""
    if matrices.shape[-2] > matrices.shape[-1]:
        return orthogonalise(matrices.mT).mT
    stack = matrices.reshape(-1, *matrices.shape[-2:])
    stack = stack / (stack.norm(dim=(1, 2), keepdim=True) + 1e-9)
    if has_fast_bfloat16(stack.device.type):
        stack = stack.bfloat16()
    for _ in range(4):
        gram = stack @ stack.mT
        polynomial = torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        stack = torch.baddbmm(stack, polynomial, stack, beta=3.4445)
    return stack.view_as(matrices).to(matrices.dtype)
