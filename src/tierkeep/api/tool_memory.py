"""ToolMemory, which gives an MCP server's tools context, state, learned maps and a log."""

from __future__ import annotations

import getpass
import inspect
import os
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any, TypeVar, cast

from tierkeep.api import invocation, learned_maps, pseudonyms, state
from tierkeep.api.error_isolation import try_or_warn, write_or_warn
from tierkeep.api.invocation import CallContext, User, WrappedCall
from tierkeep.api.location import ServerLocation
from tierkeep.api.memory import Folder
from tierkeep.api.options import AwareOptions, check_seconds, is_error
from tierkeep.workspace.errors import Refusal

F = TypeVar("F", bound=Callable[..., Any])


def _account() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError, ImportError):  # a container may run as a number with no name
        return "unnamed"


class ToolMemory:
    """Memory for the tools of `server`.

    `user` is a name, or a function from a call's arguments to one. By default it is the account
    that runs the server. A mistake in setting up raises Refusal. After that, an error in memory is
    a warning on the logger `tierkeep`, and the tool runs without memory.
    """

    def __init__(
        self, server: str, *, agent: str = "default", root: Folder = ".", user: User | None = None
    ) -> None:
        learned_maps.check_name("server", server)
        if not (user is None or callable(user) or (isinstance(user, str) and user)):
            raise Refusal("`user` must be a name, or a function from a call's arguments to a name.")
        self._location = ServerLocation(server, agent, os.path.abspath(root))
        self._user = user or _account()
        self._tools: set[str] = set()
        self._current: ContextVar[WrappedCall | None] = ContextVar("tierkeep", default=None)

    def aware(
        self,
        *,
        once_within: float | None = None,
        fallback_within: float | None = None,
        log: Sequence[str] | None = (),
        private: Sequence[str] = (),
        failed: Callable[[Any], bool] = is_error,
        restate: Callable[[Any, str], Any] | None = None,
        name: str | None = None,
    ) -> Callable[[F], F]:
        """Make a tool memory-aware: context is loaded before it, and its outcome is kept after.

        once_within: seconds after a success in which the same call is answered and not made.
        fallback_within: seconds in which a success stands in for a failure of the same call.
        log: the arguments to show in the shared log, or None for no line.
        private: arguments to show there as one hash each.
        failed: whether a result means that the call failed.
        restate: makes a result from an earlier one's JSON form and a note that gives its age.
        name: the tool's name in memory, if not the function's.
        """

        def decorate(function: F) -> F:
            is_function = inspect.isfunction(function) or inspect.ismethod(function)
            yields = inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function)
            if not is_function or yields:
                raise Refusal("`aware` takes a function that returns its result, sync or async.")
            signature, tool = inspect.signature(function), name or function.__name__
            options = AwareOptions(
                tool, signature, once_within, fallback_within, log, private, failed, restate
            )
            if tool in self._tools:
                raise Refusal(f"Two tools called {tool} would share results. Give one a `name`.")
            self._tools.add(tool)

            def begin(*positional: Any, **named: Any) -> WrappedCall:
                bound = signature.bind(*positional, **named)
                bound.apply_defaults()
                return WrappedCall(self._location, options, self._user, bound.arguments)

            return cast(F, invocation.wrap(function, begin, self._current))

        return decorate

    @property
    def context(self) -> CallContext:
        """What was known before the running call began. It is empty outside a call."""
        call = self._current.get()
        return call.context if call else CallContext()

    def _state(self) -> state.ServerState:
        call = self._current.get()
        if call and call.state:
            return call.state
        if callable(self._user):
            raise Refusal("The user is not known here, so there is no state to use.")
        return self._location.state(self._user)

    def get(self, key: str, default: Any = None) -> Any:
        """A value of this user's working state, unless it has expired."""
        found = try_or_warn("read its state", lambda: self._state().get(state.digest("value", key)))
        return default if found is None else found.value

    def put(self, key: str, value: object, *, expires_in: float) -> bool:
        """Keep a value's JSON form for so many seconds. Returns whether it was kept."""

        def keep() -> bool:
            check_seconds("expires_in", expires_in)
            self._state().put(state.digest("value", key), value, expires_in)
            return True

        return bool(try_or_warn("keep a value", keep))

    def _map(self, name: str) -> learned_maps.LearnedMap:
        location = self._location
        return learned_maps.LearnedMap(location.repo(), location.agent, location.server, name)

    def learned(self, name: str) -> dict[str, str]:
        """All pairs of one of this server's maps."""
        return try_or_warn("read a map", lambda: self._map(name).read()) or {}

    def learn(self, name: str, key: str, value: str | None) -> bool:
        """Put a pair in long-term memory, or forget the key if `value` is None.

        The pair is committed as it is given, and all users share it. Returns whether it is saved.
        """
        return write_or_warn("save to a map", lambda: self._map(name).write(key, value))

    def log(self, verb: str, text: str) -> bool:
        """Add to the shared log, with phone numbers and addresses hashed. Says whether it did."""
        server = self._location.server
        return self._location.log(verb, lambda key: f"{server} {pseudonyms.mask(key, text)}")
