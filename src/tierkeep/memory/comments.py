"""The comments in which tools keep an entry's id, a record's header and a file's format."""

from __future__ import annotations

OPENING = "<!-- tk "
_CLOSING = "-->"
# The percent sign goes first when writing, and so last when reading.
_CODES = [(char, f"%{ord(char):02X}") for char in "% ,<>\t\r\n"]


def encode(value: str) -> str:
    for char, code in _CODES:
        value = value.replace(char, code)
    return value


def decode(value: str) -> str:
    for char, code in reversed(_CODES):
        value = value.replace(code, char)
    return value


def write(fields: dict[str, str], opening: str = OPENING) -> str:
    """Values are already encoded. An empty one is a bare key."""
    pairs = [f"{name}={value}" if value else name for name, value in fields.items()]
    return f"{opening}{' '.join(pairs)} {_CLOSING}"


def split(line: str) -> tuple[str, dict[str, str] | None]:
    """A line without its end, as its text and the fields of any comment that closes it."""
    bare = line.rstrip()
    start = bare.rfind(OPENING) if bare.endswith(_CLOSING) else -1
    if start < 0:
        return line.rstrip("\r\n"), None
    pairs = [word.partition("=") for word in bare[start + len(OPENING) : -len(_CLOSING)].split()]
    return bare[:start].rstrip(), {name: value for name, _, value in pairs}
