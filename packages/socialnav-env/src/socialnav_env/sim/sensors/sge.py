"""`sge`, semantic goal exists: the share of the `semantic` image that shows the goal's category."""

from gymnasium import spaces
from numpy.typing import NDArray

from socialnav_env.runtime.jit import ONE, f32
from socialnav_env.runtime.launch import Kernel
from socialnav_env.sim.goals.object import count_goal_pixels, semantic_arguments
from socialnav_env.sim.parts import LIGHT, Observation, Part, Setup, Stage
from socialnav_env.sim.pool import World
from socialnav_env.sim.state import State


def declare(setup: Setup) -> Part | None:
    if not setup.dataset.goal_names or "semantic" not in setup.settings.sensors:
        return None
    values = setup.zeros(1)
    return Part(
        sense=[Stage(sense_goal_shares, *semantic_arguments(setup), values, cost=LIGHT)],
        arrays={"sge": values},
        observations={"sge": Observation(spaces.Box(0, 1, (1,)), values)},
    )


@Kernel
def sense_goal_shares(
    env: int,
    lane: int,
    world: World,
    state: State,
    categories: NDArray,
    rows: NDArray,
    semantic: NDArray,
    out: NDArray,
) -> None:
    image = semantic[rows[env]]
    count = count_goal_pixels(categories[state.robots[env].episode.goal], image)
    out[env, 0] = min(count / f32(image.size), ONE)
