"""Escapes text so that it stays one list item, and cannot forge a heading or another entry."""

from __future__ import annotations

from tierkeep.memory import markdown, metadata
from tierkeep.workspace.text.sanitizer import escape_frames

# An HTML comment or declaration hides text in the rendered file. The other tags are headings.
_HTML_OPENINGS = ("<!", *[f"<{h}{level}" for h in "hH" for level in range(1, 7)])
_MAX_NESTING = 20
# A comment cannot share a line with a closing fence or a table row.
LINE_ENDERS = ("```", "~~~", "|")


def _has_plain_spans(line: str) -> bool:
    """Whether every Markdown parser pairs this line's backticks the same way, in order."""
    pieces = line.split("`")
    outside, inside = "".join(pieces[::2]), "".join(pieces[1::2])
    paired = len(pieces) % 2 == 1 and all(pieces[1:-1]) and "\\`" not in line
    return paired and "<" not in outside and "](" not in outside and "|" not in inside


def _escape_html(line: str) -> str:
    for opening in _HTML_OPENINGS:
        line = line.replace(opening, "&lt;" + opening[1:])
    return line


def _opens_html(rest: str) -> bool:
    """Whether an HTML block starts here. It would swallow a fence and expose its content."""
    name = rest[1:].partition(">")[0].partition(" ")[0]
    is_link = name[:1].isalpha() and (":" in name or "@" in name) and "\t" not in name
    return rest[:1] == "<" and (name[:1].isalpha() or name[:1] in ("/", "?")) and not is_link


def _escape_start(line: str) -> str:
    rest = line.lstrip(" \t>")
    for _ in range(_MAX_NESTING):  # A heading can be nested in list items and quotations.
        if not (marker := markdown.marker_of(rest)):
            break
        inner = rest.lstrip()[len(marker) :].lstrip(" \t>")
        if not inner:
            break  # A bare marker can underline a heading, or be part of a rule.
        rest = inner
    underline = rest[:1] in ("=", "-") and not rest.strip(rest[0] + " ")
    forges = markdown.heading_level(rest) or markdown.fence_of(rest) or markdown.is_rule(rest)
    if forges or underline or _opens_html(rest) or markdown.marker_of(rest):
        return f"{line[: len(line) - len(rest)]}\\{rest}"
    return line


def _bare_lines(text: str) -> list[str]:
    """Split text into lines, without the bullet and id comment that a model may copy back."""
    bare, fields = metadata.split(text)
    if bare and fields and "id" in fields and text.startswith(bare):
        text = bare
    lines = [line.rstrip() for line in text.split("\n")]
    marker = markdown.marker_of(lines[0])
    alone = not any(line[:1] not in " \t" and markdown.marker_of(line) for line in lines[1:])
    first = lines[0][2:].lstrip()
    if marker in ("-", "*") and alone and first and not markdown.marker_of(first):
        return [first, *[line.removeprefix("  ") for line in lines[1:]]]
    return lines


def _outside_fences(lines: list[str]) -> list[int]:
    closings = markdown.Closings(lines)
    indexes, index = [], 0
    while index < len(lines):
        fence = markdown.fence_of(lines[index]) if lines[index][:1] in ("`", "~") else ""
        end = closings.after(index, fence) if fence else None
        if end and markdown.indent_of(lines[end - 1]) < 4:
            index = end
        else:
            indexes.append(index)
            index += 1
    return indexes


def clean(text: str) -> str:
    """Return the text as it is stored, with anything that could forge structure escaped."""
    lines = _bare_lines(escape_frames(text.replace("\r\n", "\n")).strip())
    prose = _outside_fences(lines)
    all_in_code = all(_has_plain_spans(lines[index]) for index in prose)
    for index in prose:
        lines[index] = _escape_start(lines[index] if all_in_code else _escape_html(lines[index]))
    return metadata.escape("\n".join(lines))


def item_lines(text: str, marker: str, fields: dict[str, str]) -> list[str]:
    """Format cleaned text as the lines of a list item with its comment."""
    pad = " " * (len(marker) + 1)
    first, *rest = text.split("\n")
    lines = [f"{marker} {first}", *[pad + line if line else "" for line in rest]]
    if lines[-1].endswith(LINE_ENDERS):
        return [*lines, pad + metadata.write(fields)]
    return [*lines[:-1], f"{lines[-1]} {metadata.write(fields)}"]
