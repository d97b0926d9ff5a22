"""CUDA graphs of a policy's work, which replace thousands of small kernel launches."""

import gc
from collections.abc import Callable, Hashable
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils import _pytree as pytree

DEVICE_TYPE = "cuda"
_OWN_MODULES = ("socialnav_agents.", "torch.nn.")


def fingerprint(policy: Any) -> list | None:
    """The policy's settings and addresses that a graph depends on; None if it cannot be captured.

    A replay runs no Python. So a policy with users' modules, methods or hooks is never captured.
    """
    if policy.device.type != DEVICE_TYPE or not policy.can_be_captured:
        return None
    found: list = [torch.backends.cudnn.deterministic, torch.get_float32_matmul_precision()]
    for module in policy.modules():
        hooks = module._forward_hooks, module._forward_pre_hooks, module._backward_hooks
        is_patched = any(callable(getattr(type(module), name, None)) for name in _public(module))
        if not type(module).__module__.startswith(_OWN_MODULES) or any(hooks) or is_patched:
            return None
        found += [x for x in vars(module).values() if isinstance(x, int | float | str | None)]
    if any(weight._backward_hooks for weight in policy.parameters()):
        return None
    return found + [(x.data_ptr(), x.requires_grad) for x in _tensors_of(policy)]


def _public(module: nn.Module) -> list[str]:
    return [name for name in vars(module) if name in ("_encode", "_see") or name[0] != "_"]


def _tensors_of(policy: nn.Module) -> list[Tensor]:
    return [*policy.parameters(), *policy.buffers()]


class Graphs:
    """Runs functions of a policy as they are, or as graphs once nothing changes between rounds.

    Attributes:
        generator: The only source of random numbers that the functions may use.
    """

    def __init__(self, device: torch.device) -> None:
        self.generator, self._device = torch.Generator(device), device
        self._fixed: Any = None
        self._captures = False
        self._graphs: dict[Hashable, _Graph | None] = {}  # None for what has only run directly
        self._held: list[Tensor] = []

    def __len__(self) -> int:
        return sum(graph is not None for graph in self._graphs.values())

    def begin_round(self, policy: Any, *constants: Any) -> None:
        """`constants` are any other values that the functions read."""
        found = fingerprint(policy)
        fixed = found and (found, constants)
        self._captures, self._fixed = bool(fixed) and fixed == self._fixed, fixed
        if not self._captures:
            self._graphs.clear()
        self._held = [tensor.data for tensor in _tensors_of(policy)] if fixed else []

    def run(self, key: Hashable, function: Callable[..., Any], *inputs: Any) -> Any:
        """`function(*inputs)`, for nested tensors. Calls with one key must do the same work."""
        if not self._fixed:
            return function(*inputs)
        leaves, structure = pytree.tree_flatten(inputs)
        key = key, *(None if x is None else (x.shape, x.dtype) for x in leaves)
        if not self._captures or key not in self._graphs:  # warm up cuDNN and cuBLAS first
            self._graphs[key] = None
            return function(*inputs)
        with torch.cuda.device(self._device):
            if (graph := self._graphs[key]) is None:
                pool = next((each.pool for each in self._graphs.values() if each), None)
                graph = _Graph(function, leaves, structure, self.generator, pool)
                self._graphs[key] = graph
            return graph.replay(leaves)


class _Graph:
    def __init__(
        self, function: Callable, leaves: list, structure: Any, generator: Any, pool: Any
    ) -> None:
        self._inputs, self._graph = _copies(leaves), torch.cuda.CUDAGraph()
        if torch.__version__ < "2.16":  # which finds generators by itself
            self._graph.register_generator_state(generator)
        collects = gc.isenabled()
        gc.disable()  # freeing an old env's memory would end the capture
        try:
            with torch.cuda.graph(self._graph, pool, torch.cuda.Stream(), "thread_local"):
                outputs = function(*pytree.tree_unflatten(self._inputs, structure))
        finally:
            if collects:
                gc.enable()
        self._outputs, self._structure = pytree.tree_flatten(outputs)
        self.pool = self._graph.pool()

    def replay(self, leaves: list) -> Any:
        _copy(leaves, self._inputs)
        self._graph.replay()
        return pytree.tree_unflatten(_copies(self._outputs), self._structure)


def _copies(leaves: list) -> list:
    copies = [None if leaf is None else torch.empty_like(leaf) for leaf in leaves]
    _copy(leaves, copies)
    return copies


def _copy(sources: list, targets: list) -> None:
    """Copy tensors of one dtype in one launch, where their layouts allow."""
    groups: dict[tuple, tuple[list, list]] = {}
    for source, target in zip(sources, targets, strict=True):
        if source is not None:
            group = groups.setdefault((source.dtype, source.stride() == target.stride()), ([], []))
            group[0].append(target)
            group[1].append(source)
    for group in groups.values():
        torch._foreach_copy_(*group)
