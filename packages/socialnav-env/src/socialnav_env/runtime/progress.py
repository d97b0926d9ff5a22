"""Progress bars, on standard error."""

import contextlib
from collections.abc import Callable, Iterator

from rich.console import Console
from rich.progress import Progress, TextColumn, TimeElapsedColumn


@contextlib.contextmanager
def progress_bar(
    title: str, total: int | None = 1, transient: bool = False, is_shown: bool = True
) -> Iterator[Callable[..., None]]:
    """Gives `show(done, note="", total=None)`. The note follows the bar."""
    console, note = Console(stderr=True), TextColumn("{task.fields[note]}")
    columns = *Progress.get_default_columns(), TimeElapsedColumn(), note
    bar = Progress(*columns, console=console, transient=transient, refresh_per_second=2)
    task = bar.add_task(title, total=total, note="")
    is_shown = is_shown and (console.is_terminal or not transient)
    with bar if is_shown else contextlib.nullcontext():
        yield lambda done, note="", total=None: bar.update(
            task, completed=done, note=note, total=total
        )
