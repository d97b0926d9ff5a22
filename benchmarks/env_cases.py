"""The envs that `interfaces.py` times."""

from pathlib import Path
from typing import Any

from speed import ENV_ID, SCENES
from terms import FOUR
from workload import MAPLE

EXAMPLES = Path(__file__).parents[1] / "examples"
POINT: dict[str, Any] = {"id": "SocialPointNav-v0"}
LIDAR: dict[str, Any] = {"id": "SocialLidarNav-v0"}
USUAL: dict[str, Any] = {"id": ENV_ID, "num_envs": 256, "resolution": 64}
BLIND: dict[str, Any] = {"sensors": ()}
# What each case changes of USUAL, on generated houses with three people and three cameras.
ENV_CASES: dict[str, dict[str, Any]] = {
    "The default": {},
    "1 env": {"num_envs": 1},
    "8 envs": {"num_envs": 8},
    "4,096 envs": {"num_envs": 4096},
    "No people": {"num_people": 0},
    "32 people": {"num_people": 32},
    "32²": {"resolution": 32},
    "84²": {"resolution": 84},
    "256², 64 envs": {"resolution": 256, "num_envs": 64},
    "480 × 640, 16 envs": {"resolution": (480, 640), "num_envs": 16},
    "Depth alone": {"sensors": ("depth",)},
    "Every sensor and action": {"sensors": ("rgb", "depth", "semantic", "instance")}
    | dict.fromkeys(("proximity_sensors", "action_sensor", "look_actions", "wait_action"), True),
    "No cameras": BLIND,
    "No cameras, after a million steps": BLIND | {"skipped_steps": 1_200_000},
    "No cameras, 4,096 envs": BLIND | {"num_envs": 4096},
    "No cameras, 32 people": BLIND | {"num_people": 32},
    "No cameras, PointNav": BLIND | POINT,
    "PointNav": POINT,
    "people_yield": {"people_yield": True},
    "crowd=rvo2": {"crowd": "rvo2"},
    "The test split, with no house cached": {"split": "test", "is_cached": False},
    "The test split, after a first pass": {"split": "test", "skipped_steps": 150_000},
    "The test split, while cached houses load": {"split": "test"},
    "The scenarios split": {"split": "scenarios"},
    "maple, MP3D's layout": SCENES["maple"],
    "maple, HM3D's layout": {"scenes": MAPLE / "hm3d"},
    "Predicted labels, 48 × 64": {"resolution": (48, 64), "predicts": True},
    "render() at each step, 4 envs": {"render_mode": "rgb_array", "num_envs": 4},
    "Four terms": {"terms": FOUR},
    "social_metrics": {"social_metrics": True},
    "Natural people": {"people_behaviour": "natural"},
    "crowd=social_force": {"crowd": "social_force"},
    "The crowds split": {"split": "crowds"},
    "A scenario file": POINT | {"episodes": EXAMPLES / "encounters.yaml"},
    "The walls split": POINT | {"split": "walls"},
    "Stretch, with velocity control": {"robot": "stretch", "control": "velocity"},
    "Holonomic control": {"control": "holonomic"},
    "Realistic noise": {"noise": "realistic"},
    "Detections alone": {"sensors": ("detections",)},
    "Lidar": LIDAR,
    "Lidar, Jackal, realistic noise": LIDAR | {"robot": "jackal", "noise": "realistic"},
    "Lidar, 2,048 beams": LIDAR | {"lidar_beams": 2048},
    "Following": {"id": "SocialFollow-v0"},
}


def sample_cases(samples: Path) -> dict[str, dict[str, Any]]:
    """In other people's buildings, from the folder that the tests call SOCIALNAV_SAMPLES."""
    house, depot = samples / "aws_house/small_house.glb", samples / "ros_maps/depot.yaml"
    room = POINT | {"scenes": samples / "room_scans/living_room.glb", "sensors": ("rgb", "depth")}
    crowd = {"people_density": 0.1, "people_behaviour": "natural"}
    return {
        "Sample: AWS's small house": {"scenes": house},
        "Sample: the same, with lidar": LIDAR | {"scenes": house},
        "Sample: a phone's scan of a room": room | {"num_people": 1},
        "Sample: Nav2's depot map": POINT | {"scenes": depot},
        "Sample: the same, with lidar and a crowd": LIDAR | crowd | {"scenes": depot},
    }
