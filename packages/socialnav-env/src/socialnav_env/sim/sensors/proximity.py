"""`risk` and `social_compass`, which see people through walls. `info` always has them."""

import math

from gymnasium import spaces
from numpy.typing import NDArray

from socialnav_env.render.camera import to_frame
from socialnav_env.runtime.jit import FAR, ONE, ZERO, f32
from socialnav_env.runtime.launch import Kernel
from socialnav_env.runtime.vectors import PI, floor, load, sub
from socialnav_env.sim.parts import LIGHT, Observation, Part, Setup, Stage
from socialnav_env.sim.people.distances import gap_to
from socialnav_env.sim.pool import World
from socialnav_env.sim.privileged import PROXIMITY_SENSORS
from socialnav_env.sim.state import State


def declare(setup: Setup) -> Part:
    risk, compass = setup.zeros(1), setup.zeros(setup.settings.compass_sectors)
    arrays = dict(zip(PROXIMITY_SENSORS, (risk, compass), strict=True))
    part = Part(arrays=arrays, info=arrays)
    if setup.rows:
        part.sense.append(Stage(sense_people, risk, compass, cost=LIGHT))
    if setup.settings.proximity_sensors:
        for name, values in arrays.items():
            space = spaces.Box(0, 1, values.shape[1:])
            part.observations[name] = Observation(space, values, is_privileged=True)
    return part


@Kernel
def sense_people(
    env: int, lane: int, world: World, state: State, risk_out: NDArray, compass_out: NDArray
) -> None:
    rules, robot, compass = state.rules[0], state.robots[env], compass_out[env]
    position, sectors, nearest = load(robot.position), len(compass), FAR
    for sector in range(sectors):
        compass[sector] = ZERO
    for person in state.people[env]:
        gap = gap_to(rules, person, position)
        if gap < rules.compass_radius:
            right, _, back = to_frame(sub(load(person.position), position), robot.yaw)
            sector = floor(math.atan2(right, -back) / (f32(2) * PI) * f32(sectors)) % sectors
            compass[sector] = max(compass[sector], ONE - gap / rules.compass_radius)
        nearest = min(nearest, gap)
    risk_out[env, 0] = max(ZERO, ONE - nearest / rules.risk_radius)
