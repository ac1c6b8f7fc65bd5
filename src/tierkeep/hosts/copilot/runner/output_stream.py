"""What Copilot prints with `--output-format json`, as an answer and a log for people."""

from __future__ import annotations

import json
from collections import deque
from collections.abc import Callable
from typing import IO, Any

from tierkeep.features.unattended.agent_run import RunLog
from tierkeep.hosts import tool_names
from tierkeep.workspace.text.sanitizer import one_line

_LONGEST_LINE = 20_000_000
_LONGEST_CALL = 2000


class Stream:
    """`on_prompt` gets what the model is to read, once the host has run its opening hooks."""

    def __init__(self, log: RunLog, on_prompt: Callable[[str], None]) -> None:
        self.log = log
        self.began = False
        # The calls that may have changed something.
        self.actions: deque[str] = deque(maxlen=20)
        self.errors: deque[str] = deque(maxlen=8)
        self._on_prompt = on_prompt
        # The last words of each turn, and whether a stop hook forced it.
        self._turns: list[tuple[str, bool]] = []

    @property
    def reply(self) -> str:
        text_parts = [text for text, forced in self._turns if text and not forced]
        return "\n\n".join(text_parts or [text for text, _ in self._turns if text][:1])

    def follow(self, pipe: IO[bytes], *, errors: bool) -> None:
        with pipe:
            while line := pipe.readline(_LONGEST_LINE):
                if text := line.decode(errors="replace").rstrip():
                    (self._record_error if errors else self._handle_line)(text)

    def _record_error(self, text: str) -> None:
        self.errors.append(one_line(text, 300))
        self.log.add(text, _LONGEST_CALL)

    def _handle_line(self, text: str) -> None:
        try:
            line = json.loads(text)
            self._event(line["type"], line.get("data") or {}, main=not line.get("agentId"))
        except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
            self._record_error(text)

    def _event(self, kind: str, data: dict[str, Any], *, main: bool) -> None:
        content, indent = str(data.get("content") or ""), "" if main else "  "
        if kind in ("user.message", "assistant.turn_start") and not self.began:
            self.began = True
            self._on_prompt(str(data.get("transformedContent") or content))
            self._turns.append(("", False))
        elif kind in ("user.message", "system.notification") and main and self.began:
            own = kind == "system.notification" or content.startswith("<system_notification>")
            self._turns.append(("", not own))
            self.log.add(f"< {content}", _LONGEST_CALL)
        elif kind == "assistant.message" and content.strip():
            if main and self._turns:
                self._turns[-1] = (content.strip(), self._turns[-1][1])
            self.log.add(indent + content)
        elif kind == "tool.execution_start":
            name = str(data.get("toolName"))
            call = f"{name} {json.dumps(data.get('arguments'), ensure_ascii=False)}"
            if not tool_names.reads(name):
                self.actions.append(one_line(call, 200))
            self.log.add(f"{indent}> {call}", _LONGEST_CALL)
        elif kind == "tool.execution_complete":
            result = data.get("error") or data.get("result") or {}
            output = result.get("message") or result.get("content") or ""
            self.log.add(f"{indent}{'=' if data.get('success') else '!'} {output}", _LONGEST_CALL)
        elif kind == "session.error":
            self._record_error(str(data.get("message")))
