"""Against the RVO2 library."""

import numba
import numpy as np
import pyrvo
import pytest

from socialnav_env.sim.people.orca import HALF_PLANE, avoid, choose_velocity

RADIUS, NEIGHBOUR_DISTANCE, HORIZON, STEP, SPEED = np.float32([0.25, 5, 2, 0.25, 1])


@numba.njit(_nrt=False)
def our_velocity(me, positions, velocities, wishes, planes):
    count, radii, half = 0, RADIUS + RADIUS, np.float32(0.5)
    for other in range(len(positions)):
        offset = positions[other] - positions[me]
        if other != me and abs(offset) < NEIGHBOUR_DISTANCE:
            mine, theirs = velocities[me], velocities[other]
            avoid(offset, mine, theirs, radii, HORIZON, STEP, half, planes[0, count])
            count += 1
    return choose_velocity(planes[0, :count], 0, SPEED, wishes[me], planes[1])


@numba.njit(_nrt=False)
def choose(planes, hard_count, wish, scratch):
    return choose_velocity(planes, hard_count, SPEED, wish, scratch)


def test_a_wall_holds_however_hard_a_neighbour_pushes():
    wall, mild, strong = (1, 0), (1j, -0.5), (-1, 0.9)
    planes = np.array([wall, mild, strong], HALF_PLANE)
    assert choose(planes, 1, np.complex64(0), planes.copy()).real == pytest.approx(0, abs=1e-6)


def rvo2_velocities(positions, velocities, wishes):
    crowd = pyrvo.RVOSimulator()
    crowd.set_time_step(STEP)
    for position, velocity, wish in zip(positions, velocities, wishes, strict=True):
        limits = NEIGHBOUR_DISTANCE, len(positions), HORIZON, HORIZON, RADIUS, SPEED
        agent = crowd.add_agent((position.real, position.imag), *limits)
        crowd.set_agent_velocity(agent, (velocity.real, velocity.imag))
        crowd.set_agent_pref_velocity(agent, (wish.real, wish.imag))
    crowd.do_step()
    return [complex(*crowd.get_agent_velocity(i).to_tuple()) for i in range(len(positions))]


def differences(people, side):
    rng, planes, found = np.random.default_rng(people + side), np.zeros((2, people), HALF_PLANE), []
    for _ in range(50):
        reach = np.reshape([side / 2, 0.7, 1], (3, 1, 1))
        crowd = (reach * rng.uniform(-1, 1, (3, people, 2)) @ [1, 1j]).astype(np.complex64)
        ours = [our_velocity(me, *crowd, planes) for me in range(people)]
        found.append(abs(np.subtract(ours, rvo2_velocities(*crowd))))
    return np.concatenate(found)


@pytest.mark.parametrize(("people", "side"), [(2, 2), (3, 3), (8, 4), (16, 6)])
def test_velocities_match_rvo2(people, side):
    assert differences(people, side).max() < 1e-4


@pytest.mark.parametrize("side", [10, 4])
def test_packed_crowds_match_rvo2_up_to_its_rounding(side):
    # Where no velocity is allowed, RVO2 intersects nearly parallel lines in single precision.
    found = differences(32, side)
    assert np.mean(found < 1e-4) > 0.995
    assert found.max() < 2e-3
