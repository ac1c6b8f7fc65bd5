"""The docs' worked examples, so that tests run what people read."""

import re

from projects import CHECKOUT


def example(page, heading, index=0):
    """The text of a fenced block under a heading of a page in docs/."""
    text = (CHECKOUT / "docs" / page).read_text(encoding="utf-8")
    rest = re.split(rf"^#+ {re.escape(heading)}$", text, maxsplit=1, flags=re.MULTILINE)[1]
    return re.findall(r"^(```+)\w*\n(.*?)^\1$", rest, re.MULTILINE | re.DOTALL)[index][1]
