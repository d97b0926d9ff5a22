"""A binary heap in an array, for searches that may not allocate."""

from numpy.typing import NDArray

from socialnav_env.runtime.jit import i64, inlined
from socialnav_env.runtime.records import record_type

ENTRY = record_type([("cost", "f4"), ("item", "i4")])


@inlined
def push(heap: NDArray, size: int, cost: float, item: int) -> int:
    """Returns the new size. A full heap drops the item."""
    if size == len(heap):
        return size
    place = size
    while place and heap[(place - 1) // 2].cost > cost:
        heap[place], place = heap[(place - 1) // 2], (place - 1) // 2
    heap[place].cost, heap[place].item = cost, item
    return size + 1


@inlined
def pop(heap: NDArray, size_after: int) -> tuple[float, int]:
    """The cheapest entry's cost and item."""
    cheapest, last, place = (heap[0].cost, i64(heap[0].item)), heap[size_after], 0
    while 2 * place + 1 < size_after:
        child = 2 * place + 1
        child += child + 1 < size_after and heap[child + 1].cost < heap[child].cost
        if heap[child].cost >= last.cost:
            break
        heap[place], place = heap[child], child
    heap[place] = last
    return cheapest
