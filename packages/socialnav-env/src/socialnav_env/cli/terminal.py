"""Output and signal handling that survive a limited encoding or a closed terminal."""

import contextlib
import errno
import io
import os
import signal
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TextIO


class _Output:
    """A stream that discards output once its reader has gone, so the command can still save."""

    def __init__(self, stream: TextIO) -> None:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        self._call(self._stream.write, text)
        return len(text)

    def flush(self) -> None:
        self._call(self._stream.flush)

    def _call(self, method: Callable[..., object], *arguments: str) -> None:
        try:
            method(*arguments)
        except OSError as error:
            if error.errno not in (errno.EIO, errno.EPIPE):
                raise
            with open(os.devnull, "wb") as nowhere:  # noqa: PTH123
                os.dup2(nowhere.fileno(), self._stream.fileno())


@contextlib.contextmanager
def tolerant_output() -> Iterator[None]:
    """Keep printing from failing on an unencodable character, closed pipe or lost connection."""
    out: Any = _Output(sys.stdout)
    err: Any = _Output(sys.stderr)
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        try:
            yield
        finally:
            out.flush()


@contextlib.contextmanager
def handling_signals(names: Iterable[str], handler: Callable[..., Any]) -> Iterator[None]:
    """Install `handler` for the named signals that exist here. SIGHUP stays ignored by `nohup`."""
    numbers = [getattr(signal, name) for name in names if hasattr(signal, name)]
    previous = {
        number: signal.signal(number, handler)
        for number in numbers
        if number.name != "SIGHUP" or signal.getsignal(number) != signal.SIG_IGN
    }
    try:
        yield
    finally:
        for number, restored in previous.items():
            signal.signal(number, restored)


def interrupted_by_signals() -> contextlib.AbstractContextManager[None]:
    """SIGTERM and SIGHUP act as Ctrl-C does."""
    return handling_signals(("SIGTERM", "SIGHUP"), signal.default_int_handler)
