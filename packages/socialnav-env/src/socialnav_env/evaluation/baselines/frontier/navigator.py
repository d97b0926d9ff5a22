"""For a batch of envs: look, follow people, solve the route, and steer."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from socialnav_env.evaluation.baselines.frontier import mapping, movers, steering, tracking
from socialnav_env.evaluation.baselines.frontier.mapping import LANE_M, REACH_M, SIDE, cell_of
from socialnav_env.evaluation.baselines.frontier.movers import find_movers
from socialnav_env.evaluation.baselines.frontier.routing import Guide, solve
from socialnav_env.evaluation.baselines.frontier.steering import choose_action
from socialnav_env.evaluation.baselines.frontier.tracking import follow, length
from socialnav_env.render.depth_holes import fill_depth_holes
from socialnav_env.runtime.heap import ENTRY
from socialnav_env.runtime.jit import FAR, Record, f32, inlined
from socialnav_env.runtime.launch import Kernel, available_cores
from socialnav_env.runtime.records import record_type
from socialnav_env.scenes.categories import PERSON
from socialnav_env.sim.robots.discrete import FORWARD, STOP
from socialnav_env.sim.settings import Settings
from socialnav_env.sim.state import rules_of

BUMPS = 6  # failed moves that are not tried again from the same place
PATIENCE, DAWDLING_M = 20, f32(1)  # after so many steps this near one place, it gives up on it
WAYPOINT_M = f32(2)  # the radius of a place on the way to a goal that is off the map
POINT_GOAL = "pointgoal_with_gps_compass"

AGENT_STATE = record_type(
    [
        *(
            (name, "i8") for name in ("row", "goal", "action", "bumps", "dawdled")
        ),  # `row` is in the turn
        *(
            (name, "c8")
            for name in ("place", "last_place", "facing", "milestone", "long_term_goal")
        ),
        ("pull", "f4"),  # as in `Guide`
        ("bounds", "i8", 4),
        ("erased", "i8", 4),
        ("is_first", "?"),  # of the steps on this map
        ("has_arrived", "?"),
        ("has_labels", "?"),
        ("finds_objects", "?"),
        ("has_far_goal", "?"),  # which is off the map
    ]
)


class Memory(NamedTuple):
    """Each has a row for each env."""

    agents: NDArray
    grids: NDArray
    tracks: NDArray
    bumps: NDArray
    categories: NDArray  # a bit for each that was seen in a block; empty unless it is semantic


class Scratch(NamedTuple):
    """Each has a row for each lane."""

    sightings: NDArray
    columns: NDArray
    costs: NDArray
    heap: NDArray
    moves: NDArray
    threats: NDArray


class Navigator:
    """It reads its observations, and the task's constants, such as the length of its own step."""

    name, is_semantic = "frontier", False

    def __init__(self, settings: Settings, observation_space: Any, num_envs: int) -> None:
        self._lanes = min(settings.num_threads or available_cores(), num_envs)
        if settings.goal == "person":
            raise ValueError(f"{self.name} cannot follow someone; social-oracle can")
        if settings.is_continuous:
            raise ValueError(
                f"{self.name} needs control='discrete', not {settings.control!r}. oracle and "
                "social-oracle take any control"
            )
        if settings.camera_tilt:
            raise ValueError(
                f"{self.name} needs a level camera, not camera_tilt={settings.camera_tilt:g}; give "
                "--camera-tilt 0"
            )
        if "depth" not in settings.sensors:
            raise ValueError(f"{self.name} needs the sensor depth, not {settings.sensors}")
        if settings.goal == "object" and "semantic" not in settings.sensors:
            raise ValueError(
                f"{self.name} finds objects by the sensor semantic, which needs labelled scenes. "
                "With depth alone it goes to points: give --env SocialPointNav-v0"
            )
        self._middles = np.zeros((num_envs, 2), np.float32)  # of each map, in `gps`
        self._rules, self._hints = rules_of(settings), mapping.tabulate_hints()
        goals: Any = observation_space.spaces.get("objectgoal")
        self._categories = np.array(
            [c if c <= PERSON else -1 for c in goals.categories] if goals else []
        )
        kept = (
            (AGENT_STATE, 1),
            ("u2", SIDE**2),
            (tracking.TRACK, tracking.TRACKS),
            (steering.MOVE, BUMPS),
            ("u8", mapping.BLOCKS**2 * self.is_semantic),
        )
        self._memory = Memory(*(np.zeros((num_envs, size), kind) for kind, size in kept))
        self._scratch = Scratch(
            np.zeros((self._lanes, settings.resolution[1]), mapping.SIGHTING),
            np.zeros((self._lanes, settings.resolution[1]), movers.COLUMN),
            np.zeros((self._lanes, SIDE**2), np.float32),
            np.zeros((self._lanes, SIDE**2), ENTRY),
            np.zeros((self._lanes, steering.DEPTH + 1), steering.MOVE),
            np.zeros((self._lanes, steering.DEPTH, tracking.TRACKS), steering.THREAT),
        )

    def observe(self, envs: NDArray[np.int32], is_first: NDArray, seen: Mapping) -> None:
        """Add observations to the maps. `is_first` and each of `seen` have a row for each env."""
        agents = self._memory.agents[:, 0]
        self._middles[envs[is_first]] = 0
        if POINT_GOAL in seen:  # it starts a new map when the old one cannot take it further
            strayed = abs(seen["gps"] - self._middles[envs]).max(axis=1)
            is_first = is_first | (
                strayed > REACH_M * np.where(agents["has_far_goal"][envs], 0.6, 1)
            )
            self._middles[envs[is_first]] = seen["gps"][is_first]
        for memory in self._memory:
            memory[envs[is_first]] = 0
        agents["row"][envs], agents["is_first"][envs] = np.arange(len(envs)), is_first
        agents["has_labels"], agents["finds_objects"] = "semantic" in seen, "objectgoal" in seen
        agents["goal"][envs] = self._categories[seen["objectgoal"]] if "objectgoal" in seen else -1
        depths = np.ascontiguousarray(fill_depth_holes(seen["depth"][..., 0]))
        labels = (
            seen["semantic"][..., 0] if "semantic" in seen else np.zeros(depths.shape, np.uint8)
        )
        labels = np.where(depths == seen["depth"][..., 0], labels, np.uint8(mapping.FILLED))
        labels, places = np.ascontiguousarray(labels), seen["gps"] - self._middles[envs]
        poses = np.hstack([places, seen["compass"], seen.get(POINT_GOAL, seen["gps"])])
        own = self._hints, self._memory, self._scratch
        _update_maps.on_cpu(envs, self._lanes, self._rules, depths, labels, poses, *own)

    def act(self, envs: NDArray[np.int32]) -> NDArray[np.int64]:
        """An action for each of these envs. Call it once after each `observe`."""
        _choose_actions.on_cpu(envs, self._lanes, self._rules, self._memory, self._scratch)
        return self._memory.agents["action"][envs, 0]


