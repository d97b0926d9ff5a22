"""PyTorch's CUDA graphs on the CPU: a replay repeats the captured operations on the same memory."""

import contextlib

import torch
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import TorchDispatchMode

WAITS = ("_local_scalar_dense", "nonzero", "masked_select", "equal", "lift_fresh")


class RecordedGraph(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self._operations, self._has_run = [], False

    def __torch_dispatch__(self, operation, types, arguments=(), options=None):
        name = operation._schema.name.removeprefix("aten::")
        # On the CPU, `one_hot` checks its input; on a GPU it does not.
        if name == "_local_scalar_dense" and arguments[0].dtype == torch.int64:
            return operation(*arguments)
        assert name not in WAITS, f"{name} waits for the GPU, which a capture forbids"
        outputs = operation(*arguments, **(options or {}))
        self._operations.append((operation, arguments, options or {}, outputs))
        return outputs

    def register_generator_state(self, generator):
        pass

    def pool(self):
        return None

    @torch.no_grad()
    def replay(self):
        if not self._has_run:  # unlike a GPU's, this capture has already done the work once
            self._has_run = True
            return
        for operation, arguments, options, outputs in self._operations:
            if operation.is_view or torch.Tag.inplace_view in operation.tags:
                continue
            results = operation(*arguments, **options)
            for output, result in zip(*map(pytree.tree_leaves, (outputs, results)), strict=True):
                if isinstance(output, torch.Tensor) and output.data_ptr() != result.data_ptr():
                    output.data.copy_(result)


def capture_on_the_cpu(monkeypatch):
    monkeypatch.setattr("socialnav_agents.ddppo.graphs.DEVICE_TYPE", "cpu")
    monkeypatch.setattr(torch.cuda, "CUDAGraph", RecordedGraph)
    monkeypatch.setattr(torch.cuda, "graph", lambda graph, *_: graph)
    monkeypatch.setattr(torch.cuda, "Stream", lambda: None)
    monkeypatch.setattr(torch.cuda, "device", lambda _: contextlib.nullcontext())
