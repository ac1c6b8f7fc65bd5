"""Our server in .github/mcp.json, with every other byte of that file left as it is."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from tierkeep.workspace import text_files
from tierkeep.workspace.digests import digest
from tierkeep.workspace.text import jsonc, pretty_json

SERVER = "tierkeep"
_SERVERS = "mcpServers"


def _is_bare(config: dict[str, Any]) -> bool:
    """Whether its servers stand at the top, which Copilot also takes."""
    return _SERVERS not in config and any(
        isinstance(value, dict) and ("command" in value or "url" in value)
        for value in config.values()
    )


def servers(data: bytes | None) -> dict[str, Any]:
    """Raises ValueError for a file that cannot take a server."""
    config = jsonc.load(data)
    found = config if _is_bare(config) else config.get(_SERVERS, {})
    if not isinstance(found, dict):
        raise ValueError(f"`{_SERVERS}` is not an object")
    return found


def _put(text: str, opening: int, depth: int, key: str, value: object) -> str:
    plain, newline = jsonc.strict(text), text_files.newline_of(text)
    indented = re.search(r"^[ \t]+(?=\")", plain, re.MULTILINE)
    step = indented[0] if indented else "  "
    spans = jsonc.members(plain, opening)
    head = f'{step * depth}"{key}": '
    body = pretty_json.text(value, step * depth, len(head) + 1, step).replace("\n", newline)
    if key in spans:
        return text[: spans[key][0]] + body + text[spans[key][1] :]
    rest = text[opening + 1 :]
    if not spans and rest.lstrip().startswith("}"):
        rest = newline + step * (depth - 1) + rest.lstrip()
    return f"{text[: opening + 1]}{newline}{head}{body}{',' if spans else ''}{rest}"


def with_server(data: bytes | None, server: dict[str, Any]) -> bytes:
    text, encoding = text_files.decode(data or b"")
    if not jsonc.strict(text).strip():
        text += ("\n" if text.strip() else "") + "{}\n"
    config, plain = jsonc.load(data), jsonc.strict(text)
    top = plain.index("{")
    if _is_bare(config):
        return encoding.encode(_put(text, top, 1, SERVER, server))
    if _SERVERS not in config:
        return encoding.encode(_put(text, top, 1, _SERVERS, {SERVER: server}))
    return encoding.encode(_put(text, jsonc.members(plain, top)[_SERVERS][0], 2, SERVER, server))


def _remove_member(text: str, opening: int, key: str) -> str:
    """Without a member, its comma, and the line that it began. Comments around it stay."""
    plain, bare = jsonc.strict(text), jsonc.uncommented(text)
    ends = [opening + 1, *(end for _, end in jsonc.members(plain, opening).values())]
    value, end = jsonc.members(plain, opening)[key]
    previous = max(at for at in ends if at <= value)
    start = plain.rindex('"', previous, plain.rindex('"', previous, value))
    head, tail = text[:start], text[end:]
    if bare[end:].lstrip().startswith(","):
        comma = bare.index(",", end)
        tail = text[end:comma] + text[comma + 1 :]
    elif (comma := bare.rfind(",", previous, start)) >= 0:
        head = text[:comma] + text[comma + 1 : start]
    shorter = re.sub(r"\r?\n[ \t]*\Z", "", head)
    # What follows must not become part of a comment on the line above.
    swallowed = not jsonc.uncommented(f"{shorter}x").endswith("x") and tail[:1] not in "\r\n"
    return (head if swallowed else shorter) + tail


def _closed_up(text: str, opening: int) -> Iterator[str]:
    """The ways in which an object that is now empty may have been written."""
    rest, newline = text[opening + 1 :], text_files.newline_of(text)
    if rest.lstrip().startswith("}"):
        yield from (text[: opening + 1] + gap + rest.lstrip() for gap in ("", " ", newline))
    yield text


def _earlier_forms(text: str) -> Iterator[str]:
    """What a file may have held before `with_server`, the likeliest first."""
    plain = jsonc.strict(text)
    top = plain.index("{")
    spans = jsonc.members(plain, top)
    opening = spans[_SERVERS][0] if _SERVERS in spans else top
    yield from _closed_up(_remove_member(text, opening, SERVER), opening)
    if opening != top and list(jsonc.members(plain, opening)) == [SERVER]:
        for form in _closed_up(_remove_member(text, top, _SERVERS), top):
            yield form
            if form.endswith("{}\n"):
                yield from (form[:-3], form[:-4])


def without_server(data: bytes, digest_before: str = "") -> bytes | None:
    """The file without our server, or None if that was all it held.

    `digest_before` picks the very bytes of a file that had no server when ours was added.
    """
    text, encoding = text_files.decode(data)
    forms = [encoding.encode(form) for form in _earlier_forms(text)]
    if same := [form for form in forms if digest(form) == digest_before]:
        return same[0]
    is_empty = "".join(forms[0].decode("latin-1").split()) == f'{{"{_SERVERS}":{{}}}}'
    return None if is_empty and not digest_before else forms[0]
