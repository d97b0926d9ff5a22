"""Finds the subcommand, parses its arguments and turns bad input into a message."""

import sys
from collections.abc import Sequence
from importlib.metadata import EntryPoint, entry_points

import tyro

COMMANDS_GROUP = "socialnav.commands"
_EVALUATE = EntryPoint("evaluate", "socialnav_env.cli.evaluate:evaluate_command", COMMANDS_GROUP)


def main(argv: Sequence[str] | None = None) -> None:
    name, *arguments = (sys.argv[1:] if argv is None else argv) or ["--help"]
    # Only the chosen command is imported, so evaluating a baseline never waits for PyTorch.
    commands = {entry.name: entry for entry in (*entry_points(group=COMMANDS_GROUP), _EVALUATE)}
    usage = f"usage: socialnav {{{','.join(commands)}}} ...\nEach command has its own --help."
    if name in ("-h", "--help"):
        print(usage)
        return
    if name not in commands:
        hint = " It comes with the socialnav-agents package." if name == "train" else ""
        sys.exit(f"socialnav: there is no command {name!r}.{hint}\n{usage}")
    try:
        tyro.cli(commands[name].load(), args=arguments, prog=f"socialnav {name}")
    except (ValueError, OSError, MemoryError, ModuleNotFoundError) as error:
        sys.exit(f"socialnav {name}: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
