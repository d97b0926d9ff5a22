"""The `socialnav` command. Other packages add subcommands through an entry point."""

from socialnav_env.cli.flags import EnvFlags, given_arguments
from socialnav_env.cli.main import main
from socialnav_env.runtime.folders import new_folder, write_whole
from socialnav_env.runtime.launch import available_cores
from socialnav_env.runtime.progress import progress_bar

__all__ = [
    "EnvFlags",
    "available_cores",
    "given_arguments",
    "main",
    "new_folder",
    "progress_bar",
    "write_whole",
]
