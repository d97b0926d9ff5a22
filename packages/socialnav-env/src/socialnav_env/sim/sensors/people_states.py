"""`people_states`: where the nearest people really are, through walls and all round."""

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from socialnav_env.render.camera import to_frame
from socialnav_env.runtime.jit import FAR, ZERO, f32
from socialnav_env.runtime.launch import Kernel
from socialnav_env.runtime.vectors import load, sub
from socialnav_env.sim.parts import LIGHT, Observation, Part, Setup, Stage
from socialnav_env.sim.people.distances import gap_to
from socialnav_env.sim.pool import World
from socialnav_env.sim.privileged import PEOPLE_STATES
from socialnav_env.sim.sensors.detections import COLUMNS, ROWS, clear_rows, insert_row
from socialnav_env.sim.state import MAX_RANGE_M, State


def declare(setup: Setup) -> Part | None:
    """The rows are as in `detections`, but each starts with the person's number, from 1."""
    if not setup.settings.people_sensor:
        return None
    values, high = setup.zeros(ROWS, COLUMNS), np.full((ROWS, COLUMNS), MAX_RANGE_M, np.float32)
    observation = Observation(spaces.Box(-high, high), values, is_privileged=True)
    return Part(
        sense=[Stage(sense_people_states, values, cost=LIGHT)],
        arrays={PEOPLE_STATES: values},
        observations={PEOPLE_STATES: observation},
    )


@Kernel
def sense_people_states(env: int, lane: int, world: World, state: State, out: NDArray) -> None:
    rules, robot, people = state.rules[0], state.robots[env], state.people[env]
    position = load(robot.position)
    clear_rows(out[env])
    for number in range(len(people)):
        if gap_to(rules, people[number], position) < FAR:
            right, _, back = to_frame(sub(load(people[number].position), position), robot.yaw)
            across, _, along = to_frame(load(people[number].velocity), robot.yaw)
            insert_row(f32(number + 1), (-back, -right, ZERO - along, ZERO - across), out[env])
