"""The request, result and log of one unattended run of an agent."""

from __future__ import annotations

import os
import threading
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import IO, Literal

from tierkeep.workspace.text.sanitizer import sanitize

DEFAULT_TIMEOUT = 1800
MAX_LOG_BYTES = 1_000_000


@dataclass(frozen=True)
class Permissions:
    """What a run may do without asking. By default it can only read and use its memory."""

    everything: bool = False
    # These are in the host's own syntax, such as `write` or `shell(npm test)`.
    allow: tuple[str, ...] = ()
    deny: tuple[str, ...] = ()
    urls: tuple[str, ...] = ()
    folders: tuple[str, ...] = ()


@dataclass(frozen=True)
class RunRequest:
    """`log` is the file for its output. `must_save` makes an agent that has memory save it."""

    agent: str
    prompt: str
    model: str | None = None
    seconds: float = DEFAULT_TIMEOUT
    permissions: Permissions = Permissions()
    env: Mapping[str, str] = field(default_factory=dict)
    must_save: bool = False
    log: str | None = None


@dataclass(frozen=True)
class RunResult:
    """`reply` is the agent's answer to the prompt, not what it said after a forced save.

    A run that is `refused` never began: there is no such agent, or the guard is not active.
    """

    status: Literal["ok", "failed", "timed-out", "refused"]
    reply: str = ""
    cause: str = ""


# A runner returns a failure and does not raise it. It may be called from several threads.
RunAgent = Callable[[RunRequest], RunResult]


class RunLog:
    """A run's output file. Past MAX_LOG_BYTES only the last few entries are kept, for `close`."""

    def __init__(self, path: str | None) -> None:
        self._file: IO[bytes] | None = None
        self._lock = threading.Lock()
        self._bytes_left = MAX_LOG_BYTES
        self._tail: deque[bytes] = deque(maxlen=5)
        if path:
            os.makedirs(os.path.dirname(os.path.abspath(path)), exist_ok=True)
            self._file = open(path, "ab", buffering=0)  # noqa: SIM115

    def add(self, text: str, max_length: int = 100_000) -> None:
        with self._lock, suppress(OSError):  # A full disk is no reason to end the run.
            if self._file:
                data = f"{sanitize(text, max_length)}\n".encode(errors="replace")
                self._bytes_left -= len(data)
                if self._bytes_left >= 0:
                    self._file.write(data)
                else:
                    self._tail.append(data)

    def close(self) -> None:
        with self._lock, suppress(OSError):
            file, self._file = self._file, None
            if file:
                with file:
                    if self._tail:
                        file.write(b"[The log is full. Its last entries follow.]\n")
                        file.write(b"".join(self._tail))


def parse_permissions(value: object) -> Permissions:
    """Parse "all", or lists under allow, deny, urls and folders. Raises ValueError if invalid."""
    if value is None or value == "all":
        return Permissions(everything=value == "all")
    keys = ("allow", "deny", "urls", "folders")
    if not isinstance(value, dict) or not set(value) <= set(keys):
        raise ValueError(f'`permissions` must be "all", or have the keys {", ".join(keys)}')
    for key, items in value.items():
        if not isinstance(items, list) or not all(isinstance(i, str) and i for i in items):
            raise ValueError(f"`permissions.{key}` must be a list of texts")
    return Permissions(False, *(tuple(value.get(key, ())) for key in keys))
