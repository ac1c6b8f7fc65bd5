"""Links that work once, and the sessions that they open. All of it lives only in this process.

A browser sends a cookie to every port of a host, and an address shows in `ps` and in a browser's
history. So a session needs both a cookie and a secret path, and a link is worthless once used.
"""

from __future__ import annotations

import hmac
import secrets
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field

LINK_MINUTES = 10
COOKIE = "tierkeep"


@dataclass
class Notice:
    """What the next page says of an action."""

    text: str
    failed: bool = False


@dataclass(frozen=True)
class Confirmation:
    """A question to a person. A yes sends `form` to `url` again, and a no leads `back`."""

    question: str
    subject: str
    consequence: str
    button: str
    url: str
    form: dict[str, str]
    back: str


@dataclass(frozen=True)
class Submission:
    """A form that was sent to `path`, what came of it, and where it led."""

    path: str
    form: dict[str, str]
    notice: Notice | None
    next_url: str


@dataclass
class BrowserSession:
    path: str = field(default_factory=lambda: secrets.token_hex(16))
    cookie: str = field(default_factory=lambda: secrets.token_hex(32))
    notice: Notice | None = None
    confirmation: Confirmation | None = None
    # What was typed and has not been used yet, by the action that it is for and then by field.
    drafts: dict[str, dict[str, str]] = field(default_factory=dict)
    last: Submission | None = None
    acting: threading.Lock = field(default_factory=threading.Lock)


def _same(one: str, other: str) -> bool:
    return hmac.compare_digest(one.encode(errors="replace"), other.encode(errors="replace"))


class Access:
    def __init__(self, clock: Callable[[], float] = time.time) -> None:
        self._clock = clock
        self._lock = threading.Lock()
        self._tokens: dict[str, float] = {}
        self._sessions: list[BrowserSession] = []

    def new_token(self) -> str:
        token = secrets.token_hex(24)
        with self._lock:
            self._tokens[token] = self._clock() + 60 * LINK_MINUTES
        return token

    def exchange(self, token: str) -> BrowserSession | None:
        with self._lock:
            known = next((one for one in self._tokens if _same(one, token)), None)
            if known is None or self._tokens.pop(known) < self._clock():
                return None
            self._sessions.append(BrowserSession())
            return self._sessions[-1]

    def session(self, path: str, cookie: str) -> BrowserSession | None:
        held = (s for s in self._sessions if _same(s.path, path) and _same(s.cookie, cookie))
        return next(held, None)
