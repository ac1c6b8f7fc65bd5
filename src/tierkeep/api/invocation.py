"""One call of a memory-aware tool: what memory does before and after the tool's function."""

from __future__ import annotations

import asyncio
import functools
import inspect
import os
import re
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from tierkeep.api import json_values, pseudonyms, state
from tierkeep.api.error_isolation import try_or_warn
from tierkeep.api.location import ServerLocation
from tierkeep.api.options import AwareOptions
from tierkeep.workspace import clock
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.locks import Lock

User = str | Callable[[Mapping[str, Any]], str]
LONGEST_WAIT = 5 * clock.MINUTE
_POLL_SECONDS = 0.02
_HISTORY = 10
_HISTORY_SECONDS = 30 * clock.DAY
_PERSONAL_NAME = re.compile(r"phone|mobile|e_?mail|address|street", re.IGNORECASE)


@dataclass(frozen=True, kw_only=True)
class CallContext:
    """What was known before a call began."""

    text: str = ""
    """The agent's core and working memory."""
    history: tuple[str, ...] = ()
    """When this user last called this tool and how each call ended, oldest first."""


def _is_from_the_sdk(value: object, name: str) -> bool:
    kinds = type(value).__mro__
    return any(kind.__name__ == name and kind.__module__.startswith("mcp") for kind in kinds)


class WrappedCall:
    """Each step catches its own errors, so that one failure costs only that step's benefit."""

    def __init__(
        self, location: ServerLocation, options: AwareOptions, user: User, given: dict[str, object]
    ) -> None:
        self._location = location
        self._options = options
        self._arguments = {k: v for k, v in given.items() if not _is_from_the_sdk(v, "Context")}
        self._shows_user = callable(user)
        self._deadline = time.monotonic() + LONGEST_WAIT
        self._lock: CallLock | None = None
        self._earlier: state.StoredValue | None = None
        self._outcome = "interrupted"
        self.context = CallContext()
        # Where the user is not known there is no state at all, and never another user's.
        self._user = name = try_or_warn("tell the user", lambda: _user_name(user, given))
        self.state = try_or_warn("open its state", lambda: location.state(name)) if name else None
        keeps_results = self.state and options.seconds
        self._key = try_or_warn("compare the call", self._identify) if keeps_results else None

    def _identify(self) -> str:
        call = state.digest(self._options.name, json_values.identity(self._arguments))
        if self._options.once_within:
            name = state.digest(self._location.server, str(self._user), call)
            folder = state.state_folder(self._location.repo())
            self._lock = CallLock(os.path.join(folder, "calls", name))
        return call

    def must_wait(self) -> bool:
        """While the same call runs elsewhere, nobody knows yet whether this one is a duplicate."""
        if self._lock is None or try_or_warn("lock the call", self._lock.acquire) is not False:
            return False
        if time.monotonic() > self._deadline:
            self._outcome = "busy"
            raise Refusal(f"The same call of {self._options.name} is still running. Try later.")
        return True

    def _read_state(self, key: str) -> state.StoredValue | None:
        return try_or_warn("read its state", lambda: self.state.get(key) if self.state else None)

    def prepare(self) -> None:
        history = self._read_state(f"history:{self._options.name}")
        self._earlier = self._read_state(f"result:{self._key}") if self._key else None
        text = try_or_warn("load memory", lambda: self._location.memory().load())
        self.context = CallContext(text=text or "", history=tuple(history.value if history else ()))

    def _earlier_within(self, seconds: float | None) -> bool:
        return bool(self._earlier and seconds and time.time() - self._earlier.at < seconds)

    def _restated(self, note: str) -> Any:
        assert self._earlier and self._options.restate
        then, now = self._earlier.at, time.time()
        age = clock.age(then, now) if now - then >= clock.MINUTE else "less than a minute ago"
        note = note.format(f"{age}, at {clock.stamp(then)}")
        return self._options.restate(self._earlier.value, note)

    def is_duplicate(self) -> bool:
        return self._earlier_within(self._options.once_within)

    def duplicate(self) -> Any:
        self._outcome = "duplicate"
        return self._restated("Not repeated: the same call succeeded {}.")

    def _fallback(self, cause: str) -> list[Any]:
        """Return a list with the earlier result, or an empty list if there is no usable one."""
        self._outcome = f"failed ({cause})"
        usable = self._earlier and self._earlier.value is not None
        if not (usable and self._earlier_within(self._options.fallback_within)):
            return []
        note = f"Not current: the call failed ({cause}). This result is from {{}}."
        if found := try_or_warn("restate a result", lambda: [self._restated(note)]):
            self._outcome = f"fallback ({cause})"
        return found or []

    def on_error(self, error: Exception) -> list[Any]:
        # Use only the error's type: its message may hold anything, and the SDK hides it too.
        return self._fallback(type(error).__name__)

    def on_result(self, result: Any) -> Any:
        if _is_from_the_sdk(result, "InputRequiredResult"):
            self._outcome = "unfinished"  # the client calls again, with the same arguments
            return result
        if try_or_warn("judge the result", lambda: self._options.failed(result)):
            return next(iter(self._fallback("error result")), result)
        self._outcome = "ok"
        try_or_warn("keep the result", lambda: self._store_result(result))
        return result

    def _store_result(self, result: Any) -> None:
        if self.state and self._key:
            try:
                self.state.put(f"result:{self._key}", result, self._options.seconds)
            except Exception:
                if self._options.once_within:  # at least record that the call was made
                    self.state.put(f"result:{self._key}", None, self._options.once_within)
                raise

    def release(self) -> None:
        if self._lock:
            try_or_warn("unlock the call", self._lock.release)

    def report(self) -> None:
        key, line = f"history:{self._options.name}", f"{clock.stamp(time.time())} {self._outcome}"
        if db := self.state:
            try_or_warn("note the outcome", lambda: db.push(key, line, _HISTORY, _HISTORY_SECONDS))
        if self._options.log is not None:
            self._location.log("tool", self._log_line)

    def _log_line(self, key: bytes) -> str:
        options = self._options
        words = [f"{self._location.server}.{options.name}", self._outcome]
        if self._shows_user and self._user:
            words.append(pseudonyms.tag(key, "user", self._user))
        for name in dict.fromkeys([*options.private, *(options.log or ())]):
            is_private = name in options.private or _PERSONAL_NAME.search(name)
            hide = pseudonyms.mask_whole if is_private else pseudonyms.mask
            words.append(f"{name}={hide(key, json_values.log_text(self._arguments.get(name)))}")
        return " ".join(words)


