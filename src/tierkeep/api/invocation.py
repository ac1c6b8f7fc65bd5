"""One call of a memory-aware tool: what memory does before the action and after it."""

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

from tierkeep.api import json_values, masks, state
from tierkeep.api.error_isolation import spared
from tierkeep.api.location import Place
from tierkeep.api.options import AwareOptions
from tierkeep.workspace import clock
from tierkeep.workspace.errors import Refusal
from tierkeep.workspace.locks import Lock

User = str | Callable[[Mapping[str, Any]], str]
LONGEST_WAIT = 5 * clock.MINUTE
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
    """Each step stands alone, so that a fault in one costs only what that step would give."""

    def __init__(
        self, place: Place, options: AwareOptions, user: User, given: dict[str, Any]
    ) -> None:
        self._place = place
        self._options = options
        self._arguments = {k: v for k, v in given.items() if not _is_from_the_sdk(v, "Context")}
        self._shows_user = callable(user)
        self._give_up = time.monotonic() + LONGEST_WAIT
        self._claim: CallLock | None = None
        self._earlier: state.StoredValue | None = None
        self._outcome = "interrupted"
        self.context = CallContext()
        # Where the user is not known there is no state at all, and never another user's.
        self._user = name = spared("tell the user", lambda: _named(user, given))
        self.state = spared("open its state", lambda: place.state(name)) if name else None
        keeps_results = self.state and options.seconds
        self._key = spared("compare the call", self._identify) if keeps_results else None

    def _identify(self) -> str:
        call = state.digest(self._options.name, json_values.identity(self._arguments))
        if self._options.once_within:
            name = state.digest(self._place.server, str(self._user), call)
            self._claim = CallLock(os.path.join(state.folder_of(self._place.repo()), "calls", name))
        return call

    def must_wait(self) -> bool:
        """While the same call runs elsewhere, nobody knows yet whether this one is a duplicate."""
        if self._claim is None or spared("lock the call", self._claim.acquire) is not False:
            return False
        if time.monotonic() > self._give_up:
            self._outcome = "busy"
            raise Refusal(f"The same call of {self._options.name} is still running. Try later.")
        return True

    def _kept(self, key: str) -> state.StoredValue | None:
        return spared("read its state", lambda: self.state.get(key) if self.state else None)

    def prepare(self) -> None:
        history = self._kept(f"history:{self._options.name}")
        self._earlier = self._kept(f"result:{self._key}") if self._key else None
        text = spared("load memory", lambda: self._place.memory().load())
        self.context = CallContext(text=text or "", history=tuple(history.value if history else ()))

    def _earlier_within(self, seconds: float | None) -> bool:
        return bool(self._earlier and seconds and time.time() - self._earlier.at < seconds)

    def _restated(self, note: str) -> Any:
        assert self._earlier and self._options.restate
        then, now = self._earlier.at, time.time()
        age = clock.age(then, now) if now - then >= clock.MINUTE else "less than a minute ago"
        return self._options.restate(
            self._earlier.value, note.format(f"{age}, at {clock.stamp(then)}")
        )

    def is_duplicate(self) -> bool:
        return self._earlier_within(self._options.once_within)

    def duplicate(self) -> Any:
        self._outcome = "duplicate"
        return self._restated("Not repeated: the same call succeeded {}.")

    def _fallback(self, cause: str) -> list[Any]:
        """The earlier result in a list, or an empty one."""
        self._outcome = f"failed ({cause})"
        usable = self._earlier and self._earlier.value is not None
        if not (usable and self._earlier_within(self._options.fallback_within)):
            return []
        note = f"Not current: the call failed ({cause}). This result is from {{}}."
        if found := spared("restate a result", lambda: [self._restated(note)]):
            self._outcome = f"fallback ({cause})"
        return found or []

    def raised(self, error: Exception) -> list[Any]:
        # Its message may hold anything, and the SDK keeps that from the client too.
        return self._fallback(type(error).__name__)

    def returned(self, result: Any) -> Any:
        if _is_from_the_sdk(result, "InputRequiredResult"):
            self._outcome = "unfinished"  # the client calls again, with the same arguments
            return result
        if spared("judge the result", lambda: self._options.failed(result)):
            return next(iter(self._fallback("error result")), result)
        self._outcome = "ok"
        spared("keep the result", lambda: self._store_result(result))
        return result

    def _store_result(self, result: Any) -> None:
        if self.state and self._key:
            try:
                self.state.put(f"result:{self._key}", result, self._options.seconds)
            except Exception:
                if self._options.once_within:  # that it was done matters more than what it said
                    self.state.put(f"result:{self._key}", None, self._options.once_within)
                raise

    def release(self) -> None:
        if self._claim:
            spared("unlock the call", self._claim.release)

    def report(self) -> None:
        key, line = f"history:{self._options.name}", f"{clock.stamp(time.time())} {self._outcome}"
        if kept := self.state:
            spared("note the outcome", lambda: kept.push(key, line, _HISTORY, _HISTORY_SECONDS))
        if self._options.log is not None:
            self._place.log("tool", self._line)

    def _line(self, key: bytes) -> str:
        options = self._options
        words = [f"{self._place.server}.{options.name}", self._outcome]
        if self._shows_user and self._user:
            words.append(masks.tag(key, "user", self._user))
        for name in dict.fromkeys([*options.private, *(options.log or ())]):
            is_private = name in options.private or _PERSONAL_NAME.search(name)
            hide = masks.whole if is_private else masks.mask
            words.append(f"{name}={hide(key, json_values.words(self._arguments.get(name)))}")
        return " ".join(words)


