"""`--config FILE.toml`, whose keys are a command's flags."""

import tomllib
from pathlib import Path
from typing import Any

FLAG = "--config"


def with_config(words: list[str]) -> list[str]:
    """The words, with the file's flags after them. Those that were typed win."""
    split = [part for w in words for part in (w.split("=", 1) if w.startswith(f"{FLAG}=") else [w])]
    if FLAG not in split[:-1]:
        return words
    if split.count(FLAG) > 1:
        raise ValueError(f"give one {FLAG}")
    path = Path(split[split.index(FLAG) + 1])
    try:
        table = tomllib.loads(path.read_text("utf-8-sig"))
    except ValueError as error:
        raise ValueError(f"{path} is not TOML in UTF-8: {error}") from error
    typed = {_name_of(word[2:].partition("=")[0]) for word in split if word.startswith("--")}
    if typed & {"steps", "minutes"}:  # either replaces the other
        typed |= {"steps", "minutes"}
    flags = [
        _as_flag(path, key, value) for key, value in table.items() if _name_of(key) not in typed
    ]
    return words + [word for flag in flags for word in flag]


def _name_of(flag: str) -> str:
    return flag.replace("_", "-").removeprefix("no-")


def _as_flag(path: Path, key: str, value: Any) -> list[str]:
    flag, values = key.replace("_", "-"), value if isinstance(value, list) else [value]
    if isinstance(value, bool):
        return [f"--{flag}" if value else f"--no-{flag}"]
    if not all(isinstance(each, str | int | float) for each in values):
        raise ValueError(
            f"{path}: {key} is not accepted; its keys are flags, each with a number, text, true, "
            "false or a list"
        )
    return [f"--{flag}", *map(str, values)]
