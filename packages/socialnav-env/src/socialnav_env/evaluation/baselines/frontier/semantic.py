"""The navigator as SemExp has it: a semantic map, and the way to a long-term goal on it."""

from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from socialnav_env.evaluation.baselines.frontier import mapping, routing
from socialnav_env.evaluation.baselines.frontier.mapping import BLOCK, BLOCKS, SIDE, cell_of
from socialnav_env.evaluation.baselines.frontier.navigator import Memory, Navigator, Scratch
from socialnav_env.runtime.heap import push
from socialnav_env.runtime.jit import FAR, ONE, ZERO, f32, i64, inlined
from socialnav_env.runtime.launch import Kernel
from socialnav_env.sim.settings import Settings

WINDOW = 24  # blocks along a side of the local map, which has the robot in its middle
LAYERS = "frontier", "openness", "cost", "explored", "obstacle", "wall"
FRONTIER, OPENNESS, COST, EXPLORED, OBSTACLE, WALL = range(len(LAYERS))
CATEGORY_BYTES = 6
COST_UNIT_M = f32(10)
PULL = 3  # as in `Guide`


class SemanticNavigator(Navigator):
    """Maps and drives for a batch of envs, while something else chooses their long-term goals.

    For each step call `observe`, and then `act`. Between them, call `local_maps` and `set_goals`
    for any envs that are to have a new goal. It goes to the episode's own goal once it has seen it.

    Args:
        settings: The env's, with discrete control, `depth` and `semantic`.
        observation_space: Of one env.
        num_envs: The size of the batch.

    Attributes:
        map_space: Of one env's local map, whose 24 × 24 blocks are 0.5 m wide and flattened.
            `geometry` has six layers: whether a block has a frontier, the share of unseen space
            behind that, its route's cost in tens of metres, and the block's shares of explored
            cells, obstacles and walls. `categories` has a bit for each `semantic` value.
    """

    name, is_semantic = "semexp", True

    def __init__(self, settings: Settings, observation_space: Any, num_envs: int) -> None:
        if settings.goal != "object":
            raise ValueError("semexp finds objects; give ObjectNav-v0 or SocialObjectNav-v0")
        super().__init__(settings, observation_space, num_envs)
        self._geometry = np.zeros((num_envs, len(LAYERS), WINDOW**2), np.float32)
        self._bits = np.zeros((num_envs, WINDOW**2), "<u8")
        self._places = np.zeros((num_envs, WINDOW**2), np.complex64)
        self._areas = np.zeros(num_envs, np.float32)
        self.map_space = spaces.Dict(
            geometry=spaces.Box(0, np.inf, self._geometry.shape[1:]),
            categories=spaces.Box(0, 255, (WINDOW**2, CATEGORY_BYTES), np.uint8),
        )

    def local_maps(self, envs: NDArray[np.int32]) -> tuple[dict[str, NDArray], NDArray]:
        """These envs' maps, as in `map_space`, and the square metres that each has explored."""
        outputs = self._geometry, self._bits, self._places, self._areas
        _cut_local_maps.on_cpu(envs, self._lanes, self._memory, self._scratch, *outputs)
        categories = self._bits[envs, :, None].view(np.uint8)[..., :CATEGORY_BYTES]
        return {"geometry": self._geometry[envs], "categories": categories}, self._areas[envs]

    def set_goals(self, envs: NDArray[np.int32], blocks: NDArray) -> None:
        """Each is an index into that env's latest local map. One with no frontier is no goal."""
        agents = self._memory.agents[:, 0]
        agents["long_term_goal"][envs] = self._places[envs, blocks]
        agents["pull"][envs] = PULL * self._geometry[envs, FRONTIER, blocks]


@inlined
def _cost_beside(costs: NDArray, cell: int) -> float:
    """A frontier's own cell is unseen, and so has none."""
    least = min(costs[cell - 1], costs[cell + 1], costs[cell - SIDE], costs[cell + SIDE])
    return (least - routing.EXPLORING) / COST_UNIT_M if least < FAR else FAR


@Kernel
def _cut_local_maps(
    env: int,
    lane: int,
    memory: Memory,
    scratch: Scratch,
    geometry_out: NDArray,
    bits_out: NDArray,
    places_out: NDArray,
    areas_out: NDArray,
) -> None:
    agent, grid, layers = memory.agents[env, 0], memory.grids[env], geometry_out[env]
    robot, bounds, costs, heap = (
        cell_of(agent.place),
        agent.bounds,
        scratch.costs[lane],
        scratch.heap[lane],
    )
    top, left = robot // SIDE // BLOCK - WINDOW // 2, robot % SIDE // BLOCK - WINDOW // 2
    for block in range(WINDOW**2):
        row, column = top + block // WINDOW, left + block % WINDOW
        is_on_map = 0 <= row < BLOCKS and 0 <= column < BLOCKS
        bits_out[env, block] = memory.categories[env, row * BLOCKS + column if is_on_map else 0]
        for layer in range(len(LAYERS)):
            layers[layer, block] = ZERO
    routing.clear_costs(bounds, 2, costs)
    costs[robot], costs[0] = routing.EXPLORING, FAR  # it never reaches the corner, so never stops
    routing.spread(
        grid, bounds, 0, True, True, heap, push(heap, i64(0), costs[robot], robot), costs
    )

    explored, knows_goal, share = 0, False, ONE / f32(BLOCK**2)
    for row in range(bounds[0] - routing.MARGIN + 1, bounds[1] + routing.MARGIN):
        for column in range(bounds[2] - routing.MARGIN + 1, bounds[3] + routing.MARGIN):
            cell, down, across = row * SIDE + column, row // BLOCK - top, column // BLOCK - left
            flags, is_inside = grid[cell], 0 <= down < WINDOW and 0 <= across < WINDOW
            # A frontier beyond the window shows on its edge.
            block = min(max(down, 0), WINDOW - 1) * WINDOW + min(max(across, 0), WINDOW - 1)
            explored += flags & mapping.SEEN
            knows_goal |= flags & (mapping.ARRIVAL | mapping.BLOCKED) == mapping.ARRIVAL
            if is_inside and flags:
                layers[EXPLORED, block] += share if flags & mapping.SEEN else ZERO
                layers[OBSTACLE, block] += share if flags & mapping.BLOCKED else ZERO
                layers[WALL, block] += share if flags & mapping.WALL else ZERO
            if routing.is_frontier(grid, cell) and _cost_beside(costs, cell) < FAR:
                openness = routing.unseen_share(grid, cell)
                if openness > layers[OPENNESS, block]:
                    layers[FRONTIER, block], layers[OPENNESS, block] = ONE, openness
                    layers[COST, block] = _cost_beside(costs, cell)
                    places_out[env, block] = mapping.place_of(cell)
    areas_out[env] = f32(explored) * mapping.CELL_M * mapping.CELL_M
    for block in range(WINDOW**2 if knows_goal else 0):  # so there is nothing to choose
        layers[FRONTIER, block] = ZERO
