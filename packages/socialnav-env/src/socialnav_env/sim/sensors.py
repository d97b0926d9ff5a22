"""What the robot senses without its cameras."""

import math

from numpy.typing import NDArray

from socialnav_env.render.camera import to_frame
from socialnav_env.runtime.jit import FAR, ONE, ZERO, Record, f32, portable
from socialnav_env.runtime.vectors import floor, ground_distance, load, sub
from socialnav_env.sim.crowd import PI, gap_between, wrap_angle


@portable
def sense_pose(robot: Record) -> None:
    episode, position = robot.episode, load(robot.position)
    right, _, back = to_frame(sub(position, load(episode.start.position)), episode.yaw)
    robot.gps[0], robot.gps[1] = -back, right
    robot.compass[0] = min(max(wrap_angle(robot.yaw - episode.yaw), -PI), PI)
    right, _, back = to_frame(sub(load(episode.target.position), position), robot.yaw)
    robot.pointgoal_with_gps_compass[0] = ground_distance(position, load(episode.target.position))
    robot.pointgoal_with_gps_compass[1] = math.atan2(-right, -back)


@portable
def sense_people(rules: Record, robot: Record, people: NDArray, compass_out: NDArray) -> float:
    """Set `risk` and the social compass. Returns the distance to the nearest person."""
    position, sectors, nearest = load(robot.position), len(compass_out), FAR
    for sector in range(sectors):
        compass_out[sector] = ZERO
    for person in people:
        gap = gap_between(rules, position, load(person.position))
        right, _, back = to_frame(sub(load(person.position), position), robot.yaw)
        sector = floor(math.atan2(right, -back) / (f32(2) * PI) * f32(sectors)) % sectors
        compass_out[sector] = max(compass_out[sector], ONE - gap / rules.compass_radius)
        nearest = min(nearest, gap)
    robot.risk[0] = max(ZERO, ONE - nearest / rules.risk_radius)
    return nearest
