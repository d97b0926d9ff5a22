"""The observation that an agent is given."""

from __future__ import annotations

from collections.abc import Collection
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from numpy.typing import NDArray


class Observations(dict):
    """Even `get` fails for a privileged sensor that is withheld, which must not read as None."""

    goal_name = "point"  # what `objectgoal` means in this dataset; set for one episode's alone
    settings: Any  # these two likewise
    pitch = 0.0  # of the camera, radians up

    def __init__(self, values: Any = (), withheld: Collection[str] = ()) -> None:
        super().__init__(values)
        self.withheld = withheld

    @property
    def intrinsics(self) -> NDArray[np.float64]:
        """The cameras' 3 × 3 matrix."""
        return self.settings.intrinsics

    @property
    def camera_pose(self) -> NDArray[np.float64]:
        """4 × 4, from OpenCV's camera axes to the episode's: forward, left and up from its start.

        It follows from `gps` and `compass`, so it drifts as they do, and knows no change of height.
        """
        (forward, right), yaw = self["gps"], float(self["compass"][0])
        ahead, up = np.array([np.cos(yaw), np.sin(yaw), 0]), np.array([0, 0, 1])
        axis, pose = np.cos(self.pitch) * ahead + np.sin(self.pitch) * up, np.eye(4)
        across = np.cross(ahead, up)
        place = forward, -right, self.settings.eye_height
        pose[:3] = np.column_stack([across, np.cross(axis, across), axis, place])
        return pose

    def get(self, name: str, default: Any = None) -> Any:
        return self[name] if name in self.withheld else super().get(name, default)
