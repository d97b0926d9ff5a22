"""The episodes that envs on a GPU begin next, without waiting for the host.

The host writes them to a ring in pinned memory. A turn is a step or a reset, in which each env
takes at most one. The host learns how many were taken IN_FLIGHT turns late, so it keeps that many
in the ring for each env.
"""

import math
from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from socialnav_env.episodes.dataset import EPISODE
from socialnav_env.runtime.device_memory import DeviceArray, Mirror
from socialnav_env.runtime.gpu import Call
from socialnav_env.runtime.intrinsics import copy_words
from socialnav_env.runtime.launch import SKIP, Kernel
from socialnav_env.runtime.records import record_type
from socialnav_env.scenes.navigation.geodesic import ROUTE, Field
from socialnav_env.scenes.navigation.surface import SPOT
from socialnav_env.sim.goals.point import solve_goal
from socialnav_env.sim.pool import World
from socialnav_env.sim.simulator import Simulator
from socialnav_env.sim.state import State

IN_FLIGHT = 2
LEAST_REFILL = 32  # episodes
ENTRY = record_type([("episode", EPISODE), ("slot", "i8")])
COUNTERS = record_type([(name, "i8") for name in ("turns", "taken_before", "taken")])


class Ring(NamedTuple):
    entries: Any  # ENTRY, pinned
    history: Any  # (IN_FLIGHT,), pinned: the entries taken by the end of each turn
    counters: Any  # (1,) COUNTERS
    group_counts: Any  # the envs that take an entry this turn, in each group of envs
    places: Any  # (envs,), the entry that each took last


class EpisodeQueue:
    def __init__(self, host: Simulator, mirror: Mirror) -> None:
        self._host, self._mirror, envs = host, mirror, len(host.all_envs)
        self._has_fields = host.has_own_field
        self._least = IN_FLIGHT * envs
        # A field takes one thread a long time, so they are solved a batch at once.
        self._spare = envs if self._has_fields else 0
        capacity = self._least + self._spare + max(envs // 8, LEAST_REFILL)
        self._entries, entries = mirror.pinned(capacity, ENTRY)
        self._history, history = mirror.pinned(IN_FLIGHT, np.int64)
        self._groups = mirror.copy_of(np.arange(math.isqrt(envs), dtype=np.int32))
        self._ring = Ring(
            entries,
            history,
            mirror.empty((1,), COUNTERS),
            mirror.empty(self._groups.shape, np.int32),
            mirror.empty((envs,), np.int64),
        )
        self._fields = Field(mirror.empty((0, 0), ROUTE), mirror.empty((capacity, 1), SPOT))  # type: ignore[arg-type]
        self._waits: deque[Callable[[], None]] = deque()
        self.clear()

    def clear(self) -> None:
        self._mirror.gpu.mark()()
        self._waits.clear()
        self._turns = self._taken = self._sampled = self._solved = 0
        self._ring.counters.fill_from(np.zeros(1, COUNTERS))

    def calls(self, envs: DeviceArray, state: Any) -> list[Call]:
        """What gives the next episodes to `envs`, a list of every env or SKIP. Run it each turn."""
        bind, ring = self._mirror.gpu.bind, self._ring
        everyone = self._mirror.of(self._host.all_envs)
        calls = [
            bind(count_takers, self._groups, envs, ring),
            bind(take_episodes, everyone, envs, ring, state.robots),
        ]
        if self._has_fields:
            gates = state.target_routes.shape[1]
            calls.append(bind(take_fields, envs, ring, self._fields, state, threads=gates))
        return calls

    def refill(self) -> None:
        """Call before each turn. It may load scenes, which must then reach the GPU."""
        while len(self._waits) >= IN_FLIGHT:
            self._finish_turn()
        if self._sampled >= self._taken + self._least + self._spare:
            return
        host, capacity = self._host, len(self._entries)
        episodes = host.sampler.sample(self._taken + capacity - self._sampled)
        queued = []
        if host.pool.has_grown:  # others may now leave the pool, if nothing needs them
            self._mirror.download(host.state.robots)
            queued = np.unique(self._waiting()["scene"]).tolist()
        places = np.arange(self._sampled, self._sampled + len(episodes)) % capacity
        self._entries["slot"][places] = host.make_resident(episodes, queued)
        self._entries["episode"][places] = episodes
        self._sampled += len(episodes)

    def resize_fields(self, gates: int) -> None:
        if self._has_fields and gates != self._fields.routes.shape[1]:
            routes = self._mirror.empty((len(self._entries), gates), ROUTE)
            self._fields, self._solved = self._fields._replace(routes=routes), self._taken  # type: ignore[arg-type]

    def solve_fields(self, world: Any, state: Any) -> None:
        """Call before each turn, once the scenes are on the GPU."""
        while self._has_fields and self._solved < self._taken + self._least:
            rows = self._mirror.of(self._host.all_envs)[: self._sampled - self._solved]
            arguments = self._solved, world, self._ring, state.search, self._fields
            self._mirror.gpu.bind(solve_queued_goals, rows, *arguments)()
            self._solved += len(rows)

    def end_turn(self) -> None:
        self._waits.append(self._mirror.gpu.mark())

    def put_back(self) -> None:
        """Wait for the GPU, and return the episodes that have not begun to the sampler."""
        while self._waits:
            self._finish_turn()
        self._host.sampler.put_back(self._waiting())
        self.clear()

    def _finish_turn(self) -> None:
        self._waits[0]()
        self._waits.popleft()
        self._taken, self._turns = int(self._history[self._turns % IN_FLIGHT]), self._turns + 1

    def _waiting(self) -> NDArray:
        return self._entries["episode"][np.arange(self._taken, self._sampled) % len(self._entries)]


@Kernel
def count_takers(group: int, lane: int, envs: NDArray, ring: Ring) -> None:
    size, count = -(-len(envs) // len(ring.group_counts)), 0
    for env in envs[group * size : (group + 1) * size]:
        count += env != SKIP
    ring.group_counts[group] = count
    if group == 0:
        ring.counters[0].taken_before = ring.counters[0].taken


@Kernel
def take_episodes(env: int, lane: int, envs: NDArray, ring: Ring, robots_out: NDArray) -> None:
    """Envs take entries in their order, as on the CPU. An atomic counter would race."""
    takes, is_last, counters = envs[env] != SKIP, env == len(envs) - 1, ring.counters[0]
    if not (takes or is_last):
        return
    size, place = -(-len(envs) // len(ring.group_counts)), counters.taken_before
    for count in ring.group_counts[: env // size]:
        place += count
    for other in envs[env // size * size : env]:
        place += other != SKIP
    if takes:
        ring.places[env] = place % len(ring.entries)
        entry, robot = ring.entries[ring.places[env]], robots_out[env]
        copy_words(entry.episode, robot.episode)
        robot.slot = entry.slot
    if is_last:
        counters.taken = ring.history[counters.turns % IN_FLIGHT] = place + takes
        counters.turns += 1


@Kernel
def solve_queued_goals(
    row: int, lane: int, first: int, world: World, ring: Ring, search: NDArray, fields_out: Field
) -> None:
    place = (first + row) % len(ring.entries)
    field = Field(fields_out.routes[place], fields_out.goals[place])
    solve_goal(world, ring.entries[place], search[lane], field)


@Kernel
def take_fields(env: int, gate: int, ring: Ring, fields: Field, state_out: State) -> None:
    copy_words(fields.routes[ring.places[env], gate], state_out.target_routes[env, gate])
    if gate == 0:
        copy_words(fields.goals[ring.places[env], 0], state_out.targets[env, 0])
