"""Holds a user's agent in its own Python, and answers the evaluation's calls."""

from __future__ import annotations

import contextlib
import enum
import inspect
import traceback
from collections.abc import Mapping
from types import SimpleNamespace
from typing import IO, Any

from socialnav_env.evaluation.standalone.messages import GREETING, receive, send, unpack
from socialnav_env.evaluation.standalone.players import Players, declared_by, instantiate, name_of
from socialnav_env.runtime.importing import imported


class Server:
    def __init__(self, cleanup: contextlib.ExitStack) -> None:
        self._cleanup = cleanup

    def load(self, name: str) -> tuple[str, list[str]]:
        found, factory = instantiate(self._cleanup.enter_context(imported(name, "agent")))
        if inspect.ismethod(found) and found.__name__ == "act":
            found = found.__self__
        is_model = getattr(found, "__name__", "") == "predict" or hasattr(found, "predict")
        if not hasattr(found, "act") and (is_model or not callable(found)):
            raise ValueError(
                f"{name!r} is not accepted in another Python; give a function of the observation, "
                "or an object with reset() and act(observation)"
            )
        self._players = Players(found, factory, is_named=True)
        return name_of(found, name), declared_by(found)

    def prepare(self, settings: dict[str, Any], arrays: dict[str, tuple]) -> bool:
        derived = {name: unpack(each) for name, each in arrays.items()}
        return self._players.prepare(SimpleNamespace(**settings, **derived))

    def act(self, env: int, chance: float | None, seen: tuple) -> Any:
        return _plain(self._players.act(env, chance, unpack(seen)))


def _plain(action: Any) -> Any:
    """In built-in types, since the other side may lack its libraries."""
    if isinstance(action, Mapping):
        return {str(name): _plain(part) for name, part in action.items()}
    if isinstance(action, (list, tuple)):
        return [*map(_plain, action)]
    if isinstance(action, enum.Enum):
        return _plain(action.value)
    if hasattr(action, "tolist"):
        return action.tolist()
    return action if type(action) in (int, float, bool, type(None)) else str(action)


def serve(requests: IO[bytes], replies: IO[bytes]) -> None:
    """Until the requests end. Each reply is whether the call returned, and its value or error."""
    replies.write(GREETING)
    replies.flush()
    with contextlib.ExitStack() as cleanup, contextlib.suppress(EOFError, BrokenPipeError):
        server = Server(cleanup)
        while True:
            method, *arguments = receive(requests)
            try:
                reply = True, getattr(server, method)(*arguments)
            except (Exception, SystemExit) as error:
                traceback.print_exc()
                reply = False, (type(error).__name__, str(error), _plain(error.args))
            send(reply, replies)
