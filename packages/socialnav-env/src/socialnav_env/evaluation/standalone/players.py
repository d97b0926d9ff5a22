"""A user's function or object, with one player of it for each env."""

from __future__ import annotations

import copy
import functools
import inspect
from collections.abc import Callable, Iterable
from typing import Any

from socialnav_env.evaluation.standalone.observations import Observations
from socialnav_env.evaluation.standalone.streams import seed_streams


def instantiate(found: Any) -> tuple[Any, Callable[[], Any] | None]:
    """The agent, and the class or function that made it, if any."""
    if inspect.isclass(found) or _takes_no_arguments(found):
        return found(), found
    return found, None


def name_of(found: Any, given: Any) -> str:
    own = getattr(found, "name", None) or getattr(found, "__name__", type(found).__name__)
    return str(given if isinstance(given, str) and not hasattr(found, "name") else own)


def declared_by(found: Any) -> list[str]:
    """Its attribute `privileged`."""
    return as_names(getattr(getattr(found, "__self__", found), "privileged", ()))


def as_names(given: Iterable[str]) -> list[str]:
    return [given] if isinstance(given, str) else [*given]


class Players:
    """Each episode starts with its player's `reset`.

    If that has none, the episode gets a new player, as does each further env: from the factory,
    which is a class or a function, or else a deep copy.
    """

    def __init__(self, player: Any, factory: Callable[[], Any] | None, is_named: bool) -> None:
        """A function that `is_named`, as `module:act`, is also reset by its module's `reset`."""
        self._original, self._factory, self._is_named = player, factory, is_named
        self._players: dict[int, Any] = {}

    def prepare(self, settings: Any) -> bool:
        """Returns whether it can play in several envs at once."""
        original, self._settings = self._original, settings
        self._can_reset, self._players = bool(self._resets(original)), {0: original}
        is_shared = not self._factory and inspect.isfunction(getattr(original, "func", original))
        return not (self._can_reset and is_shared)

    def act(self, env: int, chance: float | None, seen: Any) -> Any:
        """`chance` seeds an episode that has just begun, and is otherwise None."""
        if chance is not None:
            seed_streams(chance)
            if not self._can_reset or env not in self._players:
                self._players[env] = self._new_player()
            for reset in self._resets(self._players[env]):
                reset()
        if isinstance(seen, Observations):
            seen.settings = self._settings
        player = self._players[env]
        return getattr(player, "act", player)(seen)

    def _new_player(self) -> Any:
        if self._factory:
            return self._factory()
        try:
            return copy.deepcopy(self._original)
        except Exception as error:
            remedy = "give num_envs=1" if self._can_reset else "give it a reset() method"
            raise ValueError(f"it cannot be copied ({error}); {remedy}, or its class") from error

    def _resets(self, player: Any) -> list[Callable[[], Any]]:
        """Its own `reset`, or else those of the agents that it is a method of, or calls."""
        if callable(own := getattr(player, "reset", None)):
            return [own]
        if inspect.ismethod(player):
            return self._resets(player.__self__)
        if isinstance(player, functools.partial):
            held = [*player.args, *player.keywords.values()]
            return self._resets(player.func) + [each.reset for each in held if _is_agent(each)]
        if not inspect.isfunction(player):
            return []
        beside: Any = player.__globals__.get("reset")
        is_its_own = self._is_named and not self._factory and inspect.isfunction(beside)
        if is_its_own and not inspect.signature(beside).parameters:
            return [beside]
        if self._factory:  # which also renews what it keeps besides agents
            return []
        try:
            names = inspect.getclosurevars(player)
        except ValueError:  # it names a variable that has yet to be assigned
            return []
        held = [*names.nonlocals.values(), *names.globals.values()]
        return [each.reset for each in held if _is_agent(each)]


def _is_agent(value: Any) -> bool:
    if inspect.isclass(value) or inspect.ismodule(value):
        return False
    acts = hasattr(value, "act") or hasattr(value, "predict") or callable(value)
    return acts and callable(getattr(value, "reset", None))


def _takes_no_arguments(function: Any) -> bool:
    is_function = inspect.isfunction(function) or isinstance(function, functools.partial)
    if not is_function:
        return False
    # A partial lists the keywords that it has bound, with their values as defaults.
    parameters = inspect.signature(function).parameters.values()
    return all(each.kind == each.KEYWORD_ONLY for each in parameters)
