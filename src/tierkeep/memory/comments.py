"""The comments in which tools keep an entry's id, a record's header and a file's format."""

from __future__ import annotations

OPENING = "<!-- tk "
_CLOSING = "-->"
# The percent sign goes first when writing, and so last when reading.
_CODES = [(char, f"%{ord(char):02X}") for char in "% ,<>`\t\r\n\u00a0"]


def encode(value: str) -> str:
    for char, code in _CODES:
        value = value.replace(char, code)
    return value.replace("--", "-%2D")  # which older Markdown readers allow in no comment


def decode(value: str) -> str:
    value = value.replace("%2D", "-")
    for char, code in reversed(_CODES):
        value = value.replace(code, char)
    return value


def cites_of(fields: dict[str, str]) -> list[str]:
    return [decode(cite) for cite in fields.get("cites", "").split(",") if cite]


def write(fields: dict[str, str], opening: str = OPENING) -> str:
    """Values are already encoded. An empty one is a bare key."""
    pairs = [f"{name}={value}" if value else name for name, value in fields.items()]
    return f"{opening}{' '.join(pairs)} {_CLOSING}"


def disarmed(text: str) -> str:
    """Text in which nothing passes for one of these comments."""
    for space in " \u00a0":
        text = text.replace(f"<!--{space}tk", f"&lt;!--{space}tk")
    return text


def split(line: str) -> tuple[str, dict[str, str] | None]:
    """A line without its end, as its text and the fields of its comment, if it has one.

    A person who adds words to an entry often types them after the comment.
    """
    before, opening, rest = line.replace("\u00a0", " ").rpartition(OPENING)
    inside, closing, after = rest.partition(_CLOSING)
    if not (opening and closing) or before.endswith("`"):
        return line.rstrip("\r\n"), None
    before, after = line[: len(before)], line[len(line) - len(after) :]
    pairs = [word.partition("=") for word in inside.split(" ") if word]
    text = before + after.lstrip() if after.strip() else before
    return text.rstrip(), {name: value for name, _, value in pairs}
