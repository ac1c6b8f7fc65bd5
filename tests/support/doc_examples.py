"""Read the code blocks in docs/, so that tests run the examples that people read."""

import re

from support.project import CHECKOUT

_PART = re.compile(r"^(?:#+ ([^\n]*)|(```+)\w*\n(.*?)^\2)$", re.MULTILINE | re.DOTALL)
_ID = r"\b(?:k3f9x2bc|7hq2m0zd|4vd8s2ke)\b"


def examples(page):
    """The fenced blocks of a page, keyed by their heading and their index under it."""
    found, heading, index = {}, "", 0
    for part in _PART.finditer((CHECKOUT / "docs" / page).read_text(encoding="utf-8")):
        if part[2]:
            found[heading, index], index = part[3], index + 1
        else:
            heading, index = part[1], 0
    return found


def example(page, heading, index=0):
    return examples(page)[heading, index]


def match_output(shown, printed):
    """Match a program's output with what a page shows of it, and return the ids, or None.

    Line breaks and dates may differ, and an ellipsis stands for any text. An id on the page stands
    for any id, so the result maps each of those to the real one.
    """
    pattern, names = "", []
    for piece in re.split(rf"(\s*…\s*|\d{{4}}-\d\d-\d\d|{_ID})", " ".join(shown.split())):
        if "…" in piece or re.fullmatch(r"\d{4}-\d\d-\d\d", piece):
            pattern += ".*?" if "…" in piece else r"[\d-]{10}"
        elif re.fullmatch(_ID, piece):
            pattern += f"(?P=id_{piece})" if piece in names else rf"(?P<id_{piece}>\w+)"
            names.append(piece)
        else:
            pattern += re.escape(piece)
    found = re.fullmatch(pattern, " ".join(printed.split()))
    return found and {name: found[f"id_{name}"] for name in names}
