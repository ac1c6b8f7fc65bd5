"""Splitting a Markdown file into its YAML front matter and its body.

Front matter opens with a `---` line that only white space precedes, and ends at the next
unindented `---` line. Both lines may have trailing blanks. A block that is never closed is not
front matter. Callers pass text from `decoding.decode`, which has removed any byte order mark.
"""

from __future__ import annotations


def line_count(lines: list[str], *, dots: bool = False) -> int:
    """The number of lines up to and including the closing line, or 0 without front matter.

    With `dots`, a `...` line also closes it, as it does for site generators. It is not the
    default, because it would drop the keys that follow such a line in an agent or rule file.
    """
    closers = ("---", "...") if dots else ("---",)
    is_open = False
    for number, line in enumerate(lines, 1):
        if is_open and line.rstrip() in closers:
            return number
        if not is_open and line.strip():
            if line.strip() != "---":
                break
            is_open = True
    return 0


def split(text: str, *, dots: bool = False) -> tuple[str, str]:
    """The YAML and the body. The YAML is empty only if the text has no front matter.

    Both have plain line feeds, and start with as many blank lines as keep the file's line numbers.
    """
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    lines = text.split("\n")
    if not (end := line_count(lines, dots=dots)):
        return "", text
    start = next(number for number, line in enumerate(lines, 1) if line.strip())
    header = [""] * start + lines[start : end - 1]
    body = [""] * end + lines[end:]
    return "\n".join(header) + "\n", "\n".join(body)