@inlined
def _turned(angle: float) -> complex:
    return complex(math.cos(angle), math.sin(angle))


@inlined
def _feel(rules: Record, agent: Record, grid: NDArray, bumps: NDArray) -> None:
    """A move that fell short has met something that the camera missed."""
    if (
        agent.action == FORWARD
        and length(agent.place - agent.last_place) < f32(0.9) * rules.forward_step
    ):
        bump = bumps[agent.bumps % BUMPS]
        bump.place, bump.facing, agent.bumps = agent.place, agent.facing, agent.bumps + 1
        grid[cell_of(agent.place + agent.facing * mapping.CELL_M)] |= mapping.BLOCKED
    agent.last_place, agent.dawdled = agent.place, agent.dawdled + 1
    if length(agent.place - agent.milestone) > DAWDLING_M:
        agent.milestone, agent.dawdled = agent.place, 0
    elif agent.dawdled % PATIENCE == 0:
        mapping.stamp(agent.place, f32(agent.dawdled // PATIENCE) * DAWDLING_M, mapping.SHUT, grid)


@Kernel
def _update_maps(
    env: int,
    lane: int,
    all_rules: NDArray,
    depths: NDArray,
    labels: NDArray,
    poses: NDArray,
    hints: NDArray,
    memory: Memory,
    scratch: Scratch,
) -> None:
    rules = all_rules[0]
    agent = memory.agents[env, 0]
    grid = memory.grids[env]
    tracks = memory.tracks[env]
    pose, sightings = poses[agent.row], scratch.sightings[lane]
    agent.place, agent.facing = complex(pose[0], -pose[1]), _turned(pose[2])
    if agent.is_first:
        agent.bounds[0] = agent.bounds[1] = agent.bounds[2] = agent.bounds[3] = SIDE // 2
    if agent.is_first and not agent.finds_objects:
        target, radius = _turned(pose[2] + pose[4]) * pose[3], rules.success_distance - f32(0.07)
        farthest = max(abs(target.real), abs(target.imag))
        if farthest > REACH_M - WAYPOINT_M / 2:  # so it heads for a place on the way
            target *= (REACH_M - WAYPOINT_M) / farthest
            radius, agent.has_far_goal = WAYPOINT_M, True
        mapping.stamp(target, radius, mapping.ARRIVAL, grid)
        mapping.cover(cell_of(target), agent.bounds)
    _feel(rules, agent, grid, memory.bumps[env])
    if not agent.has_labels:
        pose_and_memory = agent.place, agent.facing, tracks, grid
        spare = scratch.columns[lane], agent.erased
        find_movers(rules, depths[agent.row], *pose_and_memory, *spare, labels[agent.row])
    sights = depths[agent.row], labels[agent.row], agent.goal, hints[agent.goal]
    maps = grid, memory.categories[env], agent.bounds
    mapping.look(rules, *sights, agent.place, agent.facing, *maps, sightings)
    follow(rules, sightings, agent.place, tracks)
    for track in tracks:
        if track.sightings and not track.unseen:
            mapping.stamp(track.place, LANE_M, mapping.LANE, grid)
    agent.has_arrived = pose[3] < rules.success_distance
    if agent.finds_objects:
        agent.has_arrived = grid[cell_of(agent.place)] & mapping.ARRIVAL > 0


@Kernel
def _choose_actions(
    env: int, lane: int, all_rules: NDArray, memory: Memory, scratch: Scratch
) -> None:
    rules, agent, grid = all_rules[0], memory.agents[env, 0], memory.grids[env]
    cell, costs, tracks = cell_of(agent.place), scratch.costs[lane], memory.tracks[env]
    guide = Guide(memory.categories.shape[1] > 0, agent.long_term_goal, agent.pull)
    if agent.has_arrived:
        agent.action = STOP
        return
    reach = int(f32(steering.DEPTH) * rules.forward_step / mapping.CELL_M) + 1
    solve(
        grid, agent.bounds, cell, reach, bool(agent.finds_objects), guide, scratch.heap[lane], costs
    )
    if costs[cell] >= FAR and not agent.finds_objects:  # the goal seems to be inside something
        solve(grid, agent.bounds, cell, reach, True, guide, scratch.heap[lane], costs)
    moves = scratch.moves[lane]
    moves[0].place, moves[0].facing = agent.place, agent.facing
    bumps, threats = memory.bumps[env], scratch.threats[lane]
    agent.action = choose_action(rules, grid, costs, tracks, bumps, agent.action, moves, threats)
