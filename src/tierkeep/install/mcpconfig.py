"""Our server in .github/mcp.json, with every other byte of that file left as it is."""

from __future__ import annotations

import re
from typing import Any

from tierkeep.install import jsonc, prettyjson
from tierkeep.workspace import decoding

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
    plain, newline = jsonc.strict(text), decoding.newline_of(text)
    indented = re.search(r"^[ \t]+(?=\")", plain, re.MULTILINE)
    step = indented[0] if indented else "  "
    spans = jsonc.members(plain, opening)
    head = f'{step * depth}"{key}": '
    body = prettyjson.text(value, step * depth, len(head) + 1, step).replace("\n", newline)
    if key in spans:
        return text[: spans[key][0]] + body + text[spans[key][1] :]
    rest = text[opening + 1 :]
    if not spans and rest.lstrip().startswith("}"):
        rest = newline + step * (depth - 1) + rest.lstrip()
    return f"{text[: opening + 1]}{newline}{head}{body}{',' * bool(spans)}{rest}"


def with_server(data: bytes | None, server: dict[str, Any]) -> bytes:
    text, encoding = decoding.decode(data or b"")
    if not jsonc.strict(text).strip():
        text += "\n" * bool(text.strip()) + "{}\n"
    config, plain = jsonc.load(data), jsonc.strict(text)
    top = plain.index("{")
    if _is_bare(config):
        return encoding.encode(_put(text, top, 1, SERVER, server))
    if _SERVERS not in config:
        return encoding.encode(_put(text, top, 1, _SERVERS, {SERVER: server}))
    return encoding.encode(_put(text, jsonc.members(plain, top)[_SERVERS][0], 2, SERVER, server))
