"""Turning somebody's text into one list item that cannot pass for anything else."""

from __future__ import annotations

from tierkeep.memory import comments, markdown
from tierkeep.secrets.quoting import unframed


def _escape_comments(line: str) -> str:
    """A comment would hide text from a reader of the rendered file. In a code span it is shown."""
    pieces = line.split("`")
    paired = len(pieces) % 2 == 1 and all(pieces[1:-1]) and "\\`" not in line
    return "`".join(
        [
            piece if paired and index % 2 else piece.replace("<!--", "&lt;!--")
            for index, piece in enumerate(pieces)
        ]
    )


def _escape_line(line: str) -> str:
    rest = line.lstrip(" \t>")
    for _ in range(20):  # a heading may stand inside list items and quotations
        if marker := markdown.marker_of(rest):
            rest = rest[len(marker) :].lstrip(" \t>")
    underline = rest[:1] in ("=", "-") and not rest.strip(rest[0] + " ")
    tag = rest[:2].lower() == "<h" and rest[2:3].isdigit()
    forges = markdown.heading_level(rest) or markdown.fence_of(rest) or markdown.is_rule(rest)
    if forges or underline or tag or markdown.marker_of(rest):
        line = f"{line[: len(line) - len(rest)]}\\{rest}"
    elif line.strip() == "-":
        line = line.replace("-", "\\-")
    return _escape_comments(line)


def clean(text: str) -> str:
    """Text as it is stored. Cleaning it again changes nothing."""
    text = unframed(text.replace("\r\n", "\n")).strip()
    # A model may hand back the comment or the bullet that it was shown.
    lines = [line.rstrip() for line in (comments.split(text)[0] or text).split("\n")]
    marker = markdown.marker_of(lines[0])
    alone = not any(line[:1] not in " \t" and markdown.marker_of(line) for line in lines[1:])
    first = lines[0][2:].lstrip()
    if marker in ("-", "*") and alone and first and not markdown.marker_of(first):
        lines = [first, *[line.removeprefix("  ") for line in lines[1:]]]
    closings = markdown.Closings(lines)
    index = 0
    while index < len(lines):
        fence = markdown.fence_of(lines[index]) if lines[index][:1] in ("`", "~") else ""
        end = closings.after(index, fence) if fence else None
        if end and markdown.indent_of(lines[end - 1]) < 4:
            index = end
        else:
            lines[index] = _escape_line(lines[index])
            index += 1
    return "\n".join(lines).replace("<!-- tk", "&lt;!-- tk")


def item(text: str, marker: str, fields: dict[str, str]) -> list[str]:
    """The lines of an entry, from cleaned text."""
    pad = " " * (len(marker) + 1)
    first, *rest = text.split("\n")
    lines = [f"{marker} {first}", *[pad + line if line else "" for line in rest]]
    if lines[-1].endswith(("```", "~~~", "|")):  # which must end their line
        return [*lines, pad + comments.write(fields)]
    return [*lines[:-1], f"{lines[-1]} {comments.write(fields)}"]
