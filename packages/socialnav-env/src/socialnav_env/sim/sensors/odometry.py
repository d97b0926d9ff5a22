"""`gps` and `compass`: the robot's pose in the frame of its start."""

import math

from gymnasium import spaces
from numpy.typing import NDArray

from socialnav_env.render.camera import to_frame
from socialnav_env.runtime.launch import Kernel
from socialnav_env.runtime.vectors import PI, load, sub, wrap_angle
from socialnav_env.sim.parts import LIGHT, Observation, Part, Setup, Stage
from socialnav_env.sim.pool import World
from socialnav_env.sim.state import MAX_RANGE_M, State


def declare(setup: Setup) -> Part:
    gps, compass = setup.zeros(2), setup.zeros(1)
    return Part(
        sense=[Stage(sense_poses, gps, compass, cost=LIGHT)],
        arrays={"gps": gps, "compass": compass},
        observations={
            "gps": Observation(spaces.Box(-MAX_RANGE_M, MAX_RANGE_M, (2,)), gps),
            "compass": Observation(spaces.Box(-math.pi, math.pi, (1,)), compass),
        },
    )


@Kernel
def sense_poses(
    env: int, lane: int, world: World, state: State, gps_out: NDArray, compass_out: NDArray
) -> None:
    robot = state.robots[env]
    start, yaw = load(robot.episode.start.position), robot.episode.yaw
    right, _, back = to_frame(sub(load(robot.position), start), yaw)
    gps_out[env, 0], gps_out[env, 1] = -back, right
    compass_out[env, 0] = min(max(wrap_angle(robot.yaw - yaw), -PI), PI)
