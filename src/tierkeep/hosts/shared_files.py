"""Our part of a host's settings file, which also holds the team's own settings."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
from typing import Any, Protocol

from tierkeep.workspace import text_files
from tierkeep.workspace.text import jsonc, jsonc_edit

_HOOKS = "hooks"
_COMMENT = "# `tierkeep init` wrote the table below."
_SERVER = r"""[ \t]*\[[ \t]*mcp_servers[ \t]*\.[ \t]*["']?tierkeep["']?[ \t]*"""
# The lines of a table, without the comments and blank lines that lead up to the next one.
_KEYS = r"[^\n]*(?:\n(?:[ \t]*(?:#[^\n]*)?\r?\n)*[ \t]*[^\s#\[][^\n]*)*\n?"
_TABLE = re.compile(rf"^(?:{re.escape(_COMMENT)}\r?\n)?{_SERVER}\]{_KEYS}", re.MULTILINE)
_SUBTABLE = re.compile(rf"^{_SERVER}\.{_KEYS}", re.MULTILINE)
_OTHER_DEFINITION = re.compile(
    r"""^\s*(mcp_servers\s*=|(mcp_servers\s*\.\s*)?["']?tierkeep["']?\s*(\.\s*command\s*)?=)""",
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
    ours = [group for groups in events.values() for group in groups if _is_ours(group)]
    if not all(isinstance(group, dict) and isinstance(group.get(_HOOKS), list) for group in ours):
        raise ValueError(f"an entry that runs Tierkeep has no list `{_HOOKS}`")
    return events


def _opening(text: str, *keys: str | int) -> int:
    plain = jsonc.strict(text)
    at = plain.index("{")
    for key in keys:
        span = (
            jsonc.members(plain, at)[key]
            if isinstance(key, str)
            else jsonc_edit.items(plain, at)[key]
        )
        at = span[0]
    return at


@dataclass(frozen=True)
class HookGroups:
    """Our entries under `hooks`. They go last, since Codex trusts an entry by its position."""

    path: str
    groups: dict[str, list[dict[str, Any]]]

    def with_ours(self, data: bytes | None) -> bytes:
        present = {
            event: [
                {**g, _HOOKS: list(filter(_is_ours, g[_HOOKS]))} for g in filter(_is_ours, groups)
            ]
            for event, groups in _events(data).items()
        }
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

    def _without_shared_handlers(self, text: str) -> str:
        """A person may have added a handler of their own to one of our groups."""
        for event, groups in _events(text.encode(errors="replace")).items():
            for index, group in [pair for pair in enumerate(groups) if _is_ours(pair[1])]:
                ours = [n for n, handler in enumerate(group[_HOOKS]) if _is_ours(handler)]
                for number in reversed(ours) if len(ours) < len(group[_HOOKS]) else ():
                    text = jsonc_edit.remove_item(
                        text, _opening(text, _HOOKS, event, index, _HOOKS), number
                    )
        return text

    def _without_groups(self, text: str) -> str:
        text = self._without_shared_handlers(text)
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
    """Our MCP server's table. It is left as a person has tuned it, while it starts our script."""

    path: str
    settings: dict[str, object]

    def with_ours(self, data: bytes | None) -> bytes:
        text, encoding = text_files.decode(data or b"")
        table, newline = _TABLE.search(text), text_files.newline_of(text)
        if _OTHER_DEFINITION.search(text) or (table and "tierkeep-mcp" not in table[0]):
            raise ValueError("it has another server `tierkeep`, or all servers on one line")
        rows = [f"{key} = {json.dumps(value)}" for key, value in self.settings.items()]
        ours = newline.join([_COMMENT, "[mcp_servers.tierkeep]", *rows, ""])
        if table is None:
            return encoding.encode(f"{text}{newline if text else ''}{ours}")
        if "".join(json.dumps(self.settings["args"]).split())[1:-1] in "".join(table[0].split()):
            return data or b""
        return encoding.encode(text[: table.start()] + ours + text[table.end() :])

    def without_ours(self, data: bytes) -> bytes | None:
        text, encoding = text_files.decode(data)
        if not (table := _TABLE.search(text)) or "tierkeep-mcp" not in table[0]:
            return data
        head, tail = text[: table.start()], text[table.end() :]
        if not tail:  # We added a line end before it.
            head = head.removesuffix("\n").removesuffix("\r")
        rest = _SUBTABLE.sub("", head + tail)
        return encoding.encode(rest) if rest.strip() else None
