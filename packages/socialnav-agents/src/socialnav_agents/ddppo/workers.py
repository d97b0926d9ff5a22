"""The processes that train together. Without `torch.distributed` there is one, and no waiting."""

import contextlib
import math
import os
from collections.abc import Iterable, Iterator
from datetime import timedelta
from typing import Any, TypeVar

import torch
from torch import Tensor, distributed, nn

PATIENCE = timedelta(minutes=10)  # for a worker that has gone silent without closing its socket
LEAST_SHARE = 0.25  # the share of a rollout that a preempted worker still collects

Value = TypeVar("Value")


class WorkerLostError(ConnectionError):
    pass


@contextlib.contextmanager
def join_workers(device: str = "cpu") -> Iterator[tuple[int, int]]:
    """Join the process group that `torchrun` started, if any, until the block ends.

    Args:
        device: "cpu", which uses Gloo; or "cuda", which uses NCCL and gives each worker the GPU of
            its local rank.

    Yields:
        This worker's rank and the number of workers; (0, 1) without `torchrun`.
    """
    if "WORLD_SIZE" not in os.environ:
        yield 0, 1
        return
    if device.startswith("cuda:"):
        raise ValueError(f"under torchrun each worker takes its own GPU; give cuda, not {device}")
    if device == "cuda":
        local_rank, gpus = int(os.environ["LOCAL_RANK"]), torch.cuda.device_count()
        if local_rank >= gpus:
            raise ValueError(f"this machine has {gpus} GPUs; lower torchrun's --nproc-per-node")
        torch.cuda.set_device(local_rank)
        torch.cuda.synchronize()  # makes its context current, for the simulator too
    distributed.init_process_group("nccl" if device == "cuda" else "gloo", timeout=PATIENCE)
    try:
        yield distributed.get_rank(), distributed.get_world_size()
    finally:
        distributed.destroy_process_group()


@contextlib.contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        if isinstance(error, torch.OutOfMemoryError):
            raise
        raise WorkerLostError(f"another worker has died or cannot be reached ({error})") from error


class Workers:
    def __init__(self) -> None:
        self.rank, self.count, self._rollouts = 0, 1, 0
        if distributed.is_available() and distributed.is_initialized():
            self.rank, self.count = distributed.get_rank(), distributed.get_world_size()
            # A channel of its own, since an update may be averaging gradients on another thread.
            host: Any = distributed.new_group(backend="gloo", timeout=PATIENCE)
            self._host, self._store = host, host.get_group_store()

    def gather(self, value: Value) -> list[Value]:
        """Every worker's value, by rank."""
        values = [value] * self.count
        if self.count > 1:
            with _explained():
                distributed.all_gather_object(values, value, self._host)
        return values

    def total(self, values: Tensor) -> Tensor:
        """The sum over workers, in place."""
        if self.count > 1:
            with _explained():
                distributed.all_reduce(values)
        return values

    def copy_first(self, module: nn.Module) -> None:
        """Give every worker the first one's weights."""
        if self.count > 1:
            with _explained():
                for tensor in (*module.parameters(), *module.buffers()):
                    distributed.broadcast(tensor.data, 0)

    def average_gradients(self, weights: Iterable[nn.Parameter]) -> None:
        if self.count == 1:
            return
        grads = []
        for weight in filter(lambda weight: weight.requires_grad, weights):
            weight.grad = torch.zeros_like(weight) if weight.grad is None else weight.grad
            grads.append(weight.grad)
        mean = self.total(torch.cat([grad.flatten() for grad in grads])).div_(self.count)
        for grad, part in zip(grads, mean.split([grad.numel() for grad in grads]), strict=True):
            grad.copy_(part.view_as(grad))

    def is_straggling(self, share_collected: float, quorum: float) -> bool:
        """Whether so many others have finished their rollouts that this one should cut its own."""
        needed = math.ceil(quorum * self.count - 1e-9)
        if needed >= self.count or share_collected < LEAST_SHARE:
            return False
        with _explained():
            return self._store.add("finished", 0) - self._rollouts * self.count >= needed

    def finish_rollout(self) -> None:
        self._rollouts += 1
        if self.count > 1:
            with _explained():
                self._store.add("finished", 1)