def _named(user: User, arguments: Mapping[str, Any]) -> str:
    name = user(arguments) if callable(user) else user
    if not isinstance(name, str) or not name:
        raise Refusal("`user` must give a string that is not empty.")
    return name


class CallLock:
    """It is a lock, so a server that dies in the middle of a call does not bar the retry."""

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


Function = Callable[..., Any]
Current = ContextVar[WrappedCall | None]
_PAUSE = 0.02


def wrap(function: Function, begin: Callable[..., WrappedCall], current: Current) -> Function:
    """`functools.wraps` leaves the signature and annotations, which the schema is made from."""
    around = _around_async if inspect.iscoroutinefunction(function) else _around_sync
    return functools.wraps(function)(around(function, begin, current))


def _around_sync(
    function: Function, begin: Callable[..., WrappedCall], current: Current
) -> Function:
    def aware(*positional: Any, **named: Any) -> Any:
        call = begin(*positional, **named)
        token = current.set(call)
        try:
            while call.must_wait():
                time.sleep(_PAUSE)
            call.prepare()
            if call.is_duplicate():
                return call.duplicate()
            try:
                result = function(*positional, **named)
            except Exception as error:
                if earlier := call.raised(error):
                    return earlier[0]
                raise
            return call.returned(result)
        finally:
            call.release()
            current.reset(token)
            call.report()

    return aware


def _around_async(
    function: Function, begin: Callable[..., WrappedCall], current: Current
) -> Function:
    async def aware(*positional: Any, **named: Any) -> Any:
        call = begin(*positional, **named)
        token = current.set(call)
        try:
            while call.must_wait():
                await asyncio.sleep(_PAUSE)
            await asyncio.to_thread(call.prepare)
            if call.is_duplicate():
                return call.duplicate()
            try:
                result = await function(*positional, **named)
            except Exception as error:
                if earlier := call.raised(error):
                    return earlier[0]
                raise
            # Not in a thread, so that no cancellation falls between the action and its record.
            return call.returned(result)
        finally:
            call.release()
            current.reset(token)
            await asyncio.shield(asyncio.get_running_loop().run_in_executor(None, call.report))

    return aware
