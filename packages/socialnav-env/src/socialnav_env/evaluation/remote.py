"""A user's agent in another Python, which `standalone/worker.py` runs."""

import contextlib
import pickle
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from socialnav_env.evaluation.single_agent import SingleAgent
from socialnav_env.evaluation.standalone.messages import GREETING, pack, receive, send
from socialnav_env.sim.settings import Settings

WORKER = Path(__file__).with_name("standalone") / "worker.py"
PIPE_BYTES = 2**20  # a frame of 256² fits, and Linux allows it
EXIT_S = 3  # that the process gets to finish by itself


class RemoteError(ValueError):
    """The agent raised in its own process, which has printed the traceback; or that has ended."""


class RemotePlayers:
    """As `Players`."""

    def __init__(self, process: Any, python: str) -> None:
        self._process, self._python = process, python
        while not (line := process.stdout.readline()).endswith(GREETING):
            if not line:
                raise RemoteError(f"{self._ending()}; it must be Python 3.8 or later, with NumPy")
            print(line.decode(errors="replace"), end="", file=sys.stderr)

    def prepare(self, settings: Settings) -> bool:
        derived = {name: getattr(settings, name) for name in ("eye_height", "actions", "axes")}
        arrays = {name: pack(getattr(settings, name)) for name in ("intrinsics", "lidar_angles")}
        return self.call("prepare", settings.as_dict() | derived, arrays)

    def act(self, env: int, chance: float | None, seen: Any) -> Any:
        return self.call("act", env, chance, pack(seen))

    def call(self, *request: Any) -> Any:
        try:
            send(request, self._process.stdin)
            has_returned, value = receive(self._process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            raise RemoteError(self._ending()) from None
        if has_returned:
            return value
        kind, text, arguments = value
        if kind == "KeyError":  # which the runner explains, if a sensor was withheld
            raise KeyError(*arguments)
        raise RemoteError(f"{kind}: {text}")

    def _ending(self) -> str:
        code = _finish(self._process)
        how = f"was killed by signal {-code}" if code < 0 else f"ended with exit status {code}"
        return f"{self._python} {how}"


def _finish(process: Any) -> int:
    with contextlib.suppress(OSError):
        process.stdin.close()
    try:
        return process.wait(EXIT_S)
    except subprocess.TimeoutExpired:
        process.kill()
        return process.wait()


@contextlib.contextmanager
def remote_agent(name: Any, python: Path | str) -> Iterator[SingleAgent]:
    if not isinstance(name, str) or not name.rpartition(":")[0]:
        raise ValueError(
            f"with --python, name the agent as file.py:name or module:name, not {name!r}"
        )
    if not (program := shutil.which(Path(python).expanduser())):
        raise ValueError(f"--python {python} is not a program; give one such as venv/bin/python")
    pipes: Any = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "pipesize": PIPE_BYTES}
    with subprocess.Popen([program, WORKER], **pipes) as process:
        try:
            agent = SingleAgent(players := RemotePlayers(process, str(python)))
            agent.name, declared = players.call("load", name)
            agent.privileged = tuple(declared)
            yield agent
        finally:
            _finish(process)
