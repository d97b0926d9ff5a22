"""Progress bars, on standard error."""

from rich.console import Console
from rich.progress import Progress, TextColumn, TimeElapsedColumn


def progress_bar(transient: bool = False) -> Progress:
    """A rich `Progress` whose tasks take a `note` to show after the bar."""
    console = Console(stderr=True)
    columns = (
        *Progress.get_default_columns(),
        TimeElapsedColumn(),
        TextColumn("{task.fields[note]}"),
    )
    is_pointless = transient and not console.is_terminal
    return Progress(
        *columns, console=console, transient=transient, disable=is_pointless, refresh_per_second=2
    )
