"""Reading parsed JSON into dataclasses, by their fields' names and types."""

from dataclasses import MISSING, fields, is_dataclass
from types import UnionType
from typing import Any, get_args, get_origin


def from_json(kind: Any, value: Any, name: str = "") -> Any:
    """`value` as the type `kind`. A dataclass ignores unknown keys and fills in its defaults.

    Raises:
        ValueError: Names the field that is missing or has another type. `name` is its parent's.
    """
    origin, arguments = get_origin(kind) or kind, get_args(kind)
    if isinstance(kind, UnionType):  # only ever `X | None`
        return None if value is None else from_json(arguments[0], value, name)
    if kind is Any:
        return value
    stored_as = dict if is_dataclass(kind) else list if origin is tuple else origin
    if type(value) is not stored_as and (type(value), kind) != (int, float):
        raise ValueError(f"{name}={value!r:.80} is not of type {stored_as.__name__}")
    if origin is tuple:
        return tuple(from_json(arguments[0], each, name) for each in value)
    if origin is dict:
        return {key: from_json(arguments[1], each, f"{name}.{key}") for key, each in value.items()}
    return _read_fields(kind, value, f"{name}." if name else "") if is_dataclass(kind) else value


def _read_fields(kind: Any, stored: dict[str, Any], prefix: str) -> Any:
    found = {}
    for field in fields(kind):
        if field.name in stored:
            found[field.name] = from_json(field.type, stored[field.name], prefix + field.name)
        elif field.default is field.default_factory is MISSING:
            raise ValueError(f"it lacks {prefix}{field.name}")
    return kind(**found)
