"""The `<!-- tk ... -->` comments that store entry ids, record headers and format versions."""

from __future__ import annotations

OPENING = "<!-- tk "
_CLOSING = "-->"
# An entry that has this field is never shared with the team.
PRIVATE = "private"
# The percent sign must be encoded first and decoded last.
_CODES = [(char, f"%{ord(char):02X}") for char in "% ,<>`\t\r\n\u00a0"]


def encode(value: str) -> str:
    for char, code in _CODES:
        value = value.replace(char, code)
    return value.replace("--", "-%2D")  # Older Markdown parsers allow no `--` inside a comment.


def decode(value: str) -> str:
    value = value.replace("%2D", "-")
    for char, code in reversed(_CODES):
        value = value.replace(code, char)
    return value


def cites_of(fields: dict[str, str]) -> list[str]:
    return [decode(cite) for cite in fields.get("cites", "").split(",") if cite]


def write(fields: dict[str, str], opening: str = OPENING) -> str:
    """Format a comment. Values must already be encoded. An empty one becomes a bare key."""
    pairs = [f"{name}={value}" if value else name for name, value in fields.items()]
    return f"{opening}{' '.join(pairs)} {_CLOSING}"


def escape(text: str) -> str:
    """Escape anything in the text that could be mistaken for one of these comments."""
    for space in " \u00a0":
        text = text.replace(f"<!--{space}tk", f"&lt;!--{space}tk")
    return text


def split(line: str) -> tuple[str, dict[str, str] | None]:
    """Split a line into its text and the fields of its comment, or None if it has no comment.

    Text after the comment is kept, because people often append to an entry there.
    """
    before, opening, rest = line.replace("\u00a0", " ").rpartition(OPENING)
    inside, closing, after = rest.partition(_CLOSING)
    if not (opening and closing) or before.endswith("`"):
        return line.rstrip("\r\n"), None
    before, after = line[: len(before)], line[len(line) - len(after) :]
    pairs = [word.partition("=") for word in inside.split(" ") if word]
    text = before + after.lstrip() if after.strip() else before
    return text.rstrip(), {name: value for name, _, value in pairs}
