"""A function with memory's steps around it. The function is called in one place, at most once."""

from __future__ import annotations

import asyncio
import functools
import inspect
import time
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from tierkeep.api.invocation import WrappedCall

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
