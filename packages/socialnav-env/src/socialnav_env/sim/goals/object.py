"""The goal of ObjectNav: any object of one category."""

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from socialnav_env.runtime.jit import f32, i32, inlined, unsigned
from socialnav_env.runtime.launch import Kernel
from socialnav_env.sim.parts import LIGHT, Observation, Part, Setup, Stage
from socialnav_env.sim.pool import World
from socialnav_env.sim.state import State

HAS_OWN_FIELD = False  # a scene has a field for each category


class GoalSpace(spaces.Discrete):
    """The space of `objectgoal`, which also says what each of its values means.

    Attributes:
        names: Each goal's category, by its value.
        categories: Each goal's `semantic` value; -1 if it has none.
    """

    remark = ""  # shown after the names, for libraries whose errors quote a space

    def __init__(self, names: tuple[str, ...], categories: tuple[int, ...]) -> None:
        super().__init__(len(names))
        self.names, self.categories = names, categories

    def __eq__(self, other: object) -> bool:
        """So SB3 refuses to give a model an env in which its goals' numbers mean other things."""
        return super().__eq__(other) and getattr(other, "names", self.names) == self.names

    def __repr__(self) -> str:
        return f"GoalSpace({', '.join(self.names)}{self.remark})"


def declare(setup: Setup) -> Part:
    space = GoalSpace(setup.dataset.goal_names, setup.dataset.goal_categories)
    goals = Observation(space, setup.state.robots["episode"]["goal"])
    part = Part(observations={"objectgoal": goals})
    if setup.settings.require_in_view:
        part.sense.append(Stage(find_goals_in_view, *semantic_arguments(setup), cost=LIGHT))
    return part


def semantic_arguments(setup: Setup) -> tuple[NDArray, str, str]:
    """A stage's arguments for `count_goal_pixels`."""
    return np.array(setup.dataset.goal_categories, np.int64), "rows", "semantic"


@inlined
def count_goal_pixels(category: int, image: NDArray) -> float:
    """`image` is (height, width, 1). Category 0 never counts, since empty pixels have it."""
    count, wanted, pixels = i32(0), i32(category or -1), image.flat
    for pixel in range(image.size):
        count = i32(count + (i32(pixels[unsigned(pixel)]) == wanted))
    return f32(count)


@Kernel
def find_goals_in_view(
    env: int,
    lane: int,
    world: World,
    state: State,
    categories: NDArray,
    rows: NDArray,
    semantic: NDArray,
) -> None:
    """It runs before any segmenter, so success is judged by the ground truth."""
    robot = state.robots[env]
    robot.goal_pixels = count_goal_pixels(categories[robot.episode.goal], semantic[rows[env]])
