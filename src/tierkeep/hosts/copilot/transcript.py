"""Reads the main agent's name and its last answer from Copilot's transcript. No payload has them.

The transcript is undocumented. Where it is absent or unreadable, nothing is learned from it.
"""

from __future__ import annotations

import os
import time

from tierkeep.workspace import files, jsontext

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

_KINDS = (b'"subagent.selected"', b'"subagent.deselected"', b'"session.resume"', b'"sessionStart"')
_LONGEST_WAIT = 2.0
_CHUNK = 1 << 20


def _folder(session: str) -> str:
    home = os.environ.get("COPILOT_HOME") or os.path.expanduser("~/.copilot")
    return os.path.join(home, "session-state", os.path.basename(session))


def is_kept(session: str) -> bool:
    """Whether this host keeps a transcript. It makes this file at once, the transcript later."""
    return os.path.exists(os.path.join(_folder(session), "workspace.yaml"))


def host_of(session: str) -> str:
    """The file that Copilot keeps while it runs a session, or ''."""
    folder = _folder(session)
    names = [n for n in files.list_dir(folder) if n.startswith("inuse.") and n.endswith(".lock")]
    paths = [os.path.join(folder, name) for name in names]
    return max(paths, key=files.signature, default="")


def _last_events(path: str) -> Iterator[tuple[object, dict[str, Any]]]:
    """The type and data of the main agent's last events, newest first."""
    try:
        with open(path, "rb") as file:
            file.seek(max(0, os.fstat(file.fileno()).st_size - _CHUNK))
            lines = file.read().split(b"\n")
    except (OSError, ValueError):
        return
    for raw in reversed(lines):
        try:
            line = (
                jsontext.loads(raw.decode(errors="replace"))
                if raw.endswith((b"}", b"}\r"))
                else None
            )
        except ValueError:
            continue
        if (
            isinstance(line, dict)
            and isinstance(line.get("data"), dict)
            and not line.get("agentId")
        ):
            yield line.get("type"), line["data"]


def _has_hook_started(path: str, timestamp: object) -> bool:
    starts = (data.get("input") for kind, data in _last_events(path) if kind == "hook.start")
    latest = next(starts, None)
    return isinstance(latest, dict) and latest.get("timestamp") == timestamp


def last_answer(session: str, path: str, timestamp: object) -> str:
    """At a stop, what the agent has just answered. The CLI writes it a tenth of a second late."""
    give_up = time.monotonic() + (_LONGEST_WAIT if is_kept(session) else 0)
    while time.monotonic() < give_up and not _has_hook_started(path, timestamp):
        time.sleep(0.02)
    for kind, data in _last_events(path):
        if kind == "user.message":
            break
        if kind == "assistant.message" and data.get("content"):
            return str(data["content"])
    return ""


class TranscriptReader:
    """Goes on from `offset`. `title` is None until a line says who the agent is; '' is default."""

    __slots__ = ("offset", "path", "started_at", "starting", "title")

    def __init__(self, session: str, offset: int) -> None:
        self.path = os.path.join(_folder(session), "events.jsonl")
        self.offset = offset
        self.title: str | None = None
        # The hook for the session's start has not ended, and the time in that hook's payload.
        self.starting = not offset
        self.started_at: object = None

    def _lines(self) -> Iterator[bytes]:
        with open(self.path, "rb") as file:
            file.seek(self.offset)
            while chunk := file.read(_CHUNK) + file.readline():
                whole = chunk[: chunk.rfind(b"\n") + 1]  # the host may be half-way through a line
                self.offset += len(whole)
                if any(kind in whole for kind in _KINDS):
                    yield from [x for x in whole.split(b"\n") if any(kind in x for kind in _KINDS)]
                if whole != chunk:
                    return

    def read(self) -> None:
        try:
            for raw in self._lines():
                try:
                    line = jsontext.loads(raw.decode(errors="replace"))
                    if not line.get("agentId"):
                        self._handle_event(line.get("type"), line.get("data") or {})
                except (ValueError, AttributeError):
                    continue
        except (OSError, ValueError):
            pass

    def _handle_event(self, kind: object, data: dict[str, Any]) -> None:
        if kind == "subagent.selected":
            self.title = str(data.get("agentName") or "")
        elif kind == "subagent.deselected":
            self.title = ""
        elif kind == "session.resume":  # which does not restore the agent
            self.title, self.starting = "", True
        elif data.get("hookType") == "sessionStart":
            self.starting = kind == "hook.start"
            self.started_at = data.get("input", {}).get("timestamp", self.started_at)

    def wait_for_start(self, timestamp: object) -> None:
        """Read until the host has written that it started this very hook.

        It writes in batches, a tenth of a second late, and the agent's name comes before that line.
        """
        give_up = time.monotonic() + _LONGEST_WAIT
        self.read()
        while self.started_at != timestamp and time.monotonic() < give_up:
            time.sleep(0.005)
            self.read()
