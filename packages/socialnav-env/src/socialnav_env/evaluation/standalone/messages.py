"""Messages between two Pythons. Their NumPys may differ, so an array travels as plain bytes."""

from __future__ import annotations

import os
import pickle
import time
from select import select
from typing import IO, Any

import numpy as np

from socialnav_env.evaluation.standalone.observations import Observations

GREETING = b"socialnav: the agent's process has started\n"  # anything before it is stray output
POLL_S = 0.002
PROTOCOL = 5  # the newest of Python 3.8


def send(message: Any, pipe: IO[bytes]) -> None:
    """It may hold only built-in types."""
    pickle.dump(message, pipe, PROTOCOL)
    pipe.flush()


def receive(pipe: IO[bytes]) -> Any:
    """It polls before it sleeps, since waking an idle core can take longer than a step."""
    end = time.perf_counter() + POLL_S
    while os.name == "posix" and time.perf_counter() < end and not select([pipe], [], [], 0)[0]:
        os.sched_yield()
    return pickle.load(pipe)


def pack(seen: Any) -> tuple:
    """An observation, which a wrapper may have made an array or nested further."""
    if isinstance(seen, tuple):
        return "tuple", [*map(pack, seen)]
    if isinstance(seen, Observations):
        values = {name: pack(part) for name, part in seen.items()}
        return "dict", values, {*seen.withheld}, str(seen.goal_name), seen.pitch
    array = np.asarray(seen, order="C")  # it arrives as writable as it is here
    return "array", pickle.PickleBuffer(array), array.dtype.str, array.shape


def unpack(packed: tuple) -> Any:
    kind, content, *rest = packed
    if kind == "array":
        return np.frombuffer(content, rest[0]).reshape(rest[1])[()]
    if kind == "tuple":
        return tuple(map(unpack, content))
    seen = Observations({name: unpack(part) for name, part in content.items()}, rest[0])
    seen.goal_name, seen.pitch = rest[1:]
    return seen
