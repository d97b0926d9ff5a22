"""The environment's arguments as command-line flags."""

from dataclasses import Field, asdict, field, fields, make_dataclass
from typing import TYPE_CHECKING, Annotated, Any

import tyro

from socialnav_env.sim.settings import Settings

_SET_ELSEWHERE = ("goal", "shard", "num_shards")  # by the env's id, and by `torchrun`
_SHAPES = {
    "resolution": "SIDE|HEIGHT WIDTH",
    "sensors": "[NAME ...]",
    "scenes": "PATH",
    "episodes": "PATH",
    "scene_dataset_config": "PATH",
}


def _flag(setting: Field) -> tuple[str, Any, Any]:
    """A flag that is None unless given, since its default depends on the env and the agent."""
    kind: Any = {"resolution": tuple[int, ...], "crowd": str}.get(setting.name, setting.type)
    metavar = _SHAPES.get(setting.name) or (None if kind is bool else "VALUE")
    is_fixed = setting.default is not None and setting.name not in ("split", "num_people")
    options = tyro.conf.arg(
        prefix_name=False,
        metavar=metavar,
        help=setting.metadata["meaning"],
        help_behavior_hint=f"(usually {setting.default})" if is_fixed else "",
    )
    return (
        setting.name,
        Annotated[kind | None, options, tyro.conf.DisallowNone],
        field(default=None),
    )


if TYPE_CHECKING:
    EnvFlags = Any
else:
    EnvFlags = make_dataclass(
        "EnvFlags",
        [_flag(setting) for setting in fields(Settings) if setting.name not in _SET_ELSEWHERE],
        namespace={"__doc__": "Arguments of the environment."},
        frozen=True,
    )


def given_arguments(flags: EnvFlags) -> dict[str, Any]:
    arguments = {name: value for name, value in asdict(flags).items() if value is not None}
    if len(arguments.get("resolution", ())) == 1:
        arguments["resolution"] *= 2
    return arguments
