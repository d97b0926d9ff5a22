"""The built-in splits of scenarios: encounters in small buildings, and crowds in an open hall."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from socialnav_env.episodes.dataset import LoadedScene
from socialnav_env.episodes.identity import Contents
from socialnav_env.episodes.scenario_data import Person, Scenario
from socialnav_env.episodes.scenarios import ScenarioDataset, ScenarioTask
from socialnav_env.scenes.houses.encounters import (
    ENCOUNTERS,
    GOAL_PIECES,
    HALL,
    HALL_GOAL,
    MOST_ROLES,
    build_encounter,
    build_hall,
)
from socialnav_env.scenes.scene import scene_of

BUILDINGS, STARTS = 10, 5  # buildings per encounter, and starts per building
START_SPREAD_M, YAW_SPREAD_RAD = 0.12, 0.04  # the largest offsets, plus or minus

HALL_EPISODES = 250  # of each kind
# CrowdNav's crossings. The robot goes from (0, RADIUS_M) to (0, −RADIUS_M).
CROSSING_PEOPLE, RADIUS_M, SQUARE_M, APART_M = 5, 4.0, 10.0, 0.8
STREAM_PEOPLE, STREAM_WIDTH_M, STREAM_END_M = 12, 4.0, 11.0


class Encounters(ScenarioDataset):
    split, most_people = "scenarios", MOST_ROLES

    def __init__(self, task: ScenarioTask) -> None:
        super().__init__(task, np.arange(BUILDINGS * len(ENCOUNTERS)).repeat(STARTS))

    def contents(self, scene_count: int) -> Contents:
        return {"split": self.split, "houses": scene_count}

    def _build(self, scene: int) -> tuple[LoadedScene, Sequence[Scenario]]:
        building, kind = divmod(scene, len(ENCOUNTERS))
        name, goal = [*ENCOUNTERS][kind], [*GOAL_PIECES][building % len(GOAL_PIECES)]
        house, roles, point = build_encounter(name, goal, building)
        people = tuple(
            Person(start, (end,) if end else (), pace=pace, wanders=not end)
            for start, end, pace in roles
        )
        scenarios = []
        for index in self.indices_in(scene):
            x, z, yaw = np.random.default_rng(index).uniform(-1, 1, 3).tolist()
            pose = (START_SPREAD_M * x, START_SPREAD_M * z), YAW_SPREAD_RAD * yaw
            scenarios.append(Scenario(name, *pose, point, goal, people, jitter=True))
        built = scene_of(f"{name}-{building}", house, self._task.needs)
        return self._task.prepare(built, scenarios), scenarios


# Points are complex here, x + iz. A route is a start and an end.
Route = tuple[complex, complex]
Draw = Callable[[np.random.Generator], Route]


def _circle_crossing(rng: np.random.Generator) -> Route:
    angle = rng.uniform(0, 2 * math.pi)
    start = RADIUS_M * np.exp(1j * angle) + complex(*rng.uniform(-0.5, 0.5, 2))
    return start, -start


def _square_crossing(rng: np.random.Generator) -> Route:
    across = rng.choice([-1, 1]) * rng.uniform(0, SQUARE_M / 2, 2)
    along = rng.uniform(-SQUARE_M / 2, SQUARE_M / 2, 2)
    return complex(across[0], along[0]), complex(-across[1], along[1])


def _parallel_traffic(rng: np.random.Generator) -> Route:
    x, z = rng.uniform(-STREAM_WIDTH_M / 2, STREAM_WIDTH_M / 2), rng.uniform(-2, 10)
    return complex(x, z), complex(x, -STREAM_END_M + (z + 2) / 4)


def _perpendicular_traffic(rng: np.random.Generator) -> Route:
    x, z = rng.uniform(-STREAM_END_M, 1), rng.uniform(-STREAM_WIDTH_M / 2, STREAM_WIDTH_M / 2)
    return complex(x, z), complex(STREAM_END_M + (x - 1) / 4, z)


CROWDS: dict[str, tuple[Draw, int]] = {
    "circle_crossing": (_circle_crossing, CROSSING_PEOPLE),
    "square_crossing": (_square_crossing, CROSSING_PEOPLE),
    "parallel_traffic": (_parallel_traffic, STREAM_PEOPLE),
    "perpendicular_traffic": (_perpendicular_traffic, STREAM_PEOPLE),
}


class Crowds(ScenarioDataset):
    split, most_people = "crowds", STREAM_PEOPLE

    def __init__(self, task: ScenarioTask) -> None:
        super().__init__(task, np.zeros(HALL_EPISODES * len(CROWDS), int))

    def contents(self, scene_count: int) -> Contents:
        return {"split": self.split, "houses": scene_count}

    def _build(self, scene: int) -> tuple[LoadedScene, Sequence[Scenario]]:
        scenarios = [*map(_draw_crowd, range(len(self)))]
        hall = scene_of(HALL, build_hall(has_goal=bool(self.goal_names)), self._task.needs)
        return self._task.prepare(hall, scenarios), scenarios


def _draw_crowd(index: int) -> Scenario:
    """No two start within APART_M of each other, nor end so; the robot counts as one."""
    name, rng = [*CROWDS][index % len(CROWDS)], np.random.default_rng(index)
    (draw, count), routes = CROWDS[name], [(1j * RADIUS_M, -1j * RADIUS_M)]
    while len(routes) <= count:
        start, end = draw(rng)
        gaps = [gap for a, b in routes for gap in (a - start, b - end)]
        if draw is _circle_crossing:  # CrowdNav also keeps its starts from the others' ends
            gaps += [b - start for _, b in routes]
        if min(map(abs, gaps)) >= APART_M:
            routes.append((start, end))
    people = tuple(Person((a.real, a.imag), ((b.real, b.imag),)) for a, b in routes[1:])
    if count == CROSSING_PEOPLE:  # CrowdNav's set off from rest, as does anyone with a yaw
        yaws = (math.atan2((a - b).real, (a - b).imag) for a, b in routes[1:])
        people = tuple(person._replace(yaw=yaw) for person, yaw in zip(people, yaws, strict=True))
    return Scenario(name, (0, RADIUS_M), 0, (0, -RADIUS_M), HALL_GOAL, people)


SCENARIO_SPLITS: dict[str, type[Encounters | Crowds]] = {
    kind.split: kind for kind in (Encounters, Crowds)
}
