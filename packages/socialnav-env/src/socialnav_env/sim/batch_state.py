"""The read-only view of a batch that users' terms and agents are given."""

import functools
from collections.abc import Callable
from typing import Any

from socialnav_env.sim.settings import Settings


def _array(compute: Callable[[Any], Any]) -> property:
    """Computed on first use, and never a view of the simulator's own memory."""

    @functools.wraps(compute)
    def get(self: "BatchState") -> Any:
        if compute not in self._found:
            self._found[compute] = compute(self)
        return self._backend.read_only(self._found[compute])

    return property(get)


class BatchState:
    """Every env of a batch, as read-only arrays with the env axis first: CuPy's on CUDA.

    The frame is the world's, in metres, seconds and radians, with Y up. It describes one moment:
    arrays that you have read are yours to keep, and the object itself is not.
    """

    def __init__(self, backend: Any) -> None:
        self._backend, self._state = backend, backend.simulator.state
        self._found: dict[Callable, Any] = {}

    @property
    def settings(self) -> Settings:
        """The env's arguments."""
        return self._backend.simulator.settings

    @_array
    def position(self) -> Any:
        """(envs, 3): the robot's, on the floor."""
        return self._robots("position")

    @_array
    def yaw(self) -> Any:
        """(envs,): 0 faces −Z, and it grows to the left."""
        return self._robots("yaw")

    @_array
    def velocity(self) -> Any:
        """(envs, 3): the robot's, over the latest step; 0 at an episode's start."""
        return (self.position - self._robots("last_position")) / self.settings.step_duration

    @_array
    def action(self) -> Any:
        """(envs,): that of the latest step; 0 at an episode's start."""
        return self._robots("last_action")

    @_array
    def steps(self) -> Any:
        """(envs,): taken in this episode."""
        return self._robots("steps")

    @_array
    def episode_index(self) -> Any:
        """(envs,): in the split."""
        return self._backend.array(self._state.robots["episode"]["index"]).copy()

    @_array
    def collided(self) -> Any:
        """(envs,): whether the robot met a wall or furniture in the latest step."""
        return self._robots("collided")

    @_array
    def distance_to_goal(self) -> Any:
        """(envs,): along the navmesh."""
        return self._robots("distance_to_goal")

    @_array
    def people_positions(self) -> Any:
        """(envs, people, 3). Someone who is absent lies 10 km below the floor."""
        return self._people("position")

    @_array
    def people_velocities(self) -> Any:
        """(envs, people, 3), level."""
        return self._people("velocity")

    @_array
    def people_present(self) -> Any:
        """(envs, people): false in the rows that a scenario leaves unused."""
        return self._people("is_present") != 0

    @_array
    def people_distances(self) -> Any:
        """(envs, people): level, between centres, through walls.

        It is infinite for anyone who is absent or on another storey.
        """
        xp, offsets = self._backend.xp, self.people_positions - self.position[:, None]
        distances = xp.hypot(offsets[..., 0], offsets[..., 2])
        counts = self.people_present & (abs(offsets[..., 1]) <= self.settings.storey_gap)
        return xp.where(counts, distances, distances.dtype.type("inf"))

    @_array
    def people_visible(self) -> Any:
        """(envs, people): within the camera's `hfov` and in its line of sight, at any range."""
        stages, visible = self._backend.simulator.sight
        self._backend.run(stages, self._backend.active)
        return self._backend.array(visible).copy()

    def _robots(self, name: str) -> Any:
        return self._backend.array(self._state.robots[name]).copy()

    def _people(self, name: str) -> Any:
        return self._backend.array(self._state.people[name]).copy()
