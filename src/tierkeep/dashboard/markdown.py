"""Renders people's and agents' Markdown, so that it can run nothing and load nothing."""

from __future__ import annotations

from markdown_it import MarkdownIt
from markupsafe import Markup

# The page's own headings are above these.
_TOP_HEADING = 3


class _Parser(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        """Any other link stays text. A relative one would lead into the dashboard."""
        return url.lower().startswith(("https://", "http://", "mailto:"))


# A reference's definition would not be shown, and an entity could spell a hidden character.
_PARSER = _Parser("js-default").disable(["image", "reference", "entity"])


def render(text: str) -> Markup:
    tokens = _PARSER.parse(text)
    for block in tokens:
        block.attrs.pop("style", None)  # The content security policy forbids inline styles.
        if block.type.startswith("heading_"):
            block.tag = f"h{min(int(block.tag[1]) + _TOP_HEADING - 1, 6)}"
        for token in block.children or ():
            if token.markup == "__":  # In notes on code, this is __init__.py and not bold text.
                token.type, token.content = "text", token.markup
    return Markup(_PARSER.renderer.render(tokens, _PARSER.options, {}))
