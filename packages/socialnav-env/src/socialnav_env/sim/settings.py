"""Every argument of the environments: its default, its meaning and what it accepts."""

import difflib
import functools
import json
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from socialnav_env.episodes.scenario_data import SCENARIO_SUFFIXES, is_scenario_file
from socialnav_env.episodes.scenario_splits import SCENARIO_SPLITS
from socialnav_env.episodes.scripts import MAX_PEOPLE
from socialnav_env.render.camera import focal_length
from socialnav_env.render.canvas import CAMERA_SENSORS
from socialnav_env.scenes.formats.axes import UP_AXES
from socialnav_env.scenes.formats.layout import SCENE_SUFFIXES
from socialnav_env.sim.presets import NOISES, ROBOTS, preset_arguments
from socialnav_env.sim.setting_fields import COMPILED_CROWDS, SENSORS, checked_value, choice, option

SMALL_CROWD = 32  # people; more need a grid, and must fit their scene
LEAST_JOURNEY_M = 60  # that a preset or a continuous robot has the steps for, unless told otherwise
AXES = {"discrete": (), "velocity": ("forward", "turn"), "holonomic": ("forward", "left")}
EPISODE_FILE_SUFFIXES = (".json", ".json.gz", *SCENARIO_SUFFIXES)
SUCCESS_DISTANCES = {"object": 0.1, "point": 0.2, "person": 0.0}  # nobody arrives at a person
# Metres beyond the robot's hull, for the distances that follow its radius unless they are given.
MARGINS = {"collision_distance": 0.12, "personal_space": 0.32}


def _share(default: float, meaning: str) -> Any:
    return option(default, f"Natural people: the share {meaning}", 0, 1)


# A trained agent keeps these two. Its sensors are its own, so they may differ in a comparison.
_sensors = functools.partial(option, owner="sensors")
_robot = functools.partial(option, owner="robot")
# The order of episodes, which changes none of them.
_schedule = functools.partial(option, owner="schedule")
# Where a run is rather than what it is, so they may change when it resumes.
_place = functools.partial(option, owner="place")


