"""The forms that a user's agent may take, each as an `Agent`."""

import functools
import inspect
from collections.abc import Sequence
from typing import Any

from socialnav_env.evaluation.agent import Agent
from socialnav_env.evaluation.loading import ACCEPTED
from socialnav_env.evaluation.model_agent import ModelAgent
from socialnav_env.evaluation.single_agent import SingleAgent
from socialnav_env.evaluation.standalone.players import (
    Players,
    as_names,
    declared_by,
    instantiate,
    name_of,
)


def as_agent(found: Any, given: Any, deterministic: bool, privileged: Sequence[str]) -> Agent:
    """`found` is what `given` names. `privileged` adds to the agent's own attribute."""
    found, factory = instantiate(found)
    if _is_predict_with_mode(found):
        found, deterministic = found.func, found.keywords.get("deterministic", deterministic)
    method = found.__name__ if inspect.ismethod(found) else None
    if method in ("predict", "act"):
        found = found.__self__  # which has the name, and may be a model or an `Agent`
    if isinstance(found, Agent):
        agent = found
    elif method == "predict" or (hasattr(found, "predict") and not hasattr(found, "act")):
        agent = ModelAgent(found, deterministic)
    elif hasattr(found, "act") or callable(found):
        agent = SingleAgent(Players(found, factory, is_named=isinstance(given, str)))
    else:
        raise ValueError(
            f"{given!r} is not an agent; give a function of the observation, an object with "
            f"reset() and act(observation), a model with predict, or {ACCEPTED}"
        )
    agent.name, names = name_of(found, given), [*declared_by(found), *as_names(privileged)]
    names += [term["name"] for term in agent.terms if term.get("privileged")]
    agent.privileged = tuple(dict.fromkeys([*agent.privileged, *names]))
    return agent


def _is_predict_with_mode(found: Any) -> bool:
    """As in `partial(model.predict, deterministic=True)`."""
    return (
        isinstance(found, functools.partial)
        and inspect.ismethod(found.func)
        and found.func.__name__ == "predict"
        and not found.args
        and set(found.keywords) <= {"deterministic"}
    )
