"""Our part of a host's settings file, which also holds the team's own settings."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
from typing import Any, Protocol

from tierkeep.workspace import text_files
from tierkeep.workspace.text import jsonc, jsonc_edit

_HOOKS = "hooks"
_BEGIN = "# Tierkeep writes the lines from here to its end mark."
_END = "# End of Tierkeep's lines."
_BLOCK = re.compile(rf"(\r?\n)?{re.escape(_BEGIN)}.*?{re.escape(_END)}(\r?\n)?", re.DOTALL)
_OTHER_DEFINITION = re.compile(
    r"""^\s*(mcp_servers\s*=|(\[\s*)?mcp_servers\s*\.\s*["']?tierkeep\b[^-]|tierkeep\s*=\s*\{)""",
    re.MULTILINE,
)


class SharedFile(Protocol):
    """Both methods raise ValueError for a file that cannot be edited safely."""

    @property
    def path(self) -> str: ...

    def with_ours(self, data: bytes | None) -> bytes:
        """The same bytes, if our part is there and up to date."""

    def without_ours(self, data: bytes) -> bytes | None:
        """None if our part was all that it held."""


def _is_ours(group: object) -> bool:
    return "tierkeep/hook.sh" in json.dumps(group)


def _events(data: bytes | None) -> dict[str, list[Any]]:
    events = jsonc.load(data).get(_HOOKS, {})
    if not (isinstance(events, dict) and all(isinstance(g, list) for g in events.values())):
        raise ValueError(f"`{_HOOKS}` is not an object of lists")
    return events


def _opening(text: str, *keys: str) -> int:
    plain = jsonc.strict(text)
    at = plain.index("{")
    for key in keys:
        at = jsonc.members(plain, at)[key][0]
    return at


@dataclass(frozen=True)
class HookGroups:
    """Our entries under `hooks`. They go last, since Codex trusts an entry by its position."""

    path: str
    groups: dict[str, list[dict[str, Any]]]

    def with_ours(self, data: bytes | None) -> bytes:
        present = {event: list(filter(_is_ours, g)) for event, g in _events(data).items()}
        if data and {event: g for event, g in present.items() if g} == self.groups:
            return data
        text, encoding = text_files.decode(data or b"")
        text = jsonc_edit.with_object(self._without_groups(text) if data else "")
        if _HOOKS not in jsonc.load(encoding.encode(text)):
            return encoding.encode(jsonc_edit.put(text, _opening(text), 1, _HOOKS, self.groups))
        theirs = _events(encoding.encode(text))
        for event, groups in reversed(self.groups.items()):
            for group in groups if event in theirs else ():
                text = jsonc_edit.append_item(text, _opening(text, _HOOKS, event), 3, group)
            if event not in theirs:
                text = jsonc_edit.put(text, _opening(text, _HOOKS), 2, event, groups)
        return encoding.encode(text)

    def _without_groups(self, text: str) -> str:
        events = _events(text.encode(errors="replace"))
        if events and all(groups and all(map(_is_ours, groups)) for groups in events.values()):
            return jsonc_edit.remove_member(text, _opening(text), _HOOKS)
        for event, groups in events.items():
            ours = [index for index, group in enumerate(groups) if _is_ours(group)]
            if ours and len(ours) == len(groups):
                text = jsonc_edit.remove_member(text, _opening(text, _HOOKS), event)
                continue
            for index in reversed(ours):
                text = jsonc_edit.remove_item(text, _opening(text, _HOOKS, event), index)
        return text

    def without_ours(self, data: bytes) -> bytes | None:
        text, encoding = text_files.decode(data)
        if (rest := self._without_groups(text)) == text:
            return data
        return None if "".join(rest.split()) == "{}" else encoding.encode(rest)


@dataclass(frozen=True)
class TomlServer:
    """Our MCP server's table. It goes last, or the keys after it would become its own."""

    path: str
    settings: dict[str, object]

    def with_ours(self, data: bytes | None) -> bytes:
        text, encoding = text_files.decode(data or b"")
        if _OTHER_DEFINITION.search(_BLOCK.sub("\n", text)):
            raise ValueError("it defines the server `tierkeep`, or all servers on one line")
        newline = text_files.newline_of(text)
        rows = [f"{key} = {json.dumps(value)}" for key, value in self.settings.items()]
        block = newline.join([_BEGIN, "[mcp_servers.tierkeep]", *rows, _END])
        if found := _BLOCK.search(text):
            ours = f"{found[1] or ''}{block}{found[2] or ''}"
            return encoding.encode(text[: found.start()] + ours + text[found.end() :])
        return encoding.encode(f"{text}{newline if text else ''}{block}{newline}")

    def without_ours(self, data: bytes) -> bytes | None:
        text, encoding = text_files.decode(data)
        if not (found := _BLOCK.search(text)):
            return data
        head, tail = text[: found.start()], text[found.end() :]
        rest = head + (found[1] or "") * bool(tail and not head.endswith("\n")) + tail
        return encoding.encode(rest) if rest else None