@dataclass(frozen=True, init=False)
class Settings:
    """The environments' arguments, checked. `env.unwrapped.settings` holds an env's.

    docs/task.md lists each with its default and unit, as does `socialnav evaluate --help`.
    """

    goal: str = choice("What to find; the environment's id sets it", "object", "point", "person")
    scenes: str | None = _place(None, "A scene folder or file; by default, generated houses")
    episodes: str | None = _place(
        None, "A Habitat dataset folder or file, or a YAML file of scenarios; by default, generated"
    )
    split: str = option("train", "train, val, test, scenarios, crowds, walls, or one of `episodes`")
    scene_up: str = choice("The upward axis of the scenes' meshes", "auto", *UP_AXES)
    scene_scale: float | None = option(None, "The metres in one unit of the meshes", 1e-6)
    scene_dataset_config: str | None = _place(
        None, "habitat-sim's; by default, the nearest in a folder above the scene"
    )
    max_steps: int = option(500, "The step that truncates an episode", 1, 100_000)

    resolution: tuple[int, int] = _sensors((256, 256), "Pixels: a side, or height and width")
    sensors: tuple[str, ...] = _sensors(
        ("rgb", "depth", "semantic"), f"Any of {', '.join(SENSORS)}, or none"
    )
    hfov: float = _sensors(79.0, "Horizontal field of view, degrees", 1, 170)
    min_depth: float = _sensors(0.5, "The depth that reads as 0, metres", 0)
    max_depth: float = _sensors(5.0, "The depth that reads as 1, metres", 0.01)
    proximity_sensors: bool = _sensors(False, "Add risk and social_compass to the observation")
    people_sensor: bool = _sensors(False, "Add the privileged people_states to the observation")
    action_sensor: bool = _sensors(False, "Add last_action to the observation")
    risk_radius: float = _sensors(3.0, "The range of risk, metres", 0.01)
    compass_radius: float = _sensors(6.0, "The range of social_compass, metres", 0.01)
    compass_sectors: int = _sensors(8, "Sectors of social_compass", 1, 360)

    lidar_beams: int = _sensors(360, "Ranges in a scan", 1, 8192)
    lidar_fov: float = _sensors(360.0, "The angle that they cover, degrees", 1, 360)
    lidar_range: float = _sensors(10.0, "The range where nothing is hit, metres", 0.1, 1000)
    lidar_height: float = _sensors(0.2, "Above the floor, metres", 0.02, 2)
    detection_fov: float | None = _sensors(None, "Of detections, degrees; by default hfov", 1, 360)
    detection_range: float = _sensors(5.0, "Of detections, metres", 0.1, 1000)

    robot: str = choice(
        f"A preset of the other arguments: {', '.join(ROBOTS)}", *ROBOTS, owner="robot"
    )
    control: str = choice(
        "What an action is: discrete, velocity or holonomic", *AXES, owner="robot"
    )
    robot_radius: float = _robot(0.18, "Metres", 0.01, 1)
    robot_height: float = _robot(0.88, "Metres", 0.1, 2)
    camera_height: float | None = _robot(None, "Metres; by default robot_height", 0.05, 2)
    camera_tilt: float = _robot(0.0, "Degrees, up positive", -90, 90)
    forward_step: float = _robot(0.25, "The length of a forward move, metres", 0.01, 10)
    turn_angle: float = _robot(30.0, "The angle of a turn, degrees", 1, 180)
    look_actions: bool = _robot(False, "Add Habitat's actions 4, look up, and 5, look down")
    tilt_angle: float = _robot(30.0, "The angle of a look up or down, degrees", 1, 90)
    wait_action: bool = _robot(False, "Add a last action that stands still for a step")
    step_duration: float = _robot(0.25, "Seconds that pass in a step", 0.01, 10)
    max_speed: float = _robot(1.0, "With continuous control, m/s", 0.01, 20)
    max_reverse_speed: float = _robot(0.3, "With velocity control, m/s", 0, 20)
    max_turn_rate: float = _robot(2.0, "With velocity control, rad/s", 0.01, 20)
    max_acceleration: float = _robot(2.0, "With continuous control, m/s²", 0.01)
    max_turn_acceleration: float = _robot(6.0, "With velocity control, rad/s²", 0.01)
    require_stop: bool | None = _robot(None, "Success needs a stop; by default, if discrete")
    allow_sliding: bool = option(False, "The robot slides along a wall that it meets")
    end_on_scene_collision: bool = option(False, "Meeting a wall or furniture ends an episode")

    noise: str = choice("A preset of the arguments that follow: none or realistic", *NOISES)
    actuation_noise: float = option(0.0, "The multiplier of errors in the robot's moves", 0, 10)
    odometry_noise: float = option(0.0, "The deviation of its pose after a metre, metres", 0, 1)
    command_delay: bool = option(False, "Each command takes effect a step late")
    rgb_noise: float = option(0.0, "The deviation of each colour, as a share of its range", 0, 1)
    depth_noise: float = option(0.0, "The multiplier of the Redwood model's noise", 0, 100)
    depth_dropout: float = option(0.0, "The share of depth pixels that read 0", 0, 1)
    lidar_noise: float = option(0.0, "The deviation of each range, metres", 0, 10)
    lidar_dropout: float = option(0.0, "The share of beams that return nothing", 0, 1)
    detection_noise: float = option(0.0, "The deviation of detected places, metres", 0, 10)
    detection_miss_rate: float = option(0.0, "The share of people in sight who are missed", 0, 1)
    detection_false_rate: float = option(0.0, "The chance of a false detection each step", 0, 1)

    num_people: int = option(3, "People in the scene", 0, MAX_PEOPLE)
    people_density: float | None = option(
        None, "People for each square metre of floor, in place of num_people", 1e-6, 2
    )
    episode_people: bool = option(True, "Play the people that Habitat episode files give")
    people_behaviour: str = choice("What people do: errands or natural", "errands", "natural")
    crowd_seed: int = option(0, "Selects another draw of every episode's people", 0, 2**63 - 1)
    people_speed: float = option(1.0, "Metres a second", 0, 10)
    people_yield: bool = option(False, "Whether people avoid the robot")
    people_start_distance: float = option(1.5, "People start this far from the robot, metres", 0)
    orca_radius: float = option(0.25, "A person's radius when avoiding others, metres", 0.01, 2)
    orca_neighbour_distance: float = option(5.0, "People avoid those this near, metres", 0)
    orca_horizon: float = option(2.0, "How far ahead people look, seconds", 0.01)
    storey_gap: float = option(1.0, "Anyone farther above or below does not count, metres", 0)

    people_speed_spread: float = option(
        0.19, "Natural people: the deviation of their pace, as a share of people_speed", 0, 0.45
    )
    people_acceleration: float = option(2.0, "Natural people: their limit, m/s²", 0.1, 1000)
    people_turn_rate: float | None = option(
        None,
        "People's limit, rad/s: by default 3 if they are natural, and none otherwise",
        0.1,
        1000,
    )
    people_time_gap: float = option(0.42, "Natural people follow this far behind, seconds", 0.01)
    people_fov: float = option(200.0, "Natural people: their field of view, degrees", 0, 360)
    people_sight_range: float = option(5.0, "Natural people see the robot this near, metres", 0)
    people_reaction_time: float = option(0.5, "Natural people notice it this late, seconds", 0)
    people_distracted_share: float = _share(0.17, "who are distracted")
    people_give_way_share: float = _share(0.7, "of the others who give way to a moving robot")
    people_group_share: float = _share(0.44, "who walk in twos and threes")
    people_talk_share: float = _share(0.2, "of meetings at which they stop to talk")
    people_stay_share: float = _share(0.7, "of arrivals at furniture after which they stay")
    people_stay_time: float = option(10.0, "Natural people's mean stay or talk, seconds", 0)

    success_distance: float | None = option(
        None, "Metres to a view point (by default 0.1) or to a point goal (0.2)", 0
    )
    follow_min_distance: float = option(1.0, "To follow someone is to be this far, metres", 0)
    follow_max_distance: float = option(2.0, "And no farther than this, metres", 0)
    follow_steps: int = option(400, "Steps of following for success: 4/15 of max_steps", 1, 100_000)
    view_point_distance: float = option(
        1.0, "Generated view points are this near their object, metres", 0.1, 10
    )
    require_in_view: bool = option(False, "Success also needs the goal in the frame")
    collision_distance: float | None = option(
        None, "Centres this near have collided: by default, robot_radius + 0.12 m", 0
    )
    personal_space: float | None = option(
        None, "The distance to keep from people: by default, robot_radius + 0.32 m", 0
    )

    success_reward: float = option(2.5, "Reward for success")
    progress_reward: float = option(1.0, "Reward for each metre nearer the goal")
    following_reward: float = option(0.04, "Reward for each step at the distance for following")
    facing_reward: float = option(0.06, "Reward for facing that person, within 3 m")
    slack_penalty: float = option(0.001, "Cost of each step")
    exploration_reward: float = option(0.25, "Reward for a first step in a voxel")
    exploration_decay: float = option(0.995, "The factor by which it falls each step", 0, 1)
    exploration_voxel: float = option(2.5, "A voxel's side, metres", 0.05)
    collision_penalty: float = option(0.0, "Cost of a collision that ends the episode")

    renderer: str = choice("What loads and draws the scenes", "builtin", "habitat")
    crowd: str | Callable = option(  # noqa: RUF009
        "orca", "What steers people: orca, social_force, rvo2 or module:function"
    )
    device: str = _place("cpu", "Where a vector env runs: cpu, cuda, or one GPU, as in cuda:1")
    social_metrics: bool = _place(False, "Add evaluation's social metrics to info and to logs")
    num_threads: int | None = _place(None, "By default, one for each core", 1, 1024)
    num_scenes: int | None = _schedule(None, "Use only the split's first so many scenes", 1, 2**20)
    open_scenes: int = _schedule(16, "The most scenes that new episodes are drawn from", 1, 1024)
    scene_steps: int | None = _schedule(
        None, "Env steps before the next scene rotates in: 20,000, or 500,000 on cuda", 1, 2**62
    )
    shard: int = _schedule(0, "Which share of the scenes new episodes are drawn from", 0, 2**20)
    num_shards: int = _schedule(1, "Shares that the scenes are split into", 1, 2**20)

    @classmethod
    def from_arguments(cls, arguments: Mapping[str, Any]) -> "Settings":
        """As the constructor, from a mapping."""
        return cls(**arguments)

    @classmethod
    def defaults(cls) -> dict[str, Any]:
        """As declared, so None for any that follows from other settings."""
        return {setting.name: setting.default for setting in fields(cls)}

    def __init__(self, **arguments: Any) -> None:
        """Presets give the defaults of other arguments, so this must know which were given."""
        values = self.defaults()
        if unknown := min(set(arguments) - set(values), default=None):
            guesses = difflib.get_close_matches(unknown, values, 1)
            hint = f"did you mean {guesses[0]!r}? " if guesses else ""
            raise TypeError(f"unknown argument {unknown!r}; {hint}accepted: {', '.join(values)}")
        values |= preset_arguments(arguments) | arguments
        for setting in fields(self):
            value = values[setting.name]
            is_unset = value is None and setting.default is None
            object.__setattr__(
                self, setting.name, None if is_unset else checked_value(setting, value)
            )
        if "max_steps" not in arguments and (self.is_continuous or self.robot != Settings.robot):
            least = 600 if self.is_continuous else Settings.max_steps
            steps = max(least, math.ceil(LEAST_JOURNEY_M / self.longest_step - 1e-6))
            object.__setattr__(self, "max_steps", min(steps, 100_000))
        if self.goal == "person" and "follow_steps" not in arguments:
            object.__setattr__(self, "follow_steps", math.ceil(self.max_steps * 400 / 1500))
        if self.success_distance is None:
            object.__setattr__(self, "success_distance", SUCCESS_DISTANCES[self.goal])
        for name, margin in MARGINS.items():
            if getattr(self, name) is None:
                object.__setattr__(self, name, round(self.robot_radius + margin, 6))
        if self.scene_steps is None:  # a GPU would otherwise wait for houses to be built
            object.__setattr__(self, "scene_steps", 20_000 if self.device == "cpu" else 500_000)
        self._check_goal()
        self._check_people()
        self._check_robot()
        if self.uses_gpu and (self.renderer != "builtin" or self.crowd not in COMPILED_CROWDS):
            raise ValueError(
                "device='cuda' needs renderer='builtin' and crowd='orca' or 'social_force'"
            )
        if self.scene_dataset_config and self.renderer != "habitat":
            raise ValueError("scene_dataset_config needs renderer='habitat'")
        if self.scene_dataset_config and not Path(self.scene_dataset_config).is_file():
            raise FileNotFoundError(
                f"scene_dataset_config={self.scene_dataset_config!r} is missing"
            )
        if self.shard >= self.num_shards:
            raise ValueError(f"shard={self.shard} must be below num_shards={self.num_shards}")
        if self.min_depth >= self.max_depth:
            raise ValueError(f"min_depth={self.min_depth} must be below max_depth={self.max_depth}")
        if self.require_in_view and self.goal != "object":
            raise ValueError("require_in_view needs an object to see; use an ObjectNav id")
        if self.episodes and not self.scenes and not is_scenario_file(self.episodes):
            raise ValueError("`episodes` needs `scenes`: the folder or file that they are set in")
        if self.scenes and not Path(self.scenes).is_dir():
            accepted = f"give a folder, or a file ending in {', '.join(SCENE_SUFFIXES)}"
            if not Path(self.scenes).exists():
                raise FileNotFoundError(f"scenes={self.scenes!r} does not exist; {accepted}")
            if not self.scenes.lower().endswith(SCENE_SUFFIXES):
                raise ValueError(f"scenes={self.scenes!r} is not a scene; {accepted}")

    def _check_goal(self) -> None:
        follows = self.goal == "person"
        if self.success_distance != 0 if follows else self.success_distance < 0.001:  # type: ignore[operator]
            accepted = "0, and follow_max_distance" if follows else "0.001 or more"
            raise ValueError(
                f"success_distance={self.success_distance} is not accepted; give {accepted}"
            )
        if follows and not self.has_people:
            raise ValueError("num_people=0 is not accepted, since it leaves nobody to follow")
        if self.follow_min_distance >= self.follow_max_distance:
            raise ValueError("follow_min_distance must be below follow_max_distance")
        if follows and self.follow_steps > self.max_steps:
            raise ValueError(
                f"follow_steps={self.follow_steps} cannot be reached in max_steps={self.max_steps}"
            )

    def _check_people(self) -> None:
        by_id = 1 if self.goal == "person" else Settings.num_people  # so not the user's choice
        if self.has_scenarios and self.has_people:
            most = SCENARIO_SPLITS[self.split].most_people
            if self.people_density or self.num_people not in (by_id, most):
                raise ValueError(
                    "each scenario has its own people; num_people can only be 0, and "
                    "people_density is not accepted"
                )
            object.__setattr__(self, "num_people", most)
        if self.people_density and self.num_people not in (0, by_id):
            raise ValueError("give people_density or num_people, and not both")
        if self.is_natural and self.people_yield:
            raise ValueError(
                "people_yield is for people_behaviour='errands'. Natural people all give way with "
                "people_give_way_share=1"
            )
        if self.is_natural and self.crowd == "rvo2":
            raise ValueError(
                "crowd='rvo2' cannot steer natural people; use 'orca' or 'social_force'"
            )

    def _check_robot(self) -> None:
        for name in ("look_actions", "wait_action"):
            if self.is_continuous and getattr(self, name):
                raise ValueError(f"{name} needs control='discrete'; a command of zeros waits")
        if self.allow_sliding and self.end_on_scene_collision:
            raise ValueError("allow_sliding needs end_on_scene_collision=False")
        if self.require_in_view and self.control == "holonomic":
            raise ValueError("require_in_view needs a robot that turns; give another control")

    def as_dict(self) -> dict[str, Any]:
        """For JSON. A crowd model is given by its name."""
        values = {setting.name: getattr(self, setting.name) for setting in fields(self)}
        if callable(self.crowd):
            named = self.crowd if hasattr(self.crowd, "__qualname__") else type(self.crowd)
            values["crowd"] = f"{named.__module__}:{named.__qualname__}"
        return values

    @property
    def actions(self) -> tuple[str, ...]:
        """Their names, by value; none with continuous control."""
        if self.is_continuous:
            return ()
        looks = ("look_up", "look_down") if self.look_actions else ()
        return "stop", "forward", "left", "right", *looks, *(["wait"] if self.wait_action else [])

    @property
    def axes(self) -> tuple[str, ...]:
        """What each value of a continuous action means; none with discrete control."""
        return *AXES[self.control], *(["stop"] if self.is_continuous and self.require_stop else [])

    @property
    def is_continuous(self) -> bool:
        """Whether actions are velocities."""
        return self.control != "discrete"

    @property
    def needs_stop(self) -> bool:
        """`require_stop`, or its default."""
        return not self.is_continuous if self.require_stop is None else self.require_stop

    @property
    def longest_step(self) -> float:
        """The metres that the robot covers in a step at full speed."""
        return self.max_speed * self.step_duration if self.is_continuous else self.forward_step

    @property
    def eye_height(self) -> float:
        """`camera_height`, or its default."""
        return self.camera_height or self.robot_height

    @property
    def intrinsics(self) -> NDArray[np.float64]:
        """The cameras' 3 × 3 matrix, as in OpenCV: whole numbers are the centres of pixels."""
        height, width = self.resolution
        focal = focal_length(width, self.hfov)
        return np.array([[focal, 0, (width - 1) / 2], [0, focal, (height - 1) / 2], [0, 0, 1]])

    @property
    def lidar_angles(self) -> NDArray[np.float64]:
        """Each beam's bearing in radians, left positive."""
        count = self.lidar_beams
        return (np.arange(count) - count // 2) * math.radians(self.lidar_fov) / count

    @property
    def has_scenarios(self) -> bool:
        """Whether the episodes are those of a built-in split of scenarios."""
        return self.split in SCENARIO_SPLITS and not (self.scenes or self.episodes)

    @property
    def has_people(self) -> bool:
        """Whether an episode may have any."""
        return bool(self.num_people or self.people_density)

    @property
    def is_natural(self) -> bool:
        """Whether there are people, and `people_behaviour` is "natural"."""
        return self.has_people and self.people_behaviour == "natural"

    @property
    def uses_gpu(self) -> bool:
        """Whether `device` is a GPU."""
        return self.device != "cpu"

    @functools.cached_property
    def cameras(self) -> tuple[str, ...]:
        """The sensors that are images."""
        return tuple(name for name in self.sensors if name in CAMERA_SENSORS)

    @property
    def draws(self) -> bool:
        """Whether a step renders anything."""
        return bool(self.cameras) or self.require_in_view

    @property
    def reads_mesh(self) -> bool:
        """Whether people's eyes, or a sensor that is no camera, need the scene's mesh."""
        detects = self.has_people and "detections" in self.sensors
        return self.is_natural or detects or "lidar" in self.sensors


def settings_of(*owners: str) -> tuple[str, ...]:
    """The settings that belong to any of "task", "sensors", "robot", "schedule" and "place"."""
    return tuple(each.name for each in fields(Settings) if each.metadata["owner"] in owners)


PLACE_SETTINGS = settings_of("place")


def as_stored(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Settings as JSON gives them back, with the default of any that is newer than they are."""
    return json.loads(json.dumps(Settings.defaults() | dict(settings)))


def people_split(split: str) -> str:
    """The split whose draw of people is used. One that is named after its file takes `val`'s."""
    return "val" if split.lower().endswith(EPISODE_FILE_SUFFIXES) else split