def _user_name(user: User, arguments: Mapping[str, Any]) -> str:
    name = user(arguments) if callable(user) else user
    if not isinstance(name, str) or not name:
        raise Refusal("`user` must give a string that is not empty.")
    return name


class CallLock:
    """Held while one particular call runs. A server that dies releases it, so a retry can run."""

    def __init__(self, path: str) -> None:
        self._lock = Lock(path, wait=0)
        self._held = False

    def acquire(self) -> bool:
        try:
            descriptor = self._lock.__enter__()
        except Refusal:
            return False
        # The last holder may have removed the file between our opening it and locking it.
        with suppress(FileNotFoundError):
            self._held = os.path.samestat(os.fstat(descriptor), os.stat(self._lock.path))
        if not self._held:
            self._lock.__exit__()
        return self._held

    def release(self) -> None:
        if self._held:
            self._held = False
            with suppress(OSError):  # Windows does not remove an open file
                os.unlink(self._lock.path)
            self._lock.__exit__()


def wrap(
    function: Callable[..., Any],
    begin: Callable[..., WrappedCall],
    current: ContextVar[WrappedCall | None],
) -> Callable[..., Any]:
    """Wrap a function, to be called at most once per call. Its signature stays, for the schema."""

    def sync_wrapper(*positional: Any, **named: Any) -> Any:
        call = begin(*positional, **named)
        token = current.set(call)
        try:
            while call.must_wait():
                time.sleep(_POLL_SECONDS)
            call.prepare()
            if call.is_duplicate():
                return call.duplicate()
            try:
                result = function(*positional, **named)
            except Exception as error:
                if earlier := call.on_error(error):
                    return earlier[0]
                raise
            return call.on_result(result)
        finally:
            call.release()
            current.reset(token)
            call.report()

    async def async_wrapper(*positional: Any, **named: Any) -> Any:
        call = begin(*positional, **named)
        token = current.set(call)
        try:
            while call.must_wait():
                await asyncio.sleep(_POLL_SECONDS)
            await asyncio.to_thread(call.prepare)
            if call.is_duplicate():
                return call.duplicate()
            try:
                result = await function(*positional, **named)
            except Exception as error:
                if earlier := call.on_error(error):
                    return earlier[0]
                raise
            # Not in a thread, so that no cancellation falls between the action and its record.
            return call.on_result(result)
        finally:
            call.release()
            current.reset(token)
            await asyncio.shield(asyncio.get_running_loop().run_in_executor(None, call.report))

    wrapper = async_wrapper if inspect.iscoroutinefunction(function) else sync_wrapper
    return functools.wraps(function)(wrapper)
