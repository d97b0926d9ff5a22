"""What the planners share: their sensors, their memory, and actions from their commands."""

from abc import abstractmethod
from numbers import Real
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from socialnav_env.evaluation.agent import Agent, Turn
from socialnav_env.evaluation.baselines.planners import surroundings
from socialnav_env.evaluation.baselines.planners.motion import (
    after_command,
    at_origin,
    ground_velocity,
    nearest_action,
)
from socialnav_env.evaluation.baselines.planners.surroundings import Readings
from socialnav_env.evaluation.results import Evaluation, listed
from socialnav_env.evaluation.view import EnvView, simulator_of
from socialnav_env.runtime.launch import Kernel
from socialnav_env.runtime.records import record_type
from socialnav_env.sim.people.orca import length_of, unit
from socialnav_env.sim.robots.discrete import COMMANDS, STOP

SENSORS = "lidar", "detections", "velocity", "waypoints"
POSITIVE = "horizon", "lookahead", "samples", "temperature"
MOST = 10_000


class Planner(Agent):
    """Its arguments are the keys of `defaults`, which its kernel reads under the same names."""

    defaults: ClassVar[dict[str, tuple[float, float]]]  # for continuous and for discrete control
    usual_envs = 128

    def __init__(self, **parameters: float) -> None:
        for name, value in parameters.items():
            if name not in self.defaults:
                raise TypeError(f"{self.name} takes no {name!r}; give {', '.join(self.defaults)}")
            is_positive = name in POSITIVE
            if not (isinstance(value, Real) and 0 <= value <= MOST and (value or not is_positive)):
                accepted = f"a number {'above' if is_positive else 'from'} 0, up to {MOST:,}"
                raise ValueError(f"{name}={value!r} is not accepted; give {accepted}")
        self._given = parameters

    def env_arguments(self, requested: dict[str, Any]) -> dict[str, Any]:
        return {"sensors": SENSORS, "detection_fov": 360} | requested

    def caveats(self, result: Evaluation) -> list[str]:
        fov = result.settings["detection_fov"] or result.settings["hfov"]
        notes = [f"It followed waypoints, and read a lidar and detections over {fov:g}°."]
        return [*notes, f"It was given {listed(self._given)}."] if self._given else notes

    def prepare(self, env: EnvView) -> None:
        settings, simulator, count = env.settings, simulator_of(env), env.num_envs
        if missing := [name for name in SENSORS if name not in settings.sensors]:
            raise ValueError(f"{self.name} needs the sensor {missing[0]}; give {' '.join(SENSORS)}")
        if settings.require_in_view or settings.goal == "person":
            raise ValueError(
                f"{self.name} only drives to the end of its waypoints, so it can neither follow "
                "someone nor meet require_in_view"
            )
        self._settings, self._lanes, self._rules = settings, simulator.lanes, simulator.state.rules
        tuned = {name: pair[not settings.is_continuous] for name, pair in self.defaults.items()}
        self.parameters = tuned | self._given
        # In order of name, since Numba warns of a record type that begins with all of another.
        names, values = zip(*sorted(self.parameters.items()), strict=True)
        self._parameters = np.array([values], record_type([(name, "f4") for name in names]))
        self._beams = (-1j * np.exp(-1j * settings.lidar_angles)).astype(np.complex64)
        shapes = (env.observation_space[name].shape for name in Readings._fields)
        self._readings = Readings(*(np.zeros((count, *shape), np.float32) for shape in shapes))
        self._memories = np.zeros(count, surroundings.MEMORY)
        self._seen = np.zeros(count, surroundings.SURROUNDINGS)
        self._obstacles = np.zeros((count, len(self._beams) + surroundings.BUMPS), np.complex64)
        self._commands = np.zeros((count, 2), np.float32)
        self._actions = np.zeros(count, np.int64)
        numbers = {name: number for number, name in enumerate(settings.actions)}
        self._numbers = np.array([numbers.get(name, STOP) for name in COMMANDS])

    def launch(self, kernel: Kernel, turn: Turn, *own: Any) -> None:
        """Run a kernel of the rules, the parameters, the surroundings, `own` and the commands."""
        shared = self._rules, self._parameters, self._seen, self._obstacles
        kernel.on_cpu(turn.envs, self._lanes, *shared, *own, self._commands)

    @abstractmethod
    def plan(self, turn: Turn) -> None:
        """Choose each env's command, by `launch`."""

    def act(self, turn: Turn) -> NDArray:
        envs, settings = turn.envs, self._settings
        self._memories[envs[turn.is_first]] = 0
        for name, values in self._readings._asdict().items():
            values[envs] = turn.observations[name]
        inputs = self._rules, self._parameters, self._beams, self._readings, self._memories
        surroundings.look_around.on_cpu(envs, self._lanes, *inputs, self._seen, self._obstacles)
        self.plan(turn)
        outputs = self._commands, self._memories, self._actions
        _note_commands.on_cpu(envs, 1, self._rules, self._readings.velocity, *outputs)
        # Waypoints past the path's end are the goal.
        distances = np.linalg.norm(turn.observations["waypoints"], axis=2).max(axis=1)
        stops = distances < settings.success_distance
        if not settings.is_continuous:
            return np.where(stops, STOP, self._numbers[self._actions[envs]])
        return np.column_stack([self._commands[envs], 2 * stops - 1])[:, : len(settings.axes)]


@Kernel
def _note_commands(
    env: int,
    lane: int,
    all_rules: NDArray,
    velocities: NDArray,
    commands: NDArray,
    memories_out: NDArray,
    actions_out: NDArray,
) -> None:
    rules, memory = all_rules[0], memories_out[env]
    command, last = (commands[env, 0], commands[env, 1]), (memory.command[0], memory.command[1])
    start = at_origin((velocities[env, 0], velocities[env, 1]))
    end = after_command(rules, start, last if rules.command_delay else command)
    expected = ground_velocity(rules, end.velocity)
    memory.expected_speed, memory.expected_way = length_of(expected), unit(expected)
    memory.command[0], memory.command[1] = command
    actions_out[env] = nearest_action(rules, command)
