"""Read the code blocks in docs/, so that tests run the examples that people read."""

import re

from support.project import CHECKOUT

_PART = re.compile(r"^(?:#+ ([^\n]*)|(```+)\w*\n(.*?)^\2)$", re.MULTILINE | re.DOTALL)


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
