"""Undoing a step or a reset that raised part of the way through."""

import numpy as np
from numpy.typing import NDArray

from socialnav_env.sim.simulator import Envs, Simulator
from socialnav_env.sim.state import IDLE, VOXEL


class Rollback:
    """Keeps what a step changes, at far less cost than a snapshot. `restore` puts it back."""

    def __init__(self, simulator: Simulator) -> None:
        state, self._simulator = simulator.state, simulator
        visited = state.robots["voxels_seen"].max()
        parts = (
            state.rules,
            state.robots,
            state.people,
            state.voxels.view(np.uint8)[:, : visited * VOXEL.itemsize],
        )
        self._parts = [(part, part.tobytes()) for part in (*parts, *simulator.task.arrays.values())]
        self._sampler = simulator.sampler.position()
        self._playlist = simulator.playlist, simulator.active
        self._fields: list[tuple[Envs, NDArray, NDArray]] = []

    def keep_goals(self, envs: Envs) -> None:
        """Call before these envs begin episodes. PointNav's fields are too large to keep all."""
        state = self._simulator.state
        self._fields.append((envs, state.targets[envs], state.target_routes[envs]))

    def restore(self) -> None:
        simulator, state = self._simulator, self._simulator.state
        for part, data in self._parts:
            part[...] = np.frombuffer(data, part.dtype).reshape(part.shape)
        for envs, targets, routes in reversed(self._fields):
            state.targets[envs], state.target_routes[envs, : routes.shape[1]] = targets, routes
        simulator.sampler.return_to(self._sampler)
        simulator.playlist, simulator.active = self._playlist
        begun = state.robots["episode"]["scene"] != IDLE
        if begun.any():  # their scenes may have left the pool
            state.robots["slot"][begun] = simulator.make_resident(state.robots["episode"][begun])
