"""Our server in a file of MCP servers, with every other byte of that file left as it is."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from tierkeep.workspace import text_files
from tierkeep.workspace.digests import digest
from tierkeep.workspace.text import jsonc, jsonc_edit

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


def with_server(data: bytes | None, server: dict[str, Any]) -> bytes:
    text, encoding = text_files.decode(data or b"")
    text = jsonc_edit.with_object(text)
    config, plain = jsonc.load(data), jsonc.strict(text)
    top = plain.index("{")
    if _is_bare(config):
        return encoding.encode(jsonc_edit.put(text, top, 1, SERVER, server))
    if _SERVERS not in config:
        return encoding.encode(jsonc_edit.put(text, top, 1, _SERVERS, {SERVER: server}))
    return encoding.encode(
        jsonc_edit.put(text, jsonc.members(plain, top)[_SERVERS][0], 2, SERVER, server)
    )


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
    yield from _closed_up(jsonc_edit.remove_member(text, opening, SERVER), opening)
    if opening != top and list(jsonc.members(plain, opening)) == [SERVER]:
        for form in _closed_up(jsonc_edit.remove_member(text, top, _SERVERS), top):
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
